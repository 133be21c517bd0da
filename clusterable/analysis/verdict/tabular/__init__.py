"""The representations of tables and distances, and their tests of a gap and of groups."""
