"""Kills a sweep's jobs, SciPy workers and launcher at random moments, and checks that nothing changes.

    python scripts/fault_run.py DIR [--kills 50] [--seed 0] [KEY=VALUE ...]

The sweep first runs unbroken. It then runs under fire, in as many fresh folders as it takes to land every
kill. The exit status is 0 if each run's weights and results equal the unbroken ones, and no job ran twice.
"""

import argparse
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from distrl.stored import RunFolder, find_runs
from distrl.stored.sweep_folder import SweepFolder
from distrl.sweeps.launchers.reservations import live_reservations

# Small enough for a CPU. The replay wraps, and saves are frequent so that some kills land in one.
SWEEP = [
    "agents=[er_dqn,c51]",
    "games=[breakout,qbert]",
    "preset=smoke",
    "device=cpu",
    "frames=8000",
    "network.torso.channels=[4,4,4]",
    "network.hidden=[16]",
    "learning.batch_size=4",
    "learning.start_frames=160",
    "checkpoint.every_frames=160",
    "eval.every_frames=4000",
    "launcher.slots=2",
    "launcher.retries=1000",
]
TARGETS = ("training job", "SciPy worker", "launcher", "starting job", "launcher and jobs", "training job")
LONGEST_DELAY_SECONDS = 1.0


class Sweep:
    def __init__(self, folder: Path, overrides: list[str]) -> None:
        self.folder = folder
        self._command = [
            sys.executable,
            "-m",
            "distrl",
            "benchmark",
            *SWEEP,
            *overrides,
            f"sweep_dir={folder}",
        ]
        self._launchers: list[subprocess.Popen[bytes]] = []
        self._launch()

    def __enter__(self) -> "Sweep":
        return self

    def __exit__(self, *exception: object) -> None:
        self._launchers[-1].kill()
        self._kill_jobs()

    def kill(self, target: str, chance: random.Random) -> bool:
        """False if the sweep ends before there is such a process to kill."""
        find: Callable[[], list[psutil.Process]] = {
            "starting job": lambda: self._jobs(training=False),
            "SciPy worker": lambda: [
                worker for job in self._jobs(training=True) for worker in job.children()
            ],
        }.get(target, lambda: self._jobs(training=True))
        while self._launchers[-1].poll() is None:
            with suppress(psutil.NoSuchProcess):
                if victims := find():
                    time.sleep(chance.uniform(0, LONGEST_DELAY_SECONDS))
                    if target.startswith("launcher"):
                        return self._replace_launcher(with_jobs=target != "launcher")
                    if (victim := chance.choice(victims)) in find():
                        victim.kill()
                        return True
            time.sleep(0.05)
        return False

    def finish(self) -> None:
        if status := self._launchers[-1].wait():
            raise SystemExit(f"the launcher ended with status {status}: see {self.folder}.log")

    def _kill_jobs(self) -> None:
        for job in self._jobs():
            with suppress(psutil.NoSuchProcess):
                job.kill()

    def _launch(self) -> None:
        with Path(f"{self.folder}.log").open("ab") as log:
            self._launchers.append(subprocess.Popen(self._command, stdout=log, stderr=log, process_group=0))

    def _replace_launcher(self, with_jobs: bool) -> bool:
        launcher = self._launchers[-1]
        if launcher.poll() is not None:
            return False
        launcher.kill()
        launcher.wait()
        if with_jobs:
            self._kill_jobs()
        self._launch()
        return True

    def _jobs(self, training: bool | None = None) -> list[psutil.Process]:
        """A job is training once it has saved. Without that wait, few kills would leave work to resume."""
        jobs = []
        for facts in live_reservations(SweepFolder(self.folder), "job"):
            with suppress(KeyError, psutil.NoSuchProcess):  # A claim has no id for its first instant.
                job, model = psutil.Process(facts["pid"]), RunFolder(self.folder / facts["name"]).model_file
                if training in (None, model.exists() and model.stat().st_mtime > job.create_time() + 1):
                    jobs.append(job)
        return jobs


def differences(unbroken: Path, broken: Path) -> list[str]:
    found = []
    for expected in find_runs(unbroken):
        run = RunFolder(broken / expected.path.relative_to(unbroken))
        weights, expected_weights = (
            torch.load(each.model_file, weights_only=True) for each in (run, expected)
        )
        if not all(torch.equal(weights[name], expected_weights[name]) for name in expected_weights):
            found.append(f"{run.path} has other weights")
        if run.read_results() != expected.read_results():
            found.append(f"{run.path} has other results")
        log = (run.path / "job.log").read_text()
        if "another process is training" in log:
            found.append(f"{run.path} was started twice")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new folder for the sweeps and their logs")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="changes to the sweep")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="decides the order of the targets and the delays")
    options = parser.parse_intermixed_args()
    root, chance = options.folder.absolute(), random.Random(options.seed)
    root.mkdir(parents=True)
    with Sweep(root / "unbroken", options.overrides) as unbroken:
        unbroken.finish()

    targets = [TARGETS[index % len(TARGETS)] for index in range(options.kills)]
    chance.shuffle(targets)
    tally, faults = Counter(targets), []
    sweeps = idle_sweeps = resumes = 0
    while targets:
        sweeps, due = sweeps + 1, len(targets)
        with Sweep(root / f"broken{sweeps}", options.overrides) as broken:
            while targets and broken.kill(targets[0], chance):
                print(f"killed: {targets.pop(0)}", flush=True)
            broken.finish()
        idle_sweeps = idle_sweeps + 1 if len(targets) == due else 0
        if idle_sweeps == 5:
            raise SystemExit(f"these sweeps never have a {targets[0]} for long enough to kill")
        faults += differences(unbroken.folder, broken.folder)
        resumes += sum(log.read_text().count("resuming at") for log in broken.folder.rglob("job.log"))

    print(f"{options.kills} kills: " + ", ".join(f"{number} × {target}" for target, number in tally.items()))
    runs = sweeps * len(find_runs(unbroken.folder))
    print(f"{runs} runs in {sweeps} sweeps, resumed from a checkpoint {resumes} times")
    print("\n".join(faults) or "Every run's weights and results equal the unbroken sweep's.")
    return int(bool(faults))


if __name__ == "__main__":
    raise SystemExit(main())
