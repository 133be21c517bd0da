"""Conversion of files and in-memory objects to Points, Distances or Graph."""
