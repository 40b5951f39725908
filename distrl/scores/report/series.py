"""Runs' evaluations as one table, and what is drawn of it: a `value`, a `low` and a `high` by frames."""

import numpy as np
import pandas as pd

from distrl.scores.analysis.statistics import bootstrap, interquartile_mean
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Run

_MOST_POINTS = 400
_MOST_BOOTSTRAPPED_POINTS = 25  # The interval's ends are interpolated between them.


def evaluations(runs: list[Run], last_frames: float, smoothing: int) -> pd.DataFrame:
    """It has a row a run, named by its game, and a column a point. A run that is not that far has NaN."""
    curves = [run.curve for run in runs if run.curve]
    frames = np.unique(np.concatenate([curve.frames for curve in curves]))
    frames = _evenly(frames[frames <= last_frames], _MOST_POINTS)
    smoothed = ((at, pd.Series(returns).rolling(smoothing, 1).mean()) for at, returns in curves)
    values = [np.interp(frames, *curve, left=np.nan, right=np.nan) for curve in smoothed]
    return pd.DataFrame(np.array(values), [run.game for run in runs], frames)


def over_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """It is the mean of the seeds that got to each point, between the lowest and the highest."""
    low, high = (table.min(), table.max()) if len(table) > 1 else (np.nan, np.nan)
    return pd.DataFrame({"value": table.mean(), "low": low, "high": high})


def over_games(table: pd.DataFrame, baselines: Baselines) -> dict[str, pd.DataFrame]:
    """It gives the human-normalised IQM, median and mean, at the frames that every game has reached."""
    percents = table.apply(lambda run: baselines.percent(run.name, run), axis=1)
    means = percents.groupby(level=0).mean().dropna(axis=1)  # [games, points]
    iqm = pd.Series({at: interquartile_mean(percents[at].dropna().to_numpy()) for at in means}, dtype=float)
    margins = pd.Series(np.nan, means.columns)
    for at in _evenly(means.columns, _MOST_BOOTSTRAPPED_POINTS):
        games = [seeds.to_numpy() for _, seeds in percents[at].dropna().groupby(level=0)]
        margins[at] = bootstrap(interquartile_mean, games)[1]
    margins = margins.interpolate("index", limit_area="inside")
    others = {name: means.agg(name).to_frame("value").assign(low=np.nan) for name in ("median", "mean")}
    return {"iqm": pd.DataFrame({"value": iqm, "low": iqm - margins, "high": iqm + margins})} | others


def _evenly(values: np.ndarray, most: int) -> np.ndarray:
    return values[np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)]
