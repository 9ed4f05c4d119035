"""Resuming, extending and repeating a run, and rejecting a mismatched output directory."""

import csv
import json
from functools import partial

import gymnasium as gym
import pytest
from support.evolve_runs import (
    TMAZE,
    assert_same_results,
    get_deterministic_fields,
    interrupt_after_saves,
    read_files,
    run_tiny_evolution,
)

import devdyn_agents
import evolve
from devdyn_envs import DevDynError, load_plugin, tasks
from evolve.optimizers.ga import ThesisGA
from evolve.plugins import terms

pytestmark = pytest.mark.usefixtures("no_plots")


def test_run_interrupted_after_each_checkpoint_matches_uninterrupted_run(tmp_path):
    interrupt_count = 0
    # A resumed run may save one checkpoint before it makes progress.
    while interrupt_after_saves(
        2, partial(run_tiny_evolution, out=tmp_path, workers=1 + interrupt_count % 3)
    ):
        interrupt_count += 1
        assert interrupt_count < 200
    assert interrupt_count > 10
    assert_same_results(evolve.load_result(tmp_path), run_tiny_evolution())


def test_more_generations_extend_run(tmp_path):
    run_tiny_evolution(out=tmp_path, generations=2)
    assert_same_results(run_tiny_evolution(out=tmp_path), run_tiny_evolution())
    assert_same_results(evolve.load_result(tmp_path), run_tiny_evolution())


def test_run_interrupted_during_scoring_can_be_extended(tmp_path):
    assert interrupt_after_saves(8, lambda: run_tiny_evolution(out=tmp_path, generations=1))
    assert_same_results(run_tiny_evolution(out=tmp_path), run_tiny_evolution())


def test_finished_result_loads_during_extension(tmp_path):
    expected = get_deterministic_fields(run_tiny_evolution(out=tmp_path))
    assert interrupt_after_saves(6, lambda: run_tiny_evolution(out=tmp_path, generations=50))
    with (tmp_path / "log.csv").open("a") as log:
        log.write("9,12")
    assert get_deterministic_fields(evolve.load_result(tmp_path)) == expected


def test_repeated_run_changes_no_files(tmp_path):
    first = run_tiny_evolution(out=tmp_path)
    files = read_files(tmp_path)
    explicit_args = {"maze_time": 15.0, "mazes": 4}
    assert_same_results(run_tiny_evolution(out=tmp_path, workers=2, env_args=explicit_args), first)
    assert read_files(tmp_path) == files


def test_deleted_champion_is_rebuilt(tmp_path):
    expected = get_deterministic_fields(run_tiny_evolution(out=tmp_path))
    (tmp_path / "champion.npz").unlink()
    assert get_deterministic_fields(run_tiny_evolution(out=tmp_path)) == expected


def test_output_files_record_steps_and_fitness(tmp_path):
    run_tiny_evolution(out=tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    steps_per_episode = 4 * 15 * 2
    assert result["steps"] == (4 * 6 * 4 + 6 * 100 + 100) * steps_per_episode
    assert result["route"] == "fused" and result["seconds"] > 0
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert [int(row["steps"]) for row in rows] == [
        generation * 24 * steps_per_episode for generation in range(1, 5)
    ]
    assert all(float(row["worst"]) < float(row["mean"]) < float(row["best"]) for row in rows)


@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.parametrize(
    ("overrides", "expected_error"),
    [
        ({"seed": 1}, "seed is 0, not 1"),
        ({"env": "DevDyn-Learning-v0"}, "env is 'DevDyn-TMaze-v0'"),
        ({"controller": "fixed"}, "controller is 'plastic', not 'fixed'"),
        ({"env_args": {"maze_time": 16}}, "maze_time is 15.0, not 16.0"),
        ({"controller_args": {"neurons": 4}}, "neurons is 6, not 4"),
        ({"optimizer_args": {"population": 7}}, "population is 6, not 7"),
        ({"schedule": {"pace": [(0, 1)]}}, "schedule"),
        ({"terms": [evolve.FitnessTerm]}, "terms"),
        ({"generations": 1}, "already completed"),
    ],
)
def test_mismatched_run_error_names_difference(overrides, expected_error, is_finished, tmp_path):
    run_tiny_evolution(out=tmp_path)
    if not is_finished:
        (tmp_path / "result.json").unlink()
    files = read_files(tmp_path)
    with pytest.raises(DevDynError, match=expected_error):
        run_tiny_evolution(out=tmp_path, **overrides)
    assert read_files(tmp_path) == files


@pytest.mark.parametrize(
    ("component", "cls"),
    [("task", tasks[TMAZE]), ("controller", devdyn_agents.Plastic), ("optimizer", ThesisGA)],
)
def test_new_version_is_rejected_but_result_loads(component, cls, tmp_path, monkeypatch):
    expected = get_deterministic_fields(run_tiny_evolution(out=tmp_path))
    monkeypatch.setattr(cls, "version", 99, raising=False)
    with pytest.raises(DevDynError, match=f"the {component} has changed"):
        run_tiny_evolution(out=tmp_path, generations=5)
    assert get_deterministic_fields(evolve.load_result(tmp_path)) == expected


PLUGIN = """
import gymnasium as gym
import evolve
from support.evolve_plugins import Target

GAIN = {gain}  # {comment}

class Scaled(evolve.FitnessTerm):
    def apply(self, outcomes, genomes):
        return GAIN * outcomes.fitness

class ScaledReward(Target):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, GAIN * reward, *rest

evolve.register("scaled", Scaled)
gym.registry.pop("ScaledReward-v0", None)
gym.register("ScaledReward-v0", ScaledReward)
"""


@pytest.mark.parametrize(
    ("component", "settings"),
    [
        ("fitness term", {"terms": "scaled"}),
        ("task", {"env": "ScaledReward-v0", "controller": "fixed"}),
    ],
)
def test_resume_ignores_plugin_comments_but_not_code(component, settings, tmp_path, monkeypatch):
    monkeypatch.setattr(terms, "_entries", dict(terms._entries))
    monkeypatch.setitem(gym.registry, "ScaledReward-v0", None)

    def run(generations, **template_values):
        (tmp_path / "plugin.py").write_text(PLUGIN.format(**template_values))
        load_plugin(tmp_path / "plugin.py")
        return run_tiny_evolution(out=tmp_path / "run", generations=generations, **settings)

    run(1, gain=2, comment="one")
    assert run(2, gain=2, comment="two").generations == 2
    with pytest.raises(DevDynError, match=f"the {component} has changed"):
        run(3, gain=3, comment="two")


def test_unrelated_files_are_not_overwritten(tmp_path):
    (tmp_path / "log.csv").write_text("user")
    with pytest.raises(DevDynError, match=r"contains log\.csv but no checkpoint"):
        run_tiny_evolution(out=tmp_path)
    assert read_files(tmp_path) == {"log.csv": b"user"}
