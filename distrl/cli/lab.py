"""`distrl lab`"""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from distrl.cli import command_parser
from distrl.configs.checks import check_limits, keys
from distrl.configs.overrides import parse_value, split, unquoted
from distrl.errors import DistrlError, unknown_name
from distrl.lab.experiments.catalogue import EXPERIMENTS, Experiment
from distrl.system.paths import from_home


def main(arguments: list[str]) -> int:
    named = next((EXPERIMENTS[word] for word in arguments if word in EXPERIMENTS), None)
    parser = command_parser("lab", _describe_keys(named) if named else _describe_experiments())
    parser.add_argument("experiment", nargs="?", metavar="EXPERIMENT", help="leave it out to list them")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="for example seeds=10")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the folder for figures, tables and summary")
    parser.add_argument("--full", action="store_true", help="run at the paper's full size, which is slow")
    options = parser.parse_intermixed_args(arguments)
    if options.experiment is None:
        print(_describe_experiments())
        return 0
    if options.experiment not in EXPERIMENTS:
        raise unknown_name("experiment", options.experiment, EXPERIMENTS)
    experiment = EXPERIMENTS[options.experiment]
    defaults = replace(experiment.defaults, **experiment.full) if options.full else experiment.defaults
    settings = _overridden(defaults, options.overrides)
    if options.out is None:
        raise DistrlError("say where the results should go, with --out DIR")

    from distrl.lab.harness.runner import run  # After the checks above, which need not wait for torch.

    module = import_module(f"distrl.lab.experiments.{experiment.module}")
    print(run(module, experiment.summary, settings, from_home(options.out)))
    print(f"The figures and their data are in {options.out}.")
    return 0


def _overridden(defaults: Any, overrides: list[str]) -> Any:
    tree = OmegaConf.structured(defaults)
    for override in overrides:
        key, text = split(override)
        if key not in vars(defaults):
            raise unknown_name("key", key, vars(defaults))
        value = unquoted(text) if key == "step_sizes" and text != "null" else parse_value(key, text)
        try:
            tree[key] = [value] if OmegaConf.is_list(tree[key]) and not isinstance(value, list) else value
        except OmegaConfBaseException as error:
            raise DistrlError(f"{override}: {str(error).splitlines()[0]}") from None
    settings = OmegaConf.to_object(tree)
    for name, field, value in keys(settings):
        items = value if isinstance(value, list) else [value]
        if not items or any(isinstance(item, list | dict) or items.count(item) > 1 for item in items):
            raise DistrlError(f"{name} must list one or more different values, not {value}")
        for item in items:
            check_limits(name, item, field.metadata["limits"])
            if field.metadata["limits"].get("odd") and item % 2 == 0:
                raise DistrlError(f"{name} must be odd, so that the middle level is 0.5, not {item}")
    return settings


def _describe_experiments() -> str:
    lines = [f"  {name:<15}{experiment.summary}" for name, experiment in EXPERIMENTS.items()]
    usage = "`distrl lab EXPERIMENT --out DIR` runs one, and `distrl lab EXPERIMENT --help` lists its keys."
    return "\n".join(["experiments:", *lines, "", usage])


def _describe_keys(experiment: Experiment) -> str:
    lines = [experiment.summary, "", "keys:"]
    for name, field, value in keys(experiment.defaults):
        choices = field.metadata["limits"].get("choices")
        meaning = field.metadata["meaning"] + (f": {', '.join(choices)}" if choices else "")
        lines.append(f"  {_as_typed(name, value):<34} {meaning}")
    full = " ".join(_as_typed(*pair) for pair in experiment.full.items())
    return "\n".join([*lines, "", f"--full sets {full}" if full else "The default is the full size."])


def _as_typed(key: str, value: Any) -> str:
    return f"{key}={'null' if value is None else value}".replace(" ", "").replace("'", "")
