"""Lyle et al., Figures 4 to 6: Q-learning against gradient steps on the CDF and on the PMF.

The paper leaves the rewards, the start and the settings open. In our MDPs the goal pays 1 and ends the
episode, and nothing else pays.
"""

from functools import partial

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from distrl.lab.experiments.keys import EpisodeSettings, GridworldSettings
from distrl.lab.experiments.lyle.q_learning import q_learning
from distrl.lab.harness.claims import Claim, listed
from distrl.lab.harness.plots import (
    COLOURS,
    TRUTH,
    half_interval,
    legend_below,
    panels,
    plot_mean,
    with_interval,
)
from distrl.lab.harness.workers import run_jobs
from distrl.lab.tabular.examples import gridworld, three_state
from distrl.lab.tabular.updates import CdfGradient, Expected, PmfGradient

_ROUNDING = 1e-9
_POINTS = 50


def measure(settings: EpisodeSettings) -> dict[str, pd.DataFrame]:
    if isinstance(settings, GridworldSettings):
        problem, mdp = "gridworld", gridworld(settings.size, settings.discount)
    else:
        problem, mdp = "3-state chain", three_state(settings.discount)
    support = torch.linspace(-1, 1, settings.atoms, dtype=torch.float64)
    methods = {"Q-learning": Expected(), "CDF": CdfGradient(support), "PMF": PmfGradient(support)}
    jobs = [partial(q_learning, rule, mdp, settings) for rule in methods.values()]
    played = dict(zip(methods, run_jobs(jobs, settings.workers), strict=True))

    episodes = pd.DataFrame(
        {"problem": problem, "method": method, "run": run, "episode": episode, "steps": steps}
        for method in methods
        for run, lengths in enumerate(played[method].episode_steps)
        for episode, steps in enumerate(lengths, 1)
    )
    # Among the actions that reach a goal, this takes the one that each run has learnt most about.
    reaches_goal = mdp.reward[..., 0] > 0
    masses = []
    for method in ("CDF", "PMF"):
        for run, table in enumerate(played[method].tables):
            predicted = max(table[reaches_goal], key=lambda masses: float(masses @ support))
            for atom, mass in zip(support.tolist(), predicted.tolist(), strict=True):
                masses.append({"method": method, "run": run, "atom": atom, "mass": mass})
    return {"episodes": episodes, "masses": pd.DataFrame(masses)}


def draw(tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
    episodes, masses = tables["episodes"], tables["masses"]
    figure, ((curves, totals, prediction),) = panels(1, 3, f"Lyle et al.'s {episodes.problem.iloc[0]}")
    styles = {"Q-learning": (TRUTH, 3.0), "CDF": (COLOURS[5], 1.2), "PMF": (COLOURS[2], 1.2)}
    for method, (colour, width) in styles.items():
        binned = _binned(episodes[episodes.method == method])
        plot_mean(curves, binned, "episode", "steps", colour, label=method, linewidth=width)
    curves.set(xlabel="episode", ylabel="steps", title="Steps to goal (95% interval)")

    baseline = _mean_steps(episodes, "Q-learning")
    totals.axline((baseline.mean(), baseline.mean()), slope=1, color=TRUTH, linewidth=0.8)
    for method, offset in [("CDF", -0.2), ("PMF", 0.2)]:
        colour = styles[method][0]
        totals.scatter(baseline, _mean_steps(episodes, method), s=16, color=colour)
        first = masses[(masses.method == method) & (masses.run == 0)]
        atoms = first.atom.to_numpy()
        spacing = atoms[1] - atoms[0]
        prediction.bar(atoms + offset * spacing, first.mass, 0.4 * spacing, color=colour)
    totals.set(xlabel="Q-learning", ylabel="CDF or PMF", title="Mean steps, a point a seed")
    prediction.set(xlabel="return", ylabel="mass", title="Prediction beside the goal")
    legend_below(figure)
    return {"episodes": figure}


def _binned(episodes: pd.DataFrame) -> pd.DataFrame:
    """Returns each run's mean steps over groups of episodes, since single ones are too noisy to read."""
    numbers = episodes.episode.unique()
    groups = np.array_split(numbers, min(_POINTS, len(numbers)))
    last_of_group = episodes.episode.map({number: group[-1] for group in groups for number in group})
    return episodes.groupby(["run", last_of_group]).steps.mean().reset_index()


def judge(tables: dict[str, pd.DataFrame]) -> list[Claim]:
    episodes = tables["episodes"]
    steps = episodes.pivot(index=["run", "episode"], columns="method", values="steps")
    same = steps["CDF"] == steps["Q-learning"]
    identical = Claim(
        "with the same seed, CDF updates play exactly as Q-learning does.",
        f"{same.sum()} of {len(same)} episodes have the same length.",
        bool(same.all()),
    )
    if episodes.problem.iloc[0] == "gridworld":
        return [identical, _pmf_only_differs(episodes)]
    return [identical, _pmf_ends_worse(episodes), _only_cdf_is_proper(tables["masses"])]


def _pmf_only_differs(episodes: pd.DataFrame) -> Claim:
    baseline = _mean_steps(episodes, "Q-learning")
    excess = _mean_steps(episodes, "PMF") - baseline
    return Claim(
        "PMF updates are better on some seeds and worse on others, and not significantly worse.",
        f"better on {(excess < 0).sum()} seeds and worse on {(excess > 0).sum()}; "
        f"{with_interval(excess, '+.1f')} steps an episode against Q-learning's {baseline.mean():.1f}.",
        _if_several(excess, excess.min() < 0 < excess.max() and excess.mean() <= half_interval(excess)),
    )


def _pmf_ends_worse(episodes: pd.DataFrame) -> Claim:
    late = episodes[episodes.episode > episodes.episode.max() / 2]
    baseline = _mean_steps(late, "Q-learning")
    excess = _mean_steps(late, "PMF") - baseline
    return Claim(
        "as training goes on, PMF updates take worse paths more often.",
        f"in the second half, {with_interval(excess, '+.3f')} steps an episode against "
        f"Q-learning's {baseline.mean():.3f}.",
        _if_several(excess, excess.mean() > half_interval(excess)),
    )


def _if_several(seeds: pd.Series, holds: bool) -> bool | None:
    """Returns the verdict, or None if there is only one seed, which settles nothing."""
    return bool(holds) if len(seeds) > 1 else None


def _only_cdf_is_proper(masses: pd.DataFrame) -> Claim:
    least, off_total = {}, {}
    for method, rows in masses.groupby("method"):
        least[method] = rows.mass.min(skipna=False)
        off_total[method] = max(abs(run.mass.sum(skipna=False) - 1) for _, run in rows.groupby("run"))
    return Claim(
        "PMF predictions have negative masses that do not sum to 1; CDF predictions are distributions.",
        f"least mass: {listed(least, '.2g')}; largest |total − 1|: {listed(off_total, '.2g')}.",
        max(-least["CDF"], off_total["CDF"]) < _ROUNDING < min(-least["PMF"], off_total["PMF"]),
    )


def _mean_steps(episodes: pd.DataFrame, method: str) -> pd.Series:
    """Returns mean steps an episode: [R]."""
    return episodes[episodes.method == method].groupby("run").steps.mean()
