"""Plots of a report. Each takes `ax=`, makes a new figure without it, and returns the axes."""

from clusterable.analysis.report.plots.curves import evidence, melting, profile
from clusterable.analysis.report.plots.groups import profiles, tree
from clusterable.analysis.report.plots.items import clusters, coherence
from clusterable.analysis.report.plots.panels import overview

__all__ = [
    "clusters",
    "coherence",
    "evidence",
    "melting",
    "overview",
    "profile",
    "profiles",
    "tree",
]
