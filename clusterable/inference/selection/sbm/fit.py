"""The result of `learn_sbm`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from clusterable.data.containers import Graph
from clusterable.errors import InputError, format_names
from clusterable.inference.bp.flat import HISTORY_COLUMNS, SCAN_COLUMNS, FlatFit
from clusterable.inference.optimize.hierarchy import Hierarchy
from clusterable.inference.selection.sbm.method import MethodSelector
from clusterable.models.blockmodels import counts
from clusterable.models.blockmodels.description.network import get_edge_matrix
from clusterable.models.blockmodels.parameters import get_edge_counts
from clusterable.models.encoding import pad_names

if TYPE_CHECKING:
    import pymc as pm

MAX_MARGINALS = 2**28
MAX_SIZES_SHOWN = 12
FIXED_K_OPTIONS = {
    "affinity",
    "sizes",
    "weight_means",
    "negative_shares",
    "covariates",
    "prior_degree",
}


@dataclass(frozen=True, eq=False, repr=False)
class BlockModelFit:
    """A learned block model. Known groups come first, and the rest are numbered from the largest.

    Attributes
    ----------
    names : pandas.Index
        The groups' names, in the order of the rows of `affinity`.
    result : object
        The raw result of the selected method; read it through the other attributes.
    selector : object
        The arguments of `learn_sbm`.
    seed : int
        The random seed for lazily computed attributes.

    Examples
    --------
    >>> import clusterable as cl, networkx as nx
    >>> fit = cl.learn_sbm(nx.les_miserables_graph(), random_seed=0)
    >>> fit.method, len(fit.levels)
    ('description', 77)
    """

    names: pd.Index
    result: Hierarchy | FlatFit
    selector: MethodSelector
    seed: int

    @classmethod
    def of(
        cls, result: Hierarchy | FlatFit, selector: MethodSelector, known: pd.Index
    ) -> "BlockModelFit":
        """Wrap the `result` of either method; `known` has the names of the known groups."""
        if isinstance(result, Hierarchy):
            result = result.sort_by_size()
        k = result.k if isinstance(result, Hierarchy) else result.run.k
        return cls(pad_names(known, k), result, selector, int(selector.rng.integers(2**63)))

    @property
    def graph(self) -> Graph:
        """The graph, without the directions or sides that were ignored."""
        return self.selector.graph

    @property
    def method(self) -> str:
        """Which method gave the groups: "description" or "propagation"."""
        return "description" if isinstance(self.result, Hierarchy) else "propagation"

    @property
    def k(self) -> int:
        """The number of groups; 1 means that none were found."""
        return len(self.names)

    @property
    def degree_corrected(self) -> bool:
        """Whether the model is degree-corrected."""
        model = self.result.network if isinstance(self.result, Hierarchy) else self.result.run
        return model.degree_corrected

    @cached_property
    def codes(self) -> np.ndarray:
        """Each node's row of `affinity`."""
        return (
            self.result.levels[0] if isinstance(self.result, Hierarchy) else self.result.run.labels
        )

    @cached_property
    def labels(self) -> pd.Series:
        """Each node's group."""
        return pd.Series(self.names[self.codes], self.graph.items, name="label")

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        if isinstance(self.result, Hierarchy):
            return self.result
        network = self.selector.network.with_correction(self.degree_corrected)
        codes = np.unique(self.codes, return_inverse=True)[1]
        return Hierarchy.from_labels(network, codes, np.random.default_rng(self.seed))

    @cached_property
    def levels(self) -> pd.DataFrame:
        """Each node's group at each level, finest first, excluding the root."""
        columns = [self.labels.to_numpy(), *self._hierarchy.get_node_labels()[1:]]
        return pd.DataFrame(dict(enumerate(columns)), self.graph.items).rename_axis(columns="level")

    @property
    def description_length(self) -> float:
        """The joint description length of the graph and `levels`, in nats."""
        return self._hierarchy.description_length

    @cached_property
    def marginals(self) -> pd.DataFrame:
        """Each node's probability of each group.

        With method "description" it is conditional on all other labels, and so overconfident;
        `sample` gives the full posterior.
        """
        if isinstance(self.result, FlatFit):
            table = self.result.run.marginals.astype(float)
        elif len(self.codes) * self.k > MAX_MARGINALS:
            raise InputError(
                f"marginals of {len(self.codes):,} nodes and {self.k:,} groups exceed the limit of "
                "2 GiB; use `confidence`."
            )
        else:
            table = next(self.result.iter_conditionals(len(self.codes)))
        return pd.DataFrame(table / table.sum(axis=1, keepdims=True), self.graph.items, self.names)

    @cached_property
    def confidence(self) -> pd.Series:
        """Each node's largest entry of `marginals`."""
        if isinstance(self.result, FlatFit):
            return self.marginals.max(axis=1).rename("confidence")
        parts = [part.max(axis=1) for part in self.result.iter_conditionals(1024)]
        return pd.Series(np.concatenate(parts), self.graph.items, name="confidence")

    @cached_property
    def sizes(self) -> np.ndarray:
        """The fraction of nodes in each group."""
        if isinstance(self.result, FlatFit):
            return self.result.run.sizes
        return np.bincount(self.codes) / len(self.codes)

    @cached_property
    def affinity(self) -> np.ndarray:
        """n times the mean number of edges from a node of group a to one of b, at mean degrees."""
        if isinstance(self.result, FlatFit):
            return self.result.run.affinity
        return counts.fit_affinity(self._edges, self._compute_propensity(0), self.codes, self.k)

    @property
    def mean_weights(self) -> np.ndarray:
        """The mean weight of the edges from each group to each group; NaN where there are none."""
        matrix = get_edge_matrix(self.graph)
        linked = counts.count_block_edges(abs(matrix.sign()), self.codes, self.k)
        totals = counts.count_block_edges(matrix, self.codes, self.k)
        return totals / np.where(linked, linked, np.nan)

    @property
    def log_evidence(self) -> float:
        """Bethe log evidence or minus the description length, in nats; compare only with `scan`."""
        if isinstance(self.result, FlatFit):
            return self.result.run.log_evidence
        return -self.description_length

    @property
    def free_energy(self) -> float:
        """The Bethe free energy or the description length, per node."""
        total = self.result.run.log_z if isinstance(self.result, FlatFit) else self.log_evidence
        return -total / len(self.codes)

    @property
    def converged(self) -> bool:
        """False if expectation-maximization reached its sweep limit."""
        return isinstance(self.result, Hierarchy) or self.result.run.converged

    @cached_property
    def history(self) -> pd.DataFrame:
        """The selected expectation-maximization run at every sixth sweep, or the final state."""
        if isinstance(self.result, FlatFit):
            return self.result.get_history()
        final = 0, self.free_energy, 0.0, self.affinity, self.sizes
        return pd.DataFrame([final], columns=HISTORY_COLUMNS).set_index("sweep")

    @cached_property
    def scan(self) -> pd.DataFrame:
        """The best fit visited for each k and model; poor fits were not refined."""
        if isinstance(self.result, FlatFit):
            return self.result.scan
        n, lengths = len(self.codes), sorted(self.result.length_by_k.items())
        rows = [(k, self.degree_corrected, length / n, -length, True) for k, length in lengths]
        return pd.DataFrame(rows, columns=SCAN_COLUMNS)

    @property
    def notes(self) -> tuple[str, ...]:
        """Notes on ignored input, the interpretation of weights, and any limit that was reached."""
        selector, notes = self.selector, list(self.graph.notes)
        if isinstance(self.result, FlatFit):
            if self.graph.directed or selector.weights != "ignored":
                notes.append("Directions and weights were set aside to look for faint groups.")
            if not self.converged:
                notes.append(f"EM had not converged after {self.history.index[-1]} sweeps.")
        elif selector.weights == "counts":
            notes.append("Weights were read as numbers of edges.")
        elif selector.weights == "ranks":
            notes.append("Weights were read by sign and rank.")
        max_k = selector.flat.max_k if isinstance(self.result, FlatFit) else selector.max_k
        if selector.k is None and self.k == max_k and self.k < len(self.codes) // 2:
            notes.append(f"k reached the limit of the search, {max_k}; there may be more groups.")
        return tuple(notes)

    @property
    def kesten_stigum(self) -> float:
        """Signal-to-noise ratio c lambda_2^2: groups are detectable above 1; 0 for k = 1.

        It is mu_2^2 / mu_1 for the two leading singular values of the matrix that counts a node's
        onward neighbors by group. Groups that differ in mean degree are detectable below 1 too.
        """
        sent, received = np.sqrt(
            self._compute_propensity(0) ** 2 @ self._memberships / len(self.codes)
        )
        moduli = np.linalg.svd(self.affinity * np.outer(sent, received), compute_uv=False)
        return float(moduli[1] ** 2 / moduli[0]) if self.k > 1 else 0.0

    def edge_probability(self, pairs: Iterable[tuple[Any, Any]]) -> np.ndarray:
        """The probability that a new graph from this fit has each edge.

        Ranking the pairs that have no edge by it predicts missing links.

        Parameters
        ----------
        pairs
            Pairs of node ids, from source to target.

        Returns
        -------
        numpy.ndarray
        """
        rows = pairs.itertuples(index=False) if isinstance(pairs, pd.DataFrame) else pairs
        pair_list = [tuple(pair) for pair in rows]
        if invalid := [pair for pair in pair_list if len(pair) != 2]:
            raise InputError(f"pairs must have two node ids each; got {invalid[0]}.")
        ids = pd.Index([node for pair in pair_list for node in pair], tupleize_cols=False)
        positions = self.graph.items.get_indexer(ids)
        if (positions < 0).any():
            unknown = format_names(ids[positions < 0].unique())
            raise InputError(f"pairs must contain node ids; the graph has no node {unknown}.")
        first, second = positions.reshape(-1, 2).T
        # Add a pseudocount of 1 to each degree, so that isolated nodes have nonzero probability.
        propensity = self._compute_propensity(1)
        if isinstance(self.result, FlatFit):
            rates = self._memberships[first] @ self.affinity * self._memberships[second]
            rate = rates.sum(axis=1)
        else:
            levels = [*self.result.get_node_labels(), self.result.network.nodes["side"]]
            affinity = counts.fit_pooled_affinity(self._edges, propensity, levels)
            rate = affinity[self.codes[first], self.codes[second]]
        mean = rate * propensity[0, first] * propensity[1, second] / len(self.codes)
        is_poisson = self.degree_corrected or self._weight_mode == "counts"
        return (-np.expm1(-mean) if is_poisson else np.minimum(mean, 1)) * (first != second)

    def model(self, **options: Any) -> "pm.Model":
        """Build the `cl.models.sbm` that goes with the draws of `sample`, starting at this fit.

        Its k is free if that of `sample` is. Passing a parameter of the groups, such as
        `affinity`, selects this fit's k instead.

        Parameters
        ----------
        **options
            For `cl.models.sbm`, such as `k` or your own variable for `affinity`.

        Returns
        -------
        pymc.Model
        """
        from clusterable.models.blockmodels.sbm import sbm  # here, so that learning needs no PyMC

        is_hierarchy = isinstance(self.result, Hierarchy)
        is_free = is_hierarchy and not (self.selector.k or FIXED_K_OPTIONS & set(options))
        # The order of the known labels determines the codes of their names.
        known = self.labels.iloc[np.argsort(self.selector.known)[(self.selector.known < 0).sum() :]]
        settings: dict[str, Any] = {
            "k": None if is_free else self.k,
            "degree_corrected": self.degree_corrected,
            "directed": self.graph.directed and is_hierarchy,
            "weights": self._weight_mode,
            "known": known if len(known) else None,
            "start": self.labels,
        }
        return sbm(self.graph, **(settings | options))

    def sample(self, **options: Any) -> Any:
        """Draw labels and parameters from the posterior, under the prior used for the fit.

        With method "propagation" this is `cl.sample` on `model()`. With "description" it samples
        entire hierarchies, with k free unless you gave it, and each chain starts from an
        independent search. `posterior["mode"]` has each chain's mode, and the group `modes` has
        their weights; `cl.diagnose` never reports convergence with several modes.

        Parameters
        ----------
        **options
            As for `cl.sample`. Hierarchies are not tempered, so they reject `betas` and
            `keep_ladder`.

        Returns
        -------
        ArviZ inference data.
        """
        from clusterable.inference.mcmc.sampling import sample
        from clusterable.inference.selection.sbm.posterior import sample_hierarchies

        if isinstance(self.result, Hierarchy):
            return sample_hierarchies(self.model(), self.result, self.selector, **options)
        return sample(self.model(), **options)

    def plot(self, ax: Any = None) -> Any:
        """Plot the evidence against k, relative to this fit's.

        Parameters
        ----------
        ax
            Matplotlib axes; new ones by default.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from clusterable.inference.selection.sbm.plots import plot_scan

        return plot_scan(self.scan, self.k, self.log_evidence, ax)

    def plot_hierarchy(self, ax: Any = None) -> Any:
        """Plot the affinity matrix under the tree of groups, with widths proportional to size.

        Parameters
        ----------
        ax
            Matplotlib axes; new ones by default.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from clusterable.inference.selection.sbm.plots import plot_hierarchy

        columns = [self.codes, *self._hierarchy.get_node_labels()[1:]]
        return plot_hierarchy(columns, self.affinity, self.names, self.graph.directed, ax)

    def __repr__(self) -> str:
        model = "Degree-corrected block model" if self.degree_corrected else "Block model"
        summary = f"{model} of {len(self.codes)} nodes: "
        if self.k == 1:
            summary += "one group."
        else:
            fractions = ", ".join(f"{fraction:.2f}" for fraction in self.sizes[:MAX_SIZES_SHOWN])
            summary += (
                f"{self.k} groups with shares {fractions}{', ..' * (self.k > MAX_SIZES_SHOWN)}.\n"
            )
            if isinstance(self.result, FlatFit):
                summary += f"Signal is {self.kesten_stigum:.2f} times the Kesten-Stigum threshold."
            else:
                group_counts = ", ".join(str(level.max() + 1) for level in self.result.levels)
                summary += f"Groups by level: {group_counts}. "
                summary += f"The description takes {self.description_length:,.0f} nats."
        return "\n".join([summary, *self.notes])

    @property
    def _weight_mode(self) -> Any:
        return self.selector.weights if isinstance(self.result, Hierarchy) else "ignored"

    @cached_property
    def _edges(self) -> sparse.csr_array:
        """The edge count matrix that `affinity` models."""
        if isinstance(self.result, FlatFit):
            return self.selector.flat.adjacency
        return get_edge_counts(self.graph, self.selector.weights)

    @cached_property
    def _memberships(self) -> Any:
        if isinstance(self.result, FlatFit):
            return self.marginals.to_numpy()
        n = len(self.codes)
        return sparse.csr_array((np.ones(n), self.codes, np.arange(n + 1)))

    def _compute_propensity(self, extra_edges: int) -> np.ndarray:
        return counts.compute_propensities(self._edges, self.degree_corrected, extra_edges)
