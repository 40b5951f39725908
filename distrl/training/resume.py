"""Deciding whether a command may carry on the run that a folder holds."""

from dataclasses import asdict, replace

from distrl.configs.compose import stored_config
from distrl.configs.schema import Config
from distrl.errors import DistrlError
from distrl.runs import Record, RunFolder
from distrl.runs.settings import ROUNDING_KEYS, learning_settings
from distrl.training.checkpoint import Checkpoint
from distrl.training.hardware import describe_hardware, package_versions, resolve_auto


def has_anything_to_resume(folder: RunFolder) -> bool:
    """A run that failed before it saved or scored anything gives way to a corrected command."""
    if not folder.holds_run():
        return False
    saved = Checkpoint(folder.checkpoint_dir).exists() or folder.model_file.exists()
    record = folder.read_record()
    return record.status != "failed" or saved or record.eval_return is not None


def changes_evaluation(config: Config, folder: RunFolder) -> bool:
    """Whether the rows to come would be scored otherwise than those that the run has."""
    was, now = stored_config(folder.read_config()).eval, config.eval
    return replace(was, num_envs=now.num_envs) != now and bool(folder.read_results())


def check_same_learning(config: Config, folder: RunFolder) -> None:
    stored = learning_settings(asdict(stored_config(folder.read_config())))
    wanted = learning_settings(asdict(config))
    for key in ("agent.name", "game", "preset", *(stored | wanted)):
        if key not in ROUNDING_KEYS and stored.get(key) != wanted.get(key):
            raise _changed(folder, key, stored.get(key), wanted.get(key))


def resumed_config(config: Config, folder: RunFolder, record: Record) -> tuple[Config, list[str]]:
    """The resolved config, and whatever makes the rest of the run differ from an unbroken one."""
    stored = stored_config(folder.read_config())
    if record.hardware == describe_hardware():
        for key in ROUNDING_KEYS:
            was, now = getattr(stored, key), getattr(config, key)
            another_gpu = key == "device" and was.startswith("cuda") and now.startswith("cuda")
            if now == "auto":
                config = replace(config, **{key: was})
            elif now != was and not another_gpu:
                raise _changed(folder, key, was, now)
        repeats = stored.device == "cpu" or stored.deterministic
        differences = [] if repeats else ["a GPU repeats itself only with deterministic=true"]
    else:
        differences = ["the hardware is not the same"]
    versions = package_versions()
    differences += [
        f"{name} is {versions[name]}, not {was}"
        for name, was in record.versions.items()
        if name in ("torch", "numpy", "scipy") and versions[name] != was
    ]
    return resolve_auto(config), differences


def _changed(folder: RunFolder, key: str, was: object, now: object) -> DistrlError:
    return DistrlError(
        f"{folder.path} holds a run with {key}={was}, and this command has {key}={now}. "
        "Use the run's value to resume it, or another run_dir to start afresh"
    )
