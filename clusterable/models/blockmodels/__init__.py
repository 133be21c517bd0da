"""Generative models of graphs."""
