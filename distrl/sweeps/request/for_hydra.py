"""A sweep whose command names one of Hydra's launchers or sweepers, in Hydra's own grammar."""

import re

from distrl.configs.overrides import TEXT_KEYS, as_word, quoted
from distrl.configs.shipped import GROUPS
from distrl.errors import DistrlError
from distrl.sweeps.request.command import Entries, axis, is_for_training
from distrl.sweeps.request.values import training_key

_PLUGINS = ("hydra/launcher", "hydra/sweeper")


def names_hydras_launcher(given: Entries) -> bool:
    is_typed = any(key in _PLUGINS for entries, _ in given.layers for key in entries)
    return is_typed or any(
        given.hydra and given.hydra["runtime"]["choices"][key] != "basic" for key in _PLUGINS
    )


def as_hydras_sweep(given: Entries) -> list[str]:
    if given.variants:
        raise DistrlError("Hydra's launchers and sweepers know no named variants: leave out one or the other")
    (defaults, folder), *layers = given.layers
    # Of the defaults only a benchmark's games differ from a lone run's, and the user's own game comes first.
    has_game = "game" in given.files.composed({}, frozenset()).settings or "game" in (
        given.hydra["sweeper"].get("params") or {}
    )
    layers.insert(
        0, ({} if has_game else {key: text for key, text in defaults.items() if key == "games"}, folder)
    )
    texts = {}
    for entries, folder in layers:
        for key, entry in entries.items():
            if key == "sweep_dir":
                key = "hydra.sweep.dir"
            elif not is_for_training(key):
                raise DistrlError(
                    f"{key} is for distrl's own launcher, and this command names one of Hydra's"
                )
            is_name = training_key(key) in (*GROUPS, *TEXT_KEYS)
            is_function = isinstance(entry, str) and re.fullmatch(r"(?!glob)\w+\(.*\)", entry)
            if (is_name or key == "seeds" or isinstance(entry, list)) and not is_function:
                values = axis(key, entry, folder, given.files)
                entry = ",".join(map(quoted, values) if is_name else values)
            texts[training_key(key)] = str(entry)
    for key in ("game", "seed") if given.hydra["runtime"]["choices"]["hydra/sweeper"] != "basic" else ():
        if re.search("[,(]", texts.get(key, "")):
            raise DistrlError(f"the sweeper would search for the {key} that scores most: give it one {key}")
    return [as_word(key, text) for key, text in texts.items()]
