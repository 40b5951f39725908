"""A command's layers as one tree of values: each over the last, then resolved, then typed."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict
from functools import reduce
from operator import getitem
from types import UnionType
from typing import Any, get_args

import msgspec
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import setup_globals
from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from distrl.configs.checks import keys
from distrl.configs.layers import Layer, Layers
from distrl.configs.overrides import SWEEP_ADVICE, TEXT_KEYS, bare, parse_value, unquoted
from distrl.configs.schema import Config
from distrl.configs.shipped import GROUPS
from distrl.configs.yaml_files import dotted
from distrl.errors import DistrlError, unknown_name
from distrl.stored.settings import flatten

Tree = dict[str, Any]

# The schema cannot type the arguments of a class or of an environment.
UNTYPED = ("agent.", "network.torso.", "extensions.", "env.kwargs.")

_DEFAULTS = {key: value for key, value in asdict(Config()).items() if key not in ("given", "first_format")}
_TYPES = {key: field.type for key, field, _ in keys(Config())}
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list[int]: "a list of whole numbers",
    list[str]: "a list of text",
}


def unresolved(
    layers: Layers, stored: Config | None, hydra: Mapping[str, Any]
) -> tuple[Tree, dict[str, Any]]:
    """Returns the tree with each `${…}` as written, and the flat values before the user changed any."""
    tree, in_files = deepcopy(_DEFAULTS), layers.in_files
    for layer in layers.shipped:
        _apply(tree, layer)
    shipped = values_of(tree) if layers.shipped else {}
    read = keys_read([in_files, layers.typed, hydra])
    deleted = [bare(key) for key in layers.typed if key.startswith("~")]
    for layer in layers.own:
        kept = {key: value for key, value in layer.settings.items() if not _is_in(key, *deleted)}
        _apply(tree, layer._replace(settings=kept), read)
    unchanged = deepcopy(values_of(tree) | shipped)
    stored_values = flatten(asdict(stored)) if stored else {}
    for key, text in layers.typed.items():
        if key.startswith("~"):
            _delete(tree, bare(key), text, shipped | in_files, in_files)
        else:
            _override(tree, key, text, stored_values, read)
    tree.update(recipe=layers.recipe and str(layers.recipe), preset=layers.preset)
    if hydra and hydra["run"]["dir"] != MISSING and "run_dir" not in layers.typed:
        is_typed = any(word.startswith("hydra.run.dir") for word in hydra["overrides"]["hydra"])
        tree["run_dir"] = "${hydra:run.dir}" if is_typed else tree["run_dir"] or "${hydra:run.dir}"
    return tree, unchanged


def resolved(tree: Tree, hydra: Mapping[str, Any], cache: dict[str, Any]) -> Tree:
    """Fills in each `${…}`. Resolvers such as `now` keep their answers in `cache`."""
    if "${" not in str(tree):
        return tree
    if not OmegaConf.has_resolver("now"):
        setup_globals()
    whole = tree
    if hydra and not HydraConfig.initialized():  # Outside a job, `${hydra:…}` has nothing to look in.
        sections = re.findall(r"\$\{hydra[:.](\w+)", str([tree, hydra["run"], hydra["sweep"]]))
        whole = tree | {"hydra": {name: hydra.get(name) for name in ("run", *sections)}}
        whole = with_texts(whole, lambda text: text.replace("${hydra:", "${hydra."))
    with explained("the config"):
        config = OmegaConf.create(whole)
        OmegaConf.set_cache(config, cache)
        values = {key: config[key] for key in tree}
        cache.update(OmegaConf.get_cache(config))
        return {
            key: OmegaConf.to_object(value) if OmegaConf.is_config(value) else value
            for key, value in values.items()
        }


def as_config(tree: Tree) -> Config:
    tree = deepcopy(tree)
    for key, value in flatten(tree).items():
        if value == MISSING:
            raise DistrlError(f"{key} is {MISSING} in your config: give it a value")
    for key, kind in _TYPES.items():
        _set(tree, key, _typed(key, reduce(getitem, key.split("."), tree), kind), merge=False)
    return msgspec.convert(tree, Config)


def values_of(tree: Tree) -> dict[str, Any]:
    return {key: value for key, value in flatten(tree).items() if key not in GROUPS}


def is_ours(key: str) -> bool:
    """A user's config may have other keys too, if a `${…}` reads them."""
    return key.partition(".")[0] in _DEFAULTS


def keys_read(values: object) -> set[str]:
    return set(re.findall(r"(?:\$\{\s*\.*|oc\.select:)(\w+)", str(values)))


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Returns a copy of the value, in which `change` has been applied to each piece of text."""
    if isinstance(value, dict):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


@contextmanager
def explained(subject: str) -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        where = f"{subject}, {error.full_key}" if error.full_key else subject
        raise DistrlError(f"{where}: {str(error).strip().splitlines()[0]}") from None


def _apply(tree: Tree, layer: Layer, read: Collection[str] = ()) -> None:
    # Each torso has arguments of its own, so none of another's may be left over.
    if "network.torso._target_" in layer.settings and (
        layer.place != "own"
        or layer.settings["network.torso._target_"] != tree["network"]["torso"].get("_target_")
    ):
        tree["network"]["torso"] = {}
    known = values_of(tree) if layer.place == "own" else {}
    for key, value in layer.settings.items():
        if key in ("recipe", "preset", "default_preset"):  # `layers_of` has read these.
            continue
        if known and key not in known and not _may_add(key, read):
            raise DistrlError(f"{layer.name}: {_unknown_key(key, known)}")
        if type(known.get(key)) in (int, float) and isinstance(value, str) and _is_literal(key, value):
            raise DistrlError(f"{layer.name}: {key} must be a number, not {value!r}")
        if type(known.get(key)) is int and isinstance(value, float) and value.is_integer():
            value = int(value)  # YAML reads 2e6 as a float.
        _set(tree, key, value, merge=True)


def _override(tree: Tree, key: str, text: str, stored: Mapping[str, Any], read: Collection[str]) -> None:
    known = values_of(tree) | {name: value for name, value in stored.items() if name.startswith(UNTYPED)}
    extensions = {name.split(".")[1] for name in known if name.startswith("extensions.")}
    known |= {f"extensions.{name}": None for name in extensions}  # null takes one out.
    adding, key = key.startswith(("+", "env.kwargs.")), bare(key)
    is_section = text.startswith("{") and (f"{key}." in UNTYPED or any(_is_in(name, key) for name in known))
    if key not in known and not is_section and not (adding and _may_add(key, read)):
        hint = " For a group of your own, add --config-dir." * (adding and "." not in key)
        raise DistrlError(f"{_unknown_key(key, known)}{hint}")
    if key in TEXT_KEYS:
        value = None if text == "null" else unquoted(text)
    else:
        value = parse_value(key, text, f"{SWEEP_ADVICE}, or write a list [a,b]")
    if is_section and isinstance(value, dict) and ("_target_" not in value or f"{key}." in UNTYPED):
        _apply(tree, Layer(f"{key}={text}", "own", dict(dotted(value, f"{key}."))))  # Hydra merges it too.
    else:
        _set(tree, key, _like(known.get(key), value, key), merge=False)


def _delete(tree: Tree, key: str, text: str, known: Mapping[str, Any], in_files: Collection[str]) -> None:
    """`~key` takes out an extension or an argument. Any other key goes back to its shipped value."""
    if not any(_is_in(name, key) for name in known):
        raise _unknown_key(key, known)
    if text and known.get(key) != (text if key in TEXT_KEYS else parse_value(key, text)):
        raise DistrlError(f"~{key}={text} deletes nothing, because {key} is {known.get(key)}")
    *sections, name = key.split(".")
    if key.startswith(UNTYPED):
        reduce(lambda section, part: section.get(part) or {}, sections, tree).pop(name, None)
    elif not any(_is_in(name, key) for name in in_files):
        raise DistrlError(f"~{key} deletes nothing: your files do not set it, and every run needs a value")


def _set(tree: Tree, key: str, value: Any, merge: bool) -> None:
    *sections, name = key.split(".")
    for part in sections:
        if not isinstance(tree.get(part), dict):
            tree[part] = {}
        tree = tree[part]
    tree[name] = _merged(tree.get(name), deepcopy(value)) if merge else deepcopy(value)


def _merged(base: Any, value: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(value, dict)):
        return value
    return base | {name: _merged(base.get(name), item) for name, item in value.items()}


def _typed(key: str, value: Any, kind: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if kind is bool:
        value = _SWITCHES.get(str(value).lower(), value)
    elif kind is str and type(value) in (int, float):
        value = str(value)
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        first = get_args(kind)[0] if isinstance(kind, UnionType) else kind
        expected = _KINDS.get(first, "a section of keys")
        raise DistrlError(f"{key}={value} is not {expected}") from None


def _like(default: Any, value: Any, key: str) -> Any:
    """Returns a typed value in the type of `default`."""
    if key.endswith(("frames", "capacity")) and (count := re.fullmatch(r"([\d.]+)([kKmM])", str(value))):
        raise DistrlError(f"{key}: write {value} as {count[1]}e{3 if count[2] in 'kK' else 6}")
    if isinstance(value, float) and not math.isfinite(value):
        raise DistrlError(f"{key} must be finite, not {value}")
    if type(default) is float and type(value) is int:
        value = float(value)
    if default is not None and type(value) is not type(default) and _is_literal(key, f"{value}{default}"):
        raise DistrlError(f"{key} must be of type {type(default).__name__}, like {default}, not {value}")
    return value


def _is_literal(key: str, text: str) -> bool:
    """Tells if this is an argument that its class would get as it stands."""
    return key.startswith(UNTYPED) and "${" not in text and text != MISSING


def _is_in(key: str, *sections: str) -> bool:
    return f"{key}.".startswith(tuple(f"{section}." for section in sections))


def _may_add(key: str, read: Collection[str]) -> bool:
    return key.startswith(UNTYPED) or (not is_ours(key) and key.partition(".")[0] in read)


def _unknown_key(key: str, known: Mapping[str, Any]) -> DistrlError:
    same_ending = [name for name in known if name.endswith(f".{key}") or name.startswith(f"{key}.")]
    return unknown_name("key", key, same_ending or [*known, *GROUPS])
