"""Files that say which jobs are spoken for, and count only while a live process has them locked.

A launcher holds one for its queue. It locks another for a job before starting it, and the job inherits the
open file. So from a job's first instant to its last it is reserved, whatever becomes of the launcher.
"""

import fcntl
import json
import uuid
from contextlib import suppress
from typing import IO, Any, Literal

from distrl.stored.sweep_folder import SweepFolder

Kind = Literal["queue", "job"]


def reserve(sweep: SweepFolder, kind: Kind, **facts: Any) -> IO[str]:
    """Makes a reservation that lasts until every process has closed the file. It needs the sweep's lock."""
    file = (sweep.reservations_dir / f"{uuid.uuid4().hex}.{kind}").open("x")
    fcntl.flock(file, fcntl.LOCK_EX)
    add_facts(file, **facts)
    return file


def add_facts(file: IO[str], **facts: Any) -> None:
    print(json.dumps(facts), file=file, flush=True)


def live_reservations(sweep: SweepFolder, kind: Kind, remove_dead: bool = False) -> list[dict[str, Any]]:
    """Returns each live one's facts. `remove_dead` needs the sweep's lock: a new one briefly looks dead."""
    found = []
    for path in sweep.reservations_dir.glob(f"*.{kind}"):
        with suppress(FileNotFoundError), path.open() as file:
            if _is_locked(file):
                whole_lines = file.read().split("\n")[:-1]
                found.append({key: fact for line in whole_lines for key, fact in json.loads(line).items()})
            elif remove_dead:
                path.unlink()
    return [facts for facts in found if facts]


def _is_locked(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:  # The file system has no flock, so nobody holds it.
        pass
    return False
