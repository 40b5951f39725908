"""The search for each lite agent's step size, and reading its result."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

import pandas as pd
from matplotlib.figure import Figure

from distrl.errors import DistrlError
from distrl.lab.experiments.keys import SearchSettings
from distrl.lab.experiments.lyle.lite_runs import METHODS, Problem, by_problem, learning_curve
from distrl.lab.harness.claims import Claim, listed
from distrl.lab.harness.plots import COLOURS, legend_below, panels
from distrl.lab.harness.workers import run_jobs

STORED = Path(__file__).with_name("step_sizes.csv")  # The search.csv of a default search.

# Rung r of the ladder is about 10^(r/2). Under SGD the first rung follows each loss's curvature, which
# relative to DQN-lite's is 4 for the CDF and about 4,000 for the PMF. It also grows with the features.
_FIRST_SGD_RUNGS = dict(zip(METHODS, (-5, -2, -6, -12), strict=True))
_FEATURES_OF_FIRST_RUNGS = 624
_FIRST_ADAM_RUNG = -5
_MOST_RUNGS = 8
_COLUMNS = {"game": str, "network": str, "order": int, "method": str, "step_size": float, "score": float}


def measure(settings: SearchSettings, runs: Path) -> dict[str, pd.DataFrame]:
    orders = {"CartPole-v1": settings.cartpole_order, "Acrobot-v1": settings.acrobot_order}
    problems = [
        Problem(game, network, orders[game] if network == "fourier" else 0)
        for network, game in product(settings.networks, settings.games)
    ]
    jobs = [partial(_search, settings, *pair, runs) for pair in product(problems, METHODS)]
    return {"search": pd.concat(run_jobs(jobs, settings.workers))}


def _search(settings: SearchSettings, problem: Problem, method: str, runs: Path) -> pd.DataFrame:
    def score(rung: int) -> float:
        seeds = range(settings.seed, settings.seed + settings.seeds)
        curves = [learning_curve(problem, method, _step_size(rung), settings, seed, runs) for seed in seeds]
        return fmean(score for curve in curves for score in curve.scores)

    scores = climb(score, _first_rung(problem, method))
    return pd.DataFrame(
        {**problem._asdict(), "method": method, "step_size": _step_size(rung), "score": scores[rung]}
        for rung in sorted(scores)
    )


def _first_rung(problem: Problem, method: str) -> int:
    if problem.network == "mlp":
        return _FIRST_ADAM_RUNG
    return _FIRST_SGD_RUNGS[method] - round(2 * math.log10(problem.features / _FEATURES_OF_FIRST_RUNGS))


def climb(score: Callable[[int], float], first: int) -> dict[int, float]:
    """Scores the first rung and its neighbours, then goes on outwards for as long as an end is the best."""
    scores = {rung: score(rung) for rung in (first, first - 1, first + 1)}
    while len(scores) < _MOST_RUNGS:
        best = max(scores, key=scores.__getitem__)  # A tie goes to the earlier, and so ends the search.
        untried = {best - 1, best + 1} - scores.keys()
        if not untried:
            break
        scores |= {rung: score(rung) for rung in untried}
    return scores


def _step_size(rung: int) -> float:
    return float(f"{3 if rung % 2 else 1}e{rung // 2}")


def read_search(path: Path) -> pd.DataFrame:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return pd.read_csv(file, usecols=[*_COLUMNS], converters=_COLUMNS, index_col=False)
    except ValueError:
        raise DistrlError(f"{path} is not a search.csv, with the columns {', '.join(_COLUMNS)}") from None


def best_step_size(search: pd.DataFrame, problem: Problem, method: str) -> float:
    """Returns the best step size. A smaller basis keeps it, as in the paper; a larger one scales it down."""
    tried = search[
        (search.game == problem.game) & (search.network == problem.network) & (search.method == method)
    ]
    if tried.empty:
        raise DistrlError(f"the step_sizes file has nothing for {method} on {problem}")
    best = _best(tried)
    searched = problem._replace(order=best["order"])
    return best["step_size"] * (searched.features / problem.features if problem.order > searched.order else 1)


def _best(tried: pd.DataFrame) -> pd.Series:
    """Returns the row with the best score, and the middle one if several tie."""
    winners = tried[tried.score == tried.score.max()]
    return winners.iloc[len(winners) // 2]


def draw(tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
    problems = by_problem(tables["search"])
    figure, (axes,) = panels(1, len(problems), "Mean evaluation score over a run, by step size")
    for panel, (problem, rows) in zip(axes, problems.items(), strict=True):
        for (method, tried), colour in zip(rows.groupby("method", sort=False), COLOURS, strict=False):
            panel.semilogx(tried.step_size, tried.score, ".-", color=colour, label=method)
            panel.plot(_best(tried)["step_size"], _best(tried)["score"], "o", color=colour)
        panel.set(title=str(problem), xlabel="step size")
    legend_below(figure)
    return {"search": figure}


def judge(tables: dict[str, pd.DataFrame]) -> list[Claim]:
    claims = []
    for problem, rows in by_problem(tables["search"]).items():
        methods = rows.groupby("method", sort=False)
        best = {method: _best(tried)["step_size"] for method, tried in methods}
        unclear = [
            method
            for method, tried in methods
            if _best(tried)["score"] in (tried.score.iloc[0], tried.score.iloc[-1])
        ]
        measured = (
            f"{listed(best, 'g')}; no clear peak for {', '.join(unclear)}."
            if unclear
            else f"{listed(best, 'g')}."
        )
        claims.append(
            Claim(f"{problem}: each method has a best step size.", measured, None if unclear else True)
        )
    return claims
