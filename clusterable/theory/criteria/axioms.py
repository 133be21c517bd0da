"""Random searches for counterexamples to the axioms of clustering.

A search can refute an axiom but not prove it. Richness is the reverse: producing every partition
proves it for that n, and failing to produce one is inconclusive.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from clusterable.errors import InputError
from clusterable.models.encoding import canonicalize_labels, encode_labels
from clusterable.models.partitions import enumerate_partitions
from clusterable.seeds import make_rng
from clusterable.theory.bounds import Kind

MAX_ITEMS = 7
Generator = np.random.Generator
Perturbation = Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]


@dataclass(frozen=True, eq=False)
class Counterexample:
    """Distances and labels before and after an allowed change, with a measure's two values.

    For richness there is only `labels`: the partition that was never produced.
    """

    labels: np.ndarray
    distances: np.ndarray | None = None
    changed_labels: np.ndarray | None = None
    changed_distances: np.ndarray | None = None
    values: tuple[float, float] | None = None


def check_function(
    function: Any,
    *,
    n: int = 6,
    k: int | None = None,
    trials: int = 500,
    random_seed: int | None = None,
) -> pd.DataFrame:
    """Test a clustering function against Kleinberg's axioms and the weaker forms of consistency.

    Richness calls the function up to `trials` times for each partition of the items.

    Parameters
    ----------
    function
        Maps an n x n matrix of distances, which need not be a metric, to labels. Or a scikit-learn
        clusterer with `metric="precomputed"`.
    n
        The number of items, from 3 to 7.
    k
        Also test k-richness: that every partition into k clusters is a possible output.
    trials
        The number of random instances to try for each axiom.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    pandas.DataFrame
        A row for each axiom: whether it `holds`, the `kind` of that result, and any
        `counterexample`, which has the `labels` and `distances` before and after the change.

    References
    ----------
    Kleinberg (2002), An impossibility theorem for clustering.

    Examples
    --------
    >>> import clusterable as cl
    >>> def one_cluster(distances):
    ...     return [0] * len(distances)
    >>> table = cl.criteria.check_function(one_cluster, n=4, trials=20, random_seed=0)
    >>> table.index[~table["holds"]].tolist()
    ['richness']
    """
    rng = _validate_and_seed(n, trials, random_seed)
    if k is not None and not 1 <= k <= n:
        raise InputError(f"k must be from 1 to n={n}; got {k}.")
    fit_predict = getattr(function, "fit_predict", function)

    def predict_labels(distances: np.ndarray) -> np.ndarray:
        return encode_labels(np.asarray(fit_predict(distances.copy())), pd.RangeIndex(n))

    def iter_violations(
        perturb: Perturbation, is_allowed: Callable[..., bool]
    ) -> Iterator[Counterexample]:
        for _ in range(trials):
            # Half of the trials have no cluster structure, so the output is sensitive to changes.
            planted = _draw_partition(n, rng) if rng.random() < 0.5 else np.arange(n)
            distances = _draw_distances(planted, rng)
            labels = predict_labels(distances)
            changed = perturb(distances, labels, rng)
            if not is_allowed(labels, new_labels := predict_labels(changed)):
                yield Counterexample(labels, distances, new_labels, changed)

    def iter_unreached(partitions: np.ndarray) -> Iterator[Counterexample]:
        for labels in partitions:
            attempts = (predict_labels(_draw_distances(labels, rng)) for _ in range(trials))
            if not any(np.array_equal(labels, attempt) for attempt in attempts):
                yield Counterexample(labels)

    is_equal = np.array_equal
    rows = {
        "scale invariance": _report_universal(iter_violations(_rescale_distances, is_equal)),
        "richness": _report_existential(iter_unreached(enumerate_partitions(n))),
        "consistency": _report_universal(iter_violations(_perturb_consistent, is_equal)),
        "uniform consistency": _report_universal(iter_violations(_perturb_uniform, is_equal)),
        "shrinking refines": _report_universal(
            iter_violations(_shrink_within, lambda old, new: _is_refinement(new, old))
        ),
        "stretching coarsens": _report_universal(iter_violations(_expand_between, _is_refinement)),
        "weak local consistency": _report_universal(iter_violations(_perturb_weak_local, is_equal)),
    }
    if k is not None:
        rows["k-richness"] = _report_existential(iter_unreached(enumerate_partitions(n, k)))
    return _build_table(rows)


def check_measure(
    measure: Callable[[np.ndarray, np.ndarray], float],
    *,
    n: int = 6,
    trials: int = 200,
    random_seed: int | None = None,
) -> pd.DataFrame:
    """Test a quality measure against Ben-David and Ackerman's four axioms.

    Co-final richness quantifies over all distances, so either outcome is only an estimate.

    Parameters
    ----------
    measure
        `measure(distances, labels)` takes an n x n matrix and labels from 0, and is larger for a
        better clustering.
    n
        The number of items, from 3 to 7.
    trials
        The number of random instances to try for each axiom.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    pandas.DataFrame
        A row for each axiom: whether it `holds`, the `kind` of that result, and any
        `counterexample`, which has the `labels` and `distances` before and after the change.

    References
    ----------
    Ben-David and Ackerman (2008), Measures of clustering quality: a working set of axioms for
    clustering.

    Examples
    --------
    >>> import clusterable as cl
    >>> def min_separation(distances, labels):
    ...     return distances[labels[:, None] != labels].min()
    >>> table = cl.criteria.check_measure(min_separation, trials=20, random_seed=0)
    >>> table.index[~table["holds"]].tolist()
    ['scale invariance']
    """
    rng = _validate_and_seed(n, trials, random_seed)

    def draw_instance() -> tuple[np.ndarray, np.ndarray]:
        while not 0 < (labels := _draw_partition(n, rng)).max() < n - 1:
            pass
        # In half of the instances, the labels are unrelated to the distances.
        return _draw_distances(rng.choice([labels, rng.permutation(labels)]), rng), labels

    def iter_violations(
        transform: Callable[..., tuple], may_increase: bool
    ) -> Iterator[Counterexample]:
        for _ in range(trials):
            distances, labels = draw_instance()
            changed, new_labels = transform(distances, labels)
            values = measure(distances.copy(), labels), measure(changed.copy(), new_labels)
            if not (_is_at_least(*values[::-1]) and (may_increase or _is_at_least(*values))):
                yield Counterexample(labels, distances, new_labels, changed, values)

    def wrap_perturbation(perturb: Perturbation) -> Callable[..., tuple]:
        return lambda distances, labels: (perturb(distances, labels, rng), labels)

    def permute_instance(
        distances: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        order = rng.permutation(n)
        return distances[np.ix_(order, order)], rng.permutation(labels.max() + 1)[labels[order]]

    def iter_unmatched() -> Iterator[Counterexample]:
        for _ in range(trials):
            (distances, labels), (other, other_labels) = draw_instance(), draw_instance()
            factors = np.logspace(0, 15, 6)
            sharpened = (
                distances * np.where(_get_same_cluster_mask(labels), 1 / f, f) for f in factors
            )
            values = max(measure(d, labels) for d in sharpened), measure(other.copy(), other_labels)
            if not _is_at_least(*values):
                yield Counterexample(labels, distances, other_labels, other, values)

    holds, _, counterexample = _report_universal(iter_unmatched())
    return _build_table(
        {
            "scale invariance": _report_universal(
                iter_violations(wrap_perturbation(_rescale_distances), False)
            ),
            "isomorphism invariance": _report_universal(iter_violations(permute_instance, False)),
            "weak local consistency": _report_universal(
                iter_violations(wrap_perturbation(_perturb_weak_local), True)
            ),
            "co-final richness": (holds, "estimate", counterexample),
        }
    )


Row = tuple[bool, Kind, Counterexample | None]


def _report_universal(counterexamples: Iterable[Counterexample]) -> Row:
    counterexample = next(iter(counterexamples), None)
    return (False, "exact", counterexample) if counterexample else (True, "estimate", None)


def _report_existential(unreached: Iterable[Counterexample]) -> Row:
    counterexample = next(iter(unreached), None)
    return (False, "estimate", counterexample) if counterexample else (True, "exact", None)


def _build_table(rows: dict[str, Row]) -> pd.DataFrame:
    columns = ["holds", "kind", "counterexample"]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="axiom"), columns)


def _validate_and_seed(n: int, trials: int, random_seed: int | None) -> Generator:
    if not (3 <= n <= MAX_ITEMS and trials >= 1):
        raise InputError(
            f"n must be from 3 to {MAX_ITEMS} and trials at least 1; got n={n}, trials={trials}."
        )
    return make_rng(random_seed)


def _is_at_least(first: float, second: float) -> bool:
    return bool(first >= second or np.isclose(first, second, rtol=1e-9, atol=0))


def _get_same_cluster_mask(labels: np.ndarray) -> np.ndarray:
    return labels[:, None] == labels


def _is_refinement(fine: np.ndarray, coarse: np.ndarray) -> bool:
    return bool((_get_same_cluster_mask(fine) <= _get_same_cluster_mask(coarse)).all())


def _draw_partition(n: int, rng: Generator) -> np.ndarray:
    return canonicalize_labels(rng.integers(rng.integers(1, n + 1), size=n))


def _draw_factors(n: int, rng: Generator) -> np.ndarray:
    """Draw a symmetric matrix of factors >= 1, with a random dispersion from small to large."""
    upper = np.triu(rng.random((n, n)), 1)
    return np.exp((upper + upper.T) * rng.choice([0.05, 1, 4]))


def _draw_sparse_factors(n: int, rng: Generator) -> np.ndarray:
    """Draw factors for a subset of pairs; scaling all pairs tends to make clustering trivial."""
    mask = np.triu(rng.random((n, n)) < rng.choice([0.1, 0.2, 0.5]), 1)
    upper = mask * rng.uniform(0, 4, (n, n))
    return np.exp(upper + upper.T)


def _draw_distances(labels: np.ndarray, rng: Generator) -> np.ndarray:
    """Distances on a random scale that are no larger inside the clusters than between them."""
    gap, factors = 10 ** rng.uniform(0, 2), _draw_factors(len(labels), rng)
    distances = np.where(_get_same_cluster_mask(labels), 1 / (gap * factors), factors)
    np.fill_diagonal(distances, 0)
    return _rescale_distances(distances, labels, rng)


def _rescale_distances(distances: np.ndarray, labels: np.ndarray, rng: Generator) -> np.ndarray:
    return distances * 10 ** rng.uniform(-3, 3)


def _shrink_within(distances: np.ndarray, labels: np.ndarray, rng: Generator) -> np.ndarray:
    return distances / np.where(
        _get_same_cluster_mask(labels), _draw_sparse_factors(len(labels), rng), 1
    )


def _expand_between(distances: np.ndarray, labels: np.ndarray, rng: Generator) -> np.ndarray:
    return distances * np.where(
        _get_same_cluster_mask(labels), 1, _draw_sparse_factors(len(labels), rng)
    )


def _perturb_consistent(distances: np.ndarray, labels: np.ndarray, rng: Generator) -> np.ndarray:
    shrunk = _shrink_within(distances, labels, rng) if rng.random() < 0.75 else distances
    return _expand_between(shrunk, labels, rng) if rng.random() < 0.5 else shrunk


def _shrink_each_cluster(distances: np.ndarray, labels: np.ndarray, rng: Generator) -> np.ndarray:
    factors = 10 ** rng.uniform(-2, 0, len(labels))
    return distances * np.where(_get_same_cluster_mask(labels), factors[labels], 1)


def _perturb_uniform(distances: np.ndarray, labels: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() < 0.5:
        return _shrink_each_cluster(distances, labels, rng)
    return distances * np.where(_get_same_cluster_mask(labels), 1, 10 ** rng.uniform(0, 2))


def _perturb_weak_local(distances: np.ndarray, labels: np.ndarray, rng: Generator) -> np.ndarray:
    """Shrink each cluster by its own factor, and separate representatives by a common factor."""
    changed = _expand_between(_shrink_each_cluster(distances, labels, rng), labels, rng)
    representatives = [rng.choice(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    between = np.ix_(representatives, representatives)
    changed[between] = distances[between] * 10 ** rng.uniform(0, 1)
    return changed
