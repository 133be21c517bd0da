"""Distances, nearest neighbors, cluster centers and feature transforms."""
