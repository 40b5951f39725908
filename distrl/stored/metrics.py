"""Reading the metrics that a run has logged for TensorBoard."""

from collections import defaultdict

from distrl.stored.run_folder import RunFolder


def read_metrics(run: RunFolder) -> dict[str, dict[int, float]]:
    """Returns each metric's values, by frames."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader  # It is slow.

    run.read_record()
    metrics: dict[str, dict[int, float]] = defaultdict(dict)
    # A run that resumes writes all its points to a new file.
    for file in run.events_files()[-1:]:
        for event in LegacyEventFileLoader(str(file)).Load():
            for value in event.summary.value:
                metrics[value.tag][event.step] = value.simple_value
    return dict(metrics)
