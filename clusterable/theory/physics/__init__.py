"""Statistical physics tools for the detectability of groups and the speed of algorithms."""

from clusterable.theory.physics.colouring import bpcol, planted_colouring
from clusterable.theory.physics.dynamics import glauber
from clusterable.theory.physics.factor_graphs import sum_product
from clusterable.theory.physics.mixing import mixing_time, spatial_mixing
from clusterable.theory.physics.reconstruction import (
    channel_reconstruction,
    reconstruction_threshold,
    tree_reconstruction,
)
from clusterable.theory.physics.spectral import regularity, spectral_colouring
from clusterable.theory.physics.walk_tree import hard_core_log_z, hard_core_occupation

__all__ = [
    "bpcol",
    "channel_reconstruction",
    "glauber",
    "hard_core_log_z",
    "hard_core_occupation",
    "mixing_time",
    "planted_colouring",
    "reconstruction_threshold",
    "regularity",
    "spatial_mixing",
    "spectral_colouring",
    "sum_product",
    "tree_reconstruction",
]
