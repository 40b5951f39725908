"""Booktabs tables with the best scores in bold. The file compiles alone, and works through \\input too."""

import re
import unicodedata
from collections.abc import Iterator

from distrl.scores.analysis.board import Board
from distrl.scores.tables.games import game_tables, paper_table
from distrl.scores.tables.notes import notes, warning_lines
from distrl.scores.tables.summaries import summary_tables
from distrl.scores.tables.table import Cell, ScoreTable
from distrl.scores.wording import one_line

_PAGE_CHARACTERS = 105
_PAGE_ROWS = 60

# LaTeX sets \@nodocument to \relax once a document has begun.
_OPENING = r"""% Compile this file, or \input it into a paper that has \usepackage{booktabs}.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\scoresbegin{}\def\scoresend{}
\else
  \documentclass{article}\usepackage[margin=15mm]{geometry}\usepackage{booktabs}
  \def\scoresbegin{\begin{document}}\def\scoresend{\end{document}}
\fi
\scoresbegin"""

_ESCAPES = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # After \\, a bracket or a star would be read as its argument.
    "*": "{*}",
    "−": "$-$",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_PDFLATEX_KNOWS = re.compile(r"[ -~À-ÏÑ-Ýß-ïñ-ýÿ°±µ–—‘’“”]")


def render_latex(board: Board) -> str:
    blocks = [_OPENING]
    blocks += [rf"\noindent {_escape(warning)}" for warning in warning_lines(board)]
    blocks += [block for table in summary_tables(board) for block in _tabulars(table)]
    blocks += [rf"{{\noindent\footnotesize {_escape(note)}\par}}" for note in notes(board)]
    blocks += [block for table in game_tables(board) for block in _tabulars(table)]
    return "\n\n".join([*blocks, r"\scoresend"]) + "\n"


def render_latex_table(board: Board) -> str:
    """One tabular, for the user to give a float and a caption. The warnings and notes are comments."""
    comments = [
        r"\input this into a table, in a paper that has \usepackage{booktabs}.",
        *board.warnings,
        *notes(board),
    ]
    lines = [r"{\footnotesize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{0.9}%"]
    lines += _tabular(paper_table(board))
    return "\n".join([*(f"% {one_line(comment)}" for comment in comments), *lines]) + "}\n"


def _tabulars(table: ScoreTable) -> Iterator[str]:
    for part in table.split(_PAGE_CHARACTERS, lambda heading: max(map(len, _heading_lines(heading)))):
        for start in range(0, len(part.rows), _PAGE_ROWS):
            lines = _tabular(part._replace(rows=part.rows[start : start + _PAGE_ROWS]))
            title = rf"{_escape(part.title)}\par\nopagebreak\smallskip"
            yield "\n".join([r"\begin{center}\footnotesize", title, *lines, r"\end{center}"])


def _tabular(table: ScoreTable) -> list[str]:
    rows = [" & ".join([_escape(label), *map(_cell, cells)]) + r" \\" for label, cells in table.rows]
    if table.footer:
        rows.insert(-table.footer, r"\midrule")
    return [
        rf"\begin{{tabular}}{{l{'r' * (len(table.headings) - 1)}}}",
        r"\toprule",
        " & ".join(map(_heading, table.headings)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _heading_lines(heading: str) -> list[str]:
    """A variant's settings go under its agent's name."""
    return re.split(r" (?=\(|vs )|(?<=,) ", heading)


def _heading(heading: str) -> str:
    lines = [_escape(line) for line in _heading_lines(heading)]
    return lines[0] if len(lines) == 1 else r"\shortstack[r]{" + r"\\".join(lines) + "}"


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{_escape(cell.text)}}}" if cell.best else _escape(cell.text)
    return re.sub(r"(?<!\w)-(?=\d)", "$-$", f"{text} {cell.interval}".rstrip())


def _escape(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", one_line(text))))


def _character(char: str) -> str:
    if char in _ESCAPES:
        return _ESCAPES[char]
    if char in _GREEK:
        letter = unicodedata.name(char).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{letter.capitalize() if char.isupper() else letter.lower()}$"
    # A character that its default fonts lack would stop pdflatex.
    return char if _PDFLATEX_KNOWS.match(char) else f"(U+{ord(char):04X})"
