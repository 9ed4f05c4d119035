"""The decay of a potential through the subnormal range, against NumPy's float32."""

import numpy as np

from devdyn_agents.core.noiseless_neuron import NoiselessNeuron
from devdyn_envs.kernel import Batch, compile_kernel, get_batch_pointer

WIDTH = 8


def advance_potential(batch):
    batch[0].advance_decaying_potential()


def test_subnormal_decay_has_float32_bits():
    rng, batch = np.random.default_rng(0), Batch(NoiselessNeuron(0.1), WIDTH, WIDTH)
    program, neuron = compile_kernel(advance_potential, batch), batch[0]
    for _ in range(3000):
        exponents = rng.uniform(-152, -112, (2, WIDTH))
        potential, inputs = (np.exp2(exponents) * rng.choice([-1, 1], (2, WIDTH))).astype("f")
        inputs[:4] = 0
        # The first lane selects the path, the second has ties, and the last is in the usual range.
        potential[0], potential[-1], inputs[-1] = 2.0**-130, rng.uniform(-8, 8), rng.normal(0, 99)
        leak = rng.uniform(0.001, 1.5, WIDTH).astype("f")
        leak[1], potential = 0.5, potential + 0
        neuron.potential, neuron.input, neuron.leak = potential, inputs, leak
        program(get_batch_pointer(batch))
        expected = np.clip(potential + leak * (inputs - potential), -8, 8)
        assert neuron.potential.tobytes() == expected.tobytes()
