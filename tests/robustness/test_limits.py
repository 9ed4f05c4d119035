"""Exceeding a limit in docs/limits.md raises an error, within bounded memory and CPU time."""

import json
import re

import pytest
from support.envs_suite import run_python

pytest.importorskip("resource")

LIMITS_BY_CALL = {
    "run(optimizer_args={'population': 20_001})": "20000",
    "run(optimizer_args={'population': 10**30})": "20000",
    "run(optimizer_args={'trials': 1001})": "1000",
    "run(generations=1_000_001)": "1,000,000",
    "run(workers=1025)": "1,024",
    "run(seed=2**62 + 1)": "4,611,686,018,427,387,904",
    "run(controller_args={'neurons': 257})": "256",
    "run('ctrnn', controller_args={'interneurons': 10**9})": "256",
    "run(env_args={'sensor_count': 10**9})": "64",
    "run(env_args={'mazes': 1001})": "1000",
    "run(env_args={'maze_time': 1e9})": "500000",
    "run(env_args={'mazes': 1000, 'maze_time': 501})": "500,000",
    "gym.make('DevDyn-Phototaxis-v0', duration=500_001)": "500000",
    "gym.make('DevDyn-Discrimination-v0', speed=1e-9)": "0.01",
    "gym.make_vec(MAZE, 2**20 + 1)": "1,048,576",
    "evolve.evaluate('random', MAZE, lifetimes=1_000_001)": "1,000,000",
    "make('fixed', Target(observations=Box(0, 1, (1025,))))": "1,024",
    "make('fixed', Target(actions=Discrete(10**9)))": "1,024",
    # Each argument is within its limit, but their product is not.
    "run(controller_args={'neurons': 256}, optimizer_args={'population': 20_000})": "50,000,000",
    "run('fixed', optimizer_args={'population': 20_000, 'trials': 1000})": "2,500,000",
    "run('fixed', optimizer='saga', optimizer_args={'children': 20_000, 'trials': 1000, "
    "'population': 2}, env_args={'maze_time': 1})": "2,500,000",
    "run('fixed', env_args={'turns': ['LLLL'] * 99}, optimizer_args={'population': 20_000})": (
        "2,500,000"
    ),
    "make('growth-pruning', neurons=256).act(np.zeros((2**20, 8), 'f'))": "2,147,483,648",
    "gym.make_vec(MAZE, 2**20, render_mode='rgb_array')": "256",
}
RESOURCE_LIMITED_SCRIPT = """
import json, resource, sys
import gymnasium as gym, numpy as np
from gymnasium.spaces import Box, Discrete
from support.evolve_plugins import Target
import evolve
from devdyn_agents import make
from devdyn_envs import DevDynError

MAZE = "DevDyn-TMaze-v0"
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

def run(controller="plastic", workers=1, **settings):
    evolve.run(MAZE, controller, workers=workers, progress=False, **settings)

def get_error_message(call):
    try:
        eval(call)
    except DevDynError as error:
        return str(error)
    except MemoryError:
        return "MemoryError"
    return "No error was raised."

print(json.dumps({call: get_error_message(call) for call in CALLS}))
"""


@pytest.fixture(scope="module")
def messages():
    return json.loads(
        run_python(
            f"CALLS = {list(LIMITS_BY_CALL)}{RESOURCE_LIMITED_SCRIPT}", OPENBLAS_NUM_THREADS=1
        )
    )


@pytest.mark.parametrize(("call", "limit"), LIMITS_BY_CALL.items())
def test_error_message_states_limit(call, limit, messages):
    # Compare whole numbers: "1000" is also a substring of the rejected value 1000000000.
    numbers = re.findall(r"\d+(?:\.\d+)?", messages[call].replace(",", ""))
    assert limit.replace(",", "") in numbers, messages[call]
