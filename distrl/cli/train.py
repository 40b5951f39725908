"""`distrl train`"""

from dataclasses import replace
from pathlib import Path

from distrl.cli import command_parser, config_flags
from distrl.configs.compose import compose, compose_config
from distrl.configs.overrides import as_word, split
from distrl.configs.reference import help_text
from distrl.configs.resuming import config_to_train, with_stored_settings
from distrl.configs.schema import Config
from distrl.configs.stored import refuse_unnamed_code, stored_config
from distrl.errors import DistrlError, say
from distrl.stored import RunFolder
from distrl.sweeps.request import dry_run_options
from distrl.system.paths import from_home


def main(arguments: list[str]) -> int:
    parser = command_parser("train", f"{help_text()}\n\n{dry_run_options.HELP}")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="for example agent=c51 game=pong")
    dry_run_options.add_flags(parser)
    config_flags.add_flags(parser)
    parser.add_argument(
        "--trust-code", action="store_true", help="import classes that only the run's or job's folder names"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("-m", "--multirun", action="store_true", help="sweep over values: agent=dqn,c51")
    source.add_argument("--job", type=Path, metavar="DIR", help="run a sweep's job, as its launcher does")
    options = parser.parse_intermixed_args(arguments)
    overrides = options.overrides + dry_run_options.flags_as_overrides(options)
    files = config_flags.files_of(options)
    if options.multirun or files.asks_for_multirun(dict(map(split, overrides))):
        if options.trust_code:
            raise DistrlError("a sweep imports only what its command names, so leave out --trust-code")
        from distrl.cli.benchmark import sweep

        return sweep(overrides, {"game": Config.game, "seeds": "1", "sweep_dir": "runs/sweep"}, options)

    texts = dict(map(split, overrides))
    planning = {key: texts.pop(key) for key in list(texts) if dry_run_options.is_dry_run_key(key)}
    dry_run = dry_run_options.read_dry_run(planning)
    if options.job and (texts or files.folder):
        raise DistrlError(
            f"--job takes every setting from its folder, so leave out {', '.join(texts) or 'the config'}"
        )
    overrides = [as_word(key, text) for key, text in texts.items()]
    if options.info:
        return config_flags.print_info(options.info, overrides, files)
    until = None
    if options.job:
        config, until = _job_config(options.job, options.trust_code)
    elif options.cfg and "run_dir" not in texts:
        config = compose_config(overrides, files)
    else:  # Printing a config imports nothing.
        config = config_to_train(overrides, options.trust_code or bool(options.cfg), files)

    # Torch is imported only below, after the checks above, which need not wait for it.
    if options.cfg:
        is_stored = options.job or (
            "run_dir" in texts and RunFolder(from_home(str(config.run_dir))).holds_run()
        )
        as_written = {} if is_stored else compose(overrides, files).as_written
        config_flags.print_config(config, as_written, overrides, files, options)
    elif dry_run:
        from distrl.sweeps.costs.dry_run import describe_lone_run

        describe_lone_run(config, dry_run)
    elif files.needs_hydra(texts):
        from distrl.configs.hydra_jobs import run_as_job

        return run_as_job(overrides, files, str(config.run_dir), lambda: _train(config, None))
    else:
        return _train(config, until)
    return 0


def _job_config(folder: Path, trust_code: bool) -> tuple[Config, int | None]:
    from distrl.sweeps.launchers.attempt import JOB_FILE, read_job

    settings, until = read_job(folder)
    config = replace(stored_config(settings, str(folder / JOB_FILE)), run_dir=str(folder))
    if not trust_code:
        refuse_unnamed_code(config, folder / JOB_FILE)
        config.import_dirs = []
    # The trust is in the config that the launcher wrote, and not in the run that the folder held before.
    if (run := RunFolder(folder)).has_anything_to_resume():
        config = with_stored_settings(config, run, is_job=True)
    return config, until


def _train(config: Config, until: int | None) -> int:
    from distrl.runs.start import Control, train

    ending = train(config, Control(until=until))
    where = f"{ending.frames:,} frames in {ending.folder.path}"
    if ending.signal is not None:
        say(f"Saved at {where}. The same command resumes the run.")
        return 128 + ending.signal
    if ending.was_finished:
        manifest = ending.folder.read_manifest()
        advice = " Raise `frames` to go on." if manifest and manifest.has_replay else ""
        say(f"Already finished: {where}.{advice}")
    else:
        say(f"{'Paused for halving' if ending.frames < config.frames else 'Finished'}: {where}.")
    return 0
