"""The `clusterable` command."""

from clusterable.cli.program import main

__all__ = ["main"]
