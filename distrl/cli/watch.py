"""`distrl watch`"""

from pathlib import Path

from distrl.cli import command_parser
from distrl.cli.evaluate import add_playing_options, load
from distrl.configs.overrides import split
from distrl.errors import DistrlError
from distrl.system.outputs import check_replaceable

_MOST_SECONDS = {".mp4": 1800, ".gif": 120}  # An MP4 fits a whole episode; a GIF is held in memory.


def main(arguments: list[str]) -> int:
    parser = command_parser("watch")
    add_playing_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="an .mp4 or .gif file")
    parser.add_argument("--seconds", type=float, default=30, help="the video's greatest length (default: 30)")
    parser.add_argument("--start", type=float, default=0, help="seconds of the episode to skip (default: 0)")
    parser.add_argument(
        "--agent-view",
        action="store_true",
        help="show the small grey frame that the agent sees, not the game's screen",
    )
    options = parser.parse_intermixed_args(arguments)
    most_seconds = _MOST_SECONDS.get(options.out.suffix.lower())
    if most_seconds is None or options.out.is_dir():
        raise DistrlError(f"--out must be a file that ends in .mp4 or .gif, not {options.out}")
    if not 0 < options.seconds <= most_seconds:
        raise DistrlError(f"--seconds must be above 0 and at most {most_seconds} for {options.out.suffix}")
    if not 0 <= options.start <= _MOST_SECONDS[".mp4"]:
        raise DistrlError(f"--start must be from 0 to {_MOST_SECONDS['.mp4']}")
    for key, _ in map(split, options.overrides):
        if key in ("eval.episodes", "eval.frames", "eval.num_envs"):
            raise DistrlError(f"{key} has no effect, because a video shows one episode")
    check_replaceable(options.out)
    policy = load(options, episodes=1)

    from distrl.policy import video

    moments = video.record(
        policy, options.risk, options.seed, options.start, options.seconds, options.agent_view
    )
    if not moments:
        raise DistrlError(f"the episode ended before --start {options.start:g}")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    video.write(policy, moments, options.out)
    print(f"Wrote {options.out}: {len(moments):,} steps, ending with a score of {moments[-1].score:,g}.")
    return 0
