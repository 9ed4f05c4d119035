"""A leaky integrator without noise, whose potential can decay to a subnormal number.

With an input of 0, that takes about 1,300 steps, and the potential then stays subnormal. An Intel
core needs over 100 cycles for a multiplication with a subnormal operand or result, and none extra
for an addition. Flushing to zero would change the bits of the state.
"""

from devdyn_agents.core.brain import POTENTIAL_LIMIT, Neuron
from devdyn_envs.kernel import Floats, any_lane, clip, fma, where

MIN_NORMAL = 2.0**-126
SCALE = 2.0**48
TINY_POTENTIAL = 2.0**-116
"""Below this, a decay step may be subnormal. The value affects only speed."""


def multiply_without_subnormals(factor: Floats, value: Floats) -> Floats:
    """Return the float32 product, where no multiplication reads or writes a subnormal number.

    ``factor`` must be 0 or at least 2 ** -78. A ``value`` above 2 ** 80 in magnitude gives
    infinity, and a product that rounds to zero gives +0.
    """
    # From MIN_NORMAL to twice that, float32 has the spacing of the subnormal numbers.
    offset = where(value < 0.0, -MIN_NORMAL, MIN_NORMAL)
    value_offset = where(abs(value) < MIN_NORMAL, offset, 0.0)
    scaled_value = fma(value + value_offset, SCALE, value_offset * -SCALE)
    product_offset = where(abs(factor * scaled_value) < MIN_NORMAL * SCALE, offset, 0.0)
    return fma(factor * (1 / SCALE), scaled_value, product_offset) - product_offset


class NoiselessNeuron(Neuron):
    """A neuron whose potential can be advanced without noise, and without subnormal stalls."""

    def advance_decaying_potential(self) -> None:
        """Do the same as ``advance_potential(0.0)``, for a neuron whose input can stay at 0."""
        if any_lane((self.potential > 0.0) & (self.potential < TINY_POTENTIAL)):
            # A potential is never -0, so the sign of a zero product has no effect.
            delta = multiply_without_subnormals(self.leak, self.input - self.potential)
            self.potential = clip(self.potential + delta, -POTENTIAL_LIMIT, POTENTIAL_LIMIT)
        else:
            self.advance_potential(0.0)
