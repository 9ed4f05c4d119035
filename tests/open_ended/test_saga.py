import numpy as np
import pytest

import evolve
from evolve.optimizers.base import Problem
from evolve.optimizers.saga import Saga, SagaIndividual

TASK = "DevDyn-TMaze-v0"
RUN_ARGS = {"optimizer": "saga", "workers": 1, "progress": False}


def make_saga(**arguments):
    return Saga(Problem(0, (2, 3, 200)), np.random.default_rng(0), **arguments)


def run_generations(optimizer, generation_count, compute_fitness):
    for _ in range(generation_count):
        optimizer.tell(np.array([compute_fitness(fields) for fields in optimizer.ask()], float))


def test_genotypes_grow_from_empty_to_optimal_length():
    optimizer = make_saga()
    assert [len(fields) for fields in optimizer.ask()] == [0] * 30
    run_generations(optimizer, 150, lambda fields: -abs(len(fields) - 12))
    assert np.median([len(fields) for fields in optimizer.finalists()]) == 12


def test_best_fitness_is_monotonic_without_noise():
    optimizer, best_fitnesses = make_saga(retests=0), []
    for _ in range(100):
        run_generations(optimizer, 1, lambda fields: np.sin(fields[:, 2].astype(float)).sum())
        best_fitnesses.append(optimizer.state()["fitness"].max())
    assert best_fitnesses == sorted(best_fitnesses)
    assert best_fitnesses[-1] > 3


@pytest.mark.parametrize(("retests", "survives"), [(0, True), (8, False)])
def test_retests_remove_overestimated_individual(retests, survives):
    optimizer = make_saga(retests=retests)
    optimizer.ask()
    optimizer.tell(np.array([3.0] + [0.0] * 29))
    overestimated = optimizer.population[0]
    run_generations(optimizer, 60, lambda fields: min(len(fields), 1))
    assert (overestimated in optimizer.population) == survives


def test_fitness_is_running_then_exponential_mean():
    individual = SagaIndividual(np.zeros((0, 3)))
    means = []
    for score in (4, 2, 0, 8):
        individual.add_score(score, window_size=3)
        means.append(individual.fitness.values[0])
    assert means == pytest.approx([4, 3, 2, 2 + (8 - 2) / 3])


def test_non_finite_fitness_is_never_best():
    optimizer = make_saga()
    run_generations(optimizer, 60, lambda fields: len(fields) if len(fields) < 3 else -np.inf)
    state = optimizer.state()
    assert state["lengths"][state["fitness"].argmax()] == 2
    assert not np.isnan(state["fitness"]).any()


@pytest.mark.parametrize("encoding", ["direct", "biased", "restricted", "hybrid"])
def test_resumed_run_matches_uninterrupted_run(encoding, tmp_path):
    uninterrupted = evolve.run(TASK, encoding=encoding, generations=30, **RUN_ARGS)
    for generations in (1, 12, 30):
        resumed = evolve.run(
            TASK, encoding=encoding, generations=generations, out=tmp_path, **RUN_ARGS
        )
    assert resumed.route == "fused"
    assert uninterrupted.history["length"][0] == 0 < uninterrupted.history["length"][-1]
    np.testing.assert_array_equal(resumed.history.to_array(), uninterrupted.history.to_array())
    np.testing.assert_array_equal(
        evolve.load_result(tmp_path).champion.genome, uninterrupted.champion.genome
    )


def test_saga_solves_t_maze():
    # About one run in ten ends in a local optimum, so a second seed may be needed.
    assert any(evolve.run(TASK, seed=seed, **RUN_ARGS).test_fitness > 0.7 for seed in range(2))
