"""The output directory of ``evolve.analyze``, and tasks with and without a position."""

import gymnasium as gym
import pytest
from support.agents_policies import make_random_policy
from support.evolve_runs import SHORT_EPISODE_ARGS, TMAZE, read_files

import evolve
from devdyn_envs import DevDynError, SensorLayout, Task, TaskEnv
from devdyn_envs.common.errors import OutputConflictError
from devdyn_envs.kernel import lanes_in
from evolve import analysis

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path: path.touch())


def analyze_maze(output_directory, policy="random", analyses="life", **overrides):
    arguments = {"env": TMAZE, "env_args": SHORT_EPISODE_ARGS, "lifetimes": 4} | overrides
    return evolve.analyze(policy, analyses, out=output_directory, **arguments)


def test_directory_of_another_analysis_is_rejected(tmp_path):
    policy = make_random_policy("plastic")
    analyze_maze(tmp_path, policy)
    files = read_files(tmp_path)
    for overrides, difference in (
        ({"policy": "random"}, "policy"),
        ({"policy": policy.with_genome(-policy.genome)}, "policy"),
        ({"seed": 1}, "seed"),
        ({"env_args": {"maze_time": 5}}, "env_args"),
    ):
        with pytest.raises(OutputConflictError, match=f"differs in its {difference}"):
            analyze_maze(tmp_path, **{"policy": policy, "analyses": "disruptions"} | overrides)
    assert read_files(tmp_path) == files


def test_same_source_adds_files(tmp_path):
    (tmp_path / "notes.txt").write_text("user data")
    for name in ("life", "disruptions", "life"):
        analyze_maze(tmp_path, analyses=name)
    expected = {"notes.txt", "analysis.json", "life.npz", "trajectory.png", "disruptions.csv"}
    assert set(read_files(tmp_path)) == expected


@pytest.mark.parametrize("has_earlier_analysis", [False, True])
def test_user_file_is_not_overwritten(has_earlier_analysis, tmp_path):
    if has_earlier_analysis:
        analyze_maze(tmp_path)
    (tmp_path / "trajectory.png").write_text("user data")
    files = read_files(tmp_path)
    with pytest.raises(OutputConflictError, match=r"contains trajectory\.png"):
        analyze_maze(tmp_path)
    assert read_files(tmp_path) == files


def test_default_directory_is_new(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [analyze_maze(None).directory.name for _ in range(2)] == ["analysis", "analysis-2"]


class Counter(Task):
    def __init__(self, settings):
        super().__init__(settings, SensorLayout(2, 0, "other"))

    def begin(self, options): ...

    def sense(self):
        self.observation[0] = self.steps * 0.25

    def act(self, left, right):
        for lane in lanes_in(self.steps == 3):
            self[lane].end_life(1.0)


class PositionedCounter(Counter):
    def position(self):
        return 2.0 * self.steps, 5.0


def test_trajectory_comes_from_position():
    trace = analysis.record_life("random", gym.Wrapper(TaskEnv(PositionedCounter)))
    assert trace.pose.tolist() == [[0, 5, 0], [2, 5, 0], [4, 5, 0]]


def test_task_without_position_is_rejected(tmp_path):
    env = TaskEnv(Counter)
    with pytest.raises(DevDynError, match=r"neither position\(\) nor pose\(\)"):
        evolve.analyze("random", env=env, out=tmp_path)
    with pytest.raises(DevDynError, match=r"neither position\(\) nor pose\(\)"):
        analysis.record_life("random", env)
    assert not read_files(tmp_path)
