"""Mixture models of tables."""
