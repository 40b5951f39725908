"""`distrl train`"""

from distrl.cli import command_parser
from distrl.configs.compose import compose_config
from distrl.configs.reference import help_text


def main(arguments: list[str]) -> int:
    parser = command_parser("train", help_text())
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="for example agent=c51 game=pong")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over values: agent=dqn,c51")
    options = parser.parse_intermixed_args(arguments)
    if options.multirun:
        from distrl.cli.benchmark import sweep

        return sweep(options.overrides)
    config = compose_config(options.overrides)

    from distrl.training.run import train  # After the checks above, which need not wait for torch.

    ending = train(config)
    where = f"{ending.frames:,} frames in {ending.folder.path}"
    if ending.signal is not None:
        print(f"Saved at {where}. The same command resumes the run.")
        return 128 + ending.signal
    print(
        f"Already finished: {where}. Raise `frames` to go on."
        if ending.was_finished
        else f"Finished: {where}."
    )
    return 0
