"""NEAT, compared with neat-python's own networks and population loop."""

import random
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agents_policies import generate_observations, make_random_policy, run_episode
from support.evolve_runs import run_tiny_evolution

from benchmarks.neat_speed import build_neat_config
from devdyn_agents.graph.activations import ACTIVATIONS
from devdyn_agents.graph.policy import Graph
from devdyn_envs import DevDynError
from evolve.optimizers.base import Problem
from evolve.optimizers.neat import NEAT
from evolve.optimizers.neat_settings import read_neat_config
from evolve.runs.checkpoint import SerializedState

neat = pytest.importorskip("neat")

READINGS = generate_observations(8, 8)
FAST_GROWTH = {
    "population": 20,
    "symmetric": False,
    "elitism": 2,
    "min_species_size": 2,
    "weight_init_stdev": 0.5,
    "weight_mutate_power": 0.1,
    "bias_mutate_power": 0.1,
    "conn_add_prob": 0.9,
    "node_add_prob": 0.5,
    "conn_delete_prob": 0.5,
    "enabled_mutate_rate": 0.1,
    "compatibility_threshold": 1.5,
    "max_stagnation": 4,
}


def make_optimizer(policy=None, **arguments):
    policy = policy or Graph()
    random.seed(0)
    problem = Problem(policy.genes, controller=policy.name, policy=policy)
    return NEAT(problem, np.random.default_rng(0), **FAST_GROWTH | arguments)


def advance(optimizer, generations):
    """Tell random fitness, with the global generator seeded as a run seeds it."""
    for generation in generations:
        random.seed(generation)
        optimizer.tell(np.random.default_rng(generation).random(len(optimizer.ask())))
    return optimizer.ask()


@pytest.mark.parametrize("feed_forward", [False, True])
def test_graph_computes_neat_python_network(feed_forward):
    policy = Graph(feed_forward=feed_forward)
    optimizer = make_optimizer(
        policy,
        initial_connection="partial_direct 0.3",
        activation_options=ACTIVATIONS,
        activation_mutate_rate=0.3,
        response_init_mean=0.5,
        response_init_stdev=0.2,
    )
    config = build_neat_config(optimizer.settings, policy)
    network_class = neat.nn.FeedForwardNetwork if feed_forward else neat.nn.RecurrentNetwork
    for start in range(0, 30, 5):
        population = advance(optimizer, range(start, start + 5))
        genomes = optimizer._population.genomes.values()
        for genes, genome in zip(population, genomes, strict=True):
            network = network_class.create(genome, config)
            expected = np.clip([network.activate(row) for row in READINGS.tolist()], -1, 1)
            actual = run_episode(policy.with_genome(genes), READINGS, 0)
            assert_allclose(actual, expected, atol=1e-4)
    assert max(len(genome.nodes) for genome in genomes) > 5


@pytest.mark.parametrize("feed_forward", [False, True])
def test_symmetric_graph_computes_network_on_readings_and_their_reflection(feed_forward):
    policy = Graph(feed_forward=feed_forward)
    optimizer = make_optimizer(policy, symmetric=True, response_init_mean=0.5)
    config = build_neat_config(optimizer.settings, Graph(feed_forward=feed_forward))
    config.genome_config.output_keys = [0]
    network_class = neat.nn.FeedForwardNetwork if feed_forward else neat.nn.RecurrentNetwork
    population, genomes = advance(optimizer, range(20)), optimizer._population.genomes.values()
    for genes, genome in zip(population, genomes, strict=True):
        actions = run_episode(policy.with_genome(genes), READINGS, 0)
        for motor, readings in enumerate([READINGS, READINGS[:, [5, 4, 3, 2, 1, 0, 7, 6]]]):
            network = network_class.create(genome, config)
            expected = [network.activate(row)[0] for row in readings.tolist()]
            assert_allclose(actions[:, motor], expected, atol=1e-4)


def test_generations_equal_those_of_neat_python():
    optimizer = make_optimizer(population=40, compatibility_threshold=1.3)
    for _ in range(20):
        genomes = optimizer._population.genomes.values()
        optimizer.tell(np.array([genome.nodes[0].bias for genome in genomes]))

    def assign_fitness(genomes, _):
        for _, genome in genomes:
            genome.fitness = genome.nodes[0].bias

    random.seed(0)
    expected = neat.Population(build_neat_config(optimizer.settings, Graph()))
    expected.run(assign_fitness, 20)
    assert len(expected.species.species) > 1
    actual = optimizer._population.genomes
    assert list(actual) == list(expected.population)
    for key, genome in expected.population.items():
        # An elite's text includes its fitness, which is equal too.
        assert str(actual[key]) == str(genome)


@pytest.mark.parametrize("saved_generation", [0, 1, 12])
@pytest.mark.parametrize("symmetric", [False, True])
def test_restored_state_continues_exactly(saved_generation, symmetric):
    arguments = {"activation_options": "tanh relu", "symmetric": symmetric}
    optimizer, restored = make_optimizer(**arguments), make_optimizer(**arguments)
    expected = advance(make_optimizer(**arguments), range(30))
    advance(optimizer, range(saved_generation))
    advance(restored, range(100, 103))
    restored.restore(SerializedState.from_value(optimizer.state()).deserialize())
    for continued in optimizer, restored:
        assert_array_equal(advance(continued, range(saved_generation, 30)), expected)


@pytest.mark.parametrize(("max_neurons", "max_edges"), [(2, 128), (16, 23)])
def test_genomes_reach_but_never_exceed_size_limit(max_neurons, max_edges):
    policy = Graph(max_neurons=max_neurons, max_edges=max_edges)
    optimizer, sizes = make_optimizer(policy, conn_delete_prob=0), []
    for generation in range(20):
        advance(optimizer, [generation])
        sizes += [
            (len(g.nodes), len(g.connections)) for g in optimizer._population.genomes.values()
        ]
    spare_nodes, spare_edges = (max_neurons + 2, max_edges) - np.max(sizes, axis=0)
    assert min(spare_nodes, spare_edges) == 0


@pytest.mark.parametrize(
    "arguments",
    [
        {"compatibility_threshold": 0},
        {"compatibility_threshold": 0.9, "population": 50, "elitism": 3},
        {"max_stagnation": 1, "species_elitism": 0},
        {"initial_connection": "unconnected", "conn_add_prob": 0},
    ],
    ids=["too-many-species", "surplus-offspring", "extinction", "no-edges"],
)
def test_population_keeps_its_size(arguments):
    optimizer = make_optimizer(**arguments)
    for generation in range(15):
        assert len(advance(optimizer, [generation])) == optimizer.settings.population
        optimizer.restore(optimizer.state())


@pytest.mark.parametrize("founder_count", [1, 3, 25])
def test_start_from_keeps_founders_and_mutates_copies(founder_count):
    founders = [make_random_policy("graph", seed=seed) for seed in range(founder_count)]
    optimizer = make_optimizer(symmetric=True)
    optimizer.start_from(np.array([founder.genome for founder in founders]))
    population = optimizer.ask()
    assert len(np.unique(population, axis=0)) == 20
    for founder, genes in zip(founders, population, strict=False):
        actual = run_episode(founder.with_genome(genes), READINGS, 0)
        assert_array_equal(actual, run_episode(founder, READINGS, 0))
    restored = make_optimizer(symmetric=True)
    restored.restore(optimizer.state())
    assert_array_equal(advance(restored, range(3)), advance(optimizer, range(3)))


def test_start_from_symmetric_founders_stays_symmetric():
    founders = advance(make_optimizer(symmetric=True), range(10))[:5]
    optimizer = make_optimizer(symmetric=True)
    optimizer.start_from(founders)
    for founder, genes in zip(founders, optimizer.ask(), strict=False):
        actual, expected = (run_episode(Graph(genome=g), READINGS, 0) for g in (genes, founder))
        assert_array_equal(actual, expected)
    for genes in advance(optimizer, range(5)):
        actions = run_episode(Graph(genome=genes), np.full((3, 8), 0.1), 0)
        assert_allclose(actions[:, 0], actions[:, 1], atol=1e-5)


def test_config_file_gives_equal_settings(tmp_path):
    policy = Graph(feed_forward=True, max_weight=30)
    settings = make_optimizer(policy, activation_options="sigmoid relu", elitism=1).settings
    path = tmp_path / "config"
    build_neat_config(settings, policy).save(path)
    arguments = read_neat_config(path)
    assert arguments["controller_args"] == {"feed_forward": True, "max_weight": 30}
    assert make_optimizer(policy, **arguments["optimizer_args"]).settings == settings
    for text, cause in [
        ("[DefaultGenome]\naggregation_options = sum max", "aggregation_options.*'sum max'"),
        ("[DefaultGenome]\nactivation_options = cube", "activation_options='cube'"),
        ("[NEAT]\npop_sise = 3", "pop_sise"),
        ("pop_size = 3", "Cannot read"),
    ]:
        path.write_text(text)
        with pytest.raises(DevDynError, match=cause):
            read_neat_config(path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"num_hidden": 17}, "max_neurons=16, got 17"),
        ({"num_hidden": 9, "symmetric": True}, "at most 8 .*symmetric=True"),
        ({"num_hidden": 16}, "max_edges=128, got 194"),
        ({"weight_max_value": 30}, "max_weight=8, got 30"),
        ({"bias_min_value": 1}, "ascending order"),
        ({"elitism": 21}, "at most population=20"),
        ({"initial_connection": "partial_direct"}, "fraction"),
        ({"initial_connection": "partial_direct 1.5"}, "fraction"),
        ({"activation_default": "relu"}, "one of activation_options"),
        ({"activation_options": []}, "activation_options"),
    ],
)
def test_invalid_argument_raises(arguments, cause):
    with pytest.raises(DevDynError, match=cause):
        make_optimizer(**arguments)


def test_other_controller_raises():
    with pytest.raises(DevDynError, match="controller must be 'graph' for neat, got 'fixed'"):
        run_tiny_evolution(controller="fixed", optimizer="neat")


def test_missing_package_raises(monkeypatch):
    monkeypatch.setitem(sys.modules, "neat", None)
    with pytest.raises(DevDynError, match="needs neat-python"):
        make_optimizer()
