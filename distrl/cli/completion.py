"""`distrl completion`, and the answers that the shell then asks for at each Tab."""

import argparse
import io
import os
from contextlib import redirect_stdout, suppress
from dataclasses import asdict
from importlib import import_module
from typing import Any

import argcomplete
from argcomplete.completers import FilesCompleter
from argcomplete.lexers import split_line

from distrl.cli import COMMANDS, HelpShown, command_parser
from distrl.configs.games import ATARI_GAMES, GAME_SETS, USUAL_GYMNASIUM_IDS
from distrl.errors import DistrlError

_DETAILS = """Put one of these in your shell's start-up file:
  eval "$(distrl completion bash)"
  eval "$(distrl completion zsh)"     # after compinit
  distrl completion fish | source"""

Choices = dict[str, list[str]]  # It maps each key to its values, where they can be listed.


def main(arguments: list[str]) -> int:
    parser = command_parser("completion", _DETAILS)
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    print(argcomplete.shellcode(["distrl"], shell=parser.parse_args(arguments).shell))
    return 0


def complete() -> None:
    """Answers the shell and ends the process."""
    words = split_line(os.environ["COMP_LINE"], int(os.environ["COMP_POINT"]))[3]
    words = words[int(os.environ["_ARGCOMPLETE"]) :]
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers()
    for name, summary in COMMANDS.items():
        parents = [_parser_of(name, words[1:])] if words[:1] == [name] else []
        commands.add_parser(name, help=summary, parents=parents, add_help=False)
    argcomplete.autocomplete(parser, always_complete_options=False)


def _parser_of(command: str, words: list[str]) -> argparse.ArgumentParser:
    try:
        with redirect_stdout(io.StringIO()):
            import_module(f"distrl.cli.{command}").main(["--help"])
    except HelpShown as shown:
        parser = shown.parser
    completers = {
        "overrides": lambda prefix, **_: _overrides(command, words, prefix),
        "experiment": lambda **_: list(import_module("distrl.lab.experiments.catalogue").EXPERIMENTS),
    }
    for action in parser._actions:
        if action.dest in completers:
            action.completer = completers[action.dest]  # type: ignore[attr-defined]
    return parser


def _overrides(command: str, words: list[str], prefix: str) -> list[str]:
    choices = _lab_choices(words) if command == "lab" else _training_choices(command, words)
    key, equals, value = prefix.partition("=")
    if not equals:
        return [f"{key}=" for key in choices]
    start = max(value.rfind(","), value.rfind("[")) + 1  # Only a list's last item is completed.
    listed = [name for name in choices.get(key, []) if name.startswith(value[start:])]
    return [f"{key}={value[:start]}{name}" for name in listed or FilesCompleter()(value[start:])]


def _training_choices(command: str, words: list[str]) -> Choices:
    from distrl.configs.compose import compose
    from distrl.configs.schema import Config
    from distrl.configs.shipped import GROUPS, group_options
    from distrl.stored.settings import flatten
    from distrl.sweeps.request import dry_run_options

    choices = _choices_of(Config())
    typed = [word for word in words if word.partition("=")[0] in GROUPS]
    with suppress(DistrlError):  # The chosen agent's, network's and extensions' own arguments.
        tree = flatten(asdict(compose(typed).config))
        choices = {key: [] for key in tree if key.startswith(("agent.", "network.", "extensions."))} | choices
    choices |= {group: group_options(group) for group in GROUPS}
    choices["game"] = [*ATARI_GAMES, *USUAL_GYMNASIUM_IDS]
    choices |= {key: [] for key in dry_run_options.KEYS}
    if command == "benchmark" or {"-m", "--multirun"} & {*words}:
        from distrl.sweeps.request.experiment import shipped_experiments
        from distrl.sweeps.request.options import HALVING_KEYS, LAUNCHERS, option_fields

        choices["game"] += GAME_SETS
        choices |= {"agents": choices["agent"], "games": choices["game"], "seeds": [], "sweep_dir": []}
        choices |= {"experiment": shipped_experiments(), "launcher": [*LAUNCHERS]}
        choices |= {key: [] for key in HALVING_KEYS}
        choices |= {key: [] for launcher in LAUNCHERS for key in option_fields(launcher)}
    return choices


def _lab_choices(words: list[str]) -> Choices:
    from distrl.lab.experiments.catalogue import EXPERIMENTS

    return next((_choices_of(EXPERIMENTS[word].defaults) for word in words if word in EXPERIMENTS), {})


def _choices_of(section: Any) -> Choices:
    from distrl.configs.checks import keys

    return {
        name: ["true", "false"] if field.type is bool else [*field.metadata["limits"].get("choices", ())]
        for name, field, value in keys(section)
        if not isinstance(value, dict)
    }
