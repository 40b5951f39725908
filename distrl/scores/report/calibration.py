"""The figure of what `distrl evaluate --calibration` left in the run folders."""

from collections import defaultdict
from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from distrl.errors import DistrlError
from distrl.runs import Calibration
from distrl.scores.analysis.board import Board
from distrl.scores.columns import Column
from distrl.scores.report.figure import GREY, Plot, add_legend, drawn_columns, new_figure
from distrl.scores.report.style import Styles
from distrl.scores.wording import frame_count, listing


def calibration(board: Board, styles: Styles) -> Iterator[Plot]:
    measured, unreadable = _read(board)
    if not measured and not unreadable:
        return
    figure = new_figure(1.9)
    covering, spread, bias = figure.subplots(1, 3)
    for position, (column, runs) in enumerate(measured.items()):
        line = styles[column].line()
        for run in runs:
            covering.plot(
                run.levels, run.coverage, **line, markersize=0, linewidth=1.1 if len(runs) < 4 else 0.5
            )
            spread.plot(run.observed_spread, run.predicted_spread, **line, clip_on=False)
            bias.plot(position, run.bias, **line)
    covering.set(title="Coverage", xlabel="Predicted central interval", ylabel="Returns inside it")
    for axis in (covering.xaxis, covering.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    spread.set(title="Spread", xlabel="Observed standard deviation", ylabel="Predicted standard deviation")
    _draw_diagonal(covering, 1)
    _draw_diagonal(spread, 1.1 * max(spread.dataLim.x1, spread.dataLim.y1, 1e-6))
    bias.set(title="Bias of the mean", ylabel="Predicted mean minus return", xticks=[])
    bias.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    bias.margins(0.15)
    if measured:
        add_legend(figure, list(measured), styles)
    frames = sorted({run.frames for runs in measured.values() for run in runs})
    caption = (
        "Predicted distributions against the discounted, clipped returns that followed; true ones would lie "
        "on the dotted lines. Each line or dot is one run as it was measured, whatever the scoring rule."
    )
    if frames:
        caption += f" Measured after {listing([frame_count(count) for count in frames], 6)} frames."
    if unreadable:
        caption += f" Left out: {listing(unreadable, 3)}."
    data = [
        {"agent": column.name, "frames": run.frames, "level": level, "coverage": coverage}
        | {name: getattr(run, name) for name in ("observed_spread", "predicted_spread", "bias")}
        for column, runs in measured.items()
        for run in runs
        for level, coverage in zip(run.levels, run.coverage, strict=True)
    ]
    yield Plot("calibration", "Calibration", caption, figure, data)


def _read(board: Board) -> tuple[dict[Column, list[Calibration]], list[str]]:
    measured, unreadable = defaultdict(list), []
    for column in drawn_columns(board):
        for run in column.runs:
            try:
                if run.folder and (found := run.folder.read_calibration()):
                    measured[column].append(found)
            except DistrlError as error:
                unreadable.append(str(error))
    return measured, unreadable


def _draw_diagonal(axes: Axes, end: float) -> None:
    axes.plot([0, end], [0, end], color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, end), ylim=(0, end))
