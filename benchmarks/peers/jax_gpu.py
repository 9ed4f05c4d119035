"""The JAX peer's plastic T maze on a GPU, over a grid of settings.

    python -m benchmarks.peers.jax_gpu

It prints a line of JSON for each setting. The genes are already on the GPU, and only the episodes
are timed.
"""

import json
import os
import statistics
from functools import partial
from itertools import product
from time import perf_counter

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp

from benchmarks.peers.jax_networks import Plastic
from benchmarks.peers.jax_t_maze import MAZE_STEPS, TURNS, run_episodes

EPISODE_COUNTS = 1 << 14, 1 << 16, 1 << 19
UNROLL_FACTORS = 1, 4
COMMAND_BUFFERS = "FUSION", "FUSION,WHILE"
"""What XLA captures in CUDA graphs. With WHILE, the step loop does not return to the host."""


def measure_rate(episode_count: int, unroll: int, command_buffers: str) -> float:
    network, (gene_key, salt_key) = Plastic(), jax.random.split(jax.random.key(0))
    arguments = (
        jax.random.uniform(gene_key, (network.gene_count, episode_count), minval=-1),
        jnp.tile(TURNS.T, episode_count // len(TURNS)),
        jax.random.bits(salt_key, (2, episode_count), jnp.uint32),
    )
    program = jax.jit(
        partial(run_episodes, network, unroll=unroll),
        compiler_options={"xla_gpu_enable_command_buffer": command_buffers},
    )
    durations = []
    for _ in range(4):
        start_time = perf_counter()
        program(*arguments).block_until_ready()
        durations.append(perf_counter() - start_time)
    return episode_count * len(TURNS) * MAZE_STEPS / statistics.median(durations[1:])


if __name__ == "__main__":
    assert jax.default_backend() == "gpu", "This needs JAX for CUDA."
    for setting in product(EPISODE_COUNTS, UNROLL_FACTORS, COMMAND_BUFFERS):
        row = dict(zip(("episodes", "unroll", "command_buffers"), setting, strict=True))
        row |= {"steps_per_second": measure_rate(*setting), "jax": jax.__version__}
        print(json.dumps(row), flush=True)
