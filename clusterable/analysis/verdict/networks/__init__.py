"""The views of graphs: their proposals, their tests of a gap, and their models."""
