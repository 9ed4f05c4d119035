"""Starting a run from earlier genomes."""

import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from support.evolve_plugins import HillClimber, Projection
from support.evolve_runs import (
    SHORT_EPISODE_ARGS,
    TMAZE,
    assert_same_results,
    interrupt_after_saves,
    run_tiny_evolution,
)
from support.steering import run_ramp

import devdyn_agents
import evolve
from devdyn_agents.lesions import Lesioned
from devdyn_envs import DevDynError
from evolve.runs.components import open_components
from evolve.runs.config import RunConfig

pytestmark = pytest.mark.usefixtures("no_plots")


class Repeater(evolve.Optimizer):
    """Evaluates its initial genomes in every generation."""

    def start_from(self, genotypes):
        self.genotypes = genotypes

    def ask(self):
        return self.genotypes

    def tell(self, fitness):
        pass


def create_policy(seed=0, **arguments):
    policy = devdyn_agents.make("plastic", TMAZE, **arguments)
    return policy.with_genome(np.random.default_rng(seed).uniform(-1, 1, policy.genes))


def run_from(source, controller=None, **overrides):
    arguments = {"optimizer": Repeater, "generations": 1, "initial_genomes": source} | overrides
    return run_tiny_evolution(controller=controller, **arguments)


def test_each_kind_of_source_reaches_optimizer(tmp_path):
    result = run_tiny_evolution(out=tmp_path / "run")
    champion, other = result.champion.genome, create_policy()
    population = [champion, *(row for row in result.population if (row != champion).any())]
    np.save(tmp_path / "array.npy", population)
    for source, expected in [
        (result, population),
        (tmp_path / "run", population),
        (str(tmp_path / "run" / "result.json"), population),
        (tmp_path / "array.npy", population),
        (np.array(population), population),
        (result.champion, [champion]),
        (tmp_path / "run" / "champion.npz", [champion]),
        (champion.tolist(), [champion]),
        ([other, result, champion], [other.genome, *population, champion]),
    ]:
        assert np.array_equal(run_from(source).optimizer.genotypes, expected), source


def test_run_without_kept_genomes_supplies_its_champion(tmp_path):
    champion = run_tiny_evolution(out=tmp_path).champion
    (tmp_path / "kept_genomes.npz").unlink()
    assert np.array_equal(run_from(tmp_path).optimizer.genotypes, [champion.genome])


@pytest.mark.parametrize("controller", [None, "plastic", devdyn_agents.Plastic])
def test_policy_supplies_controller_and_arguments(controller):
    policy = create_policy(neurons=4)
    config = RunConfig(task=TMAZE, controller=controller, initial_genomes=policy)
    with open_components(config) as components:
        assert type(components.controller) is type(policy)
        assert components.controller.settings.neurons == 4


def test_policy_keeps_its_arguments_on_another_task(monkeypatch):
    source, env_id = run_tiny_evolution().champion, "DevDyn-Learning-v0"
    monkeypatch.setattr(type(source), "task_defaults", {env_id: {"neurons": 4}})
    config = RunConfig(task=env_id, initial_genomes=source, env_args=SHORT_EPISODE_ARGS)
    with open_components(config) as components:
        assert components.origin.env_id == env_id
        assert components.controller.settings.neurons == 6
        assert np.array_equal(components.initial_genomes, [source.genome])


def test_better_initial_genome_remains_champion():
    result = run_ramp(initial_genomes=[[-1], [0.75]])
    assert (result.champion.genome[0], result.test_fitness) == (0.75, 0.75)
    assert run_ramp(initial_genomes=[-1]).test_fitness == -0.5


def test_large_population_adds_only_its_first_genomes_to_scoring():
    genomes = np.zeros((100_000, 1))
    genomes[1:256], genomes[256:] = -0.5, 1
    assert run_ramp(initial_genomes=genomes).test_fitness == 0


def test_initial_genomes_belong_to_identity(tmp_path):
    run_ramp(initial_genomes=[0.5], out=tmp_path)
    assert run_ramp(initial_genomes=np.array([[0.5]]), out=tmp_path).generations == 12
    for genomes in ([0.25], None):
        with pytest.raises(DevDynError, match="its initial_genomes is '<1 genomes"):
            run_ramp(initial_genomes=genomes, out=tmp_path)


def test_started_run_resumes_to_same_result(tmp_path):
    arguments = {"optimizer": "snes", "optimizer_args": {"population": 8}, "generations": 3}
    run = partial(run_from, create_policy(), **arguments)
    while interrupt_after_saves(2, partial(run, out=tmp_path)):
        pass
    assert_same_results(evolve.load_result(tmp_path), run())


@pytest.mark.parametrize(
    ("source", "overrides", "message"),
    [
        (np.zeros(7), {}, r"initial_genomes.* must be 150 numbers, got shape \(1, 7\)"),
        (np.full(150, 2), {}, r"initial_genomes.* must lie in \[-1, 1\], got 2"),
        (np.full(150, np.nan), {}, "got nan"),
        (np.zeros((0, 150)), {}, "at least one genome"),
        ([[0], [0, 0]], {}, "rows of equal length"),
        ({"genome": 1}, {}, "must be a policy, a result, a path.* got dict"),
        ("missing.npz", {}, "initial_genomes='missing.npz': There is no policy file"),
        (create_policy, {"controller": "fixed"}, "a plastic policy, but controller is fixed"),
        (create_policy, {"controller_args": {"neurons": 4}}, r"got shape \(1, 150\)"),
        (create_policy, {"env": "DevDyn-Phototaxis-v0"}, "is a policy for .* but the env has"),
        (create_policy, {"encoding": Projection}, "needs the encoding identity"),
        (create_policy, {"optimizer": HillClimber}, "must define start_from"),
        (lambda: Lesioned(create_policy(), "n0"), {}, "lesioned policy.*base_policy"),
        (lambda: [create_policy(), create_policy(neurons=4)], {}, "one controller and equal"),
    ],
)
def test_mismatch_is_rejected(source, overrides, message):
    with pytest.raises(DevDynError, match=message):
        run_from(source() if callable(source) else source, **overrides)


def test_other_action_space_is_rejected():
    with pytest.raises(DevDynError, match="action_mode='discrete'"):
        run_from(create_policy(), env=gym.make(TMAZE, action_mode="discrete"))


def test_graph_is_encoded_again_for_other_limits():
    edges = [("s0", "n1", 2.0), ("n1", "m0", -4.0), ("n1", "n1", 1.0)]
    graph = devdyn_agents.Graph.from_edges(TMAZE, edges, {"n1": {"bias": 0.5}})
    config = RunConfig(task=TMAZE, initial_genomes=graph)
    for arguments in {"max_weight": 32}, {"max_neurons": 40, "max_edges": 3}:
        with open_components(config.replace(controller_args=arguments)) as components:
            converted = components.controller.with_genome(components.initial_genomes[0])
        assert converted.get_edges() == edges
        assert converted.get_nodes() == graph.get_nodes()
    for arguments in {"max_weight": 3}, {"max_edges": 2}, {"feed_forward": True}:
        with (
            pytest.raises(DevDynError, match=f"initial_genomes.*{next(iter(arguments))}="),
            open_components(config.replace(controller_args=arguments)),
        ):
            pass


def test_omitted_env_argument_of_source_is_reported():
    config = RunConfig(task=TMAZE, initial_genomes=run_tiny_evolution().champion)
    message = r"env with \{'maze_time': 15.*the defaults \{'maze_time': 150"
    with pytest.warns(UserWarning, match=message), open_components(config):
        pass
    for maze_time in 15, 150:
        config = config.replace(env_args={"maze_time": maze_time})
        with warnings.catch_warnings(action="error"), open_components(config):
            pass
