"""Rowland et al., Figure 9: one backup, exactly and as each rule sees it.

SciPy's solver stalls short of a root here, and where it stalls varies a little between machines.
"""

import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor

from distrl.lab.experiments.keys import BackupSettings
from distrl.lab.harness.claims import Claim, listed
from distrl.lab.harness.plots import COLOURS, TRUTH, legend_below, panels
from distrl.lab.tabular import updates
from distrl.lab.tabular.distributions import wasserstein
from distrl.lab.tabular.mdp import MDP, START, Branch, uniform_policy
from distrl.lab.tabular.operators import distributional_backup
from distrl.maths.levels import midpoints
from distrl.maths.particles import Particles, equally_weighted, mean

_EXACT = "exact"
_BOUND = 4.0  # CDRL's support is ± this, which holds every target: 0.4 + 0.9 × 4 = 4.


def measure(settings: BackupSettings) -> dict[str, pd.DataFrame]:
    # The start leads to one of two states. Only it is backed up, so where they lead does not matter.
    branch = [[Branch(0.6, -0.4, 1), Branch(0.4, 0.4, 2)]]
    mdp = MDP.from_outcomes([branch] * 3, 0.9)
    levels = midpoints(100)
    bell, skewed = 0.5 * torch.special.ndtri(levels) - 1, -0.6 * torch.log1p(-levels)
    returns = equally_weighted(torch.stack([torch.zeros_like(levels), bell, skewed])[:, None])

    stages = {_EXACT: _stages(mdp, returns, None)}
    for method, rule in updates.compared(
        torch.linspace(-_BOUND, _BOUND, settings.statistics).double()
    ).items():
        stages[method] = _stages(mdp, returns, rule)
    particles = pd.DataFrame(
        {"method": method, "stage": stage, "value": value, "weight": weight}
        for method in stages
        for stage, (values, weights) in stages[method].items()
        for value, weight in zip(values.tolist(), weights.tolist(), strict=True)
    )
    results = {method: stages[method]["result"] for method in stages}
    errors = pd.DataFrame(
        {
            "method": method,
            "mean": mean(result).item(),
            "wasserstein": wasserstein(result, results[_EXACT]).item(),
        }
        for method, result in results.items()
    )
    return {"particles": particles, "errors": errors}


def _stages(mdp: MDP, returns: Particles, rule: updates.Rule | None) -> dict[str, Particles]:
    def represent(particles: Particles) -> Particles:
        return rule.impute(rule.statistics_of(particles)) if rule else particles

    def at(particles: Particles, state: int) -> Particles:
        return Particles(particles.values[state, 0], particles.weights[state, 0])

    imputed = represent(returns)
    target = at(distributional_backup(mdp, uniform_policy(mdp), imputed), START)
    return {"x1": at(imputed, 1), "x2": at(imputed, 2), "target": target, "result": represent(target)}


def draw(tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
    methods = tables["particles"].groupby("method", sort=False)
    exact = methods.get_group(_EXACT)
    figure, axes = panels(3, len(methods), "One backup, as CDFs", 1.9, sharex=True, sharey=True)
    figure.set_figwidth(13)
    rows = {"impute at x1, x2": ["x1", "x2"], "back up and mix": ["target"], "fit, and impute": ["result"]}
    colours = dict(zip(["x1", "x2", "target", "result"], COLOURS, strict=False))
    for column, (method, particles) in zip(axes.T, methods, strict=True):
        for panel, stages in zip(column, rows.values(), strict=True):
            for stage in stages:
                panel.step(*_cdf(exact, stage), where="post", color=TRUTH, linewidth=0.7, label=_EXACT)
                panel.step(*_cdf(particles, stage), where="post", color=colours[stage], label=stage)
        column[0].set_title(method)
        column[-1].set_xlabel("return")
    for panel, name in zip(axes[:, 0], rows, strict=True):
        panel.set_ylabel(name)
    legend_below(figure)
    return {"backup": figure}


def _cdf(particles: pd.DataFrame, stage: str) -> tuple[Tensor, Tensor]:
    pairs = sorted(particles.loc[particles.stage == stage, ["value", "weight"]].to_numpy().tolist())
    values, weights = torch.tensor([(-_BOUND, 0), *pairs, (_BOUND, 0)]).T
    return values, weights.cumsum(0)


def judge(tables: dict[str, pd.DataFrame]) -> list[Claim]:
    errors = tables["errors"].set_index("method")
    exact, others = errors.loc[_EXACT], errors.drop(_EXACT)
    drift, distances = abs(others["mean"] - exact["mean"]), others["wasserstein"]
    claim = Claim(
        "CDRL, on a support that holds every target, and EDRL keep the mean; QDRL does not.",
        f"error in the mean: {listed(drift, '.1e')}; 1-Wasserstein distance: {listed(distances)}.",
        max(drift["CDRL"], drift["EDRL (closed form)"]) < 1e-10 < drift["QDRL"],
    )
    return [claim]
