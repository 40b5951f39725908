"""`distrl report`: an HTML page and figures for a paper."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from distrl.cli import command_parser
from distrl.cli.scores import SOURCE_HELP, add_scoring_options, print_warnings, request_from
from distrl.errors import DistrlError

_DETAILS = """Without --against, each agent is set beside its shipped scores under the same protocol.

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
    board = replace(request_from(options, for_paper=True), finds_references=True).board()
    print_warnings(board)

    from distrl.scores.report import write_report  # Matplotlib is slow to import: --help does without.

    print(write_report(board, options.out))
    return 0
