"""MultipleDiscrimination without correlation, with interleaved offsets, and with the side cue."""

import numpy as np
import pytest
from support.envs_suite import make_test_env
from support.falling_equations import (
    NO_MOTION,
    compute_correlation_fitness,
    get_displayed_shape,
    get_relative_object_position,
    step_until_landing,
)

import evolve
from devdyn_agents.chemical.hand_designed import build_left_or_right_policy
from devdyn_envs import DevDynError

FAST_ARGUMENTS = {"speed": 100, "pace": 10, "motor_noise": 0}
"""A fall takes 26 steps, and the robot moves up to 5 in each."""


def run_episode(env, seed, movements):
    """Move right by each of ``movements``. Return each object's results, and the fitness."""
    env.reset(seed=seed)
    landings, total_reward = [], 0.0
    for movement in movements:
        shape, offset = get_displayed_shape(env)[0], get_relative_object_position(env)[0]
        results = step_until_landing(env, np.array([-1, 1]) * movement / 130)
        total_reward += sum(result[1] for result in results)
        landings.append((shape, offset, movement, results[-1][4]["correct"]))
    assert total_reward == pytest.approx(results[-1][4]["fitness"], abs=1e-5)
    return landings, total_reward


def test_fitness_without_correlation_is_mean_of_equation_6_8():
    env = make_test_env("MultipleDiscrimination", correlation=False, offset=150, **FAST_ARGUMENTS)
    for seed in range(10):
        landings, fitness = run_episode(env, seed, np.random.default_rng(seed).uniform(-99, 99, 8))
        scores = [
            abs((shape == "circle") - min(abs(offset - movement), 200) / 200)
            for shape, offset, movement, _ in landings[2:]
        ]
        assert fitness == pytest.approx(np.mean(scores), abs=1e-4)


def test_interleaved_offsets_match_thesis_footnote():
    env = make_test_env("MultipleDiscrimination", interleaved_offsets=True, **FAST_ARGUMENTS)
    starts = {row[:2] for seed in range(30) for row in run_episode(env, seed, [0] * 8)[0]}
    expected = {("circle", offset) for offset in range(-50, 50, 10)}
    assert starts == expected | {("diamond", offset) for offset in range(-45, 50, 10)}
    assert env.unwrapped.task.schedule() == {}


@pytest.mark.parametrize("correlation", [True, False])
def test_side_cue_scores_movement_towards_object(correlation):
    arguments = {"cue": "side", "correlation": correlation} | FAST_ARGUMENTS
    env, fitnesses = make_test_env("MultipleDiscrimination", **arguments), set()
    for seed in range(40):
        movements = np.random.default_rng(seed).choice([-80, -10.1, -9.9, 9.9, 10.1, 80], 8)
        landings, fitness = run_episode(env, seed, movements)
        shapes, offsets, _, results = zip(*landings, strict=True)
        assert set(shapes) == {"circle"} and np.sign(offsets[2:]).sum() == 0
        assert all(25 <= abs(offset) <= 50 for offset in offsets)
        progress = np.sign(offsets) * movements
        assert list(results) == list(progress > 10)
        # Equation 6.10 sees a left object as a circle, and a left move as a catch.
        equivalents = [
            ("circle" if offset < 0 else "diamond", 15 + 15 * np.sign(move) * (abs(move) > 10))
            for offset, move in zip(offsets[2:], movements[2:], strict=True)
        ]
        distance_fitness = 0.5 + progress[2:].mean() / 400
        expected = compute_correlation_fitness(equivalents) if correlation else distance_fitness
        assert fitness == pytest.approx(expected, abs=1e-4)
        fitnesses.add(round(expected, 3))
    assert len(fitnesses) > 4


@pytest.mark.parametrize("arguments", [{"offset": 0}, {"interleaved_offsets": True}])
def test_side_cue_rejects_conflicting_argument(arguments):
    with pytest.raises(DevDynError, match=f"{next(iter(arguments))} must be"):
        make_test_env("MultipleDiscrimination", cue="side", **arguments)


def test_hand_designed_controller_grows_once_and_solves_side_cue():
    env = make_test_env("MultipleDiscrimination", cue="side")
    policy = build_left_or_right_policy(env)
    assert evolve.evaluate(lambda _: NO_MOTION, env, lifetimes=1).mean_return.mean == 0
    (observation, _), link_counts, terminated = env.reset(seed=0), [], False
    policy.reset(seed=0)
    while not terminated:
        observation, _, terminated, _, info = env.step(policy.act(observation))
        if env.unwrapped.robot.steps in (45, 55) or terminated:
            link_counts.append(len(policy.snapshot().links))
    assert link_counts == [0, 7, 7] and info["fitness"] == pytest.approx(1)
