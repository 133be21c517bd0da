"""Validate prior information on the labels and convert it to a LabelSpace."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from clusterable.errors import InputError, format_names, validate_count
from clusterable.models.encoding import BACKGROUND
from clusterable.models.priors.initialization import draw_initial_labels
from clusterable.models.priors.partitions import PartitionPrior, resolve_partition_prior
from clusterable.models.space import LabelSpace

Labels: TypeAlias = Mapping[Any, Any] | pd.Series | Sequence[Any] | np.ndarray
Link = tuple[Any, Any, float]

MIN_CLUSTER_BOUND = 1000  # part of a checkpoint's model hash


@dataclass(frozen=True)
class Prior:
    """Prior information on the labels; pass it wherever `known` is accepted.

    The prior is not scaled by beta.

    Parameters
    ----------
    labels
        Maps items to cluster names that are certain. A sequence with an entry per item also works,
        with None, NaN or -1 where the name is unknown.
    likely
        Maps items to `(name, probability)`; the other labels share the remaining probability.
    together, apart
        Hard constraints `(item, item)`, or soft ones `(item, item, probability)`, which multiply
        the prior odds that the constraint holds by probability / (1 - probability).
    partition
        The prior on the number of clusters and their sizes where k is free: a `FiniteMixture`,
        which is the default of generative models, a `DirichletProcess`, or "uniform" over all
        partitions, which is the default of objectives.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> prior = cl.Prior(labels={0: "left"}, apart=[(0, 3)], partition=cl.DirichletProcess())
    >>> law = cl.exact(cl.models.modularity(nx.path_graph(4), None, known=prior))
    >>> float(law.coherence.loc[0, 3])
    0.0
    """

    labels: Labels = field(default_factory=dict)
    likely: Mapping[Any, tuple[Any, float]] = field(default_factory=dict)
    together: Any = ()
    apart: Any = ()
    partition: PartitionPrior | str | None = None


Known: TypeAlias = Prior | Labels | None


def validate_k(k: Any, n: int) -> int:
    """Return `k` as an int; raise `InputError` unless 1 <= k <= n."""
    if validate_count("k", k) > n:
        raise InputError(f"k = {k} is more than the number of items, {n}.")
    return int(k)


def label_space(
    items: pd.Index,
    k: int | None,
    known: Known = None,
    *,
    nonempty: bool = False,
    sizes: Mapping[Any, int] | Sequence[int] | None = None,
    partition: PartitionPrior | None = None,
    most: int | None = None,
    background: bool = False,
) -> LabelSpace:
    """Build the space of labelings consistent with `known`; raise `InputError` if it is empty.

    Parameters
    ----------
    items
        The data's ids.
    k
        The number of labels, or None for every partition.
    known
        Known labels or a `cl.Prior`, as the models take them.
    nonempty
        Whether all k labels must be used.
    sizes
        The maximum size of each cluster, by name or in label order.
    partition
        The model's default partition prior, which `known` may override.
    most
        The maximum number of clusters if k is None.
    background
        Whether to add an outlier component as label 0.

    Returns
    -------
    LabelSpace

    Examples
    --------
    >>> import pandas as pd
    >>> import clusterable as cl
    >>> cl.extend.label_space(pd.Index(["a", "b", "c"]), 2, {"b": "x"}).known.tolist()
    [-1, 0, -1]
    """
    n = len(items)
    k = None if k is None else validate_k(k, n) + background
    if isinstance(known, Prior):
        partition = resolve_partition_prior(known.partition, partition, k)
    if partition and not most:  # a bound that never binds, so that kernels allocate on demand
        most = max(n + background, MIN_CLUSTER_BOUND)
    nonempty = nonempty and k is not None
    if known is None and sizes is None and not background:
        flat_fields = np.full(n, -1), np.zeros((0, k or n)), _build_link_matrix([], items)
        return LabelSpace(items, k, nonempty, None, (), *flat_fields, partition, most)
    prior = known if isinstance(known, Prior) else Prior({} if known is None else known)
    label_priors = _collect_label_priors(prior, items)
    reserved_names = list(sizes) if isinstance(sizes, Mapping) else []
    names = _order_names(label_priors, [BACKGROUND] if background else reserved_names, k)
    label_priors["code"] = pd.Index(names, dtype=object, tupleize_cols=False).get_indexer(
        label_priors["name"]
    )
    certain = label_priors[label_priors["chance"] == 1]
    likely = label_priors[label_priors["chance"] < 1]
    codes = np.full(n, -1)
    codes[certain["position"]] = certain["code"]
    if (conflicts := codes[certain["position"]] != certain["code"]).any():
        conflicting_items = items[certain["position"][conflicts].unique()]
        raise InputError(
            f"`known` gives {format_names(conflicting_items)} two different labels; expected one."
        )

    links = [*_parse_links(prior.together, 1), *_parse_links(prior.apart, -1)]
    log_odds = np.zeros((n if k and len(likely) else 0, k or n))
    if k:
        log_odds[likely["position"]] = np.log((1 - likely[["chance"]]) / max(k - 1, 1))
        log_odds[likely["position"], likely["code"]] = np.log(likely["chance"])
    else:
        links += _convert_likely_to_links(likely, certain, items)
    capacities = None
    if sizes is not None:
        capacities = np.array(
            [sizes[name] for name in names] if reserved_names else sizes, np.int64
        )
        _check_capacity(codes, capacities, names, items)
    fields = names, codes, log_odds, _build_link_matrix(links, items)
    space = LabelSpace(items, k, nonempty, capacities, *fields, partition, most, background)
    if links or nonempty or most:
        draw_initial_labels(space, np.random.default_rng(0))  # raises if infeasible
    return space


def get_certain_labels(known: Known, items: pd.Index) -> list[tuple[Any, Any]]:
    """Return the (item, name) pairs that `known` fixes, for any accepted type of `known`."""
    labels = known.labels if isinstance(known, Prior) else known
    if isinstance(labels, Mapping | pd.Series):
        pairs = list(labels.items())
    elif isinstance(labels, list | tuple | np.ndarray) and len(labels) == len(items):
        unknown = pd.Series(list(labels), dtype=object).isin([-1])
        pairs = list(compress(zip(items, labels, strict=True), ~unknown))
    else:
        raise InputError(
            "`known` must be a dict or Series from items to names, a sequence with an entry for "
            f"each of the {len(items)} items, or a Prior; got {reprlib.repr(labels)}."
        )
    return [pair for pair in pairs if pd.isna(pair[1]) is not True]


def _collect_label_priors(prior: Prior, items: pd.Index) -> pd.DataFrame:
    """Return one row per certain or likely label: item position, name and probability."""
    rows = [(item, name, 1.0) for item, name in get_certain_labels(prior, items)]
    for item, entry in prior.likely.items():
        if not isinstance(entry, tuple | list) or len(entry) != 2:
            raise InputError(
                f"The likely label of {item!r} must be a pair (name, probability); got {entry!r}."
            )
        rows.append((item, entry[0], _validate_probability(entry[1], [item])))
    return pd.DataFrame(
        {
            "position": _get_positions(items, [row[0] for row in rows]),
            "name": pd.Series([row[1] for row in rows], dtype=object),
            "chance": np.array([row[2] for row in rows], float),
        }
    )


def _order_names(
    label_priors: pd.DataFrame, reserved_names: list[Any], k: int | None
) -> tuple[Any, ...]:
    """Return the cluster names in label order."""
    names = tuple(dict.fromkeys([*reserved_names, *label_priors["name"]]))
    if k is not None and len(names) > k:
        raise InputError(f"`known` has {len(names)} names ({format_names(names)}) but k = {k}.")
    if all(isinstance(n, Real) and not isinstance(n, bool) and n % 1 == 0 for n in names):
        names = tuple(sorted(map(int, names)))  # a missing value converts integers to floats
        # Use integer names as codes, unless that would name two or more exchangeable clusters.
        if names and k is not None and set(names) <= set(range(k)) and len(names) >= k - 1:
            names = tuple(range(k))
    return names


def _check_capacity(
    codes: np.ndarray, sizes: np.ndarray, names: tuple[Any, ...], items: pd.Index
) -> None:
    for code, (name, size) in enumerate(zip(names, sizes, strict=False)):
        if len(members := items[codes == code]) > size:
            raise InputError(
                f"`known` violates the cluster sizes: {format_names([name])} has room for {size} "
                f"items but is given {len(members)} ({format_names(members)})."
            )


def _get_positions(items: pd.Index, ids: list[Any]) -> np.ndarray:
    if not ids:
        return np.zeros(0, int)
    requested = pd.Index(ids, tupleize_cols=False)
    positions = items.get_indexer(requested)
    if (positions < 0).any():
        missing = format_names(requested[positions < 0].unique())
        raise InputError(
            f"`known` names {missing}, not among the items ({format_names(items[:3])}, ...)."
        )
    return positions


def _validate_probability(value: Any, items: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(
            f"The probability given for {format_names(items)} must be above 0 and at most 1; "
            f"got {value!r}."
        )
    return float(value)


def _parse_links(pairs: Any, sign: int) -> list[Link]:
    """Return each pair with its log odds of being in the same cluster."""
    links = []
    for pair in pairs.itertuples(index=False) if isinstance(pairs, pd.DataFrame) else pairs:
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) not in (2, 3):
            raise InputError(
                f"A link must be (item, item) or (item, item, probability); got {pair!r}."
            )
        probability = _validate_probability(pair[2], pair[:2]) if len(pair) == 3 else 1.0
        links.append((pair[0], pair[1], sign * logit(probability)))
    return links


def _convert_likely_to_links(
    likely: pd.DataFrame, certain: pd.DataFrame, items: pd.Index
) -> list[Link]:
    """With k free, convert each likely label to a soft link to an item known to have that name."""
    representatives = likely["code"].map(certain.groupby("code")["position"].first())
    if representatives.isna().any():
        orphans = items[likely["position"][representatives.isna()]]
        raise InputError(
            f"With k=None, the likely label of {format_names(orphans)} "
            "requires an item that is certain to have the same name in `labels`."
        )
    ends = items[likely["position"]], items[representatives.astype(int)]
    return list(zip(*ends, logit(likely["chance"]), strict=True))


def _build_link_matrix(links: list[Link], items: pd.Index) -> sparse.csr_array:
    """Return the symmetric matrix of link log odds; sum duplicates and drop self-links."""
    first, second = (_get_positions(items, [link[end] for link in links]) for end in (0, 1))
    weights, is_self_link = np.array([link[2] for link in links], float), first == second
    if (impossible := is_self_link & (weights == -np.inf)).any():
        raise InputError(f"{format_names(items[first[impossible]])} cannot be apart from itself.")
    entries = weights[~is_self_link], (first[~is_self_link], second[~is_self_link])
    directed = sparse.csr_array(entries, shape=(len(items), len(items)))
    matrix = directed + directed.T
    if (conflicts := np.isnan(matrix.data)).any():
        pair = items[[end[conflicts][0] for end in matrix.tocoo().coords]]
        raise InputError(f"{format_names(pair)} cannot be both together and apart.")
    return matrix
