"""File format readers and atomic writing."""
