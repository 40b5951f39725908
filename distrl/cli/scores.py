"""`distrl scores`: score tables from runs, files of scores and papers."""

import argparse
import io
import json
import sys
from collections.abc import Sequence
from typing import Any

from distrl.cli import command_parser
from distrl.errors import DistrlError
from distrl.scores.analysis.board import Board, build_board
from distrl.scores.baselines import PINBALL_RANDOM_SCORES, Baselines
from distrl.scores.choice import Choice
from distrl.scores.formats import FORMATS
from distrl.scores.references.catalogue import shipped_scores
from distrl.scores.request import Request, parse_games
from distrl.scores.rules import ScoringRule
from distrl.scores.tables.caveats import caveats
from distrl.scores.wording import frame_count, one_line

SOURCE_HELP = "a folder of runs, a file (CSV, Markdown, .xlsx, JSON, .npz), or shipped scores such as dqn_zoo"

_EXAMPLES = """examples:
  distrl scores                                   list the shipped scores
  distrl scores dqn_zoo --frames 10M
  distrl scores runs --against dqn_zoo            is each agent where it should be by now?
  distrl scores runs rowland2019 --format tex-table --rename er_dqn=Ours
  distrl scores log.csv --columns agent=model,frames=step"""


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("scores", _EXAMPLES)
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument(
        "--format", choices=FORMATS, default="text", help="default: text. tex-table is one table for a paper"
    )
    parser.add_argument("--full", action="store_true", help="print every table, interval and note as text")
    parser.add_argument("--spread", action="store_true", help="give tex-table each game's standard deviation")
    add_scoring_options(parser)
    options = parser.parse_intermixed_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # A saved table must not depend on the locale.
    if options.sources:
        for_paper = options.format == "tex-table"
        if options.spread and not for_paper:
            raise DistrlError("--spread is for --format tex-table")
        request = request_from(options, as_in_papers=for_paper, full=options.full, spread=options.spread)
        board = build_board(request)
        sys.stdout.write(FORMATS[options.format](board))
        if for_paper:  # In the file they are comments, which nobody would see.
            print_warnings(board)
    elif options.against or options.format not in ("text", "json"):
        raise DistrlError(f"name a SOURCE to score: {SOURCE_HELP}")
    else:
        print(_list_tables(options.format))
    return 0


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--against", metavar="SOURCE", help="compare game by game, at the same frames if it has curves"
    )
    parser.add_argument(
        "--rule",
        default="best",
        help="a run's score: its `best` evaluation (default), its `final` one, or a mean such as `last10`",
    )
    parser.add_argument(
        "--frames", metavar="N", help="ignore evaluations after this many frames, such as 10M"
    )
    parser.add_argument(
        "--columns",
        action="append",
        default=[],
        metavar="LIST",
        help="the agents or sources to show, in order, as in c51,dqn, and what a file's headings hold, "
        "as in agent=model (also game=, seed=, frames=, score= and eval_return=)",
    )
    parser.add_argument(
        "--rename", action="append", default=[], metavar="OLD=NEW", help="name a column; NEW may hold $maths$"
    )
    parser.add_argument(
        "--units",
        action="append",
        default=[],
        metavar="[FILE=]UNIT",
        help="a file's scores are raw, or a percent or fraction of human; its log counts steps or frames",
    )
    parser.add_argument(
        "--games",
        default="",
        metavar="LIST",
        help="only these games, or a set such as atari5; or a log's game",
    )
    parser.add_argument(
        "--pinball-random",
        type=float,
        choices=PINBALL_RANDOM_SCORES,
        default=PINBALL_RANDOM_SCORES[0],
        help="Video Pinball's random score: 0 (the default) gives the papers' means, 16256.9 DQN Zoo's",
    )


def request_from(options: argparse.Namespace, **presentation: bool) -> Request:
    return Request(
        options.sources,
        options.against,
        ScoringRule.parse(options.rule, options.frames),
        Choice.parse(",".join(options.columns), options.rename, options.units),
        parse_games(options.games),
        Baselines(options.pinball_random),
        **presentation,
    )


def print_warnings(board: Board) -> None:
    for warning in caveats(board):
        print(one_line(str(warning)), file=sys.stderr)


def _list_tables(output_format: str) -> str:
    tables: dict[str, dict[str, Any]] = {
        name: {
            "agents": shipped.agents,
            "games": len({game for _, game, *_ in shipped.read()[1]}),
            "citation": shipped.citation,
            "protocol": str(shipped.protocol),
            "frames": shipped.frames,
            "provenance": shipped.provenance,
            "seeds": shipped.seeds,
            "curves": shipped.curves,
        }
        for name, shipped in shipped_scores().items()
    }
    if output_format == "json":
        return json.dumps({"tables": tables}, indent=2)
    entries = [
        f"{name}: {', '.join(table['agents'])}\n"
        f"  {table['citation']}.\n"
        f"  {table['games']} games, {frame_count(table['frames'])} frames. Protocol: {table['protocol']}.\n"
        f"  {table['provenance']}"
        for name, table in tables.items()
    ]
    return "\n\n".join(
        [
            *entries,
            "`distrl scores NAME` shows a table; `distrl scores RUNS --against NAME` compares with it.",
        ]
    )
