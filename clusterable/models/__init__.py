"""Clustering objectives and generative models, as PyMC models."""
