"""The keys that say where and how a sweep runs. They never change what a job learns."""

import re
from collections.abc import Mapping
from dataclasses import Field, dataclass, fields
from typing import Any

from distrl.configs.overrides import read_number, read_switch
from distrl.configs.schema import key
from distrl.errors import DistrlError, unknown_name
from distrl.stored.settings import parse_frames
from distrl.stored.sweep_folder import Halving

HALVING_KEYS = ("halving.frames", "halving.keep")


@dataclass
class _CommonOptions:
    retries: int = key(2, "times that a failed job is started again", least=0)
    mps: bool = key(True, "run jobs that share a GPU under NVIDIA's MPS, so they need not take turns")


@dataclass
class LocalOptions(_CommonOptions):
    slots: int | None = key(None, "jobs at once; by default as many as fit", least=1)


@dataclass
class SlurmOptions(_CommonOptions):
    partition: str | None = key(None, "by default the cluster's", pattern=(r"[\w.,-]+", "a name"))
    gpus: str | None = key(
        None,
        "GPUs a task, such as 1 or a100:1; by default 1, or 0 with device=cpu",
        pattern=(r"([\w.+-]+:)?[0-9]{1,4}", "a count, or a type and a count such as a100:1"),
    )
    jobs_per_task: int = key(1, "jobs that run side by side in a task, and share its GPUs", least=1)
    cpus: int | None = key(None, "cores a job; by default up to 4, or 8 with SciPy", least=1)
    memory_gb: int | None = key(None, "memory a job; by default an estimate; 0 is the cluster's", least=0)
    time_minutes: int = key(1440, "time limit, at which a job saves and is requeued", least=1)
    parallelism: int = key(256, "most jobs that run at once", least=1)
    wait: bool = key(True, "stay until the jobs end, and print the scores")

    @property
    def gpu_count(self) -> int | None:
        return None if self.gpus is None else int(self.gpus.rpartition(":")[2])


Options = LocalOptions | SlurmOptions

LAUNCHERS: dict[str, type[Options]] = {"local": LocalOptions, "slurm": SlurmOptions}


def option_fields(launcher: str) -> dict[str, Field]:
    return {f"launcher.{field.name}": field for field in fields(LAUNCHERS[launcher])}


def read_options(texts: Mapping[str, str]) -> Options:
    """Reads the options from the `launcher` and `launcher.*` keys."""
    launcher = texts.get("launcher", "local")
    if launcher not in LAUNCHERS:
        raise unknown_name("launcher", launcher, LAUNCHERS)
    own, known = option_fields(launcher), option_fields("local") | option_fields("slurm")
    for name in sorted(texts.keys() - own.keys() - {"launcher"}):
        if name not in known:
            raise unknown_name("key", name, known)
        if "launcher" not in texts:  # Otherwise the whole benchmark would start on a login node.
            raise DistrlError(f"{name} is for Slurm: add launcher=slurm, or launcher=local to run here")
    values = {field.name: _read(name, texts[name], field) for name, field in own.items() if name in texts}
    return LAUNCHERS[launcher](**values)


def read_halving(texts: Mapping[str, str]) -> Halving | None:
    if not texts:
        return None
    for name in sorted(texts.keys() - {*HALVING_KEYS}):
        raise unknown_name("key", name, HALVING_KEYS)
    if "halving.frames" not in texts:
        raise DistrlError("halving.keep needs halving.frames, such as [1e6,4e6]")
    listed = texts["halving.frames"].strip("[] ").removeprefix("null")
    items = [item.strip(" '\"") for item in listed.split(",") if item.strip()]
    marks = [parse_frames(item, "each of halving.frames must be") for item in items]
    if marks != sorted(set(marks)):
        raise DistrlError(f"halving.frames must rise from each mark to the next, and {marks} does not")
    return Halving(marks, read_number("halving.keep", texts.get("halving.keep", "0.5"), 0.001, 0.999))


def _read(name: str, text: str, field: Field) -> Any:
    limits = field.metadata["limits"]
    if field.default is None and text in ("auto", "null"):
        return None
    if field.type is bool:
        return read_switch(name, text)
    if "pattern" in limits:
        pattern, meaning = limits["pattern"]
        if not re.fullmatch(pattern, text):
            raise DistrlError(f"{name} must be {meaning}, not {text!r}")
        return text
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < limits["least"]:
        raise DistrlError(f"{name} must be a whole number of at least {limits['least']}, not {text!r}")
    return int(text)
