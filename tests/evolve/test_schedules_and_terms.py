"""Task schedules, selection for change, and the aggregation of episodes into trial fitness."""

import gymnasium as gym
import numpy as np
import pytest
from support.evolve_runs import (
    SHORT_EPISODE_ARGS,
    TMAZE,
    assert_same_results,
    get_deterministic_fields,
    interrupt_after_saves,
    read_files,
    rewrite_archive,
    run_tiny_evolution,
)

import evolve
from devdyn_envs import DevDynError
from evolve.fitness_terms import SelectionForChange
from evolve.optimizers.ga import ThesisGA
from evolve.rollouts.outcomes import Outcomes
from evolve.runs.components import open_components
from evolve.runs.config import RunConfig
from evolve.runs.identity import compute_run_identity
from evolve.runs.schedule import Schedule

PREDICTABLE_CHANGE = "DevDyn-PredictableChange-v0"
MAZE_TIME_SCHEDULE = {"maze_time": [(1, 5), (3, 10)]}


def create_task(env_id):
    return gym.make(env_id).unwrapped.task


@pytest.mark.filterwarnings("ignore:After generations")
def test_training_follows_schedule_and_scoring_uses_full_task():
    result = run_tiny_evolution(schedule=MAZE_TIME_SCHEDULE, generations=5)
    seconds_per_maze = np.diff(result.history["steps"], prepend=0) / (6 * 4 * 4 * 2)
    assert seconds_per_maze.tolist() == [5, 5, 7.5, 10, 10]
    assert result.steps - result.history["steps"][-1] == 700 * 4 * 15 * 2
    evaluation = evolve.evaluate(
        result.champion, TMAZE, env_args=SHORT_EPISODE_ARGS, seed=result.test_seed, workers=1
    )
    assert evaluation.trial_fitness.mean == result.test_fitness


@pytest.mark.filterwarnings("ignore:After generations")
def test_schedule_is_equal_across_routes_and_resume(tmp_path, no_plots):
    settings = {"schedule": MAZE_TIME_SCHEDULE, "optimizer_args": {"population": 2}}
    env = gym.Wrapper(gym.make(TMAZE, **SHORT_EPISODE_ARGS))
    assert interrupt_after_saves(5, lambda: run_tiny_evolution(out=tmp_path, **settings))
    assert_same_results(
        run_tiny_evolution(env, **settings), run_tiny_evolution(out=tmp_path, **settings)
    )
    assert env.unwrapped.settings.maze_time == 15


def test_schedule_interpolates_numbers_and_ranges_only():
    points = {
        "mazes": [(0, 1), (10, 6)],
        "stem_length": [(0, (100, 120)), (10, 200)],
        "invert_sensors": [(0, True), (5, False)],
    }
    settings = Schedule(create_task(TMAZE), points).get_task(4).settings
    assert (settings.mazes, settings.stem_length, settings.invert_sensors) == (3, (140, 152), True)


def test_multiple_discrimination_has_default_offset_schedule():
    task = create_task("DevDyn-MultipleDiscrimination-v0")
    schedule = Schedule(task, task.schedule())
    assert [schedule.get_task(generation).settings.offset for generation in (0, 10**6)] == [1, 50]


def test_invalid_interpolated_integer_is_rejected_early():
    with pytest.raises(DevDynError, match=r"schedule reaches .*3.*must be even"):
        Schedule(
            create_task("DevDyn-MultipleDiscrimination-v0"), {"scored_objects": [(0, 2), (90, 6)]}
        )


def test_default_schedule_scales_to_optimizer_default_generations():
    class ShortGA(ThesisGA):
        def generations(self):
            return 6

    task, speed = "DevDyn-MultipleDiscrimination-v0", {"speed": 50}
    result = run_tiny_evolution(task, "ctrnn", optimizer=ShortGA, generations=None, env_args=speed)
    assert result.settings["schedule"] == {"offset": [[2, 1], [6, 50]]}


def run_multiple_discrimination(generations, **overrides):
    arguments = {"env_args": {"speed": 50}, "optimizer_args": {"population": 2}} | overrides
    return run_tiny_evolution(
        "MultipleDiscrimination", "ctrnn", generations=generations, **arguments
    )


@pytest.mark.parametrize("optimizer", ["ga", "recommended"])
def test_default_schedule_reaches_full_task_at_any_length(optimizer):
    config = RunConfig(task="MultipleDiscrimination", controller="ctrnn", optimizer=optimizer)
    with open_components(config) as default:
        default_generation_count, default_identity = (
            default.generations,
            compute_run_identity(default),
        )
    for generations in (
        1,
        2,
        3,
        150,
        3000,
        default_generation_count - 1,
        default_generation_count,
        default_generation_count + 1,
    ):
        with open_components(config.replace(generations=generations)) as components:
            if generations >= default_generation_count:
                assert compute_run_identity(components) == default_identity
            else:
                assert components.schedule.get_task(generations - 1).settings.offset == 50
                assert generations == 1 or components.schedule.get_task(0).settings.offset == 1


def test_compressed_schedule_extends_only_when_passed(tmp_path, no_plots):
    schedule = run_multiple_discrimination(4, out=tmp_path).settings["schedule"]
    assert schedule == {"offset": [[1, 1], [3, 50]]}
    files = read_files(tmp_path)
    with pytest.raises(DevDynError, match=r"extend this run, pass its schedule=\{'offset'"):
        run_multiple_discrimination(6, out=tmp_path)
    assert read_files(tmp_path) == files
    extended = run_multiple_discrimination(6, out=tmp_path, schedule=schedule)
    assert_same_results(extended, run_multiple_discrimination(6, schedule=schedule))


def test_unfitted_default_schedule_is_kept_only_by_older_runs(tmp_path, no_plots):
    unfitted = {"offset": [(5000, 1), (15000, 50)]}
    with pytest.warns(UserWarning, match="offset=1.0 instead of 50.0"):
        run_multiple_discrimination(2, out=tmp_path, schedule=unfitted)
        expected = get_deterministic_fields(run_multiple_discrimination(4, schedule=unfitted))
    with pytest.raises(DevDynError, match="its schedule"):
        run_multiple_discrimination(3, out=tmp_path)
    rewrite_archive(tmp_path / "checkpoint.npz", lambda header, _: header.pop("fits_schedule"))
    for generations in (3, 4):
        with pytest.warns(UserWarning, match="offset=1.0 instead of 50.0"):
            result = run_multiple_discrimination(generations, out=tmp_path)
    assert get_deterministic_fields(result) == expected


def test_default_schedule_that_ends_on_another_task_is_rejected(monkeypatch):
    monkeypatch.setattr(type(create_task(TMAZE)), "schedule", lambda _: MAZE_TIME_SCHEDULE)
    with pytest.raises(DevDynError, match=r"ends at maze_time=10\.0 instead of 15\.0"):
        run_tiny_evolution()


@pytest.mark.parametrize(
    ("schedule", "expected_error"),
    [
        ([1], "must map task arguments"),
        ({"pace": 2}, "pairs of a generation and a value"),
        ({"pace": [(5, 1), (5, 2)]}, "must increase"),
        ({"pace": [(-1, 1)]}, "must be an integer"),
        ({"pace": [(0, 1), (900, -3)]}, "pace=-3"),
        ({"pase": [(0, 1)]}, "Did you mean 'pace'"),
        ({"sensor_count": [(9, 4)]}, "cannot change the sensors"),
        ({"observe_action": [(0, False), (1, True)]}, "cannot change .* {'observe_action': True}"),
        ({"observe_reward": [(0, True), (1, False)]}, "cannot change .* {'observe_reward': True}"),
        ({"action_mode": [(0, "discrete")]}, "cannot change .* {'action_mode': 'discrete'}"),
    ],
)
def test_invalid_schedule_is_rejected_before_run(schedule, expected_error):
    with pytest.raises(DevDynError, match=expected_error):
        run_tiny_evolution(schedule=schedule)


def make_outcomes(**columns):
    shape = np.shape(columns["fitness"])
    return Outcomes(*(np.array(columns.get(name, np.zeros(shape))) for name in Outcomes._fields))


def test_selection_for_change_matches_equations_8_23_and_8_24():
    outcomes = make_outcomes(
        fitness=[[2.0] * 6], goals=[[0, 1, 2, 3, 3, 9]], changed=[[0, 0, 0, 0.25, 0.5, 0.9]]
    )
    factors = SelectionForChange().apply(outcomes, None) / 2
    assert factors.tolist() == [[0.5, 0.5, 0.5, 0.75, 1, 1]]


@pytest.fixture(scope="module")
def change_result():
    corridor = {"segment_length": 45, "segment_width": 35}
    settings = {"env_args": corridor, "optimizer_args": {}, "generations": 25}
    return run_tiny_evolution(
        PREDICTABLE_CHANGE, "growth-pruning", terms="selection-for-change", **settings
    )


def test_change_is_measured_from_second_goal_to_episode_end(change_result):
    policy = change_result.champion
    env, expected, goals = gym.make(PREDICTABLE_CHANGE, **policy.origin.env_args), [], []
    for seed in range(12):
        observation, _ = env.reset(seed=seed, options={"scenario": seed % 4})
        policy.reset(seed=seed)
        terminated, at_second_goal = False, None
        while not terminated:
            observation, _, terminated, _, info = env.step(policy.act(observation))
            alive = np.array(list(policy._get_first_state().brain.synapses.alive))
            if at_second_goal is None and env.unwrapped.robot.goals == 2:
                at_second_goal = alive
        expected.append(0 if at_second_goal is None else np.mean(alive != at_second_goal))
        goals.append(info["goals"])
    for route in (env, gym.Wrapper(env)):
        with evolve.Arena(route, policy, 1) as arena:
            outcomes = arena.live(None, np.arange(12)[None])
        assert outcomes.changed[0] == pytest.approx(expected)
        assert outcomes.goals[0].tolist() == goals
    assert max(expected) > 0


def test_predictable_change_scores_goals_but_tests_task_fitness(change_result):
    total_goal_count = change_result.score / 250 * 100
    assert total_goal_count == pytest.approx(round(total_goal_count))
    assert change_result.score >= 250
    evaluation = evolve.evaluate(change_result, seed=change_result.test_seed, workers=1)
    assert evaluation.trial_fitness.mean == change_result.test_fitness


@pytest.mark.parametrize(
    ("env", "controller", "expected_error"),
    [(TMAZE, "growth-pruning", "milestone"), (PREDICTABLE_CHANGE, "plastic", "grow and die")],
)
def test_selection_for_change_rejects_unsupported_task_or_controller(
    env, controller, expected_error
):
    with pytest.raises(DevDynError, match=expected_error):
        run_tiny_evolution(env, controller, terms="selection-for-change")


@pytest.mark.parametrize(
    ("name", "mean", "worst", "structure"),
    [
        ("Orientation", 0.45, 0.45, 0.1),
        ("Discrimination", 0.8, 0.1, 0.1),
        ("Phototaxis", 0.5, 0.5, 0),
        ("TMaze", 1, 0, 0),
    ],
)
def test_trial_fitness_matches_equations_6_7_6_9_and_8_17(name, mean, worst, structure):
    trial = create_task(f"DevDyn-{name}-v0").trial
    fitness, terms = np.random.default_rng(0).random((2, 3, trial.lifetimes))
    outcomes = make_outcomes(fitness=fitness.reshape(1, -1), structure=terms.reshape(1, -1))
    expected = mean * fitness.mean(1) + worst * fitness.min(1) + structure * terms.mean(1)
    assert outcomes.trial_fitness(trial)[0] == pytest.approx(expected)
