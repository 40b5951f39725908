"""Starting the run that a config describes, or resuming it."""

from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import NamedTuple

import torch

from distrl.configs.compose import changed_settings
from distrl.configs.resuming import unused_keys
from distrl.configs.schema import Config
from distrl.envs import Emulators, make_emulators
from distrl.errors import DistrlError, RunFailed, notice
from distrl.runs import resume
from distrl.runs.loop import Loop, OnEvaluation
from distrl.runs.own_code import our_commit, own_modules
from distrl.runs.restore import restore_lost_files
from distrl.runs.trackers import OnMetrics, forget_record
from distrl.runs.trials.trial import Faults, try_out
from distrl.runs.warm_start import kept_warm_start
from distrl.stored import FORMAT_VERSION, Record, RunFolder
from distrl.stored.code import keep_code
from distrl.system.paths import from_home
from distrl.system.provenance import describe_hardware, package_versions
from distrl.system.signals import before_dying
from distrl.training.auto import resolve_auto
from distrl.training.torch_settings import applied
from distrl.training.trainer import Trainer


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


def train(config: Config, control: Control = _UNCONTROLLED) -> Ending:
    """Trains the run that `config_to_train` has composed: it decides, resolves, checks, and then trains."""
    folder = RunFolder(from_home(str(config.run_dir)))
    with before_dying(_wait_for_gpu), ExitStack() as stack:
        if was_there := folder.holds_run():
            stack.enter_context(folder.locked())
        folder.check_free()

        if resumes := folder.has_anything_to_resume():
            record = resume.record_of_same_run(config, folder)
            if record.status == "finished" and record.frames >= config.frames:
                return _already_finished(config, folder, record)
            config, differences = resume.continued(config, folder, record)
        else:
            record, differences = Record(changed_settings=changed_settings(config)), []

        config = resolve_auto(config)

        emulators = make_emulators(config, config.num_envs)
        faults = try_out(config, emulators, is_new=not resumes)
        if resumes and faults.may_pass:
            raise RunFailed(f"{faults.of_compiling}. Try again, or go on more slowly with compile=false")
        config = _without(faults, config, record, differences)

        if not was_there:  # Only now is the folder made, so that a refusal leaves none behind.
            folder.create()
            stack.enter_context(folder.locked())
        if not resumes:
            _clear(folder)
        return _run(config, emulators, folder, record, differences, control)


def _wait_for_gpu() -> None:
    """Under MPS, a process that dies with kernels in flight can hang the others on its card."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def _already_finished(config: Config, folder: RunFolder, record: Record) -> Ending:
    resume.check_same_code(config, folder)
    for text in sorted(unused_keys(config, folder, "eval", "checkpoint")):
        notice(text)
    if restored := restore_lost_files(folder):
        notice(f"restored from the checkpoint: {', '.join(restored)}")
    return Ending(folder, record.frames, was_finished=True)


def _without(faults: Faults, config: Config, record: Record, differences: list[str]) -> Config:
    """Turns off CUDA graphs or compiled code if they have failed their trial. `record` then says why."""
    record.eager_because = faults.of_graphs
    if faults.of_graphs:
        notice(f"{faults.of_graphs}. The run trains eagerly, which is slower and learns the same")
        config = replace(config, cuda_graphs=False)
    if config.compile:
        record.uncompiled_because = faults.of_compiling
    if faults.of_compiling:
        notice(f"{faults.of_compiling}. The run trains without compiled code, which is slower")
        differences.append("it has lost its compiled code, which rounds differently")
        config = replace(config, compile=False)
    return config


def _clear(folder: RunFolder) -> None:
    """Removes what is left of a run that failed before it had saved anything."""
    if folder.has_anything_to_resume():
        raise DistrlError(f"another process has just started a run in {folder.path}")
    forget_record(folder)
    folder.origin_file.unlink(missing_ok=True)


def _run(
    config: Config,
    emulators: Emulators,
    folder: RunFolder,
    record: Record,
    differences: list[str],
    control: Control,
) -> Ending:
    differences += [f"{operation} has no repeatable kernel" for operation in record.unrepeatable]
    modules = own_modules(config)
    record = replace(
        record,
        format_version=FORMAT_VERSION,
        versions=package_versions(),
        hardware=describe_hardware(),
        commit=our_commit(),
        code={name: module.sha256 for name, module in modules.items()},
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
        keep_code(folder, {path: content for path, content, is_kept in modules.values() if is_kept})
        signal = loop.complete(control.until)
        return Ending(folder, loop.frames, signal, late_signal=None if signal else loop.stop.signal)
