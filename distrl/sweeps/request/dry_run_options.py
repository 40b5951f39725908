"""What a dry run is told: how much to print, and the machine to plan for."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, field

from distrl.configs.overrides import read_number, read_switch
from distrl.errors import DistrlError, unknown_name

KEYS = {
    "machine.gpus": "the number of GPUs in the machine to plan for",
    "machine.gpu_gb": "the memory of each of them",
    "machine.cores": "its cores",
    "machine.memory_gb": "its memory",
}
HELP = "\n".join(["with --dry-run:", *(f"  {key:<28} {meaning}" for key, meaning in KEYS.items())])


@dataclass(frozen=True)
class Described:
    """Holds what the user has said of another machine. Memory is in bytes."""

    gpus: int | None = None
    gpu_memory: int | None = None
    cores: int | None = None
    memory: int | None = None


@dataclass(frozen=True)
class DryRun:
    lists_every_job: bool = False
    machine: Described = field(default_factory=Described)


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what it will cost, and what fits")
    parser.add_argument("--full", action="store_true", help="a dry run that lists every job")


def flags_as_overrides(options: argparse.Namespace) -> list[str]:
    return ["dry_run=full"] if options.full else ["dry_run=true"] * options.dry_run


def is_dry_run_key(key: str) -> bool:
    return key.partition(".")[0] in ("dry_run", "machine")


def read_dry_run(texts: Mapping[str, str]) -> DryRun | None:
    """Reads the keys that `is_dry_run_key` accepts. Returns None if the jobs are really to run."""
    for key in sorted(texts.keys() - {"dry_run", *KEYS}):
        raise unknown_name("key", key, KEYS)
    switch = texts.get("dry_run", "false")
    if switch == "full" or read_switch("dry_run", switch):
        return DryRun(switch == "full", _read_machine(texts))
    for key in texts.keys() - {"dry_run"}:
        raise DistrlError(
            f"{key} describes a machine to plan for: add --dry-run, or leave it out to run here"
        )
    return None


def _read_machine(texts: Mapping[str, str]) -> Described:
    def count(key: str, least: int, most: int) -> int | None:
        return int(read_number(key, texts[key], least, most, whole=True)) if key in texts else None

    def size(key: str) -> int | None:
        return round(1e9 * read_number(key, texts[key], 0.1, 100_000)) if key in texts else None

    gpus, gpu_memory = count("machine.gpus", 0, 64), size("machine.gpu_gb")
    cores, memory = count("machine.cores", 1, 1024), size("machine.memory_gb")
    if gpus == 0 and gpu_memory:
        raise DistrlError("machine.gpu_gb is a GPU's memory, and machine.gpus=0 has none")
    return Described(gpus, gpu_memory, cores, memory)
