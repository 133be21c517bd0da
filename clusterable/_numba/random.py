"""The compiled random generator: xoshiro128++ (Blackman and Vigna), one state per SIMD lane.

Vector kernels keep a `Generator` in registers. Scalar kernels whose calls are too short to pay for
unboxing a NumPy Generator take a `Stream`.
"""

import numpy as np

from clusterable._numba.decorators import inline, routine
from clusterable._numba.simd import Vector, cast, get_lane, load, load_like, store, view, where

Generator = tuple[Vector, Vector, Vector, Vector]
Stream = np.ndarray
"""The state of a generator with two lanes, which supply the two halves of a 64-bit word."""
STREAM_LANES = (0, 0)


@inline
def load_generator(words: np.ndarray, block: int) -> Generator:
    """Load a block's state from the uint32 array `words`, of shape (blocks, 4, WIDTH)."""
    row = 4 * block
    return load(words, row), load(words, row + 1), load(words, row + 2), load(words, row + 3)


@inline
def store_generator(words: np.ndarray, block: int, generator: Generator) -> None:
    for word in range(4):
        store(words, 4 * block + word, generator[word])


@inline
def draw_bits(generator: Generator) -> tuple[Vector, Generator]:
    """Return 32 bits per lane and the next state."""
    a, b, c, d = generator
    total = a + d
    bits = ((total << 7) | (total >> 25)) + a
    c, d = c ^ a, d ^ b
    return bits, (a ^ d, b ^ c, c ^ (b << 9), (d << 11) | (d >> 21))


@inline
def draw_uniforms(generator: Generator) -> tuple[Vector, Generator]:
    """Draw float32 in (0, 1], with resolution 2**-30 near 0 for small acceptance probabilities."""
    bits, generator = draw_bits(generator)
    return cast(view((bits >> 1) | 1, np.int32), np.float32) * 2.0**-31, generator


@inline
def draw_other_label(labels: Vector, k: int, generator: Generator) -> tuple[Vector, Generator]:
    """Draw uniformly from the k - 1 other int8 labels."""
    if k == 2:
        return labels ^ 1, generator
    bits, generator = draw_bits(generator)
    shifted = labels - 1 - cast(((bits >> 8) * (k - 1)) >> 24, np.int8)
    return where(shifted < 0, shifted + k, shifted), generator


def create_stream(rng: np.random.Generator) -> Stream:
    return rng.integers(1, 2**32, size=(4, len(STREAM_LANES)), dtype=np.uint32)


@inline
def draw_uniform(rng: Stream) -> float:
    """Draw a float64 uniformly from [0, 1)."""
    a, b = load_like(rng, 0, STREAM_LANES), load_like(rng, 1, STREAM_LANES)
    c, d = load_like(rng, 2, STREAM_LANES), load_like(rng, 3, STREAM_LANES)
    bits, generator = draw_bits((a, b, c, d))
    store_generator(rng, 0, generator)
    return (np.int64(get_lane(bits, 0)) << 21 | np.int64(get_lane(bits, 1)) >> 11) * 2.0**-53


@inline
def draw_index(count: int, rng: Stream) -> int:
    return int(draw_uniform(rng) * count)


@routine
def shuffle_array(values: np.ndarray, rng: Stream) -> None:
    for index in range(len(values) - 1, 0, -1):
        other = draw_index(index + 1, rng)
        values[index], values[other] = values[other], values[index]
