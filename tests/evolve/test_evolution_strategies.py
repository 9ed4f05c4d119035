"""OpenAI-ES and SNES against their equations, and ``start_from`` of the vector optimisers."""

import math

import numpy as np
import pytest
from scipy import stats

from devdyn_envs import DevDynError
from evolve.optimizers import gaussian_search
from evolve.optimizers.base import Problem
from evolve.plugins import optimizers
from evolve.runs.checkpoint import SerializedState

parametrize_strategies = pytest.mark.parametrize("name", ["openai-es", "snes"])


def make_optimizer(name, gene_count, **arguments):
    np.random.seed(0)
    return optimizers[name](Problem(gene_count), np.random.default_rng(0), **arguments)


def compute_fitness(genotypes):
    return -np.square(genotypes - np.linspace(-0.5, 0.5, genotypes.shape[1])).sum(axis=1)


def test_openai_es_follows_adam_on_centred_ranks():
    arguments = {"learning_rate": 0.02, "l2_coefficient": 0.3, "sigma_decay": 0.9}
    optimizer = make_optimizer("openai-es", 5, population=10, min_sigma=0.07, **arguments)
    mean, first, second, sigma = np.zeros(5), 0, 0, 0.1
    for step in range(1, 9):
        genotypes = optimizer.ask()
        noise, fitness = (genotypes - mean) / sigma, compute_fitness(genotypes)
        assert noise[:5] == pytest.approx(-noise[5:], abs=1e-4)
        optimizer.tell(fitness)
        gradient = ((stats.rankdata(fitness) - 1) / 9 - 0.5) @ noise / (10 * sigma) - 0.3 * mean
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        mean = mean + 0.02 * first / (1 - 0.9**step) / np.sqrt(second / (1 - 0.999**step))
        sigma = max(0.9 * sigma, 0.07)
        assert optimizer.mean == pytest.approx(mean, abs=1e-6)
        assert optimizer.sigma == pytest.approx(sigma)


def test_snes_follows_natural_gradient():
    optimizer = make_optimizer("snes", 5, population=9, sigma=0.05)
    mean, sigma = np.zeros(5), np.full(5, 0.05)
    for _ in range(6):
        genotypes = optimizer.ask()
        noise, fitness = (genotypes - mean) / sigma, compute_fitness(genotypes)
        optimizer.tell(fitness)
        weights = np.maximum(0, math.log(9 / 2 + 1) - np.log(stats.rankdata(-fitness)))
        utilities = weights / weights.sum() - 1 / 9
        mean = mean + sigma * (utilities @ noise)
        rate = (3 + math.log(5)) / (5 * math.sqrt(5))
        sigma = sigma * np.exp(rate / 2 * (utilities @ (noise**2 - 1)))
        assert optimizer.mean == pytest.approx(mean, abs=1e-6)
        assert optimizer.sigma == pytest.approx(sigma, rel=1e-5)


def test_tied_genotypes_share_their_utilities():
    fitness = np.array([2, -np.inf, 2, 5, -np.inf, 2])
    utilities = gaussian_search.assign_utilities(fitness, np.array([0.0, 1, 2, 4, 9, 20]))
    assert utilities.tolist() == [5, 0.5, 5, 20, 0.5, 5]


@parametrize_strategies
def test_constant_fitness_leaves_distribution_unchanged(name):
    optimizer = make_optimizer(name, 5, sigma=0.2)
    optimizer.tell(np.ones(len(optimizer.ask())))
    assert optimizer.mean == pytest.approx(0, abs=1e-12)
    assert optimizer.sigma == pytest.approx(0.2)


@parametrize_strategies
def test_converges_to_optimum_with_genes_at_bounds(name):
    optimizer, optimum = make_optimizer(name, 7), np.linspace(-1.5, 1.5, 7)
    for _ in range(300):
        genotypes = optimizer.ask()
        assert np.abs(genotypes).max() <= 1
        optimizer.tell(-np.square(genotypes - optimum).sum(axis=1))
    assert optimizer.finalists()[0] == pytest.approx(optimum.clip(-1, 1), abs=0.05)


@parametrize_strategies
def test_large_population_is_gaussian_and_independent_of_thread_count(name, monkeypatch):
    results = []
    for thread_count in (1, 3):
        monkeypatch.setattr("os.process_cpu_count", lambda count=thread_count: count)
        optimizer = make_optimizer(name, 90, population=100_000, sigma=0.1)
        genotypes = optimizer.ask()
        optimizer.tell(genotypes[:, 0])
        results.append((genotypes.tobytes(), optimizer.mean.tobytes(), optimizer.sigma.tobytes()))
    assert results[0] == results[1]
    assert len(np.unique(genotypes[:, :4], axis=0)) == 100_000
    assert stats.kstest(genotypes[:50_000, 0], stats.norm(0, 0.1).cdf).pvalue > 1e-4


def test_blocked_sums_equal_matrix_product():
    optimizer = make_optimizer("snes", 300, population=3000, sigma=0.1)
    noise, weights = optimizer.ask().astype(float) / 0.1, np.linspace(-1, 2, 3000)
    for power in (1, 2):
        expected = weights @ noise**power
        assert optimizer._sum_noise(weights, power) == pytest.approx(expected, abs=0.01)


def test_odd_population_is_rejected():
    with pytest.raises(DevDynError, match=r"population=7.*even"):
        make_optimizer("openai-es", 5, population=7)


def restore_copy(name, optimizer, **arguments):
    copy = make_optimizer(name, optimizer.problem.genes, **arguments)
    copy.restore(SerializedState.from_value(optimizer.state()).deserialize())
    return copy


@pytest.mark.parametrize(
    ("name", "arguments", "expected_rows"),
    [
        ("openai-es", {}, [0]),
        ("snes", {}, [0]),
        ("cma-es", {}, [0]),
        ("cma-es", {"diagonal": True}, [0]),
        ("recommended", {}, [0, 1, 2, 0]),
    ],
)
def test_start_from_centres_searches_and_survives_checkpoint(name, arguments, expected_rows):
    genotypes, arguments = np.linspace(-0.9, 0.9, 12).reshape(3, 4), arguments | {"sigma": 0.001}
    optimizer = make_optimizer(name, 4, **arguments)
    optimizer.start_from(genotypes)
    samples = restore_copy(name, optimizer, **arguments).ask()
    expected = genotypes[expected_rows].repeat(optimizer.settings.population, axis=0)
    assert samples == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("count", [1, 3, 8, 11])
def test_ga_starts_from_genotypes_and_their_mutants(count):
    genotypes = np.random.default_rng(1).uniform(-1, 1, (count, 20)).astype(np.float32)
    arguments = {"population": 8, "displacement_variance": 1e-4, "randomize_chance": 0}
    optimizer = make_optimizer("ga", 20, **arguments)
    optimizer.start_from(genotypes)
    population = restore_copy("ga", optimizer, **arguments).ask()
    distances = np.linalg.norm(population - genotypes[np.arange(8) % count], axis=1)
    assert not distances[:count].any()
    assert distances[count:].all() and distances.max() < 0.05
