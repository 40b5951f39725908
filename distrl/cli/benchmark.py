"""`distrl benchmark`, and `distrl train -m`"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from distrl.cli import command_parser, config_flags
from distrl.configs.own_files import OwnFiles
from distrl.configs.resuming import config_to_train
from distrl.errors import DistrlError
from distrl.sweeps.launch import launch, print_configs
from distrl.sweeps.request import dry_run_options
from distrl.sweeps.request.command import read_entries, request_of
from distrl.sweeps.request.experiment import shipped_experiments
from distrl.sweeps.request.for_hydra import as_hydras_sweep, names_hydras_launcher
from distrl.sweeps.request.options import LAUNCHERS, option_fields

_KEYS = {
    "agents=[er_dqn]": "names, or paths of your own YAML files",
    "games=atari57": "a set (atari57, atari26, atari10, atari5, atari3) or a list",
    "seeds=1": "a count or a list",
    "sweep_dir=runs/benchmark": "the same command, with the same folder, carries on",
    "experiment=NAME_OR_FILE": f"keys from a YAML file, or from {', '.join(shipped_experiments())}",
    "halving.frames=[]": "marks at which only the best variants go on, such as [1e6,4e6]",
    "halving.keep=0.5": "the share of the variants that goes on at each mark",
    "launcher=local": "local or slurm",
}


def main(arguments: list[str]) -> int:
    parser = command_parser("benchmark", _help_text())
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="for example agents=[dqn,c51] seeds=3"
    )
    dry_run_options.add_flags(parser)
    config_flags.add_flags(parser)
    options = parser.parse_intermixed_args(arguments)
    overrides = options.overrides + dry_run_options.flags_as_overrides(options)
    return sweep(overrides, {"games": "atari57", "seeds": "1", "sweep_dir": "runs/benchmark"}, options)


def sweep(overrides: list[str], defaults: dict[str, str], options: argparse.Namespace) -> int:
    """Runs a benchmark. `distrl train -m` is one with other `defaults`."""
    files = config_flags.files_of(options)
    entries = read_entries(overrides, defaults, files)
    if options.info or options.cfg not in (None, "job") or options.package:
        raise DistrlError(
            "--info, --package and --cfg hydra describe one run: give them to `distrl train`, without -m"
        )
    if names_hydras_launcher(entries) and not options.cfg:
        from distrl.configs.hydra_jobs import multirun

        multirun(as_hydras_sweep(entries), files, partial(_train_for_hydra, files.folder, files.name))
        return 0
    request = request_of(entries)
    return print_configs(request) if options.cfg else launch(request)


def _train_for_hydra(folder: Path | None, name: str, _: object) -> float:
    """Trains the job that Hydra's launcher has started, and returns its score as the tables give it."""
    from distrl.api import read_results, train_config

    job = HydraConfig.get()
    overrides: Any = OmegaConf.to_container(job.overrides)
    words = [*overrides["hydra"], *overrides["task"], f"run_dir={job.runtime.output_dir}"]
    config = config_to_train(words, files=OwnFiles(str(folder), name) if folder else None)
    return max(result.eval_return for result in read_results(train_config(config)))


def _help_text() -> str:
    sections = {"keys": _KEYS}
    for launcher in LAUNCHERS:
        sections[f"with launcher={launcher}"] = {
            f"{name}={'auto' if field.default is None else str(field.default).lower()}": field.metadata[
                "meaning"
            ]
            for name, field in option_fields(launcher).items()
        }
    parts = [
        "\n".join([f"{heading}:", *(f"  {key:<28} {meaning}" for key, meaning in keys.items())])
        for heading, keys in sections.items()
    ]
    return "\n\n".join(
        [
            *parts,
            dry_run_options.HELP,
            "Any key of `distrl train` applies to every job; KEY=A,B sweeps over it.",
        ]
    )
