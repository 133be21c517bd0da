"""Every tuning value of the verdict, with its derivation or its calibration script.

The scripts are in `benchmarks/`. Sample sizes and work limits bound the running time.
"""

from dataclasses import dataclass

from clusterable.analysis.verdict.networks.settings import NetworkSettings


@dataclass(frozen=True)
class Settings(NetworkSettings):
    # Replicates
    resample_fraction: float = 0.9
    """The fraction of rows or edges in a replicate. A smaller one would cost the tests power."""
    min_replicates: int = 6
    """The first round. A cluster found half of the time is in all six with probability 1/64."""
    replicate_budget: int = 24_000
    """The number of replicates doubles, up to three times, while it times n is at most this."""
    min_stability: float = 0.75
    """The Jaccard index of a recovered cluster (Hennig 2007); halving or doubling gives 0.5."""

    # Decision
    min_cluster_size: int = 10
    """A smaller cluster passes only if it is very distant, so its failure is not evidence."""
    weak_z: float = 0.5
    """Pairs under this score are merged first, since tests lose power on unions of clusters."""
    later_offset: float = 0.6
    """After one cluster has passed, the others are tested at a z that is this much lower."""
    overlap_level: float = 5.0
    """Overlapping groups are a weaker claim, made at this multiple of `alpha`."""
    misfit_rate: float = 0.02
    """The rate at which single populations defeat the one-population model (false_alarms.py)."""
    rival_z: float = 2.5
    """A rival ties unless it is this many standard errors worse: a level of about 0.5%."""
    cost_noise: float = 0.4
    """The std of the noise on log merge costs that generates alternative groupings."""

    # Latent classes
    discrete_fraction: float = 1 / 3
    """A table with this fraction of discrete columns is searched for latent classes."""
    class_bin_count: int = 5
    """The quantile bins of a measurement. Five keep 90% of the variance of a normal column."""
    max_determination: float = 0.9
    """A column that another predicts with a higher Goodman-Kruskal tau is a recoding of it."""
    min_class_gain: float = 0.05
    """The held-out nats per row that classes must add to traits; misfit adds up to about 0.04."""

    # Gaps in a table
    sample_rows: int = 5000
    """The rows in a neighbor graph; twice as many in the few columns where a tree finds them."""
    fit_rows: int = 1500
    """The rows to which a discriminant or a mixture is fitted."""
    latent_draws: int = 5
    """The latent draws of which a final test takes the median, to halve their noise."""
    proposal_resolution: float = 2.0
    """Twice the usual modularity resolution, so that the communities are finer than clusters."""
    dip_null: tuple[float, float] = (0.75, 0.62)
    """The mean and std of the best window's score on uniform data, at a fixed cut."""
    dip_noise: float = 0.1
    """The overdispersion of window counts (a CV): real densities are not exactly log-concave."""
    bottleneck_noise: float = 0.2
    """The same for cross-sections. A cut with few edges is narrower than the shape around it."""
    min_window: float = 2.4
    """The narrowest window, in third-neighbor distances; any cut is that clear of the rows."""
    selection_offset: float = 1.0
    """What a chosen cut and the best of three tests add to z (calibration.py)."""
    certain_z: float = 5.0
    """Past this score of a bottleneck, the check for curvature is skipped."""
    low_rank_fraction: float = 0.7
    """A pair with this fraction of its variance on three axes may be a curve or a sheet."""
    dip_margins: tuple[float, float] = (3.5, 0.5)
    """By how much a dip's score may exceed the bottleneck's, in a low-rank and a curved pair."""
    max_void_ratios: tuple[float, float] = (1.5, 2.0)
    """A pair is curved if neighbors are this much farther on its chord, or at one of its means."""
    max_detour: float = 1.4
    """Or if many paths are this much longer than straight lines; a half circle has 1.57."""
    min_elongation: float = 1.75
    """Or if it is an arch whose arms have this ratio of variance along and across them."""
    background_ratio: float = 3.5
    """The ratio of squared residuals past which diffuse rows are a background, not a cluster."""
    uneven_depth: float = 0.25
    """The coefficient of variation of row totals past which counts are normalized."""

    # Overlapping groups in a table
    max_components: int = 12
    """The initial number of Gaussians inside one separated cluster."""
    max_curvature: float = 0.15
    """The partial R squared of a quadratic term past which two components are parts of a curve."""
    flat_penalty: float = 8.0
    """The nats charged to a flat-topped population, which imitates any two overlapping groups."""
    group_margin: float = 2.0
    """The nats by which two Gaussians must beat one population in a replicate."""

    # Posterior
    max_interior_error: float = 0.5
    """The error that a mixture may have on interior rows, for each row on a boundary."""
    min_coherence: float = 0.6
    """The pairwise Jaccard index of a coherent cluster; halving or doubling gives 0.5."""
    energy_tolerance: float = 0.05
    """The relative excess that counts as a tie for an energy without a standard error."""
    sampling_nanoseconds: float = 5e8
    """The estimated work after which a search or a run that has not converged stops."""
    max_melting_size: tuple[int, int] = (64, 200_000)
    """The clusters and edges past which the melting curve would dominate the running time."""


SETTINGS = Settings()
