"""Markov chains over labels: tempering, the PyMC step and checkpoints."""
