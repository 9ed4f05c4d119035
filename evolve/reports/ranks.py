"""The two-tailed Mann-Whitney test, with ties, in bounded time."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import stats

MAX_EXACT_UPDATES = 100_000_000
"""Table updates for one exact distribution. Any two samples of up to 60 values need fewer."""
MIN_NORMAL_COUNT = 30
"""The normal approximation needs this many untied values, on average, in the smaller sample."""
PERMUTATION_COUNT = 19_999


class MannWhitneyResult(NamedTuple):
    p_value: float
    """Two-tailed."""
    effect_size: float
    """Vargha and Delaney's A: P(first > second) + P(first = second) / 2."""


def compute_mann_whitney(first: np.ndarray, second: np.ndarray) -> MannWhitneyResult:
    """Test whether two samples come from one distribution.

    The p-value is the fraction of all splits of the pooled values whose U is at least as far from
    its mean as the observed U. Beyond ``MAX_EXACT_UPDATES`` it is approximated, by the normal
    distribution where that is accurate and by seeded random splits elsewhere.
    """
    pooled = np.concatenate([first, second])
    _, group_indices, group_sizes = np.unique(pooled, return_inverse=True, return_counts=True)
    # Twice the midrank less its mean is an integer. A sample's sum of these is 2 (U - E[U]).
    group_ranks = 2 * group_sizes.cumsum() - group_sizes - len(pooled)
    rank_sum = int(group_ranks[group_indices[: len(first)]].sum())
    effect_size = 0.5 + rank_sum / (2 * len(first) * len(second))
    if rank_sum == 0:
        return MannWhitneyResult(1.0, effect_size)
    sample_size = min(len(first), len(second))
    # The largest group of ties is counted in closed form, so a ceiling or a floor adds no cost.
    mode_index = group_sizes.argmax()
    ranks = np.repeat(np.delete(group_ranks, mode_index), np.delete(group_sizes, mode_index))
    offsets = ranks - ranks[0]
    stride = max(int(np.gcd.reduce(offsets)), 1)
    offsets //= stride
    max_count = min(sample_size, len(ranks))
    if len(ranks) * (max_count + 1) * (int(offsets[-max_count:].sum()) + 1) <= MAX_EXACT_UPDATES:
        table = _tabulate_subset_sums(tuple(offsets.tolist()), max_count)
        counts, offset_sums = np.ogrid[: table.shape[0], : table.shape[1]]
        sums = counts * ranks[0] + stride * offset_sums
        sums += (sample_size - counts) * group_ranks[mode_index]
        weights = stats.hypergeom.pmf(counts, len(pooled), len(ranks), sample_size)
        p_value = (weights * table)[abs(sums) >= abs(rank_sum)].sum()
    elif sample_size * len(ranks) >= MIN_NORMAL_COUNT * len(pooled):
        p_value = stats.mannwhitneyu(first, second, method="asymptotic").pvalue
    else:
        rng = np.random.default_rng(0)
        counts = rng.hypergeometric(
            len(ranks), group_sizes[mode_index], sample_size, PERMUTATION_COUNT
        )
        sums = np.array([rng.choice(ranks, count, replace=False).sum() for count in counts])
        sums += (sample_size - counts) * group_ranks[mode_index]
        p_value = (1 + np.count_nonzero(abs(sums) >= abs(rank_sum))) / (1 + PERMUTATION_COUNT)
    # Rounding to 12 digits keeps a p-value such as 1/20 from exceeding an equal threshold.
    return MannWhitneyResult(min(float(f"{p_value:.12g}"), 1.0), effect_size)


@lru_cache(maxsize=4)
def _tabulate_subset_sums(values: tuple[int, ...], max_count: int) -> np.ndarray:
    """Return, at ``[count, total]``, the probability that ``count`` random values have that sum.

    ``values`` are non-negative and ascending. Samples with no ties reuse a cached table.
    """
    table = np.zeros((max_count + 1, sum(values[-max_count:]) + 1))
    table[0, 0] = 1
    counts = np.arange(max_count + 1)[:, None]
    for size, value in enumerate(values, 1):
        row_count = min(size, max_count) + 1
        column_count = sum(values[size - row_count + 1 : size]) + 1
        active, inclusion = table[:row_count, :column_count], counts[:row_count] / size
        included = active[:-1, : column_count - value] * inclusion[1:]
        active *= 1 - inclusion
        active[1:, value:] += included
    return table
