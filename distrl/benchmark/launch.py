"""A sweep from its request to its score table."""

from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from distrl.benchmark import slurm
from distrl.benchmark.attempt import forget_failure
from distrl.benchmark.claims import claim, live_claims
from distrl.benchmark.display import count, printable, say
from distrl.benchmark.jobs import Job, add_jobs, compose_variants
from distrl.benchmark.local import LocalRunner, taken_slots
from distrl.benchmark.options import LocalOptions, SlurmOptions
from distrl.benchmark.preview import describe_needs, list_jobs
from distrl.benchmark.request import Request
from distrl.benchmark.slurm_queue import slurm_tasks
from distrl.benchmark.status import describe_failure, describe_totals
from distrl.benchmark.survey import JobStatus, job_status, sweep_activity
from distrl.benchmark.sweep_folder import SweepFolder
from distrl.errors import DistrlError
from distrl.scores import write_tables

if TYPE_CHECKING:
    from distrl.benchmark.plan import Plan, Planner


def launch(request: Request) -> int:
    """Returns the exit status: 1 if a job did not finish, and 128 + the signal if one stopped the sweep."""
    launcher = _Launcher(request)
    if request.dry_run:
        return launcher.dry_run()
    return launcher.run()


class _Launcher:
    def __init__(self, request: Request) -> None:
        self._options = request.options
        self._sweep = SweepFolder(request.sweep_dir)
        self._variants = compose_variants(request)

    def dry_run(self) -> int:
        plan = self._make_plan()
        if plan:
            say(list_jobs(plan) + "\n")
        self._introduce(plan)
        say("This was a dry run: nothing was started or written.")
        return 0

    def run(self) -> int:
        if isinstance(self._options, SlurmOptions):
            slurm.check_can_submit(self._sweep)
        if not self._sweep.holds_sweep():
            self._make_checked_plan()  # Bad input leaves no folder behind.
        self._sweep.create()
        if isinstance(self._options, SlurmOptions):
            signal = self._run_on_slurm(self._options)
        else:
            signal = self._run_here()
        return self._conclude(signal)

    def _run_here(self) -> int | None:
        with ExitStack() as stack:
            with self._sweep.locked():
                plan = self._make_checked_plan()
                self._introduce(plan)
                self._sweep.write_manifest(self._manifest)
                if not plan:
                    return None
                live_claims(self._sweep.claims_dir, "queue", remove_dead=True)
                stack.enter_context(claim(self._sweep.claims_dir, "queue", names=list(plan.demands)))
                for job in plan.jobs:
                    forget_failure(job.run.path)
            return LocalRunner(self._sweep, plan, self._options.retries).run()

    def _run_on_slurm(self, options: SlurmOptions) -> int | None:
        with self._sweep.locked():
            plan = self._make_checked_plan()
            self._introduce(plan)
            if plan:
                for job in plan.jobs:
                    forget_failure(job.run.path)
                for array in slurm.submit(self._sweep, plan, options):
                    self._sweep.write_manifest(self._manifest)  # A request that Slurm refuses binds nobody.
                    say(f"submitted as Slurm job {array}")
            self._sweep.write_manifest(self._manifest)
        return slurm.wait(self._sweep, {job.name for job in self._jobs}) if options.wait else None

    def _make_checked_plan(self) -> "Plan | None":
        plan = self._make_plan()
        if plan:
            plan.check_fits()
        return plan

    def _make_plan(self) -> "Plan | None":
        """For the jobs that are neither finished nor in other hands, if there are any. Writes nothing."""
        self._manifest = self._sweep.read_manifest()
        known = set(self._manifest.frames)
        self._jobs = add_jobs(self._variants, self._manifest, self._sweep)
        for job in self._jobs:
            if job.name not in known and job.run.holds_run():
                self._planner.check_adoptable(job)
        self._before = self._statuses()
        states = list(zip(self._jobs, self._before, strict=True))
        free = [
            (job, status.state)
            for job, status in states
            if status.state != "finished" and not status.attended
        ]
        if isinstance(self._options, SlurmOptions):
            jobs: list[Job] = [job for job, state in free if state != "running"]
            return self._planner.for_slurm(jobs, self._manifest, self._options) if jobs else None
        assert isinstance(self._options, LocalOptions)
        # Jobs that have begun come first: they hold the disk, and some may hold a slot.
        jobs = [
            job for job, state in sorted(free, key=lambda pair: (pair[1] != "running", pair[1] != "stopped"))
        ]
        taken = taken_slots(live_claims(self._sweep.claims_dir, "job"))
        return (
            self._planner.for_this_machine(jobs, self._manifest, self._options.slots, taken) if jobs else None
        )

    @cached_property
    def _planner(self) -> "Planner":
        from distrl.benchmark.plan import Planner  # With nothing to do, nobody waits for torch.

        return Planner()

    def _statuses(self) -> list[JobStatus]:
        unfinished = any(
            job_status(self._sweep.path, job.name, job.config.frames).state != "finished"
            for job in self._jobs
        )
        activity = sweep_activity(self._sweep, slurm_tasks(self._sweep) if unfinished else {})
        return [job_status(self._sweep.path, job.name, job.config.frames, activity) for job in self._jobs]

    def _introduce(self, plan: "Plan | None") -> None:
        finished = sum(status.state == "finished" for status in self._before)
        in_hand = sum(status.attended or status.state == "running" for status in self._before)
        already = f", {finished:,} finished" * bool(
            finished
        ) + f", {in_hand:,} running or queued already" * bool(in_hand)
        say(f"sweep     {printable(str(self._sweep.path))}: {count(len(self._jobs), 'job')}{already}")
        if plan:
            say(describe_needs(plan, self._sweep, self._options))

    def _conclude(self, signal: int | None) -> int:
        statuses = self._statuses()
        going_on = [status for status in statuses if status.attended or status.state == "running"]
        ended_badly = [
            status
            for status in statuses
            if status.state == "failed"
            or (signal is None and status.state in ("stopped", "queued") and not status.attended)
        ]
        if signal is None and not going_on:
            self._print_scores()
        for status in ended_badly:
            say(describe_failure(status), notice=True)
        say(describe_totals(statuses))
        if going_on:
            say(f"{count(len(going_on), 'job')} will go on without this command: see `distrl status`.")
        elif signal is not None or ended_badly:
            say("The same command carries on from here.")
        return int(bool(ended_badly)) if signal is None else 128 + signal

    def _print_scores(self) -> None:
        try:
            with self._sweep.locked():
                say(f"\n{write_tables(self._sweep.path, self._sweep.path).rstrip()}\n")
            say(f"The table is in scores.csv and scores.md in {printable(str(self._sweep.path))}.")
        except DistrlError as error:
            say(f"notice: there is no score table: {printable(str(error))}", notice=True)
