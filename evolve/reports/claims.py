"""Hypothesis tests of a study's claims."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evolve.intervals import Estimate, estimate_mean
from evolve.reports.ranks import MannWhitneyResult, compute_mann_whitney
from evolve.reports.statistics import SIGNIFICANCE_LEVEL, assess_equivalence, estimate_difference
from evolve.studies.schema import Claim

type ClaimSide = Sequence[Mapping[int, float]]
"""For each condition on one side of a claim, its values by seed."""
EQUIVALENCE_VERDICTS = {
    "equivalent": "agrees",
    "different": "disagrees",
    "inconclusive": "inconclusive",
}


class ClaimResult(NamedTuple):
    claim: Claim
    verdict: str
    first: Estimate | None = None
    second: Estimate | None = None
    difference: Estimate | None = None
    rank_test: MannWhitneyResult | None = None


def average_by_seed(side: ClaimSide) -> np.ndarray:
    """Return the mean over the conditions for each seed, since runs with one seed are correlated.

    A seed that some conditions lack is excluded, since its mean would cover other conditions.
    """
    common_seeds = [seed for seed in side[0] if all(seed in values for values in side)]
    return np.array([[values[seed] for seed in common_seeds] for values in side]).mean(axis=0)


def evaluate_claim(
    claim: Claim, first_side: ClaimSide, second_side: ClaimSide, quick: bool = False
) -> ClaimResult:
    """Test "higher" and "lower" by Mann-Whitney, and "alike" by an equivalence test."""
    if not all(side and all(side) for side in (first_side, second_side)):
        return ClaimResult(claim, "no runs yet")
    first, second = average_by_seed(first_side), average_by_seed(second_side)
    smaller_size = min(len(first), len(second))
    if not smaller_size:
        return ClaimResult(claim, "its conditions share no seed")
    rank_test = compute_mann_whitney(first, second)
    min_p_value = 2 / math.comb(len(first) + len(second), min(smaller_size, 20))
    if quick or min_p_value > SIGNIFICANCE_LEVEL:
        verdict = "too few runs"
    elif claim.expect == "alike":
        verdict = EQUIVALENCE_VERDICTS[assess_equivalence(first, second, claim.margin)]
    elif rank_test.p_value > SIGNIFICANCE_LEVEL:
        verdict = "inconclusive"
    else:
        verdict = (
            "agrees" if (rank_test.effect_size > 0.5) == (claim.expect == "higher") else "disagrees"
        )
    difference = estimate_difference(first, second)
    return ClaimResult(
        claim, verdict, estimate_mean(first), estimate_mean(second), difference, rank_test
    )
