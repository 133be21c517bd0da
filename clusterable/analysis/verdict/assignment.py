"""Each item's final label and confidence, from the replicates and the posterior together."""

import numpy as np
import pandas as pd
import xarray as xr

from clusterable.analysis.verdict.posterior import CHAINS, sample_posterior
from clusterable.analysis.verdict.replicates import compute_retention, compute_stability
from clusterable.analysis.verdict.request import AssessmentRequest
from clusterable.analysis.verdict.search import SearchResult
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.analysis.verdict.user_model import ModelRepresentation
from clusterable.inference.mcmc.marginals import compute_marginals, find_consensus
from clusterable.inference.mcmc.output import build_groups
from clusterable.inference.mcmc.sampling import MAX_STORED_BYTES
from clusterable.models.encoding import to_coordinate
from clusterable.models.partitions import find_best_permutation


class Assignment:
    """`codes` and the columns of `probabilities` number the clusters as the tested labels do."""

    def __init__(
        self, request: AssessmentRequest, result: SearchResult, rng: np.random.Generator
    ) -> None:
        representation, k = result.clustering.representation, result.clustering.k
        self.request, self.tested, self.rng = request, result.clustering.labels, rng
        model = representation.build_model(self.tested, request.known, rng)
        members, items = model.members, np.arange(request.space.n)
        # A replicate with another k is no start, since the chains have exactly k labels.
        rows = [self.align_labels(row) for row in result.rows if len(np.unique(row)) == k]
        starts = [row[members] for row in ([self.tested, *rows] * CHAINS)[:CHAINS]]
        is_tempered = isinstance(representation, ModelRepresentation)
        while True:
            posterior = sample_posterior(model.kernel, starts, is_tempered, rng, request.cores)
            self.coherence = posterior.compute_coherence(starts[0])
            is_broken = result.clustering.is_separated & (self.coherence < SETTINGS.min_coherence)
            if not (is_broken.any() and model.build_alternative):
                break
            model = model.build_alternative()
        self.model, self.posterior = model, posterior
        self.others = np.setdiff1d(items, members, assume_unique=True)
        self.probabilities = np.zeros((len(items), k), np.float32)
        self.probabilities[members] = compute_marginals(posterior.rows, starts[0])[:, :k]
        if len(self.others):
            self.probabilities[self.others] = model.other_probabilities

        # The draws move the boundaries only while each cluster remains the one that was tested.
        modes = self.probabilities.argmax(axis=1)
        is_same = (compute_stability(self.tested, [modes]) >= SETTINGS.min_stability).all()
        is_steered = request.known is not None and len(np.unique(modes)) == k
        self.codes = modes if request.labels is None and (is_same or is_steered) else self.tested
        self.stability = compute_stability(self.codes, result.rows)
        ties = [self.align_labels(rival.labels) for rival in result.rivals if rival.is_tied]
        # Both estimates include the uncertainty at a boundary, so a product would count it twice.
        self.confidence = np.min(
            [
                self.probabilities[items, self.codes],
                np.where(request.space.known < 0, compute_retention(self.codes, result.rows), 1),
                np.mean([tie == self.codes for tie in (self.codes, *ties)], axis=0),
            ],
            axis=0,
        )
        self.names = self._assign_names(k) if request.names is None else request.names

    def _assign_names(self, k: int) -> pd.Index:
        """Place the known names as the draws do, and number the other clusters by size."""
        space, ranks = self.request.space, np.bincount(self.codes, minlength=k).astype(float)
        if name_count := len(space.names):
            drawn = find_consensus(self.posterior.rows, name_count)
            slots = find_best_permutation(self.tested[self.model.members], drawn)[:k]
            ranks[slots < name_count] = space.n + name_count - slots[slots < name_count]
        return space.cluster_names(k)[np.argsort(np.argsort(-ranks, kind="stable"))]

    def align_labels(self, labels: np.ndarray) -> np.ndarray:
        """Renumber another clustering to agree with the tested one as far as possible."""
        return find_best_permutation(labels, self.tested)[labels]

    def build_groups(self) -> dict[str, xr.Dataset]:
        """Return ArviZ's groups. Items outside the model are drawn from their probabilities."""
        groups, space = build_groups(self.posterior.run), self.request.space
        if not len(self.others):
            return groups
        members, draws = self.model.members, self.posterior.labels
        step = -(-draws[..., 0].size * space.n * draws.itemsize // MAX_STORED_BYTES)
        thinning = {"draw": slice(None, None, step)}
        groups = {name: data.isel(thinning, missing_dims="ignore") for name, data in groups.items()}
        draws = draws[:, ::step]
        uncertain = self.others[self.probabilities[self.others].max(axis=1) < 1 - 1e-6]
        bounds = self.probabilities[uncertain].cumsum(axis=1)[:, :-1]
        modes = self.probabilities.argmax(axis=1).astype(draws.dtype)
        labels = np.tile(modes, (*draws.shape[:2], 1))
        for index in np.ndindex(draws.shape[:2]):
            row = draws[index]
            labels[index][members] = find_best_permutation(row, self.tested[members])[row]
            labels[index][uncertain] = (bounds < self.rng.random((len(uncertain), 1))).sum(axis=1)
        posterior = groups["posterior"].drop_vars(["z", "item"])
        posterior = posterior.assign_coords(item=to_coordinate(space.items))
        return groups | {"posterior": posterior.assign(z=(("chain", "draw", "item"), labels))}
