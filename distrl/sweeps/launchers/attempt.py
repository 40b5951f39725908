"""One start of a job: a fresh `distrl train` process, its log, and the reason if it fails."""

import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from distrl.errors import DistrlError
from distrl.stored.run_folder import parse_config
from distrl.system.paths import write_atomically

TRAIN_COMMAND = (sys.executable, "-P", "-u", "-m", "distrl", "train")
JOB_FILE = "job.yaml"
LOG_FILE = "job.log"
FAILURE_FILE = "failure.txt"  # A job may fail before it has a record, or with no chance to write one.

_TAIL_BYTES = 16_000
_GPU_FAULT = re.compile("the GPU failed|CUDA error|MPS (server|client)")

_ONE_COMPILER = {"TORCHINDUCTOR_COMPILE_THREADS": "1"}  # Each job would otherwise fork one for every core.


def start(
    config: Mapping[str, Any], environment: Mapping[str, str], inherit: Sequence[int]
) -> subprocess.Popen[bytes]:
    if "CUDA_VISIBLE_DEVICES" in environment:  # The job sees only its own card, whatever its number was.
        config = {**config, "device": "cuda"}
    run_dir = Path(config["run_dir"])
    run_dir.mkdir(parents=True, exist_ok=True)
    write_atomically(run_dir / JOB_FILE, yaml.safe_dump(dict(config), sort_keys=False))
    arguments = ["--trust-code", "--job", str(run_dir)]  # The launcher has just written that config itself.
    if (run_dir / LOG_FILE).is_symlink():  # Someone else's folder may lead it to any file.
        (run_dir / LOG_FILE).unlink()
    with (run_dir / LOG_FILE).open("a", errors="backslashreplace") as log:
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        print(f"# {now}\n$ {shlex.join(['distrl', 'train', *arguments])}", file=log, flush=True)
        return subprocess.Popen(
            [*TRAIN_COMMAND, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**_ONE_COMPILER, **os.environ, **environment, "OMP_NUM_THREADS": str(config["threads"])},
            pass_fds=inherit,
        )


def read_job(run_dir: Path) -> tuple[dict[str, Any], int | None]:
    """Reads the config that `start` wrote, and the mark at which the job pauses, if it has one."""
    try:
        config = parse_config((run_dir / JOB_FILE).read_text(encoding="utf-8"))
        return config, int(config.pop("until", 0)) or None
    except (OSError, ValueError, TypeError, RecursionError, yaml.YAMLError):
        raise DistrlError(f"{run_dir} has no readable {JOB_FILE}: its sweep's command writes one") from None


def explain_exit(run_dir: Path, status: int) -> str:
    number = -status if status < 0 else status - 128
    if number in list(signal.Signals):
        hint = ", perhaps for lack of memory" if number == signal.SIGKILL else ""
        return f"ended by {signal.Signals(number).name}{hint}"
    last_line = _last_output(run_dir).rpartition("\n")[2].removeprefix("distrl: ")
    return f"{last_line} (exit status {status})" if last_line else f"exit status {status}"


def met_gpu_fault(run_dir: Path) -> bool:
    return bool(_GPU_FAULT.search(_last_output(run_dir)))


def _last_output(run_dir: Path) -> str:
    """Returns the end of what the job's last attempt printed."""
    with suppress(OSError), (run_dir / LOG_FILE).open("rb") as log:
        log.seek(max(log.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        return re.split(r"\n\$ distrl train .*", log.read().decode(errors="replace"))[-1].strip()
    return ""


def record_failure(run_dir: Path, reason: str) -> None:
    with suppress(OSError):  # A full disk may be the reason.
        write_atomically(run_dir / FAILURE_FILE, reason.encode(errors="replace") + b"\n")


def read_failure(run_dir: Path) -> str | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        return (run_dir / FAILURE_FILE).read_text(encoding="utf-8", errors="replace").strip()
    return None


def forget_failure(run_dir: Path) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        (run_dir / FAILURE_FILE).unlink()
