"""Reading what earlier releases stored. Everything else in distrl sees only today's form."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distrl.stored.run_folder import RunFolder


def upgraded_state(state: Mapping[str, Any]) -> dict[str, Any]:
    """Converts a checkpoint's state from any earlier format to today's."""
    trainer, logger = dict(state["trainer"]), dict(state["journal"])
    if "context" not in trainer:
        trainer |= _learner_of_format_1(trainer)
    for name in ("staged", "block"):  # Before format 3, a batch had neither of these two fields.
        batch = trainer["learner"]["targets"][name]
        if (valid := batch.get("later_valid")) is not None:
            batch.setdefault("later_rewards", 0 * valid.float())
            batch.setdefault("later_continues", valid)
    games = trainer["games"]  # Before format 4, episodes were not counted, so a replay starts at the seeds.
    games.setdefault("steps_into_episode", games["steps_since_seed"])
    games.setdefault("episodes", [0] * len(games["reseeds"]))
    if not logger.get("before_result"):  # Format 1 kept only the mean of those training episodes.
        last = logger["results"][-1] if logger["results"] else {"train_episodes": 0}
        returns = [last.get("train_return")] * last["train_episodes"]
        logger["before_result"] = {"returns": returns, "rolled_over": last.get("score_rollover", False)}
    # Before format 4, training never went on beside an evaluation.
    return {"trainer": trainer, "journal": {"held": "null"} | logger, "evaluation": state.get("evaluation")}


def _learner_of_format_1(trainer: Mapping[str, Any]) -> dict[str, Any]:
    """Converts format 1's learner, which had one optimiser, no extensions and no buffers of the agent."""
    weights, learner = dict(trainer["weights"]), trainer["learner"]
    targets = dict(learner["targets"]["tensors"], is_staged=learner["targets"]["is_staged"])
    staged, block = dict(targets["staged"]), dict(targets["block"])
    staged["bootstrap_reward"] = staged.pop("reward")
    values, masses = block.pop("target_values"), block.pop("target_weights")
    block["target"] = values[:, None].repeat(1, 2, 1)
    block["target"][:, 1] = masses
    learner = {
        "updates": learner["updates"],
        "optimizers": {"network": weights.pop("optimizer")},
        "averages": learner["averages"] | targets.pop("averages"),
        "targets": targets | {"staged": staged, "block": block},
    }
    return {"weights": weights, "learner": learner, "context": None}


def had_extras_file(folder: RunFolder) -> bool:
    """Tells if the run's format stores a user's agent's state beside the network. Format 1 did not."""
    manifest = folder.read_manifest()
    return manifest.config is not None if manifest else folder.read_record().format_version > 1


def is_same_version(recorded: str, installed: str) -> bool:
    """Compares two versions, allowing that format 1 may have recorded PyTorch's without its build."""
    return recorded in (installed, installed.partition("+")[0])


def jobs_by_task(tasks: list[str | list[str]]) -> list[list[str]]:
    """distrl 0.1.0 wrote the name of one job for each task of a Slurm array."""
    return [[jobs] if isinstance(jobs, str) else jobs for jobs in tasks]


def is_unlisted_table(csv_file: Path) -> bool:
    """Recognises a sweep's score table by its heading, since up to 0.2.0 a sweep did not list its tables."""
    return csv_file.is_file() and csv_file.read_bytes().startswith(b"kind,agent,game,seed,score,")
