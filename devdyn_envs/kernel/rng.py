"""A counter-based random number generator, with one stream in each lane."""

from devdyn_envs.kernel.lanes import Floats, Ints, convert_to_floats, fma
from devdyn_envs.kernel.layout import Kernel, ints

WORD_MASK = 0xFFFFFFFF
WEYL_INCREMENT = 0x61C88647
"""2**32 divided by the golden ratio squared. It is odd, so the period is 2**32 draws."""


def permute_word(word: Ints, key: Ints) -> Ints:
    """Apply a keyed permutation of 32-bit words: three rounds of xor-shift and multiply.

    The multipliers are from Wellons's hash prospector. Each is below 2**31, so that scalar 64-bit
    arithmetic cannot overflow.
    """
    word = (word ^ (word >> 16)) * 0x21F0AAAD & WORD_MASK
    word = (word ^ (word >> 15) ^ key) * 0x735A2D97 & WORD_MASK
    return (word ^ (word >> 15)) * 0x31848BAB & WORD_MASK


class CounterRNG(Kernel):
    """A random number generator whose draws are hashes of a stream's key and position.

    A lane's draws must not depend on other lanes. So never call ``uniform`` on a block under
    ``if any_lane(...)``: call ``peek_uniform`` there, and ``skip`` outside the branch.
    """

    def __init__(self) -> None:
        self.key = ints()
        self.position = ints()

    def seed(self, seed: int, stream_id: int) -> None:
        """Initialise the stream of one robot.

        Args:
            seed: An integer from 0 to ``2 ** 63 - 1``.
            stream_id: A 32-bit integer that selects one of the seed's independent streams.
        """
        low, high = seed & WORD_MASK, seed >> 32
        for round_number in range(1, 7):
            mixed = permute_word(
                (low + round_number * WEYL_INCREMENT) & WORD_MASK, stream_id & WORD_MASK
            )
            low, high = high ^ mixed ^ (mixed >> 16), low
        self.key, self.position = low, high

    def peek_uniform(self, draw_count: int, low: Floats, high: Floats) -> Floats:
        """Compute a later draw without advancing the stream.

        Args:
            draw_count: The number of draws to look past. 0 gives the next draw.
            low: The lower bound.
            high: The upper bound.

        Returns:
            What ``uniform(low, high)`` would return after ``skip(draw_count)``.
        """
        word = permute_word(
            (self.position + (draw_count * WEYL_INCREMENT & WORD_MASK)) & WORD_MASK, self.key
        )
        return fma(convert_to_floats(word >> 8), (high - low) * 2.0**-24, low)

    def skip(self, draw_count: int) -> None:
        """Advance the stream.

        Args:
            draw_count: The number of draws to discard.
        """
        self.position = self.position + (draw_count * WEYL_INCREMENT & WORD_MASK)

    def uniform(self, low: Floats, high: Floats) -> Floats:
        """Draw a uniform random number in each lane.

        Args:
            low: The lower bound.
            high: The upper bound.

        Returns:
            One of ``2 ** 24`` evenly spaced values, from ``low`` up to ``high``.
        """
        value = self.peek_uniform(0, low, high)
        self.skip(1)
        return value

    def sample_index(self, count: int) -> int:
        """Draw a uniform random index for one robot.

        Args:
            count: The number of possible results.

        Returns:
            An integer from 0 to ``count - 1``.
        """
        return int(self.uniform(0.0, 1.0) * count)
