"""Checking that an agent, a network and extensions keep the promises on which the trainer relies."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from distrl.agents.base import Agent
from distrl.configs.checks import check_schedules
from distrl.configs.compose import has_no_effect
from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes
from distrl.envs import make_emulators
from distrl.errors import DistrlError, machine_fault
from distrl.extensions import Batch
from distrl.learning.learner import Learner
from distrl.maths import Particles
from distrl.training.trials.capture_rules import first_change, no_host_data
from distrl.training.trials.made_up import captured_functions, made_up_trainer, tiny

_BATCH = 5
_UPDATES = 4  # They are enough to meet a terminal transition.
_AXES_ADVICE = "It must take any leading axes: index with [..., i]"
_STATIC_ADVICE = (
    "A CUDA graph cannot wait for a value or change a shape: avoid .item(), .cpu(), .numpy(), `if tensor` "
    "and boolean indexing (use torch.where), keep constants with register_buffer, and give each new "
    "tensor a device"
)

_Check = Callable[..., object]  # It gets a function's name, its result and then its arguments.


def check(config: Config, capturable: bool = True) -> None:
    """Makes a few real updates, in which each of the user's functions has its results checked."""
    emulators = make_emulators(config, 1)
    small = replace(tiny(config, _BATCH), precision="bf16" if config.precision == "bf16" else "fp32")
    with torch.random.fork_rng(devices=[]):
        trainer = made_up_trainer(small, emulators)
        learner = trainer.learner
        _check_settings(config, learner)
        _watch(learner, refuses_edits=capturable or small.precision == "bf16")
        while trainer.rounds < trainer.replay.frames.rounds:  # The trace below acts without storing frames.
            trainer.step()
        with torch.no_grad():
            learner.agent.impute(learner.statistics(trainer.actor.observation, training=False))
            trainer.action_values(trainer.actor.observation)
        _check_gradients(learner)
        if not capturable:
            return
        # Meta tensors have no values, so whatever needs one fails as it would in a graph.
        on_meta = made_up_trainer(replace(small, device="meta"), emulators)
        _watch(on_meta.learner, refuses_edits=False)
        with no_host_data(), _calling("an update", _STATIC_ADVICE):
            for function in captured_functions(on_meta):
                function()
        modules: dict[str, nn.Module] = {"agent": learner.agent, "network": learner.weights.online}
        modules |= {f"extensions.{name}": extension for name, extension in learner.extensions.items()}
        if change := first_change(captured_functions(trainer), modules):
            raise DistrlError(
                f"{change}, and a CUDA graph would repeat the first for ever. Keep what changes in a buffer "
                "(register_buffer), and write to it in place: self.count += 1"
            )


def _check_settings(config: Config, learner: Learner) -> None:
    check_schedules(config, learner.later_steps, learner.target_moves)
    if list(learner.agent.parameters()):
        raise DistrlError("the agent has parameters, which nothing would train: put them in the network")
    for name, extension in learner.extensions.items():
        is_own_mover = extension.moves_target and f"extensions.{name}" in foreign_classes(config)
        if is_own_mover and config.given and "learning.target_every_frames" in config.given.keys:
            raise has_no_effect("learning.target_every_frames", f"extensions.{name}, which moves the target")


def _check_gradients(learner: Learner) -> None:
    has_learnt = False
    for _ in range(_UPDATES):
        learner.update()
        has_learnt |= learner.groups.had_gradient()
        if not learner.is_finite():
            raise DistrlError(
                "a loss has a gradient that is not finite. Look for sqrt, log or division at 0, and remember "
                "that a terminal transition's target particles are all equal"
            )
    if not has_learnt:
        raise DistrlError("loss has a gradient of 0 everywhere, so nothing would be learnt")


def _watch(learner: Learner, refuses_edits: bool) -> None:
    """Makes each function check what it returns, and name itself when it fails."""
    is_meta, network = learner.device.type == "meta", learner.weights.online
    weights = [*network.parameters(), *learner.weights.target.parameters()]

    def watching(owner: object, point: str, name: str, check_result: _Check, advice: str = "") -> None:
        function = getattr(owner, point)
        may_edit = not refuses_edits or point.endswith("_update")

        def call(*arguments: Any) -> Any:
            before = [] if may_edit else [weight.detach().clone() for weight in weights]
            with _calling(name, _STATIC_ADVICE if is_meta else advice):
                result = function(*arguments)
            check_result(name, result, *arguments)
            if not all(map(torch.equal, before, weights)):
                raise DistrlError(f"{name} edits a weight, which only before_update and after_update may do")
            return result

        setattr(owner, point, call)

    def check_head(name: str, statistics: Tensor, features: Tensor, acting: bool) -> None:
        count = statistics.shape[-1] if acting else learner.agent.num_statistics  # IQN acts on fewer.
        _expect(statistics, (len(features), learner.num_actions, count), name)

    watching(network, "features", "the network", _anything)
    watching(network.head, "forward", "the network", check_head)
    for point, check_result in _agents_checks(learner.agent).items():
        watching(learner.agent, point, point, check_result, _AXES_ADVICE)
    for name, extension in learner.extensions.items():
        for point, check_result in _EXTENSIONS_CHECKS.items():
            if extension.overrides(point):
                watching(extension, point, f"extensions.{name}: {point}", check_result)


def _agents_checks(agent: Agent) -> dict[str, _Check]:
    def check_bootstrap(name: str, result: Any, batch: Batch, *networks: object) -> None:
        _expect(result[0], batch.reward.shape, "bootstrap's reward")
        _expect(result[1], (len(batch.reward), agent.num_statistics), "bootstrap's statistics")

    def check_loss(name: str, loss: Tensor, statistics: Tensor, target: Particles) -> None:
        _expect(loss, statistics.shape[:-1], "loss, which gives one number an example,")
        if statistics.requires_grad and not loss.requires_grad:
            raise DistrlError("loss has no gradient: it must not detach the statistics")

    return {
        "mean": lambda name, mean, of: _expect(mean, of.shape[:-1], "mean of statistics [..., K]"),
        "bootstrap": check_bootstrap,
        "impute": _check_imputed,
        "loss": check_loss,
    }


def _check_imputed(name: str, imputed: Particles, statistics: Tensor) -> None:
    _expect_kind(imputed, Particles, name)
    for part, tensor in imputed._asdict().items():
        _expect(tensor, (*statistics.shape[:-1], imputed.values.shape[-1]), f"impute's {part}")
    if not statistics.is_meta and not (imputed.weights.sum(-1) - 1).abs().max() < 1e-4:
        raise DistrlError("impute's weights must sum to 1 over the last axis")


def _check_losses(name: str, losses: dict[str, Tensor], update: Any) -> None:
    _expect_kind(losses, dict, name)
    for loss in losses.values():
        _expect(loss, update.loss.shape, name)


def _check_stored(name: str, stored: dict[str, Tensor], choice: Any) -> None:
    _expect_kind(stored, dict, name)
    for tensor in stored.values():
        _expect(tensor, (len(choice.action), *getattr(tensor, "shape", ())[1:]), name)


def _anything(*_: object) -> None:
    pass


_EXTENSIONS_CHECKS: dict[str, _Check] = {
    "action_values": lambda name, result, values, *_: _expect(result, values.shape, name),
    "to_store": _check_stored,
    "prepare": lambda name, result, _: _expect_kind(result, Batch, name),
    "adjust_target": lambda name, result, *_: _expect_kind(result, Particles, name),
    "losses": _check_losses,
    "priority": lambda name, result, _, priority: _expect(result, priority.shape, name),
    **dict.fromkeys(("start_episodes", "before_update", "bootstrap", "after_update"), _anything),
}


def _expect_kind(result: object, kind: type, name: str) -> None:
    if not isinstance(result, kind):
        wanted = "distrl.maths.Particles" if kind is Particles else f"a {kind.__name__}"
        raise DistrlError(f"{name} must return {wanted}, not {type(result).__name__}")


def _expect(tensor: object, shape: tuple[int, ...], name: str) -> None:
    if not isinstance(tensor, Tensor) or tensor.shape != shape:
        found = list(tensor.shape) if isinstance(tensor, Tensor) else type(tensor).__name__
        raise DistrlError(f"{name} must have shape {list(shape)} here, not {found}")
    if not tensor.is_meta and not tensor.isfinite().all():
        raise DistrlError(f"{name} must be finite")


@contextmanager
def _calling(name: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TypeError, IndexError, ValueError) as error:
        if machine_fault(error):
            raise
        cause = str(error).partition("\n")[0]
        raise DistrlError(f"{name} failed: {cause}. {advice}".rstrip()) from error
