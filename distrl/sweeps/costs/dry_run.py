"""What a plan will cost in hours, beside its other needs."""

from dataclasses import replace
from pathlib import Path

from distrl.configs.schema import Config
from distrl.errors import notice, say
from distrl.scores.wording import count
from distrl.stored.sweep_folder import Halving, SweepIndex, has_finished
from distrl.sweeps.costs.hours import Estimate, Stages, estimate, totals
from distrl.sweeps.costs.model import FRAMES_AN_EPISODE, Costs
from distrl.sweeps.costs.needs import describe_needs, describe_node, list_jobs
from distrl.sweeps.costs.pricing import costs_of
from distrl.sweeps.display import printable, shown_hours
from distrl.sweeps.launchers import mps
from distrl.sweeps.launchers.cards import TAKING_TURNS
from distrl.sweeps.planning.halving import outlook
from distrl.sweeps.planning.jobs import Job
from distrl.sweeps.planning.plan import Plan, plan_on_one_machine, shared_anew
from distrl.sweeps.request.dry_run_options import DryRun

_NOTABLE = 0.2  # SciPy is named if it takes this share of a job's cores, and of the wall hours.


def describe_lone_run(config: Config, options: DryRun) -> None:
    job = Job(str(config.run_dir), config.agent["name"], config)
    job.run.check_free()
    is_finished = has_finished(job.run, job.config.frames)
    say(f"run       {job.name}{': finished' * is_finished}")
    plan = None if is_finished else plan_on_one_machine([job], SweepIndex(), None, [], options.machine)
    describe_plan(plan, job.run.path.absolute(), options, Halving(), 1)


def describe_plan(plan: Plan | None, folder: Path, options: DryRun, halving: Halving, variants: int) -> None:
    if plan:
        costs, bases = costs_of(plan)
        if lacks_mps := plan.uses_mps and plan.is_here and plan.shares_gpus and not mps.is_available():
            plan = plan._replace(uses_mps=False)
        stages = [list(outlook(halving, job, variants)) for job in plan.jobs]
        estimates = estimate(plan, costs, stages)
        if plan.machine and not plan.is_here:
            say("machine   another one, which is like this one in whatever no machine.* key says")
        list_jobs(plan, [one and one.hours(one.whole) for one in estimates], options.lists_every_job)
        describe_needs(plan, folder)
        if not plan.machine:
            describe_node(plan, options.machine)
        known = list(filter(None, estimates))
        _describe_hours(plan, known, halving)
        if any(job.config.eval.episodes for job in plan.jobs):
            bases.append(f"evaluation episodes of at most {FRAMES_AN_EPISODE:,} frames")
        say("based on  " + "\n          ".join(map(printable, bases)))
        if lacks_mps:
            notice(f"{mps.CONTROL} is not on the PATH, so {TAKING_TURNS}. The hours allow for that")
        if any(one.whole.solver > _NOTABLE * one.whole.cores for one in known):
            _notice_scipy(plan, totals(plan, known).wall, costs, stages)
        if not plan.machine and not plan.shares_gpus:
            _notice_idle_cards(known)
        if misfit := plan.misfit():
            sharing = ". Fewer launcher.jobs_per_task would leave each more" * (plan.in_task > 1)
            notice(printable(misfit) + sharing)
    say("This was a dry run: nothing was started or written.")


def _describe_hours(plan: Plan, known: list[Estimate], halving: Halving) -> None:
    if not known:
        say("time      unknown")
        return
    whole = [one.hours(one.whole) for one in known]
    each = " to ".join(dict.fromkeys(map(shown_hours, (min(whole), max(whole)))))
    wall, gpu, cores, set_by = totals(plan, known)
    unknown = len(plan.jobs) - len(known)
    rest = f", without the {count(unknown, 'job')} of unknown cost" if unknown else ""
    say(f"time      about {each} hours a job, evaluation included")
    say(f"in all    about {shown_hours(wall)} wall hours, set by {set_by}{rest}")
    say(f"          {shown_hours(gpu)} GPU hours and {shown_hours(cores)} core hours")
    if halving.frames and sum(whole):
        saved = 1 - sum(one.hours(one.expected) for one in known) / sum(whole)
        say(f"halving   saves about {saved:.0%}, which those totals allow for.")
        say("          Variants that tie at a mark all go on, so it may save less.")


def _in_closed_form(config: Config) -> Config:
    imputation = replace(config.imputation, strategy="closed_form", workers=0)
    return replace(config, imputation=imputation, env=replace(config.env, threads="auto"))


def _notice_scipy(plan: Plan, wall: float, costs: list[Costs | None], stages: list[Stages]) -> None:
    closed = shared_anew(plan, [_in_closed_form(share.config) for share in plan.shares])
    estimates = estimate(closed, [its and its._replace(solver=0) for its in costs], stages)
    if (faster := totals(closed, list(filter(None, estimates))).wall) < (1 - _NOTABLE) * wall:
        more = "" if plan.machine else ". A higher launcher.cpus helps too"
        notice(
            f"SciPy sets the pace. With imputation=closed_form it would take about {shown_hours(faster)} "
            f"wall hours in place of {shown_hours(wall)}{more}"
        )


def _notice_idle_cards(known: list[Estimate]) -> None:
    busy = [one.whole.gpu * one.costs.crowding / one.hours(one.whole) for one in known if one.whole.gpu]
    if len(busy) > 1 and max(busy) < 0.5:
        notice(
            f"a job uses about {max(busy):.0%} of its GPU, and leaves the rest idle. Raise "
            "launcher.jobs_per_task, as far as a node's cores go, to save GPU hours"
        )
