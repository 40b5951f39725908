"""Runs' evaluations, brought to common frames and summed up over seeds and games."""

from typing import NamedTuple

import numpy as np

from distrl.scores.analysis.statistics import interquartile_mean, iqm_estimate
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column, Run, ScoreCurve

_MOST_POINTS = 400
_MOST_BOOTSTRAPPED_POINTS = 25  # The interval's ends are interpolated between them.


class Series(NamedTuple):
    frames: np.ndarray  # [points]
    values: np.ndarray  # [points]
    bounds: np.ndarray | None = None  # [2, points]


class CurveView(NamedTuple):
    last_frames: float  # Later evaluations are left out.
    smoothing: int = 1  # Each point is the mean of this many evaluations, up to its own.

    def curves(self, runs: list[Run]) -> list[ScoreCurve]:
        found = []
        for frames, returns in (run.curve for run in runs if run.curve):
            if shown := int(np.searchsorted(frames, self.last_frames, "right")):
                window = np.ones(min(self.smoothing, shown))
                sums, counts = (np.convolve(each, window)[:shown] for each in (returns, np.ones(shown)))
                found.append(ScoreCurve(frames[:shown], sums / counts))
        return found


def game_series(runs: list[Run], view: CurveView) -> Series | None:
    """The mean over the seeds that got to each point, between the lowest and the highest."""
    if not (curves := view.curves(runs)):
        return None
    frames = _common_frames([curve.frames for curve in curves])
    returns = _at(frames, curves)
    bounds = np.stack([np.nanmin(returns, axis=0), np.nanmax(returns, axis=0)])
    return Series(frames, np.nanmean(returns, axis=0), bounds if len(curves) > 1 else None)


def aggregate_series(column: Column, view: CurveView, baselines: Baselines) -> dict[str, Series]:
    """Human-normalised `iqm`, `median` and `mean`, at the frames that every game has reached."""
    games = {game: view.curves(runs) for game, runs in column.runs_by_game.items() if game in baselines}
    if not games or not all(games.values()):
        return {}
    frames = _common_frames([curve.frames for curves in games.values() for curve in curves])
    by_game = [baselines.normalise(game, _at(frames, curves)) for game, curves in games.items()]
    is_reached = np.all([np.isfinite(seeds).any(axis=0) for seeds in by_game], axis=0)
    if not is_reached.any():
        return {}
    frames, by_game = frames[is_reached], [seeds[:, is_reached] for seeds in by_game]
    means = np.stack([np.nanmean(seeds, axis=0) for seeds in by_game])
    return {
        "iqm": _iqm_series(frames, by_game),
        "median": Series(frames, np.median(means, axis=0)),
        "mean": Series(frames, means.mean(axis=0)),
    }


def _iqm_series(frames: np.ndarray, by_game: list[np.ndarray]) -> Series:
    """`by_game` holds [seeds, points] scores, which are NaN where a seed has not got that far."""
    points = [[seeds[np.isfinite(seeds[:, i]), i] for seeds in by_game] for i in range(len(frames))]
    values = np.array([interquartile_mean(games) for games in points])
    if max(map(len, by_game)) == 1:
        return Series(frames, values)
    picked = _evenly(np.arange(len(frames)), _MOST_BOOTSTRAPPED_POINTS)
    ends = np.array([iqm_estimate(points[i]).interval or (values[i], values[i]) for i in picked]).T
    margins = [np.interp(frames, frames[picked], end - values[picked]) for end in ends]
    return Series(frames, values, values + np.stack(margins))


def _common_frames(schedules: list[np.ndarray]) -> np.ndarray:
    return _evenly(np.unique(np.concatenate(schedules)), _MOST_POINTS)


def _evenly(values: np.ndarray, most: int) -> np.ndarray:
    return values[np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)]


def _at(frames: np.ndarray, curves: list[ScoreCurve]) -> np.ndarray:
    return np.stack([np.interp(frames, *curve, left=np.nan, right=np.nan) for curve in curves])
