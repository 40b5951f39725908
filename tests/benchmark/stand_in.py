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
alive = orders / f"alive-{os.getpid()}"
alive.touch()
start = settings | {"gpu": os.environ.get("CUDA_VISIBLE_DEVICES"), "alive": len(list(orders.glob("alive-*")))}
with (orders / "starts.jsonl").open("a") as file:
    file.write(json.dumps(start | {"pid": os.getpid()}) + "\n")
while (orders / "hold").exists() or (orders / f"hold-{seed}").exists():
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
