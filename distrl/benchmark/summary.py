"""What a launcher says when it ends: the scores, the jobs that did not finish, and the totals."""

from distrl.benchmark.display import count, printable, say
from distrl.benchmark.status import describe_failure, describe_totals
from distrl.benchmark.survey import JobStatus
from distrl.benchmark.sweep_folder import SweepFolder
from distrl.errors import DistrlError
from distrl.scores import write_tables


def summarise(sweep: SweepFolder, statuses: list[JobStatus], signal: int | None) -> int:
    """Returns the exit status."""
    going_on = sum(status.goes_on for status in statuses)
    unfinished = [status for status in statuses if status.state != "finished" and not status.goes_on]
    if signal is None and not going_on:
        _print_scores(sweep)
    for status in unfinished:
        if status.state == "failed" or signal is None:
            say(describe_failure(status), notice=True)
    say(describe_totals(statuses))
    if going_on:
        say(f"{count(going_on, 'job')} will go on without this command: see `distrl status`.")
    elif unfinished:
        say("The same command carries on from here.")
    return int(bool(unfinished)) if signal is None else 128 + signal


def _print_scores(sweep: SweepFolder) -> None:
    try:
        with sweep.locked():
            table = write_tables(sweep.path, sweep.path)
    except DistrlError as error:
        say(f"notice: there is no score table: {printable(str(error))}", notice=True)
    else:
        say(f"\n{table}\nThe table is in scores.csv and scores.md in {printable(str(sweep.path))}.")
