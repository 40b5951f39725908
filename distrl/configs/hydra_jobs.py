"""distrl as a Hydra application: its jobs, launchers, sweepers and --info see each config whole."""

from collections.abc import Callable, Sequence
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.core.override_parser.types import ChoiceSweep
from hydra.core.utils import setup_globals
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from distrl.configs.compose import compose_config
from distrl.configs.hydra_loader import Loader
from distrl.configs.layers import layers_of
from distrl.configs.overrides import as_word, bare, parse, split
from distrl.configs.own_files import OwnFiles, explained_by_hydra, hydra_settings, in_hydras_grammar
from distrl.configs.reference import escaped
from distrl.configs.shipped import BASE
from distrl.configs.tree import UNTYPED, unresolved

_SWEEP_DIRS = {"dir": "runs/multirun/${now:%Y-%m-%d_%H-%M-%S}", "subdir": "${hydra.job.num}"}


def run_as_job(overrides: Sequence[str], files: OwnFiles, run_dir: str, task: Callable[[], int]) -> int:
    """Runs `task` with the callbacks, variables, logs and output that the user has asked Hydra for."""
    hydra = files.hydra_at_first_values(dict(map(split, overrides)))
    logs = bool(hydra["verbose"] or hydra["job_logging"].get("root"))
    application = Hydra(BASE, _WholeConfigs(files, run_dir))
    return application.run(files.name, lambda _: task(), [*overrides], logs).return_value


def multirun(overrides: Sequence[str], files: OwnFiles, task: Callable[[DictConfig], float]) -> None:
    with explained_by_hydra("Hydra's sweep"):
        Hydra(BASE, _WholeConfigs(files)).multirun(files.name, task, [*overrides, "hydra.mode=MULTIRUN"])


def show_info(kind: str, overrides: Sequence[str], files: OwnFiles) -> None:
    with explained_by_hydra(f"the config {files.name}"):
        Hydra(BASE, _WholeConfigs(files)).show_info(kind, files.name, [*overrides])


def hydras_own_config(overrides: Sequence[str], files: OwnFiles, run_dir: str, resolve: bool) -> Any:
    cfg = _WholeConfigs(files, run_dir).load_configuration(files.name, [*overrides], RunMode.RUN)
    setup_globals()
    cfg.hydra.runtime.output_dir, cfg.hydra.job.num = "${hydra.run.dir}", 0
    hydra: Any = OmegaConf.to_container(cfg.hydra, resolve=resolve)
    return {key: value for key, value in hydra.items() if not key.endswith("help")}


class _WholeConfigs(Loader):
    def __init__(self, files: OwnFiles, run_dir: str = "runs") -> None:
        super().__init__(files.folder, ())
        self._files, self._run_dir = files, run_dir

    def load_configuration(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode, *_: Any, **__: Any
    ) -> DictConfig:
        """Returns what the user set over what is shipped. A key that is swept has its first value."""
        texts = dict(map(split, overrides))
        if run_mode == RunMode.MULTIRUN:
            texts = {
                key: first for key, text in texts.items() if (first := _first_value(key, text)) is not None
            }
        # A stored run may have arguments that no file names. The job checks them.
        words = [as_word("+" * key.startswith(UNTYPED) + key, text) for key, text in texts.items()]
        layers = layers_of([*words, f"hydra.mode={run_mode.name}"], self._files)
        hydra = hydra_settings(layers.primary, overrides)
        cfg = OmegaConf.create({"hydra": layers.primary.hydra, **unresolved(layers, None, hydra)[0]})
        cfg.hydra.overrides.merge_with(hydra["overrides"])
        cfg.hydra.job.merge_with({key: hydra["job"][key] for key in ("name", "override_dirname")})
        for key, default in _SWEEP_DIRS.items():
            if OmegaConf.is_missing(cfg.hydra.sweep, key):
                cfg.hydra.sweep[key] = default
        if not ("hydra.run.dir" in texts and "run_dir" in texts):  # Hydra's own output goes with the run's.
            cfg.hydra.run.dir = escaped(self._run_dir)
        OmegaConf.set_struct(cfg, True)
        return cfg

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        """Hydra calls it for each job before the first starts, so it refuses what no run may have."""
        any_job = ["hydra.job.num=0", "hydra.job.id=0", "hydra.run.dir=job"]
        compose_config(
            [*master_config.hydra.overrides.hydra._iter_ex(False), *sweep_overrides, *any_job], self._files
        )
        return super().load_sweep_config(master_config, sweep_overrides)

    def compute_defaults_list(self, config_name: str | None, overrides: list[str], run_mode: RunMode) -> Any:
        words = in_hydras_grammar(self._files.words_for_hydra(dict(map(split, overrides))))
        return super().compute_defaults_list(config_name, [*words], run_mode)


def _first_value(key: str, text: str) -> str | None:
    if not text or bare(key).startswith("hydra") or not (parsed := parse(key, text)).is_sweep_override():
        return text
    return next(parsed.sweep_string_iterator()) if isinstance(parsed.value(), ChoiceSweep) else None
