"""Deciding whether a command may carry on the run that a folder holds. Nothing here writes."""

from dataclasses import replace

from distrl.configs.resuming import BUDGET, Difference, conflict_error, differences
from distrl.configs.schema import Config
from distrl.configs.stored import run_config, stored_config
from distrl.errors import DistrlError, notice
from distrl.runs.own_code import our_commit
from distrl.stored import Record, RunFolder
from distrl.stored.identity import code_versions, edited_files, version_of
from distrl.stored.older_formats import is_same_version
from distrl.stored.settings import ROUNDING_KEYS
from distrl.system.provenance import describe_hardware, package_versions


def record_of_same_run(config: Config, folder: RunFolder) -> Record:
    """Returns the run's record. Raises if another run has taken the folder since `config` was composed."""
    for conflict in differences(run_config(folder), config):
        raise conflict_error(folder, conflict)
    for text in _edits_of_config_file(folder):
        notice(text)
    return folder.read_record()


def continued(config: Config, folder: RunFolder, record: Record) -> tuple[Config, list[str]]:
    """Returns the config to go on with, and whatever makes the run differ from an unbroken one."""
    check_can_go_on(config, folder)
    record.evaluation_changed |= _changes_evaluation(config, folder)
    if config.compile is True and record.uncompiled_because:
        notice(f"the run stays without compiled code, because {record.uncompiled_because}")
    config, changes = with_stored_rounding(config, folder, record)
    return config, changes + _edited_code(config, folder, record)


def _edits_of_config_file(folder: RunFolder) -> list[str]:
    file, trained = folder.config_file, run_config(folder)
    try:
        shown = stored_config(folder.read_config_file(), str(file)) if file.exists() else trained
    except DistrlError as error:
        return [f"{error}. The run keeps its own settings"]
    return [
        f"{file} was edited to {key}={edit}, and the run keeps its own {value}"
        for key, value, edit in differences(trained, shown, BUDGET)
    ]


def check_can_go_on(config: Config, folder: RunFolder) -> None:
    """Raises if the run cannot train up to `config.frames` without losing what its folder holds."""
    manifest = folder.read_manifest()
    if manifest is None:
        if not _died_before_saving(folder):
            raise DistrlError(
                f"{folder.path} cannot go on: its checkpoint is gone, and starting again would erase its "
                "results. Start afresh in another folder"
            )
        done = folder.last_evaluation()
    else:
        done = manifest.rounds * config.frames_per_round
    if done >= config.frames + config.frames_per_round:
        raise DistrlError(f"frames={config.frames} is less than the {done:,} that {folder.path} has done")
    if manifest and not manifest.has_replay and done < config.frames:
        raise DistrlError(
            f"{folder.path} cannot go on to frames={config.frames}: its replay buffer was dropped when it "
            "finished. Start afresh in another folder, with checkpoint.keep_replay=true if it may be "
            "extended again"
        )


def _changes_evaluation(config: Config, folder: RunFolder) -> bool:
    """Tells if the evaluations to come would use other settings than those that the run has made."""
    was, now = run_config(folder).eval, config.eval
    if now.episodes:  # Under a budget of frames, more environments play more episodes.
        was = replace(was, num_envs=now.num_envs)
    return was != now and bool(folder.last_evaluation())


def with_stored_rounding(config: Config, folder: RunFolder, record: Record) -> tuple[Config, list[str]]:
    """Keeps the run's rounding if the hardware is the same, and says what has changed since it began."""
    stored, changes = run_config(folder), []
    if record.hardware == describe_hardware():
        for key in ROUNDING_KEYS:
            was, now = getattr(stored, key), getattr(config, key)
            another_gpu = key == "device" and was.startswith("cuda") and now.startswith("cuda")
            if now == "auto" or (key == "compile" and record.uncompiled_because):
                config = replace(config, **{key: was})
            elif key == "compile" and was and not now:  # Compiled code may have stopped working.
                record.uncompiled_because = "compile=false was given"
                changes.append("it has given up its compiled code, which rounds differently")
            elif now != was and not another_gpu:
                raise conflict_error(folder, Difference(key, was, now))
        if stored.device != "cpu" and not stored.deterministic:
            changes.append("it has deterministic=false, with which a GPU does not repeat itself")
    else:
        changes = ["the hardware is not the same" if record.hardware else "its hardware is not on record"]
    versions = package_versions()
    changes += [
        f"{name} is {versions[name]}, not {was}"
        for name, was in record.versions.items()
        if name in ("distrl", "torch", "numpy", "scipy") and not is_same_version(was, versions[name])
    ]
    return config, changes


def check_same_code(config: Config, folder: RunFolder) -> None:
    """Raises if a finished run's result would pass for that of code which it never ran."""
    for file in edited_files(folder, folder.read_record(), config.import_dirs):
        raise DistrlError(
            f"{folder.path} holds a finished run of another version of {file}: "
            "choose another run_dir to train this version"
        )


def _edited_code(config: Config, folder: RunFolder, record: Record) -> list[str]:
    """Returns what has changed in the code. An edit of the user's goes on record, for the score tables."""
    edits = [f"{file} was edited" for file in edited_files(folder, record, config.import_dirs)]
    if edits and folder.read_manifest():
        (versions,) = code_versions([(folder, record)])
        record.earlier_code.append(version_of(repr(sorted(versions.items())).encode()))
    if (commit := our_commit()) and record.commit and commit != record.commit:
        edits.append(f"distrl is at commit {commit[:7]}, not {record.commit[:7]}")
    return edits


def _died_before_saving(folder: RunFolder) -> bool:
    """Tells if the run died before its first checkpoint. It then starts again, and repeats its results."""
    if not folder.record_file.exists() or folder.model_file.exists():
        return False
    record, config = folder.read_record(), run_config(folder)
    first_checkpoint = config.checkpoint.every_frames + config.frames_per_round
    return (
        record.status in ("running", "failed")
        and max(record.frames, folder.last_evaluation()) < first_checkpoint
    )
