"""Rowland et al., Section 5.2: a choice that is lost by any rule that does not learn the mean.

The paper leaves the settings open. We use γ = 1, K = 3, α = 0.05, random actions, and a
support of [0, 1] for CDRL.
"""

from functools import partial

import pandas as pd
import torch
from matplotlib.figure import Figure

from distrl.lab.experiments.keys import FiveStateSettings
from distrl.lab.harness.claims import Claim
from distrl.lab.harness.plots import COLOURS, TRUTH, legend_below, panels, plot_mean
from distrl.lab.harness.workers import run_jobs
from distrl.lab.tabular import updates
from distrl.lab.tabular.examples import five_state
from distrl.lab.tabular.mdp import START, trajectories, true_values, uniform_policy
from distrl.lab.tabular.operators import iterate
from distrl.lab.tabular.sampled import sarsa

_POINTS = 40


def measure(settings: FiveStateSettings) -> dict[str, pd.DataFrame]:
    methods = updates.compared(torch.linspace(0, 1, settings.statistics, dtype=torch.float64))
    parts = run_jobs([partial(_learn, settings, *method) for method in methods.items()], settings.workers)
    return {name: pd.concat(part[name] for part in parts) for name in ("values", "fixed_points")}


def _learn(settings: FiveStateSettings, method: str, rule: updates.Rule) -> dict[str, pd.DataFrame]:
    mdp = five_state()
    # Only the first action matters, so the values of random play are the optimal values.
    policy = uniform_policy(mdp)
    exact = torch.stack([rule.mean(iterate(rule, mdp, policy, backups=2)), true_values(mdp, policy)], -1)
    fixed_points = pd.DataFrame(
        {"method": method, "action": action + 1, "value": value, "true_value": true}
        for action, (value, true) in enumerate(exact[START].tolist())
    )

    generator = torch.Generator().manual_seed(settings.seed)
    experience = trajectories(mdp, policy, settings.seeds, settings.steps, generator)
    means = rule.mean(sarsa(rule, experience, settings.step_size))
    values = []
    for window in torch.arange(settings.steps).tensor_split(_POINTS):
        for run in range(settings.seeds):
            for action in range(2):
                chosen = (experience.state[run, window] == START) & (experience.action[run, window] == action)
                if chosen.any():
                    labels = {"method": method, "run": run, "action": action + 1, "step": int(window[-1]) + 1}
                    values.append({**labels, "value": means[run, window][chosen].mean().item()})
    return {"values": pd.DataFrame(values), "fixed_points": fixed_points}


def draw(tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
    methods, fixed_points = tables["values"].groupby("method", sort=False), tables["fixed_points"]
    figure, (axes,) = panels(1, len(methods), "Values of the first choice (95% interval)", sharey=True)
    for panel, (method, rows) in zip(axes, methods, strict=True):
        points = fixed_points[fixed_points.method == method].itertuples()
        for exact, colour in zip(points, COLOURS[::2], strict=False):
            learnt = rows[rows.action == exact.action]
            plot_mean(panel, learnt, "step", "value", colour, label=f"learnt Q(a{exact.action})")
            panel.axhline(exact.true_value, color=colour, linestyle="--", label=f"true Q(a{exact.action})")
            panel.plot(rows.step.max(), exact.value, "o", color=colour, markeredgecolor=TRUTH, clip_on=False)
        panel.plot([], [], "o", color="white", markeredgecolor=TRUTH, label="fixed point")
        panel.set(title=method, xlabel="transitions", ylim=(0.4, 1.15))
    axes[0].set_ylabel("value")
    legend_below(figure)
    return {"values": figure}


def judge(tables: dict[str, pd.DataFrame]) -> list[Claim]:
    claims = []
    values, fixed_points = tables["values"], tables["fixed_points"]
    late = values[values.step > 0.75 * values.step.max()]
    for method, rows in late.groupby("method", sort=False):
        first, second = (rows[rows.action == action].value.mean() for action in (1, 2))
        exact = fixed_points[fixed_points.method == method].value.to_numpy()
        better = method.startswith("EDRL")
        claims.append(
            Claim(
                f"{method} chooses the {'better action, a1' if better else 'worse action, a2'}.",
                f"Q(a1), Q(a2) = {first:.3f}, {second:.3f} in the last quarter; "
                f"{exact[0]:.3f}, {exact[1]:.3f} at the fixed point.",
                (first > second) == (exact[0] > exact[1]) == better,
            )
        )
    return claims
