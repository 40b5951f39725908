import json
import os
from contextlib import suppress
from operator import attrgetter

import pytest
import torch

from distrl.configs.compose import compose_config
from distrl.hardware import settings
from distrl.hardware.sharing import resolve_auto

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
        with settings.applied(config), settings.kernel_choice(repeatable=True):  # A GPU's part, too.
            during = switches()
        return before, during, switches()

    before, during, after = in_a_fork(around_a_run)
    full = dict.fromkeys(NEW, "ieee") | dict.fromkeys(OLD, False) | {"matmul": "highest"}
    assert during == full | {"cudnn.benchmark": False, "cudnn.deterministic": True, "warn_only": False}
    assert after == before
