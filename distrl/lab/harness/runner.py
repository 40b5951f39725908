"""Running one experiment into a folder."""

import os
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import yaml

from distrl.errors import DistrlError
from distrl.lab.harness.tables import Tables


def run(module: ModuleType, heading: str, settings: Any, out: Path) -> str:
    """Write the settings, the tables, the figures and the summary, and return the summary."""
    if out.exists() and not out.is_dir():
        raise DistrlError(f"--out {out} is not a folder")
    out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK):
        raise DistrlError(f"cannot write in {out}")
    torch.set_num_threads(1)  # These tensors are too small to share out, and threads would change the bits.
    tables: Tables = module.measure(settings)
    (out / "settings.yaml").write_text(
        yaml.safe_dump(asdict(settings), sort_keys=False, default_flow_style=None)
    )
    for name, table in tables.items():
        table.write(out / f"{name}.csv")
    for name, figure in module.draw(tables).items():
        figure.savefig(out / f"{name}.png", dpi=100)
    summary = "\n\n".join([heading, *map(str, module.judge(tables))]) + "\n"
    (out / "summary.txt").write_text(summary, encoding="utf-8")
    return summary
