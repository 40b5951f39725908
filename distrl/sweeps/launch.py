"""A sweep from its request to its score table."""

from collections import defaultdict
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING

from distrl.configs.reference import as_yaml
from distrl.configs.resuming import describe_kept, unused_keys
from distrl.errors import DistrlError, notice, say
from distrl.scores import TABLE_FILES, tables_folder, write_tables
from distrl.scores.wording import count
from distrl.stored.older_formats import is_unlisted_table
from distrl.stored.sweep_folder import SweepFolder, SweepIndex
from distrl.sweeps.display import printable
from distrl.sweeps.launchers import slurm
from distrl.sweeps.launchers.attempt import forget_failure
from distrl.sweeps.launchers.reservations import live_reservations, reserve
from distrl.sweeps.launchers.slurm_queue import forget_starts, slurm_tasks
from distrl.sweeps.planning import halving
from distrl.sweeps.planning.jobs import Job, add_jobs, as_seeds_of_stored_runs, check_unchanged
from distrl.sweeps.planning.variants import Variant, compose_variants, name_variants
from distrl.sweeps.request.command import Request
from distrl.sweeps.request.dry_run_options import Described, DryRun
from distrl.sweeps.request.options import LocalOptions, SlurmOptions
from distrl.sweeps.status.states import ENDED, JobStatus, job_status, sweep_activity
from distrl.sweeps.status.table import describe_failure, describe_totals

# Whatever needs torch is imported where it is used, so that with nothing to do nobody waits for it.
if TYPE_CHECKING:
    from distrl.sweeps.planning.plan import Plan


def launch(request: Request) -> int:
    """Returns the exit status: 1 if a job did not finish, and 128 + the signal if one stopped the sweep."""
    launcher = _Launcher(request)
    return launcher.dry_run(request.dry_run) if request.dry_run else launcher.run()


def print_configs(request: Request) -> int:
    """Prints the config of each variant's first job as YAML. Its other jobs differ in game and seed."""
    sweep = SweepFolder(request.sweep_dir)
    index = sweep.read_index()
    for name, variant in name_variants(compose_variants(request), request, index, sweep):
        job = add_jobs({name: variant}, SweepIndex(), sweep)[0]
        print(f"--- # {job.name}\n{as_yaml(job.config)}", end="")
    return 0


@dataclass
class _Work:
    index: SweepIndex  # With the request's jobs added.
    variants: dict[str, Variant]
    jobs: list[Job]
    statuses: list[JobStatus]
    decisions: list[str]  # Halving has just made these.
    plan: "Plan | None"  # It covers the unfinished jobs that nobody else is running, if there are any.


class _Launcher:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._options = request.options
        self._sweep = SweepFolder(request.sweep_dir)
        self._variants = compose_variants(request)

    def dry_run(self, options: DryRun) -> int:
        from distrl.sweeps.costs.dry_run import describe_plan

        work = self._find_work()
        self._introduce(work)
        plan = work.plan and work.plan._replace(uses_mps=self._options.mps)
        describe_plan(plan, self._sweep.path, options, work.index.halving, len(work.variants))
        return 0

    def run(self) -> int:
        if isinstance(self._options, SlurmOptions):
            slurm.check_can_submit(self._sweep)
        self._check_tables()
        if not self._sweep.holds_sweep() and (plan := self._find_work().plan):
            plan.check_fits()  # Bad input leaves no folder behind.
        self._sweep.create()
        while True:
            work, signal = self._run_stage()
            # Once the jobs are all at their marks, the next stage marks some as pruned, and runs the others.
            were_paused = _contenders(work) or (work.plan and any(job.until for job in work.plan.jobs))
            if signal or not (were_paused and all(map(Job.is_done, work.jobs))):
                return self._conclude(work.jobs, signal)

    def _run_stage(self) -> tuple[_Work, int | None]:
        """Returns the work, and the signal that stopped it, if any."""
        options, signal = self._options, None
        with ExitStack() as reservations:
            with self._sweep.locked():
                work = self._find_work()
                tables = tables_folder(self._sweep.path)
                tables.claim(tables.own_files())  # From now on, a table that is not listed is the user's.
                self._introduce(work)
                if work.plan:
                    self._enqueue(work.plan, work, reservations)
                self._sweep.write_index(work.index)
            for job, status in zip(work.jobs, work.statuses, strict=True):
                halving.mark_pruned(work.index.halving, job)
                if status.state == "failed" and job.is_done():  # Someone has run it by hand since.
                    forget_failure(job.run.path)
                if status.state == "finished":
                    _restore_lost_files(job)
            if isinstance(options, SlurmOptions) and options.wait:
                signal = slurm.wait(self._sweep, {job.name for job in work.jobs})
            elif isinstance(options, LocalOptions) and work.plan:
                from distrl.sweeps.launchers.local import LocalRunner

                signal = LocalRunner(self._sweep, work.plan, options).run()
        return work, signal

    def _check_tables(self) -> None:
        """Raises if the score tables could not be written, now and not after the last job."""
        tables, csv_file = tables_folder(self._sweep.path), self._sweep.path / TABLE_FILES[0]
        was_swept = self._sweep.read_index().settings or self._sweep.reservations_dir.is_dir()
        if was_swept and not tables.has_list() and is_unlisted_table(csv_file):
            tables.claim([name for name in TABLE_FILES if (self._sweep.path / name).is_file()])
        tables.check_free(TABLE_FILES)

    def _enqueue(self, plan: "Plan", work: _Work, reservations: ExitStack) -> None:
        from distrl.sweeps.costs.needs import describe_needs

        plan.check_fits()
        describe_needs(plan, self._sweep.path)
        names = [job.name for job in plan.jobs]
        for job in plan.jobs:
            forget_failure(job.run.path)
        forget_starts(self._sweep, set(names))
        if isinstance(self._options, SlurmOptions):
            for array in slurm.submit(self._sweep, plan, self._options):
                # The index is written only now, or a request that Slurm refuses would claim the folder.
                self._sweep.write_index(work.index)
                say(f"submitted as Slurm job {array}")
        # The jobs that wait for a decision are this launcher's too, so they show as queued.
        if names := _contenders(work) + names * isinstance(self._options, LocalOptions):
            live_reservations(self._sweep, "queue", remove_dead=True)
            reservations.enter_context(reserve(self._sweep, "queue", names=names))

    def _find_work(self) -> _Work:
        """Works out the request's jobs, their states and the plan, without writing anything."""
        index, wanted = self._sweep.read_index(), self._request.halving
        before = deepcopy(index)
        variants = dict(name_variants(self._variants, self._request, index, self._sweep))
        jobs = as_seeds_of_stored_runs(add_jobs(variants, index, self._sweep), self._sweep)
        if wanted and (index.halving.frames, index.halving.keep) != (wanted.frames, wanted.keep):
            index.halving = deepcopy(wanted)
        if index.halving.frames:
            halving.check_can_rank(index.halving, jobs)
        decisions = list(halving.decide(index.halving, jobs))
        jobs = halving.with_marks(index.halving, jobs)
        statuses = self._statuses(jobs)
        for job, status in zip(jobs, statuses, strict=True):
            if job.name not in before.frames and job.run.holds_run():
                from distrl.sweeps.planning.plan import adopted

                adopted(job)  # A run that the index does not list must be the job's, even if it has finished.
            if status.goes_on:
                check_unchanged(job, before)

        def is_left_out(job: Job) -> bool:
            """A dry run counts the later stages of a job that waits for a decision."""
            return job.is_done() and (not self._request.dry_run or index.halving.has_dropped(job.variant))

        # Jobs that have begun come first, since they hold disk. Slurm cannot watch one that runs elsewhere.
        watched = ["running"] if isinstance(self._options, LocalOptions) else []
        free = [
            job
            for state in (*watched, "stopped", "pruned", "queued", "failed")
            for job, status in zip(jobs, statuses, strict=True)
            if status.state == state and not status.attended and not is_left_out(job)
        ]
        return _Work(index, variants, jobs, statuses, decisions, self._plan(free, index) if free else None)

    def _plan(self, jobs: list[Job], index: SweepIndex) -> "Plan":
        from distrl.sweeps.launchers.local import taken_slots
        from distrl.sweeps.planning.plan import plan_on_one_machine, plan_on_slurm

        described = self._request.dry_run.machine if self._request.dry_run else None
        if isinstance(self._options, SlurmOptions):
            return plan_on_slurm(jobs, index, self._options, described or Described())
        taken = taken_slots(live_reservations(self._sweep, "job"))
        return plan_on_one_machine(jobs, index, self._options.slots, taken, described)

    def _statuses(self, jobs: list[Job]) -> list[JobStatus]:
        finished = all(map(Job.is_done, jobs))
        activity = sweep_activity(self._sweep, None if finished else slurm_tasks(self._sweep))
        return [job_status(self._sweep.path, job.name, job.config.frames, activity) for job in jobs]

    def _introduce(self, work: _Work) -> None:
        already = {
            "finished": sum(status.state == "finished" for status in work.statuses),
            "pruned": sum(job.is_done() and work.index.halving.has_dropped(job.variant) for job in work.jobs),
            "running or queued already": sum(status.goes_on for status in work.statuses),
        }
        for decision in work.decisions:
            say(f"halving   {decision}")
        counts = [count(len(work.jobs), "job"), *(f"{n:,} {what}" for what, n in already.items() if n)]
        say(f"sweep     {printable(str(self._sweep.path))}: {', '.join(counts)}")
        agents = defaultdict(set)
        for variant in work.variants.values():
            for twin in variant.twins:
                notice(printable(f"{twin} has the same settings as {variant.title}, so it shares those jobs"))
            if variant.kept:
                agents[describe_kept(variant.kept)].add(variant.config.agent["name"])
        for text, names in agents.items():
            notice(printable(f"for {', '.join(sorted(names))}, the sweep {text}"))
        unused = set()
        for job, status in zip(work.jobs, work.statuses, strict=True):
            if status.state == "finished":
                with suppress(DistrlError):  # A damaged run must not hold back the others.
                    # A sweep sets `checkpoint` keys itself, so those need not be the user's.
                    unused |= unused_keys(job.config, job.run, "eval")
        for text in sorted(unused):
            notice(text)

    def _conclude(self, jobs: list[Job], signal: int | None) -> int:
        statuses = self._statuses(jobs)
        going_on = sum(status.goes_on for status in statuses)
        unfinished = [status for status in statuses if status.state not in ENDED and not status.goes_on]
        if signal is None and not going_on:
            self._print_scores()
        paused = {job.name for job in jobs if job.is_done()}
        for status in unfinished:
            if status.state == "failed" or (signal is None and status.name not in paused):
                say(describe_failure(status), is_error=True)
        say(describe_totals(statuses))
        if going_on:
            say(f"{count(going_on, 'job')} will go on without this command: see `distrl status`.")
        elif unfinished:
            say("The same command carries on from here.")
        if any(job.until for job in jobs) and (unfinished or going_on):
            say("Halving chooses when this command finds every job at its mark.")
        return int(bool(unfinished)) if signal is None else 128 + signal

    def _print_scores(self) -> None:
        folder = self._sweep.path
        try:
            with self._sweep.locked():
                table = write_tables(folder)
        except DistrlError as error:
            notice(f"there is no score table: {printable(str(error))}")
        else:
            say(f"\n{table}\nThe table is in scores.csv and scores.md in {printable(str(folder))}.")


def _contenders(work: _Work) -> list[str]:
    """Returns the names of the jobs on which halving has yet to decide."""
    return [job.name for job in work.jobs if job.until and not work.index.halving.has_dropped(job.variant)]


def _restore_lost_files(job: Job) -> None:
    try:
        if job.run.lost_files():
            from distrl.runs.restore import restore_lost_files

            with job.run.locked():
                notice(f"{job.name}: restored from the checkpoint: {', '.join(restore_lost_files(job.run))}")
    except (DistrlError, OSError) as error:  # What the run still has is scored all the same.
        notice(printable(f"{job.name}: its lost files cannot be restored: {error}"))
