"""Figures of the metrics that runs have logged, drawn as their scores are."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from distrl.errors import DistrlError, unknown_name
from distrl.scores.analysis.board import Board
from distrl.scores.columns import Column, ScoreCurve
from distrl.scores.report.curves import by_game
from distrl.scores.report.plot import Plot
from distrl.stored.metrics import read_metrics


def metric_curves(board: Board, metrics: Sequence[str], smoothing: int) -> Iterator[Plot]:
    folders = [run.folder for run in Column.pooled(board.columns).runs if run.folder and metrics]
    logged = {folder: read_metrics(folder) for folder in folders}
    known = {metric for its in logged.values() for metric in its}
    names: list[str] = []  # Those of the figures' files.
    for metric in dict.fromkeys(metrics):
        if not known:
            raise DistrlError("--metric needs runs with their tensorboard folders, and there are none here")
        if metric not in known:
            raise unknown_name("metric", metric, known)
        name = "metric_" + re.sub(r"[^a-z0-9]+", "_", metric.lower())[:100]
        names.append(f"{name}_{len(names) + 1}" if name in names else name)
        plot = Plot(board, names[-1], metric, f"Each curve is the logged value of {metric}.")
        plot.remark(f"Each point is the mean of the last {smoothing}.", smoothing > 1)

        points = {folder: its[metric] for folder, its in logged.items() if metric in its}
        parts = {}
        for column in plot.columns:
            if runs := [
                r._replace(curve=_curve(points[r.folder])) for r in column.runs if r.folder in points
            ]:
                parts[column] = replace(column, runs=runs)
        games = list(Column.pooled(parts.values()).scores)
        end = board.request.rule.budget(max(map(max, points.values())))
        yield by_game(plot, parts, games, end, smoothing, plot.wrapped(metric, 40))


def _curve(points: dict[int, float]) -> ScoreCurve:
    return ScoreCurve(np.array([*points]), np.array([*points.values()]))
