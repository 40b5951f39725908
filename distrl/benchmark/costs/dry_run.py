"""What a plan will cost in hours, beside its other needs."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import gymnasium

from distrl.benchmark.costs.needs import describe_needs, describe_node, list_jobs
from distrl.benchmark.costs.speeds import Speed, Speedometer
from distrl.benchmark.display import printable, shown_hours
from distrl.benchmark.planning.halving import outlook
from distrl.benchmark.planning.jobs import Job
from distrl.benchmark.planning.plan import Plan, Share, plan_on_one_machine
from distrl.benchmark.request.dry_run_options import DryRun
from distrl.configs.schema import Config
from distrl.errors import DistrlError, notice, say
from distrl.hardware.sharing import busy_cores
from distrl.runs.sweep import Halving, SweepIndex, has_finished
from distrl.scores.wording import count

_FRAMES_AN_EPISODE = 10_000  # An evaluation episode is assumed to be this long, as nobody knows beforehand.


def describe_lone_run(config: Config, options: DryRun) -> None:
    job = Job(str(config.run_dir), config.agent["name"], config)
    job.run.check_free()
    is_finished = has_finished(job.run, job.config.frames)
    say(f"run       {job.name}{': finished' * is_finished}")
    plan = None if is_finished else plan_on_one_machine([job], SweepIndex(), None, [], options.machine)
    describe_plan(plan, job.run.path.absolute(), options, Halving(), 1)


def describe_plan(plan: Plan | None, folder: Path, options: DryRun, halving: Halving, variants: int) -> None:
    if plan:
        speeds, bases, warnings = _speeds(plan, options)
        timed = list(zip(plan.jobs, speeds, strict=True))
        hours = [_hours(job, speed, job.config.frames) for job, speed in timed]
        expected = [_expected_hours(job, speed, outlook(halving, job, variants)) for job, speed in timed]
        if plan.machine and not plan.is_here:
            say("machine   another one, which is like this one in whatever no machine.* key says")
        list_jobs(plan, hours, options.lists_every_job)
        describe_needs(plan, folder)
        if not plan.machine:
            describe_node(plan, options.machine)
        how = "at least" if any(speed.is_ceiling for speed in speeds) else "about"
        _describe_hours(plan, hours, expected, how)
        if halving.frames and sum(hours):
            say(f"halving   saves about {1 - sum(expected) / sum(hours):.0%}, which those totals allow for")
        if any(job.config.eval.episodes for job in plan.jobs):
            bases.append(f"evaluation episodes of at most {_FRAMES_AN_EPISODE:,} frames")
        say("based on  " + "\n          ".join(map(printable, bases)))
        for warning in warnings:
            notice(warning)
        if misfit := plan.misfit():
            sharing = ". Fewer launcher.jobs_per_task would leave each more" * (plan.in_task > 1)
            notice(printable(misfit) + sharing)
    say("This was a dry run: nothing was started or written.")


def _speeds(plan: Plan, options: DryRun) -> tuple[list[Speed], list[str], list[str]]:
    """Returns each job's speed, what the speeds rest on, and warnings."""
    gres = str(plan.resources.get("gres", "")).split(":")  # gpu:TYPE:COUNT, or gpu:COUNT.
    speedometer = Speedometer(plan.is_here, "".join(gres[1:-1]), options.machine.timings)
    given, bases, warnings = options.frames_per_second, [], []

    def speed_of(share: Share) -> Speed:
        speed = Speed(given, given, "the speed that you gave") if given else speedometer.without_solver(share)
        bases.append(speed.basis)
        if speed.is_ceiling:
            warnings.append(
                "the job's speed on its device is not known, so the hours are a lower bound: run `distrl "
                "doctor` there and give its --json as machine.doctor=FILE, or give frames_per_second=N"
            )
        if not (solver := speedometer.solver_ceiling(share.config)):
            return speed
        (ceiling, basis), workers = solver, int(share.config.imputation.workers)
        bases.append(basis)
        if ceiling < speed.training or speed.is_ceiling:
            warnings.append(
                f"SciPy {'may' if speed.is_ceiling else 'will'} be the bottleneck: with "
                f"{count(workers, 'worker')} a job makes at most {ceiling:,.0f} frames/s. Raise "
                f"{'imputation.workers' if plan.machine else 'launcher.cpus'}, or use imputation=closed_form"
            )
        # Without workers, solving and learning take turns. A speed that the user gives has both in it.
        overlaps = workers or given
        training = min(speed.training, ceiling) if overlaps else 1 / (1 / speed.training + 1 / ceiling)
        return speed._replace(training=training)

    kinds: dict[tuple[object, ...], Speed] = {}
    speeds = []
    for job, share in zip(plan.jobs, plan.shares, strict=True):
        if (kind := (job.variant, share.config.device, share.config.threads)) not in kinds:
            kinds[kind] = speed_of(share)
        speeds.append(kinds[kind])
    return speeds, list(dict.fromkeys(bases)), list(dict.fromkeys(warnings))


def _expected_hours(job: Job, speed: Speed, stages: Iterable[tuple[int, float]]) -> float:
    expected = before = 0.0
    for end, chance in stages:
        hours = _hours(job, speed, end)
        expected, before = expected + chance * (hours - before), hours
    return expected


def _hours(job: Job, speed: Speed, frames: int) -> float:
    """Returns the hours that the job still needs to reach `frames`, evaluations included."""
    config, done = job.config, 0
    with suppress(DistrlError):
        done = manifest.rounds * config.frames_per_round if (manifest := job.run.read_manifest()) else 0
    evaluations = max(math.ceil(frames / config.eval.every_frames) - done // config.eval.every_frames, 0)
    spec = gymnasium.registry.get(config.game)
    time_limit = (spec and spec.max_episode_steps) or _FRAMES_AN_EPISODE
    episode = min(config.env.max_game_frames, time_limit, _FRAMES_AN_EPISODE)
    evaluating = evaluations * (
        config.eval.episodes * episode if config.eval.episodes else config.eval.frames
    )
    return (max(frames - done, 0) / speed.training + evaluating / speed.evaluation) / 3600


def _describe_hours(plan: Plan, whole: list[float], hours: list[float], how: str) -> None:
    """`whole` has each job's hours to its end, and `hours` those that it is expected to train for."""
    jobs = list(zip(hours, plan.shares, strict=True))
    wall = max(*whole, sum(its / share.at_once for its, share in jobs))
    gpu = sum(its / share.on_one_device for its, share in jobs if share.config.device != "cpu")
    cores = sum(its * busy_cores(share.config) for its, share in jobs)
    if not plan.machine:  # A cluster charges for what a task asks for, used or not.
        task_hours = sum(max(hours[first:][: plan.in_task]) for first in range(0, len(hours), plan.in_task))
        gpu = task_hours * plan.gpus_a_task
        cores = task_hours * plan.resources["cpus_per_task"]
    each = " to ".join(dict.fromkeys(map(shown_hours, (min(whole), max(whole)))))
    say(f"time      {how} {each} hours a job, evaluation included")
    totals = {"wall": wall, "GPU": gpu, "core": cores}
    say(
        f"in all    {how} {', '.join(f'{shown_hours(total)} {kind} hours' for kind, total in totals.items())}"
    )
