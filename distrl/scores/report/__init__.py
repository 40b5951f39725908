"""One HTML page, and beside it each of its figures as PDF, PNG and CSV."""

import base64
from collections.abc import Collection, Sequence
from io import BytesIO
from itertools import chain
from pathlib import Path

import jinja2
import matplotlib.style

from distrl.scores.analysis.board import Board
from distrl.scores.formats.csv_rows import as_csv
from distrl.scores.report.calibration import calibration
from distrl.scores.report.curves import learning_curves, training_curves
from distrl.scores.report.improvement import improvements
from distrl.scores.report.metrics import metric_curves
from distrl.scores.report.plot import Plot
from distrl.scores.report.summaries import aggregates, profiles
from distrl.scores.tables import games, notes, summaries
from distrl.scores.tables.caveats import caveats
from distrl.system.outputs import OutputFolder

PAGE_FILE = "report.html"
_UNDRAWN = {  # Why a figure may be missing. Without either of the others, the last one needs no reason.
    "training_curves": "There are no curves: no run in the summary has two evaluations at known frames.",
    "aggregates": "There are no human-normalised figures, because no game has human and random baselines.",
    "learning_curves": "There is no curve of the IQM, which takes two evaluations of all an agent's games.",
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


def write_report(
    board: Board,
    out_dir: Path,
    smoothing: int = 1,
    inputs: Collection[Path] = (),
    metrics: Sequence[str] = (),
) -> Path:
    """It returns the page's path. `smoothing` is how many evaluations a point of a curve averages."""
    out, files = OutputFolder(out_dir, "report"), dict[str, bytes]()
    out.check_free([PAGE_FILE])  # Drawing takes a while.
    with matplotlib.style.context(Path(__file__).with_name("paper.mplstyle")):
        measured = list(metric_curves(board, metrics, smoothing))  # A wrong name is refused at once.
        curves = (draw(board, smoothing) for draw in (training_curves, learning_curves))
        others = (draw(board) for draw in (aggregates, profiles, improvements, calibration))
        figures = [_draw(plot, files) for plot in chain(*curves, measured, *others)]
    undrawn = [why for name, why in _UNDRAWN.items() if f"{name}.png" not in files]
    page = _TEMPLATES.get_template("page.html").render(
        board=board,
        figures=figures,
        undrawn=undrawn[:-1] or undrawn,
        caveats=caveats(board),
        games=games,
        notes=notes,
        summaries=summaries,
    )
    out.write(files | {PAGE_FILE: page.encode()}, tidy=True, inputs=inputs)
    return out_dir / PAGE_FILE


def _draw(plot: Plot, files: dict[str, bytes]) -> dict[str, str]:
    """It adds the plot's files, and returns what the page shows of it, with the PNG in base 64."""
    png, pdf = BytesIO(), BytesIO()
    plot.figure.savefig(png, format="png")
    plot.figure.set_layout_engine("none")  # Laying out 57 panels is slow, and once is enough.
    plot.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    data = as_csv(plot.data, plot.data.fillna("").to_dict("records"))
    contents = {"png": png.getvalue(), "pdf": pdf.getvalue(), "csv": data.encode()}
    files |= {f"{plot.name}.{suffix}": content for suffix, content in contents.items()}
    encoded = base64.b64encode(png.getvalue()).decode()
    return {"name": plot.name, "title": plot.title, "caption": plot.caption, "png": encoded}
