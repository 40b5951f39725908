"""The median over 57 games, estimated from a few of them by the regression of Aitchison et al. 2022."""

from collections.abc import Mapping
from typing import NamedTuple

from distrl.scores.grouping import grouped
from distrl.scores.references.catalogue import data_rows

LOWEST_FITTED = 40.0  # Agents with a lower median, in percent, were left out of the fit.
_TERMS = sorted(data_rows("aitchison2022"), key=lambda term: float(term["error_percent"]))


class MedianEstimate(NamedTuple):
    subset: str  # A game set's name.
    value: float  # In percent.
    relative_error: float  # Cross-validated, and an average, not a bound.


def estimate_median(means: Mapping[str, float]) -> MedianEstimate | None:
    """It takes raw scores by game, and uses the best subset that makes up at least half of those games."""
    for subset, terms in grouped(_TERMS, lambda term: term["subset"]).items():
        if all(term["game"] in means for term in terms) and len(means) <= 2 * len(terms):
            estimate = 1.0  # It becomes 1 + the median: 10^(Σ c log10(1 + z)), with z in percent.
            for term in terms:  # The fit's own baselines differ a little from the usual ones.
                random, human, coefficient = (float(term[key]) for key in ("random", "human", "coefficient"))
                z = 100 * (means[term["game"]] - random) / (human - random)
                estimate *= (1 + max(z, 0)) ** coefficient
            return MedianEstimate(subset, estimate - 1, round(float(terms[0]["error_percent"]) / 100, 3))
    return None
