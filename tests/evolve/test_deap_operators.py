"""The GA with DEAP's operators, by name and from a toolbox."""

import random
from functools import partial
from typing import get_args

import numpy as np
import pytest
from deap import base, tools
from scipy import stats
from support.evolve_runs import (
    TINY_COMMAND,
    assert_same_results,
    interrupt_after_saves,
    run_command,
    run_tiny_evolution,
)

import evolve
from devdyn_envs import DevDynError
from evolve.optimizers.base import Problem
from evolve.optimizers.deap_operators import CrossoverName, MutationName, SelectionName
from evolve.optimizers.ga import ThesisGA

pytestmark = pytest.mark.usefixtures("no_plots")
SIGNIFICANCE_LEVEL = 1e-4
NAMED_OPERATORS = {
    "selection": "selTournament",
    "selection_args": {"tournsize": 2},
    "crossover": "cxBlend",
    "mutation": "mutGaussian",
    "mutation_args": {"sigma": 0.3},
}


def make_toolbox(**operators):
    toolbox = base.Toolbox()
    for name, operator in operators.items():
        toolbox.register(name, operator)
    return toolbox


def make_ga(gene_count, **arguments):
    return ThesisGA(Problem(gene_count), np.random.default_rng(0), **arguments)


def generate_children(parents, fitness, **arguments):
    arguments = {"population": len(parents), "elite_fraction": 0} | arguments
    optimizer = make_ga(parents.shape[1], **arguments)
    optimizer.restore({"genes": parents.astype(np.float32), "fitness": np.array(fitness, float)})
    return optimizer.ask()


def run_ga(arguments, **overrides):
    return run_tiny_evolution(optimizer_args={"population": 6} | arguments, **overrides)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(("selection", name) for name in get_args(SelectionName) if name != "selRandom"),
        *(("crossover", name) for name in get_args(CrossoverName)),
        *(("mutation", name) for name in get_args(MutationName)),
    ],
)
def test_named_operator_improves_fitness_within_bounds(kind, name):
    optimizer, means = make_ga(6, **{kind: name}), []
    for _ in range(30):
        genotypes = optimizer.ask()
        assert genotypes.shape == (30, 6) and np.abs(genotypes).max() <= 1
        optimizer.tell(fitness := genotypes.sum(axis=1) - 10)
        means.append(fitness.mean())
    assert means[-1] > means[0] + 1.5


@pytest.mark.parametrize(
    ("arguments", "fitness", "probabilities"),
    [
        ({"selection": "selTournament"}, [0, 1, 2, 3], np.diff(np.linspace(0, 1, 5) ** 3)),
        ({"selection": "selRandom"}, [0, 1, 2, 3], [0.25] * 4),
        ({"selection": "selRoulette"}, [1, 2, 3, 4], [0.1, 0.2, 0.3, 0.4]),
        ({"selection": "selRoulette"}, [-np.inf, -2, -1, 1], [0, 0, 0.25, 0.75]),
        ({"selection": "selRoulette"}, [-np.inf, 0, 0, 0], [0, 1 / 3, 1 / 3, 1 / 3]),
        ({"selection": "selRoulette"}, [-np.inf] * 4, [0.25] * 4),
    ],
)
def test_selection_probabilities(arguments, fitness, probabilities):
    parents = np.tile(np.arange(4) / 4, 150)[:, None]
    children = generate_children(parents, fitness * 150, mutation_probability=0, **arguments)
    counts = np.bincount((4 * children[:, 0]).astype(int), minlength=4)
    is_possible = np.array(probabilities) > 0
    assert not counts[~is_possible].any()
    expected = 600 * np.array(probabilities)[is_possible]
    assert stats.chisquare(counts[is_possible], expected).pvalue > SIGNIFICANCE_LEVEL


def test_crossover_exchanges_genes_with_its_probability():
    parents = np.linspace(-1, 1, 2000).repeat(5).reshape(2000, 5)
    arguments = {"crossover": "cxOnePoint", "crossover_probability": 0.3}
    children = generate_children(parents, np.zeros(2000), mutation_probability=0, **arguments)
    assert np.ptp(children[::2] + children[1::2], axis=1).max() == 0
    crossed_count = np.count_nonzero(np.ptp(children[::2], axis=1))
    assert stats.binomtest(crossed_count, 1000, 0.3).pvalue > SIGNIFICANCE_LEVEL


def test_mutation_uses_its_arguments_and_spares_elites():
    arguments = {"mutation": "mutGaussian", "mutation_args": {"sigma": 0.05, "indpb": 1}}
    children = generate_children(
        np.zeros((1000, 3)),
        np.zeros(1000),
        elite_fraction=0.1,
        mutation_probability=0.4,
        **arguments,
    )
    mutants = children[children.any(axis=1)]
    assert not children[:100].any()
    assert stats.binomtest(len(mutants), 900, 0.4).pvalue > SIGNIFICANCE_LEVEL
    assert stats.kstest(mutants.ravel(), stats.norm(0, 0.05).cdf).pvalue > SIGNIFICANCE_LEVEL


def test_names_toolbox_and_command_agree(tmp_path):
    toolbox = make_toolbox(
        select=partial(tools.selTournament, tournsize=2),
        mate=partial(tools.cxBlend, alpha=0.5),
        mutate=partial(tools.mutGaussian, mu=0, sigma=0.3, indpb=0.1),
    )
    options = [text for item in NAMED_OPERATORS.items() for text in ("-o", "{}={}".format(*item))]
    options += ["--controller", "plastic", "--generations", 4, "--out", tmp_path / "run"]
    assert not run_command(*TINY_COMMAND, *options)
    result = run_ga(NAMED_OPERATORS)
    assert_same_results(result, run_ga({"toolbox": toolbox}), evolve.load_result(tmp_path / "run"))
    assert result.score != run_ga({}).score


def test_study_file_names_operators(tmp_path):
    (tmp_path / "study.toml").write_text("""
        task = "TMaze"
        controller = "plastic"
        generations = 4
        seeds = 1
        env_args.maze_time = 15

        [optimizer_args]
        population = 6
        selection = "selTournament"
        selection_args.tournsize = 2
        crossover = "cxBlend"
        mutation = "mutGaussian"
        mutation_args.sigma = 0.3
    """)
    evolve.study(tmp_path / "study.toml", tmp_path / "study", workers=1)
    [path] = tmp_path.rglob("result.json")
    result = evolve.load_result(path.parent)
    assert_same_results(result, run_ga(NAMED_OPERATORS, seed=result.settings["seed"]))


def mutate_with_both_global_rngs(individual, scale):
    individual[random.randrange(len(individual))] += scale * np.random.normal()
    return (individual,)


def make_custom_arguments(scale):
    toolbox = make_toolbox(mutate=partial(mutate_with_both_global_rngs, scale=scale))
    return {"toolbox": toolbox, "crossover": "cxTwoPoint"}


def test_toolbox_run_resumes_exactly_and_restores_global_rngs(tmp_path):
    state = random.getstate(), np.random.get_state()[1].tobytes()
    assert interrupt_after_saves(2, lambda: run_ga(make_custom_arguments(1), out=tmp_path))
    assert (random.getstate(), np.random.get_state()[1].tobytes()) == state
    random.random(), np.random.random()
    resumed = run_ga(make_custom_arguments(1), out=tmp_path)
    assert_same_results(resumed, run_ga(make_custom_arguments(1)))
    with pytest.raises(DevDynError, match=r"another run.*mutation"):
        run_ga(make_custom_arguments(2), out=tmp_path)


def test_default_operators_are_absent_from_run_identity():
    assert list(run_ga({}).settings["optimizer_args"]) == [
        "population",
        "trials",
        "shared_lifetimes",
        "elite_fraction",
        "displacement_variance",
        "randomize_chance",
        "randomize_count",
    ]


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ({"selection": "tournament"}, "selection='tournament'.*selTournament"),
        ({"mutation_args": {"sigma": 1}}, "needs the name of a mutation"),
        ({"crossover_probability": 0.9}, "crossover_probability=0.9 needs a crossover"),
        ({"mutation": "mutGaussian", "mutation_args": {"eta": 1}}, "'sigma'.*got 'eta'"),
        ({"mutation": "mutGaussian", "mutation_args": {"indpb": 2}}, "indpb.*0 to 1, got 2"),
        ({"selection": "selTournament", "selection_args": {"tournsize": 2.5}}, "an integer"),
        ({"mutation": "mutGaussian", "randomize_count": 2}, "randomize_count=2.*replaces"),
        ({"toolbox": base.Toolbox()}, "select, mate or mutate"),
        ({"toolbox": make_toolbox(mate=tools.cxOnePoint), "crossover": "cxBlend"}, "conflicts"),
        ({"toolbox": make_toolbox(mutate=lambda individual: None)}, "mutation operator.*None"),
        ({"toolbox": make_toolbox(mutate=lambda individual: individual)}, r"shape \(3,\)"),
        ({"toolbox": make_toolbox(select=lambda individuals, k: individuals[:1])}, "of 4 indiv"),
    ],
)
def test_invalid_operator_is_rejected(arguments, expected_error):
    with pytest.raises(DevDynError, match=expected_error):
        generate_children(np.zeros((4, 3)), np.zeros(4), **arguments)
