"""Running one experiment into a folder."""

import os
import shutil
from dataclasses import asdict
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import yaml
from matplotlib.figure import Figure

from distrl.errors import DistrlError, notice
from distrl.lab.experiments.keys import ControlSettings
from distrl.system.outputs import OutputFolder

_SETTINGS_FILE = "settings.yaml"
_RUNS_PREFIX = "unfinished-runs-"  # With a hash of the settings, it names the folder of the training runs.


def run(module: ModuleType, heading: str, settings: Any, out: Path) -> str:
    """Writes the settings, the tables, the figures and the summary, and returns the summary."""
    if out.exists() and not out.is_dir():
        raise DistrlError(f"--out {out} is not a folder")
    out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK):
        raise DistrlError(f"cannot write in {out}")
    folder = OutputFolder(out, "lab")
    # Its files' names are known only at the end, which may be hours away.
    others = [file.name for kind in ("*.csv", "*.png") for file in out.glob(kind)]
    folder.check_free([_SETTINGS_FILE, "summary.txt", *others])
    described = _described(heading, settings)
    if (out / _SETTINGS_FILE).exists() and (out / _SETTINGS_FILE).read_text("utf-8") != described:
        raise DistrlError(f"{out} holds results of another experiment or other settings: give another --out")
    runs = out / (_RUNS_PREFIX + sha256(described.encode()).hexdigest()[:8])
    if set(out.glob(f"{_RUNS_PREFIX}*")) - {runs}:
        raise DistrlError(
            f"{out} holds another, unfinished experiment: repeat its command, or give another --out"
        )
    if runs.exists():
        notice(f"resuming the runs in {runs}")
    torch.set_num_threads(1)  # These tensors are too small to share out, and threads would change the bits.
    tables = (
        module.measure(settings, runs) if isinstance(settings, ControlSettings) else module.measure(settings)
    )
    texts = {f"{name}.csv": table.to_csv(index=False, na_rep="nan") for name, table in tables.items()}
    texts[_SETTINGS_FILE] = described
    folder.write({name: text.encode() for name, text in texts.items()})  # Drawing must not put them at risk.
    figures = {f"{name}.png": _as_png(figure) for name, figure in module.draw(tables).items()}
    summary = "\n\n".join([heading, *map(str, module.judge(tables))]) + "\n"
    folder.write(figures | {"summary.txt": summary.encode()})
    shutil.rmtree(runs, ignore_errors=True)
    return summary


def _described(heading: str, settings: Any) -> str:
    """Returns everything that decides the results, so two runs with the same text may replace each other."""
    decisive = {key: value for key, value in asdict(settings).items() if key != "workers"}
    return f"# {heading}\n{yaml.safe_dump(decisive, sort_keys=False, default_flow_style=None)}"


def _as_png(figure: Figure) -> bytes:
    png = BytesIO()
    figure.savefig(png, format="png", dpi=100)
    return png.getvalue()
