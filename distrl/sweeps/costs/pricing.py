"""Each job's costs: measured if this machine has its device, and otherwise looked up."""

import math
from dataclasses import asdict, replace

from distrl.configs.games import is_gymnasium_id
from distrl.configs.schema import Config
from distrl.errors import DistrlError
from distrl.scores.grouping import grouped
from distrl.stored.settings import learning_settings
from distrl.sweeps.costs import h100
from distrl.sweeps.costs.model import Costs
from distrl.sweeps.costs.timer import measure
from distrl.sweeps.planning.plan import Plan
from distrl.system.limits import usable_cores

_SECONDS_EACH = 0.5
_GAMES_TIMED = 6
_NO_EFFECT_ON_COST = (
    *("game", "seed", "preset", "init_", "optimizer.", "exploration.", "eval."),
    *("learning.discount", "learning.start_frames", "learning.target_every_frames", "replay.capacity"),
    *("env.sticky", "env.max_noops", "env.life_loss", "env.max_game_frames", "env.reward_clip", "env.reseed"),
    *("replay.importance_frames", "extensions.resets.end_frames"),
)


def costs_of(plan: Plan) -> tuple[list[Costs | None], list[str]]:
    """Returns each job's costs, or None where they are unknown, and what they rest on."""
    configs = [share.config for share in plan.shares]
    costs: dict[int, Costs | None] = {}
    bases: list[str] = []
    kinds: dict[object, str] = {}

    def kind_of(index: int) -> str:
        """Comparing settings is slow, so it is done once for the jobs of a variant that must be alike."""
        config = configs[index]
        game = is_gymnasium_id(config.game) and config.game
        if (key := (plan.jobs[index].variant, game, config.device, config.threads)) not in kinds:
            kinds[key] = repr((_work(config), game))
        return kinds[key]

    for alike in grouped(range(len(configs)), kind_of).values():
        config = configs[alike[0]]
        if config.device == "cpu" or plan.is_here:
            found, its_bases = _measured(config, list(dict.fromkeys(configs[index].game for index in alike)))
        else:
            found, its_bases = _looked_up(config)
        costs |= dict.fromkeys(alike, found)
        bases += its_bases
    return [costs[index] for index in range(len(configs))], list(dict.fromkeys(bases))


def _work(config: Config) -> object:
    """Returns a key that is equal for jobs that do the same work for each frame, so they are timed once."""
    settings = learning_settings(asdict(config)).items()
    work = [(key, value) for key, value in settings if not key.startswith(_NO_EFFECT_ON_COST)]
    return work, config.eval.num_envs


def _measured(config: Config, games: list[str]) -> tuple[Costs | None, list[str]]:
    device, threads = config.device.partition(":")[0], min(int(config.threads), usable_cores())
    spread = games[:: math.ceil(len(games) / _GAMES_TIMED)]
    try:
        costs = measure(replace(config, threads=threads, compile=False), _SECONDS_EACH, spread)
    except DistrlError as error:
        return None, [f"nothing for {config.agent['name']}, which cannot be timed here: {error}"]
    bases = [f"a few seconds of each kind of job, timed now on this machine's {device}"]
    if config.compile is True:
        bases.append("uncompiled updates. The jobs compile theirs, and may be faster")
    if device != "cpu":
        bases.append("an H100's figures for how much the jobs on one GPU slow each other")
    return costs._replace(crowding=h100.crowding(config)), bases


def _looked_up(config: Config) -> tuple[Costs | None, list[str]]:
    name = config.agent["name"]
    if not (found := h100.look_up(config)):
        return None, [f"nothing for {name}, which is unlike all that was measured: do a dry run on that GPU"]
    costs, entry = found
    return costs, [h100.BASIS, *[f"{entry}'s gradient step for {name}'s"] * (entry != name)]
