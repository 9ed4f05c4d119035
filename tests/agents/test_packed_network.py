"""A layer stack that is vectorised over units, against the one with a copy in each lane."""

import gymnasium as gym
import numpy as np
import pytest

import devdyn_agents
import evolve
from devdyn_agents.core.policy_kernels import PolicyState
from devdyn_agents.gated.packed_network import PackedStackNetwork
from devdyn_envs.kernel import Batch, clear_state, compile_kernel, get_batch_pointer, lanes_in

WIDTH = 8
# With padding, whole tiles, remaining vectors, and an activation on unpacked inputs.
LAYERS = "relu lstm:9 gru:11 linear"


def step_packed(batch, parameters, rows):
    block = batch[0]
    block.brain._clear_lanes(block.reset_mask)
    for lane in lanes_in(block.reset_mask):
        block[lane].brain.birth(parameters[rows[lane]])
    block.brain.think(block.observation)


def step_unpacked(batch, parameters, rows):
    block = batch[0]
    clear_state(block.brain, block.reset_mask)
    for lane in lanes_in(block.reset_mask):
        block[lane].brain.birth(parameters[rows[lane]])
    block.brain.think(block.observation)


@pytest.mark.parametrize("is_compiled", [True, False])
def test_packed_network_has_same_motors(is_compiled):
    rng = np.random.default_rng(0)
    policy = devdyn_agents.make("layer-stack", gym.make("DevDyn-TMaze-v0"), layers=LAYERS)
    parameters = policy.compute_parameters(rng.uniform(-1, 1, (5, policy.genes)).astype("f"))
    packed_brain = PackedStackNetwork(policy._layers, policy.motors, WIDTH)
    rows, runs = np.zeros(WIDTH, np.int64), []
    for driver, brain, array in [
        (step_unpacked, policy.brain, parameters),
        (step_packed, packed_brain, packed_brain._pack_parameters(parameters)),
    ]:
        batch = Batch(PolicyState(brain, policy.sensors.count), WIDTH, WIDTH)
        program = compile_kernel(driver, batch, array, rows) if is_compiled else driver
        runs.append((program, batch, get_batch_pointer(batch) if is_compiled else batch, array))
    for step in range(200 if is_compiled else 4):
        # Groups have from one lane to the whole block.
        rows[:] = rng.integers(0, 1 + step // 40, WIDTH) + (0 if is_compiled else step % 2)
        reset_mask = rng.random(WIDTH) < (0.2 if step else 1)
        observation = rng.uniform(-1, 1, (policy.sensors.count, WIDTH))
        for program, batch, pointer, array in runs:
            batch[0].reset_mask = reset_mask
            for sensor, readings in enumerate(observation):
                batch[0].observation[sensor] = readings
            program(pointer, array, rows)
        expected, actual = (np.array(list(run[1][0].brain.motors)) for run in runs)
        assert ((expected > 0) & (expected < 1)).any()
        assert actual.tobytes() == expected.tobytes()


def test_fused_route_with_packed_layers_matches_gymnasium_route():
    env = gym.make("DevDyn-TMaze-v0")
    policy = devdyn_agents.make("gru", env, neurons=25)
    assert isinstance(policy._get_fused_brain(WIDTH), PackedStackNetwork)
    genomes = np.random.default_rng(0).uniform(-1, 1, (7, policy.genes))
    seeds = np.arange(35).reshape(7, 5)
    with evolve.Arena(env, policy, workers=2) as arena:
        actual = arena.live(genomes, seeds)
    with evolve.Arena(gym.Wrapper(env), policy) as arena:
        expected = arena.live(genomes[-2:], seeds[-2:])
    assert len(np.unique(expected.fitness)) > 5
    np.testing.assert_array_equal(actual.fitness[-2:], expected.fitness)
