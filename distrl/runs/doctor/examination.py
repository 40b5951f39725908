"""Running every check in turn. One that fails hides no other."""

import gc
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from distrl.configs.shipped import group_options
from distrl.envs import make_emulators
from distrl.errors import DistrlError, first_line
from distrl.runs.doctor import checks
from distrl.training.graphs import has_graphs

AGENTS = group_options("agent")

_REPORT = "send us the output of `distrl doctor --json`"
_CURES = {
    "device": "Check `nvidia-smi` and the build of PyTorch, or use --device cpu",
    "update": "Do not train this agent here yet. If only bf16 fails, set precision=fp32. Otherwise try "
    f"another version of PyTorch, and {_REPORT}",
    "graphs": f"Train with cuda_graphs=false, and {_REPORT}",
    "replay": f"Keep replay.capacity at 300000 or less, have the memory tested, and {_REPORT}",
    "resume": f"Check that the temporary folder (TMPDIR) has room. If it has, {_REPORT}",
}


@dataclass
class Check:
    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str
    cure: str | None
    seconds: float


def examine(device: str) -> Iterator[Check]:
    yield (first := _attempt("device", partial(checks.check_device, device)))
    if first.status == "failed":
        return
    config = checks.config_for(device)
    emulators = make_emulators(config, 1)
    for agent in AGENTS:
        yield _attempt(f"update {agent}", partial(checks.check_update, device, agent, emulators))
    yield _attempt("replay", partial(checks.check_replay_buffer, device, emulators))
    yield _attempt("resume", partial(checks.check_resume, device))
    if not has_graphs(config.device):
        yield Check("graphs", "skipped", "a CPU has no CUDA graphs", None, 0)
        return
    for agent in AGENTS:  # They come last, since a failed capture can spoil the device.
        yield _attempt(f"graphs {agent}", partial(checks.check_graphs, device, agent, emulators))


def _attempt(name: str, step: Callable[[], str]) -> Check:
    gc.collect()  # This frees the last step's networks and replay buffer.
    started = time.monotonic()
    try:
        check = Check(name, "passed", step(), None, 0)
    except checks.Skipped as reason:
        check = Check(name, "skipped", str(reason), None, 0)
    except Exception as error:
        cause = str(error) if isinstance(error, DistrlError) else first_line(error)
        check = Check(name, "failed", cause, _CURES[name.partition(" ")[0]], 0)
    check.seconds = round(time.monotonic() - started, 1)
    return check
