"""Where Hydra finds configs: the user's folders, read as distrl reads YAML, and the shipped stand-ins."""

from collections.abc import Callable, Collection
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.core_plugins.structured_config_source import StructuredConfigSource
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.default_element import GroupDefault, ResultDefault
from hydra.core.global_hydra import GlobalHydra
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf

from distrl.configs.shipped import BASE, CHOSEN, GROUPS, group_options, store_stand_ins
from distrl.configs.yaml_files import dotted, read_yaml
from distrl.errors import DistrlError, unknown_name

OWN_PRIMARY = "_own_primary_"  # It holds the base config and then the file that a group was given.
_OWN_FILE = "_own_file_"


class Loader(ConfigLoaderImpl):
    """Composes from `folder`. `names` are the preset and the agents whose `under` sections apply.

    With `own`, which is a group and the file that it was given by path, every file's keys are global unless
    its header says otherwise, and a bare name in `defaults` may be that of a shipped file of the group.
    """

    repository: "_Repository"

    def __init__(
        self, folder: Path | None, names: Collection[str], own: tuple[str, Path] | None = None
    ) -> None:
        if not GlobalHydra.instance().is_initialized():  # A program's own Hydra keeps its version.
            version.setbase("1.3")
        self.config_search_path = create_config_search_path(f"file://{folder}" if folder else None)
        self.repository = _Repository(self.config_search_path, names, own)

    def _compose_config_from_defaults_list(self, defaults: list[ResultDefault], repo: Any) -> DictConfig:
        """Each torso has arguments of its own, so a file that names another class drops the earlier ones."""
        torso = OmegaConf.create({})
        for default in (one for one in defaults if not str(one.config_path).startswith("hydra/")):
            its = OmegaConf.select(self._load_single_config(default, repo).config, "network.torso")
            if isinstance(its, DictConfig):
                is_other = "_target_" in its and "_target_" in torso and its._target_ != torso._target_
                torso = cast(DictConfig, OmegaConf.merge({} if is_other else torso, its))
        cfg = super()._compose_config_from_defaults_list(defaults, repo)
        if torso:
            cfg.network.torso = torso
        return cfg


class _Repository(ConfigRepository):
    def __init__(self, path: ConfigSearchPath, names: Collection[str], own: tuple[str, Path] | None) -> None:
        self.names, self.own = names, own
        self.files: dict[Path, bool] = {}  # For each of the user's that was read, whether it is whole.
        super().__init__(path)

    def __deepcopy__(self, memo: object) -> "_Repository":
        """Hydra copies it for each composition, but changes only its list of sources."""
        return copy(self)

    def initialize_sources(self, config_search_path: ConfigSearchPath) -> None:
        super().initialize_sources(config_search_path)
        sources = [
            _Folder(one.provider, one.path, self) if one.scheme() == "file" else one for one in self.sources
        ]
        shipped = StructuredConfigSource(BASE, "structured://")
        shipped.store = _stand_ins()
        self.sources = [*sources[:-1], shipped, sources[-1]]

    def load_config(self, config_path: str) -> ConfigResult | None:
        loaded: Any = super().load_config(config_path)
        if loaded is None:
            return None
        loaded.is_schema_source = loaded.is_schema_source or loaded.provider == BASE
        # Hydra writes nothing of its own unless it is asked to, and a sweeper seeks the highest score.
        if config_path == "hydra/config":
            loaded.config.output_subdir, loaded.config.job.chdir = None, False
            for default in loaded.defaults_list:
                if isinstance(default, GroupDefault) and default.group == "job_logging":
                    default.value = "none"
        elif config_path == "hydra/output/default":
            loaded.config = OmegaConf.create({})
        elif (
            config_path.startswith("hydra/sweeper/")
            and loaded.is_schema_source
            and "direction" in loaded.config
        ):
            loaded.config.direction = type(loaded.config.direction)["maximize"]
        return loaded


@cache
def _stand_ins() -> ConfigStore:
    """Returns a store of our own: groups in Hydra's would change what a calling program's overrides mean."""
    store = copy(ConfigStore.instance())
    store.repo = {}
    store_stand_ins(store, {})
    store.store(OWN_PRIMARY, {"defaults": [BASE, _OWN_FILE, "_self_"]}, provider=BASE)
    return store


class _Folder(FileConfigSource):
    def __init__(self, provider: str, path: str, repository: _Repository) -> None:
        super().__init__(provider, path)
        self._repository = repository

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path) is not None and not self._is_own_namesake(config_path)

    def load_config(self, config_path: str) -> ConfigResult:
        file, own = self._file(config_path), self._repository.own
        assert file
        group, _, name = config_path.removesuffix(".yaml").rpartition("/")
        if (group, name) == ("", BASE) or (group in GROUPS and name in group_options(group)):
            raise DistrlError(f"{file} has the name of a config that distrl ships: rename it")
        header = self._get_header_dict(file.read_bytes()[:512].decode("utf-8-sig", "replace"))
        header["package"] = header["package"] or (own and "_global_")
        package = (header["package"] or group.replace("/", ".")).removeprefix("_global_").strip(".")
        entries = read_yaml(file, package)
        if "first_format" in entries or "given" in entries:
            raise DistrlError(
                f"{file} is a run's stored config, which is only data. Resume the run with "
                f"run_dir={file.parent}, or add --cfg job to that for a config that you can edit"
            )
        self._repository.files[file] = entries.get(CHOSEN) is False
        base = (lambda entry: self._base(entry, file, own[0])) if own else (lambda entry: entry)
        entries = as_one_section(entries, self._repository.names, package, str(file), base)
        for key in () if package or entries.get(CHOSEN) is False else (*GROUPS, "default_preset", "hydra"):
            if key in entries and (advice := _advice(key, entries[key], own and own[0])):
                raise DistrlError(f"{file}: {advice}")
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(entries), header)

    def _file(self, config_path: str) -> Path | None:
        if config_path == _OWN_FILE and self._repository.own:
            return self._repository.own[1]
        files = (Path(self.path, f"{config_path.removesuffix('.yaml')}{end}") for end in (".yaml", ".yml"))
        return next((file.resolve() for file in files if file.is_file()), None)

    def _is_own_namesake(self, config_path: str) -> bool:
        """A file that is given by its path may lie in any folder, whose other files must not hide ours."""
        group, _, name = config_path.rpartition("/")
        is_shipped = config_path == BASE or (group in GROUPS and name in group_options(group))
        return bool(self._repository.own) and is_shipped

    def _base(self, entry: Any, file: Path, group: str) -> Any:
        if not isinstance(entry, str):
            return entry
        name = entry.removesuffix(".yaml").removesuffix(".yml")
        if name not in group_options(group):
            return name.removeprefix("./")
        if (beside := self._file(name)) not in (None, file):
            raise DistrlError(
                f"{file}: in `defaults`, write ./{name} for {beside}, or /{group}/{name} for distrl's"
            )
        return f"/{group}/{name}"


def as_one_section(
    entries: dict[Any, Any], names: Collection[str], package: str, subject: str, base: Callable[[Any], Any]
) -> dict[Any, Any]:
    """Returns the entries as Hydra takes them: nested, with each section `under` one of `names` merged in."""
    under = entries.pop("under", None) or {}
    if not isinstance(under, dict) or not all(isinstance(one or {}, dict) for one in under.values()):
        raise DistrlError(f"{subject}: `under` must hold presets or agents, each with config keys")
    for name in under.keys() - (known := {*group_options("preset"), *group_options("agent")}):
        raise DistrlError(f"{subject}, under: {unknown_name('preset or agent', str(name), known)}")

    tree, prefix = OmegaConf.create({}), f"{package}.".lstrip(".")
    defaults: list[Any] = []
    for section in (entries, *(dict(one or {}) for name, one in under.items() if name in names)):
        bases = section.pop("defaults", None) or []
        defaults += map(base, bases if isinstance(bases, list) else [bases])
        settings: dict[str, Any] = {}
        for key, value in dotted(section, prefix):
            if settings.setdefault(key.removeprefix(prefix), value) is not value:
                raise DistrlError(
                    f"{subject} sets {key} twice, once with dots and once nested: write it nested"
                )
        for key, value in settings.items():
            if isinstance(value, str) and any(other.startswith(f"{key}.") for other in settings):
                raise DistrlError(
                    f"{subject}: {_advice(key, value, None) or f'{key} is a value and a section'}"
                )
            OmegaConf.update(tree, key, value, merge=isinstance(value, dict))
    merged: Any = OmegaConf.to_container(tree)
    defaults.sort(key=lambda entry: isinstance(entry, dict) and "override " in str([*entry]))
    return merged | ({"defaults": defaults} if defaults else {})


def _advice(key: str, value: Any, own_group: str | None) -> str | None:
    """Says what to write instead, if this top-level entry would have no effect."""
    if key == "hydra":
        return own_group and "`hydra` belongs in a config folder: see --config-dir"
    if key == "default_preset":
        return "`default_preset` belongs in an agent's file" if own_group not in (None, "agent") else None
    if key not in GROUPS or not isinstance(value, str) or key == own_group == "recipe":
        return None
    if not own_group:
        return f"to choose {value}, end `defaults` with `override /{key}: {value}`"
    if key == "preset":
        return "only an agent's file can choose a preset, with `default_preset`"
    return f"to build on {value}, write `defaults: [/{key}/{value}]`"
