"""What Hydra composes from the user's own files. No shipped value is in it: those go beneath it later."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hydra.core.hydra_config import HydraConfig
from hydra.core.object_type import ObjectType
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from distrl.configs.overrides import TEXT_KEYS, as_word, bare, is_path, parse_sweep, quoted, split, unquoted
from distrl.configs.shipped import BASE, CHOSEN, GROUPS, group_options
from distrl.configs.yaml_files import dotted, holds_no_keys, read_yaml
from distrl.errors import DistrlError
from distrl.system.paths import from_home

if TYPE_CHECKING:
    from distrl.configs.hydra_loader import Loader


class Own(NamedTuple):
    subject: str  # Messages call it this.
    settings: dict[str, Any]  # By dotted key.
    shipped: list[tuple[str, str]] | None  # The group and name of each file to go beneath. None forbids any.
    choices: Mapping[str, str] = {}  # By group, the option that Hydra took.
    folders: Collection[Path] = ()  # The user's Python files may lie in these.
    hydra: DictConfig | None = None  # Hydra's own settings, if it has composed.


class OwnFiles:
    """Holds a command's --config-dir and --config-name, or a program's config, and all it has composed."""

    def __init__(self, folder: str | None = None, name: str | None = None, cfg: DictConfig | None = None):
        self.folder = from_home(folder or ".").resolve() if folder or name else None
        self.name = name or BASE
        # With it, `${now:…}` is one moment for the whole command.
        self.resolver_cache: dict[str, Any] = defaultdict(dict)
        self._cfg = cfg
        self._composed: dict[object, Any] = {}
        if self.folder and not self.folder.is_dir():
            raise DistrlError(f"the config folder {self.folder} is not there")

    def words_for_hydra(self, texts: Mapping[str, str]) -> dict[str, str]:
        """Returns the overrides that choose files or set Hydra's own keys. The others only set values."""
        groups = {*GROUPS, "hydra", *(self._groups(texts) if self.needs_hydra(texts) else ())}
        return {
            key: text
            for key, text in texts.items()
            if (bare(key) in groups and not text.startswith("{"))
            or bare(key).startswith("hydra.")
            or {*key} & {*"/@"}
        }

    def composed(self, texts: Mapping[str, str], names: frozenset[str]) -> Own:
        """Composes the primary config with `texts`, which are for Hydra. `of_group` takes any path."""
        if self._cfg is not None:
            return self._of_program(self._cfg, names)
        if not self.needs_hydra(texts):  # Hydra takes a third of a second to start, and would only say this.
            chosen = [(bare(key), unquoted(text)) for key, text in texts.items() if not key.startswith("~")]
            return Own("", {}, [one for one in chosen if not is_path(*one) and one != ("recipe", "null")])
        words = tuple(in_hydras_grammar(texts))
        if (words, names) not in self._composed:
            with explained_by_hydra(f"the config {self.name}"):
                loader = self.loader(names)
                groups = [bare(key) for key in texts if bare(key) in GROUPS]
                loader.repository.load_config(self.name)
                _check_not_whole(loader.repository.files, groups)
                cfg = loader.load_configuration(self.name, [*words], RunMode.RUN)
            _check_not_whole(loader.repository.files, cfg.get(CHOSEN) or ())
            folders = {file.parent for file in loader.repository.files}
            folders |= {self.folder, self.folder.parent} if self.folder else set()
            own = _own(f"the config {self.name}", _entries(cfg), cfg.hydra.runtime.choices)
            imports = "_target_" in str(own.settings) and own.shipped is not None
            self._composed[words, names] = own._replace(folders=folders if imports else (), hydra=cfg.hydra)
        return self._composed[words, names]

    def of_group(self, group: str, path: str, names: frozenset[str]) -> Own:
        """Composes the file that `group=path` names, with those that it builds on."""
        from distrl.configs.hydra_loader import OWN_PRIMARY, Loader

        file = from_home(path).resolve()
        if (group, file, names) not in self._composed:
            if not (entries := read_yaml(file)):
                raise holds_no_keys(file)
            with explained_by_hydra(str(file)):
                loader = Loader(file.parent, names, (group, file))
                own = _own(str(file), _entries(loader.load_configuration(OWN_PRIMARY, [], RunMode.RUN)), {})
            if own.shipped is None:
                raise DistrlError(f"{file} is a whole config: give it with --config-dir and --config-name")
            for other, name in own.shipped:
                if other not in (group, "recipe", "network"):
                    raise DistrlError(f"{file} cannot choose {other}={name}: type that, or use --config-dir")
            label = {"agent": "agent.name", "recipe": "recipe"}.get(group)
            if label and label not in dict(dotted(entries)):  # A file that it builds on does not name it.
                own.settings[label] = file.stem
            folders = {one.parent for one in loader.repository.files}
            self._composed[group, file, names] = own._replace(folders=folders)
        return self._composed[group, file, names]

    def hydra_at_first_values(self, texts: Mapping[str, str]) -> dict[str, Any]:
        """Returns Hydra's own settings, for overrides that may be sweeps, each taken at its first value."""
        if not self.needs_hydra(texts):
            return {}
        first = {
            key: parse_sweep(key, text, partial(self.options, bare(key)))[0]
            if _may_sweep(key, text)
            else text
            for key, text in self.words_for_hydra(texts).items()
        }
        return hydra_settings(self.composed(first, frozenset()), [])

    def asks_for_multirun(self, texts: Mapping[str, str]) -> bool:
        return self.hydra_at_first_values(texts).get("mode") == "MULTIRUN"

    def loader(self, names: Collection[str] = ()) -> "Loader":
        from distrl.configs.hydra_loader import Loader

        return Loader(self.folder, names)

    def options(self, group: str) -> list[str]:
        """Returns the group's options, both shipped and in the config folder."""
        if self.folder:
            return self.loader().get_group_options(group)
        return group_options(group) if group in GROUPS else []

    def needs_hydra(self, texts: Mapping[str, str]) -> bool:
        return bool(self.folder) or any(bare(key).startswith("hydra") or {*key} & {*"/@"} for key in texts)

    def _groups(self, texts: Mapping[str, str]) -> list[str]:
        paths = tuple(as_word(key, text) for key, text in texts.items() if bare(key) == "hydra.searchpath")
        if paths not in self._composed:
            with explained_by_hydra(f"the config {self.name}"):
                self._composed[paths] = self.loader().get_group_options(
                    "", ObjectType.GROUP, self.name, [*paths]
                )
        return self._composed[paths]

    def _of_program(self, cfg: DictConfig, names: frozenset[str]) -> Own:
        from distrl.configs.hydra_loader import as_one_section

        with explained_by_hydra("the config"):
            entries: Any = OmegaConf.to_container(cfg, resolve=cfg._get_parent() is not None)
            entries.pop("hydra", None)
            is_whole = entries.get(CHOSEN) is False
            chosen = [
                (key, entries.pop(key))
                for key in GROUPS
                if isinstance(entries.get(key), str) and not is_whole
            ]
            job = HydraConfig.get().runtime if HydraConfig.initialized() and CHOSEN in entries else None
            entries = as_one_section(_without_missing(entries), names, "", "the config", lambda entry: entry)
        own = _own("the config", entries, job.choices if job else {})
        if job and "run_dir" not in own.settings:
            own.settings["run_dir"] = job.output_dir
        if job and "_target_" in str(own.settings):
            roots = [Path(one.path) for one in job.config_sources if one.schema == "file"]
            own = own._replace(folders=[root / group for root in roots for group in ("", *own.choices)])
        return own._replace(shipped=own.shipped if is_whole else [*(own.shipped or ()), *chosen])


def _check_not_whole(files: Mapping[Path, bool], chosen: Collection[str]) -> None:
    for file, group in product(filter(files.get, files), chosen):
        raise DistrlError(
            f"{group} cannot be chosen: {file} has `{CHOSEN}: false`, so nothing goes beneath it"
        )


def _may_sweep(key: str, text: str) -> bool:
    is_plain = bare(key).startswith("hydra") or is_path(bare(key), unquoted(text))
    return not is_plain and ("," in text or "(" in text)


def hydra_settings(own: Own, overrides: Sequence[str]) -> dict[str, Any]:
    """Returns Hydra's own settings, unresolved, as if it had been given every override. It may have none."""
    if own.hydra is None:
        return {}
    hydra: Any = OmegaConf.to_container(own.hydra, enum_to_str=True)
    is_hydras = {word: bare(word).startswith(("hydra.", "hydra/")) for word in overrides}
    hydra["overrides"] = {
        name: [word for word in overrides if is_hydras[word] == (name == "hydra")]
        for name in ("hydra", "task")
    }
    form = hydra["job"]["config"]["override_dirname"]
    shown = [word for word in hydra["overrides"]["task"] if bare(split(word)[0]) not in form["exclude_keys"]]
    hydra["job"]["override_dirname"] = form["item_sep"].join(sorted(shown)).replace("=", form["kv_sep"])
    hydra["job"]["name"] = hydra["job"]["name"].replace("UNKNOWN_NAME", BASE)
    hydra["runtime"]["output_dir"] = "${hydra.run.dir}"
    if hydra["job"]["chdir"]:
        raise DistrlError(
            "hydra.job.chdir=true is refused, because it would change what every relative path means"
        )
    return hydra


def in_hydras_grammar(texts: Mapping[str, str]) -> Iterator[str]:
    for key, text in texts.items():
        if is_path(bare(key), unquoted(text)) or (key, text) == ("recipe", "null"):
            yield f"~{bare(key)}"
        else:
            yield as_word(key, quoted(text) if bare(key) in TEXT_KEYS and text else text)


def _entries(cfg: DictConfig) -> dict[Any, Any]:
    entries: Any = OmegaConf.to_container(cfg)
    del entries["hydra"]
    return entries


def _own(subject: str, entries: dict[Any, Any], taken: Mapping[Any, Any]) -> Own:
    chosen = entries.pop(CHOSEN, {})
    if chosen is not False and not isinstance(chosen, dict):
        raise DistrlError(f"{subject}: `{CHOSEN}` may only be false, as `--cfg job` writes it")
    shipped = None if chosen is False else [(Path(one).parent.name, Path(one).name) for one in chosen]
    choices = {
        group: name
        for group, name in taken.items()
        if isinstance(name, str) and not group.startswith("hydra/")
    }
    settings = dict(dotted(entries))
    for key in settings:
        if key.startswith(("recipe.", "preset.", "agent.agent", "network.network")):
            group = key.partition(".")[0]
            raise DistrlError(f"{subject} sets {key}: start your file of {group} with `# @package _global_`")
    for group, label in (("agent", "agent.name"), ("recipe", "recipe")):
        if group in choices and (group, choices[group]) not in (shipped or ()):
            settings.setdefault(label, Path(choices[group]).name)
    return Own(subject, settings, shipped, choices)


def _without_missing(entries: dict[Any, Any]) -> dict[Any, Any]:
    return {
        key: _without_missing(value) if isinstance(value, dict) else value
        for key, value in entries.items()
        if value != MISSING
    }


@contextmanager
def explained_by_hydra(subject: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*missing `_self_`")  # It then comes last, as usual.
            yield
    except RecursionError:
        raise DistrlError(f"{subject} builds on itself, through its `defaults`") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        text = (str(error) or str(error.__cause__)).partition("Config search path")[0]
        raise DistrlError(
            f"{subject}: {' '.join(text.replace('_own_file_', Path(subject).stem).split())}"
        ) from None
