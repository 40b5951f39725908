"""What each column of a score table holds, by its heading and the user's choice."""

import re
from collections import Counter
from typing import NamedTuple

from distrl.scores.choice import Choice
from distrl.scores.files.sheet import Sheet
from distrl.scores.rules import ScoringRule

NO_FRAMES = "this log has no frame column. Add one headed `frame`, or name it with --columns frames=HEADING."

_ABOUT_A_RUN = ("seed", "frames", "protocol", "rule")
_READ = ("agent", "budgetframes", "unfinished", "pruned", "scorerollover", *_ABOUT_A_RUN)
_FORMULA_GUARD = re.compile(r"^'(?=['=+\-@])")  # Our own CSV puts an apostrophe before a name like "=x".

# Headings are matched as lower-case words with single spaces between them.
_WORD = re.compile(r"\d+%|[^\W_]+|[#%±]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{3})(?=[A-Z])")
_BOOKKEEPING = re.compile(
    r"#|no|nr|rank|index|id|unnamed( \d+)?|((global|env|total|num) ?)?(time ?)?steps?"
    r"|iteration|epoch|episodes|count|(run|wall) ?time|hours|minutes|seconds|fps|lr|learning rate"
)
_ONE_SEED = re.compile(r" seed ?\d+$")
_STATISTIC = r"±|%|st(d|dev|ddev|derr)|standard (deviation|error)|sd|sem|normali[sz]ed|hns"
_MAYBE_STATISTIC = r"se|err(or)?|var(iance)?|ci\d*|min|max|norm|pct|percent|rank"  # Also in agents' names.
_FILLER = r"dev|deviation|of|human|scores?|\d+%|low(er)?|high|upper"
_QUALIFIED = re.compile(
    rf"(?P<before>.*?)(?: (?:{_FILLER}))?"
    rf"(?: (?:(?P<sure>{_STATISTIC})|{_MAYBE_STATISTIC})(?: (?:{_FILLER}))*(?!\S))+(?P<after>.*)"
)


class Layout(NamedTuple):
    by_role: dict[str, int]  # The first column that has each.
    scores: dict[int, str]  # Column -> its agent's name, or "" where each row names the agent.
    unread: list[int]
    is_wide: bool  # A column an agent.
    is_log: bool  # A row an evaluation.
    is_ours: bool  # As `--format csv` writes it.
    doubtful: set[str]  # Headings that may be an agent's or a statistic's.

    def columns_of(self, *roles: str) -> list[int]:
        return [self.by_role[role] for role in roles if role in self.by_role]


def unguarded(text: str) -> str:
    return _FORMULA_GUARD.sub("", text) if text.startswith("'") else text


def find_layout(sheet: Sheet, rule: ScoringRule, choice: Choice) -> Layout:
    headings = sheet.header.cells
    roles = [choice.role(heading) for heading in headings]
    chosen = {choice.roles[heading] for heading in headings if heading in choice.roles}
    if chosen & {"score", "evaluation"}:
        chosen |= {"score", "evaluation", rule.name}
    roles = [
        role if heading in choice.roles or role not in chosen else ""
        for heading, role in zip(headings, roles, strict=True)
    ]
    index = {role: i for i, role in reversed(list(enumerate(roles)))}
    known = {sheet.game_index, *(index.get(role) for role in _READ)}
    others = [i for i in range(len(headings)) if i not in known]

    is_log = "evaluation" in index and "frames" in index
    if "evaluation" in index and not is_log and sheet.game_index is None:
        raise sheet.error(sheet.header, NO_FRAMES)
    is_wide = not (
        is_log
        or "agent" in index
        or "score" in chosen
        or ("score" in index and "seed" in index)
        or ("evaluation" in index and len(others) > 1)
    )
    doubtful: set[str] = set()
    if is_wide:
        scores, doubtful = _agent_columns(sheet, [i for i in others if roles[i] not in _ABOUT_A_RUN], choice)
    else:
        wanted = ("evaluation",) if is_log else ("score", "evaluation", rule.name)
        scores = {_score_column(sheet, roles, wanted): "" if "agent" in index else sheet.stem}
    is_ours = {"kind", "budgetframes", "note"} <= index.keys()
    unread = [] if is_ours else [i for i in others if i not in scores]
    return Layout(index, scores, unread, is_wide, is_log, is_ours, doubtful)


def _score_column(sheet: Sheet, roles: list[str], wanted: tuple[str, ...]) -> int:
    ask = "Name one with --columns score=HEADING, or eval_return=HEADING for a row an evaluation."
    for role in wanted:
        if roles.count(role) > 1:
            raise sheet.error(sheet.header, f"more than one column holds the {role}. {ask}")
        if role in roles:
            return roles.index(role)
    raise sheet.error(sheet.header, f"there is an agent column, so one must be headed `score`. {ask}")


def _agent_columns(sheet: Sheet, candidates: list[int], choice: Choice) -> tuple[dict[int, str], set[str]]:
    names = {i: unguarded(sheet.header.cells[i]) for i in candidates if sheet.header.cells[i]}
    verdicts: dict[int, bool | None] = {i: choice.includes(name) for i, name in names.items()}
    if not any(verdicts.values()):
        spaced = {i: _CAMEL_HUMP.sub(" ", name[:200]).lower() for i, name in names.items()}
        words = {i: " " + " ".join(_WORD.findall(text)) for i, text in spaced.items()}
        plain = {f"{text} " for text in words.values() if not _QUALIFIED.fullmatch(text)}
        verdicts = {i: _is_agent(words[i], plain) for i in names}
        if len(seeds := [names[i] for i in names if _ONE_SEED.search(words[i])]) > 1:
            cure = "Give each a row, with a `seed` column, or compare them by listing them with --columns."
            raise sheet.error(
                sheet.header, f"{seeds[0]!r} and {seeds[1]!r} look like seeds, not agents. {cure}"
            )
    if not (agents := {i: name for i, name in names.items() if verdicts[i] is not False}):
        problem = "no heading is that of an agent's raw scores. If one is, name it with --columns NAME."
        raise sheet.error(sheet.header, problem)
    ((name, uses),) = Counter(agents.values()).most_common(1)
    if uses > 1:
        raise sheet.error(sheet.header, f"two columns are headed {name!r}. Name them apart.")
    return agents, {name for i, name in agents.items() if verdicts[i] is None}


def _is_agent(words: str, plain: set[str]) -> bool | None:
    """None if the heading cannot settle it. `plain` are the table's headings that name no statistic."""
    if _BOOKKEEPING.fullmatch(words.strip()):
        return False
    if not (match := _QUALIFIED.fullmatch(words)):
        return True
    subject = match["before"] + match["after"]
    is_about_another = any(other.startswith(f"{subject} ") for other in plain)
    if match["after"]:  # "SD-DQN" is an agent, but beside "DQN" it could be either.
        return None if is_about_another else True
    return False if match["sure"] or is_about_another or not subject else None
