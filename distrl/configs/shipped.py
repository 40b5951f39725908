"""The groups of files that distrl ships, and the stand-ins by which Hydra chooses among them."""

from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING

from distrl.configs.schema import Config

GROUPS = ("agent", "recipe", "preset", "imputation", "network")
OWN_GROUPS = ("network", "agent", "recipe")  # These also take the path of a file, and apply in this order.
SHIPPED_DIR = Path(__file__).resolve().parent
BASE = "distrl"  # A user's primary config builds on this one.
CHOSEN = "shipped"  # Under this key, stand-ins list the files to put beneath the result. False means none.


@cache
def group_options(group: str) -> list[str]:
    """A file whose name starts with _ is only a part of others."""
    if group == "imputation":
        return ["closed_form", "scipy"]
    return sorted(file.stem for file in (SHIPPED_DIR / group).glob("[!_]*.yaml"))


def register_configs() -> None:
    """Lets the configs of your own `@hydra.main` start with `defaults: [distrl]`."""
    keys = {key: value for key, value in asdict(Config()).items() if key not in ("given", "first_format")}
    del keys["recipe"], keys["preset"]
    store_stand_ins(ConfigStore.instance(), _missing(keys))  # Hydra then takes these keys without a +.


def store_stand_ins(store: ConfigStore, keys: dict[str, Any]) -> None:
    groups = [{group: None} for group in dict.fromkeys((*OWN_GROUPS, *GROUPS))]
    store.store(BASE, {"defaults": ["_self_", *groups], CHOSEN: {}, **keys}, None, "_global_", BASE)
    for group in GROUPS:
        for name in group_options(group):
            store.store(name, {CHOSEN: {f"{group}/{name}": True}}, group, "_global_", BASE)


def _missing(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: _missing(value) if isinstance(value, dict) else MISSING for key, value in keys.items()}
