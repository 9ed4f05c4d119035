"""The learner options, compared with Gymnasium's wrappers around an env without them."""

from functools import partial
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from support.custom_tasks import Slider
from support.envs_suite import TASK_NAMES, assert_same, format_env_id, get_short_episode_args

from devdyn_envs import DevDynError, TaskEnv, TaskVectorEnv, check_task, tasks
from devdyn_envs.falling.task import FallingTask
from devdyn_envs.kernel import floats, lanes_in

FEEDBACK = {"observe_action": True, "observe_reward": True}
ALL_OPTIONS = {"action_repeat": 4, "action_mode": "discrete", "max_episode_steps": 7} | FEEDBACK
CHOICES = np.array(list(product((-1, 0, 1), repeat=2)), np.float32)


class ObservationReader(Slider):
    """Its ``act`` reads the observation, its episodes vary in length, and every step is a round."""

    def __init__(self, settings):
        super().__init__(settings)
        self.last_step = floats()

    def begin(self, options):
        self.x = self.random.uniform(-1.0, 1.0)
        self.last_step = 1 + self.random.sample_index(40)

    def act(self, left, right):
        self.x += 0.3 * (right - left) + self.observation[0] * self.random.uniform(0.0, 0.2)
        for lane in lanes_in(self.steps > 0):
            self[lane].end_round(self[lane].x > 0)
        for lane in lanes_in(self.steps == self.last_step):
            self[lane].end_life(self[lane].x)

    def credit(self):
        return self.observation[1]


class MergeInfos(gym.Wrapper):
    """Reports the events since ``clear``, of which ``RepeatAction`` would keep the last step's."""

    def step(self, action):
        *result, info = self.env.step(action)
        self.events |= info
        return *result, dict(self.events)


class Reference(gym.Wrapper):
    """Gymnasium's wrappers for each option that has one, and plain NumPy for the others."""

    def __init__(self, task, options, **arguments):
        native = TaskEnv(task, **arguments, **options)
        env = self.merger = MergeInfos(TaskEnv(task, **arguments))
        env = gym.wrappers.RepeatAction(env, options.get("action_repeat", 1))
        super().__init__(gym.wrappers.TimeLimit(env, options.get("max_episode_steps", 10**6)))
        self.observation_space, self.action_space = native.observation_space, native.action_space
        self.options = options

    def append_feedback(self, observation, action, reward):
        action = np.clip(action, -1, 1) if self.options.get("observe_action") else []
        reward = [reward] if self.options.get("observe_reward") else []
        return np.concatenate([observation, action, reward], dtype=np.float32)

    def reset(self, **arguments):
        observation, info = self.env.reset(**arguments)
        return self.append_feedback(observation, [0, 0], 0), info

    def step(self, action):
        action = CHOICES[action] if "action_mode" in self.options else action
        self.merger.events = {}
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = {"is_success": False} | info if truncated else info
        observation = self.append_feedback(observation, action, reward)
        return observation, reward, terminated, truncated, info


def compare_vector_envs(task, options, mode, env_count=19, step_count=60, **arguments):
    """Assert equal results, and return the counts of terminations and truncations at each step."""
    native = TaskVectorEnv(task, env_count, mode, **arguments, **options)
    reference = SyncVectorEnv(
        [partial(Reference, task, options, **arguments)] * env_count, autoreset_mode=mode
    )
    assert_same(native.reset(seed=3), reference.reset(seed=3))
    native.action_space.seed(0)
    counts = []
    for _ in range(step_count):
        actions = native.action_space.sample()
        actions = actions if "action_mode" in options else 1.2 * actions + np.float32(0.3)
        observations, _, terminated, truncated, _ = result = native.step(actions)
        assert_same(result, reference.step(actions))
        assert observations in native.observation_space
        counts.append((terminated.sum(), truncated.sum()))
        if mode is AutoresetMode.DISABLED and (is_done := terminated | truncated).any():
            assert_same(
                *(envs.reset(options={"reset_mask": is_done}) for envs in (native, reference))
            )
    return np.array(counts)


@pytest.mark.parametrize("name", TASK_NAMES)
def test_repeat_and_observed_action_match_wrappers_on_every_task(name):
    arguments = get_short_episode_args(name)
    is_falling = issubclass(tasks[format_env_id(name)], FallingTask)
    # With observe_reward, a cue task changes its own rewards and defaults.
    options = {"action_repeat": 331 if is_falling else 7, "observe_action": True}
    counts = compare_vector_envs(
        format_env_id(name), options, AutoresetMode.NEXT_STEP, 5, 45, **arguments
    )
    assert counts[:, 0].sum() >= 5


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options",
    [
        ALL_OPTIONS,
        {"action_repeat": 13},
        {"max_episode_steps": 25},
        {"observe_reward": True},
        {"observe_action": True},
        {"action_mode": "discrete"},
    ],
    ids=",".join,
)
@pytest.mark.parametrize("task", [format_env_id("Phototaxis"), ObservationReader])
def test_options_match_wrappers_when_envs_end_at_different_times(task, options, mode):
    arguments = {"duration": (0.5, 20), "goal_distance": 16} if isinstance(task, str) else {}
    termination_counts, truncation_counts = compare_vector_envs(task, options, mode, **arguments).T
    assert np.count_nonzero(termination_counts) > 10
    assert truncation_counts.any() == ("max_episode_steps" in options)


@pytest.mark.parametrize("task", [format_env_id("Phototaxis"), ObservationReader])
def test_single_env_matches_wrappers(task):
    arguments = {"duration": (0.5, 20)} if isinstance(task, str) else {}
    env, reference = (
        TaskEnv(task, **arguments, **ALL_OPTIONS),
        Reference(task, ALL_OPTIONS, **arguments),
    )
    rng, endings = np.random.default_rng(0), set()
    for seed in range(40):
        assert_same(env.reset(seed=seed), reference.reset(seed=seed))
        flags = False, False
        while not any(flags):
            result = env.step(action := rng.integers(9))
            assert_same(result, reference.step(action))
            flags = result[2:4]
        endings.add(flags)
        assert env.robot.steps == reference.unwrapped.robot.steps
    assert endings == {(True, False), (False, True), (True, True)}
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


def test_is_success_requires_every_round():
    env, results = TaskEnv(ObservationReader), set()
    for seed in range(30):
        info, rounds = env.reset(seed=seed)[1], []
        while "is_success" not in info:
            info = env.step([0, 0.2])[4]
            rounds.append(info["correct"])
        assert info["is_success"] is all(rounds) and "fitness" in info
        results.add((all(rounds), rounds[-1]))
    assert results >= {(True, True), (False, True)}


@pytest.mark.parametrize("action", [9, -1, 1.0, True, [1], np.zeros(2, np.float32), None])
def test_invalid_discrete_action_is_rejected(action):
    env, envs = (
        TaskEnv(Slider, action_mode="discrete"),
        TaskVectorEnv(Slider, 2, action_mode="discrete"),
    )
    for target, value in (env, action), (envs, [action, action]):
        target.reset(seed=0)
        with pytest.raises(DevDynError, match="from 0 to 8 with action_mode='discrete'"):
            target.step(value)


@pytest.mark.parametrize("name", ["action_repeat", "max_episode_steps"])
def test_count_of_zero_is_rejected_by_name(name):
    with pytest.raises(DevDynError, match=f"{name}=0"):
        TaskVectorEnv(Slider, 2, **{name: 0})


def test_check_task_accepts_options():
    check_task(Slider, **ALL_OPTIONS)


@pytest.mark.parametrize("make_env", [gym.make, partial(gym.make_vec, num_envs=2)])
def test_frames_under_repeat_equal_those_of_single_steps(make_env):
    frames = []
    for repeat in 1, 20:
        env = make_env(format_env_id("TMaze"), render_mode="rgb_array", action_repeat=repeat)
        env.reset(seed=0)
        for _ in range(120 // repeat):
            env.step(np.broadcast_to([1.0, 0.6], env.action_space.shape))
        frames.append(env.render())
    assert np.array_equal(*frames)
