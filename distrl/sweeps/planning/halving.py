"""Successive halving: all variants train to a mark, and only the best of them go on to the next."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from distrl.errors import DistrlError
from distrl.scores.grouping import grouped
from distrl.scores.wording import count, frame_count, listing
from distrl.stored.sweep_folder import Halving
from distrl.sweeps.planning.jobs import Job


def check_can_rank(halving: Halving, jobs: list[Job]) -> None:
    variants = grouped(jobs, lambda job: job.variant)
    if len({frozenset(job.config.game for job in its) for its in variants.values()}) > 1:
        raise DistrlError("halving ranks variants on the same games, and these need different presets")
    if len(variants.keys() | halving.passes.keys()) < 2:
        raise DistrlError(
            "halving needs several variants to choose among: sweep a key, name variants, "
            "or set halving.frames=[]"
        )
    for variant, (job, *_) in variants.items():
        frames, period = job.config.frames, job.config.eval.every_frames
        for mark in halving.frames:
            if mark >= frames or mark % period:
                raise DistrlError(
                    f"halving.frames has {mark:,}, but {variant} needs a multiple of its "
                    f"eval.every_frames={period} that is below its frames={frames}"
                )
            if variant not in halving.passes and not job.config.schedule.updates_by(mark):
                raise DistrlError(
                    f"halving.frames has {mark:,}, where {variant} has learnt nothing yet: "
                    f"its learning starts after {job.config.schedule.start_frames:,} frames"
                )


def with_marks(halving: Halving, jobs: list[Job]) -> list[Job]:
    """Gives each job the first mark that its variant has not passed, if there is one."""
    ends = [*halving.frames, None]
    return [job._replace(until=ends[sum(halving.passes.get(job.variant, []))]) for job in jobs]


def decide(halving: Halving, jobs: list[Job]) -> Iterator[str]:
    """Enters each decision that is due in `halving`, and describes it.

    It waits for every job, so that timing plays no part. A decision stands once it is made, so a variant
    that is added later goes on if it ranks among the best, and displaces none of them.
    """
    field = grouped(jobs, lambda job: job.variant)
    for stage, mark in enumerate(halving.frames):
        if undecided := [variant for variant in field if len(halving.passes.get(variant, [])) == stage]:
            if not all(job.is_done() for job in with_marks(halving, jobs)):
                return
            places, kept = _places(field, mark), survivors(halving, len(field))
            best = [variant for variant, place in places.items() if place <= kept]
            for variant in undecided:
                halving.passes.setdefault(variant, []).append(variant in best)
            going_on = listing(variant for variant in undecided if variant in best) or "no new variant"
            tie = ", since those that tie at the cut all go on" * (len(best) > kept)
            among = count(len(field), "variant")
            yield f"at {frame_count(mark)} frames, of {among}, it keeps {going_on}{tie}"
        field = {variant: its for variant, its in field.items() if halving.passes[variant][stage]}


def survivors(halving: Halving, variants: int) -> int:
    return max(1, math.floor(halving.keep * variants + 0.5))


def outlook(halving: Halving, job: Job, variants: int) -> Iterator[tuple[int, float]]:
    """Yields the end of each stage, and the chance that the job trains in it, if all variants are alike."""
    passes, chance = halving.passes.get(job.variant, []), 1.0
    for stage, mark in enumerate(halving.frames):
        yield mark, chance
        kept = survivors(halving, variants)
        chance *= passes[stage] if stage < len(passes) else kept / variants
        variants = kept
    yield job.config.frames, chance


def mark_pruned(halving: Halving, job: Job) -> None:
    if halving.has_dropped(job.variant) and job.is_done():
        with suppress(DistrlError), job.run.locked():  # Someone may be continuing it.
            if (record := job.run.read_record()).status == "stopped":
                job.run.write_record(replace(record, status="pruned"))


def _places(field: dict[str, list[Job]], mark: int) -> dict[str, int]:
    """Ranks the evaluations at `mark` as a score table would. Equals share the better place."""
    from distrl.scores.analysis.ranking import rank  # A launcher with nothing to do does without NumPy.
    from distrl.scores.columns import Column, Origin, Run
    from distrl.scores.request import Request

    def scored(job: Job) -> Run:
        score = next(result.eval_return for result in job.run.read_results() if result.frames >= mark)
        return Run(job.config.game, str(job.config.seed), score)

    columns = [Column(name, "", Origin("runs", ()), [*map(scored, jobs)]) for name, jobs in field.items()]
    return {column.heading: place for column, place in rank(columns, Request([]))[0].places.items()}
