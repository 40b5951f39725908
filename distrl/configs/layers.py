"""The YAML files that make up a config, in the one order in which they apply."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from distrl.errors import DistrlError, unknown_name
from distrl.files.paths import from_home

GROUPS = ("agent", "recipe", "preset", "imputation", "network")

_SHIPPED = Path(__file__).resolve().parent
_OWN_GROUPS = ("network", "agent", "recipe")  # These also take a user's file, and apply in this order.
_MOST_FILE_BYTES = 1_000_000


class Layer(NamedTuple):
    file: Path
    place: str  # The group in whose turn it applies, or "own" for a user's file.
    settings: dict[str, Any]  # By dotted key.


class Layers(NamedTuple):
    ordered: list[Layer]  # Later ones win.
    recipe: str | None  # None stands for the preset's own.
    preset: str
    bases: dict[str, list[str]]  # By group, the shipped files on which the user's file builds.
    clash: str | None  # Why no new run may have these choices together.


def group_options(group: str) -> list[str]:
    """A file whose name starts with _ is only a part of others."""
    if group == "imputation":
        return ["closed_form", "scipy"]
    return sorted(file.stem for file in (_SHIPPED / group).glob("[!_]*.yaml"))


def layered(choices: Mapping[str, str]) -> Layers:
    """`choices` are options or paths by group. For the groups left out, the agent's file chooses."""
    choices = {"agent": "er_dqn"} | dict(choices)
    outline = _chosen("agent", choices["agent"], set())
    preset = choices.setdefault("preset", str(_last(outline, "default_preset") or "paper"))
    names = {preset, *(layer.file.stem for layer in outline if layer.place == "agent")}
    chosen = {group: _chosen(group, choices[group], names) if group in choices else [] for group in GROUPS}

    def placed(place: str, *groups: str) -> list[Layer]:
        return [layer for group in groups for layer in chosen[group] if layer.place == place]

    agents, named = placed("recipe", "agent"), placed("recipe", "recipe")
    # A recipe may need a longer run than the others, which only the preset can say.
    recipes = {layer.file.stem for layer in named or agents}
    presets = _chosen("recipe", preset, names) if preset in group_options("recipe") else []
    ordered = [
        *_chosen("network", "nature", names),
        *placed("agent", "agent"),
        *(named or agents or presets),
        *_chosen("preset", preset, recipes),
        *placed("network", "agent", "recipe", "network"),
        *placed("own", *_OWN_GROUPS),
    ]
    clash = None
    if agents and named and agents != named:
        clash = (
            f"agent={choices['agent']} has a recipe already: with recipe={choices['recipe']}, "
            "choose an agent that names only statistics, such as c51, iqn or er_dqn"
        )
    for layer in placed("own", "agent", "recipe") if "network" in choices else ():
        if "network.torso._target_" in layer.settings:
            clash = f"network={choices['network']} has no effect, because {layer.file} names a torso too"
    bases = {
        group: sorted({layer.file.stem for layer in chosen[group] if layer.place != "own"})
        for group in _OWN_GROUPS
        if placed("own", group)
    }
    is_named = choices.get("recipe", preset) != preset
    return Layers(ordered, _last(chosen["recipe" if is_named else "agent"], "recipe"), preset, bases, clash)


def read_yaml(file: Path) -> dict[Any, Any]:
    if not file.is_file() or file.stat().st_size > _MOST_FILE_BYTES:
        raise DistrlError(f"{file} is not a file of under 1 MB")
    try:
        with file.open("rb") as stream:  # As bytes, so that YAML sees a byte-order mark.
            entries = OmegaConf.to_container(OmegaConf.load(stream))
    except (yaml.YAMLError, OmegaConfBaseException, OSError, RecursionError) as error:
        raise DistrlError(f"{file}: {' '.join(str(error).split())[:300]}") from None
    if not isinstance(entries, dict) or not entries:
        raise DistrlError(f"{file} must hold config keys and their values, such as `optimizer.lr: 1.0e-4`")
    return entries


_read_shipped = cache(read_yaml)


def _chosen(group: str, choice: str, names: set[str]) -> list[Layer]:
    """The file that `group=choice` names, after those that it builds on."""
    is_own = group in _OWN_GROUPS and choice.endswith((".yaml", ".yml"))
    if not is_own and choice not in group_options(group):
        error = unknown_name(group, choice, group_options(group))
        raise DistrlError(f"{error} For your own, give its YAML file.") if group in _OWN_GROUPS else error
    if group == "imputation":
        return []
    file = from_home(choice).resolve() if is_own else _SHIPPED / group / f"{choice}.yaml"
    layers = list(_expanded(file, group, "own" if is_own else group, names))
    if group in ("agent", "recipe"):  # It is named by its file, and not by one that it builds on.
        body = next(layer for layer in layers if layer.file == file)
        body.settings.setdefault("agent.name" if group == "agent" else "recipe", file.stem)
    return layers


def _expanded(
    file: Path, group: str, place: str, names: set[str], within: tuple[Path, ...] = ()
) -> Iterator[Layer]:
    """A file's layers: those of its `defaults`, its own keys, and each section `under` one of `names`."""
    if file in within:
        raise DistrlError(f"{file} builds on itself, through its `defaults`")
    entries = dict(read_yaml(file) if place == "own" else _read_shipped(file))
    under = entries.pop("under", None) or {}
    if not isinstance(under, dict) or not all(isinstance(one or {}, dict) for one in under.values()):
        raise DistrlError(f"{file}: `under` must hold presets or agents, each with config keys")
    for name in under.keys() - (known := {*group_options("preset"), *group_options("agent")}):
        raise DistrlError(f"{file}, under: {unknown_name('preset or agent', str(name), known)}")

    if place == "own" and entries.get(misplaced := "recipe" if group == "agent" else "default_preset"):
        advice = "write `defaults: [/recipe/NAME]`" if group == "agent" else "it belongs in an agent's file"
        raise DistrlError(f"{file}: `{misplaced}` would have no effect here: {advice}")

    for section in (entries, *(dict(one or {}) for name, one in under.items() if name in names)):
        bases = section.pop("defaults", None) or []
        for entry in bases if isinstance(bases, list) else [bases]:
            if entry != "_self_":
                yield from _expanded(*_base(entry, file, group, place), names, (*within, file))
        yield Layer(file, place, dict(_dotted(section)))


def _base(entry: Any, file: Path, group: str, place: str) -> tuple[Path, str, str]:
    """The file that an entry of `defaults` names, with its group and its place."""
    if isinstance(entry, dict) and len(entry) == 1:  # Hydra's other spelling is `override /network: small`.
        entry = "/".join(map(str, *entry.items())).removeprefix("override ")
    name = str(entry).removesuffix(".yaml")
    folder, _, stem = name.lstrip("/").rpartition("/")
    shipped_group = folder or group
    shipped = _SHIPPED / shipped_group / f"{stem}.yaml"
    is_shipped = shipped_group in (group, "recipe", "network") and shipped.is_file()
    beside = [(file.parent / f"{name}{suffix}").resolve() for suffix in (".yaml", "", ".yml")]
    own = next((path for path in beside if path.is_file() and path != file), None) if place == "own" else None
    if own and is_shipped:
        raise DistrlError(f"{file}: in `defaults`, write ./{name} for {own}, or /{group}/{name} for distrl's")
    if own:
        return own, group, "own"
    if not is_shipped:
        raise DistrlError(f"{file}: `defaults` has {name}, which is neither shipped nor a file beside it")
    # The network of a shipped recipe applies as a part of that recipe.
    return shipped, shipped_group, place if place != "own" and shipped_group == "network" else shipped_group


def _dotted(section: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The argument of a class stays whole, even if it is a mapping."""
    for name, value in section.items():
        key = f"{prefix}{name}"
        is_argument = key.startswith(("agent.", "network.torso.")) or key.count(".") > 1
        if isinstance(value, dict) and not is_argument:
            yield from _dotted(value, f"{key}.")
        else:
            yield key, value


def _last(layers: list[Layer], key: str) -> Any:
    return next((layer.settings[key] for layer in reversed(layers) if key in layer.settings), None)
