"""The shipped champions."""

import shlex

import gymnasium as gym
import pytest
from support.evolve_runs import run_command

import devdyn_agents
import evolve
from devdyn_agents.champions import CHAMPION_DIRECTORY, read_champion_commands
from devdyn_envs import DevDynError, tasks

MIN_FITNESS = {"TMaze": 0.9, "Learning": 0.9, "Relearning": 0.9, "Flexibility": 0.9}
MIN_FITNESS |= {
    "DoubleTMaze": 1.8,
    "Phototaxis": 4.25,
    "Corridor": 1.3,
    "MultipleDiscrimination": 0.5,
}
MIN_LEARNING_FITNESS = {
    "RewardTMaze": 0.78,
    "Foraging": 0.57,
    "Association": 0.78,
    "Inversion": 0.81,
}
"""70% of the way from the memoryless floor to the scripted policy's score."""
MIN_FITNESS |= MIN_LEARNING_FITNESS
THESIS_BEST_MEANS = {"Orientation": 0.79, "Discrimination": 0.862, "PredictableChange": 1438}


@pytest.mark.parametrize("name", [*MIN_FITNESS, *THESIS_BEST_MEANS])
def test_best_champion_meets_threshold_on_unseen_seeds(name):
    task = f"DevDyn-{name}-v0"
    champion, seeds = devdyn_agents.pretrained(task), [range(7**20, 7**20 + 400)]
    with gym.make(task) as env, evolve.Arena(env, champion, 1) as arena:
        outcomes = arena.live(None, seeds)
    if name in MIN_FITNESS:
        assert outcomes.fitness.mean() >= MIN_FITNESS[name]
    elif name == "PredictableChange":
        assert 250 * outcomes.goals.mean() > THESIS_BEST_MEANS[name]
    else:
        assert outcomes.mean_trial_fitness(arena.trial)[0] > THESIS_BEST_MEANS[name]


def test_champions_cover_all_tasks_within_size_limit():
    commands = read_champion_commands()
    assert list(commands) == [env_id for env_id in tasks if env_id.startswith("DevDyn-")]
    for task, task_commands in commands.items():
        policies = [devdyn_agents.pretrained(task, name) for name in task_commands]
        assert {policy.origin.env_id for policy in policies} == {task}
        assert [policy.name for policy in policies] == list(task_commands)
        if task.split("-")[1] not in MIN_LEARNING_FITNESS:
            assert {"growth-pruning", "chemical"} & task_commands.keys()
    files = list(CHAMPION_DIRECTORY.glob("*/*.npz"))
    assert len(files) == sum(map(len, commands.values()))
    assert sum(path.stat().st_size for path in files) < 1_000_000


def test_champion_command_runs(tmp_path):
    task, controller = "DevDyn-Phototaxis-v0", "fixed"
    argv = shlex.split(read_champion_commands()[task][controller])
    assert run_command(*argv[1:], "--generations", 1, "--out", tmp_path) == 0
    champion = evolve.load_result(tmp_path).champion
    assert champion.settings == devdyn_agents.pretrained(task, controller).settings


def test_render_resolves_env_id_to_champion(tmp_path):
    task, video = "DevDyn-TMaze-v0", tmp_path / "robot.mp4"
    assert (
        run_command(
            "render", task, "--controller", "growth-pruning", "--every", 200, "--out", video
        )
        == 0
    )
    assert video.stat().st_size > 1000
    assert "Did you mean 'DevDyn-TMaze-v0'" in run_command("render", "DevDyn-TMaz-v0")
    with pytest.raises(DevDynError, match=r"choices are: .*growth-pruning"):
        devdyn_agents.pretrained(task, "chemical")
