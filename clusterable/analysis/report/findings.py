"""The data in a report, from which its text, HTML and plots are rendered."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from clusterable.analysis.posterior.coherence import compute_coherence_block
from clusterable.analysis.report.description.summary import (
    Description,
    compute_composition,
    describe_clusters,
)
from clusterable.analysis.report.prediction import Prediction
from clusterable.data.containers import Data, Points
from clusterable.data.matching import align_columns, find_equal_rows
from clusterable.data.options import format_count
from clusterable.errors import InputError
from clusterable.inference.runtime.versions import Draws, from_groups

if TYPE_CHECKING:
    import pymc as pm


@dataclass(eq=False, repr=False)
class Findings:
    """The verdict, the labels and the evidence."""

    verdict: str
    """"meaningful", "ambiguous", "overlapping", "no structure" or "inconclusive"."""
    k: int
    """The requested k, otherwise the best supported one; 1 when there is no structure."""
    labels: pd.Series
    """Each item's cluster, by id. A row whose values are all missing has no label."""
    confidence: pd.Series
    """The probability that the item keeps that cluster in a new replicate."""
    clusters: pd.DataFrame
    """A row per cluster: `size`, `status` ("solid", "tied", "overlapping", "dissolving" or
    "untested"), its nearest `neighbour`, the `z` score of the gap to it, mean `confidence`, and
    `stability`, the mean Jaccard index with its best match in the replicates."""
    scan: pd.DataFrame
    """A row per clustering tried: `view`, `k`, `energy`, `z` of the weakest gap, the `z_needed`,
    the closest rival's `rival_z`, and the `finding`."""
    rival: pd.Series | None
    """The best clustering found that breaks up one of the clusters."""
    profile: pd.DataFrame
    """The lowest `energy`, and its `ratio` to the optimum, at each `distance` or greater."""
    levels: pd.DataFrame
    """A column of labels for each k at which the clusters are apart and unrivalled."""
    view: str
    """The representation of the data on which the verdict is based."""
    beta: float
    """The inverse temperature of the draws."""
    p_value: float
    """The p-value of the verdict as a whole, against one population."""
    null: str
    """The null model of the gap tests."""
    explanation: tuple[str, ...]
    """Sentences that state the verdict, the reasons for it, and suggested next steps."""
    data: Data
    """The input data; its `notes` list what was excluded."""
    get_draws: Callable[[], dict[str, xr.Dataset]]
    """Computes the draws on first use; access them through `idata`."""
    get_melting: Callable[[], pd.DataFrame]
    """Computes `melting` on first use."""
    noise: pd.Series | None = None
    """Whether each item is an outlier to every cluster. Such items keep their nearest label."""
    pairs: pd.DataFrame | None = None
    """A row per pair of adjacent clusters, `first` and `second`: the `z` score and `p_value` of
    the gap between them, and whether they are `apart`."""
    merged: pd.Series | None = None
    """The labels after merging clusters that have no gap, each group named after its largest."""
    tree: pd.DataFrame | None = None
    """The k - 1 merges that lead to one cluster, in order. The group of cluster `second` joins that
    of `first` and takes its name. Merges that are not `apart` come first, and give `merged`."""
    prediction: Prediction | None = None
    """The classifier used by `predict`, `predict_proba` and `classify`."""
    alpha: float | None = None
    """The significance level of the verdict."""
    replicates: pd.DataFrame | None = None
    """By item, a column of labels for each replicate; missing where it gave no label."""
    held_out_gain: float | None = None
    """Nats per item by which overlapping groups predict held-out data better than one
    population."""
    held_out_error: float | None = None
    """The standard error of `held_out_gain`."""
    get_model: "Callable[[], pm.Model] | None" = None
    """Builds `model` on first use."""

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC model behind `idata`. It is neither saved nor pickled."""
        if self.get_model is None:
            raise InputError(
                "This report has no model: a PyMC model is not saved or pickled with a report. "
                "Its draws are in report.idata; call cl.assess(report.data) to rebuild the model."
            )
        return self.get_model()

    @cached_property
    def idata(self) -> Draws:
        """The tempered draws, for ArviZ. Sampled on first use if the verdict needed none."""
        return from_groups(self.get_draws())

    @cached_property
    def coherence(self) -> pd.DataFrame:
        """How often two labelled items share a cluster at `beta`; for at most 10,000 items."""
        items = self.labels.dropna().index
        rows = self.idata.posterior["z"].to_numpy().reshape(-1, len(items))
        all_rows = np.arange(len(items))
        matrix = compute_coherence_block(rows, all_rows, all_rows)
        return pd.DataFrame(matrix, items, items, copy=False)

    @cached_property
    def melting(self) -> pd.DataFrame:
        """By `beta`, the `coherence` score, and its range `null_low` to `null_high` on null data.

        The score is 0 when all pairs are equally likely to be together and 1 when all are certain.
        The table is empty past 64 clusters or 200,000 edges.
        """
        return self.get_melting()

    @property
    def codes(self) -> np.ndarray:
        """Each item's row in `clusters`, or -1 if it has no label."""
        codes, names = pd.factorize(self.labels)
        return np.append(self.clusters.index.get_indexer(names), -1)[codes]

    @property
    def inlier_codes(self) -> np.ndarray:
        """`codes`, with -1 for noise items too."""
        noise = False if self.noise is None else self.noise.to_numpy(bool, na_value=False)
        return np.where(noise, -1, self.codes)

    @cached_property
    def description(self) -> Description:
        """The tables for `profiles`, `typical` and the heat map. Noise items are excluded."""
        return describe_clusters(self.data, self.inlier_codes, self.clusters.index)

    @property
    def profiles(self) -> pd.DataFrame:
        """The features that distinguish each cluster.

        For a table, a row for each of a `cluster`'s 20 top columns, by descending absolute effect:
        the `column`, any `level`, the `mean` in the cluster and `elsewhere`, their `difference` in
        the column's units, the `effect` in standard deviations, and the `count` and
        `count_elsewhere` of values behind the means. A level's mean is its proportion. A column
        with few observed values in the cluster has no `effect`.

        For a graph, each cluster's five most "central" and most "bridging" nodes: the `node`, its
        `role`, its positive weight `inside` and `outside`, and `towards`, the other cluster to
        which it has the most weight.
        For distances, each typical `item` with its mean distance `inside` and `outside`.
        """
        return self.description.profiles

    @property
    def typical(self) -> pd.DataFrame:
        """A row per cluster with the ids of its five most typical items, the most typical first."""
        return self.description.typical

    @cached_property
    def composition(self) -> pd.DataFrame:
        """The annotations by cluster: counts of each level, or the median of a numeric column."""
        return compute_composition(self.data.annotations, self.codes, self.clusters.index)

    @property
    def headline(self) -> str:
        """The verdict and k, and the number of separated groups if some clusters overlap."""
        if self.verdict == "no structure":
            return "No structure"
        headline = f"{self.verdict.capitalize()}: {format_count(self.k, 'cluster')}"
        group_count = 0 if self.merged is None else self.merged.nunique()
        if 2 <= group_count < self.k and (self.clusters["status"] == "overlapping").any():
            return f"{headline} in {group_count} separated groups"
        return headline

    def to_frame(self) -> pd.DataFrame:
        """Each item's `cluster` and `confidence`, by id."""
        return pd.DataFrame({"cluster": self.labels, "confidence": self.confidence})

    def predict(self, new: Any) -> pd.Series:
        """Predict the cluster of each new item, or -1 for an outlier to every cluster.

        Parameters
        ----------
        new
            Rows in any form that `as_data` takes. Columns are matched by name, or by position in
            an array; cells may be missing. New nodes come as a graph of their edges to known ones.

        Returns
        -------
        pandas.Series
            The clusters, by the new items' ids.

        Examples
        --------
        >>> import clusterable as cl
        >>> wine = cl.example("wine")
        >>> report = cl.assess(wine, random_seed=0)
        >>> bool(report.predict(wine.values[:1]).iloc[0] == report.labels.iloc[0])
        True
        """
        table = self.classify(new)
        return table["cluster"].astype(object).mask(table["noise"], -1).infer_objects()

    def predict_proba(self, new: Any) -> pd.DataFrame:
        """Each new item's probability of each cluster, given that it is in one.

        Parameters
        ----------
        new
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            A row per new item and a column per cluster.
        """
        return self._require_prediction().tabulate_probabilities(*self._classify_items(new))

    def classify(self, new: Any) -> pd.DataFrame:
        """Each new item's nearest `cluster`, its `confidence`, and whether it is `noise`.

        Parameters
        ----------
        new
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            A row per new item.
        """
        return self._require_prediction().tabulate_labels(*self._classify_items(new))

    def _classify_items(self, new: Any) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """Apply the predictor, except that a fitted row keeps its label and its noise flag."""
        prediction = self._require_prediction()
        if not isinstance(self.data, Points):
            return prediction.predictor.classify(new)
        table = align_columns(new, self.data)
        items, probabilities, noise = prediction.predictor.classify(table)
        positions = find_equal_rows(table, self.data)
        rows = np.flatnonzero((positions >= 0) & self.labels.notna().to_numpy()[positions])
        codes = prediction.names.get_indexer(pd.Index(self.labels.iloc[positions[rows]]))
        # The consensus overrules the predictor, so its label takes the largest probability.
        modes = probabilities[rows].argmax(axis=1)
        probabilities[rows, [codes, modes]] = probabilities[rows, [modes, codes]]
        probabilities[rows, codes] = np.nextafter(probabilities[rows, codes], 1)  # breaks a tie
        noise[rows] = self.inlier_codes[positions[rows]] < 0
        return items, probabilities, noise

    def _require_prediction(self) -> Prediction:
        if self.prediction is None:
            raise InputError(
                "This report cannot label new items: it was computed from distances, or saved "
                "in format version 1. Assess the table or the graph again."
            )
        return self.prediction
