"""What the lab's figures share. They are built without pyplot, so they need no display."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9"]
TRUTH = "#555555"


def panels(
    rows: int, columns: int, title: str, height: float = 2.9, **sharing: Any
) -> tuple[Figure, NDArray[Any]]:
    """Returns a figure and its axes [rows, columns]."""
    figure = Figure(figsize=(max(3.4 * columns, 6), height * rows + 0.6), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots(rows, columns, squeeze=False, **sharing)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.2)
    return figure, axes


def legend_below(figure: Figure) -> None:
    """Draws one legend under all the panels, naming each label once."""
    handles: dict[str, Artist] = {}
    for panel in figure.axes:
        lines, labels = panel.get_legend_handles_labels()
        handles.update(zip(labels, lines, strict=True))
    figure.legend(
        handles.values(), handles.keys(), loc="outside lower center", ncols=len(handles), frameon=False
    )


def standard_error(samples: pd.Series) -> float:
    """Returns the standard error of the mean, or 0 for a single sample."""
    return float(stats.sem(samples)) if len(samples) > 1 else 0.0


def half_interval(samples: pd.Series) -> float:
    """Returns half the width of Student's 95% interval for the mean."""
    return float(stats.t.ppf(0.975, max(len(samples) - 1, 1))) * standard_error(samples)


def with_interval(samples: pd.Series, spec: str) -> str:
    """Returns the mean in format `spec`, and its 95% interval if there are several samples."""
    interval = f" ± {half_interval(samples):{spec.lstrip('+')}}" if len(samples) > 1 else ""
    return f"{samples.mean():{spec}}{interval}"


def plot_mean(
    panel: Axes,
    table: pd.DataFrame,
    x: str,
    y: str,
    colour: str,
    band: Callable[[pd.Series], float] = half_interval,
    **style: Any,
) -> None:
    """Plots the mean of `y` over the rows at each `x`, within ± `band` of those rows."""
    samples = table.groupby(x)[y]
    means, half = samples.mean(), samples.agg(band)
    panel.plot(means, color=colour, **style)
    panel.fill_between(means.index, means - half, means + half, color=colour, alpha=0.15, linewidth=0)
