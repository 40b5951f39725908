"""Lyle et al., Figures 1 to 3: the lite agents on CartPole and Acrobot."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from distrl.lab.experiments.keys import FourierSettings, NetworkSettings
from distrl.lab.experiments.lyle.lite_runs import METHODS, Problem, by_problem, learning_curve
from distrl.lab.experiments.lyle.step_sizes import STORED, best_step_size, read_search
from distrl.lab.harness.claims import Claim
from distrl.lab.harness.plots import COLOURS, panels, plot_mean, standard_error, with_interval
from distrl.lab.harness.workers import run_jobs
from distrl.system.paths import from_home

DQN, C51, S51_CDF, S51_PMF = METHODS
_DASHES = ["-", "--", "-.", ":"]  # Curves often coincide, at a game's best or worst score.


def measure(settings: NetworkSettings, runs: Path) -> dict[str, pd.DataFrame]:
    if isinstance(settings, FourierSettings):
        orders = {"CartPole-v1": settings.cartpole_orders, "Acrobot-v1": settings.acrobot_orders}
        problems = [
            Problem(game, "fourier", order) for game in settings.games for order in sorted(orders[game])
        ]
    else:
        problems = [Problem(game, "mlp") for game in settings.games]
    search = read_search(from_home(settings.step_sizes or STORED))
    seeds = range(settings.seed, settings.seed + settings.seeds)
    jobs = [
        partial(_train, *pair, best_step_size(search, *pair), settings, seed, runs)
        for pair, seed in product(product(problems, METHODS), seeds)
    ]
    return {"curves": pd.concat(run_jobs(jobs, settings.workers))}


def _train(
    problem: Problem, method: str, step_size: float, size: NetworkSettings, seed: int, runs: Path
) -> pd.DataFrame:
    curve = learning_curve(problem, method, step_size, size, seed, runs)
    labels = {**problem._asdict(), "method": method, "step_size": step_size, "seed": seed}
    return pd.DataFrame({**labels, "diverged": curve.diverged, "step": curve.steps, "score": curve.scores})


def draw(tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
    problems = by_problem(tables["curves"])
    highest = _highest_orders(problems)
    figures = {"curves": _draw_curves(highest)}
    if lower := {problem: rows for problem, rows in problems.items() if problem not in highest}:
        figures["lower_orders"] = _draw_curves(lower)
    return figures


def _highest_orders(problems: dict[Problem, pd.DataFrame]) -> dict[Problem, pd.DataFrame]:
    return {
        problem: problems[problem] for problem in {problem.game: problem for problem in problems}.values()
    }


def _draw_curves(problems: dict[Problem, pd.DataFrame]) -> Figure:
    figure, (axes,) = panels(
        1, len(problems), "Evaluation score ± one standard error (step size in brackets)", 3.8
    )
    figure.set_figwidth(max(4.4 * len(problems), 6))
    for panel, (problem, rows) in zip(axes, problems.items(), strict=True):
        for method, colour, dashes in zip(METHODS, COLOURS, _DASHES, strict=False):
            runs = rows[rows.method == method]
            label = f"{method} ({runs.step_size.iloc[0]:.2g})"
            # With three seeds, the bands of 95% intervals would fill the panel.
            plot_mean(panel, runs, "step", "score", colour, standard_error, label=label, linestyle=dashes)
        panel.set(title=str(problem), xlabel="steps")
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False, fontsize="small")
    return figure


def judge(tables: dict[str, pd.DataFrame]) -> list[Claim]:
    problems = by_problem(tables["curves"])
    claims = []
    for problem, rows in problems.items():
        diverged = list(rows[rows.diverged].method.unique())
        note = f" Some runs diverged: {', '.join(diverged)}." if diverged else ""
        for paper, measured, holds in _claims(problem, rows, problem in _highest_orders(problems)):
            claims.append(Claim(f"{problem}: {paper}", measured + note, holds))
    return claims


def _claims(problem: Problem, rows: pd.DataFrame, highest: bool) -> Iterator[Claim]:
    scores = _by_seed(rows)
    if problem.network == "mlp":
        yield _ranks("C51 outperforms DQN.", scores, [C51], [DQN])
        yield _ranks("S51 falls short of C51.", scores, [C51], [S51_CDF, S51_PMF])
        last = _by_seed(rows[rows.step == rows.step.max()])
        # Seeds can show that two scores differ, but never that they are equal.
        differ = _exceeds(last[C51], last[DQN]) is not None
        yield Claim(
            "C51 and DQN end alike.", f"last score: {_listed(last, [C51, DQN])}.", False if differ else None
        )
    elif highest:
        yield _ranks("DQN learns more quickly than C51 and S51 (CDF).", scores, [DQN], [C51, S51_CDF])
        yield _ranks("S51 (PMF) underperforms.", scores, [DQN, C51, S51_CDF], [S51_PMF])
    else:
        yield _ranks(
            "with few features, distributional agents suffer more.", scores, [DQN], [C51, S51_CDF, S51_PMF]
        )


def _by_seed(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns each run's mean score, with a row a seed and a column a method."""
    return rows.pivot_table("score", index="seed", columns="method", aggfunc="mean")


def _ranks(paper: str, scores: pd.DataFrame, better: list[str], worse: list[str]) -> Claim:
    verdicts = {pair: _exceeds(scores[pair[0]], scores[pair[1]]) for pair in product(better, worse)}
    holds = False if False in verdicts.values() else None if None in verdicts.values() else True
    clear = [
        f"{a} {'>' if exceeds else '<'} {b}" for (a, b), exceeds in verdicts.items() if exceeds is not None
    ]
    measured = f"mean score over a run: {_listed(scores, better + worse)}"
    return Claim(paper, f"{measured}; significant: {', '.join(clear) or 'no difference'}.", holds)


def _exceeds(first: pd.Series, second: pd.Series) -> bool | None:
    """Tells if the first mean is the greater, or returns None if Welch's test at 5% cannot tell."""
    if len(first) < 2:
        return None
    summaries = [(samples.mean(), samples.std(ddof=1), len(samples)) for samples in (first, second)]
    test = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False)
    return bool(test.statistic > 0) if test.pvalue < 0.05 else None


def _listed(scores: pd.DataFrame, methods: list[str]) -> str:
    return ", ".join(f"{name} {with_interval(scores[name], '.0f')}" for name in methods)
