"""A private daemon of NVIDIA's Multi-Process Service (MPS), under which jobs compute on one card at once.

Whoever uses a daemon, launcher or job, holds a shared lock on its folder. A keeper process, which is this
module run as a program, waits for the last of them to go and then ends the daemon. So the daemon lasts as
long as its jobs do, whatever becomes of the launcher.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from distrl.errors import DistrlError
from distrl.system.limits import read_gpus
from distrl.system.signals import STOP_SIGNALS

CONTROL = "nvidia-cuda-mps-control"
PIPE_VARIABLE = "CUDA_MPS_PIPE_DIRECTORY"

# A socket's path has at most 107 bytes and must be on a local disk. Neither TMPDIR nor a sweep need suit.
_PARENT = "/tmp"
_DEFAULT_FOLDER = "/tmp/nvidia-mps"
_ANSWER_SECONDS = 20


class Daemon:
    """Holds the daemon in `folder`, which serves the card with that UUID, until `release` is called."""

    def __init__(self, folder: str, uuid: str) -> None:
        self.folder = folder
        # A daemon numbers its cards anew, so a number would mean one card with it and another without it.
        self.environment = {"CUDA_VISIBLE_DEVICES": uuid, PIPE_VARIABLE: folder}
        self.lock = os.open(folder, os.O_RDONLY)
        self._keeper: subprocess.Popen[str] | None = None
        fcntl.flock(self.lock, fcntl.LOCK_SH)

    @classmethod
    def start(cls, uuid: str) -> "Daemon":
        """Starts a new daemon, and raises if a client cannot use the card through it."""
        if not shutil.which(CONTROL):
            raise DistrlError(f"{CONTROL} is not on the PATH")
        daemon = cls(tempfile.mkdtemp(prefix="distrl-mps-", dir=_PARENT), uuid)
        try:
            daemon._start_keeper()
            read_gpus(daemon.environment)  # The daemon starts its server only for its first client.
        except BaseException:
            daemon.release()
            raise
        return daemon

    def release(self) -> None:
        os.close(self.lock)
        if self._keeper:  # Slurm kills whatever a task leaves behind, so the daemon gets time to end.
            with suppress(subprocess.TimeoutExpired):
                self._keeper.wait(_ANSWER_SECONDS)

    def _start_keeper(self) -> None:
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=os.environ | self.environment | {"CUDA_MPS_LOG_DIRECTORY": self.folder},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        assert self._keeper.stdout
        with self._keeper.stdout as said:
            complaint = said.readline().strip()
        if not is_running(self.environment):
            raise DistrlError(complaint or "its daemon does not answer")


def is_running(environment: Mapping[str, str]) -> bool:
    """Tells if a program would find a daemon, with these additions to our environment."""
    environment = {**os.environ, **environment}
    if not os.access(Path(environment.get(PIPE_VARIABLE, _DEFAULT_FOLDER), "control"), os.F_OK):
        return False
    # A container may be given its host's daemon without the program that controls it.
    return not shutil.which(CONTROL) or _obeys("get_server_list", environment)


def is_available() -> bool:
    return bool(shutil.which(CONTROL)) or is_running({})


def _obeys(command: str, environment: Mapping[str, str]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        done = subprocess.run(
            [CONTROL],
            input=f"{command}\n".encode(),
            env=environment,
            capture_output=True,
            timeout=_ANSWER_SECONDS,
        )
        return done.returncode == 0
    return False


def _keep(folder: Path) -> None:
    """Starts the daemon, prints what it said as one line, and ends it once nobody holds its folder."""
    for number in STOP_SIGNALS:  # Slurm signals all of a task's processes, and jobs need the card to save.
        signal.signal(number, signal.SIG_IGN)
    log = folder / "start.log"  # A pipe would stay open for as long as the daemon lives.
    with suppress(OSError, subprocess.TimeoutExpired), log.open("w") as output:
        subprocess.run([CONTROL, "-d"], stdout=output, stderr=output, timeout=_ANSWER_SECONDS)
    with suppress(OSError):  # The launcher may have been killed already.
        print(*log.read_text(errors="replace").split(), flush=True)
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    _obeys("quit", os.environ)
    shutil.rmtree(folder)


if __name__ == "__main__":
    _keep(Path(os.environ[PIPE_VARIABLE]))
