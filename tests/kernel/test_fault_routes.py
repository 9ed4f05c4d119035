"""Faults in users' tasks and controllers are reported on every route."""

import inspect

import gymnasium as gym
import numpy as np
import pytest

import devdyn_agents
import evolve
from devdyn_agents import Brain, CompiledPolicy
from devdyn_envs import SensorLayout, Task
from devdyn_envs.common.errors import KernelError
from devdyn_envs.core.env import TaskEnv
from devdyn_envs.core.vector_env import TaskVectorEnv
from devdyn_envs.kernel import Batch, Kernel, compile_kernel, floats, get_batch_pointer, lanes_in
from devdyn_envs.wheeled import WheeledTask


class IndexOverflowTask(Task):
    def __init__(self, settings):
        super().__init__(settings, SensorLayout(2, 0))
        self.history = floats(3)

    def begin(self, options):
        pass

    def sense(self):
        self.observation[0] = 0.5

    def act(self, left, right):
        for lane in lanes_in(self.steps > 0):
            self[lane].record()

    def record(self):
        self.history[int(self.steps)] = 1.0  # overflow
        if self.steps == 9:
            self.end_life(0.0)


class DividingBrain(Brain):
    def __init__(self):
        super().__init__()
        self.gain = floats()

    def birth(self, parameters):
        self.gain = 2.0

    def think(self, observation):
        self.motors[0] = observation[0] / self.gain
        self.motors[1] = 0.25 / observation[1]  # division


class DividingPolicy(CompiledPolicy):
    def prepare(self):
        self.brain, self.genes = DividingBrain(), 1

    def express(self, genomes):
        return genomes


def get_line_pattern(marker):
    lines = inspect.getsource(inspect.getmodule(get_line_pattern)).splitlines()
    (index,) = (index for index, line in enumerate(lines) if line.endswith(f"# {marker}"))
    return rf"test_fault_routes.py, line {index + 1}: "


@pytest.mark.parametrize("env_count", [None, 3])
def test_env_step_raises(jit_mode, env_count):
    env = TaskVectorEnv(IndexOverflowTask, env_count) if env_count else TaskEnv(IndexOverflowTask)
    env.reset(seed=0)
    for _ in range(2):
        env.step(env.action_space.sample())
    with pytest.raises(KernelError, match=get_line_pattern("overflow") + "Index 3 .* history"):
        env.step(env.action_space.sample())


def test_fused_threads_raise():
    with pytest.raises(KernelError, match=get_line_pattern("overflow")):
        policy = devdyn_agents.make("memoryless", env := TaskEnv(IndexOverflowTask))
        evolve.evaluate(policy, env, lifetimes=256, workers=2, progress=False)


def test_policy_act_raises_except_for_padding_lanes(jit_mode):
    policy = DividingPolicy(gym.make("DevDyn-Phototaxis-v0", sensor_count=2), [0.0])
    observations = np.full((9, 2), 0.5, np.float32)
    assert policy.act(observations).tolist() == [[-0.5, 0.0]] * 9
    observations[8, 1] = 0
    with pytest.raises(KernelError, match=get_line_pattern("division") + "Division"):
        policy.act(observations)


class InvalidSensorTask(WheeledTask):
    def report_extra(self):
        self._write_reading(99, 0.5)  # invalid argument


class ShortArrayTask(WheeledTask):
    begin, sense, act = IndexOverflowTask.begin, WheeledTask.sense_goal, WheeledTask.drive

    def __init__(self, settings):
        super().__init__(settings)
        self.observation = floats(1)  # short array


def call_report_extra(batch):
    batch[0].report_extra()


@pytest.mark.parametrize(
    ("cls", "driver", "marker"),
    [
        (InvalidSensorTask, call_report_extra, "invalid argument"),
        (ShortArrayTask, None, "short array"),
    ],
)
def test_fault_in_builtin_function_names_user_line(jit_mode, cls, driver, marker):
    with pytest.raises(KernelError, match=get_line_pattern(marker) + r"Index \d+ .* observation"):
        if driver:
            batch = Batch(cls(cls.Arguments()))
            compile_kernel(driver, batch)(get_batch_pointer(batch))
        else:
            TaskEnv(cls).reset(seed=0)


@pytest.mark.parametrize("value", [2**32, -(2**31) - 1, 2**70, np.array([-1, 2**31])])
def test_integer_setting_beyond_32_bits_is_rejected(value):
    kernel = Kernel()
    kernel.limit = value
    with pytest.raises(KernelError, match=r"Kernel.limit must fit in 32 bits"):
        Batch(kernel)
