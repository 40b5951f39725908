"""`distrl scores`: score tables from runs, files of scores and papers."""

import argparse
import io
import json
import sys
from collections.abc import Sequence

from distrl.cli import command_parser
from distrl.errors import DistrlError
from distrl.scores.baselines import PINBALL_RANDOM_SCORES, Baselines
from distrl.scores.board import Board, build_board
from distrl.scores.choice import Choice
from distrl.scores.columns import Source
from distrl.scores.formats import FORMATS
from distrl.scores.rules import Rule
from distrl.scores.sources import as_reference, read_sources
from distrl.scores.sources.published import published_counterparts, published_tables, read_published
from distrl.scores.wording import frame_count

SOURCE_HELP = "a folder of runs, a CSV, Markdown or .xlsx file, or a published table's name"

_EXAMPLES = """examples:
  distrl scores                                   list the published tables
  distrl scores rowland2019
  distrl scores runs --against rowland2019
  distrl scores runs theirs.csv --rule last10 --frames 10M --format tex
  distrl scores log.csv --columns agent=model,frames=step"""


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("scores", _EXAMPLES)
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--format", choices=FORMATS, default="text", help="default: text")
    add_scoring_options(parser)
    options = parser.parse_intermixed_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # A saved table must not depend on the locale.
    if options.sources:
        sys.stdout.write(FORMATS[options.format](board_from_options(options)))
    elif options.against or options.format not in ("text", "json"):
        raise DistrlError(f"name a SOURCE to score: {SOURCE_HELP}")
    else:
        print(_list_tables(options.format))
    return 0


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--against", metavar="TABLE", help="compare game by game with this table, or any SOURCE"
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
        help="the agents to keep, as in c51,dqn, and what a file's headings hold, as in agent=model "
        "(also game=, seed=, frames=, score= and eval_return=)",
    )
    parser.add_argument(
        "--pinball-random",
        type=float,
        choices=PINBALL_RANDOM_SCORES,
        default=PINBALL_RANDOM_SCORES[0],
        help="Video Pinball's random score: 0 (the default) gives the papers' means, 16256.9 DQN Zoo's",
    )


def board_from_options(options: argparse.Namespace, against_papers_by_default: bool = False) -> Board:
    rule = Rule.parse(options.rule, options.frames)
    choice = Choice.parse(",".join(options.columns))
    source = read_sources(options.sources, rule, choice)
    if options.against:
        against = read_sources([options.against], rule, choice)
    else:
        against = published_counterparts(source.columns) if against_papers_by_default else Source([])
    choice.check(source, against)
    return build_board(source, as_reference(against), rule, Baselines(options.pinball_random))


def _list_tables(output_format: str) -> str:
    tables = {}
    for name, table in published_tables().items():
        columns = read_published(name).columns
        tables[name] = {
            "agents": [column.name for column in columns],
            "games": len(columns[0].scores),
            **table._asdict(),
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
