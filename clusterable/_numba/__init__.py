"""Compilation support. No other subpackage imports Numba's internals or llvmlite."""
