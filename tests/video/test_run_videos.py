"""The videos of a run's champions and of its population, and their commands."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support.evolve_plugins import Target
from support.evolve_runs import TMAZE, no_plots, run_tiny_evolution  # noqa: F401
from typer.testing import CliRunner

import devdyn_agents
import evolve
from devdyn_envs import DevDynError, TaskEnv
from evolve.cli.app import app
from evolve.runs.videos import select_generations
from evolve.video import population
from evolve.video.output import Recorder

pytestmark = pytest.mark.usefixtures("no_plots")


def test_evolution_shows_each_champions_own_video_then_pauses(videos):
    result = run_tiny_evolution(out="run")
    video = evolve.record_evolution("run", generations=[1, 4], seed=2, every=60)
    assert video.frames == len(videos[0]) == 2 * (3 + 24)
    for index, generation in enumerate([1, 4]):
        champion, label = result.get_champion(generation), f"Generation {generation}"
        single = evolve.record(champion, labels=[label], seed=2, every=60)
        expected = videos[-1] + videos[-1][-1:] * 24
        actual = [frame[:544] for frame in videos[0][27 * index :][:27]]
        assert np.array_equal(actual, expected)
        assert video.total_rewards[index] == single.total_reward
    assert not np.array_equal(videos[0][0][544:], videos[0][-1][544:])


def test_run_of_one_generation_has_both_videos(videos):
    result = run_tiny_evolution(generations=1)
    assert len(evolve.record_evolution(result, every=999).total_rewards) == 1
    assert evolve.record_population(result, count=1, every=999).frames == 5


def test_default_generations_are_geometric():
    assert select_generations([1, 2, 3]) == [1, 2, 3]
    assert select_generations(list(range(1, 1025))) == [1, 4, 16, 64, 256, 1024]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("record_evolution", {"generations": [1, 5]}, "from 1 to 4, got 5"),
        ("record_evolution", {"generations": 3}, "list of integers"),
        ("record_evolution", {"generations": [1] * 1001}, "1 to 1,000 items"),
        ("record_evolution", {"env_args": {"maze_time": 10_000}, "every": 1}, "got 320,004"),
        ("record_evolution", {"result": "missing"}, "no finished run"),
        ("record_population", {"result": 3}, "Result or a run's directory"),
        ("record_population", {"count": 7}, "from 1 to 6, got 7"),
        ("record_population", {"every": 1}, "at most 700, got 726"),
    ],
)
def test_invalid_argument_is_rejected_before_any_step(
    function, arguments, message, videos, monkeypatch
):
    result = run_tiny_evolution()
    monkeypatch.setattr(TaskEnv, "step", None)
    monkeypatch.setattr(population, "MAX_POSE_COUNT", 700)
    with pytest.raises(DevDynError, match=message):
        getattr(evolve, function)(**{"result": result} | arguments)
    assert not videos and not list(Path().iterdir())


def test_population_needs_task_with_pose():
    env = Target(render_mode="rgb_array")
    with pytest.raises(DevDynError, match="DevDyn task with a pose"):
        population.PopulationRecorder(None, env, None, None)


def test_population_video_adds_other_robots_to_fittests_episode(videos):
    result = run_tiny_evolution()
    fittest = result.champion.with_genome(result.population[0])
    arguments = {"env_args": {"maze_time": 15}, "seed": 5, "every": 15}
    single = evolve.record(fittest, TMAZE, network=False, **arguments)
    alone, together = (evolve.record_population(result, count=n, **arguments) for n in (1, 6))
    assert single.total_reward == alone.total_reward == together.total_reward
    single_frames, alone_frames, all_frames = (np.array(frames)[:, 64:544] for frames in videos)
    assert np.array_equal(single_frames, alone_frames)
    assert (all_frames != alone_frames).any(axis=(1, 2, 3))[1::2].all()


@pytest.mark.parametrize("action_repeat", [1, 2])
def test_robots_share_round_starts_and_keep_own_outcomes(action_repeat, videos):
    class Driver(devdyn_agents.Policy):
        """Follows the script if its gene is 1, and otherwise sends zeros."""

        genes = 1

        def reset(self, seed=None):
            script.reset(seed=seed)
            observations.append([])

        def act(self, observation):
            observations[-1].append(observation.copy())
            return script.act(observation) * self.genome[0]

    env, observations = gym.make(TMAZE, action_repeat=action_repeat), []
    script = devdyn_agents.scripted(gym.make(TMAZE))
    recorder = Recorder(None, 0, None, 100, "", None, False)
    with recorder.open(env, "a"):
        robots = population.PopulationRecorder(recorder, env, Driver(env), [[1], [0], [1]])
        robots.run_robots()
        recorder.write(robots.generate_frames(""))
    for round_index in range(4):
        successes = [outcome.success_count for outcome in robots.outcomes[round_index]]
        # The script solves every maze only without a repeat.
        assert successes == [1, 0, 1] or (action_repeat > 1 and successes == [0, 0, 0])
        fittest, idle, copy = (
            np.reshape(poses, (-1, 5)) for poses in robots.poses[round_index].values()
        )
        assert np.array_equal(fittest, copy) and not np.array_equal(fittest, idle)
        step = round_index * 300 // action_repeat
        assert np.array_equal(observations[0][step], observations[1][step])
        assert np.array_equal(fittest[0], idle[0])
    assert "step" not in vars(env.unwrapped)


@pytest.mark.parametrize(
    ("command", "call"),
    [
        (
            "render run random --label α --label {} --no-network",
            lambda **shared: evolve.record(
                ["run", "random"], labels=["α", "{}"], network=False, **shared
            ),
        ),
        (
            "render-evolution run --generations 2:4:2",
            lambda **shared: evolve.record_evolution("run", generations=[2, 4], **shared),
        ),
        (
            "render-population run --count 3",
            lambda **shared: evolve.record_population("run", count=3, **shared),
        ),
    ],
)
def test_command_equals_call(command, call, videos):
    run_tiny_evolution(out="run")
    flags = "--caption text --theme light --seed 4 --scenario 1 --every 99 --out a.mp4"
    outcome = CliRunner().invoke(app, f"{command} {flags}".split(), catch_exceptions=False)
    video = call(caption="text", theme="light", seed=4, options={"scenario": 1}, every=99)
    assert f"Wrote a.mp4: {video.frames} frames" in outcome.output
    assert np.array_equal(*videos)
