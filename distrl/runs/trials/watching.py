"""Wrapping each of the user's functions, so that it checks its results and names itself when it fails."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from distrl.agents.base import Agent
from distrl.errors import DistrlError, machine_fault
from distrl.extensions import Batch
from distrl.maths import Particles
from distrl.training.learner import Learner

_AXES_ADVICE = "It must take any leading axes: index with [..., i]"
STATIC_ADVICE = (
    "A CUDA graph cannot wait for a value or change a shape: avoid .item(), .cpu(), .numpy(), `if tensor` "
    "and boolean indexing (use torch.where), keep constants with register_buffer, and give each new "
    "tensor a device"
)

_Check = Callable[..., object]  # It gets a function's name, its result and then its arguments.


def watch(learner: Learner, refuses_edits: bool) -> None:
    """Makes each function check what it returns, and name itself when it fails."""
    is_meta, network = learner.device.type == "meta", learner.weights.online
    weights = [*network.parameters(), *learner.weights.target.parameters()]

    def watching(owner: object, point: str, name: str, check_result: _Check, advice: str = "") -> None:
        function = getattr(owner, point)
        may_edit = not refuses_edits or point.endswith("_update")

        def call(*arguments: Any, **named: Any) -> Any:
            before = [] if may_edit else [weight.detach().clone() for weight in weights]
            with calling(name, STATIC_ADVICE if is_meta else advice):
                result = function(*arguments, **named)
            check_result(name, result, *inspect.signature(function).bind(*arguments, **named).args)
            if not all(map(torch.equal, before, weights)):
                raise DistrlError(f"{name} edits a weight, which only before_update and after_update may do")
            return result

        setattr(owner, point, call)

    def check_head(name: str, statistics: Tensor, features: Tensor, acting: bool, *_: object) -> None:
        count = statistics.shape[-1] if acting else learner.agent.num_statistics  # IQN acts on fewer.
        _expect(statistics, (len(features), learner.num_actions, count), name)

    def check_backup(name: str, result: Any, batch: Batch) -> None:
        if result is not None:
            agents_checks["bootstrap"](name, result, batch)
            last = [key for key, one in learner.extensions.items() if one.overrides("bootstrap")][-1]
            if name != f"extensions.{last}: bootstrap":
                raise DistrlError(f"{name} replaces the backup, so that of extensions.{last} would never run")

    watching(network, "features", "the network", _anything)
    watching(network.head, "forward", "the network", check_head)
    agents_checks = _agents_checks(learner.agent)
    for point, check_result in agents_checks.items():
        watching(learner.agent, point, point, check_result, _AXES_ADVICE)
    for name, extension in learner.extensions.items():
        for point, check_result in (_EXTENSIONS_CHECKS | {"bootstrap": check_backup}).items():
            if extension.overrides(point):
                watching(extension, point, f"extensions.{name}: {point}", check_result)


def _agents_checks(agent: Agent) -> dict[str, _Check]:
    def check_bootstrap(name: str, result: Any, batch: Batch, *networks: object) -> None:
        _expect(result[0], batch.reward.shape, f"{name}'s reward")
        _expect(result[1], (len(batch.reward), agent.num_statistics), f"{name}'s statistics")

    def check_loss(name: str, loss: Tensor, statistics: Tensor, target: Particles, *_: object) -> None:
        _expect(loss, statistics.shape[:-1], "loss, which gives one number an example,")
        if statistics.requires_grad and not loss.requires_grad:
            raise DistrlError("loss has no gradient: it must not detach the statistics")

    return {
        "mean": lambda name, mean, of, *_: _expect(mean, of.shape[:-1], "mean of statistics [..., K]"),
        "bootstrap": check_bootstrap,
        "impute": _check_imputed,
        "loss": check_loss,
    }


def _check_imputed(name: str, imputed: Particles, statistics: Tensor, *_: object) -> None:
    _expect_kind(imputed, Particles, name)
    for part, tensor in imputed._asdict().items():
        _expect(tensor, (*statistics.shape[:-1], imputed.values.shape[-1]), f"impute's {part}")
    if not statistics.is_meta and not (imputed.weights.sum(-1) - 1).abs().max() < 1e-4:
        raise DistrlError("impute's weights must sum to 1 over the last axis")


def _check_prepared(name: str, prepared: Batch, batch: Batch) -> None:
    _expect_kind(prepared, Batch, name)
    for field in ("action", "reward", "discount"):
        _expect(getattr(prepared, field), batch.reward.shape, f"{name}'s {field}")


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
    "prepare": _check_prepared,
    "adjust_target": lambda name, result, *_: _expect_kind(result, Particles, name),
    "losses": _check_losses,
    "priority": lambda name, result, _, priority: _expect(result, priority.shape, name),
    **dict.fromkeys(("start_episodes", "before_update", "after_update"), _anything),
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
def calling(name: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TypeError, IndexError, ValueError) as error:
        if machine_fault(error):
            raise
        cause = str(error).partition("\n")[0]
        raise DistrlError(f"{name} failed: {cause}. {advice}".rstrip()) from error
