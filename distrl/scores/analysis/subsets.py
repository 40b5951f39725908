"""The median over 57 games, estimated from a few of them by the regression of Aitchison et al. 2022."""

import csv
import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from distrl.scores.references.catalogue import DATA_DIR

LOWEST_FITTED = 40.0  # Agents with a lower median, in percent, were left out of the fit.


class MedianEstimate(NamedTuple):
    subset: str  # A game set's name.
    value: float  # In percent.
    relative_error: float  # Cross-validated, and an average, not a bound.


class _Term(NamedTuple):
    coefficient: float
    random: float  # The fit's own baselines, which differ a little from the usual ones.
    human: float


def estimate_median(means: Mapping[str, float]) -> MedianEstimate | None:
    """From raw scores by game, with the best subset that makes up at least half of those games."""
    for (error, subset), terms in sorted(_subsets().items()):
        if terms.keys() <= means.keys() and len(means) <= 2 * len(terms):
            # 10^(Σ c log10(1 + z)) − 1, with z the normalised score in percent.
            factors = (
                (1 + max(100 * (means[game] - random) / (human - random), 0)) ** coefficient
                for game, (coefficient, random, human) in terms.items()
            )
            return MedianEstimate(subset, math.prod(factors) - 1, error)
    return None


@cache
def _subsets() -> dict[tuple[float, str], dict[str, _Term]]:
    subsets: dict[tuple[float, str], dict[str, _Term]] = defaultdict(dict)
    for row in csv.DictReader((DATA_DIR / "aitchison2022.csv").read_text().splitlines()):
        error = round(float(row["error_percent"]) / 100, 3)
        subsets[error, row["subset"]][row["game"]] = _Term(*(float(row[field]) for field in _Term._fields))
    return subsets
