"""`distrl benchmark`, and `distrl train -m`"""

from distrl.benchmark.launch import launch, print_configs
from distrl.benchmark.request import dry_run_options
from distrl.benchmark.request.command import read_request
from distrl.benchmark.request.experiment import shipped_experiments
from distrl.benchmark.request.options import LAUNCHERS, option_fields
from distrl.cli import command_parser
from distrl.configs.schema import Config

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
    parser.add_argument("-c", "--cfg", choices=["job"], help="only print each variant's resolved config")
    options = parser.parse_intermixed_args(arguments)
    overrides = options.overrides + dry_run_options.flags_as_overrides(options)
    request = read_request(overrides, {"games": "atari57", "seeds": "1", "sweep_dir": "runs/benchmark"})
    return print_configs(request) if options.cfg else launch(request)


def sweep(overrides: list[str], only_configs: bool = False) -> int:
    """Runs `distrl train -m`, which is a benchmark whose default game is that of a lone run."""
    request = read_request(overrides, {"game": Config.game, "seeds": "1", "sweep_dir": "runs/sweep"})
    return print_configs(request) if only_configs else launch(request)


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
