"""Tensor operations an update, with its share of acting and targets: on a GPU, each launches a kernel.

Views and bare allocations launch none, and a `_foreach` call is one. Counting needs no GPU.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from measuring import AGENTS, Ours, print_table
from torch.utils._python_dispatch import TorchDispatchMode

COUNTED = {name: settings for name, settings in AGENTS.items() if "imputation=scipy" not in settings}
_FREE = ("empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view", "lift_fresh")


class Operations(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.function = "between graphs"
        self.counts: Counter[tuple[str, str]] = Counter()

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operation.overloadpacket.__name__
        copies_to_itself = name == "copy_" and args[0] is args[1]  # On a GPU, a transfer and not a kernel.
        if not (operation.is_view or name in _FREE or copies_to_itself):
            self.counts[self.function, name] += 1
        return operation(*args, **(kwargs or {}))

    def within(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            outer, self.function = self.function, name
            result = function(*arguments)
            self.function = outer
            return result

        return call


def count(overrides: Sequence[str]) -> dict[tuple[str, str], float]:
    """An update's operations, by function and name."""
    ours, operations = Ours(["preset=paper", "precision=bf16", "device=cpu", *overrides], 2), Operations()
    trainer = ours.trainer
    functions = [
        ("acting", trainer.actor, "begin"),
        ("storing", trainer.replay, "add"),
        ("storing", trainer.replay.frames, "write"),
        ("sampling", trainer.replay, "sample"),
        ("targets", trainer.learner.blocks, "prepare"),
        ("forward and loss", trainer.learner, "_graphed_fit"),
        ("backward and step", trainer.learner.groups, "descend"),
    ]
    for name, owner, method in functions:
        setattr(owner, method, operations.within(name, getattr(owner, method)))
    before = trainer.learner.gradient_steps
    with operations:
        ours.advance()
    trainer.close()
    return {
        key: total / (trainer.learner.gradient_steps - before) for key, total in operations.counts.items()
    }


def compare(overrides: Sequence[str] = (), by_name: bool = False) -> None:
    counts = {agent: count([*settings, *overrides]) for agent, settings in COUNTED.items()}
    rows: dict[str, Counter[str]] = {}
    for agent, totals in counts.items():
        for (function, name), total in totals.items():
            rows.setdefault(f"{function}: {name}" if by_name else function, Counter())[agent] += total
    rows = dict(sorted(rows.items()) if by_name else rows) | {"**all**": sum(rows.values(), Counter())}
    table = [[row, *(f"{totals[agent]:.1f}" for agent in counts)] for row, totals in rows.items()]
    print_table(["operations an update", *counts], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--by-name", action="store_true", help="a row for each kind of operation")
    options = parser.parse_args()
    compare(options.overrides, options.by_name)
