"""A hand-designed growing controller for the left-or-right task (Balaam 2006, section 7.3.2).

The thesis gives no genome, so this design is ours. In the first five seconds, each sensor's seed
neuron grows one excitatory synapse straight ahead, to a new neuron in the motor region of its own
side. Growth then stops, and the robot moves towards the side on which it senses an object.
"""

import math

import numpy as np

from devdyn_agents.chemical.mappings import SineMapping
from devdyn_agents.chemical.network import PROPERTY_NAMES
from devdyn_agents.chemical.policy import Chemical
from devdyn_agents.core.policy import EnvSource

PROPERTY_COEFFICIENTS = {
    "bias": (-0.6, 0.0),  # -3: a neuron without input is nearly silent.
    "time_constant": (-1.0, 0.0),  # 1 s.
    "energy": (-0.8, 0.2),  # One growth event at the sensors, and none at the motors.
    "increment": (1.0, 0.0),  # 0.2 a second.
    "direction": (0.0, 0.0),  # Towards the motors.
    "distance": (2 / 3, 0.0),  # 0.85.
    "weight": (1.0, 0.0),  # 5.
}
"""Each property's value in [-1, 1] is ``a + b cos(πx)``, for these ``(a, b)``."""
INPUT_COUNT = 3
AMPLITUDE, FREQUENCY, PHASE = range(3)


def build_left_or_right_policy(env: EnvSource) -> Chemical:
    """Return the hand-designed controller for MultipleDiscrimination with ``cue="side"``.

    Args:
        env: A falling-object env, or its id.

    Returns:
        A ``chemical`` policy with the ``sines`` mapping.
    """
    genome = np.zeros((len(PROPERTY_NAMES), INPUT_COUNT, SineMapping.WAVE_COUNT, 3))
    genome[..., PHASE] = 0.5  # A phase of π/2 gives a cosine, which is constant at frequency 0.
    for name, (x_waves, y_waves, _) in zip(PROPERTY_NAMES, genome, strict=True):
        constant, amplitude = np.divide(PROPERTY_COEFFICIENTS[name], SineMapping.scale)
        y_waves[:, AMPLITUDE] = constant / SineMapping.WAVE_COUNT
        x_waves[0, [AMPLITUDE, FREQUENCY]] = amplitude, math.pi / SineMapping.MAX_FREQUENCY
    return Chemical(
        env, genome.ravel(), mapping="sines", time_input=False, symmetric=False, neuron_radius=0.05
    )
