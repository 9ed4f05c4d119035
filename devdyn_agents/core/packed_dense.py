"""A dense layer that vectorises over its units, and reads each genome's weights where they are.

A ``DenseLayer`` holds a copy of its weights in every lane, so a large one is limited by the cache.
This one holds only an address, and loads a weight once for up to four lanes with the same genome.
Each sum takes its terms in the same order, and so has the same bits.

Its outputs are *packed*: with ``width`` lanes, row ``v * width + lane`` holds that lane's units
from ``v * width`` on. Elementwise code works on them unchanged, but ``clear_state`` does not.
"""

import math

import numpy as np

from devdyn_envs.kernel import Floats, Kernel, any_lane, fma, ints, masks
from devdyn_envs.kernel.batch import CACHE_LINE_WORDS
from devdyn_envs.kernel.words import WORD_BYTES, get_address, load_block, view_as_words

GROUP_SIZE, TILE_SIZE = 4, 3
"""The lanes and the vectors of units that are summed together. Their twelve sums, three weights
and one input fill the registers of AVX2."""


def allocate_parameters(shape: tuple[int, ...]) -> np.ndarray:
    """Return an empty float32 array that starts at a cache line, so that no load spans two."""
    size = math.prod(shape)
    memory = np.empty(size + CACHE_LINE_WORDS, np.float32)
    start = -memory.ctypes.data // WORD_BYTES % CACHE_LINE_WORDS
    return memory[start : start + size].reshape(shape)


def count_packed_rows(unit_count: int, width: int) -> int:
    """Return ``unit_count`` rounded up to a multiple of ``width``."""
    return -(-unit_count // width) * width


def list_word_offsets(unit_count: int, width: int) -> np.ndarray:
    """Return the word of each unit of lane 0 in a packed array. A lane is ``width`` words on."""
    units = np.arange(unit_count)
    return units // width * width * width + units % width


def pack_tensors(biases: np.ndarray, weights: np.ndarray, width: int) -> np.ndarray:
    """Arrange a layer's values in the order in which ``PackedDenseLayer`` reads them.

    Args:
        biases: Shape ``(gate_count, unit_count)``. Each gate's outputs start at a whole vector.
        weights: Shape ``(gate_count, unit_count, source_count)``.
        width: The number of lanes in a block.

    Returns:
        For each tile, and then each remaining vector: its biases, then each source's weights. The
        padding repeats other units, so that its outputs are as finite as theirs.
    """
    rows = np.concatenate([biases[..., None], weights], axis=-1)
    _, unit_count, column_count = rows.shape
    rows = np.concatenate(rows[:, np.arange(count_packed_rows(unit_count, width)) % unit_count])
    tiled_count = len(rows) - len(rows) % (TILE_SIZE * width)
    tiles = rows[:tiled_count].reshape(-1, TILE_SIZE * width, column_count)
    vectors = rows[tiled_count:].reshape(-1, width, column_count)
    return np.concatenate([tiles.mT.ravel(), vectors.mT.ravel()])


def add_products(value: float, weights: tuple, totals: tuple) -> tuple:
    """Return one lane's ``totals + value * weights``, for each vector of a tile."""
    return (
        fma(weights[0], value, totals[0]),
        fma(weights[1], value, totals[1]),
        fma(weights[2], value, totals[2]),
    )


def load_tile(address: int, width: int, like: Floats) -> tuple:
    return (
        load_block(address, like),
        load_block(address + WORD_BYTES * width, like),
        load_block(address + 2 * WORD_BYTES * width, like),
    )


def store_tile(outputs: Floats, row: int, width: int, totals: tuple) -> None:
    outputs[row], outputs[row + width], outputs[row + 2 * width] = totals


def clear_packed_lane(array: Floats, lane: int) -> None:
    """Set one lane's units of a block's packed ``array`` to 0."""
    for row in range(lane, len(array), len(view_as_words(array)) // len(array)):
        array[row] = 0.0


class PackedDenseLayer(Kernel):
    """An affine map with packed outputs. The array of parameters must outlive the episode.

    Args:
        source_count: The number of inputs.
        row_count: The length of the packed outputs.
        width: The number of lanes in a block.
        has_packed_inputs: False if each input is an ordinary row, as in an observation.
    """

    def __init__(
        self, source_count: int, row_count: int, width: int, has_packed_inputs: bool
    ) -> None:
        self.parameter_count = row_count * (1 + source_count)
        self.source_offsets = np.arange(source_count) * width
        self.lane_stride = 1
        if has_packed_inputs:
            self.source_offsets, self.lane_stride = list_word_offsets(source_count, width), width
        self.address_low, self.address_high = ints(), ints()
        self.needs_grouping = masks()
        self.grouped_lanes = ints(GROUP_SIZE)
        """As words: lane indices, in groups with one genome. A short group repeats a lane."""
        self.grouped_count = ints()

    def read_parameters(self, parameters: np.ndarray, start: int) -> int:
        """Point one lane at ``pack_tensors`` in ``parameters[start:]``. Return the next offset."""
        address = get_address(parameters) + WORD_BYTES * start
        self.address_low, self.address_high = address & 0xFFFFFFFF, address >> 32
        self.needs_grouping = True
        return start + self.parameter_count

    def get_lane_address(self, lane: int) -> int:
        return self[lane].address_high << 32 | self[lane].address_low

    def group_lanes(self) -> None:
        lanes = view_as_words(self.grouped_lanes)
        width, count, grouped_bits = len(lanes) // GROUP_SIZE, 0, 0
        for first_lane in range(width):
            if not grouped_bits >> first_lane & 1:
                for lane in range(first_lane, width):
                    if self.get_lane_address(lane) == self.get_lane_address(first_lane):
                        lanes[count], grouped_bits = lane, grouped_bits | 1 << lane
                        count += 1
                while count % GROUP_SIZE:
                    lanes[count] = lanes[count - 1]
                    count += 1
        self.grouped_count, self.needs_grouping = count, False

    def compute_group(self, inputs: Floats, outputs: Floats, index: int) -> None:
        """Set the outputs of the lanes in ``grouped_lanes[index : index + GROUP_SIZE]``."""
        words, lanes = view_as_words(inputs), view_as_words(self.grouped_lanes)
        lane0, lane1 = lanes[index], lanes[index + 1]
        lane2, lane3 = lanes[index + 2], lanes[index + 3]
        start0, start1 = lane0 * self.lane_stride, lane1 * self.lane_stride
        start2, start3 = lane2 * self.lane_stride, lane3 * self.lane_stride
        width, like = len(lanes) // GROUP_SIZE, outputs[0]
        address, step = self.get_lane_address(lane0), WORD_BYTES * width
        tiled_count = len(outputs) - len(outputs) % (TILE_SIZE * width)
        for row in range(0, tiled_count, TILE_SIZE * width):
            tile0 = tile1 = tile2 = tile3 = load_tile(address, width, like)
            for source in range(len(self.source_offsets)):
                address += TILE_SIZE * step
                weights, offset = load_tile(address, width, like), self.source_offsets[source]
                tile0 = add_products(words[start0 + offset], weights, tile0)
                tile1 = add_products(words[start1 + offset], weights, tile1)
                tile2 = add_products(words[start2 + offset], weights, tile2)
                tile3 = add_products(words[start3 + offset], weights, tile3)
            address += TILE_SIZE * step
            store_tile(outputs, row + lane0, width, tile0)
            store_tile(outputs, row + lane1, width, tile1)
            store_tile(outputs, row + lane2, width, tile2)
            store_tile(outputs, row + lane3, width, tile3)
        for row in range(tiled_count, len(outputs), width):
            sum0 = sum1 = sum2 = sum3 = load_block(address, like)
            for source in range(len(self.source_offsets)):
                address += step
                weight, offset = load_block(address, like), self.source_offsets[source]
                sum0 = fma(weight, words[start0 + offset], sum0)
                sum1 = fma(weight, words[start1 + offset], sum1)
                sum2 = fma(weight, words[start2 + offset], sum2)
                sum3 = fma(weight, words[start3 + offset], sum3)
            address += step
            outputs[row + lane0], outputs[row + lane1] = sum0, sum1
            outputs[row + lane2], outputs[row + lane3] = sum2, sum3

    def compute_outputs(self, inputs: Floats, outputs: Floats) -> None:
        """Set the packed ``outputs = biases + weights @ inputs``."""
        if any_lane(self.needs_grouping):
            self.group_lanes()
        for index in range(0, self[0].grouped_count, GROUP_SIZE):
            self.compute_group(inputs, outputs, index)
