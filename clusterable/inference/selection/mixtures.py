"""Build a mixture's energy from a table, selecting unspecified options by model evidence."""

from dataclasses import replace

import numpy as np

from clusterable.data.containers import Points
from clusterable.errors import InputError
from clusterable.inference.moves.mixtures.search import ModeDraw, search_mode
from clusterable.models.mixtures.encoding import (
    COVARIANCES,
    Coding,
    LikelihoodOptions,
    find_count_columns,
    fit_encoder,
)
from clusterable.models.mixtures.energy import MixtureEnergy
from clusterable.models.mixtures.reals import MAX_CORRELATED_COLUMNS
from clusterable.models.prior import Known, label_space, validate_k
from clusterable.models.priors.partitions import FiniteMixture, FlatWeights
from clusterable.models.space import LabelSpace

MAX_CLUSTERS = 127  # with k free; a label then takes one byte
MIN_CORRELATED_ROWS = 13  # fewer rows say little about correlations, and allow `cl.exact`
COUNT_MODES = ("auto", "columns", "rows")
# Many small clusters can jointly mimic one, and a heavy-tailed prior on k would retain them.
FREE_K_PRIOR = FiniteMixture(mean_k=2, law="poisson")
# The nats by which a later candidate must win: the precision of the evidence estimates.
EVIDENCE_MARGIN = 3.0


def build_mixture_energy(
    points: Points,
    k: int | None,
    known: Known = None,
    *,
    covariance: str = "auto",
    counts: str = "auto",
    background: bool = False,
    gaussian: bool = False,
) -> MixtureEnergy:
    """The energy of `cl.models.mixture`, or with `gaussian` of `gaussian_mixture`.

    The field `found` holds the best labels of the search that selected the model.
    """
    for name, value, allowed in (
        ("covariance", covariance, ("auto", *COVARIANCES)),
        ("counts", counts, COUNT_MODES),
    ):
        if not isinstance(value, str) or value not in allowed:
            raise InputError(f"{name} must be one of {', '.join(allowed)}; got {value!r}.")
    space = build_mixture_space(points, k, known, bool(background))
    selection = _ModelSelection(points, space, covariance, gaussian)
    if gaussian:
        selection.evaluate_options(LikelihoodOptions(gaussian=True))
        return selection.get_best_energy()
    count_columns = len(find_count_columns(points))
    if counts == "rows" and count_columns < 2:
        raise InputError(
            f'counts="rows" requires at least two columns of counts; got {count_columns}.'
        )
    only_rows = counts == "rows" or (counts == "auto" and count_columns > MAX_CORRELATED_COLUMNS)
    selection.evaluate_options(LikelihoodOptions(multinomial=only_rows))
    selection.evaluate_options(replace(selection.options, rounded=True))
    selection.evaluate_options(replace(selection.options, fit_powers=True))
    selection.evaluate_options(replace(selection.options, censored=True))
    # A missing count drops its whole row, so the evidences would not be comparable.
    if (
        counts == "auto"
        and count_columns > 2
        and len(points.select(find_count_columns(points)).complete().items) == len(points.items)
    ):
        selection.evaluate_options(replace(selection.options, multinomial=True))
    return selection.get_best_energy()


def build_mixture_space(
    points: Points, k: int | None, known: Known = None, background: bool = False
) -> LabelSpace:
    prior = (
        FREE_K_PRIOR if k is None else FlatWeights(validate_k(k, len(points.items)) + background)
    )
    return label_space(
        points.items,
        k,
        known,
        nonempty=True,
        partition=prior,
        most=MAX_CLUSTERS,
        background=background,
    )


class _ModelSelection:
    """Selects a table's `LikelihoodOptions` and covariance type by estimated log evidence."""

    def __init__(self, points: Points, space: LabelSpace, covariance: str, gaussian: bool) -> None:
        self.points, self.space, self.covariance = points, space, covariance
        self.name = "gaussian_mixture" if gaussian else "mixture"
        self.rng = np.random.default_rng(0)  # the same table always gives the same model
        self.evaluated_keys: list[tuple[bytes, ...]] = []
        self.best: MixtureEnergy | None = None
        self.options, self.evidence = LikelihoodOptions(), -np.inf

    def evaluate_options(self, options: LikelihoodOptions) -> None:
        encoder, cells = fit_encoder(self.points, options)
        parts = encoder.reals.columns, encoder.reals.powers, encoder.levels.columns
        if not (len(parts[0]) or len(parts[2]) or len(encoder.counts.columns)):
            raise InputError(
                f"{self.name} requires data with a column that varies; "
                f"got {len(self.points.columns)} columns, all constant."
            )
        if (key := tuple(part.tobytes() for part in parts)) in self.evaluated_keys:
            return
        self.evaluated_keys.append(key)
        for covariance in self._list_covariances(encoder):
            candidate = encoder.with_covariance(covariance)
            energy = MixtureEnergy.from_points(self.name, self.points, self.space, candidate, cells)
            draw, evidence = search_mode(energy, self.rng)
            evidence += _estimate_jensen_gap(energy, draw, cells)
            if evidence > self.evidence + EVIDENCE_MARGIN:
                self.best = replace(energy, found=draw.labels, imputed=draw.imputed)
                self.options, self.evidence = options, evidence

    def _list_covariances(self, encoder: Coding) -> list[str]:
        d, n = len(encoder.reals.columns), self.space.n
        if self.covariance == "auto" or d == 0:
            correlated = 0 < d <= MAX_CORRELATED_COLUMNS and n >= max(2 * d, MIN_CORRELATED_ROWS)
            candidates = ["diagonal", "spherical"][: 1 + (d > 1)]
            return candidates + ["shared", "full"][: correlated * (1 + (d > 1))]
        if COVARIANCES[self.covariance][0] and d > MAX_CORRELATED_COLUMNS:
            raise InputError(
                f"{self.name} with covariance={self.covariance!r} supports at most "
                f"{MAX_CORRELATED_COLUMNS} columns; got {d}. Use their principal components, or "
                'covariance="diagonal".'
            )
        return [self.covariance]

    def get_best_energy(self) -> MixtureEnergy:
        assert self.best is not None
        return self.best


def _estimate_jensen_gap(energy: MixtureEnergy, draw: ModeDraw, cells: np.ndarray) -> float:
    """The log evidence lost by dequantizing each rounded cell to one point of its interval.

    Without this correction, discrete levels would beat a correct rounded Gaussian. It is the
    Jensen gap between the dequantized values and their reflections about the rounded ones.
    """
    reals = energy.coding.reals
    if not cells.size:
        return 0.0
    rounded = reals.extract_cells(energy.data.values)
    mirrored = reals.transform(np.where(np.isnan(rounded), cells, 2 * rounded - cells))
    reflected = replace(energy, rows=energy.rows._replace(points=mirrored[0]))
    half_delta = (
        energy.compute_loo(*draw).log_likelihoods - reflected.compute_loo(*draw).log_likelihoods
    )
    half_delta = (half_delta + reals.transform(cells)[1] - mirrored[1]) / 2
    return float(np.sum(np.logaddexp(half_delta, -half_delta) - np.log(2)))
