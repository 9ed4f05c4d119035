"""Statistical tests of the random streams.

Each statistic is a z-score, whose limit allows for the number of comparisons.
"""

import numpy as np
import pytest
from scipy import stats

from devdyn_envs.kernel import Batch, CounterRNG, Kernel, compile_kernel, floats, get_batch_pointer


class Sampler(Kernel):
    def __init__(self):
        self.random = CounterRNG()
        self.value = floats()


def fill_samples(batch, seeds, stream_ids, results):
    block = batch[0]
    for start in range(0, len(seeds), batch.width):
        for lane in range(batch.width):
            block[lane].random.seed(int(seeds[start + lane]), int(stream_ids[start + lane]))
        for draw_index in range(results.shape[1]):
            block.value = block.random.uniform(0.0, 1.0)
            for lane in range(batch.width):
                results[start + lane, draw_index] = block[lane].value


def sample_streams(seeds, stream_ids, draw_count, width=8):
    """Return a row of ``draw_count`` draws for each seed and stream id."""
    seeds, stream_ids = (
        np.array(values, np.int64) for values in np.broadcast_arrays(seeds, stream_ids)
    )
    batch, results = Batch(Sampler(), width, width), np.empty((len(seeds), draw_count))
    compile_kernel(fill_samples, batch, seeds, stream_ids, results)(
        get_batch_pointer(batch), seeds, stream_ids, results
    )
    return results


def compute_uniformity_z_score(bin_count, *axes):
    """Return the chi-squared statistic of the joint histogram of ``axes``, as a z-score."""
    cells = np.ravel_multi_index(
        [(axis * bin_count).astype(int) for axis in axes], [bin_count] * len(axes)
    )
    counts = np.bincount(cells.ravel(), minlength=bin_count ** len(axes))
    return abs(stats.norm.ppf(stats.chisquare(counts).pvalue))


def compute_correlation_z_score(a, b):
    return abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) * np.sqrt(a.size)


def unpack_bits(values):
    return (values * 2**24).astype(np.uint32)[..., None] >> np.arange(24, dtype=np.uint32) & 1


def compute_bit_bias_z_score(bits):
    return abs(bits.mean(axis=0) - 0.5).max() * 2 * np.sqrt(len(bits))


@pytest.fixture(scope="module")
def long_streams():
    return sample_streams([0, 1, 2, 42, 2**31, 2**32, 2**62, 2**63 - 1], 0, 1 << 18)


def test_draws_are_uniform(long_streams):
    assert long_streams.min() >= 0 and long_streams.max() < 1
    for values in long_streams:
        assert compute_uniformity_z_score(1024, values) < 4.5
        assert compute_uniformity_z_score(1024, values * 2**14 % 1) < 4.5


def test_bits_are_unbiased(long_streams):
    for bits in map(unpack_bits, long_streams):
        assert compute_bit_bias_z_score(bits) < 4.5
        assert compute_bit_bias_z_score(bits[1:] ^ bits[:-1]) < 4.5


@pytest.mark.parametrize("lag", [1, 2, 3, 4, 8, 10, 16, 89, 144, 256, 4096, 65536])
def test_draws_have_no_serial_correlation(long_streams, lag):
    for values in long_streams:
        assert compute_correlation_z_score(values[lag:], values[:-lag]) < 4.5
        assert compute_uniformity_z_score(32, values[lag:], values[:-lag]) < 4.5


def test_triples_are_uniform(long_streams):
    for values in long_streams:
        assert compute_uniformity_z_score(16, *values[:-1].reshape(-1, 3).T) < 4.5


STREAM_FAMILIES = {
    "consecutive seeds": (np.arange(1 << 15), 0),
    "seeds that differ in their high words": (np.arange(1 << 15) << 32, 0),
    "consecutive stream ids": (7, np.arange(1 << 15)),
    "seeds and stream ids together": np.divmod(np.arange(1 << 15), 128),
}


@pytest.mark.parametrize("family", STREAM_FAMILIES)
def test_adjacent_streams_are_independent(family):
    values = sample_streams(*STREAM_FAMILIES[family], 8)
    assert len(np.unique(values, axis=0)) == len(values)
    assert compute_bit_bias_z_score(unpack_bits(values[:, 0])) < 4.5
    for samples in values.T:
        assert compute_uniformity_z_score(256, samples) < 4.5
        assert compute_correlation_z_score(samples[1:], samples[:-1]) < 4.5
        assert compute_uniformity_z_score(16, samples[::2], samples[1::2]) < 4.5
    assert compute_correlation_z_score(values[1:, :-1], values[:-1, 1:]) < 4.5


def test_long_streams_are_uncorrelated_across_seeds_and_stream_ids():
    values = sample_streams(*np.divmod(np.arange(64), 8), 1 << 15)
    assert abs(np.triu(np.corrcoef(values), 1)).max() * np.sqrt(values.shape[1]) < 5


def test_seed_bits_have_avalanche_effect():
    seeds = np.arange(4096) * 1_000_003
    baseline_bits = unpack_bits(sample_streams(seeds, 0, 1))
    for bit in range(63):
        assert (
            compute_bit_bias_z_score(
                baseline_bits ^ unpack_bits(sample_streams(seeds ^ 1 << bit, 0, 1))
            )
            < 5
        )


@pytest.mark.parametrize("width", [1, 16])
def test_stream_does_not_depend_on_lane_or_width(width):
    seeds = np.arange(32) * 3**33
    assert np.array_equal(
        sample_streams(seeds[::-1], 5, 100, width)[::-1], sample_streams(seeds, 5, 100)
    )


def create_stream(seed, stream_id):
    stream = Batch(CounterRNG()).get_lane()
    stream.seed(seed, stream_id)
    return stream


def test_uncompiled_scalar_stream_equals_compiled_lane():
    stream = create_stream(2**62 + 5, 3)
    samples = [stream.uniform(0.0, 1.0) for _ in range(200)]
    assert samples == sample_streams([2**62 + 5] * 8, 3, 200)[0].tolist()


def test_peek_and_skip_agree_with_uniform():
    stream, skipping_stream = create_stream(1, 0), create_stream(1, 0)
    peeked_samples = [stream.peek_uniform(draw_count, -3.0, 5.0) for draw_count in range(20)]
    assert [stream.uniform(-3.0, 5.0) for _ in range(20)] == peeked_samples
    assert peeked_samples == pytest.approx(8 * sample_streams([1] * 8, 0, 20)[0] - 3)
    skipping_stream.skip(19)
    assert skipping_stream.uniform(-3.0, 5.0) == peeked_samples[-1]


def test_sample_index_is_uniform():
    stream = create_stream(0, 0)
    counts = np.bincount([stream.sample_index(5) for _ in range(2000)])
    assert len(counts) == 5 and stats.chisquare(counts).pvalue > 1e-4
