"""What `--columns` says: which agents to keep, and what a file's headings stand for."""

import re
from dataclasses import dataclass, field

from distrl.errors import DistrlError, unknown_name
from distrl.scores.columns import Column, Source

# What a column holds -> its usual headings, in lower case and without punctuation.
_HEADINGS = {
    "game": ("game", "games", "gamename", "environment", "environmentname", "env", "envid", "envname"),
    "agent": ("agent", "algorithm", "algo", "method"),
    "seed": ("seed", "run", "trial"),
    "frames": ("frames", "frame"),
    "score": ("score", "return"),
    "evaluation": ("evalepisodereturn", "evalreturn"),
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings}
_ITEM = re.compile(r"(?:\([^()]*\)|[^,])+")  # A variant's name holds commas: c51 (a=1, b=2).


@dataclass(frozen=True)
class Choice:
    agents: tuple[str, ...] = ()  # In the order given.
    roles: dict[str, str] = field(default_factory=dict)  # Heading -> what its column holds.

    @classmethod
    def parse(cls, text: str) -> "Choice":
        """From `c51,dqn` or `agent=model,frames=step`."""
        agents, roles = [], {}
        for item in filter(None, map(str.strip, _ITEM.findall(text))):
            name, _, heading = item.partition("=")
            if heading and _usual_role(name) in _HEADINGS:
                roles[heading.strip()] = _usual_role(name)
            else:
                agents.append(item)
        return cls(tuple(agents), roles)

    def role(self, heading: str) -> str:
        """`game` for "Environment name", `budgetframes` for "budget_frames"."""
        return self.roles.get(heading) or _usual_role(heading)

    def among(self, columns: list[Column]) -> list[Column]:
        """The chosen ones. A source that has none of them is not meant, and stays whole."""
        return [column for column in columns if column.name in self.agents] or columns

    def check(self, *sources: Source) -> None:
        """A misspelt name would otherwise choose nothing, in silence."""
        agents = {name for source in sources for name in source.agents}
        headings = {name for source in sources for name in source.headings}
        for kind, names, known in (("agent", self.agents, agents), ("heading", self.roles, headings)):
            for name in names:
                if name not in known:
                    problem = unknown_name(kind, name, known) if known else f"no file has a heading {name!r}"
                    raise DistrlError(f"--columns: {problem}")


def _usual_role(heading: str) -> str:
    letters = re.sub(r"[\W_]", "", heading.lower())
    return _ROLES.get(letters, letters)
