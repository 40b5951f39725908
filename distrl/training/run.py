"""Starting the run that a config describes, or resuming it."""

from contextlib import closing
from dataclasses import asdict, replace
from typing import NamedTuple

from distrl.configs.compose import changed_settings
from distrl.configs.resuming import unused_keys, with_stored_settings
from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes
from distrl.envs import Emulators, make_emulators
from distrl.errors import notice, require_extra, say
from distrl.files.paths import from_home
from distrl.hardware.graphs import has_graphs
from distrl.hardware.provenance import describe_hardware, package_versions
from distrl.hardware.settings import applied
from distrl.hardware.sharing import resolve_auto
from distrl.runs import FORMAT_VERSION, Record, RunFolder
from distrl.runs.code import keep_code
from distrl.training import resume
from distrl.training.loop import Loop, OnEvaluation
from distrl.training.sources import our_commit, own_sources
from distrl.training.storage.restore import restore_lost_files
from distrl.training.trackers import OnMetrics, forget_record
from distrl.training.trainer import Trainer
from distrl.training.trials import contract
from distrl.training.trials.agreement import graph_fault
from distrl.training.trials.compilation import compile_fault
from distrl.training.trials.memory import check_fits_here
from distrl.training.warm_start import kept_warm_start, warm_start


class Control(NamedTuple):
    """Says how the caller takes part in a run. None of this changes what is learnt."""

    on_evaluation: OnEvaluation | None = None
    on_metrics: OnMetrics | None = None
    until: int | None = None  # The run is saved and stopped after its evaluation at these frames.


_UNCONTROLLED = Control()


class Ending(NamedTuple):
    folder: RunFolder
    frames: int
    signal: int | None = None  # This signal stopped the run. It is None if there was none.
    was_finished: bool = False  # There was nothing to do.
    late_signal: int | None = None  # This signal came too late to stop the run.


def check_buildable(config: Config) -> None:
    """Raises if the user's own classes or the warm start are faulty. The memory estimate builds the rest."""
    if config.wandb.project:
        require_extra("wandb", "wandb.project", "wandb")
    config = resolve_auto(config)
    if foreign_classes(config):
        contract.check(config, capturable=config.device != "cpu")
    elif config.init_from:
        warm_start(config, make_emulators(config, 1))


def train(config: Config, control: Control = _UNCONTROLLED) -> Ending:
    """Starts the run in `config.run_dir`, or resumes it."""
    folder = RunFolder(from_home(str(config.run_dir)))
    if was_empty := not folder.holds_run():
        _check_new(config)  # A refusal leaves no folder behind.
        folder.create()
    with folder.locked():
        if folder.has_anything_to_resume():
            return _resume(with_stored_settings(config, folder), folder, control)
        if not was_empty:
            _check_new(config)
        forget_record(folder)
        folder.origin_file.unlink(missing_ok=True)
        record = Record(changed_settings=changed_settings(config))
        return _run(resolve_auto(config), folder, record, [], control)


def _check_new(config: Config) -> None:
    check_buildable(config)
    check_fits_here(resolve_auto(config))


def _resume(config: Config, folder: RunFolder, control: Control) -> Ending:
    record = folder.read_record()
    for text in resume.edits_of_config_file(folder):
        notice(text)
    if record.status == "finished" and record.frames >= config.frames:
        resume.check_same_code(config, folder)
        for text in sorted(unused_keys(config, folder, "eval", "checkpoint")):
            notice(text)
        if restored := restore_lost_files(folder):
            notice(f"restored from the checkpoint: {', '.join(restored)}")
        return Ending(folder, record.frames, was_finished=True)
    resume.check_can_go_on(config, folder)
    record.evaluation_changed |= resume.changes_evaluation(config, folder)
    config, differences = resume.resumed_config(config, folder, record)
    check_fits_here(config)
    differences += resume.edited_code(config, record)
    return _run(config, folder, record, differences, control)


def _run(
    config: Config, folder: RunFolder, record: Record, differences: list[str], control: Control
) -> Ending:
    emulators = make_emulators(config, config.num_envs)
    config = _with_what_works(config, emulators, record, differences)
    differences += [f"{operation} has no repeatable kernel" for operation in record.unrepeatable]
    sources = own_sources(config)
    record = replace(
        record,
        format_version=FORMAT_VERSION,
        versions=package_versions(),
        hardware=describe_hardware(),
        commit=our_commit(),
        code={name: source.sha256 for name, source in sources.items()},
        config=asdict(replace(config, run_dir=None)),
    )
    model = None
    if config.init_from and not folder.read_manifest():
        origin, model = kept_warm_start(config, emulators, folder)
        record.origin = origin._asdict()
        notice(str(origin))
    with applied(config, record.unrepeatable), closing(Trainer(config, emulators, model)) as trainer:
        loop = Loop(trainer, folder, record, control.on_evaluation, control.on_metrics)
        loop.restore(differences)
        keep_code(folder, {path: content for path, content, is_kept in sources.values() if is_kept})
        signal = loop.complete(control.until)
        return Ending(folder, loop.frames, signal, late_signal=None if signal else loop.stop.signal)


def _with_what_works(config: Config, emulators: Emulators, record: Record, differences: list[str]) -> Config:
    """Tries the run's CUDA graphs and compiled code. Whichever fails is turned off, and `record` says why."""
    record.eager_because = None
    with applied(config):
        if config.cuda_graphs and has_graphs(config.device) and (fault := graph_fault(config, emulators)):
            notice(f"{fault}. The run trains eagerly, which is slower and learns the same")
            config, record.eager_because = replace(config, cuda_graphs=False), fault
        if not config.compile:
            return config
        if config.log.progress:
            say("Compiling the update, which can take a minute.")
        record.uncompiled_because = compile_fault(config, emulators)
    if record.uncompiled_because:
        notice(f"{record.uncompiled_because}. The run trains without compiled code, which is slower")
        differences.append("it has lost its compiled code, which rounds differently")
    return replace(config, compile=not record.uncompiled_because)
