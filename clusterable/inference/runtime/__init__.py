"""Threads, jobs, progress and interruption."""
