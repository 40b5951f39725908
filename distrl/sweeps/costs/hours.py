"""A plan's hours: each job's, the totals, and what sets the wall hours."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from distrl.errors import DistrlError
from distrl.sweeps.costs.model import Costs, Demand, demand
from distrl.sweeps.planning.jobs import Job
from distrl.sweeps.planning.plan import Plan, Share

Stages = list[tuple[int, float]]  # The frames at each stage's end, and the chance that a job trains in it.


class Estimate(NamedTuple):
    share: Share
    costs: Costs
    whole: Demand  # It needs this to reach its end.
    expected: Demand  # This allows for the chance that halving drops it.

    def hours(self, needs: Demand) -> float:
        """Returns how long the job takes over `needs`, on a machine that is full of its kind."""
        return max(needs.alone, needs.cores / self.share.cores, needs.gpu * self.share.on_one_device)


class Totals(NamedTuple):
    wall: float
    gpu: float
    cores: float
    set_by: str


def estimate(plan: Plan, costs: list[Costs | None], stages: list[Stages]) -> list[Estimate | None]:
    """Returns each job's estimate, or None if its costs are unknown."""
    jobs = zip(plan.jobs, plan.shares, costs, stages, strict=True)
    return [its and _estimate(job, share, its, ahead, plan.uses_mps) for job, share, its, ahead in jobs]


def _estimate(job: Job, share: Share, costs: Costs, stages: Stages, has_mps: bool) -> Estimate:
    done = 0
    with suppress(DistrlError):
        done = manifest.rounds * job.config.frames_per_round if (manifest := job.run.read_manifest()) else 0
    expected = reached = np.zeros(len(Demand._fields))
    for end, chance in stages:
        now = np.array(demand(share.config, costs, done, end, share.on_one_device, has_mps))
        expected, reached = expected + chance * (now - reached), now
    return Estimate(share, costs, Demand(*reached), Demand(*expected))


def totals(plan: Plan, estimates: list[Estimate]) -> Totals:
    jobs = [(one.expected, one.share) for one in estimates]
    # However few jobs the last round has, it lasts as long as one of them does alone.
    rounds = len(jobs) / plan.at_once
    in_turn = sum(needs.alone / share.at_once for needs, share in jobs) * math.ceil(rounds) / rounds
    bounds = {
        "the longest job": max(one.whole.alone for one in estimates),
        "the cores": sum(needs.cores / share.cores / share.at_once for needs, share in jobs),
        "the GPUs": sum(needs.gpu * share.on_one_device / share.at_once for needs, share in jobs),
    }
    if plan.limit:
        limit = "the cores" if plan.limit == "cores" else plan.limit
        bounds[limit] = max(bounds.get(limit, 0), in_turn)
    set_by = max(bounds, key=lambda name: round(bounds[name], 9))
    if plan.machine:
        gpu, cores = sum(needs.gpu for needs, _ in jobs), sum(needs.cores for needs, _ in jobs)
    else:  # A cluster charges for what a task asks for, used or not.
        hours = [one.hours(one.expected) for one in estimates]
        tasks = sum(max(hours[first:][: plan.in_task]) for first in range(0, len(hours), plan.in_task))
        gpu, cores = tasks * plan.gpus_a_task, tasks * plan.resources["cpus_per_task"]
    return Totals(bounds[set_by], gpu, cores, set_by)
