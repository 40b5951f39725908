"""Checking compiled code against eager code, on made-up games.

The blocks and batches have the run's own sizes, so the run then finds its functions compiled already.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor, nn

from distrl.configs.schema import Config
from distrl.envs import Emulators
from distrl.errors import first_line
from distrl.runs.trials.agreement import errors, release_memory, require_eager, worst
from distrl.runs.trials.made_up import fill, learn, made_up_trainer
from distrl.training.graphs import WARM_UP_CALLS, has_graphs
from distrl.training.trainer import Trainer

# These are shares of a result's size. In bf16, fused kernels leave out roundings that eager code makes.
_TOLERANCES = {"fp32": 0.02, "bf16": 0.25}
_STEP_TOLERANCE = 0.01

Results = dict[str, Tensor]


def compile_fault(config: Config, emulators: Emulators) -> str | None:
    """Compiles this run's functions, and says what goes wrong with them, if anything."""
    torch.compiler.reset()  # PyTorch keeps few versions of a function, which earlier runs may have used.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "TensorFloat32")  # The compiler suggests it, and we rule it out.
        fault = _compare(config, emulators)
    release_memory()
    return fault


def _compare(config: Config, emulators: Emulators) -> str | None:
    eager = _learning_trainer(replace(config, compile=False, cuda_graphs=False), emulators)
    # With graphs, the last turn is their second replay.
    turns = WARM_UP_CALLS + 1 if config.cuda_graphs and has_graphs(config.device) else 1
    try:
        compiled = _learning_trainer(config, emulators)
        with torch.compiler.set_stance("fail_on_recompile"):  # A Python number that changes would never stop.
            for turn in range(1, turns + 1):
                eager.learner.gradient_steps = turn * eager.learner.blocks.updates  # A block begins here.
                for difference in _differences(eager, compiled):
                    return f"compiled code differs from eager: {difference}"
    except Exception as error:
        fault = f"compiling failed: {first_line(getattr(error, 'inner_exception', error))}"
        require_eager(eager, fault, cure="compile=false")
        return fault
    return None


def _learning_trainer(config: Config, emulators: Emulators) -> Trainer:
    trainer = made_up_trainer(config, emulators, is_full_size=True)
    fill(trainer)
    learn(trainer)
    return trainer


def _differences(eager: Trainer, compiled: Trainer) -> Iterator[str]:
    """Each stage starts from the eager trainer's state, so that rounding never builds up."""
    stages: list[tuple[Callable[[Trainer], Results], Callable[[Results, Results], dict[str, float]]]]
    stages = [(_acting, _by_rows), (_bootstrapping, _by_rows), (_learning, _by_size)]
    for stage, compare in stages:
        compiled.copy_from(eager)
        shares = compare(stage(eager), stage(compiled))
        if found := worst(shares, _TOLERANCES[eager.config.precision], unit="size"):
            yield found
    if found := worst(errors(eager, compiled, _stepping), _STEP_TOLERANCE):
        yield found
    for name, optimizer in compiled.learner.groups.optimizers.items():
        if not optimizer.rounded.equal(optimizer.weights.to(optimizer.rounded.dtype)):
            yield f"the {name} optimizer's step leaves the rounded weights behind"


@torch.no_grad()
def _acting(trainer: Trainer) -> Results:
    trainer.step()
    torch.manual_seed(0)
    return {"the prediction in acting": trainer.acting_statistics(trainer.actor.observation, True)}


def _bootstrapping(trainer: Trainer) -> Results:
    blocks, updates = trainer.learner.blocks, trainer.learner.gradient_steps
    blocks.start(updates)
    staged = blocks.state_dict(updates)["staged"]
    return {"the next state's prediction": staged["statistics"], "the reward": staged["bootstrap_reward"]}


def _learning(trainer: Trainer) -> Results:
    learner = trainer.learner
    learner.averages.take()
    learn(trainer)
    modules = nn.ModuleDict(
        {"network": learner.weights.online, "extensions": nn.ModuleDict(learner.extensions)}
    )
    gradients = learner.groups.gradients
    return (
        {"the loss": torch.tensor(learner.averages.take()["train/loss"])}
        | {
            f"the gradient of {name}": gradients[one]
            for name, one in modules.named_parameters()
            if one in gradients
        }
        | {f"the buffer {name}": buffer for name, buffer in modules.named_buffers()}
    )


@torch.no_grad()
def _stepping(trainer: Trainer) -> None:
    """Both get the same gradient, since Adam would magnify the rounding of their own."""
    torch.manual_seed(0)
    for gradient in trainer.learner.groups.gradients.values():
        gradient.normal_()
    trainer.learner.groups.step()


def _by_rows(expected: Results, found: Results) -> dict[str, float]:
    """Leaves out the worst quarter of the rows, since rounding decides between nearly equal actions."""
    shares = {}
    for name, rows in expected.items():
        sizes, gaps = (one.reshape(len(rows), -1).float().norm(dim=1) for one in (rows, rows - found[name]))
        shares[name] = _share(gaps.quantile(0.75, interpolation="lower"), sizes.mean())
    return shares


def _by_size(expected: Results, found: Results) -> dict[str, float]:
    """A gradient that is far smaller than the greatest may be all rounding, so it gets some room."""
    sizes = {name: tensor.double().norm() for name, tensor in expected.items()}
    room = {name: size / 20 for name, size in sizes.items() if name.startswith("the gradient")}
    return {
        name: _share(
            (expected[name].double() - found[name].double()).norm(),
            size + (max(room.values()) if name in room else 0),
        )
        for name, size in sizes.items()
    }


def _share(gap: Tensor, size: Tensor) -> float:
    """A result that is not finite in eager code is no fault of the compiler's."""
    return float((gap / (size + 1e-7)).nan_to_num(torch.inf)) if size.isfinite() else 0
