"""Run folders as columns. Runs are seeds of one column only if all their other settings agree."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from distrl.configs.games import find_game, is_gymnasium_id, may_be_read_otherwise
from distrl.configs.older_formats import has_counted_rollovers_as_losses, upgraded_config
from distrl.configs.schema import Config
from distrl.errors import DistrlError
from distrl.scores.columns import CLOSED_FORM, Column, Origin, Place, Reading, Run, ScoreCurve
from distrl.scores.grouping import grouped
from distrl.scores.identity import one_spelling, pairing_keys, scoring_settings
from distrl.scores.protocol import GameProtocol
from distrl.scores.rules import ScoringRule
from distrl.scores.wording import count, frame_count, listing
from distrl.stored import Record, Result, RunFolder, find_runs
from distrl.stored.identity import code_versions, disputed
from distrl.stored.settings import NAME_KEYS, ROUNDING_KEYS
from distrl.stored.sweep_folder import SweepFolder, SweepIndex


class _Found(NamedTuple):
    root: Path  # The SOURCE that it was found under.
    run: Run
    settings: dict[str, Any]
    record: Record
    config: Config
    results: list[Result]
    sweep: Path | None = None
    place: Place | None = None
    finalists: int = 0

    @property
    def heading(self) -> str:
        """It is a variant's given name, or else one such as er_dqn, er_dqn_closed_form or er_dqn-der."""
        if place := self.place:
            return one_spelling(f"{place.name} ({place.crossed})" if place.crossed else place.name)
        ending = CLOSED_FORM * (self.settings.get("imputation.strategy") == "closed_form")
        return "-".join(filter(None, [f"{self.settings['agent.name']}{ending}", self.settings["recipe"]]))

    @property
    def family(self) -> tuple[str, ...]:
        return self.heading, str(self.settings["preset"]), str(self.settings["init_from"])

    @property
    def identity(self) -> str:
        return _in_force([self.heading, self.place and self.sweep], self.settings)

    @property
    def folder(self) -> RunFolder:
        assert self.run.folder
        return self.run.folder

    @property
    def nameless(self) -> str:
        return _in_force([], {key: value for key, value in self.settings.items() if key not in NAME_KEYS})

    @property
    def outcome(self) -> tuple[object, ...]:
        """It is the same for a run and its repeat in one SOURCE, down to each training episode's return."""
        has_trained = any(result.train_return is not None for result in self.results)
        history = tuple(self.results) if has_trained else self.folder.path
        return self.root, self.nameless, self.record.commit, self.run.game, self.run.seed, history


def _in_force(facts: list[object], settings: dict[str, Any]) -> str:
    in_force = {key: value for key, value in settings.items() if value is not None and value != []}
    return json.dumps([facts, in_force], sort_keys=True, default=str)


def read_run_folders(roots: list[Path], rule: ScoringRule) -> Reading:
    folders: dict[Path, tuple[Path, RunFolder]] = {}
    for root in roots:
        if not (under := find_runs(root)):
            raise DistrlError(f"{root} holds no runs: no folder in it has a run.json, or a run's results.csv")
        folders = {folder.path.resolve(): (root, folder) for folder in under} | folders
    found, remarks, damage = [], defaultdict(list), []

    @cache
    def read_index(sweep: Path) -> SweepIndex:
        try:
            return SweepFolder(sweep).read_index()
        except (DistrlError, OSError) as error:
            damage.append(f"The sweep's own names and decisions are left out, because {error}.")
            return SweepIndex()

    for root, folder in sorted(folders.values(), key=lambda each: roots.index(each[0])):
        try:
            folder = folder.without_damaged_files()
            each = _read_run(root, folder, rule, read_index)
        except DistrlError as error:  # One bad folder must not withhold a whole benchmark's table.
            remarks["The tables leave out {} that could not be read"].append(str(error))
            continue
        if folder.damaged:
            text = "A damaged file is passed over in {}, whose other files give the scores"
            remarks[text].append(f"{listing(folder.damaged)} in {folder.path}")
        if each.run.frames is None:
            when = f"by {frame_count(rule.frames)} frames" if rule.frames else "yet"
            remarks[f"The tables leave out {{}} with no evaluation {when}"].append(str(folder.path))
            continue
        if each.record.evaluation_changed:
            text = "The evaluation settings changed partway through {}, so the scores mix two protocols"
            remarks[text].append(str(folder.path))
        found.append(each)
    found = [each for alike in grouped(found, lambda each: each.nameless).values() for each in _apart(alike)]
    repeats = grouped(found, lambda each: each.outcome).values()
    for first, *copies in repeats:
        for copy in copies:
            text = "The tables leave out {} with the settings, seed and results of another"
            remarks[text].append(f"{copy.folder.path} repeats {first.folder.path}")
    variants = list(grouped((first for first, *_ in repeats), lambda each: each.identity).values())
    telling = _telling_keys([variant[0] for variant in variants])
    columns = [column for each in variants for column in _columns(each, telling[each[0].family], rule)]
    omissions = [f"{text.format(count(len(at), 'run'))}: {listing(at, 3)}." for text, at in remarks.items()]
    return Reading(columns, omissions + damage)


def _read_run(
    root: Path, folder: RunFolder, rule: ScoringRule, read_index: Callable[[Path], SweepIndex]
) -> _Found:
    record, config, results = folder.read_record(), folder.read_config(), folder.read_results()
    try:
        typed, game, seed = (
            msgspec.convert(upgraded_config(config), Config),
            config["game"],
            str(config["seed"]),
        )
        settings = scoring_settings(config) | {"frames": rule.budget(int(config["frames"]))}
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DistrlError(f"the config of {folder.path} is damaged: {error!r}") from None
    if origin := record.origin:  # The run that `init_from` names may have trained on between two seeds.
        settings["origin"] = f"{str(origin.get('sha256'))[:7]} at {origin.get('frames')} frames"
    curve = ScoreCurve(np.array([r.frames for r in results]), np.array([r.eval_return for r in results]))
    is_short = record.status != "finished" and not any(curve.frames >= (rule.frames or np.inf))
    is_pruned = is_short and record.status == "pruned"
    run = Run(find_game(game) or game, seed, np.nan, curve=curve, folder=folder)
    run = run._replace(unfinished=is_short and not is_pruned, pruned=is_pruned)
    run = rule.scored(run) or run
    rolled_over = any(result.score_rollover and result.frames <= (run.frames or 0) for result in results)
    run = run._replace(score_rollover=has_counted_rollovers_as_losses(typed) and rolled_over)
    # A job's folder may be a link, which is not followed.
    path = root.resolve() / folder.path.relative_to(root)
    sweep, variant = path.parent.parent.parent, path.parent.parent.name
    found = _Found(root, run, settings, record, typed, results)
    if "/".join(path.parts[-3:]) not in (index := read_index(sweep)).frames:
        return found
    finalists = index.halving.finalists
    found = found._replace(sweep=sweep, finalists=len(finalists) * (variant in finalists))
    if not (label := index.labels.get(variant)):
        swept = {key: getattr(typed, key) for key in ROUNDING_KEYS if key in index.swept_keys}
        return found._replace(settings=settings | swept)
    # Two experiments may use the same names, so each is a source of its own.
    own_root = folder.path.parents[2] if sweep.is_relative_to(root.resolve()) else root
    return found._replace(
        root=own_root, place=Place([*index.labels].index(variant), label.name, label.crossed)
    )


def _apart(alike: list[_Found]) -> Iterator[_Found]:
    """Adds to the settings whatever else differs between runs whose configs learn the same."""
    particulars = [
        {f"code.{module}": version for module, version in versions.items()}
        for versions in code_versions((each.folder, each.record) for each in alike)
    ]
    for each, its in zip(alike, particulars, strict=True):
        if may_be_read_otherwise(each.run.game):
            its[f"observations.{each.run.game}"] = (
                "as bytes" if each.config.env.any_box_is_image else "as given"
            )
    # Runs that only round otherwise are seeds of one agent, unless that is all that tells two of them apart.
    rounding = [{key: str(getattr(each.config, key)) for key in ROUNDING_KEYS} for each in alike]
    seeds = grouped(range(len(alike)), lambda at: (alike[at].root, alike[at].heading, *alike[at].run[:2]))
    keys = {key for same in seeds.values() for key in disputed(rounding[at] for at in same)}
    differing = disputed(particulars)
    for each, its in zip(alike, particulars, strict=True):
        more = {key: its[key] for key in differing if key in its}
        yield each._replace(
            settings=each.settings | more | {key: getattr(each.config, key) for key in sorted(keys)}
        )


def _telling_keys(variants: list[_Found]) -> dict[tuple[str, ...], list[str]]:
    """They tell each family's variants from the agent's others. A preset stands for the keys that it sets."""
    families, telling = grouped(variants, lambda each: each.family), {}
    for family, members in families.items():
        keys = ["init_from"] * bool(members[0].settings["init_from"])
        keys += ["preset"] * any(other[0] == family[0] and other[1] != family[1] for other in families)
        names = dict.fromkeys(key for each in members for key in each.settings)
        telling[family] = keys + [k for k in names if len({repr(m.settings.get(k)) for m in members}) > 1]
    return telling


def _columns(variant: list[_Found], keys: list[str], rule: ScoringRule) -> Iterator[Column]:
    """It is one column, unless several SOURCEs hold the same seed of a game: those are sets to compare."""
    first, by_root = variant[0], grouped(variant, lambda each: each.root)
    overlap = len({(each.root, *each.run[:2]) for each in variant}) > len({each.run[:2] for each in variant})
    telling = {key: first.settings[key] for key in keys if key in first.settings}
    agent, recipe = pairing_keys(first.settings)
    for part in by_root.values() if overlap else [variant]:
        yield Column(
            heading=first.heading,
            agent=agent,
            origin=Origin("runs", tuple(dict.fromkeys(str(each.root) for each in part))),
            runs=[each.run for each in part],
            rule=rule.description,
            protocol=GameProtocol.of_run(first.settings, not all(is_gymnasium_id(e.run.game) for e in part)),
            frames=first.settings["frames"],
            recipe=recipe,
            variant=telling,
            unusual={k: value for k, value in first.record.changed_settings.items() if k not in telling},
            sweep=part[0].sweep,
            in_sweep=first.place,
            finalists=max(each.finalists for each in part),
        )
