"""Rowland et al., Section 5.1 and Appendix E: learning statistics of the N-chain's returns.

Where the paper is silent, these are our choices: the levels are midpoints, a step is one transition of an
episode, the loss has no factor of ½, and Huber's κ is 1. The truth is 50,000 rollouts; the paper has 1,000.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import product

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor

from distrl.errors import DistrlError
from distrl.lab.experiments.keys import ChainSettings
from distrl.lab.harness.claims import Claim, listed
from distrl.lab.harness.plots import COLOURS, TRUTH, legend_below, panels, plot_mean
from distrl.lab.harness.workers import run_jobs
from distrl.lab.tabular import updates
from distrl.lab.tabular.distributions import wasserstein
from distrl.lab.tabular.examples import forward_policy, n_chain
from distrl.lab.tabular.mdp import START, Experience, sampled_returns, trajectories, true_values
from distrl.lab.tabular.sampled import sarsa
from distrl.maths.levels import midpoints
from distrl.maths.particles import equally_weighted

_STEPS_PER_STATE = 2_000  # The paper's 30,000 steps at N = 15.
_SNAPSHOTS = 50
_PUBLISHED_ERRORS = {"EDRL-Naive": 0.95, "Huber (SciPy)": 0.45, "Huber-Naive": 0.95}  # Read from its figures.


def measure(settings: ChainSettings) -> dict[str, pd.DataFrame]:
    counts = sorted({*settings.statistics, settings.shown})
    jobs = [
        partial(_learn_chain, settings, length, reward, count, method)
        for length, reward, count in product(sorted(settings.lengths), settings.goal_rewards, counts)
        for method in _methods(count, settings.kappa)
    ]
    parts = run_jobs(jobs, settings.workers)
    return {
        name: pd.DataFrame(row for part in parts for row in part[name]) for name in ("errors", "statistics")
    }


def _methods(count: int, kappa: float | None) -> dict[str, updates.Rule]:
    taus = midpoints(count)
    if kappa is None:
        return {
            "EDRL (SciPy)": updates.ScipyExpectiles(taus),
            "EDRL (closed form)": updates.ClosedFormExpectiles(taus),
            "EDRL-Naive": updates.NaiveExpectiles(taus),
        }
    return {
        "Huber (SciPy)": updates.ImputedHuberQuantiles(taus, kappa),
        "Huber-Naive": updates.Quantiles(taus, kappa),
    }


def _learn_chain(
    settings: ChainSettings, length: int, reward: str, count: int, method: str
) -> dict[str, list[dict]]:
    rule = _methods(count, settings.kappa)[method]
    steps = settings.steps or _STEPS_PER_STATE * length
    experience, returns, value = _sample(
        length, reward, settings.seeds, steps, settings.rollouts, settings.seed
    )
    history = sarsa(rule, experience, settings.step_size)
    labels = {"goal_reward": reward, "length": length, "statistics": count, "method": method}

    errors, truth = [], rule.statistics_of(equally_weighted(returns[START]))
    for run in range(settings.seeds):
        learnt = _late_snapshots(history[run], experience.state[run], START)
        imputed = rule.impute(learnt)
        distances = wasserstein(imputed, equally_weighted(returns[START].expand(len(learnt), -1)))
        measured = {
            "error": (learnt - truth).abs().mean().item(),
            "wasserstein": distances.mean().item(),
            "learnt_value": rule.mean(learnt).mean().item(),
        }
        errors.append({**labels, "run": run, **measured, "true_value": value})

    along = []
    if (length, count) == (max(settings.lengths), settings.shown):
        for state, state_returns in enumerate(returns):
            runs = zip(history, experience.state, strict=True)
            learnt = torch.cat([_late_snapshots(*run, state) for run in runs]).mean(0)
            truth = rule.statistics_of(equally_weighted(state_returns))
            for tau, estimate, true in torch.stack([midpoints(count), learnt, truth], -1).tolist():
                along.append({**labels, "state": state, "tau": tau, "learnt": estimate, "true": true})
    return {"errors": errors, "statistics": along}


@lru_cache(maxsize=1)
def _sample(
    length: int, reward: str, runs: int, steps: int, rollouts: int, seed: int
) -> tuple[Experience, Tensor, float]:
    """Returns the transitions [R, T] that every method learns from, true returns [S, rollouts], and V(x₀)."""
    chain, generator = n_chain(length, reward), torch.Generator().manual_seed(seed)
    policy = forward_policy(chain)
    experience = trajectories(chain, policy, runs, steps, generator)
    returns = sampled_returns(chain, policy, rollouts, generator).sort().values
    return experience, returns, true_values(chain, policy)[START, 0].item()


def _late_snapshots(history: Tensor, visited: Tensor, state: int) -> Tensor:
    """Returns a state's statistics at times over a run's last quarter: [T, K], [T] -> [snapshots, K].

    A constant step size never settles, so one final reading would be mostly luck.
    """
    start = len(visited) * 3 // 4
    late = history[start:][visited[start:] == state]
    if len(late) == 0:
        raise DistrlError(f"state {state} was not visited in a run's last quarter. Raise steps")
    return late[torch.linspace(0, len(late) - 1, _SNAPSHOTS).long()]


def draw(tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
    return {
        "statistics": _draw_along_chain(tables["statistics"]),
        "errors": _draw_errors(tables["errors"], "error", "Mean absolute error of the statistics at x0"),
        "wasserstein": _draw_errors(tables["errors"], "wasserstein", "1-Wasserstein distance at x0"),
    }


def _draw_along_chain(statistics: pd.DataFrame) -> Figure:
    rewards, methods = statistics.groupby("goal_reward", sort=False), statistics.method.unique()
    title = f"{statistics.statistics.iloc[0]} statistics along the {statistics.length.iloc[0]}-chain"
    figure, axes = panels(len(rewards), len(methods), title, sharex=True, sharey="row")
    for row, (reward, rows) in zip(axes, rewards, strict=True):
        for panel, method, colour in zip(row, methods, _colours(methods), strict=True):
            for _, level in rows[rows.method == method].groupby("tau"):
                panel.plot(level.state, level.true, "--", color=TRUTH, linewidth=0.8, label="true")
                panel.plot(level.state, level.learnt, color=colour, linewidth=1.3, label=method)
            panel.locator_params("x", integer=True)
        row[0].set_ylabel(f"return (goal reward: {reward})")
    for panel in axes[-1]:
        panel.set_xlabel("state")
    legend_below(figure)
    return figure


def _draw_errors(errors: pd.DataFrame, measurement: str, title: str) -> Figure:
    rewards = errors.groupby("goal_reward", sort=False)
    lengths, methods = errors.length.unique(), errors.method.unique()
    figure, axes = panels(len(rewards), len(lengths), title, 2.5, sharex=True, sharey=True)
    for row, (reward, rows) in zip(axes, rewards, strict=True):
        for panel, length in zip(row, lengths, strict=True):
            for method, colour in zip(methods, _colours(methods), strict=True):
                runs = rows[(rows.length == length) & (rows.method == method)]
                plot_mean(
                    panel, runs, "statistics", measurement, colour, label=method, marker="o", markersize=4
                )
            panel.set(title=f"N = {length}", xticks=errors.statistics.unique())
        row[0].set_ylabel(f"goal reward: {reward}")
    for panel in axes[-1]:
        panel.set_xlabel("statistics, K")
    axes[0, 0].set_ylim(bottom=0)
    legend_below(figure)
    return figure


def _colours(methods: Iterable[str]) -> list[str]:
    return [COLOURS[2 if _is_naive(method) else index] for index, method in enumerate(methods)]


def _is_naive(method: str) -> bool:
    return method.endswith("Naive")


def judge(tables: dict[str, pd.DataFrame]) -> list[Claim]:
    claims, statistics = [], tables["statistics"]
    for reward, errors in tables["errors"].groupby("goal_reward", sort=False):
        longest = errors[errors.length == errors.length.max()]
        found = [*_collapse(statistics[statistics.goal_reward == reward]), _imputation_helps(longest)]
        if "EDRL-Naive" in set(errors.method) and errors.statistics.nunique() > 1:
            found.append(_distance_falls(errors))
        if reward == "one":
            found += _matches_published(errors[(errors.length == 15) & (errors.statistics == 11)])
        claims += [claim._replace(paper=f"(goal reward: {reward}) {claim.paper}") for claim in found]
    return claims


def _collapse(statistics: pd.DataFrame) -> Iterator[Claim]:
    if statistics.statistics.iloc[0] > 1:
        kept = {
            method: float(np.ptp(rows.learnt) / np.ptp(rows.true))
            for method, rows in statistics[statistics.state == START].groupby("method", sort=False)
        }
        yield Claim(
            "backing up statistics as samples collapses them; imputation does not.",
            f"share of the true spread kept at x0, where under half is a collapse: {listed(kept, '.0%')}.",
            all((share < 0.5) == _is_naive(method) for method, share in kept.items()),
        )


def _imputation_helps(longest: pd.DataFrame) -> Claim:
    rows = longest[longest.statistics == longest.statistics.max()]
    error, distance = _by_method(rows, "error"), _by_method(rows, "wasserstein")
    return Claim(
        "with many statistics and a long chain, the naive rule is the worst by both measures.",
        f"at N = {rows.length.max()}, K = {rows.statistics.max()}, error: {listed(error)}; "
        f"distance: {listed(distance)}.",
        all(_is_naive(measured.idxmax()) for measured in (error, distance)),
    )


def _distance_falls(errors: pd.DataFrame) -> Claim:
    changes = {
        method: np.diff(rows.pivot_table("wasserstein", index="length", columns="statistics")).ravel()
        for method, rows in errors.groupby("method", sort=False)
        if not _is_naive(method)
    }
    counts = (f"{method} {(change < 0).sum()} of {len(change)}" for method, change in changes.items())
    return Claim(
        "under EDRL, more expectiles always lower the 1-Wasserstein distance.",
        f"steps up in K that lower it: {', '.join(counts)}.",
        all((change < 0).all() for change in changes.values()),
    )


def _matches_published(errors: pd.DataFrame) -> Iterator[Claim]:
    for method, error in _by_method(errors, "error").items():
        published = _PUBLISHED_ERRORS.get(method)
        if published is None:
            yield Claim(f"at N = 15, K = 11, {method} errs by under 0.1.", f"{error:.3f}.", error < 0.1)
        else:
            paper = f"at N = 15, K = 11, {method} errs by about {published}."
            yield Claim(
                paper, f"{error:.3f}, where within 25% counts as agreeing.", abs(error / published - 1) < 0.25
            )


def _by_method(errors: pd.DataFrame, measurement: str) -> pd.Series:
    return errors.groupby("method", sort=False)[measurement].mean()
