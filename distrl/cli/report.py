"""`distrl report`: an HTML page and figures for a paper."""

import sys
from collections.abc import Sequence
from pathlib import Path

from distrl.cli import command_parser
from distrl.cli.scores import SOURCE_HELP, add_scoring_options, board_from_options
from distrl.errors import DistrlError
from distrl.scores.wording import one_line

_DETAILS = """Without --against, each trained agent is set beside its own published scores, if it has any.

example:
  distrl report runs --against rowland2019 --out report"""


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("report", _DETAILS)
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write into")
    add_scoring_options(parser)
    options = parser.parse_intermixed_args(arguments)
    if options.out.is_file():
        raise DistrlError(f"--out takes a folder, and {options.out} is a file")
    board = board_from_options(options, against_papers_by_default=True)
    for warning in board.warnings:
        print(f"Warning: {one_line(warning)}", file=sys.stderr)

    from distrl.scores.report import write_report  # Matplotlib is slow to import: --help does without.

    print(write_report(board, options.out))
    return 0
