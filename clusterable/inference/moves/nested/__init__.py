"""Moves on one level of a nested block model, for its search and its sampler."""
