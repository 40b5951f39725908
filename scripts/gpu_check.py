"""What maintainers run on a GPU beyond `distrl doctor`: the GPU tests, and a short while of learning Pong.

It needs a checkout installed with `pip install -e ".[dev]"` and no network, and writes one results file.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from distrl.hardware.provenance import describe_hardware, package_versions
from distrl.machine import usable_cores
from distrl.runs import RunFolder

CHECKOUT = Path(__file__).parents[1]


def gpu_tests() -> dict[str, Any]:
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "gpu", "tests/hardware"]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=900)
    if result.returncode:
        raise RuntimeError(result.stdout[-8000:])
    return {"summary": result.stdout.splitlines()[-1]}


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
    parser.add_argument("--pong-seconds", type=float, default=120, help="time allowed for learning Pong")
    options = parser.parse_args()
    settings = ["device=cuda", *options.overrides]
    checks: dict[str, Callable[[], Any]] = {
        "gpu_tests": gpu_tests,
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
