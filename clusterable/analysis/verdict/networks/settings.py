"""The part of the verdict's settings that applies to graphs.

Values without a derivation are calibrated by `benchmarks/network_verdict.py`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkSettings:
    # Proposals
    resolution_step: float = 1.4
    """The ratio of successive resolutions: about sqrt(2), so that k at most doubles in two."""
    min_graph_evidence: float = 6.0
    """The nats by which communities must beat a random graph: odds of 400 to 1."""
    min_propagation_gain: float = 1.0
    """The nats for two weak groups. On a random graph the marginals stay uniform and gain none."""
    tested_neighbor_count: int = 3
    """The most strongly linked clusters that each is tested against; one in a large graph."""
    large_graph_entries: int = 500_000
    """Above this many edge endpoints, the searches are shorter and the chains use a sample."""
    max_random_radius: float = 1.005
    """The spectral radius of groups 10% above the detectability threshold; without groups, 1."""
    max_region_count: int = 64
    """A large graph's clusters are not refined past this count while they have a long diameter."""
    edge_sample_size: int = 25_000
    """The maximum number of held-out edges. A tenth as many estimate the triangles."""

    # Tests of a gap
    max_triangle_discount: float = 1.5
    """A triangle has three edges for two independent choices."""
    ramp_variance: float = 0.023
    """The variance within the halves of a continuum, over their squared distance. A uniform line
    has 0.04; the difference allows for a cut that was selected where the graph is sparse."""
    max_pair_size: int = 5000
    boundary_radius: int = 24
    """A larger pair with a long diameter is tested on nodes within this many hops of its cut."""
    midway_radius: float = 0.3
    """The half-width of the triangular window that counts the nodes between two clusters."""
    midway_fraction: float = 0.09
    """The fraction of a uniform line's nodes in that window."""
    open_conductance: float = 0.4
    """Below this conductance, a continuum's midway nodes are in proportion to its cut."""
    pooled_fraction: float = 0.9
    """The fraction of the expected midway nodes that remains when a search selects the cuts."""
    min_shared_targets: float = 0.2
    """Blocks whose edge profiles overlap less are compared by a walk, and not in one step."""
    max_degree_auc: float = 0.8
    """Two blocks are only hubs and their leaves if the degrees classify them better than this."""
    min_relative_density: float = 0.02
    """Clusters with less than this fraction of their expected weight are equally distant."""

    # Overlapping groups
    embedding_steps: int = 30
    """The smoothing steps of the coordinates, which reach about sqrt(30 / 2) = 4 hops."""
    control_count: int = 4
    """The control pairs per held-out edge; four have 80% of the efficiency of any number."""
    geometry_z: float = 3.0
    """The score at which groups or a geometry predict decisively better: about 0.1%."""
    group_shrinkage: float = 0.75
    """The factor on the groups' fitted effect. It loses 6% of the gain and 44% of its variance."""
    level_stability: float = 0.85
    """The mean Jaccard index, over nodes, of communities that recur as a whole."""
    min_loss_reduction: float = 0.15
    """The fraction of the triangles' held-out loss that less stable communities must remove."""
