"""The four address schemes of Jakobi (1996, section 3.2), which map digits to sets of indices.

Grid squares and network genes are indexed so that the last bit swaps left and right.
"""

from typing import NamedTuple

import numpy as np

WILDCARD = 2


class AddressScheme(NamedTuple):
    has_wildcards: bool
    """Whether a digit may be 2, which matches either bit."""
    mirrored: bool
    """Whether the last digit is omitted, and treated as a wildcard."""

    def get_alphabet_sizes(self, bit_count: int) -> tuple[int, ...]:
        """Return the alphabet size of each address digit, for indices of ``bit_count`` bits."""
        return (2 + self.has_wildcards,) * (bit_count - self.mirrored)


SCHEMES = {
    "direct": AddressScheme(has_wildcards=False, mirrored=False),
    "biased": AddressScheme(has_wildcards=True, mirrored=False),
    "restricted": AddressScheme(has_wildcards=False, mirrored=True),
    "hybrid": AddressScheme(has_wildcards=True, mirrored=True),
}


def decode_address(
    digits: np.ndarray, start: int, digit_count: int, mirrored: bool
) -> tuple[int, int]:
    """Return the lowest index that an address matches, and the mask of its wildcard bits."""
    base_index, wildcard_mask = 0, 0
    for digit in digits[start : start + digit_count]:
        base_index, wildcard_mask = (
            2 * base_index + int(digit == 1),
            2 * wildcard_mask + int(digit == WILDCARD),
        )
    return (2 * base_index, 2 * wildcard_mask + 1) if mirrored else (base_index, wildcard_mask)


def get_next_submask(submask: int, wildcard_mask: int) -> int:
    """Return the next subset of ``wildcard_mask`` in ascending order, or 0 after the last."""
    return (submask - wildcard_mask) & wildcard_mask
