"""Moves for the mixtures. Importing the modules registers their kernels."""

from clusterable.inference.moves.mixtures import sampler, scalar, search

__all__ = ["sampler", "scalar", "search"]
