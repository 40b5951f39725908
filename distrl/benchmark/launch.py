"""A sweep from its request to its score table."""

from contextlib import ExitStack
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from distrl.benchmark import slurm
from distrl.benchmark.attempt import forget_failure
from distrl.benchmark.claims import claim, live_claims
from distrl.benchmark.display import count, printable, say
from distrl.benchmark.jobs import Job, add_jobs, check_unchanged, compose_variants
from distrl.benchmark.local import LocalRunner, taken_slots
from distrl.benchmark.options import LocalOptions, SlurmOptions
from distrl.benchmark.preview import describe_needs, list_jobs
from distrl.benchmark.request import Request
from distrl.benchmark.slurm_queue import forget_starts, slurm_tasks
from distrl.benchmark.summary import summarise
from distrl.benchmark.survey import JobStatus, job_status, sweep_activity
from distrl.benchmark.sweep_folder import Manifest, SweepFolder
from distrl.errors import DistrlError

if TYPE_CHECKING:
    from distrl.benchmark.plan import Plan, Planner


def launch(request: Request) -> int:
    """Returns the exit status: 1 if a job did not finish, and 128 + the signal if one stopped the sweep."""
    launcher = _Launcher(request)
    return launcher.dry_run() if request.dry_run else launcher.run()


class _Work(NamedTuple):
    manifest: Manifest  # With the request's jobs added.
    jobs: list[Job]
    statuses: list[JobStatus]
    plan: "Plan | None"  # For the jobs that are neither finished nor in other hands, if there are any.

    def check_fits(self) -> None:
        if self.plan:
            self.plan.check_fits()


class _Launcher:
    def __init__(self, request: Request) -> None:
        self._options = request.options
        self._sweep = SweepFolder(request.sweep_dir)
        self._variants = compose_variants(request)

    def dry_run(self) -> int:
        work = self._find_work()
        if work.plan:
            say(list_jobs(work.plan) + "\n")
        self._introduce(work)
        try:
            work.check_fits()
        except DistrlError as error:
            say(f"notice: {error}", notice=True)
        say("This was a dry run: nothing was started or written.")
        return 0

    def run(self) -> int:
        options = self._options
        if isinstance(options, SlurmOptions):
            slurm.check_can_submit(self._sweep)
        if not self._sweep.holds_sweep():
            self._find_work().check_fits()  # Bad input leaves no folder behind.
        self._sweep.create()
        with ExitStack() as claims:
            with self._sweep.locked():
                work = self._find_work()
                work.check_fits()
                self._introduce(work)
                if work.plan:
                    self._enqueue(work.plan, work.manifest, claims)
                self._sweep.write_manifest(work.manifest)
            if isinstance(options, SlurmOptions):
                signal = slurm.wait(self._sweep, {job.name for job in work.jobs}) if options.wait else None
            else:
                signal = LocalRunner(self._sweep, work.plan, options.retries).run() if work.plan else None
        return summarise(self._sweep, self._statuses(work.jobs), signal)

    def _enqueue(self, plan: "Plan", manifest: Manifest, claims: ExitStack) -> None:
        for job in plan.jobs:
            forget_failure(job.run.path)
        forget_starts(self._sweep, plan.demands.keys())
        if isinstance(self._options, SlurmOptions):
            for array in slurm.submit(self._sweep, plan, self._options):
                # Not before, or a request that Slurm refuses would make the folder "another sweep".
                self._sweep.write_manifest(manifest)
                say(f"submitted as Slurm job {array}")
        else:
            live_claims(self._sweep.claims_dir, "queue", remove_dead=True)
            claims.enter_context(claim(self._sweep.claims_dir, "queue", names=list(plan.demands)))

    def _find_work(self) -> _Work:
        """Writes nothing."""
        manifest = self._sweep.read_manifest()
        before = deepcopy(manifest)
        jobs = add_jobs(self._variants, manifest, self._sweep)
        for job in jobs:
            if job.name not in before.frames and job.run.holds_run():
                self._planner.check_adoptable(job)
        statuses = self._statuses(jobs)
        for job, status in zip(jobs, statuses, strict=True):
            if status.goes_on:
                check_unchanged(job, before)
        # Jobs that have begun come first, since they hold disk. Slurm cannot watch one that runs elsewhere.
        watched = ["running"] if isinstance(self._options, LocalOptions) else []
        free = [
            job
            for state in (*watched, "stopped", "queued", "failed")
            for job, status in zip(jobs, statuses, strict=True)
            if status.state == state and not status.attended
        ]
        return _Work(manifest, jobs, statuses, self._plan(free, manifest) if free else None)

    def _plan(self, jobs: list[Job], manifest: Manifest) -> "Plan":
        if isinstance(self._options, SlurmOptions):
            return self._planner.for_slurm(jobs, manifest, self._options)
        taken = taken_slots(live_claims(self._sweep.claims_dir, "job"))
        return self._planner.for_this_machine(jobs, manifest, self._options.slots, taken)

    @cached_property
    def _planner(self) -> "Planner":
        from distrl.benchmark.plan import Planner  # With nothing to do, nobody waits for torch.

        return Planner()

    def _statuses(self, jobs: list[Job]) -> list[JobStatus]:
        root = self._sweep.path
        unfinished = any(job_status(root, job.name, job.config.frames).state != "finished" for job in jobs)
        activity = sweep_activity(self._sweep, slurm_tasks(self._sweep) if unfinished else None)
        return [job_status(root, job.name, job.config.frames, activity) for job in jobs]

    def _introduce(self, work: _Work) -> None:
        already = {
            "finished": sum(status.state == "finished" for status in work.statuses),
            "running or queued already": sum(status.goes_on for status in work.statuses),
        }
        counts = [count(len(work.jobs), "job"), *(f"{n:,} {what}" for what, n in already.items() if n)]
        say(f"sweep     {printable(str(self._sweep.path))}: {', '.join(counts)}")
        if work.plan:
            say(describe_needs(work.plan, self._sweep, self._options))
