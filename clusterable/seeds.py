"""Convert a user's `random_seed` to a NumPy generator."""

from typing import Any

import numpy as np

from clusterable.errors import InputError


def make_rng(random_seed: Any) -> np.random.Generator:
    """Return a generator whose stream and spawned children are determined by `random_seed`.

    A `RandomState` cannot spawn, and the children of a jumped or restored generator ignore its
    state. So if `random_seed` is a generator of any kind, a new 128-bit seed is drawn from it.
    """
    if isinstance(random_seed, np.random.BitGenerator):
        random_seed = np.random.Generator(random_seed)
    if isinstance(random_seed, np.random.Generator | np.random.RandomState):
        random_seed = int.from_bytes(random_seed.bytes(16))
    try:
        return np.random.default_rng(random_seed)
    except (TypeError, ValueError):
        raise InputError(
            "random_seed must be an integer of at least 0, a NumPy generator or None; "
            f"got {random_seed!r}."
        ) from None
