"""The model under which a table's clusters are sampled, and the classifier for new rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import gmean

from clusterable.analysis.report.prediction.rows import Components, Neighbourhoods, RowPredictor
from clusterable.analysis.verdict.representation import LabelModel
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Graph, Points
from clusterable.data.preprocessing.neighbors import build_jaccard_graph, find_neighbors
from clusterable.data.preprocessing.scaling import MIN_AXES
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.inference.moves.mixtures.search import ModeDraw, impute_given_labels
from clusterable.models.mixtures.encoding import LikelihoodOptions, fit_encoder
from clusterable.models.mixtures.energy import MixtureEnergy
from clusterable.models.mixtures.fitted import FittedMixture
from clusterable.models.mixtures.mixture import as_mixture_model
from clusterable.models.objectives.kmeans import build_kmeans_energy
from clusterable.models.objectives.modularity import build_modularity_energy
from clusterable.models.partitions import compute_cluster_means, compute_jaccard
from clusterable.models.prior import Known, label_space
from clusterable.models.priors.partitions import FlatWeights

if TYPE_CHECKING:
    from clusterable.analysis.verdict.tabular.representation import TableRepresentation


class LabelModelBuilder:
    """A mixture if one can represent the clusters; else modularity on the neighbor graph."""

    def __init__(self, representation: "TableRepresentation", labels: np.ndarray) -> None:
        self.base, self.labels, self.k = representation, labels, labels.max() + 1
        # k means span k - 1 axes, and each further one only costs time.
        width = None if representation.transform.axes is None else max(2 * self.k, MIN_AXES)
        self.points = representation.coordinates[:, :width]

    def sample_rows(self, count: int) -> np.ndarray:
        """Return about `count` labeled evidence rows in ascending order, some from each cluster."""
        graph, minimum = self.base.graph, 3 * SETTINGS.min_cluster_size
        is_partial = self.labels.min() < 0
        members = graph.group_rows(self.labels + is_partial)[0][int(is_partial) :]
        fraction = count / len(graph.evidence)
        return np.sort(
            np.hstack([rows[: max(round(fraction * len(rows)), minimum)] for rows in members])
        )

    @cached_property
    def references(self) -> np.ndarray:
        """The rows that label the others. Without a tree, each costs a product per query."""
        graph = self.base.graph
        return self.sample_rows(len(graph.sample) if graph.d <= 6 else SETTINGS.fit_rows)

    @cached_property
    def voters(self) -> Neighbourhoods:
        rows, base = self.references, self.base
        step = 1.0 * bool(base.latent and base.latent.is_coarse.any()) or base.table.step or 0.0
        return Neighbourhoods.from_points(
            base.coordinates[rows], base.residuals[rows], self.labels[rows], step
        )

    def mark_noise(self) -> np.ndarray:
        base = self.base
        distances = [
            self.voters.query_neighbors(base.coordinates[rows], base.residuals[rows])[1]
            for rows in _split_rows(np.arange(base.n))
        ]
        return np.concatenate(distances) > self.voters.reach[self.labels]

    def build_model(self, known: Known, rng: np.random.Generator) -> LabelModel:
        base, members = self.base, np.arange(self.base.n)
        if known is None and len(base.graph.sample) < len(base.graph.evidence):
            members = self.sample_rows(len(base.graph.sample))
        if (selected := self._select_mixture(members, known, rng)) is None:
            return self._build_graph_model(members, known)
        energy, draw = selected
        fitted = FittedMixture.from_labels(energy, *_relax_labels(energy, draw, rng))
        components = Components(fitted, energy.data.columns is base.table.points.columns)
        model = self._assemble_model(CompiledKernel(energy, draw.imputed), members, components)
        alternative = partial(self._build_graph_model, members, known)
        return replace(model, build_alternative=alternative, to_pymc=as_mixture_model)

    def _build_graph_model(self, members: np.ndarray, known: Known) -> LabelModel:
        items = self.base.table.points.items[members]
        graph = Graph(items, build_jaccard_graph(self._find_neighbors(members)))
        # A low resolution keeps a cluster with most of the rows from expelling its members.
        energy = build_modularity_energy(graph, self.k, known, 0.25)
        return self._assemble_model(CompiledKernel(energy), members, None)

    def _assemble_model(
        self, kernel: CompiledKernel, members: np.ndarray, components: Components | None
    ) -> LabelModel:
        base, parts = self.base, [np.zeros((0, self.k), np.float32)]
        predictor = RowPredictor(base.transform, self.voters, components)
        for rows in _split_rows(np.setdiff1d(np.arange(base.n), members, assume_unique=True)):
            inputs = base.table.points.matrix[rows], base.coordinates[rows], base.residuals[rows]
            parts.append(predictor.predict_proba(*inputs).astype(np.float32))
        has_columns = base.table.step is None
        return LabelModel(kernel, members, np.vstack(parts), predictor if has_columns else None)

    def build_melting_model(self, rng: np.random.Generator) -> LabelModel:
        """Replace a mixture by k-means on whitened rows: nearly its energy, with a SIMD kernel."""
        members = self.sample_rows(SETTINGS.fit_rows)
        if self._select_mixture(members, None, rng) is None:
            return self._build_graph_model(members, None)
        points, labels = self.points[members], self.labels[members]
        (n, d), within = points.shape, points - compute_cluster_means(points, labels)[labels]
        variances, axes = np.linalg.eigh(within.T @ within)
        # The shared covariance is shrunk by d spherical pseudo-rows.
        prior = d * gmean(np.maximum(variances / n, 1e-6 * points.var(axis=0).mean()))
        whitened = points @ axes / np.sqrt(2 * (variances + prior) / (n + d))
        energy = build_kmeans_energy(Points(pd.RangeIndex(n), pd.RangeIndex(d), whitened), self.k)
        return LabelModel(CompiledKernel(replace(energy, name="whitened kmeans")), members)

    def _find_neighbors(self, members: np.ndarray) -> np.ndarray:
        count = min(self.base.graph.neighbor_count, len(members) - 1)
        return find_neighbors(self.base.coordinates[members], count)[1]

    def _select_mixture(
        self, members: np.ndarray, known: Known, rng: np.random.Generator
    ) -> tuple[MixtureEnergy, ModeDraw] | None:
        """Return the first mixture whose leave-one-out errors lie on the clusters' boundaries."""
        table, labels, k = self.base.table.points.take(members), self.labels[members], self.k
        is_interior = (labels[self._find_neighbors(members)] == labels[:, None]).all(axis=1)
        # Neighbors are closer in larger clusters, which makes the band of boundary rows thinner.
        thinning = max(len(labels) / k / 100, 1) ** (1 / self.points.shape[1])
        max_error = SETTINGS.max_interior_error * (1 + thinning * np.sum(~is_interior))
        space = label_space(table.items, k, known, nonempty=True, partition=FlatWeights(k))
        for points, options in self._iter_encodings(table, self.points[members]):
            coding, cells = fit_encoder(points, options)
            d = len(coding.reals.columns)
            fits: list[tuple] = []
            for covariance in ["shared"] * (d > 0) + ["full"] * (1 < d <= 15) + ["diagonal"]:
                variant = coding.with_covariance(covariance)
                energy = MixtureEnergy.from_points("mixture", points, space, variant, cells)
                draw = impute_given_labels(energy, labels, rng)
                errors = 1 - _predict_left_out(energy, draw)[np.arange(len(labels)), labels]
                # A later covariance must do clearly better, since straight boundaries drift least.
                fits.append((errors @ errors * 1.25 ** len(fits), errors, energy, draw))
            _, errors, energy, draw = min(fits, key=lambda fit: fit[0])
            if errors[is_interior].sum() <= max_error:
                return energy, draw
        return None

    def _iter_encodings(
        self, table: Points, coordinates: np.ndarray
    ) -> Iterator[tuple[Points, LikelihoodOptions]]:
        """Discrete columns and missing cells have likelihoods of their own, so try those first."""
        d = coordinates.shape[1]
        if self.k * d > 3000:  # a mixture with so many means takes too long to sample
            return
        if self.base.latent and (
            {"binary", "category"} & set(table.types) or np.isnan(table.values).any()
        ):
            yield table, LikelihoodOptions()
        points = Points(table.items, pd.RangeIndex(d), coordinates, types=("real",) * d)
        yield points, LikelihoodOptions(gaussian=True)


def _predict_left_out(energy: MixtureEnergy, draw: ModeDraw) -> np.ndarray:
    sizes = np.bincount(draw.labels)
    return softmax(energy.compute_loo(*draw).log_densities[:, : len(sizes)] + np.log(sizes), axis=1)


def _relax_labels(energy: MixtureEnergy, start: ModeDraw, rng: np.random.Generator) -> ModeDraw:
    """Draw labels near the given ones, whose sharp boundaries make the clusters look too tight."""
    draw = start
    for _ in range(6):
        bounds = _predict_left_out(energy, draw).cumsum(axis=1)[:, :-1]
        labels = (bounds < rng.random((len(bounds), 1))).sum(axis=1)
        if compute_jaccard(start.labels, labels).max(axis=1).min() < SETTINGS.min_coherence:
            break
        draw = ModeDraw(labels, start.imputed)
    return draw


def _split_rows(rows: np.ndarray) -> list[np.ndarray]:
    """Split into blocks, to bound the memory of a query."""
    return [rows[start : start + 20_000] for start in range(0, len(rows), 20_000)]
