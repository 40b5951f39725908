"""One HTML page, and beside it each of its figures as PDF, PNG and CSV."""

import base64
from collections.abc import Collection
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from distrl.runs.outputs import OutputFolder
from distrl.scores.analysis.board import Board
from distrl.scores.formats.csv_rows import as_csv
from distrl.scores.report.calibration import calibration
from distrl.scores.report.curves import learning_curves, training_curves
from distrl.scores.report.figure import RC_PARAMS, SMALLEST_POINTS, WIDTH_INCHES, Plot
from distrl.scores.report.improvement import improvements
from distrl.scores.report.style import assign_styles
from distrl.scores.report.summaries import aggregates, profiles
from distrl.scores.tables.games import game_tables
from distrl.scores.tables.notes import notes
from distrl.scores.tables.summaries import pair_tables, placement_tables, ranking_tables, sweep_tables

PAGE_FILE = "report.html"


def write_report(board: Board, out_dir: Path, smoothing: int = 1, inputs: Collection[Path] = ()) -> Path:
    """Returns the page's path. `smoothing` is how many evaluations a point of a curve averages."""
    out, files = OutputFolder(out_dir, "report"), dict[str, bytes]()
    out.check_free([PAGE_FILE])  # Drawing takes a while.
    styles = assign_styles(board)
    with matplotlib.rc_context(RC_PARAMS):
        plots = chain(
            training_curves(board, styles, smoothing),
            learning_curves(board, styles, smoothing),
            *(draw(board, styles) for draw in (aggregates, profiles, improvements, calibration)),
        )
        figures = [_draw(plot, files) for plot in plots]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = templates.get_template("page.html").render(
        caveats=board.caveats,
        rankings=list(ranking_tables(board)),
        placements=list(placement_tables(board)),
        sweeps=list(sweep_tables(board)),
        figures=figures,
        pairs=list(pair_tables(board)),
        games=game_tables(board),
        notes=notes(board),
        inches=WIDTH_INCHES,
        points=SMALLEST_POINTS,
    )
    out.write(files | {PAGE_FILE: page.encode()}, tidy=True, inputs=inputs)
    return out_dir / PAGE_FILE


def _draw(plot: Plot, files: dict[str, bytes]) -> dict[str, Any]:
    """Adds its files, and returns what the page shows of it, with the PNG in base 64."""
    png, pdf = BytesIO(), BytesIO()
    plot.figure.savefig(png, format="png")
    plot.figure.set_layout_engine("none")  # Laying out 57 panels is slow, and once is enough.
    plot.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    fields = dict.fromkeys(field for row in plot.data for field in row)
    contents = {"png": png.getvalue(), "pdf": pdf.getvalue(), "csv": as_csv(fields, plot.data).encode()}
    files |= {f"{plot.name}.{suffix}": content for suffix, content in contents.items()}
    encoded = base64.b64encode(png.getvalue()).decode()
    return {"name": plot.name, "title": plot.title, "caption": plot.caption, "png": encoded}
