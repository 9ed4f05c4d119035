"""The learner options in the fused loop and in the tools that run a policy."""

from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest
from support.custom_tasks import Slider

import devdyn_agents
import evolve
from devdyn_envs import DevDynError, TaskEnv
from devdyn_envs.rendering.canvas import pygame
from evolve.analysis import memory_probes, record_life
from evolve.manual_control import ManualControl
from evolve.rollouts.arena import Arena
from evolve.rollouts.policy_adapter import PolicyAdapter, iterate_steps
from evolve.rollouts.wrappers import list_wrappers
from evolve.video import output

PHOTOTAXIS, TMAZE = "DevDyn-Phototaxis-v0", "DevDyn-TMaze-v0"
FEEDBACK = {"observe_action": True, "observe_reward": True}
ALL_OPTIONS = {"action_repeat": 4, "action_mode": "discrete"} | FEEDBACK
VARYING_LENGTH = {"duration": (0.5, 30), "goal_distance": 16}


def make_random_policy(controller, env):
    policy = devdyn_agents.make(controller, env)
    return policy.with_genome(np.random.default_rng(0).uniform(-1, 1, policy.genes))


def compare_routes(env, controller="plastic"):
    policy = make_random_policy(controller, env)
    genomes = np.random.default_rng(1).uniform(-1, 1, (5, policy.genes))
    seeds = np.arange(40).reshape(5, 8)
    with Arena(env, policy, 2) as fused, Arena(gym.Wrapper(env), policy) as reference:
        assert (fused.route, reference.route) == ("fused", "gymnasium")
        actual, expected = fused.live(genomes, seeds), reference.live(genomes, seeds)
    for name in actual._fields:
        assert np.array_equal(getattr(actual, name), getattr(expected, name)), name
    return actual


@pytest.mark.parametrize("limit", [None, 9])
@pytest.mark.parametrize("options", [{"action_repeat": 1}, {"action_repeat": 4}, ALL_OPTIONS])
def test_fused_route_equals_gymnasium_route(options, limit):
    env = TaskEnv(PHOTOTAXIS, max_episode_steps=limit, **options, **VARYING_LENGTH)
    outcomes = compare_routes(env)
    assert len(np.unique(outcomes.steps)) > 3
    assert outcomes.steps.max() == 9 * options["action_repeat"] or not limit


def test_time_limit_wrapper_uses_fused_route_and_keeps_its_identity():
    env = gym.make(PHOTOTAXIS, max_episode_steps=9, action_repeat=4, **VARYING_LENGTH)
    assert compare_routes(env).steps.max() == 36
    assert list_wrappers(env) == ["TimeLimit(9)"]


@pytest.mark.filterwarnings("error:After generations")
def test_schedule_of_step_limit_is_bounded_by_the_envs_limit():
    def run_schedule(last_limit):
        schedule = {"max_episode_steps": [(0, 2), (1, last_limit)]}
        arguments = {"env_args": {"max_episode_steps": 6}, "schedule": schedule, "progress": False}
        return evolve.run(PHOTOTAXIS, "memoryless", generations=2, **arguments)

    first_step_count, total_step_count = run_schedule(6).history["steps"]
    assert total_step_count == (1 + 6 / 2) * first_step_count
    for last_limit in 7, None:
        with pytest.raises(DevDynError, match=f"the env's limit of 6, got {last_limit}"):
            run_schedule(last_limit)


def test_routes_are_equal_for_user_task():
    assert (compare_routes(TaskEnv(Slider, **ALL_OPTIONS), "memoryless").steps == 6).all()


@pytest.mark.parametrize("make_env", [gym.make, TaskEnv])
def test_success_rate_counts_truncated_episodes_as_failures(make_env):
    env = make_env("DevDyn-Corridor-v0", max_episode_steps=530)
    policy, successes = devdyn_agents.scripted(env), []
    evaluation = evolve.evaluate(policy, env, lifetimes=10)
    for seed in range(evaluation.lifetimes):
        options = {"scenario": seed % env.unwrapped.task.trial.lifetimes}
        *_, (_, info) = iterate_steps(env, PolicyAdapter(policy), seed, options)
        successes.append(info.get("is_success", False))
    assert 0 < evaluation.success_rate.mean == pytest.approx(np.mean(successes)) and not all(
        successes
    )


def test_champion_keeps_its_options(tmp_path):
    env_args = ALL_OPTIONS | VARYING_LENGTH
    result = evolve.run(
        PHOTOTAXIS, "plastic", env_args=env_args, generations=1, out=tmp_path, progress=False
    )
    champion = devdyn_agents.load(tmp_path / "champion.npz")
    assert champion.sensors == result.champion.sensors and not champion.mirrored
    trace = record_life(champion)
    assert trace.time[1] == 4 * 0.5 and set(trace.actions.flat) <= {-1, 0, 1}
    assert np.array_equal(trace.sensors[1:, -3:-1], trace.actions[:-1])


@pytest.mark.parametrize("option", [{"observe_reward": True}, {"action_mode": "discrete"}])
def test_champion_rejects_other_spaces_by_name(option):
    with pytest.raises(DevDynError, match=next(iter(option))):
        evolve.evaluate("TMaze", env_args=option)


def test_scripted_policy_ignores_feedback_and_rejects_other_options():
    env_args = {"mazes": 1, "random_turns": False}
    returns = [
        evolve.evaluate("scripted", TMAZE, env_args=env_args | options, lifetimes=4).returns
        for options in ({}, FEEDBACK)
    ]
    assert np.array_equal(*returns)
    for name in "action_repeat", "action_mode":
        with pytest.raises(DevDynError, match=name):
            devdyn_agents.scripted(gym.make(TMAZE, **{name: ALL_OPTIONS[name]}))


def test_keyboard_control_is_the_same_under_options():
    keys, fitnesses = defaultdict(bool, {pygame.K_UP: True, pygame.K_LEFT: True}), []
    for options in {"max_episode_steps": 20}, ALL_OPTIONS | {"max_episode_steps": 5}:
        control = ManualControl(gym.make(PHOTOTAXIS, **options), 0, 15)
        for _ in range(25):
            control.advance_frame(keys)
        control.render_frame(show_world=False)
        assert control.has_ended and control.step_count == 20
        fitnesses.append(control.fitnesses)
    assert fitnesses[0] == fitnesses[1] != [0]


@pytest.mark.parametrize("make_env", [gym.make, TaskEnv])
def test_probes_reject_step_limit(make_env):
    with pytest.raises(DevDynError, match="max_episode_steps"):
        memory_probes(lambda _: [1, 1], make_env(TMAZE, max_episode_steps=9))


def test_alternating_probe_does_not_use_random_turns():
    tables = [
        memory_probes(
            lambda _: [1, 0.9], TaskEnv(TMAZE, maze_time=5, random_turns=is_random), lifetimes=2
        )
        for is_random in (False, True)
    ]
    fixed, random = ({row["probe"]: row["mean return"] for row in each.rows} for each in tables)
    assert fixed["alternating signals"] == random["alternating signals"]
    assert fixed["unchanged"] != random["unchanged"]


@pytest.mark.parametrize("render_mode", ["rgb_array", None])
def test_video_under_repeat_shows_every_step(render_mode, tmp_path, monkeypatch):
    videos, returns = [], []
    monkeypatch.setattr(output, "write_video", lambda _, frames, *__: videos.append(list(frames)))
    for repeat in 1, 7:
        env = TaskEnv(TMAZE, render_mode, action_repeat=repeat, mazes=2, maze_time=6)
        video = evolve.record(
            lambda _: [1, 0.5], env, tmp_path / "a.mp4", every=1, scoreboard=False, progress=False
        )
        returns.append(video.total_reward)
    assert len(videos[0]) == 25 and np.array_equal(*videos) and returns[0] == returns[1]
