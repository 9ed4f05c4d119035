"""CMA-ES, successive halving, and the recommended controller."""

import gymnasium as gym
import numpy as np
import pytest
from support.evolve_runs import TMAZE, run_tiny_evolution

import devdyn_agents
from devdyn_envs import DevDynError, tasks
from evolve.optimizers.base import Problem
from evolve.optimizers.cma_es import CMAES, SuccessiveHalvingCMAES


def make_optimizer(cls, gene_count, generations=1000, **arguments):
    np.random.seed(0)
    problem = Problem(gene_count, generations=generations)
    return cls(problem, np.random.default_rng(0), **arguments)


@pytest.mark.parametrize("diagonal", [False, True])
def test_converges_on_ill_conditioned_quadratic(diagonal):
    optimum, scales = np.linspace(-0.8, 0.8, 8), np.logspace(0, 2, 8)
    optimizer = make_optimizer(CMAES, 8, diagonal=diagonal)
    errors = []
    for _ in range(150):
        optimizer.tell(-(((optimizer.ask() - optimum) * scales) ** 2).sum(axis=1))
        errors.append(np.abs(optimizer.finalists()[0] - optimum).max())
    # A converged strategy restarts, so the last error need not be the smallest.
    assert min(errors) < 1e-3


def test_diagonal_default_and_covariance_limit():
    assert [make_optimizer(CMAES, gene_count).settings.diagonal for gene_count in (54, 534)] == [
        False,
        True,
    ]
    with pytest.raises(DevDynError, match="diagonal=true"):
        make_optimizer(CMAES, 3000, diagonal=False)


@pytest.mark.parametrize("generations", [1000, 2000])
def test_successive_halving_keeps_best_strategy_within_budget(generations):
    optimizer, trial_count = (
        make_optimizer(SuccessiveHalvingCMAES, 3, generations, diagonal=True),
        0,
    )
    best = optimizer.strategies[2]
    for _ in range(optimizer.generations()):
        genotypes = optimizer.ask()
        is_best = np.repeat(
            [strategy is best for strategy in optimizer.strategies], optimizer.settings.population
        )
        optimizer.tell(is_best + 0.1 * optimizer.rng.random(len(genotypes)))
        trial_count += len(genotypes)
    assert optimizer.strategies == [best]
    assert 0.45 < trial_count / (30 * generations) <= 0.48


@pytest.mark.parametrize("env_id", [*tasks, "CartPole-v1"])
def test_recommended_controller_saves_under_registered_name(env_id, tmp_path):
    policy = devdyn_agents.make("recommended", gym.make(env_id))
    policy.save(tmp_path / "policy.npz")
    loaded = devdyn_agents.load(tmp_path / "policy.npz")
    assert loaded.name in devdyn_agents.controllers
    assert loaded.settings == policy.settings


def test_arguments_override_recommended_preset():
    result = run_tiny_evolution(
        TMAZE, "recommended", optimizer="recommended", controller_args={"neurons": 6}
    )
    arguments = result.settings["controller_args"]
    assert (arguments["neurons"], arguments["long_time_constants"]) == (6, True)
    with pytest.raises(DevDynError, match="Did you mean 'recommended'"):
        devdyn_agents.make("recomended")
