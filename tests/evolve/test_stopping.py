"""Stopping at a step budget, at a target fitness or by a callback, and continuing afterwards."""

from functools import partial

import numpy as np
import pytest
from support.evolve_runs import (
    assert_same_results,
    checkpoint_every_chunk,
    read_files,
    run_tiny_evolution,
)
from support.steering import Ramp, get_kept_genomes, run_ramp

import evolve
from devdyn_envs import DevDynError
from evolve import progress
from evolve.runs.directory import RunDirectory
from evolve.runs.requests import Stage
from evolve.runs.stopping import compute_lower_bound

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.mark.parametrize(("max_steps", "generations"), [(1, 1), (24, 3), (25, 4), (1000, 125)])
def test_max_steps_alone_ends_run(max_steps, generations):
    # The default length on this env is 100 generations.
    result = run_ramp(generations=None, max_steps=max_steps)
    assert (result.generations, result.stop_reason) == (generations, "max_steps")


def test_generations_end_run_before_max_steps():
    result = run_ramp(generations=2, max_steps=1000)
    assert (result.generations, result.stop_reason) == (2, "generations")


def test_progress_counts_steps_under_step_budget(monkeypatch, capsys):
    monkeypatch.setattr(progress, "INITIAL_DELAY", -1)
    run_ramp(generations=None, max_steps=20, progress=True)
    assert "Step 20/20" in capsys.readouterr().err


def test_step_budget_is_extendable_but_not_reducible(tmp_path):
    run = partial(run_tiny_evolution, generations=None, out=tmp_path)
    steps_per_generation = 6 * 4 * 120
    stopped = run(max_steps=2 * steps_per_generation)
    assert_same_results(stopped, evolve.load_result(tmp_path), run_tiny_evolution(generations=2))
    files = read_files(tmp_path)
    assert_same_results(run(max_steps=steps_per_generation + 1), stopped)
    with pytest.raises(DevDynError, match="5,760 steps, more than max_steps=2,880"):
        run(max_steps=steps_per_generation)
    assert read_files(tmp_path) == files
    extended, uninterrupted = run(max_steps=4 * steps_per_generation), run_tiny_evolution()
    assert_same_results(extended, uninterrupted)
    assert get_kept_genomes(extended) == get_kept_genomes(uninterrupted)


def test_genome_that_reaches_target_can_become_champion():
    result = run_ramp(target_fitness=5 / 16)
    assert (result.generations, result.stop_reason) == (5, "target_fitness")
    assert result.test_fitness == 5 / 16
    assert (result.history["steps"][-1], result.validation_steps) == (40, 100)
    assert "stopped at target_fitness" in str(result)


@pytest.mark.parametrize("seed", range(3))
def test_noise_does_not_trigger_target(seed):
    # No genome exceeds 0.5, but a training trial has a standard deviation of 0.25.
    result = run_ramp(0.5, generations=40, target_fitness=0.55, seed=seed)
    assert (result.history["best"] > 0.55).sum() > 5
    assert (result.generations, result.stop_reason) == (40, "generations")


def test_noisy_run_stops_on_genome_above_target():
    result = run_ramp(0.5, generations=40, target_fitness=0.3)
    assert result.stop_reason == "target_fitness" and result.champion.genome[0] >= 0.3


def test_lower_bound_is_students():
    # The mean is 2, the standard error is 1 / sqrt(3), and t(0.975, 2) is 4.3027.
    assert compute_lower_bound(np.array([1.0, 2, 3])) == pytest.approx(-0.4841, abs=1e-4)
    assert compute_lower_bound(np.full(25, 0.7)) == 0.7


@pytest.mark.parametrize("offset", [-10, 10])
def test_target_ignores_fitness_terms(offset):
    class Offset(evolve.FitnessTerm):
        def apply(self, outcomes, genomes):
            return outcomes.fitness + offset

    assert run_ramp(target_fitness=5 / 16, terms=[Offset]).generations == 5


def test_target_is_validated_on_full_task():
    # An episode of the scheduled task has a third of the 120 steps of the full one.
    schedule = {"maze_time": [(0, 5), (3, 15)]}
    result = run_tiny_evolution(schedule=schedule, target_fitness=-1)
    assert (result.generations, result.validation_steps) == (1, 100 * 120)
    assert result.history["steps"][0] == 6 * 4 * 40


@pytest.mark.parametrize(
    "extension", [{"target_fitness": 0.3}, {}, {"generations": "same"}], ids=str
)
def test_run_stopped_at_target_extends_to_uninterrupted_run(extension, tmp_path):
    run = partial(run_ramp, 0.1)
    stopped = run(target_fitness=0.1, out=tmp_path)
    assert stopped.stop_reason == "target_fitness"
    files = read_files(tmp_path)
    assert_same_results(run(target_fitness=0.1, out=tmp_path), stopped)
    assert read_files(tmp_path) == files
    if "generations" in extension:
        extension = {"generations": stopped.generations}
    extended, uninterrupted = run(out=tmp_path, **extension), run(**extension)
    assert extended.test_fitness != stopped.test_fitness
    assert_same_results(extended, uninterrupted)
    assert get_kept_genomes(extended) == get_kept_genomes(uninterrupted)


def test_finished_run_is_validated_against_new_target(tmp_path):
    run_ramp(generations=5, out=tmp_path)
    arguments = {"generations": 5, "target_fitness": 5 / 16}
    assert_same_results(run_ramp(out=tmp_path, **arguments), run_ramp(**arguments))


@pytest.mark.parametrize("stage", Stage)
def test_run_with_target_survives_interrupt(stage, tmp_path):
    run = partial(run_ramp, 0.3, target_fitness=0.1, initial_genomes=[0.1])
    save_checkpoint = RunDirectory.save_checkpoint

    def save_then_interrupt(directory, checkpoint):
        if stage in checkpoint.partial_results:
            save_checkpoint(directory, checkpoint)
            raise KeyboardInterrupt

    with checkpoint_every_chunk() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunDirectory, "save_checkpoint", save_then_interrupt)
        run(out=tmp_path)
    resumed, expected = run(out=tmp_path), run()
    assert_same_results(resumed, expected)
    assert resumed.stop_reason == "target_fitness"
    assert resumed.validation_steps == expected.validation_steps
    assert get_kept_genomes(resumed) == get_kept_genomes(expected)


def test_higher_step_budget_lifts_callback_stop(tmp_path):
    callbacks = [lambda latest: latest.generation != 2]
    run = partial(run_ramp, generations=None, callbacks=callbacks, out=tmp_path)
    assert [run(max_steps=count).generations for count in (32, 32, 40)] == [2, 2, 5]


def test_callback_error_leaves_checkpoint_resumable(tmp_path):
    def raise_in_third_generation(latest):
        if latest.generation == 3:
            raise ZeroDivisionError

    with checkpoint_every_chunk(), pytest.raises(ZeroDivisionError):
        run_tiny_evolution(out=tmp_path, callbacks=[raise_in_third_generation])
    reports = []
    resumed = run_tiny_evolution(out=tmp_path, callbacks=[reports.append])
    assert [report.generation for report in reports] == [3, 4]
    assert_same_results(resumed, run_tiny_evolution())


def test_callback_that_modifies_its_arrays_changes_nothing():
    def erase_arrays(latest):
        for values in (latest.genomes, latest.fitness, *latest.outcomes):
            values[:] = 0

    reports = []
    result = run_tiny_evolution(callbacks=[erase_arrays, reports.append])
    assert get_kept_genomes(result) == get_kept_genomes(run_tiny_evolution())
    assert reports[-1].genomes.any() and reports[-1].outcomes.steps.all()


def test_optimizer_observes_outcomes_before_tell():
    calls = []

    class Observer(Ramp):
        def observe(self, outcomes):
            calls.append(outcomes.fitness.tolist())

        def tell(self, fitness):
            calls.append(fitness.tolist())

    run_ramp(optimizer=Observer, generations=1)
    assert calls == [[[-3 / 16] * 4, [1 / 16] * 4], [-3 / 16, 1 / 16]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_steps": 0}, "max_steps must be an integer"),
        ({"max_steps": 1.5}, "max_steps must be an integer"),
        ({"target_fitness": np.nan}, "target_fitness must be a finite number"),
        ({"target_fitness": "0.9"}, "target_fitness must be a finite number"),
        ({"target_fitness": True}, "target_fitness must be a finite number"),
    ],
)
def test_invalid_limit_is_rejected(arguments, message):
    with pytest.raises(DevDynError, match=message):
        run_ramp(**arguments)


def test_max_steps_accepts_scientific_notation():
    assert run_ramp(max_steps=2e1).generations == 3
