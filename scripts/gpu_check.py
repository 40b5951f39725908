"""Checks distrl on a GPU in under ten minutes, with no network, and writes one results file.

It runs the GPU tests, times each agent alone and several runs together, and trains on Pong for a short while.
`device=cpu` rehearses it without a GPU. Run it from a checkout installed with `pip install -e ".[dev]"`.
"""

import argparse
import json
import multiprocessing
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Barrier
from typing import Any

import costs
from measuring import AGENTS, Ours, rate

from distrl.hardware.provenance import describe_hardware, package_versions
from distrl.hardware.settings import applied
from distrl.machine import usable_cores
from distrl.runs import RunFolder

CHECKOUT = Path(__file__).parents[1]


def gpu_tests() -> dict[str, Any]:
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "gpu", "tests/training"]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=200)
    if result.returncode:
        raise RuntimeError(result.stdout[-8000:])
    return {"summary": result.stdout.splitlines()[-1]}


def frames_per_second(overrides: list[str], seconds: float, barrier: Barrier | None = None) -> int:
    ours = Ours(overrides)
    with applied(ours.config):
        if barrier is not None:
            barrier.wait(timeout=90)
        speed = 4 * rate(ours.advance, seconds)
    ours.trainer.close()
    return round(speed)


def each_agent(settings: list[str], seconds: float) -> dict[str, int]:
    return {
        f"{name} on {game}": frames_per_second([*settings, *agent, f"game={game}"], seconds)
        for game in ("pong", "breakout")
        for name, agent in AGENTS.items()
    }


def sharing(settings: list[str], seconds: float) -> dict[str, int]:
    """Total frames a second of QR-DQN-1 runs that share the device and the cores."""
    totals, cores, context = {}, usable_cores(), multiprocessing.get_context("spawn")
    for runs in (count for count in (2, 4) if count <= cores):
        overrides = [*settings, "agent=qr_dqn_1", "threads=1", f"env.threads={cores // runs}"]
        with context.Manager() as manager, ProcessPoolExecutor(runs, context) as pool:
            barrier = manager.Barrier(runs)
            speeds = [pool.submit(frames_per_second, overrides, seconds, barrier) for _ in range(runs)]
            totals[f"{runs} runs"] = sum(speed.result() for speed in speeds)
    return totals


def learn_pong(settings: list[str], seconds: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        overrides = ["preset=quick", "imputation=closed_form", "log.progress=false", f"run_dir={folder}"]
        with subprocess.Popen([sys.executable, "-m", "distrl", "train", *overrides, *settings]) as process:
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
        run = RunFolder(Path(folder))
        record = run.read_record()
        if record.status not in ("finished", "stopped"):
            raise RuntimeError(f"the run ended with status {process.returncode}: {record.error}")
        returns = {row.frames: row.eval_return for row in run.read_results()}
        return {"frames": record.frames, "seconds": record.seconds, "eval_return": returns}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as device=cpu")
    parser.add_argument("--out", type=Path, default=Path("gpu_check.json"))
    parser.add_argument("--seconds", type=float, default=4, help="length of each timing")
    parser.add_argument("--pong-seconds", type=float, default=120, help="time allowed for learning Pong")
    options = parser.parse_args()
    settings = ["device=cuda", *options.overrides]
    checks: dict[str, Callable[[], Any]] = {
        "gpu_tests": gpu_tests,
        "frames_per_second": lambda: each_agent(settings, options.seconds),
        "frames_per_second_together": lambda: sharing(settings, options.seconds),
        "evaluation_and_scipy": lambda: dict(costs.evaluation(settings) + costs.scipy_workers(settings)),
        "pong": lambda: learn_pong(settings, options.pong_seconds),
    }
    results: dict[str, Any] = {
        "settings": settings,
        "hardware": describe_hardware() | {"cores": usable_cores()},
        "versions": package_versions(),
        "failed": [],
    }
    for name, check in checks.items():
        try:
            results[name] = check()
        except Exception as error:  # One fault must not hide the other results.
            results[name] = f"{type(error).__name__}: {error}"
            results["failed"].append(name)
        print(name, json.dumps(results[name], indent=2), flush=True)
        options.out.write_text(json.dumps(results, indent=2) + "\n")
    return 1 if results["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
