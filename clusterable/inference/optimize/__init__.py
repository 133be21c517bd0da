"""Energy minimization."""
