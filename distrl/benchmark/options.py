"""The keys that say where and how a sweep runs. They never change what a job learns."""

import re
from collections.abc import Mapping
from dataclasses import Field, dataclass, fields
from typing import Any

from distrl.configs.schema import key
from distrl.errors import DistrlError, unknown_name


@dataclass
class _CommonOptions:
    retries: int = key(2, "times that a failed job is started again", least=0)


@dataclass
class LocalOptions(_CommonOptions):
    slots: int | None = key(None, "jobs at once; by default as many as fit", least=1)


@dataclass
class SlurmOptions(_CommonOptions):
    partition: str | None = key(None, "by default the cluster's", pattern=r"[\w.,-]+")
    gpus: int | None = key(None, "GPUs a job; by default 1, or 0 with device=cpu", least=0)
    cpus: int | None = key(None, "cores a job; by default up to 4, or 8 with SciPy", least=1)
    memory_gb: int | None = key(None, "memory a job; by default an estimate; 0 is the cluster's", least=0)
    time_minutes: int = key(1440, "time limit, at which a job saves and is requeued", least=1)
    parallelism: int = key(256, "most jobs that run at once", least=1)
    wait: bool = key(True, "stay until the jobs end, and print the scores")


Options = LocalOptions | SlurmOptions

LAUNCHERS: dict[str, type[Options]] = {"local": LocalOptions, "slurm": SlurmOptions}


def option_fields(launcher: str) -> dict[str, Field]:
    return {f"launcher.{field.name}": field for field in fields(LAUNCHERS[launcher])}


def read_options(texts: Mapping[str, str]) -> Options:
    """From the `launcher` and `launcher.*` keys."""
    launcher = texts.get("launcher", "local")
    if launcher not in LAUNCHERS:
        raise unknown_name("launcher", launcher, LAUNCHERS)
    own, known = option_fields(launcher), option_fields("local") | option_fields("slurm")
    for name in sorted(texts.keys() - own.keys() - {"launcher"}):
        if name not in known:
            raise unknown_name("key", name, known)
        if "launcher" not in texts:  # Or the whole benchmark would start on a login node.
            raise DistrlError(f"{name} is for Slurm: add launcher=slurm, or launcher=local to run here")
    values = {field.name: _read(name, texts[name], field) for name, field in own.items() if name in texts}
    return LAUNCHERS[launcher](**values)


def read_switch(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise DistrlError(f"{name} must be true or false, not {text!r}")
    return text.lower() == "true"


def _read(name: str, text: str, field: Field) -> Any:
    limits = field.metadata["limits"]
    if field.default is None and text in ("auto", "null"):
        return None
    if field.type is bool:
        return read_switch(name, text)
    if "pattern" in limits:
        if not re.fullmatch(limits["pattern"], text):
            raise DistrlError(f"{name} must be a name, not {text!r}")
        return text
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < limits["least"]:
        raise DistrlError(f"{name} must be a whole number of at least {limits['least']}, not {text!r}")
    return int(text)
