"""Run folders as columns. Runs are seeds of one column only if all their other settings agree."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from distrl.configs.schema import Config
from distrl.errors import DistrlError
from distrl.games import find_game, is_gymnasium_id
from distrl.runs import Record, RunFolder, find_runs
from distrl.scores.columns import CLOSED_FORM, Column, Origin, Run, ScoreCurve, Source
from distrl.scores.identity import agent_key, scoring_settings
from distrl.scores.protocol import GameProtocol
from distrl.scores.rules import ScoringRule
from distrl.scores.wording import count, frame_count, listing


class _Variant(NamedTuple):
    settings: dict[str, Any]
    runs: dict[Path, list[Run]]  # By the SOURCE that they were found under.
    changed_settings: dict[str, Any]

    @property
    def heading(self) -> str:
        """er_dqn, er_dqn_closed_form, er_dqn-der"""
        ending = CLOSED_FORM * (self.settings.get("imputation.strategy") == "closed_form")
        recipe = self.settings["recipe"]
        return f"{self.settings['agent.name']}{ending}" + (f"-{recipe}" if recipe else "")


def read_run_folders(roots: list[Path], rule: ScoringRule) -> Source:
    variants: dict[str, _Variant] = {}
    unevaluated, unreadable, reevaluated = [], [], []
    for root, folder in _distinct_runs(roots):
        try:
            record = folder.read_record()
            settings, run = _read_run(folder, record, rule)
        except DistrlError as error:  # One bad folder must not withhold a whole benchmark's table.
            unreadable.append(str(error))
            continue
        if run is None:
            unevaluated.append(str(folder.path))
            continue
        in_force = {key: value for key, value in settings.items() if value is not None and value != []}
        identity = json.dumps(in_force, sort_keys=True, default=str)
        variant = _Variant(settings, defaultdict(list), record.changed_settings)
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
    found = list(variants.values())
    told_apart = zip(found, _telling_settings(found), strict=True)
    return Source([column for each in told_apart for column in _columns(*each, rule)], omissions)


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


def _read_run(folder: RunFolder, record: Record, rule: ScoringRule) -> tuple[dict[str, Any], Run | None]:
    config, results = folder.read_config(), folder.read_results()
    try:
        typed, game, seed = msgspec.convert(config, Config), config["game"], str(config["seed"])
        settings = scoring_settings(config) | {"frames": rule.budget(int(config["frames"]))}
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DistrlError(f"the config of {folder.path} is damaged: {error!r}") from None

    results.sort(key=lambda result: result.frames)
    frames = np.array([result.frames for result in results])
    curve = rule.counted(ScoreCurve(frames, np.array([result.eval_return for result in results])))
    if not len(curve.frames):
        return settings, None
    past_budget = rule.frames is not None and frames[-1] >= rule.frames
    reached = int(curve.frames[-1])
    run = Run(
        game=find_game(game) or game,
        seed=seed,
        score=rule.score(curve),
        frames=reached,
        unfinished=record.status != "finished" and not past_budget,
        score_rollover=typed.predates_format_3
        and any(result.score_rollover and result.frames <= reached for result in results),
        curve=curve,
        folder=folder,
    )
    return settings, run


def _telling_settings(variants: list[_Variant]) -> Iterator[dict[str, Any]]:
    """What tells each from the agent's others. A preset stands for the many keys that it sets."""

    def family(variant: _Variant) -> tuple[str, str, str]:
        return variant.heading, str(variant.settings["preset"]), str(variant.settings["init_from"])

    presets, siblings = defaultdict(set), defaultdict(list)
    for variant in variants:
        presets[variant.heading].add(variant.settings["preset"])
        siblings[family(variant)].append(variant.settings)
    varying = {key: _varying_keys(members) for key, members in siblings.items()}
    for variant in variants:
        keys = ["init_from"] * bool(variant.settings["init_from"])
        keys += ["preset"] * (len(presets[variant.heading]) > 1) + varying[family(variant)]
        yield {key: variant.settings[key] for key in keys if key in variant.settings}


def _varying_keys(members: list[dict[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for settings in members for key in settings)
    return [key for key in keys if len({repr(settings.get(key)) for settings in members}) > 1]


def _columns(variant: _Variant, telling: dict[str, Any], rule: ScoringRule) -> Iterator[Column]:
    """One column, unless several SOURCEs hold the same seed of a game: then they are sets to compare."""
    seeds = [{(run.game, run.seed) for run in runs} for runs in variant.runs.values()]
    overlapping = sum(map(len, seeds)) > len(set().union(*seeds))
    for roots in [[root] for root in variant.runs] if overlapping else [list(variant.runs)]:
        runs = [run for root in roots for run in variant.runs[root]]
        is_atari = not all(is_gymnasium_id(run.game) for run in runs)
        yield Column(
            heading=variant.heading,
            agent=agent_key(str(variant.settings["agent.name"])),
            origin=Origin("runs", tuple(map(str, roots))),
            runs=runs,
            rule=rule.description,
            protocol=GameProtocol.of_run(variant.settings, is_atari),
            frames=variant.settings["frames"],
            recipe=agent_key(str(variant.settings["recipe"] or "")),
            variant=telling,
            unusual={key: value for key, value in variant.changed_settings.items() if key not in telling},
        )
