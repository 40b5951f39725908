import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from distrl.stored import RunFolder
from tests.sweeps.support import TINY, wait_until

# Makes standard input its controlling terminal, as a shell's is, and hears a hang-up even under nohup.
IN_A_TERMINAL = """
import os, signal, sys
os.login_tty(0)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
"""


@pytest.mark.parametrize(("command", "key"), [("train", "run_dir"), ("benchmark", "sweep_dir")])
@pytest.mark.thorough
def test_closing_the_terminal_saves_the_run_and_exits_with_129(command, key, tmp_path):
    run = RunFolder(tmp_path if command == "train" else tmp_path / "dqn/CartPole-v1/seed0")
    arguments = ["-m", "distrl", command, "agent=dqn", *TINY, "frames=1e8", f"{key}={tmp_path}"]
    window, terminal = pty.openpty()
    os.set_blocking(window, False)

    def has_evaluated():
        with suppress(OSError):
            os.read(window, 100_000)
        assert process.poll() is None
        return run.results_file.exists() and run.read_results()

    with subprocess.Popen([sys.executable, "-c", IN_A_TERMINAL, *arguments], stdin=terminal) as process:
        os.close(terminal)
        try:
            wait_until(has_evaluated)
        finally:
            os.close(window)
    assert process.returncode == 129
    assert (run.read_record().status, bool(run.read_manifest())) == ("stopped", True)
