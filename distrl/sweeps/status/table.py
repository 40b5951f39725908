"""Jobs' states and their totals, as a table or as JSON."""

import json
from collections import Counter
from dataclasses import asdict
from typing import Any, get_args

from distrl.scores.wording import count
from distrl.sweeps.display import duration, printable, table
from distrl.sweeps.status.states import JobStatus, State


def totals(statuses: list[JobStatus]) -> dict[str, Any]:
    """Sums up the jobs. The time left is that of the running and queued ones, at the present speed."""
    states = Counter(status.state for status in statuses)
    speed = sum(status.frames_per_second or 0 for status in statuses if status.state == "running")
    live = [status for status in statuses if status.goes_on]
    frames_left = sum(status.total_frames - status.frames for status in live)
    longest = max((status.seconds_left or 0 for status in live), default=0)
    return {
        "jobs": len(statuses),
        **{state: states[state] for state in get_args(State)},
        "frames": sum(status.frames for status in statuses),
        "total_frames": sum(status.total_frames for status in statuses),
        "frames_per_second": round(speed, 1),
        "seconds_left": max(round(frames_left / speed), longest) if speed else None,
    }


def as_json(statuses: list[JobStatus]) -> str:
    jobs = [{key: value for key, value in asdict(job).items() if key != "attended"} for job in statuses]
    return json.dumps({"jobs": jobs, "totals": totals(statuses)}, indent=2)


def as_text(statuses: list[JobStatus]) -> str:
    headings = ["job", "state", "frames", "done", "frames/s", "score", "left"]
    rows = [_row(status) for status in statuses]
    if any(status.reference for status in statuses):
        headings.insert(-1, "reference")
        for row, status in zip(rows, statuses, strict=True):
            row.insert(-1, str(status.reference or "-"))
    lines = [table(headings, rows, text_columns=2), ""]
    lines += [describe_failure(status) for status in statuses if status.state == "failed"]
    lines.append(describe_totals(statuses))
    if idle := sum(status.state in ("queued", "stopped") and not status.attended for status in statuses):
        lines.append(f"Nothing is due to start {idle:,} of them: run their command again.")
    return "\n".join(lines)


def describe_failure(status: JobStatus) -> str:
    log = f"\n  log: {printable(status.log)}" if status.log else ""
    return printable(f"{status.name} {status.state}" + (f": {status.error}" if status.error else "")) + log


def describe_totals(statuses: list[JobStatus]) -> str:
    sums = totals(statuses)
    states = ", ".join(f"{sums[state]:,} {state}" for state in get_args(State) if sums[state])
    text = f"{count(sums['jobs'], 'job')}: {states}. {sums['frames']:,} of {sums['total_frames']:,} frames"
    if sums["seconds_left"] is not None:
        text += f", {sums['frames_per_second']:,.0f} frames/s, about {duration(sums['seconds_left'])} left"
    return f"{text}."


def _row(status: JobStatus) -> list[str]:
    return [
        status.name,
        status.state,
        f"{status.frames:,}",
        f"{100 * status.frames // max(status.total_frames, 1)}%",
        "-" if status.frames_per_second is None else f"{status.frames_per_second:,.0f}",
        "-" if status.eval_return is None else f"{status.eval_return:,.1f}",
        duration(status.seconds_left) if status.seconds_left else "-",
    ]
