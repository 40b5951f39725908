"""The `distrl` command. Each subcommand is a module with `main(arguments) -> exit status`."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from distrl.errors import DistrlError, machine_fault, unknown_name

# A module is imported only when its command runs, so that `--help` does not wait for torch.
COMMANDS = {
    "train": "train one agent on one game, or resume its run",
    "evaluate": "play episodes with a trained agent and print its score",
    "benchmark": "run many agents, games and seeds, on this machine or a Slurm cluster",
    "status": "show the state and progress of every run in a folder",
    "scores": "tabulate runs, CSV files and published scores",
    "report": "write an HTML report and its figures",
    "watch": "record an agent playing, beside its predicted returns",
    "export": "write a trained policy as an ONNX file, which needs no distrl",
    "lab": "run one of the papers' small experiments",
    "completion": "print the script that makes your shell complete commands, agents, games and keys",
    "doctor": "check that this machine trains correctly",
}


def main(arguments: Sequence[str] | None = None) -> int:
    if "_ARGCOMPLETE" in os.environ:
        import_module("distrl.cli.completion").complete()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        if not arguments or arguments[0].startswith("-"):
            return _describe(arguments)
        if arguments[0] not in COMMANDS:
            raise unknown_name("command", arguments[0], COMMANDS)
        return import_module(f"distrl.cli.{arguments[0]}").main(arguments[1:])
    except DistrlError as error:
        print(f"distrl: {error}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        # The reader (`head`, say) has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"distrl: {error}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if not (fault := machine_fault(error)):
            raise
        print(f"distrl: {fault}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


class HelpShown(SystemExit):
    """Ends `--help`, and hands the command's parser to shell completion."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        super().__init__(0)
        self.parser = parser


class _Parser(argparse.ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        if status == 0:
            raise HelpShown(self)
        super().exit(status, message)


def command_parser(command: str, details: str = "") -> argparse.ArgumentParser:
    """Returns the parser that a subcommand adds its arguments to. `details` ends its help, as written."""
    return _Parser(
        prog=f"distrl {command}",
        description=COMMANDS[command],
        epilog=details,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def _describe(arguments: list[str]) -> int:
    from importlib.metadata import version

    commands = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="distrl",
        usage="distrl COMMAND [ARGUMENTS]",
        description=f"Distributional reinforcement learning on Atari.\n\ncommands:\n{commands}",
        epilog="`distrl COMMAND --help` explains a command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"distrl {version('distrl')}")
    parser.parse_args(arguments)
    parser.print_help()
    return 0
