"""`distrl report`: an HTML page and figures for a paper."""

from collections.abc import Sequence
from pathlib import Path

from distrl.cli import command_parser
from distrl.cli.scores import SOURCE_HELP, add_scoring_options, print_warnings, request_from
from distrl.errors import DistrlError
from distrl.scores.analysis.board import build_board
from distrl.system.paths import from_home

_DETAILS = """Without --against, each agent is set beside its shipped scores under the same protocol.

examples:
  distrl report runs --out report
  distrl report runs --against rowland2019 --smooth 5 --out report"""


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("report", _DETAILS)
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write into")
    parser.add_argument(
        "--smooth",
        type=int,
        default=1,
        metavar="N",
        help="draw each point of a curve as the mean of the last N",
    )
    parser.add_argument(
        "--metric", action="append", default=[], metavar="NAME", help="also draw a metric, such as train/loss"
    )
    add_scoring_options(parser)
    options = parser.parse_intermixed_args(arguments)
    if options.out.is_file():
        raise DistrlError(f"--out takes a folder, and {options.out} is a file")
    if options.smooth < 1:
        raise DistrlError(f"--smooth takes a number of evaluations, 1 or more, not {options.smooth}")
    board = build_board(request_from(options, as_in_papers=True, finds_references=True))
    print_warnings(board)

    from distrl.scores.report import write_report  # Matplotlib is slow to import: --help does without.

    inputs = [from_home(source) for source in (*options.sources, options.against) if source]
    print(write_report(board, options.out, options.smooth, inputs, options.metric))
    return 0
