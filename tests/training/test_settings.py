import json
import os
from contextlib import contextmanager, suppress
from operator import attrgetter

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import distrl
from distrl.agents import DQN
from distrl.configs.compose import compose_config
from distrl.runs import start
from distrl.stored import RunFolder
from distrl.training import torch_settings
from distrl.training.auto import resolve_auto
from tests.support import ATARI, CARTPOLE, trainer_for

NEW = [f"{name}.fp32_precision" for name in ("cuda.matmul", "cudnn.conv", "mkldnn.matmul", "mkldnn.conv")]
OLD = ["cuda.matmul.allow_tf32", "cudnn.allow_tf32"]
KERNELS = ["cudnn.benchmark", "cudnn.deterministic"]


def switches():
    """Without those that PyTorch refuses to read."""
    found = {"warn_only": torch.is_deterministic_algorithms_warn_only_enabled()}
    with suppress(RuntimeError):
        found["matmul"] = torch.get_float32_matmul_precision()
    for name in NEW + OLD + KERNELS:
        with suppress(RuntimeError):
            found[name] = attrgetter(name)(torch.backends)
    return found


def in_a_fork(function):
    """PyTorch has no call that resets its switches."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, json.dumps(function()).encode())
        except Exception as error:
            os.write(writer, json.dumps(repr(error)).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader) as answer:
        return json.load(answer)


@pytest.mark.parametrize(
    "callers",
    [
        "pass",
        "torch.set_float32_matmul_precision('high')",
        "torch.set_float32_matmul_precision('medium')",
        "torch.backends.cuda.matmul.allow_tf32 = True; torch.backends.cudnn.allow_tf32 = False",
        "torch.backends.fp32_precision = 'tf32'",
        "torch.backends.fp32_precision = 'ieee'",
        "torch.backends.cudnn.conv.fp32_precision = 'ieee'",
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.backends.mkldnn.conv.fp32_precision = 'bf16'",
        "torch.backends.cudnn.benchmark = True; torch.use_deterministic_algorithms(True, warn_only=True)",
    ],
)
def test_a_callers_switches_are_off_during_a_run_and_come_back(callers):
    config = resolve_auto(compose_config(["agent=dqn", "device=cpu", "threads=1"]))

    def around_a_run():
        exec(callers)
        before = switches()
        with (
            torch_settings.applied(config),
            torch_settings.kernel_choice(repeatable=True),
        ):  # A GPU's part, too.
            during = switches()
        return before, during, switches()

    before, during, after = in_a_fork(around_a_run)
    full = dict.fromkeys(NEW, "ieee") | dict.fromkeys(OLD, False) | {"matmul": "highest"}
    assert during == full | {"cudnn.benchmark": False, "cudnn.deterministic": True, "warn_only": True}
    assert after == before


def test_an_operation_with_no_repeatable_kernel_runs_and_is_recorded(tmp_path, monkeypatch, capsys):
    @contextmanager
    def as_on_a_gpu(config, *unrepeatable):
        with (
            torch_settings.applied(config),
            torch_settings.kernel_choice(config.deterministic, *unrepeatable),
        ):
            yield

    def mean(agent, statistics):
        torch.zeros(2).put_(torch.tensor([0]), torch.ones(1))
        return statistics[..., 0]

    monkeypatch.setattr(start, "applied", as_on_a_gpu)
    monkeypatch.setattr(DQN, "mean", mean)
    folder = RunFolder(distrl.train([*CARTPOLE, "agent=dqn", "frames=90", f"run_dir={tmp_path}"]))
    assert capsys.readouterr().err.count("put_ has no repeatable kernel") == 1
    assert folder.read_record().unrepeatable == ["put_"] and folder.read_record().bit_exact
    distrl.train(["frames=120", f"run_dir={tmp_path}"])
    assert folder.read_record().unrepeatable == ["put_"] and not folder.read_record().bit_exact


def test_storing_a_round_takes_none_of_the_slow_repeatable_paths():
    repeatable = {}

    class Watched(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            repeatable.setdefault(operation.__name__, set()).add(torch.are_deterministic_algorithms_enabled())
            return operation(*args, **(kwargs or {}))

    with (
        trainer_for(*ATARI, "agent=rainbow") as trainer,
        torch_settings.kernel_choice(repeatable=True),
        Watched(),
    ):
        trainer.step()
        assert not torch.utils.deterministic.fill_uninitialized_memory
    assert repeatable["index_copy_.default"] == repeatable["scatter_reduce_.two"] == {False}
    assert repeatable["convolution.default"] == {True} and torch.utils.deterministic.fill_uninitialized_memory
