"""Alternative clusterings with the same k, and the ways to group clusters into fewer."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform

from clusterable.analysis.verdict.merging import Clustering
from clusterable.analysis.verdict.replicates import compute_stability
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.models.encoding import canonicalize_labels


@dataclass(frozen=True)
class Rival:
    labels: np.ndarray
    z: float
    """The number of standard errors by which the reported clustering fits better."""
    is_broken: np.ndarray
    """The mask of the reported clusters that have no counterpart in `labels`."""

    @property
    def is_tied(self) -> bool:
        return self.z < SETTINGS.rival_z


def find_rivals(clustering: Clustering, candidates: Iterable[np.ndarray]) -> list[Rival]:
    """Return the `candidates` with the same k that break up a cluster, the closest first."""
    rivals = []
    for labels in candidates:
        is_broken = compute_stability(clustering.labels, [labels]) < SETTINGS.min_stability
        if labels.max() + 1 == clustering.k and is_broken.any():
            z = clustering.representation.compare_fit(clustering.labels, labels)
            rivals.append(Rival(labels, z, is_broken))
    return sorted(rivals, key=lambda rival: rival.z)


class Dendrogram:
    """Average linkage of a clustering's merge costs (`tree`), and of noisy copies of them."""

    def __init__(self, clustering: Clustering, rng: np.random.Generator) -> None:
        self.clustering = clustering
        costs = clustering.representation.compute_merge_costs(clustering.labels)
        costs = squareform(costs - min(costs.min(), 0), checks=False)
        factors = rng.lognormal(0, SETTINGS.cost_noise, (16, len(costs)))
        self.tree = linkage(costs, "average")
        self._trees = [self.tree, *(linkage(costs * row, "average") for row in factors)]

    def list_groupings(self, k: int) -> list[np.ndarray]:
        """Return the distinct assignments of the clusters to k groups, that of `tree` first."""
        cuts = (tuple(canonicalize_labels(cut_tree(tree, k).ravel())) for tree in self._trees)
        return [np.array(cut, np.int64) for cut in dict.fromkeys(cuts)]

    def cut_at(self, k: int) -> tuple[Clustering, list[Rival]]:
        """Return the best grouping into k, and its rivals."""
        labels, representation = self.clustering.labels, self.clustering.representation
        best, *_ = groupings = self.list_groupings(k)
        for groups in groupings[1:]:
            if representation.compare_fit(best[labels], groups[labels]) < 0:
                best = groups
        result = self.clustering.group_clusters(best)
        return result, find_rivals(result, (groups[labels] for groups in groupings))

    def find_levels(self) -> dict[int, np.ndarray]:
        """Return each cluster's group, for each smaller k at which no other grouping ties."""
        costs, labels, levels = self.tree[:, 2], self.clustering.labels, {}
        # A merge that costs little more than the previous one could as well have come first.
        for step in np.flatnonzero(costs[1:] > np.exp(SETTINGS.cost_noise) * costs[:-1]):
            best, *others = self.list_groupings(k := len(costs) - int(step))
            level = self.clustering.group_clusters(best)
            rivals = (rival for other in others for rival in find_rivals(level, [other[labels]]))
            if level.is_separated.all() and not any(rival.is_tied for rival in rivals):
                levels[k] = best
        return levels
