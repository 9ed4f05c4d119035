from collections import Counter

import numpy as np
import pytest
from scipy import stats

from devdyn_envs import DevDynError
from evolve.optimizers.variation_operators import VariationSettings
from evolve.optimizers.variation_toolbox import VariationToolbox

SAMPLE_COUNT = 6000
ALPHABETS = (2, 3, 200)
PARENT = np.array([[0, 0, 10], [1, 1, 20], [0, 2, 30]], np.uint8)


def make_toolbox(alphabets=ALPHABETS, **settings):
    toolbox = VariationToolbox(alphabets, VariationSettings(**settings))
    toolbox.seed(0)
    return toolbox


def assert_frequencies(samples, expected):
    counts = Counter(samples)
    assert set(counts) == set(expected)
    observed = [counts[key] for key in expected]
    assert stats.chisquare(observed, np.multiply([*expected.values()], len(samples))).pvalue > 1e-3


def test_binary_tournament_probability_depends_on_rank():
    toolbox, fitness = make_toolbox(), np.array([0.2, -np.inf, 0.9, 0.5])
    # Of the six pairs, an individual wins one for each individual of lower fitness.
    assert_frequencies(
        [toolbox.select(fitness) for _ in range(SAMPLE_COUNT)], {0: 1 / 6, 3: 2 / 6, 2: 3 / 6}
    )
    losers = [toolbox.select_loser(fitness) for _ in range(SAMPLE_COUNT)]
    assert_frequencies(losers, {3: 1 / 6, 0: 2 / 6, 1: 3 / 6})


def test_tournament_ties_are_uniform():
    toolbox = make_toolbox()
    assert_frequencies(
        [toolbox.select(np.ones(4)) for _ in range(SAMPLE_COUNT)], dict.fromkeys(range(4), 1 / 4)
    )


def test_crossover_cuts_both_parents_at_same_field():
    toolbox, other = make_toolbox(), np.full((5, 3), 1, np.uint8)
    for first, second in ((PARENT, other), (other, PARENT)):
        children = [np.concatenate([first[:cut], second[cut:]]).tobytes() for cut in range(4)]
        samples = [toolbox.mate(first, second).tobytes() for _ in range(SAMPLE_COUNT)]
        assert_frequencies(samples, dict.fromkeys(children, 1 / 4))


def test_child_copies_parent_without_crossover():
    toolbox = make_toolbox(crossover_chance=0)
    assert all((toolbox.mate(PARENT * 0, PARENT) == PARENT).all() for _ in range(50))


def test_mutation_and_length_change_have_odds_four_to_one():
    toolbox = make_toolbox()
    children = [toolbox.mutate(PARENT) for _ in range(SAMPLE_COUNT)]
    assert_frequencies([len(child) for child in children], {2: 0.1, 3: 0.8, 4: 0.1})
    assert all((child < ALPHABETS).all() for child in children)
    changed_indices = [
        np.flatnonzero(child != PARENT).item() for child in children if len(child) == 3
    ]
    assert_frequencies(changed_indices, dict.fromkeys(range(9), 1 / 9))


def test_mutated_digit_is_uniform_over_other_values():
    toolbox, parent = make_toolbox(change_length_chance=0), PARENT[1:2]
    values = [toolbox.mutate(parent)[0, 1].item() for _ in range(SAMPLE_COUNT)]
    assert_frequencies(values, {0: 1 / 6, 1: 2 / 3, 2: 1 / 6})


def test_field_insertion_and_deletion_are_uniform():
    toolbox, events = make_toolbox(change_length_chance=1), []
    for _ in range(SAMPLE_COUNT):
        child = toolbox.mutate(PARENT)
        longer, shorter = (child, PARENT) if len(child) == 4 else (PARENT, child)
        indices = (
            index for index in range(len(longer)) if (np.delete(longer, index, 0) == shorter).all()
        )
        events.append((len(child), next(indices)))
    assert_frequencies(
        events,
        {(4, index): 1 / 8 for index in range(4)} | {(2, index): 1 / 6 for index in range(3)},
    )


def test_length_stays_within_bounds():
    toolbox, genotype, lengths = make_toolbox(max_fields=3), PARENT[:0], set()
    for _ in range(SAMPLE_COUNT):
        genotype = toolbox.mutate(genotype)
        lengths.add(len(genotype))
    assert lengths == {0, 1, 2, 3}


def test_mutation_count_is_poisson():
    toolbox = make_toolbox(change_length_chance=0, poisson_mutations=1.5)
    parent = np.zeros((900, 3), np.uint8)
    counts = [min(np.count_nonzero(toolbox.mutate(parent)), 5) for _ in range(SAMPLE_COUNT)]
    poisson = stats.poisson(1.5)
    assert_frequencies(
        counts, {count: poisson.pmf(count) for count in range(5)} | {5: poisson.sf(4)}
    )


@pytest.mark.parametrize("alphabets", [(), (1, 2), (2, 257)])
def test_invalid_alphabets_are_rejected(alphabets):
    with pytest.raises(DevDynError, match="2 to 256 values"):
        make_toolbox(alphabets)


def test_oversized_population_is_rejected():
    with pytest.raises(DevDynError, match="max_fields"):
        make_toolbox(population=100_000, max_fields=100_000)
