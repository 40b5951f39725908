"""What each column of a score table holds, by its heading, its cells and the user's choice."""

import re
from collections import Counter
from typing import NamedTuple

from distrl.scores.choice import Choice
from distrl.scores.files.sheet import Sheet
from distrl.scores.names import agent_and_seed, run_in_path
from distrl.scores.rules import ScoringRule
from distrl.stored.numbers import is_remark

NO_FRAMES = "this log has no frame column. Add one headed `frame`, or name it with --columns frames=HEADING."
NORMALISED = re.compile(r"(?<!un)(?<!un-)(?<!non-)(?<!not )normali[sz]ed|(?<![a-z])hns|% (of )?human", re.I)
FORMULA_GUARD = re.compile(r"^'(?=['=+\-@])")  # Our own CSV puts an apostrophe before a name like "=x".

_ABOUT_A_RUN = ("seed", "frames", "protocol", "rule")
_READ = ("game", "agent", "budgetframes", "unfinished", "pruned", "scorerollover", *_ABOUT_A_RUN)
_EXPORTED = re.compile(r"(.+) - ((?!_|global_step).*)(?<!__MIN)(?<!__MAX)")  # By Weights & Biases.

# Headings are matched as lower-case words with single spaces between them.
_WORD = re.compile(r"\d+%|[A-Z]?[a-z]{3,}(?=[A-Z])|[^\W_]+|[#%±]")
_STATISTIC = r"±|%|st(d|dev|ddev|derr)|standard (deviation|error)|sd|sem?|err(or)?|var(iance)?|ci\d*|min|max"
_NO_AGENT = re.compile(
    r"#|no|nr|index|id|unnamed( \d+)?|iteration|epoch|episodes|count|hours|minutes|seconds|fps|lr"
    r"|learning rate|((global|env|total|num) ?)?(time ?)?steps?|(run|wall|.* )?time"
    rf"|(.* )?({_STATISTIC}|norm(ali[sz]ed)?|hns|pct|percent|rank)"
    r"( (dev|deviation|of|human|scores?|\d+%|low(er)?|high|upper))*"
)
_STATISTIC_OF = re.compile(rf"(?:{_STATISTIC}|normali[sz]ed|hns) (?P<agent>.*)")  # "SD-DQN" is an agent.


class Layout(NamedTuple):
    by_role: dict[str, int]  # The column that has each.
    scores: dict[int, tuple[str, str]]  # Column -> its agent and seed, where its heading gives them.
    unread: list[int]
    is_wide: bool  # A column an agent, and a row a game.
    is_log: bool  # A row an evaluation.
    is_ours: bool  # As `--format csv` writes it.


def find_layout(sheet: Sheet, rule: ScoringRule, choice: Choice) -> Layout:
    roles = [
        "game" if i == sheet.game_index else choice.role(text) for i, text in enumerate(sheet.header.cells)
    ]
    chosen = {roles[i]: i for i, heading in enumerate(sheet.header.cells) if heading in choice.roles}
    index = {role: i for i, role in reversed(list(enumerate(roles)))} | chosen
    is_timed = "evaluation" in index and "score" not in chosen and not {"frames", "steps"}.isdisjoint(index)
    if (is_log := is_timed or "game" not in index) and index.setdefault("frames", index.get("steps", -1)) < 0:
        raise sheet.error(NO_FRAMES)
    others = [i for i, role in enumerate(roles) if role not in _READ or index[role] != i]

    is_long = "agent" in index or "score" in chosen or {"score", "seed"} <= index.keys()
    if is_wide := not (is_log or is_long or ("evaluation" in index and len(others) > 1)):
        scores = _agent_columns(sheet, [i for i in others if roles[i] not in _ABOUT_A_RUN], choice)
    elif not (scores := _exported_runs(sheet, choice) if is_log else {}):
        wanted = ("evaluation", "score", "value") if is_log else ("score", "evaluation", rule.name)
        role = next((role for found in (chosen, index) for role in wanted if role in found), "")
        if not role or (role not in chosen and roles.count(role) > 1):
            ask = "Name it with --columns score=HEADING, or eval_return=HEADING for a row an evaluation."
            raise sheet.error(f"exactly one column must be headed `score`. {ask}")
        scores = {index[role]: ("", "")}
    for name, _ in (each for each, uses in Counter(scores.values()).items() if uses > 1):
        raise sheet.error(f"two columns are headed {name!r}. Name them apart.")
    is_ours = {"kind", "budgetframes", "note"} <= index.keys()
    unread = [] if is_ours else [i for i in others if i not in scores]
    return Layout(index, scores, unread, is_wide, is_log, is_ours)


def _exported_runs(sheet: Sheet, choice: Choice) -> dict[int, tuple[str, str]]:
    """Each run is an agent, unless its name gives a seed or the user calls the whole file one agent."""
    runs = {i: found for i, text in enumerate(sheet.header.cells) if (found := _EXPORTED.fullmatch(text))}
    runs = {i: run for i, run in runs.items() if {run[0], run[2]} & choice.roles.keys()} or runs
    if len(metrics := sorted({run[2] for run in runs.values()})) > 1:
        raise sheet.error(f"it has {metrics[0]!r} and {metrics[1]!r}. Name one with --columns score=METRIC.")
    is_one = choice.includes(run_in_path(sheet.path)["agent"])
    return {i: ("", str(n)) if is_one else agent_and_seed(runs[i][1]) for n, i in enumerate(runs)}


def _agent_columns(sheet: Sheet, candidates: list[int], choice: Choice) -> dict[int, tuple[str, str]]:
    names = {i: FORMULA_GUARD.sub("", sheet.header.cells[i]) for i in candidates if sheet.header.cells[i]}
    wanted = [i for i in names if choice.percents_a_unit(sheet.path) and NORMALISED.search(names[i])]
    if not (agents := [i for i in names if choice.includes(names[i])] or wanted):
        words = {i: " ".join(_WORD.findall(names[i][:200])).lower() for i in names}
        about = {i: found["agent"] for i in names if (found := _STATISTIC_OF.fullmatch(words[i]))}
        agents = [i for i in names if not (_NO_AGENT.fullmatch(words[i]) or about.get(i) in words.values())]
        below = [row.cells for row in sheet.top if row.number > sheet.header.number]
        cells = {i: {cell for row in below for cell in row[i : i + 1] if cell} for i in agents}
        agents = [i for i in agents if 2 * sum(map(is_remark, cells[i])) <= len(cells[i])] or agents
        if len(seeds := [names[i] for i in agents if agent_and_seed(names[i])[1]]) > 1:
            cure = "Give each a row, with a `seed` column, or compare them by listing them with --columns."
            raise sheet.error(f"{seeds[0]!r} and {seeds[1]!r} look like seeds, not agents. {cure}")
    if not agents:
        cure = "Name one with --columns NAME, or add --units percent or --units fraction."
        raise sheet.error(f"no heading is that of an agent's raw scores. {cure}")
    return {i: (names[i], "") for i in agents}
