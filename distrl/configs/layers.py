"""The files that make up a command's config, in the one order in which they apply."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from distrl.configs.games import usual_preset
from distrl.configs.overrides import bare, is_path, several_values, split, unquoted
from distrl.configs.own_files import Own, OwnFiles
from distrl.configs.shipped import GROUPS, OWN_GROUPS, SHIPPED_DIR, group_options
from distrl.configs.yaml_files import dotted, read_yaml
from distrl.errors import DistrlError, unknown_name
from distrl.system.paths import from_home


class Layer(NamedTuple):
    name: str  # A shipped file's name, or what messages call the user's.
    place: str  # The group in whose turn it applies, or "own" for the user's files.
    settings: dict[str, Any]  # By dotted key.
    folders: Collection[Path] = ()


class Layers(NamedTuple):
    shipped: list[Layer]  # Later ones win, here and in the next two.
    own: list[Layer]
    typed: dict[str, str]  # The overrides that set values.
    primary: Own
    groups: dict[str, str]  # By group, what the user has chosen.
    recipe: str | None  # None stands for the preset's own.
    preset: str
    bases: dict[str, list[str]]  # By group, the shipped files on which the user's file builds.
    clash: str | None  # Why no new run may have these choices together.
    names: frozenset[str]  # The sections `under` these apply.

    @property
    def in_files(self) -> dict[str, Any]:
        return {key: value for layer in self.own for key, value in layer.settings.items()}


def layers_of(overrides: Sequence[str], files: OwnFiles, preset: str | None = None) -> Layers:
    """Returns a command's layers. `preset` holds if the command chooses none, in place of its game's."""
    texts = dict(map(split, overrides))
    for_hydra = files.words_for_hydra(texts)
    typed = {key: text for key, text in texts.items() if key not in for_hydra}
    choices = {bare(key): unquoted(text) for key, text in for_hydra.items() if bare(key) in GROUPS and text}
    for group, choice in choices.items():
        if "," in choice and not from_home(choice).is_file():
            raise several_values(group, choice)
    if (
        "imputation" in choices
        and typed.setdefault("imputation.strategy", choices["imputation"]) != choices["imputation"]
    ):
        raise DistrlError("give imputation or imputation.strategy, not both")

    # The game and the agent choose the preset, and that chooses each file's sections `under` a name.
    layers = _layered(files.composed(for_hydra, frozenset()), choices, typed, files, preset)
    game = {bare(key): unquoted(text) for key, text in typed.items()}.get("game") or layers.in_files.get(
        "game"
    )
    if not preset and (preset := usual_preset(str(game))):
        layers = _layered(layers.primary, choices, typed, files, preset)
    return _layered(files.composed(for_hydra, layers.names), choices, typed, files, preset)


def _layered(
    primary: Own, typed_choices: Mapping[str, str], typed: dict[str, str], files: OwnFiles, preset: str | None
) -> Layers:
    own = [Layer(primary.subject, "own", primary.settings, primary.folders)] * bool(primary.settings)
    if primary.shipped is None:
        recipe, preset = primary.settings.get("recipe"), str(primary.settings.get("preset"))
        return Layers([], own, typed, primary, {}, recipe, preset, {}, None, frozenset())

    choices = {group: [name for its, name in primary.shipped if its == group] for group in GROUPS}
    choices |= {group: [path] for group, path in typed_choices.items() if is_path(group, path)}
    groups = {group: Path(its[-1]).name for group, its in choices.items() if its} | {**primary.choices}
    groups |= {"recipe": "null"} if typed_choices.get("recipe") == "null" else {}
    if not choices["agent"] and "agent._target_" not in primary.settings:
        choices["agent"] = ["er_dqn"]

    outline = _chosen("agent", choices["agent"], frozenset(), files)
    preset = [preset or str(_last([*outline, *own], "default_preset") or "paper"), *choices["preset"]][-1]
    names = frozenset({preset, *(layer.name for layer in outline if layer.place == "agent")})
    chosen = {group: _chosen(group, choices[group], names, files) for group in GROUPS}

    def placed(place: str, *groups: str) -> list[Layer]:
        return [layer for group in groups for layer in chosen[group] if layer.place == place]

    agents, named = placed("recipe", "agent"), placed("recipe", "recipe")
    # A recipe may need a longer run than the others, which only the preset can say.
    recipes = frozenset(layer.name for layer in named or agents)
    presets = _chosen("recipe", [preset], names, files) if preset in group_options("recipe") else []
    shipped = [
        *_chosen("network", ["nature"], names, files),
        *placed("agent", "agent"),
        *(named or agents or presets),
        *_chosen("preset", [preset], recipes, files),
        *placed("network", "agent", "recipe", "network"),
    ]
    clash = None
    if agents and named and agents != named:
        clash = (
            f"agent={groups['agent']} has a recipe already: with recipe={groups['recipe']}, "
            "choose an agent that names only statistics, such as c51, iqn or er_dqn"
        )
    is_network_chosen = any(Path(one).name == groups["network"] for one in choices["network"])
    for layer in [*placed("own", "agent", "recipe"), *own] if is_network_chosen else ():
        if "network.torso._target_" in layer.settings:
            clash = f"network={groups['network']} has no effect, because {layer.name} names a torso too"
    bases = {
        group: sorted({layer.name for layer in chosen[group] if layer.place != "own"})
        for group in OWN_GROUPS
        if placed("own", group)
    }
    is_named = choices["recipe"] not in ([], [preset])
    recipe = _last([*chosen["recipe" if is_named else "agent"], *own], "recipe")
    own = [*placed("own", "imputation", *OWN_GROUPS), *own]
    return Layers(shipped, own, typed, primary, groups, recipe, preset, bases, clash, names)


def _chosen(group: str, choices: list[str], names: frozenset[str], files: OwnFiles) -> list[Layer]:
    """Returns the files that the group's choices name, each after those that it builds on."""
    layers: list[Layer] = []
    for choice in choices:
        if is_path(group, choice):
            own = files.of_group(group, choice, names)
            layers += [
                layer for base, name in own.shipped or () for layer in _shipped(base, name, base, names)
            ]
            layers.append(Layer(own.subject, "own", own.settings, own.folders))
        elif choice not in group_options(group):
            error = unknown_name(group, choice, group_options(group))
            raise DistrlError(f"{error} For your own, give its YAML file.") if group in OWN_GROUPS else error
        elif group == "imputation":
            layers.append(Layer(f"imputation={choice}", "own", {"imputation.strategy": choice}))
        else:
            layers += _shipped(group, choice, group, names)
            if group == "recipe":  # It is named by its file, and not by one that it builds on.
                next(one for one in layers if one.name == choice).settings.setdefault("recipe", choice)
    return layers


def _shipped(group: str, name: str, place: str, names: frozenset[str]) -> Iterator[Layer]:
    """Yields the layers of a file's `defaults`, of its own keys, and of each section `under` a name."""
    entries = dict(_read_shipped(SHIPPED_DIR / group / f"{name}.yaml"))
    under = entries.pop("under", {})
    for section in (entries, *(dict(one) for key, one in under.items() if key in names)):
        for entry in section.pop("defaults", ()):
            folder, _, base = entry.lstrip("/").rpartition("/")
            # The network of a recipe applies as a part of that recipe.
            yield from _shipped(folder or group, base, place if folder in ("", "network") else folder, names)
        yield Layer(name, place, dict(dotted(section)))


_read_shipped = cache(read_yaml)


def _last(layers: list[Layer], key: str) -> Any:
    return next((layer.settings[key] for layer in reversed(layers) if key in layer.settings), None)
