"""A run or a study never returns a result that other code or other values produced."""

import csv
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from support.evolve_plugins import Target
from support.evolve_runs import (
    SHORT_EPISODE_ARGS,
    TMAZE,
    get_deterministic_fields,
    run_tiny_evolution,
)

import devdyn_agents
import devdyn_envs
import evolve
from devdyn_envs import DevDynError, load_plugin
from devdyn_envs.fingerprinting.versions import compute_value_version
from evolve.plugins import terms
from evolve.studies.plugin_transfer import call_with_plugins, load_plugin_files

CHANGED = "changed its behaviour"
TASK_PLUGIN = """
import devdyn_envs
from bonus_helper import BONUS
from devdyn_envs.kernel import lanes_in

class Constant(devdyn_envs.Task):
    def __init__(self, settings):
        super().__init__(settings, devdyn_envs.SensorLayout())
        self.bonus = BONUS

    def begin(self, options): ...
    def sense(self): ...

    def act(self, left, right):
        for lane in lanes_in(self.steps == 2):
            self[lane].end_life(self.bonus)

devdyn_envs.register("Constant-v0", Constant)
"""
TERM_PLUGIN = """
import evolve
pending = (value for value in [1])

class Unreadable(evolve.FitnessTerm):
    def apply(self, outcomes, genomes):
        return outcomes.fitness + (pending is None)

evolve.register("unreadable", Unreadable)
"""
STUDY = "generations = 1\nseeds = 1\noptimizer_args.population = 2\ncontroller = 'memoryless'\n"


@pytest.fixture(autouse=True)
def isolate_plugins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for registry in (devdyn_envs.tasks, devdyn_agents.controllers, terms):
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))
    yield
    gym.registry.pop("Constant-v0", None)


def write_task_plugin(directory, bonus):
    directory.mkdir(exist_ok=True)
    (directory / "bonus_helper.py").write_text(f"BONUS = {bonus:.1f}")
    (directory / "constant.py").write_text(TASK_PLUGIN)
    return directory / "constant.py"


def run_study(tmp_path, text, plugin):
    (tmp_path / "study.toml").write_text(STUDY + text)
    with ThreadPoolExecutor(1) as executor:
        options = {"plugins": [plugin], "scheduler": executor, "progress": False}
        summary = evolve.study("study.toml", "study", **options)
    assert not summary.failures
    return summary


def read_report_column(name, column):
    evolve.report("study", videos=False, progress=False)
    with open(f"study/report/{name}", encoding="utf-8-sig") as file:
        return [float(row[column]) for row in csv.DictReader(file)]


def test_run_rejects_to_continue_after_helper_module_edit(tmp_path):
    load_plugin(write_task_plugin(tmp_path, 1))
    assert run_tiny_evolution("Constant-v0", "memoryless", out="run").test_fitness == 1
    load_plugin(write_task_plugin(tmp_path, 5))
    for generations in (4, 8):
        with pytest.raises(DevDynError, match=f"task has {CHANGED}"):
            run_tiny_evolution("Constant-v0", "memoryless", out="run", generations=generations)
    assert run_tiny_evolution("Constant-v0", "memoryless").test_fitness == 5
    load_plugin(write_task_plugin(tmp_path, 1))
    assert (
        run_tiny_evolution("Constant-v0", "memoryless", out="run", generations=8).generations == 8
    )


def test_helper_with_the_name_of_a_standard_module_is_followed(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "wave", raising=False)
    plugin = tmp_path / "constant.py"
    source = TASK_PLUGIN.replace("from bonus_helper import BONUS", "import wave")
    plugin.write_text(source.replace("= BONUS", "= 0.0").replace("(self.bonus)", "(wave.BONUS)"))
    for bonus in (1.0, 5.0):
        (tmp_path / "wave.py").write_text(f"BONUS = {bonus}")
        load_plugin(plugin)
        assert run_tiny_evolution("Constant-v0", "memoryless").test_fitness == bonus
    del sys.modules["wave"]


def test_plugins_in_two_directories_import_their_own_helper(tmp_path):
    for bonus in (1, 5):
        load_plugin(write_task_plugin(tmp_path / str(bonus), bonus))
        assert gym.make("Constant-v0").unwrapped.task.bonus == bonus


def test_worker_without_the_files_receives_current_helper_modules(tmp_path):
    for bonus in (1, 5):
        plugins = load_plugin_files(write_task_plugin(tmp_path, bonus))
        load_plugin(write_task_plugin(tmp_path, 9))
        env = call_with_plugins(plugins, gym.make, "Constant-v0")
        assert env.unwrapped.task.bonus == bonus


def test_study_reruns_only_after_its_task_is_edited(tmp_path):
    for bonus, job_count in ((1, 1), (1, 0), (5, 1)):
        summary = run_study(tmp_path, "task = 'Constant-v0'", write_task_plugin(tmp_path, bonus))
        assert summary.jobs == job_count
    assert read_report_column("runs.csv", "test_fitness") == [5]


def test_study_test_reruns_only_after_its_task_is_edited(tmp_path):
    text = "task = 'TMaze'\nenv_args.maze_time = 15\n[[tests]]\nname = 'a'\ntask = 'Constant-v0'"
    for bonus, job_count in ((1, 1), (1, 0), (5, 1)):
        assert run_study(tmp_path, text, write_task_plugin(tmp_path, bonus)).jobs == job_count
    assert read_report_column("tests.csv", "mean_return") == [5]


def test_study_accepts_a_plugin_that_memoizes_in_a_global(tmp_path):
    source = TERM_PLUGIN.replace("(value for value in [1])", "{}")
    (plugin := tmp_path / "memoizing.py").write_text(
        source.replace("(pending is None)", "pending.setdefault(0, 1)")
    )
    text = "task = 'TMaze'\nterms = ['unreadable']\ngrid.env_args.maze_time = [15, 16]"
    assert run_study(tmp_path, text, plugin).jobs == 2


def test_unverifiable_part_runs_but_is_never_reused(tmp_path):
    (plugin := tmp_path / "unreadable.py").write_text(TERM_PLUGIN)
    text = "task = 'TMaze'\nenv_args.maze_time = 15\nterms = ['unreadable']"
    with pytest.warns(UserWarning, match="`pending` holds a generator"):
        assert [run_study(tmp_path, text, plugin).jobs for _ in range(2)] == [1, 1]
    with pytest.warns(UserWarning, match="cannot be resumed"):
        run_tiny_evolution(terms="unreadable", out="run")
    with pytest.raises(DevDynError, match="`pending` holds a generator"):
        run_tiny_evolution(terms="unreadable", out="run")


class ScaleReward(gym.RewardWrapper):
    def __init__(self, env, factor):
        super().__init__(env)
        self.factor, self.rewards, self.last_reward = factor, [], np.zeros(1)

    def reward(self, reward):
        self.rewards.append(reward)
        self.last_reward[0] = reward
        return self.factor * reward

    def set_factor(self, factor):
        self.factor = factor


class DelayObservation(gym.ObservationWrapper):
    def __init__(self, env, delay, seed=None):
        super().__init__(env)
        self.queue, self.rng = deque(maxlen=delay), np.random.default_rng(seed)

    def reset(self, *, seed=None, options=None):
        self.queue.clear()
        self.rng = np.random.default_rng(seed)
        return super().reset(seed=seed, options=options)

    def observation(self, observation):
        self.queue.append(observation)
        return self.queue[0] * self.rng.random(dtype=np.float32)


@pytest.mark.parametrize(
    "make_env",
    [
        lambda value: DelayObservation(Target(), value),
        lambda value: ScaleReward(gym.make(TMAZE, **SHORT_EPISODE_ARGS), value),
        lambda value: gym.wrappers.TransformReward(Target(), lambda reward: value * reward),
        lambda value: gym.wrappers.ClipReward(Target(), max_reward=value),
        lambda value: Target(actions=gym.spaces.Box(0, value, (1,))),
    ],
)
def test_env_argument_is_compared_but_episode_state_is_not(make_env):
    env = make_env(1)
    run_tiny_evolution(env, "memoryless", generations=1, out="run")
    assert run_tiny_evolution(env, "memoryless", generations=2, out="run").generations == 2
    with pytest.raises(DevDynError, match=f"{CHANGED}|another run"):
        run_tiny_evolution(make_env(2), "memoryless", generations=2, out="run")
    evolve.evaluate("run", env, lifetimes=1)
    with pytest.raises(DevDynError, match=r"evolved under|policy is for"):
        evolve.evaluate("run", make_env(2), lifetimes=1)


def test_data_that_an_encoding_loads_from_a_computed_path_is_compared():
    class Basis(evolve.Encoding):
        def prepare(self, env):
            self.genes = self.controller.genes
            self.offset = np.load(f"offset-{self.genes}.npy") + np.random.normal()

        def decode(self, genotypes):
            return np.asarray(genotypes) + self.offset

    path = f"offset-{devdyn_agents.make('memoryless', Target()).genes}.npy"
    np.save(path, 0.0)
    versions = [
        run_tiny_evolution(
            Target(), "memoryless", encoding=Basis, seed=seed, out=f"{seed}"
        ).behaviours
        for seed in (0, 1)
    ]
    assert versions[0] == versions[1]
    np.save(path, 0.5)
    with pytest.raises(DevDynError, match=f"encoding has {CHANGED}"):
        run_tiny_evolution(Target(), "memoryless", encoding=Basis, out="0")


def test_champion_keeps_a_default_that_was_edited_later(tmp_path):
    plugin = write_task_plugin(tmp_path, 1)
    arguments = "    class Arguments(devdyn_envs.TaskSettings):\n        bonus: float = BONUS\n"
    source = TASK_PLUGIN.replace("= BONUS", "= settings.bonus")
    plugin.write_text(source.replace("    def __init__", arguments + "    def __init__"))
    load_plugin(plugin)
    run_tiny_evolution("Constant-v0", "memoryless", out="run")
    (tmp_path / "bonus_helper.py").write_text("BONUS = 50.0")
    load_plugin(plugin)
    assert evolve.evaluate("run").mean_return.mean == 1


def test_resume_under_running_statistics_warns():
    run_tiny_evolution(gym.wrappers.NormalizeReward(Target()), generations=1, out="run")
    with pytest.warns(UserWarning, match="running statistics of NormalizeReward"):
        run_tiny_evolution(gym.wrappers.NormalizeReward(Target()), generations=2, out="run")


def test_gymnasium_wrappers_have_one_version_in_any_episode_state():
    def make_env():
        env = gym.wrappers.FrameStackObservation(gym.make(TMAZE, **SHORT_EPISODE_ARGS), 2)
        env = gym.wrappers.NormalizeObservation(gym.wrappers.FlattenObservation(env))
        return gym.wrappers.RecordEpisodeStatistics(env)

    fresh, stepped = make_env(), make_env()
    stepped.reset()
    stepped.step([0, 0])
    assert compute_value_version(fresh) == compute_value_version(stepped)


def test_attribute_set_on_library_env_is_compared():
    env = gym.make("CartPole-v1")
    run_tiny_evolution(env, "memoryless", generations=1, out="run")
    assert run_tiny_evolution(env, "memoryless", generations=2, out="run").generations == 2
    env.unwrapped.gravity = 20.0
    with pytest.warns(UserWarning, match=r"gravity=20\.0 instead of 9\.8"):
        evolve.evaluate("run", env, lifetimes=1)
    with pytest.raises(DevDynError, match=CHANGED):
        run_tiny_evolution(env, "memoryless", generations=2, out="run")


def test_attribute_set_on_fitness_term_is_compared():
    class Bonus(evolve.FitnessTerm):
        def apply(self, outcomes, genomes):
            return outcomes.fitness + self.bonus

    term = Bonus()
    term.bonus = 1
    run_tiny_evolution(terms=[term], out="run")
    term.bonus = 2
    with pytest.raises(DevDynError, match=f"fitness term has {CHANGED}"):
        run_tiny_evolution(terms=[term], out="run")


class RandomlyInitialized(devdyn_agents.Policy):
    """Like a PyTorch layer, its weights start from an unseeded generator."""

    def prepare(self):
        self.genes, self.weights = 2, np.random.default_rng().random(2)

    def load_weights(self):
        np.copyto(self.weights, self.genome)

    def act(self, observation):
        self.load_weights()
        return np.tanh([self.weights @ observation], dtype=np.float32) + 1


def test_random_initial_value_matters_only_if_the_genome_does_not_override_it():
    class RandomReservoir(RandomlyInitialized):
        def load_weights(self): ...

    run_tiny_evolution(Target(), RandomlyInitialized, generations=1, out="run")
    extended = run_tiny_evolution(Target(), RandomlyInitialized, out="run")
    assert get_deterministic_fields(extended) == get_deterministic_fields(
        run_tiny_evolution(Target(), RandomlyInitialized)
    )
    with pytest.warns(UserWarning, match="`weights` differs each time"):
        run_tiny_evolution(Target(), RandomReservoir, out="reservoir")


def test_classes_from_one_factory_keep_their_names():
    def make_policy_class(gain):
        class Constant(devdyn_agents.Policy):
            def act(self, observation):
                return gain

        return Constant

    classes = {"positive": make_policy_class(1), "negative": make_policy_class(-1)}
    for name, cls in classes.items():
        devdyn_agents.register(name, cls)
    classes["negative"]().save("policy.npz")
    assert devdyn_agents.load("policy.npz").act(None) == -1
    assert make_policy_class(0)().name == "Constant"
    devdyn_agents.register("negative", make_policy_class(-2))
    assert classes["negative"]().name == "negative"
