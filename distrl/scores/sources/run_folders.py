"""Run folders as columns. Runs are seeds of one column only if all their other settings agree."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from distrl.errors import DistrlError
from distrl.games import find_game
from distrl.runs import Record, RunFolder, find_runs
from distrl.runs.settings import ROUNDING_KEYS, learning_settings
from distrl.scores.columns import CLOSED_FORM, Column, Curve, Run, Source
from distrl.scores.protocol import describe_protocol
from distrl.scores.rules import Rule
from distrl.scores.wording import count, frame_count, listing, setting


class _Variant(NamedTuple):
    agent: str
    settings: dict[str, Any]
    runs: dict[Path, list[Run]]  # By the SOURCE that they were found under.
    changed_settings: dict[str, Any]


def read_run_folders(roots: list[Path], rule: Rule) -> Source:
    variants: dict[str, _Variant] = {}
    unevaluated, unreadable, reevaluated = [], [], []
    for root, folder in _distinct_runs(roots):
        try:
            record = folder.read_record()
            agent, settings, run = _read_run(folder, record, rule)
        except DistrlError as error:  # One bad folder must not withhold a whole benchmark's table.
            unreadable.append(str(error))
            continue
        if run is None:
            unevaluated.append(str(folder.path))
            continue
        identity = json.dumps(settings, sort_keys=True, default=str)
        variant = _Variant(agent, settings, defaultdict(list), record.changed_settings)
        variants.setdefault(identity, variant).runs[root].append(run)
        if record.evaluation_changed:
            reevaluated.append(str(folder.path))

    omissions = []
    if unreadable:
        omissions.append(f"Left out {count(len(unreadable), 'unreadable run')}: {listing(unreadable, 3)}.")
    if unevaluated:
        when = f"by {frame_count(rule.frames)} frames" if rule.frames else "yet"
        omissions.append(
            f"Left out {count(len(unevaluated), 'run')} with no evaluation {when}: {listing(unevaluated, 3)}."
        )
    if reevaluated:
        omissions.append(f"The evaluation settings changed partway through {listing(reevaluated, 3)}.")
    named = list(zip(_names(list(variants.values())), variants.values(), strict=True))
    omissions += _unnamed_changes(named)
    return Source([column for name, variant in named for column in _columns(name, variant, rule)], omissions)


def _unnamed_changes(named: list[tuple[str, _Variant]]) -> list[str]:
    """A column must not pass for a paper's agent when its name does not say how it differs."""
    names_by_change = defaultdict(list)
    for name, variant in named:
        changes = [setting(key, value) for key, value in variant.changed_settings.items()]
        if unnamed := ", ".join(change for change in changes if change not in name):
            names_by_change[unnamed].append(name)
    return [
        f"Not the usual settings for {listing(names, 3)}: {changes}."
        for changes, names in names_by_change.items()
    ]


def _distinct_runs(roots: list[Path]) -> Iterator[tuple[Path, RunFolder]]:
    seen = set()
    for root in roots:
        folders = find_runs(root)
        if not folders:
            raise DistrlError(f"{root} holds no runs: no folder in it has a run.json, or a run's results.csv")
        for folder in folders:
            if (real := folder.path.resolve()) not in seen:
                seen.add(real)
                yield root, folder


def _read_run(folder: RunFolder, record: Record, rule: Rule) -> tuple[str, dict[str, Any], Run | None]:
    config, results = folder.read_config(), folder.read_results()
    try:
        agent, game, seed = str(config["agent"]["name"]), str(config["game"]), str(config["seed"])
        planned_frames = int(config["frames"])
        settings = _scoring_settings(config) | {"frames": rule.budget(planned_frames)}
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DistrlError(f"{folder.path / 'config.yaml'} is damaged: {error!r}") from None
    if settings.get("imputation.strategy") == "closed_form":
        agent += CLOSED_FORM
        settings.pop("imputation.jacobian", None)  # Only SciPy reads it.

    results.sort(key=lambda result: result.frames)
    frames = np.array([result.frames for result in results])
    curve = rule.counted(Curve(frames, np.array([result.eval_return for result in results])))
    if not len(curve.frames):
        return agent, settings, None
    past_budget = rule.frames is not None and frames[-1] >= rule.frames
    reached = int(curve.frames[-1])
    run = Run(
        game=find_game(game) or game,
        seed=seed,
        score=rule.score(curve),
        frames=reached,
        unfinished=record.status != "finished" and not past_budget,
        score_rollover=any(result.score_rollover and result.frames <= reached for result in results),
        curve=curve,
        folder=folder,
    )
    return agent, settings, run


def _scoring_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """What a run learns from, and how it is evaluated: more or shorter evaluations raise the best one."""
    settings = learning_settings(config)
    for key in ("game", "seed", *ROUNDING_KEYS):
        settings.pop(key, None)
    evaluation = config.get("eval", {})
    for key in ("every_frames", "episodes" if evaluation.get("episodes") else "frames"):
        if key in evaluation:
            settings[f"eval.{key}"] = evaluation[key]
    return settings


def _names(variants: list[_Variant]) -> list[str]:
    """The agent, then what varies. A preset's name stands for the many keys that it sets."""
    presets, siblings = defaultdict(set), defaultdict(list)
    for agent, settings, *_ in variants:
        presets[agent].add(settings.get("preset"))
        siblings[agent, settings.get("preset")].append(settings)
    varying = {family: _varying_keys(members) for family, members in siblings.items()}
    names = []
    for agent, settings, *_ in variants:
        keys = ["preset"] * (len(presets[agent]) > 1) + varying[agent, settings.get("preset")]
        suffix = ", ".join(setting(key, settings[key]) for key in keys if key in settings)
        names.append(f"{agent} ({suffix})" if suffix else agent)
    return names


def _varying_keys(members: list[dict[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for settings in members for key in settings)
    return [key for key in keys if len({repr(settings.get(key, ...)) for settings in members}) > 1]


def _columns(name: str, variant: _Variant, rule: Rule) -> Iterator[Column]:
    """One column, unless several SOURCEs hold the same seed of a game: then they are sets to compare."""
    seeds = [{(run.game, run.seed) for run in runs} for runs in variant.runs.values()]
    overlapping = sum(map(len, seeds)) > len(set().union(*seeds))
    for roots in [[root] for root in variant.runs] if overlapping else [list(variant.runs)]:
        runs = [run for root in roots for run in variant.runs[root]]
        protocol = describe_protocol(variant.settings, atari=any(find_game(run.game) for run in runs))
        source = listing(map(str, roots), 3)
        yield Column(name, source, runs, rule.description, protocol, variant.settings["frames"])
