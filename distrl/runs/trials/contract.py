"""Checking that an agent, a network and extensions keep the promises on which the trainer relies."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from distrl.configs.checks import check_schedules
from distrl.configs.compose import has_no_effect
from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes
from distrl.envs import Emulators
from distrl.errors import DistrlError
from distrl.extensions import Extension
from distrl.networks import Network
from distrl.runs.trials import agreement
from distrl.runs.trials.capture_rules import first_change, no_host_data
from distrl.runs.trials.made_up import captured_functions, made_up_trainer, tiny
from distrl.runs.trials.spelling import check_spelling
from distrl.runs.trials.watching import STATIC_ADVICE, calling, watch
from distrl.runs.warm_start import warm_start
from distrl.training.build import build_network
from distrl.training.learner import Learner
from distrl.training.trainer import Trainer

_BATCH = 5
_UPDATES = 4  # They are enough to meet a terminal transition.
_RESUME_TOLERANCE = 1e-3  # Of the step that a tensor takes.
_STATE_ADVICE = (
    "Keep what changes in a buffer that the constructor registers and fills, leave gradient steps to an "
    "`optimizer` section, and draw random numbers from PyTorch's default generator"
)


def check(config: Config, emulators: Emulators, capturable: bool) -> None:
    """Makes a few real updates, in which each of the user's functions has its results checked."""
    small = replace(tiny(config, _BATCH), precision="bf16" if config.precision == "bf16" else "fp32")
    with torch.random.fork_rng(devices=[]):
        model = warm_start(config, emulators)[1] if config.init_from else None
        trainer = made_up_trainer(small, emulators, model)
        learner = trainer.learner
        _check_settings(config, learner)
        watch(learner, refuses_edits=capturable or small.precision == "bf16")
        # The trace of a capture acts without storing frames, so every row gets some first.
        while trainer.rounds < trainer.replay.frames.rounds:
            trainer.step()
        with torch.no_grad():
            learner.agent.impute(learner.statistics(trainer.actor.observation, training=False))
            trainer.action_values(trainer.actor.observation)
        if "network.torso" in foreign_classes(config):
            _check_encoder(build_network(small, learner.agent, emulators), trainer.actor.observation)
        _check_gradients(learner)
        _check_resume(trainer, made_up_trainer(small, emulators))
        if capturable:
            _check_capture(trainer, made_up_trainer(replace(small, device="meta"), emulators))


def _check_settings(config: Config, learner: Learner) -> None:
    check_schedules(config, learner.later_steps, learner.target_moves)
    check_spelling({"agent": learner.agent, **_extensions(learner)})
    if list(learner.agent.parameters()):
        raise DistrlError("the agent has parameters, which nothing would train: put them in the network")
    for name, extension in learner.extensions.items():
        is_own_mover = extension.moves_target and f"extensions.{name}" in foreign_classes(config)
        if is_own_mover and config.given and "learning.target_every_frames" in config.given.keys:
            raise has_no_effect("learning.target_every_frames", f"extensions.{name}, which moves the target")
        trains_all = "optimizer" in config.extensions[name] and not extension.overrides("trained_parameters")
        if trains_all and {*extension.parameters()} & {*learner.weights.online.parameters()}:
            raise DistrlError(
                f"extensions.{name} keeps a part of the network as an attribute, so its optimizer would "
                "train that too: reach it through context.weights, or override trained_parameters"
            )


@torch.no_grad()
def _check_encoder(network: Network, observation: Tensor) -> None:
    """`network` is a new one, since extensions' hooks take training mode to mean a real batch."""
    before = [buffer.clone() for buffer in network.torso.buffers()]
    network.train().features(observation)
    if not all(map(torch.equal, before, network.torso.buffers())):
        raise DistrlError(
            "network.torso changes its buffers in training mode, as BatchNorm does, and distrl keeps no such "
            "running statistics: use LayerNorm or GroupNorm, or override train() to keep it frozen"
        )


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


def _check_capture(trainer: Trainer, on_meta: Trainer) -> None:
    # Meta tensors have no values, so whatever needs one fails as it would in a graph.
    watch(on_meta.learner, refuses_edits=False)
    with no_host_data(), calling("an update", STATIC_ADVICE):
        for function in captured_functions(on_meta):
            function()
    if change := first_change(captured_functions(trainer), _modules(trainer.learner)):
        raise DistrlError(
            f"{change}, and a CUDA graph would repeat the first for ever. Keep what changes in a buffer "
            "(register_buffer), and write to it in place: self.count += 1"
        )


def _check_resume(unbroken: Trainer, resumed: Trainer) -> None:
    """A new trainer takes on the other's checkpoint, and both must then do the same."""

    def carry_on(trainer: Trainer) -> None:
        for _ in range(_UPDATES):
            trainer.step()
            trainer.learner.update()

    before = _python_numbers(unbroken.learner)
    with calling("resuming", _STATE_ADVICE):
        fault = agreement.worst(agreement.errors(unbroken, resumed, carry_on), _RESUME_TOLERANCE)
    kept, restored = _python_numbers(unbroken.learner), _python_numbers(resumed.learner)
    for name, number in kept.items():
        if number not in (before.get(name), restored.get(name)):
            fault = f"no checkpoint holds {name}"
    if fault:
        raise DistrlError(f"a resumed run would differ: {fault}. {_STATE_ADVICE}")


def _python_numbers(learner: Learner) -> dict[str, str]:
    """A counter may matter only once in many updates, so it is compared itself."""
    return {
        f"{path}.{name}": repr(value)
        for prefix, root in _modules(learner).items()
        for path, module in root.named_modules(prefix=prefix)
        for name, value in vars(module).items()
        if isinstance(value, int | float)
    }


def _modules(learner: Learner) -> dict[str, nn.Module]:
    return {"agent": learner.agent, "network": learner.weights.online, **_extensions(learner)}


def _extensions(learner: Learner) -> dict[str, Extension]:
    return {f"extensions.{name}": extension for name, extension in learner.extensions.items()}
