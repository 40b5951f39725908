"""Playing one game and writing it as an MP4 or a GIF."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import imageio.v2 as imageio

from distrl.hardware.settings import applied
from distrl.maths.risk import as_distribution
from distrl.playing.picture import Moment, Picture
from distrl.playing.playback import evaluator_for
from distrl.playing.policy import Policy
from distrl.terminal import tracked

FRAMES_PER_SECOND = 60  # The Atari's own rate.


def record(policy: Policy, risk: str, seed: int, start: float, seconds: float) -> list[Moment]:
    """The steps of one game that fall in the `seconds` after `start`."""
    steps_per_second = FRAMES_PER_SECOND / policy.config.env.frame_skip
    first = round(start * steps_per_second)
    steps = max(round(seconds * steps_per_second), 1)
    moments = []
    with applied(policy.config):
        evaluator = evaluator_for(policy, risk)
        game = islice(evaluator.play(seed), first, first + steps)
        for timestep, _ in tracked(game, "playing", steps):
            predicted = as_distribution(policy.distributions(evaluator.actor.observation))
            values, weights = (tensor[0].cpu().numpy() for tensor in predicted)
            action = int(evaluator.actor.actions()[0])
            moments.append(Moment(timestep.frame[0], values, weights, action, timestep.score[0]))
    return moments


def write(policy: Policy, moments: list[Moment], out: Path) -> None:
    config = policy.config
    picture = Picture(f"{config.agent['name']} on {config.game}", policy.action_names, moments)
    rate = FRAMES_PER_SECOND / config.env.frame_skip
    # Browsers slow down a GIF whose frames last under 20 ms.
    timing: dict[str, Any] = (
        {"duration": max(1000 / rate, 20), "loop": 0} if out.suffix.lower() == ".gif" else {"fps": rate}
    )
    with TemporaryDirectory(dir=out.parent) as folder:  # An earlier film is kept until this one is whole.
        partial = Path(folder, f"film{out.suffix.lower()}")
        with imageio.get_writer(partial, **timing) as writer:
            for moment in tracked(moments, "drawing"):
                writer.append_data(picture.draw(moment))
        partial.replace(out)
