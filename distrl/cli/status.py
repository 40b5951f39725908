"""`distrl status`"""

from pathlib import Path

from distrl.cli import command_parser
from distrl.sweeps.status.states import read_statuses
from distrl.sweeps.status.table import as_json, as_text
from distrl.system.paths import from_home


def main(arguments: list[str]) -> int:
    parser = command_parser("status")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a sweep, a run, or a folder of either")
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")
    options = parser.parse_args(arguments)
    statuses = read_statuses(from_home(options.folder))
    print(as_json(statuses) if options.json else as_text(statuses))
    return 0
