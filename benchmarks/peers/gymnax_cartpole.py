"""gymnax's CartPole, stepped from Python as a Gymnasium user would, and within one ``scan``.

    python -m benchmarks.peers.gymnax_cartpole SECONDS ENVS [ENVS ...]

It prints a line of JSON for each number of envs, in steps a second. Resets are included.
"""

import json
import sys
from collections.abc import Callable
from importlib.metadata import version
from time import perf_counter

import gymnax
import jax
import numpy as np

STEP_COUNT = 20


def measure_speeds(env_count: int, seconds: float) -> dict[str, float]:
    env, parameters = gymnax.make("CartPole-v1")
    actions = np.random.default_rng(0).integers(2, size=(STEP_COUNT, env_count), dtype=np.int32)

    @jax.jit
    def step(carry: tuple, action: jax.Array) -> tuple:
        keys = jax.random.split(carry[0], env_count + 1)
        transition = jax.vmap(env.step, (0, 0, 0, None))(keys[1:], carry[1], action, parameters)
        observations, state, rewards, terminated = transition[:4]
        return (keys[0], state), (observations, rewards, terminated)

    def step_from_python(carry: tuple) -> tuple:
        for action in actions:
            carry, outputs = step(carry, action)
            np.asarray(outputs[0])
        return carry, outputs

    def measure_rate(run_steps: Callable) -> float:
        key = jax.random.key(0)
        state = jax.vmap(env.reset, (0, None))(jax.random.split(key, env_count), parameters)[1]
        carry = key, state
        # The second call compiles again if the first changed the state's types.
        for _ in range(2):
            carry, _ = jax.block_until_ready(run_steps(carry))
        call_count, start_time = 0, perf_counter()
        while (elapsed := perf_counter() - start_time) < seconds:
            carry, _ = jax.block_until_ready(run_steps(carry))
            call_count += 1
        return call_count * STEP_COUNT * env_count / elapsed

    step_in_scan = jax.jit(lambda carry: jax.lax.scan(step, carry, actions))
    return {"from_python": measure_rate(step_from_python), "scanned": measure_rate(step_in_scan)}


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    for env_count in sys.argv[2:]:
        print(
            json.dumps(
                measure_speeds(int(env_count), float(sys.argv[1])) | {"gymnax": version("gymnax")}
            )
        )
