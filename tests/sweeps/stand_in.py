"""Stands in for `distrl train` where only the launcher is under test, since it starts without torch.

It notes each start in starts.jsonl, and takes orders from files in the folder that STAND_IN_ORDERS names.
"""

import json
import os
import sys
import time
from pathlib import Path

import yaml

orders = Path(os.environ["STAND_IN_ORDERS"])
run_dir = Path(sys.argv[-1])
settings = yaml.safe_load((run_dir / "job.yaml").read_text())
seed = settings["seed"]
daemon = Path(os.environ["CUDA_MPS_PIPE_DIRECTORY"])
is_client = os.access(daemon / "control", os.F_OK)


def faults():
    return len((daemon / "faults").read_text()) if is_client and (daemon / "faults").exists() else 0


def company():
    return len(list(orders.glob("alive-*")))


earlier_faults = faults()
alive = orders / f"alive-{os.getpid()}"
alive.touch()
start = settings | {"gpu": os.environ.get("CUDA_VISIBLE_DEVICES"), "alive": company()}
start["compilers"] = os.environ.get("TORCHINDUCTOR_COMPILE_THREADS")
with (orders / "starts.jsonl").open("a") as file:
    file.write(json.dumps(start | {"pid": os.getpid(), "mps": str(daemon) if is_client else None}) + "\n")
while (orders / "hold").exists() or (orders / f"hold-{seed}").exists():
    # Under MPS, a fault ends every client of the daemon. Its cause waits until there are three.
    is_cause = (orders / f"fault-{seed}").exists() and (not is_client or company() >= 3)
    if is_cause and is_client:
        with (daemon / "faults").open("a") as file:
            file.write("x")
    if is_cause or faults() > earlier_faults:
        alive.unlink()
        sys.exit("distrl: the GPU failed (AcceleratorError: CUDA error: unspecified launch failure)")
    time.sleep(0.02)
alive.unlink()
if (orders / f"fail-{seed}").exists():
    sys.exit("distrl: told to fail")
record = {"format_version": 1, "status": "finished", "frames": int(settings["frames"])}
record["total_frames"] = record["frames"]
if (orders / "score").exists():  # A higher learning rate scores more.
    if until := settings.pop("until", None):
        record |= {"status": "stopped", "frames": until}
    record |= {"format_version": 3, "config": settings}
    period, score = settings["eval"]["every_frames"], 1000 * settings["optimizer"]["lr"] + seed
    rows = [f"{frames},{score},1,\n" for frames in range(period, record["frames"] + 1, period)]
    (run_dir / "results.csv").write_text("frames,eval_return,eval_episodes,train_return\n" + "".join(rows))
(run_dir / "record").write_text(json.dumps(record))
(run_dir / "record").rename(run_dir / "run.json")
