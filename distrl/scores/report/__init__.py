"""One self-contained HTML page, and its figures as PDF and PNG."""

import base64
from pathlib import Path

import jinja2
import matplotlib

from distrl.scores.analysis.board import Board
from distrl.scores.report.calibration import calibration
from distrl.scores.report.curves import learning_curves, training_curves
from distrl.scores.report.style import RC_PARAMS, Plot, assign_styles
from distrl.scores.report.summaries import aggregates, improvements, profiles
from distrl.scores.tables.games import game_tables
from distrl.scores.tables.notes import notes
from distrl.scores.tables.summaries import summary_tables

PAGE_FILE = "report.html"


def write_report(board: Board, out_dir: Path) -> Path:
    """Returns the page's path."""
    out_dir.mkdir(parents=True, exist_ok=True)
    styles = assign_styles(board)
    figures = []
    with matplotlib.rc_context(RC_PARAMS):
        for draw in (aggregates, learning_curves, profiles, improvements, training_curves, calibration):
            if plot := draw(board, styles):
                figures.append({"plot": plot, "png": _save(plot, out_dir)})
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = templates.get_template("page.html").render(
        board=board,
        styles=styles,
        summary_tables=summary_tables(board),
        game_tables=game_tables(board),
        notes=notes(board),
        figures=figures,
    )
    (out_dir / PAGE_FILE).write_text(page, encoding="utf-8")
    return out_dir / PAGE_FILE


def _save(plot: Plot, out_dir: Path) -> str:
    """Returns the PNG in base 64, for the page to embed."""
    png = out_dir / f"{plot.name}.png"
    plot.figure.savefig(png)
    plot.figure.set_layout_engine("none")  # Laying out 57 panels is slow, and once is enough.
    plot.figure.savefig(png.with_suffix(".pdf"), metadata={"CreationDate": None})
    return base64.b64encode(png.read_bytes()).decode()
