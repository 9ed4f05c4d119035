"""The GA against sections 6.2.3 to 6.2.6 and 8.2.3 of Balaam (2006), seen through ask and tell."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from evolve.optimizers.base import Problem
from evolve.optimizers.ga import ThesisGA
from evolve.optimizers.ga_variation import draw_gene_subsets

SIGNIFICANCE_LEVEL = 1e-4
NO_MUTATION = {"displacement_variance": 0, "randomize_chance": 0}


def make_ga(gene_count, env="TMaze", controller="plastic", **arguments):
    problem = Problem(gene_count, env_id=f"DevDyn-{env}-v0", controller=controller)
    return ThesisGA(problem, np.random.default_rng(0), **arguments)


def generate_children(optimizer, parents, fitness=None):
    fitness = np.zeros(len(parents)) if fitness is None else fitness
    optimizer.restore({"genes": parents.astype(np.float32), "fitness": fitness})
    return optimizer.ask().astype(float)


def sample_mutations(gene_count, **arguments):
    """Return the children of parents whose genes are all zero."""
    optimizer = make_ga(gene_count, population=4000, elite_fraction=0, **arguments)
    return generate_children(optimizer, np.zeros((4000, gene_count)))


def test_first_generation_is_uniform():
    genes = make_ga(150).ask()
    assert genes.shape == (30, 150)
    assert stats.kstest(genes.ravel(), stats.uniform(-1, 2).cdf).pvalue > SIGNIFICANCE_LEVEL


def test_selection_probability_is_linear_in_rank():
    ranks = np.random.default_rng(1).permutation(30)
    optimizer, parents = make_ga(1, **NO_MUTATION), ranks[:, None] / 32
    # Only the order may matter, so the fitness is far from linear in it.
    children = [generate_children(optimizer, parents, np.exp(ranks))[3:] for _ in range(1000)]
    counts = np.bincount((np.ravel(children) * 32).astype(int), minlength=30)
    expected = 2 * np.arange(30) / 29 * counts.mean()
    assert counts[0] == 0
    assert stats.chisquare(counts[1:], expected[1:]).pvalue > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize(
    ("env", "population_size", "elite_count"), [("TMaze", 30, 3), ("Orientation", 50, 10)]
)
def test_only_elites_are_copied_unchanged(env, population_size, elite_count):
    optimizer = make_ga(40, env)
    parents, fitness = optimizer.ask().copy(), np.random.default_rng(1).random(population_size)
    optimizer.tell(fitness)
    children = optimizer.ask()
    unchanged = [row for row, genes in enumerate(parents) if (children == genes).all(1).any()]
    assert len(children) == population_size and set(unchanged) == set(
        np.argsort(fitness)[-elite_count:]
    )


def test_elites_are_reranked_by_new_fitness():
    optimizer = make_ga(5, **NO_MUTATION)
    optimizer.ask()
    optimizer.tell(np.arange(30.0) + 100)
    second = optimizer.ask().copy()
    optimizer.tell(np.arange(30.0))
    assert (optimizer.ask()[:3] == second[:-4:-1]).all()


def test_displacement_has_gaussian_length_and_uniform_direction():
    steps = sample_mutations(150, randomize_chance=0)
    lengths = np.linalg.norm(steps, axis=1)
    assert stats.kstest(lengths, stats.halfnorm(scale=0.5**0.5).cdf).pvalue > SIGNIFICANCE_LEVEL
    # On a sphere, the cosine with any axis has this distribution.
    cosine = stats.beta(149 / 2, 149 / 2, -1, 2)
    for axis in (np.eye(150)[0], np.full(150, 150**-0.5)):
        assert stats.kstest(steps @ axis / lengths, cosine.cdf).pvalue > SIGNIFICANCE_LEVEL


def test_gene_resampling_probability_is_0_006():
    genes = sample_mutations(150, displacement_variance=0)
    assert stats.binomtest(np.count_nonzero(genes), genes.size, 0.006).pvalue > SIGNIFICANCE_LEVEL
    assert stats.chisquare(np.count_nonzero(genes, axis=0)).pvalue > SIGNIFICANCE_LEVEL
    assert stats.kstest(genes[genes != 0], stats.uniform(-1, 2).cdf).pvalue > SIGNIFICANCE_LEVEL


def test_chemical_preset_resamples_five_genes():
    genes = sample_mutations(630, env="Discrimination", controller="chemical")
    assert (np.count_nonzero(genes, axis=1) == 5).all()
    assert stats.chisquare(np.count_nonzero(genes, axis=0)).pvalue > SIGNIFICANCE_LEVEL
    assert stats.kstest(genes[genes != 0], stats.uniform(-1, 2).cdf).pvalue > SIGNIFICANCE_LEVEL


def test_tied_keys_still_resample_exactly_count_genes():
    rng = SimpleNamespace(random=np.zeros, uniform=np.random.default_rng(0).uniform)
    indices, _ = draw_gene_subsets((3, 10), 4, rng)
    assert np.bincount(np.unique(indices) // 10).tolist() == [4, 4, 4]


def test_mutation_is_clipped():
    genes = sample_mutations(3, displacement_variance=100)
    assert (genes.min(), genes.max()) == (-1, 1)


@pytest.mark.parametrize(
    ("env", "controller", "expected"),
    [
        ("TMaze", "plastic", (30, 0.1, 0.5, 0.006, 0)),
        ("Phototaxis", "growth-pruning", (30, 0.1, 0.5, 0.006, 0)),
        ("Orientation", "ctrnn", (50, 0.2, 1, 0, 0)),
        ("Discrimination", "ctrnn-non-dynamic", (50, 0.2, 1, 0, 0)),
        ("Orientation", "chemical", (50, 0.2, 0, 0, 5)),
        ("Discrimination", "chemical", (50, 0.2, 0, 0, 5)),
        ("MultipleDiscrimination", "chemical", (30, 0.1, 0.05, 0.003, 0)),
    ],
)
def test_defaults_match_thesis(env, controller, expected):
    settings = make_ga(10, env, controller).settings
    mutation = settings.displacement_variance, settings.randomize_chance, settings.randomize_count
    assert (settings.population, settings.elite_fraction, *mutation) == expected
