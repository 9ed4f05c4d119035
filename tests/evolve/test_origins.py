"""A champion is checked against the env that it evolved in."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import NormalizeObservation, TimeLimit, TransformReward
from support.evolve_plugins import Target
from support.evolve_runs import SHORT_EPISODE_ARGS, TMAZE, run_command, run_tiny_evolution

import devdyn_agents
import evolve
from devdyn_envs import DevDynError, TaskEnv
from devdyn_envs.core.task_names import resolve_env_id
from evolve import analysis
from evolve.rollouts.origins import describe_origin

pytestmark = pytest.mark.filterwarnings("error:This champion")
STEPS_PER_SECOND = 4 * 4 * 2
"""Steps in a trial per second of ``maze_time``: four episodes, four mazes and 2 Hz."""


class ScaleReward(gym.RewardWrapper):
    def __init__(self, env, factor):
        super().__init__(env)
        self.gain, self.call_count = factor, 0

    def reward(self, reward):
        self.call_count += 1
        return self.gain * reward


class TableEnv(Target):
    def __init__(self, table, render_mode=None):
        super().__init__(render_mode=render_mode)
        self.table = table

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, float(self.table[1]), *rest


def make_champion(env):
    policy = devdyn_agents.make("plastic", env)
    policy.origin = describe_origin(env)
    return policy


def make_maze():
    return gym.make(TMAZE, **SHORT_EPISODE_ARGS)


def count_steps(*arguments, **keywords):
    return evolve.evaluate(*arguments, lifetimes=4, workers=1, **keywords).steps


@pytest.mark.parametrize("name", [None, TMAZE, "tmaze", f"devdyn_envs:{TMAZE}"])
def test_origin_env_id_keeps_env_arguments(name):
    champion = make_champion(make_maze())
    assert count_steps(champion, name) == 15 * STEPS_PER_SECOND
    assert count_steps(champion, name, env_args={"pace": 2}) == 15 * STEPS_PER_SECOND
    assert count_steps(champion, name, env_args={"maze_time": 5}) == 5 * STEPS_PER_SECOND
    assert len(analysis.record_life(champion, name).time) == 15 * STEPS_PER_SECOND / 4


def test_equal_env_object_does_not_warn():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make(TMAZE, maze_time=15.0, mazes=4))
    assert count_steps(make_champion(make_maze()), env) == 15 * STEPS_PER_SECOND


@pytest.mark.parametrize(
    ("make_env", "difference"),
    [
        (lambda: gym.make(TMAZE, maze_time=5), "maze_time=5.0 instead of 15.0"),
        (lambda: ScaleReward(make_maze(), 2), r"added wrapper ScaleReward\(gain=2\)"),
        (
            lambda: gym.make("DevDyn-Learning-v0", **SHORT_EPISODE_ARGS),
            "runs here on DevDyn-Learning-v0",
        ),
    ],
)
def test_other_env_warns_unless_origin_is_removed(make_env, difference):
    champion = make_champion(make_maze())
    with pytest.warns(UserWarning, match=difference) as warning_records:
        steps = count_steps(champion, make_env())
    assert warning_records[0].filename == __file__
    assert count_steps(champion.with_genome(champion.genome), make_env()) == steps


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env, value: NormalizeObservation(env, epsilon=value),
        lambda env, value: TransformReward(env, lambda reward: value * reward),
        lambda env, value: TimeLimit(ScaleReward(env, 1), value),
        ScaleReward,
    ],
)
def test_missing_or_changed_wrapper_is_rejected(wrap, tmp_path):
    env = wrap(make_maze(), 2)
    count_steps("random", env)
    make_champion(env).save(path := tmp_path / "champion.npz")
    assert count_steps(path, env) == count_steps(path, wrap(make_maze(), 2))
    for other_env in (None, TMAZE, make_maze(), wrap(make_maze(), 3)):
        for function in (evolve.evaluate, analysis.record_life, analysis.lesion_neurons):
            with pytest.raises(DevDynError, match="evolved under"):
                function(path, other_env)
    assert "evolved under" in run_command(
        "render", path, "--env", TMAZE, "--out", tmp_path / "a.mp4"
    )


@pytest.mark.parametrize("make_env", [gym.make, TaskEnv])
def test_step_limit_is_an_argument_in_both_forms(make_env):
    champion = make_champion(make_env(TMAZE, max_episode_steps=5))
    for env in None, TMAZE, TimeLimit(gym.make(TMAZE), 5), TaskEnv(TMAZE, max_episode_steps=5):
        assert evolve.evaluate(champion, env, lifetimes=4).steps == 4 * 5
    assert evolve.evaluate(champion, lifetimes=4, env_args={"max_episode_steps": 7}).steps == 4 * 7
    with pytest.warns(UserWarning, match="with max_episode_steps=7 instead of 5[.]"):
        evolve.evaluate(champion, gym.make(TMAZE, max_episode_steps=7), lifetimes=4)


def test_wrapper_state_is_not_compared():
    class LogReward(gym.RewardWrapper):
        def __init__(self, env, log, rng):
            super().__init__(env)
            self.log, self.rng = log, rng

        def reward(self, reward):
            self.log.append(self.rng.random())
            return reward

    env = LogReward(make_maze(), [], np.random.default_rng(0))
    champion = make_champion(env)
    assert count_steps(champion, env) == count_steps(champion, env) < len(env.log)


def test_origin_without_wrapper_arguments_is_compared_by_name():
    champion = make_champion(make_maze())
    champion.origin = replace(champion.origin, wrappers=["ScaleReward"])
    assert count_steps(champion, ScaleReward(make_maze(), 2)) == 15 * STEPS_PER_SECOND


def test_probes_use_env_argument():
    champion = make_champion(gym.make(TMAZE, maze_time=15, mazes=2))
    with pytest.warns(UserWarning, match="mazes=4 instead of 2") as warning_records:
        table = analysis.memory_probes(champion, make_maze(), lifetimes=4)
    expected = analysis.memory_probes(make_champion(make_maze()), lifetimes=4)
    assert len(warning_records) == 1 and table.rows == expected.rows


@pytest.mark.parametrize("table", [np.array([0.0, 7.0]), {1: 7.0}])
def test_digest_is_not_passed_as_env_argument(table, monkeypatch):
    spec = gym.envs.registration.EnvSpec("Table-v0", TableEnv)
    monkeypatch.setitem(gym.registry, "Table-v0", spec)
    champion = run_tiny_evolution(
        "Table-v0", "memoryless", generations=1, env_args={"table": table}
    ).champion
    with pytest.raises(DevDynError, match=r"env_args\['table'\]"):
        evolve.evaluate(champion)
    assert evolve.evaluate(champion, env_args={"table": table}).mean_return.mean == 3 * 7
    spec.kwargs["table"] = table
    assert evolve.evaluate(champion).mean_return.mean == 3 * 7


def test_short_task_names_resolve_in_any_case():
    assert {resolve_env_id(name) for name in ("TMaze", "tMAZE", "devdyn-tmaze-v0")} == {TMAZE}
    assert resolve_env_id("Maze") == "Maze"
    expected = evolve.evaluate(TMAZE, lifetimes=4, env_args=SHORT_EPISODE_ARGS)
    assert evolve.evaluate("tmaze", "TMaze", lifetimes=4, env_args=SHORT_EPISODE_ARGS) == expected
