"""The one way of resuming: start from what is stored, and refuse only what was typed and conflicts."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import msgspec

from distrl.configs.checks import check_config
from distrl.configs.compose import Composed, compose, has_no_effect
from distrl.configs.layers import layers_of
from distrl.configs.older_formats import as_it_took_effect
from distrl.configs.overrides import bare, unquoted
from distrl.configs.own_files import OwnFiles
from distrl.configs.schema import Config, Given
from distrl.configs.stored import imports, refuse_unnamed_code, run_config
from distrl.errors import DistrlError, notice
from distrl.stored import RunFolder
from distrl.stored.code import use_kept_code
from distrl.stored.settings import FREE_KEYS, ROUNDING_KEYS, flatten, learning_settings
from distrl.system.paths import from_home

# These belong to the machine and the person, and not to the run, so a stored value is never used.
_OF_THE_COMMAND = (
    *("run_dir", "import_dirs", "wandb", "log.progress", "cuda_graphs"),
    *("device", "precision", "threads", "env.threads", "imputation.workers"),
)
_KEYS_OF_GROUPS = {"agent": ("agent.name", "agent._target_"), "recipe": ("recipe",), "preset": ("preset",)}
_NETWORK = ("network.torso", "network.hidden")
_IDENTITY = ("agent.name", "recipe", "game", "preset", "seed", "init_from", "imputation.strategy")
BUDGET = ("frames", "eval.every_frames", "eval.frames", "eval.episodes", "eval.num_envs")


class Difference(NamedTuple):
    key: str
    stored: Any
    wanted: Any


def config_to_train(
    overrides: Sequence[str], trust_code: bool = False, files: OwnFiles | None = None
) -> Config:
    """Returns the config of a new run, or that of the folder's run with what the command may change."""
    files = files or OwnFiles()
    layers, free = layers_of(overrides, files), {*FREE_KEYS, *ROUNDING_KEYS}
    settings = layers.in_files | {bare(key): unquoted(text) for key, text in layers.typed.items()}
    is_plain = not any(word.startswith("hydra.run.dir") for word in overrides)
    run_dir = settings.get("run_dir") if is_plain else None
    # A command for a stored run may lean on that run, so a folder that it names is looked at first.
    composed = compose(overrides, files) if run_dir in (None, "null") or "${" in str(run_dir) else None
    folder = RunFolder(from_home(str(composed.config.run_dir if composed else run_dir)))
    names_no_run = not (composed or layers.groups) and all(
        {key, key.partition(".")[0]} & free for key in settings
    )
    if names_no_run and not folder.holds_run():
        raise DistrlError(
            f"run_dir={folder.path} holds no run to resume. To start one there, add its agent or game"
        )
    if not (names_no_run or folder.has_anything_to_resume()):
        return (composed or compose(overrides, files)).checked()

    stored = run_config(folder)
    keeps_preset = names_no_run or "preset" not in (stored.given or Given()).groups
    if not composed or (keeps_preset and composed.config.preset != stored.preset):
        composed = compose(overrides, files, stored, stored.preset if keeps_preset else None)
    wanted = composed.config
    config = with_stored_settings(wanted, folder, trust_code)
    for key, was, now in () if names_no_run else differences(stored, job_over(stored, wanted)):
        raise DistrlError(
            f"{folder.path} holds a run that was given {key}={was}, and this command leaves that out, which "
            f"means {now}. To resume that run, add it or give only run_dir={folder.path}. To start this one, "
            "choose another run_dir"
        )
    for key, setting in Composed(config, flatten(asdict(stored)), None).idle_changes().items():
        raise has_no_effect(key, setting)
    if not names_no_run and (kept := differences(config, wanted, BUDGET)):
        notice(f"the run in {folder.path} {describe_kept(kept)}")
    if stored.wandb.project and not config.wandb.project:
        notice("the run has sent its metrics to Weights & Biases: give wandb.project to go on with that")
    return config


def with_stored_settings(
    wanted: Config, folder: RunFolder, trust_code: bool = False, is_job: bool = False
) -> Config:
    """Refuses what `wanted` sets otherwise than the run learns, and code that only the folder names."""
    stored = run_config(folder)
    config = job_over(stored, wanted) if is_job else _command_over(stored, wanted)
    for conflict in differences(stored, config):
        raise conflict_error(folder, conflict)
    check_config(config)
    if trust_code and imports(config) - imports(wanted):
        config.import_dirs = [*use_kept_code(folder, stored.import_dirs), *config.import_dirs]
    else:
        refuse_unnamed_code(config, folder.path, named=wanted)
    return config


def job_over(stored: Config, wanted: Config, swept: Iterable[str] = ()) -> Config:
    """A sweep's command describes each job in full, so `stored` gives only what neither command has set."""
    then, now = stored.given or Given(), as_it_took_effect(wanted.given or Given(), stored)
    keys = {*_IDENTITY, *_OF_THE_COMMAND, *swept, *then.keys, *then.implied, *_keys_set(now, stored, wanted)}
    if stored.given and then.groups.get("network") != now.groups.get("network"):
        keys.add("network")  # A network's file may set any key of this section.
    return replace(with_values(stored, wanted, keys), given=now)


def with_values(config: Config, source: Config, keys: Iterable[str]) -> Config:
    """`config`, with the value of each of these keys or sections from `source`."""
    merged = _merged(asdict(config), asdict(source), {*keys})
    merged["extensions"] = {name: section for name, section in merged["extensions"].items() if section}
    return msgspec.convert(merged, Config)


def differences(stored: Config, wanted: Config, more_keys: Iterable[str] = ()) -> list[Difference]:
    """In what is learnt, with the most telling first."""
    was, now = flatten(asdict(stored)), flatten(asdict(wanted))
    learnt = learning_settings(asdict(stored)) | learning_settings(asdict(wanted))
    keys = dict.fromkeys([*(key for key in _IDENTITY if key in learnt), *learnt, *more_keys])
    found = [Difference(key, was.get(key), now.get(key)) for key in keys if key not in ROUNDING_KEYS]
    return [one for one in found if one.stored != one.wanted]


def describe_kept(kept: Iterable[Difference]) -> str:
    listed = ", ".join(f"{key}={stored} (now {wanted})" for key, stored, wanted in kept)
    return f"keeps its own settings where a new one would have others: {listed}"


def unused_keys(wanted: Config, finished: RunFolder, *sections: str) -> set[str]:
    """Says which of the command's keys in `sections` come too late for a run that has finished."""
    typed = [key for key in (wanted.given or Given()).keys if key.partition(".")[0] in sections]
    return {
        f"{key}={now} has no effect on a run that finished with {was}"
        + ". `distrl evaluate` plays one afresh" * key.startswith("eval.")
        for key, was, now in (differences(run_config(finished), wanted, typed) if typed else [])
        if key in typed
    }


def conflict_error(folder: RunFolder, conflict: Difference) -> DistrlError:
    key, was, now = conflict
    return DistrlError(
        f"{folder.path} holds a run with {key}={was}, and this command has {key}={now}. "
        "To resume it, give only its run_dir. Or choose another run_dir to start afresh"
    )


def _command_over(stored: Config, wanted: Config) -> Config:
    then, now = stored.given or Given(), as_it_took_effect(wanted.given or Given(), stored)
    keys = _keys_set(now, stored, wanted)
    unchosen = {*_OF_THE_COMMAND} - keys - ({"precision", "cuda_graphs"} & {*then.keys})
    config = with_values(stored, wanted, keys | unchosen)
    for key in {"threads", "precision"} & unchosen:  # A preset's choice must not overrule the run's.
        if getattr(config, key) != getattr(stored, key):
            setattr(config, key, "auto")
    config.given = replace(then, keys=sorted({*then.keys, *now.keys}), groups=then.groups | now.groups)
    return config


def _keys_set(now: Given, stored: Config, wanted: Config) -> set[str]:
    """By the command itself, by the groups that it chooses, and by what its files now build on."""
    then = stored.given or Given(groups=now.groups)
    keys = {*now.keys, *now.implied, *(key for group in now.groups for key in _KEYS_OF_GROUPS.get(group, ()))}
    if now.groups.get("network", then.groups.get("network")) != then.groups.get("network"):
        keys |= {*_NETWORK}
    changed = {
        name for group, bases in now.bases.items() for name in {*then.bases.get(group, bases)} ^ {*bases}
    }
    if any(not name.startswith("_") for name in changed):  # A release may split its files into other parts.
        keys |= {key for key, *_ in differences(stored, wanted)}
    return keys


def _merged(base: dict[Any, Any], source: dict[Any, Any], keys: Collection[str], prefix: str = "") -> Any:
    merged = {}
    for name in base | source:
        key, ours, theirs = f"{prefix}{name}", base.get(name, {}), source.get(name, {})
        has_taken_keys = key not in keys and any(one.startswith(f"{key}.") for one in keys)
        if has_taken_keys and isinstance(ours, dict) and isinstance(theirs, dict):
            merged[name] = _merged(ours, theirs, keys, f"{key}.")
        elif name in (giver := source if key in keys or has_taken_keys else base):
            merged[name] = giver[name]
    return merged
