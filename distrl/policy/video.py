"""Playing one episode and writing it as an MP4 or a GIF."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe
from PIL import Image

from distrl.envs import SeparateEmulators, make_rendering_env
from distrl.errors import DistrlError, RunFailed, notice
from distrl.maths.risk import as_distribution
from distrl.policy.picture import Moment, Picture, Screen
from distrl.policy.playback import evaluator_for
from distrl.policy.policy import Policy
from distrl.system.outputs import SIGNATURE
from distrl.system.terminal import tracked
from distrl.training.torch_settings import applied

FRAMES_PER_SECOND = 60  # The Atari's own rate. It also serves an environment that states none.


def record(
    policy: Policy, risk: str, seed: int, start: float, seconds: float, agent_view: bool = False
) -> list[Moment]:
    """Plays one episode, and returns its steps that fall in the `seconds` after `start`."""
    env, moments = make_rendering_env(policy.config), []
    steps_per_second = (getattr(env, "render_fps", None) or FRAMES_PER_SECOND) / policy.config.env.frame_skip
    first = round(start * steps_per_second)
    steps = max(round(seconds * steps_per_second), 1)
    with applied(policy.config):
        evaluator = evaluator_for(policy, risk, SeparateEmulators([env]))
        episode = islice(evaluator.play(seed), first, first + steps)
        for timestep, _ in tracked(episode, "playing", steps):
            try:
                screen = Screen.of(timestep.frame[0] if agent_view else env.screen())
            except DistrlError as error:
                notice(f"{error}. The video shows what the agent sees")
                screen, agent_view = Screen.of(timestep.frame[0]), True
            predicted = policy.distributions(evaluator.actor.observation)
            drawn = (*as_distribution(predicted), (predicted.values * predicted.weights).sum(-1))
            values, weights, means = (tensor[0].cpu().numpy() for tensor in drawn)
            action = int(evaluator.actor.actions()[0])
            moments.append(
                Moment(
                    screen,
                    not agent_view,
                    values,
                    weights,
                    means,
                    action,
                    timestep.score[0],
                    steps_per_second,
                )
            )
    return moments


def write(policy: Policy, moments: list[Moment], out: Path) -> None:
    config, suffix = policy.config, out.suffix.lower()
    picture = Picture(f"{config.agent['name']} on {config.game}", policy.action_names, moments)
    frames = map(picture.draw, tracked(moments, "drawing"))
    try:
        with TemporaryDirectory(dir=out.parent) as folder:  # An older video stays until this one is whole.
            partial = Path(folder, f"video{suffix}")
            encode = _write_gif if suffix == ".gif" else _write_mp4
            encode(next(frames), frames, moments[0].steps_per_second, partial)
            partial.replace(out)
    except OSError as error:
        raise RunFailed(f"cannot write {out}: {error.strerror or error}") from None


def _write_gif(first: np.ndarray, rest: Iterator[np.ndarray], fps: float, file: Path) -> None:
    # A GIF counts in hundredths of a second, and browsers slow down frames that last under 20 ms.
    duration = max(round(1000 / fps, -1), 20)
    images = map(Image.fromarray, rest)
    Image.fromarray(first).save(
        file, save_all=True, append_images=images, duration=duration, loop=0, comment=SIGNATURE
    )


def _write_mp4(first: np.ndarray, rest: Iterator[np.ndarray], fps: float, file: Path) -> None:
    """Runs ffmpeg directly: imageio_ffmpeg's writer ignores the exit status, and so a cut-off video."""
    height, width, _ = first.shape
    command = [get_ffmpeg_exe(), "-loglevel", "error", "-xerror", "-f", "rawvideo", "-pix_fmt", "rgb24"]
    command += ["-s", f"{width}x{height}", "-r", str(fps), "-i", "-"]
    command += ["-pix_fmt", "yuv420p", "-crf", "18", "-metadata", f"comment={SIGNATURE}", f"file:{file}"]
    pipe = subprocess.PIPE
    # SIGXFSZ stays ignored, so that ffmpeg reports a limit on file sizes as it does a full disk.
    with subprocess.Popen(command, stdin=pipe, stderr=pipe, restore_signals=False) as ffmpeg:
        assert ffmpeg.stdin is not None
        with suppress(BrokenPipeError):
            ffmpeg.stdin.write(first.data)
            ffmpeg.stdin.writelines(frame.data for frame in rest)
        complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
    if ffmpeg.returncode:
        raise OSError(complaint.rpartition(": ")[2] or f"ffmpeg ended with status {ffmpeg.returncode}")
