"""Belief propagation for pairwise models, and block models learned with it."""
