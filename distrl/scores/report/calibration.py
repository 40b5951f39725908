"""The figure of what `distrl evaluate --calibration` left in the run folders."""

from collections.abc import Iterator

import pandas as pd

from distrl.errors import DistrlError
from distrl.scores.analysis.board import Board
from distrl.scores.report.plot import GUIDE, Plot
from distrl.scores.wording import frame_count, listing

_CAPTION = (
    "It sets predicted distributions against the discounted, clipped returns that followed; true ones would "
    "lie on the grey lines. Each line or dot is one run as it was measured, whatever the scoring rule."
)


def calibration(board: Board) -> Iterator[Plot]:
    plot, unreadable, frames = Plot(board, "calibration", "Calibration", _CAPTION), [], []
    covering, spread, bias = plot.figure.subplots(1, 3)
    for column, folder in ((c, run.folder) for c in plot.columns for run in c.runs if run.folder):
        try:
            if not (run := folder.read_calibration()):
                continue
        except DistrlError as error:
            unreadable.append(str(error))
            continue
        line = plot.legend[column.label] = plot.styles[column].line()
        covering.plot(run.levels, run.coverage, **line, markersize=0, lw=0.8)
        spread.plot(run.observed_spread, run.predicted_spread, **line, clip_on=False)
        bias.plot(len(plot.legend) - 1, run.bias, **line)
        frames.append(run.frames)
        points = pd.DataFrame({"level": run.levels, "coverage": run.coverage})
        names = ("frames", "observed_spread", "predicted_spread", "bias")
        plot.add_data(points, agent=column.name, **{name: getattr(run, name) for name in names})
    covering.set(title="Coverage", xlabel="Predicted central interval", ylabel="Share of returns inside it")
    spread.set(title="Spread", xlabel="Observed standard deviation", ylabel="Predicted standard deviation")
    for axes, end in ((covering, 1), (spread, 1.1 * max(spread.dataLim.x1, spread.dataLim.y1, 1e-6))):
        axes.plot([0, end], [0, end], **GUIDE)
        axes.set(xlim=(0, end), ylim=(0, end))
    bias.set(title="Bias of the mean", ylabel="Predicted mean minus return", xticks=[], xmargin=0.15)
    bias.axhline(0, **GUIDE)
    plot.remark(f"They were measured after {listing(map(frame_count, sorted(frames)), 6)} frames.", frames)
    plot.remark(f"Some are left out: {listing(unreadable, 3)}.", unreadable)
    if frames or unreadable:
        yield plot.with_legend()
