"""Sampling, optimization and message passing."""
