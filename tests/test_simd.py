"""The SIMD vector type, its elementary functions and the compiled generator."""

import numpy as np
import pytest
from scipy import special, stats

from clusterable._numba import random, simd, simd_math
from clusterable._numba.decorators import kernel


@kernel
def apply_float64_functions(x, lanes):
    result = np.empty((3, len(x)))
    for first in range(0, len(x), len(lanes)):
        vector = simd.load_like(x, (first,), lanes)
        simd.store(result, (0, first), simd_math.exp(0 - vector))
        simd.store(result, (1, first), simd_math.log(vector))
        simd.store(result, (2, first), simd_math.log_gamma(vector))
    return result


@kernel
def reduce_row(rows, row, lanes):
    vector = simd.load_like(rows, row, lanes)
    first_positive = simd.count_trailing_zeros(simd.pack_mask(vector > 0))
    return simd.sum_lanes(vector), simd.max_lanes(vector), simd.get_lane(vector, first_positive)


@kernel
def draw_uniforms(stream, count):
    return np.array([random.draw_uniform(stream) for _ in range(count)])


@pytest.mark.parametrize("width", [2, 8])
def test_float64_functions_match_scipy(width):
    x = np.geomspace(1e-9, 680, 1024)
    exp, log, log_gamma = apply_float64_functions(x, (0,) * width)
    np.testing.assert_allclose(exp, np.exp(-x), rtol=1e-12)
    np.testing.assert_allclose(log, np.log(x), rtol=0, atol=1e-13)
    np.testing.assert_allclose(log_gamma, special.gammaln(x), rtol=0, atol=2e-11)


@pytest.mark.parametrize("width", [4, 64])
def test_reductions_match_numpy(width):
    rows = np.random.default_rng(0).normal(size=(3, width))
    expected = rows[1].sum(), rows[1].max(), rows[1][rows[1] > 0][0]
    assert reduce_row(rows, 1, (0,) * width) == pytest.approx(expected)


def test_stream_is_uniform_in_high_and_low_bits():
    draws = draw_uniforms(random.create_stream(np.random.default_rng(0)), 20_000)
    for values in draws, draws * 2**32 % 1, (draws[::2] + draws[1::2]) % 1:
        assert stats.kstest(values, "uniform").pvalue > 0.01
