"""What jobs cost on an H100 with 16 cores of an Emerald Rapids Xeon, on Breakout and in bf16.

The figures are of commit 084bee5, which neither compiled its updates nor evaluated beside training.
"""

from functools import cache
from typing import NamedTuple

from distrl.configs.compose import compose_config
from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes
from distrl.sweeps.costs.model import Costs, solved_rows_a_frame, updates_a_frame

BASIS = "an H100 and its Xeon on Breakout, measured at commit 084bee5, before updates were compiled"


class _Step(NamedTuple):
    seconds: float  # A gradient step takes this long alone on the card.
    crowding: float


# Crowding was measured for ER-DQN, Rainbow and DER. The large kernels of the last three are taken to fill
# the card, so that MPS gains them nothing.
_PLAIN_CROWDING = 0.19
_STEPS = {
    "dqn": _Step(310e-6, _PLAIN_CROWDING),
    "c51": _Step(429e-6, _PLAIN_CROWDING),
    "qr_dqn_1": _Step(503e-6, _PLAIN_CROWDING),
    "er_dqn": _Step(420e-6, _PLAIN_CROWDING),
    "iqn": _Step(712e-6, _PLAIN_CROWDING),
    "rainbow": _Step(1104e-6, 0.25),
    "der": _Step(863e-6, 0.115),
    "pqn": _Step(961e-6, 1),
    "btr": _Step(9748e-6, 1),
    "bbf": _Step(10_403e-6, 1),
}
_NEAREST = {
    **dict.fromkeys(("double_dqn", "munchausen_dqn", "s51", "hl_gauss"), "c51"),
    **dict.fromkeys(("der_dopamine", "drq"), "rainbow"),
    "qr_dqn_0": "qr_dqn_1",
    "er_dqn_naive": "er_dqn",
    "fqf": "iqn",
}
_EMULATOR_FRAME = 137e-6
_TRAINING_ROUND = 400e-6  # The host's own time, for one step of every environment.
_EVALUATION_ROUND = 850e-6
_ACTING_ROUND = 190e-6  # The card's time.
_SOLVED_ROW = 484e-6  # With 11 expectiles.
_START = 20


def look_up(config: Config) -> tuple[Costs, str] | None:
    """Returns a job's costs and the entry that they rest on, or None if no entry is near enough."""
    name = _name(config)
    entry = _NEAREST.get(name, name)
    if entry not in _STEPS or foreign_classes(config) or _shape(config) != _shape(_shipped(name)):
        return None
    larger_batches = max(config.schedule.batch_size / _shipped(entry).schedule.batch_size, 1)
    steps = _STEPS[entry].seconds * larger_batches * updates_a_frame(config)
    costs = Costs(
        emulators=_EMULATOR_FRAME,
        playing=_TRAINING_ROUND / config.frames_per_round,
        evaluating=_EVALUATION_ROUND / (config.eval.num_envs * config.env.frame_skip),
        learning=steps + _ACTING_ROUND / config.frames_per_round,
        solver=_solved_row(config) * solved_rows_a_frame(config) if config.uses_scipy else 0,
        crowding=crowding(config),
        start=_START,
    )
    return costs, entry


def crowding(config: Config) -> float:
    step = _STEPS.get(_NEAREST.get(_name(config), _name(config)))
    return step.crowding if step else _STEPS["rainbow"].crowding


def _name(config: Config) -> str:
    return config.recipe or config.agent["name"]


@cache
def _shipped(agent: str) -> Config:
    return compose_config([f"agent={agent}"])


def _shape(config: Config) -> object:
    """Returns what changes a gradient step's time in ways that cannot be scaled."""
    sizes = config.network.hidden, config.env.frame_size, config.rollout.steps is None
    return config.network.torso, sizes, set(config.extensions)


def _solved_row(config: Config) -> float:
    def work(expectiles: int) -> float:
        return 1 + expectiles / 5.5 + expectiles**3 / 5400  # This fits SciPy's times from 3 to 101.

    without_jacobian = 1 if config.imputation.jacobian else 1.6
    return _SOLVED_ROW * without_jacobian * work(config.agent["num_expectiles"]) / work(11)
