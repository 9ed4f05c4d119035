"""Tasks with one or three actions work, and agree, on every route."""

import pickle
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from support.custom_tasks import Slider
from support.envs_suite import assert_same, generate_random_actions

import devdyn_agents
import evolve
from devdyn_envs import ContinuousActions, DevDynError, TaskEnv, TaskVectorEnv, check_task
from devdyn_envs.common.errors import PluginError


class OneAction(Slider):
    action_spec = ContinuousActions("thrust")

    def act(self, thrust):
        Slider.act(self, 0.5, thrust)


class ThreeActions(Slider):
    action_spec = ContinuousActions("backward", "forward", "boost")

    def act(self, backward, forward, boost):
        Slider.act(self, backward, 2.0 * forward + 4.0 * boost)


parametrize_tasks = pytest.mark.parametrize("task", [OneAction, ThreeActions])


@pytest.mark.parametrize(
    ("task", "action", "expected_displacement"),
    [
        (OneAction, [-0.5], 0.1 * (0.25 - 0.5)),
        (OneAction, [9], 0.1 * (1 - 0.5)),
        (ThreeActions, [0.5, -0.5, 0.2], 0.1 * (2 * 0.25 + 4 * 0.6 - 0.75)),
        (ThreeActions, [0, 0, -9], 0.1 * (2 * 0.5 + 4 * 0 - 0.5)),
    ],
)
def test_act_receives_clipped_and_scaled_actions_in_order(task, action, expected_displacement):
    env = TaskEnv(task)
    assert env.action_space == gym.spaces.Box(-1, 1, (len(action),), np.float32)
    strided_action = np.repeat(np.float32(action), 3)[::3]
    for value in action, np.float32(action), strided_action, np.float32(action[::-1])[::-1]:
        env.reset(seed=0)
        initial_x = env.robot.x
        env.step(value)
        assert env.robot.x - initial_x == pytest.approx(expected_displacement, abs=1e-6)


@parametrize_tasks
def test_check_task_passes(task):
    check_task(task)


@parametrize_tasks
def test_unpickled_vector_env_matches_sync_across_resets(task):
    native = pickle.loads(pickle.dumps(TaskVectorEnv(task, 19)))
    sync = gym.vector.SyncVectorEnv([lambda: TaskEnv(task)] * 19)
    assert native.action_space == sync.action_space
    assert_same(native.reset(seed=3), sync.reset(seed=3))
    for actions in islice(generate_random_actions(0, 19, action_count=task.action_spec.count), 20):
        assert_same(native.step(actions), sync.step(actions))


@parametrize_tasks
def test_fused_route_matches_gymnasium_route(task, tmp_path):
    env = TaskEnv(task)
    policy = devdyn_agents.Memoryless(env)
    genome = np.random.default_rng(0).uniform(-0.2, 0.2, policy.genes)
    policy.with_genome(genome).save(tmp_path / "policy.npz")
    policy = devdyn_agents.load(tmp_path / "policy.npz")
    assert policy.motors.count == task.action_spec.count
    fused, stepped = (
        evolve.evaluate(policy, each, lifetimes=20, workers=1) for each in (env, gym.Wrapper(env))
    )
    assert (fused.route, stepped.route) == ("fused", "gymnasium")
    assert fused.returns.tolist() == stepped.returns.tolist()
    assert len(set(fused.returns)) == 20


@parametrize_tasks
def test_policy_for_two_actions_is_rejected(task):
    with pytest.raises(DevDynError, match=f"{task.action_spec.count} motor"):
        evolve.evaluate(devdyn_agents.Memoryless(TaskEnv(Slider)), TaskEnv(task))


def test_invalid_action_is_rejected():
    env = TaskEnv(ThreeActions)
    env.reset(seed=0)
    with pytest.raises(DevDynError, match=r"\(3,\) for \(backward, forward, boost\), got \(2,\)"):
        env.step(np.zeros(2, np.float32))
    with pytest.raises(DevDynError, match="NaN"):
        env.step([0, 0, np.nan])
    assert env.robot.steps == 0


def init_with_action_spec(self, settings):
    Slider.__init__(self, settings)
    self.action_spec = OneAction.action_spec


@pytest.mark.parametrize(
    ("base", "members", "expected_error"),
    [
        (Slider, {"action_spec": OneAction.action_spec}, r"Slider.act .*act\(self, thrust\)"),
        (Slider, {"act": ThreeActions.act}, r"ThreeActions.act .*act\(self, left, right\)"),
        (ThreeActions, {"act": lambda self, boost, forward, backward: None}, "does not match"),
        (Slider, {"action_spec": 3}, "must be a ContinuousActions.*got 3"),
        (Slider, {"__init__": init_with_action_spec}, "self.action_spec.*class attribute"),
        (OneAction, {"mirror_symmetric": True}, "requires 2 actions"),
    ],
)
def test_class_that_disagrees_with_spec_is_rejected(base, members, expected_error):
    with pytest.raises(PluginError, match=expected_error):
        TaskEnv(type("Custom", (base,), {"__module__": __name__, **members}))


@pytest.mark.parametrize(
    "names", [(), (3,), (["x", "y"],), ("x", "x"), ("x y",), [f"x{index}" for index in range(25)]]
)
def test_invalid_action_names_are_rejected(names):
    with pytest.raises(DevDynError, match="ContinuousActions must be"):
        ContinuousActions(*names)
