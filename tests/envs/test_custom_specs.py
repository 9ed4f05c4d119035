"""Discrete choices, action arrays and named sensors, on every route."""

import pickle
from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest
from support.envs_suite import assert_same

import devdyn_agents
import evolve
from devdyn_envs import (
    ContinuousActions,
    DevDynError,
    DiscreteChoice,
    SensorLayout,
    Task,
    TaskEnv,
    TaskVectorEnv,
    check_task,
)
from devdyn_envs.kernel import clip, floats, lanes_in, where
from devdyn_envs.rendering import palette
from devdyn_envs.rendering.canvas import pygame
from evolve.manual_control import ManualControl


class NamedChoice(Task):
    action_spec = DiscreteChoice("left", "stay", "right")

    def __init__(self, settings):
        super().__init__(settings, SensorLayout.from_names("bias", "offset"))
        self.x = floats()

    def begin(self, options):
        self.x = self.random.uniform(-1.0, 1.0)

    def sense(self):
        self.observation[self.sensor_index.offset] = clip(0.5 + self.x / 2, 0.0, 1.0)
        self.observation[self.sensor_index.bias] = 0.25

    def act(self, left, stay, right):
        self.move(where(left, -0.1, 0.0) + where(stay, 0.01, 0.0) + 0.2 * right)

    def move(self, distance):
        self.x += distance
        for lane in lanes_in(self.steps == 6):
            self[lane].end_life(self[lane].x)


class NumberedChoice(NamedChoice):
    action_spec = DiscreteChoice(count=30)

    def act(self, choice):
        self.move(0.01 * (choice - 15))


class ActionArray(NamedChoice):
    action_spec = ContinuousActions(count=40)

    def act(self, actions):
        total = 0.0
        for index in range(len(actions)):
            total += index * (actions[index] - 0.5)
        self.move(total / 1000)


@pytest.mark.parametrize(
    ("task", "action", "expected_displacement"),
    [
        (NamedChoice, 0, -0.1),
        (NamedChoice, np.int32(1), 0.01),
        (NamedChoice, np.array(2), 0.2),
        (NumberedChoice, 0, -0.15),
        (NumberedChoice, 29, 0.14),
        (ActionArray, np.eye(40)[39] * 9 - np.eye(40)[4] / 2, (39 / 2 - 4 / 4) / 1000),
    ],
)
def test_act_receives_the_action(task, action, expected_displacement):
    env = TaskEnv(task)
    env.reset(seed=0)
    initial_x = env.robot.x
    env.step(action)
    assert env.robot.x - initial_x == pytest.approx(expected_displacement, abs=1e-6)


@pytest.mark.parametrize("action", [3, -1, 1.0, True, "left", [0, 1, 0], np.float32([0, 1, 0])])
def test_invalid_choice_is_rejected(action):
    env = TaskEnv(NamedChoice)
    env.reset(seed=0)
    with pytest.raises(DevDynError, match=r"integer from 0 to 2 for DiscreteChoice\('left'"):
        env.step(action)


def test_check_task_passes_with_a_choice():
    check_task(NamedChoice, observe_action=True)


def test_unpickled_vector_env_matches_sync_across_resets():
    native = pickle.loads(pickle.dumps(TaskVectorEnv(NamedChoice, 19)))
    sync = gym.vector.SyncVectorEnv([lambda: TaskEnv(NamedChoice)] * 19)
    assert native.action_space == sync.action_space
    assert_same(native.reset(seed=3), sync.reset(seed=3))
    sync.action_space.seed(0)
    for _ in range(16):
        actions = sync.action_space.sample()
        assert_same(native.step(actions), sync.step(actions))


@pytest.mark.parametrize(
    ("task", "arguments"),
    [
        (NamedChoice, {"action_repeat": 4, "observe_action": True, "observe_reward": True}),
        (ActionArray, {}),
    ],
)
def test_fused_route_matches_gymnasium_route(task, arguments, tmp_path):
    env = TaskEnv(task, **arguments)
    policy = devdyn_agents.Memoryless(env)
    genome = np.random.default_rng(0).uniform(-0.2, 0.2, policy.genes)
    policy.with_genome(genome).save(tmp_path / "policy.npz")
    policy = devdyn_agents.load(tmp_path / "policy.npz")
    fused, stepped = (
        evolve.evaluate(policy, each, lifetimes=20, workers=1) for each in (env, gym.Wrapper(env))
    )
    assert (fused.route, stepped.route) == ("fused", "gymnasium")
    assert fused.returns.tolist() == stepped.returns.tolist()


def test_observed_choice_is_one_hot_and_named():
    env = TaskEnv(NamedChoice, observe_action=True, observe_reward=True, action_mode="discrete")
    assert env.action_space == gym.spaces.Discrete(3)
    env.reset(seed=0)
    observation = env.step(2)[0]
    assert env.sensors.split_observation(observation) == {
        "bias": 0.25,
        "offset": pytest.approx(0.5 + env.robot.x / 2),
        "previous_left": 0,
        "previous_stay": 0,
        "previous_right": 1,
        "previous_reward": 0,
    }
    assert env.sensors.get_index("previous_right") == 4


def test_unnamed_sensors_have_default_names():
    assert SensorLayout(2, 1, "goal").list_names() == ("goal_0", "goal_1", "signal_0")


def test_named_sensors_are_drawn_as_bars():
    env = TaskEnv(NamedChoice, "rgb_array")
    observation, _ = env.reset(seed=0)
    control = ManualControl(TaskEnv(NamedChoice), 0, 15)
    for frame in env.render(), control.render_frame(show_world=False):
        widths = (frame[[18, 34], 480:] == palette.AMBER).all(axis=2).sum(axis=1)
        assert widths.tolist() == (44 * observation).round().tolist()


def measure_displacement(control, *keys, frame_count=1):
    initial_x = control.task_env.robot.x
    for _ in range(frame_count):
        control.advance_frame(defaultdict(bool, dict.fromkeys(keys, True)))
    return pytest.approx(control.task_env.robot.x - initial_x, abs=1e-6)


def test_key_takes_one_choice_and_repeats_only_when_held():
    control = ManualControl(TaskEnv(NamedChoice), 0, 15)
    assert measure_displacement(control, pygame.K_LEFT, frame_count=10) == -0.1
    assert measure_displacement(control, frame_count=20) == 0
    assert measure_displacement(control, pygame.K_3, frame_count=12) == 3 * 0.2


def test_page_keys_reach_later_choices_and_actions():
    choices, array = (ManualControl(TaskEnv(task), 0, 15) for task in (NumberedChoice, ActionArray))
    for control in choices, array:
        assert measure_displacement(control, pygame.K_PAGEDOWN, frame_count=5) == 0
    assert measure_displacement(choices, pygame.K_2) == 0.01 * (10 - 15)
    assert measure_displacement(array, pygame.K_RIGHT, pygame.K_a) == (9 - 11) / 2 / 1000


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: DiscreteChoice("only"), "choice count of DiscreteChoice must be .* from 2"),
        (lambda: DiscreteChoice(count=257), "from 2 to 256, got 257"),
        (lambda: DiscreteChoice(4), r"Use DiscreteChoice\(count=4\)"),
        (lambda: ContinuousActions("x", count=2), "names or a count"),
        (lambda: SensorLayout.from_names("x", "x"), "distinct identifiers"),
        (lambda: SensorLayout(2, 0, names="xy"), "distinct identifiers"),
        (lambda: SensorLayout(2, 1, names=("x", "y")), "names must have 3 items, got 2"),
        (lambda: SensorLayout.from_names("tilt").get_index("tlit"), "Did you mean 'tilt'"),
        (
            lambda: SensorLayout().split_observation(np.zeros((8, 3))),
            r"\(\.\.\., 8\), got \(8, 3\)",
        ),
    ],
)
def test_invalid_spec_is_rejected(create, message):
    with pytest.raises(DevDynError, match=message):
        create()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"act": NumberedChoice.act}, r"Define act\(self, left, stay, right\)"),
        ({"action_spec": DiscreteChoice(count=3)}, r"Define act\(self, choice\)"),
        ({"mirror_symmetric": True}, "both continuous"),
    ],
)
def test_class_that_disagrees_with_choice_is_rejected(members, message):
    with pytest.raises(DevDynError, match=message):
        TaskEnv(type("Custom", (NamedChoice,), {"__module__": __name__, **members}))
