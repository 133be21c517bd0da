"""Posterior summaries and diagnostics."""
