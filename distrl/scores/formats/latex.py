"""Booktabs tables with the best scores in bold. The file compiles alone, and works through \\input too."""

import re
import unicodedata
from collections.abc import Iterator

from distrl.scores.analysis.board import Board
from distrl.scores.choice import Choice
from distrl.scores.tables.caveats import caveats
from distrl.scores.tables.games import game_tables, paper_table
from distrl.scores.tables.notes import notes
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

_NAMED = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_ESCAPES = {char: f"\\{char}" for char in "&%$#_{}"}
_ESCAPES |= {char: rf"\text{name}{{}}" for char, name in _NAMED.items()}
# After \\, a bracket or a star would be read as its argument.
_ESCAPES |= {'"': "''", "`": r"\textasciigrave{}", "[": "{[}", "*": "{*}", "−": r"\ensuremath{-}"}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_PDFLATEX_KNOWS = re.compile(r"[ -~À-ÏÑ-Ýß-ïñ-ýÿ°±µ–—‘’“”]")


def render_latex(board: Board) -> str:
    choice = board.request.choice
    blocks = [_OPENING, *(rf"\noindent {_escape(str(each), choice)}" for each in caveats(board))]
    blocks += [block for table in summary_tables(board) for block in _tabulars(table, choice)]
    blocks += [rf"{{\noindent\footnotesize {_escape(note, choice)}\par}}" for note in notes(board)]
    blocks += [block for table in game_tables(board) for block in _tabulars(table, choice)]
    return "\n\n".join([*blocks, r"\scoresend"]) + "\n"


def render_latex_table(board: Board) -> str:
    """It is one tabular, for the user to give a float and a caption. The warnings and notes are comments."""
    comments = [r"\input this into a table, in a paper that has \usepackage{booktabs}.", *caveats(board)]
    comments += ["After ± is the standard deviation over seeds."] * board.request.spread + notes(board)
    lines = [f"% {one_line(str(comment))}" for comment in comments]
    lines.append(r"{\footnotesize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{0.9}%")
    return "\n".join(lines + _tabular(paper_table(board), board.request.choice)) + "}\n"


def _tabulars(table: ScoreTable, choice: Choice) -> Iterator[str]:
    for part in table.split(_PAGE_CHARACTERS, lambda heading: _heading_lines(heading, choice)):
        for start in range(0, len(part.rows), _PAGE_ROWS):
            lines = _tabular(part._replace(rows=part.rows[start : start + _PAGE_ROWS]), choice)
            title = rf"{_escape(part.title, choice)}\par\nopagebreak\smallskip"
            yield "\n".join([r"\begin{center}\footnotesize", title, *lines, r"\end{center}"])
    if table.note:
        yield rf"{{\noindent\footnotesize {_escape(table.note, choice)}\par}}"


def _tabular(table: ScoreTable, choice: Choice) -> list[str]:
    def heading(text: str) -> str:
        lines = [_escape(line, choice) for line in _heading_lines(text, choice)]
        return lines[0] if len(lines) == 1 else r"\shortstack[r]{" + r"\\".join(lines) + "}"

    def cell(each: Cell) -> str:
        text = rf"\textbf{{{_escape(each.text, choice)}}}" if each.best else _escape(each.text, choice)
        return re.sub(r"(?<!\w)-(?=\d)", "$-$", f"{text} {each.interval}".rstrip())

    rows = [" & ".join([_escape(label, choice), *map(cell, cells)]) + r" \\" for label, cells in table.rows]
    if table.footer:
        rows.insert(-table.footer, r"\midrule")
    top = [rf"\begin{{tabular}}{{l{'r' * (len(table.headings) - 1)}}}", r"\toprule"]
    top += [" & ".join(map(heading, table.headings)) + r" \\", r"\midrule"]
    return [*top, *rows, r"\bottomrule", r"\end{tabular}"]


def _heading_lines(heading: str, choice: Choice) -> list[str]:
    """A variant's settings go under its agent's name. No line ends within maths."""
    parts, breaks = choice.split_maths(one_line(heading)), re.compile(r" (?=\(|vs |at )|(?<=,) ")
    return "".join(part if is_maths else breaks.sub("\n", part) for part, is_maths in parts).split("\n")


def _escape(text: str, choice: Choice) -> str:
    return "".join(
        char if is_maths and char.isascii() else _character(char)
        for part, is_maths in choice.split_maths(unicodedata.normalize("NFC", one_line(text)))
        for char in part
    ).replace("--", "-{}-")  # Or an option's two hyphens would be set as a dash.


def _character(char: str) -> str:
    if char in _GREEK:
        letter = unicodedata.name(char).split()[-1].replace("LAMDA", "LAMBDA")
        return rf"\ensuremath{{\{letter.capitalize() if char.isupper() else letter.lower()}}}"
    # A character that its default fonts lack would stop pdflatex.
    return _ESCAPES.get(char) or (char if _PDFLATEX_KNOWS.match(char) else f"(U+{ord(char):04X})")
