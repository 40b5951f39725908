"""The compiled update. Most tests trace it as Inductor would and run the trace, which is far quicker."""

import pytest
import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch.testing import assert_close

import distrl
from distrl.agents import DQN
from distrl.configs.compose import compose
from distrl.configs.shipped import group_options
from distrl.envs import make_emulators
from distrl.errors import RunFailed
from distrl.runs.trials import trial
from distrl.runs.trials.compilation import compile_fault
from distrl.stored import RunFolder
from distrl.training import compiling
from distrl.training.auto import resolve_auto
from distrl.training.torch_settings import applied
from tests.support import CARTPOLE, assert_same_run, network_of, step_until, trainer_for
from tests.training.graphs import RecordedGraph, pretend_graphs

aten = torch.ops.aten
SMALL = ["preset=smoke", "device=cpu", "network.hidden=[16]", "learning.batch_size=4", "precision=bf16"]
DQN_RUN = [*CARTPOLE, "agent=dqn", "optimizer.max_grad_norm=0.1"]
EXAMPLES = [
    "agent={}/mmd_dqn.yaml",
    "agent={}/bootstrapped.yaml",
    "agent=dqn recipe={}/redo.yaml",
    "agent=dqn recipe={}/retrace.yaml",
    "agent=c51 recipe={}/reward_prediction.yaml",
    "agent=c51 recipe={}/spread_bonus.yaml",
    "agent=c51 network={}/normed_mlp.yaml",
]


def use_backend(monkeypatch, backend="aot_eager"):
    monkeypatch.setattr(compiling, "COMPILER", {"backend": backend})


def miscompiling(operation, wrong):
    def compiler(graph, inputs):
        for node in graph.graph.find_nodes(op="call_function", target=operation):
            node.target = wrong
        graph.recompile()
        return make_boxed_func(graph)

    return aot_autograd(fw_compiler=compiler)


def fault_of(*overrides):
    config = resolve_auto(compose([*overrides, "compile=true"]).config)
    with applied(config):
        return compile_fault(config, make_emulators(config, 1))


@pytest.mark.parametrize(
    ("settings", "compiles"),
    [
        ("device=cuda", True),
        ("device=cuda agent=der", True),
        ("device=cuda agent=pqn", True),
        ("device=cuda frames=1e6", False),
        ("device=cuda compile=false", False),
        ("device=cpu", False),
        ("device=cpu frames=1e6 compile=true", True),
    ],
)
def test_auto_compiles_a_long_run_on_a_gpu(settings, compiles):
    assert compiling.with_compile_choice(compose(settings.split()).config).compile is compiles


@pytest.mark.parametrize(
    "settings", [*(f"agent={agent}" for agent in group_options("agent")), "imputation=closed_form", *EXAMPLES]
)
@pytest.mark.thorough("agent=rainbow", "imputation=closed_form")
def test_everything_shipped_compiles_whole_and_only_once(settings, own, monkeypatch):
    use_backend(monkeypatch)
    settings = [*SMALL, "imputation.workers=0", *(one.format(own) for one in settings.split())]
    assert fault_of(*settings) is None
    with torch.compiler.set_stance("fail_on_recompile"), trainer_for(*settings, "compile=true") as trainer:
        while trainer.learner.gradient_steps < 3:
            trainer.step()


@pytest.mark.thorough
def test_hooks_edits_and_logs_work_as_in_eager_code(own, monkeypatch):
    """ReDo measures layers through hooks in training mode, and rewrites their weights."""

    def trained(*overrides):
        settings = ["imputation=closed_form", f"recipe={own}/redo.yaml", "extensions.redo.every_updates=10"]
        with trainer_for(*CARTPOLE, *settings, *overrides) as trainer:
            step_until(trainer, 200)
            learner = trainer.learner
            return network_of(trainer), learner.acting_state()["extensions.redo"], learner.averages.take()

    use_backend(monkeypatch)
    torch.compiler.reset()
    expected = trained()
    assert expected[2]["redo/dormant"] > 0 and "imputation/residual" in expected[2]
    assert_close(trained("compile=true"), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.thorough
def test_compiled_code_is_checked_inside_its_graphs(monkeypatch):
    class Traceable(RecordedGraph):
        @classmethod
        def ignore_compile_internals(cls):
            return True

    class LosesGradients(Traceable):
        def capture(self):
            super().capture()
            self.operations = [
                one for one in self.operations if one[0] is not aten.threshold_backward.default
            ]

    use_backend(monkeypatch)
    pretend_graphs(monkeypatch, Traceable)
    assert fault_of(*DQN_RUN) is None
    pretend_graphs(monkeypatch, LosesGradients)
    assert "the gradient of" in fault_of(*DQN_RUN)


@pytest.mark.parametrize(
    ("operation", "wrong", "words"),
    [
        (aten.relu.default, aten.abs.default, "the prediction in acting"),
        (aten.argmax.default, aten.argmin.default, "the next state's prediction"),
        (aten.addcmul.default, aten.addcdiv.default, "the loss"),
        (aten.threshold_backward.default, lambda gradient, *_: gradient, "the gradient of network"),
        (aten.rsqrt.default, aten.sqrt.default, "weights.online"),
    ],
    ids=["acting", "bootstrap", "targets", "gradient", "step"],
)
@pytest.mark.thorough("gradient")
def test_a_wrong_operation_is_seen_at_each_stage(operation, wrong, words, monkeypatch):
    use_backend(monkeypatch, miscompiling(operation, wrong))
    assert f"differs from eager: {words}" in fault_of(*DQN_RUN, "optimizer.name=rmsprop")


@pytest.mark.thorough
def test_code_that_cannot_be_compiled_whole_or_once_is_not_used(monkeypatch):
    def counting(agent, statistics):
        agent.calls = getattr(agent, "calls", 0) + 1
        return statistics[..., 0] + 0 * agent.calls

    use_backend(monkeypatch)
    for mean in (counting, lambda agent, statistics: statistics[..., 0] if statistics.any() else 0):
        monkeypatch.setattr(DQN, "mean", mean)
        assert fault_of(*DQN_RUN).startswith("compiling failed")


def test_with_no_compiler_a_run_says_so_and_learns_as_an_eager_one(tmp_path, monkeypatch, capsys):
    def broken(graph, inputs):
        raise OSError("no C compiler was found\nand much more")

    use_backend(monkeypatch, broken)
    command = [*DQN_RUN, "compile=true", f"run_dir={tmp_path}/asked"]
    folder = RunFolder(distrl.train([*command, "frames=400"]))
    (line,) = capsys.readouterr().err.splitlines()
    assert "compiling failed: OSError: no C compiler was found. The run trains without compiled code" in line

    use_backend(monkeypatch)  # It keeps its choice, although it could compile now.
    distrl.train(command)
    assert folder.read_record().bit_exact and "no C compiler" in folder.read_record().uncompiled_because
    assert_same_run(folder.path, distrl.train([*DQN_RUN, f"run_dir={tmp_path}/eager"]))


def test_a_run_that_loses_its_compiler_goes_on_and_is_no_longer_exact(tmp_path, monkeypatch):
    use_backend(monkeypatch)
    folder = RunFolder(distrl.train([*DQN_RUN, "compile=true", "frames=100", f"run_dir={tmp_path}"]))
    assert folder.read_config()["compile"] is True and folder.read_record().uncompiled_because is None
    monkeypatch.setattr(trial, "compile_fault", lambda *_: "the compiler has gone")
    distrl.train(["frames=200", f"run_dir={tmp_path}"])
    assert folder.read_config()["compile"] is False and not folder.read_record().bit_exact


def test_a_crowded_card_costs_no_run_its_compiled_code_unless_the_user_says_so(tmp_path, monkeypatch):
    use_backend(monkeypatch)
    folder = RunFolder(distrl.train([*DQN_RUN, "compile=true", "frames=100", f"run_dir={tmp_path}"]))
    monkeypatch.setattr(trial, "compile_fault", lambda *_: "compiling failed: CUDA out of memory")
    with pytest.raises(RunFailed, match="compile=false"):
        distrl.train(["frames=200", f"run_dir={tmp_path}"])
    assert folder.read_config()["compile"] is True
    distrl.train(["frames=200", "compile=false", f"run_dir={tmp_path}"])
    assert folder.read_config()["compile"] is False and not folder.read_record().bit_exact


@pytest.mark.parametrize(
    "device", [pytest.param("cuda", marks=pytest.mark.gpu), pytest.param("cpu", marks=pytest.mark.thorough)]
)
def test_inductors_code_passes_its_check_and_resumes_bit_for_bit(device, tmp_path):
    command = [*CARTPOLE, "agent=iqn", f"device={device}", "compile=true", "precision=bf16"]
    unbroken = distrl.train([*command, f"run_dir={tmp_path}/unbroken"])
    assert RunFolder(unbroken).read_record().uncompiled_because is None
    distrl.train([*command, "frames=400", f"run_dir={tmp_path}/resumed"])
    assert_same_run(distrl.train(["frames=600", f"run_dir={tmp_path}/resumed"]), unbroken)
