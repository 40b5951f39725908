"""Lyle et al., Section 4: the gap between the means of coupled learners, for each update rule."""

import math
from functools import partial

import pandas as pd
import torch
from matplotlib.figure import Figure

from distrl.lab.experiments.keys import CoupledSettings
from distrl.lab.harness.claims import Claim
from distrl.lab.harness.plots import COLOURS, TRUTH, panels
from distrl.lab.harness.workers import run_jobs
from distrl.lab.tabular.couplings import Coupling
from distrl.lab.tabular.examples import random_distributions, random_mdp

_EQUIVALENT = {
    "Prop. 2: exact operator": Coupling.exact_operator,
    "Prop. 3: projected operator": Coupling.projected_operator,
    "Cor. 1: optimality operator": Coupling.optimality_operator,
    "Prop. 4: exact mixture": Coupling.exact_mixture,
    "Prop. 5: projected mixture": Coupling.projected_mixture,
    "Prop. 6: CDF gradient": Coupling.cdf_gradient,
    "Prop. 8: linear CDF": Coupling.linear_cdf,
}
_RULES = {**_EQUIVALENT, "Prop. 7: PMF gradient": Coupling.pmf_gradient, "Prop. 9: softmax": Coupling.softmax}
_TOLERANCE = 1e-10
_LEAST_DRAWN = 1e-17  # A logarithmic axis has no place for a gap of 0.


def measure(settings: CoupledSettings) -> dict[str, pd.DataFrame]:
    jobs = [partial(_couple, settings, rule, run) for rule in _RULES for run in range(settings.seeds)]
    return {"gaps": pd.concat(run_jobs(jobs, settings.workers))}


def _couple(settings: CoupledSettings, rule: str, run: int) -> pd.DataFrame:
    generator = torch.Generator().manual_seed(settings.seed + run)
    mdp = random_mdp(settings.states, settings.actions, settings.discount, generator)
    bound = math.ceil(round(1 / (1 - settings.discount), 9))
    support = torch.arange(-bound, bound + 1, dtype=torch.float64)
    policy = random_distributions(mdp.shape, generator)
    gaps = _RULES[rule](Coupling(mdp, policy, support, settings.steps, settings.step_size, generator))
    return pd.DataFrame(
        {"rule": rule, "run": run, "step": step, "gap": gap} for step, gap in enumerate(gaps, 1)
    )


def draw(tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
    figure, axes = panels(3, 3, "Largest |E[Z] − Q| under coupled updates, a line an MDP", 2.1, sharey=True)
    for panel, (rule, rows) in zip(axes.flat, tables["gaps"].groupby("rule", sort=False), strict=True):
        colour = COLOURS[0 if rule in _EQUIVALENT else 2]
        for _, run in rows.groupby("run"):
            panel.semilogy(run.step, run.gap.clip(_LEAST_DRAWN), color=colour, linewidth=0.8)
        panel.axhline(_TOLERANCE, color=TRUTH, linestyle=":")
        panel.set_title(rule)
        panel.locator_params("x", integer=True, nbins=5)
    figure.supxlabel("updates")
    return {"gaps": figure}


def judge(tables: dict[str, pd.DataFrame]) -> list[Claim]:
    claims = []
    for rule, rows in tables["gaps"].groupby("rule", sort=False):
        gap, equivalent = rows.gap.max(skipna=False), rule in _EQUIVALENT  # A learner may overflow.
        paper = f"{rule} {'keeps' if equivalent else 'does not keep'} E[Z] = Q."
        measured = f"largest gap {gap:.1e} in up to {rows.step.max()} updates."
        claims.append(Claim(paper, measured, (gap < _TOLERANCE) == equivalent))
    return claims
