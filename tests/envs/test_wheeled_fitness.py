"""Each task's goals, length and fitness, against the thesis's equations."""

import math
from itertools import pairwise
from statistics import fmean

import pytest
from support import wheeled_equations as thesis
from support.envs_suite import format_env_id, make_test_env
from support.wheeled_episodes import (
    CORRIDOR_TASKS,
    EPISODE_CASES,
    MAZE_TASKS,
    record_case,
    select_case_labels,
    split_by_maze,
)
from support.wheeled_episodes import ORDERS as TRIALS

from devdyn_envs import tasks


def compute_distance(state, goal):
    return math.dist(state[:2], goal)


def trace_goals(episode, goal_radius, max_goal_count=math.inf):
    """Return each step's 1 - d/D and the arrival steps. Assert that only arrivals move the goal."""
    progress_values, arrivals = [], []
    initial_distance = compute_distance(episode.steps[0].before, episode.steps[0].goal)
    for index, (step, next_step) in enumerate(pairwise([*episode.steps, episode.steps[-1]])):
        progress_values.append(1 - compute_distance(step.after, step.goal) / initial_distance)
        has_arrived = (
            compute_distance(step.after, step.goal) < goal_radius and len(arrivals) < max_goal_count
        )
        if has_arrived:
            arrivals.append(index)
        if has_arrived and len(arrivals) < max_goal_count:
            initial_distance = compute_distance(step.after, next_step.goal)
            assert next_step is step or next_step.goal != step.goal
        else:
            assert next_step.goal == step.goal
    return progress_values, arrivals


@pytest.mark.parametrize("label", select_case_labels(["Phototaxis"]))
def test_phototaxis_fitness_matches_reference(label):
    episode = record_case(label)
    progress_values, arrivals = trace_goals(episode, goal_radius=15)
    unscored_count = int(episode.settings.score_from / thesis.TIME_STEP)
    goal_count = sum(index >= unscored_count for index in arrivals)
    steering_values = [float(step.action[0] - step.action[1]) / 2 for step in episode.steps]
    expected = thesis.compute_phototaxis_fitness(
        goal_count, progress_values[unscored_count:], steering_values[unscored_count:]
    )
    assert episode.fitness == pytest.approx(expected, abs=1e-5)
    assert (episode.steps[-1].info["goals"], episode.steps[-1].info["correct"]) == (
        goal_count,
        goal_count > 0,
    )
    for step in (episode.steps[index + 1] for index in arrivals if index + 1 < len(episode.steps)):
        assert 80 <= compute_distance(step.before, step.goal) <= 120


@pytest.mark.parametrize("label", select_case_labels(CORRIDOR_TASKS))
def test_corridor_fitness_matches_reference(label):
    episode = record_case(label)
    is_closed, settings = episode.name == "Corridor", episode.settings
    progress_values, arrivals = trace_goals(
        episode, goal_radius=30, max_goal_count=3 if is_closed else math.inf
    )
    first_goal_step, unscored_count = (
        arrivals[0] + 1 if arrivals else 0,
        int(settings.score_from / thesis.TIME_STEP),
    )
    timeout = settings.extra_time if arrivals else settings.search_time
    assert len(episode.steps) == first_goal_step + timeout / thesis.TIME_STEP
    expected = thesis.compute_corridor_fitness(
        reached_first_goal=bool(arrivals),
        goal_count=sum(index >= unscored_count for index in arrivals),
        bonus=100 if is_closed else 250,
        seconds=(len(episode.steps) - unscored_count) * thesis.TIME_STEP,
        progress_values=progress_values[max(first_goal_step, unscored_count) :],
        hit_count=sum(step.collision is not None for step in episode.steps[unscored_count:]),
    )
    assert episode.fitness == pytest.approx(expected, rel=2e-5, abs=1e-8)
    assert episode.steps[-1].info["correct"] == (len(arrivals) >= (3 if is_closed else 4))
    milestones = [index for index, step in enumerate(episode.steps) if "milestone" in step.info]
    assert milestones == ([] if is_closed else arrivals[1:2])
    for index, goal in zip(arrivals, episode.steps[0].world.goals, strict=False):
        assert episode.steps[index].goal == pytest.approx(goal, abs=1e-4)


def test_first_block_is_beyond_corridor_and_later_blocks_near_robot():
    episode = record_case("PredictableChange-oracle")
    first, *later = (
        episode.steps[index + 1] for index in trace_goals(episode, goal_radius=30)[1][2:-1]
    )
    assert len(later) > 8
    assert 25 <= first.goal[1] - first.world.goals[2][1] <= 225
    for step in first, *later:
        assert abs(step.goal[0] - step.before.x) <= 100
        assert step is first or abs(step.goal[1] - step.before.y) <= 100
        assert compute_distance(step.before, step.goal) >= 30
        assert 5 <= step.world.block_size <= 15


def compute_maze_score(steps, seconds):
    world, passed_count = steps[0].world, 0
    initial_distance = compute_distance(steps[0].before, world.goals[0])
    for step in steps:
        assert step.goal == pytest.approx(world.goals[passed_count], abs=1e-4)
        if passed_count + 1 < len(world.goals) and compute_distance(step.predicted, step.goal) < 30:
            passed_count += 1
            initial_distance = compute_distance(step.predicted, world.goals[passed_count])
    # The env has already started the next maze, so the final position is the predicted one.
    final_distance = compute_distance(steps[-1].predicted, world.goals[passed_count])
    hit_count = sum(step.collision is not None for step in steps)
    return thesis.compute_maze_fitness(
        passed_count, seconds, initial_distance, final_distance, hit_count
    )


@pytest.mark.parametrize("label", select_case_labels(MAZE_TASKS))
def test_maze_fitness_matches_reference(label):
    episode = record_case(label)
    settings, mazes = episode.settings, split_by_maze(episode)
    assert len(episode.steps) == settings.mazes * settings.maze_time / thesis.TIME_STEP
    unscored_count = math.ceil(settings.score_from / settings.maze_time)
    scores = [compute_maze_score(steps, settings.maze_time) for steps in mazes[unscored_count:]]
    assert episode.fitness == pytest.approx(fmean(scores), abs=1e-5)
    maze_returns = [sum(step.reward for step in steps) * len(scores) for steps in mazes]
    assert maze_returns == pytest.approx([0] * unscored_count + scores, abs=1e-5)
    for *earlier, last in mazes:
        assert not any(step.info for step in earlier)
        correct = thesis.is_in_finish_region(
            *last.predicted[:2], last.world.sizes, last.world.turns
        )
        assert (last.info["round_end"], last.info["correct"]) == (True, correct)


@pytest.mark.parametrize("label", [label for label in EPISODE_CASES if label.endswith("-oracle")])
def test_oracle_policy_succeeds(label):
    assert all(step.info.get("correct", True) for step in record_case(label).steps)


def test_wrong_arm_is_rewarded_until_last_step_of_maze():
    for *earlier, last in split_by_maze(record_case("TMaze-mirrored")):
        assert 4 * sum(step.reward for step in earlier) > 0.85
        assert 4 * last.reward < -0.6
        assert not last.info["correct"]


@pytest.mark.parametrize(("score_from", "is_penalised"), [(0, True), (0.5, False)])
def test_collision_before_score_from_is_not_penalised(score_from, is_penalised):
    env = make_test_env("Corridor", score_from=score_from, segment_length=200, motor_noise=0)
    env.reset(seed=0)
    body = env.unwrapped.robot.body
    body.set_pose(0.0, 1.0, 0.0)
    env.step([-1, -1])
    body.set_pose(0.0, 100.0, 0.0)
    initial_distance, info = env.unwrapped.robot._initial_goal_distance, {}
    while not info:
        info = env.step([-1, -1])[4]
    progress_values = [1 - 199 / initial_distance] * is_penalised + [
        1 - 100 / initial_distance
    ] * 599
    expected = thesis.compute_corridor_fitness(
        False, 0, 100, 300, progress_values, hit_count=int(is_penalised)
    )
    assert info["fitness"] == pytest.approx(expected, rel=2e-5)


def test_500_collisions_give_zero_fitness():
    env = make_test_env("TMaze", mazes=1, maze_time=1500, motor_noise=0)
    env.reset(seed=0)
    env.unwrapped.robot.body.set_pose(0.0, 100.0, 0.0)
    while not (result := env.step([1, 1]))[2]:
        pass
    assert env.unwrapped.robot._hit_count > 500
    assert result[4]["fitness"] == 0


@pytest.mark.parametrize(
    ("name", "episode_count", "worst", "generations"),
    [
        ("Phototaxis", 5, 0.5, 1000),
        ("Corridor", 4, 0, 1000),
        ("PredictableChange", 4, 0, 2000),
        *((name, len(TRIALS[name]), 0, 1000) for name in MAZE_TASKS[:2]),
        *((name, len(TRIALS[name]), 0, 2000) for name in MAZE_TASKS[2:]),
    ],
)
def test_trials_and_generations_match_thesis(name, episode_count, worst, generations):
    trial = make_test_env(name).unwrapped.task.trial
    assert (trial.lifetimes, trial.worst) == (episode_count, worst)
    assert tasks[format_env_id(name)].generations == generations
