"""Each row's cost in each cluster, given the cluster's other rows."""

import numpy as np

from clusterable._numba.decorators import no_alloc_kernel
from clusterable._numba.references import as_reference
from clusterable.models.mixtures.compiled.clusters import (
    clear_clusters,
    compute_row_costs,
    compute_total_cost,
    count_missing,
    get_clusters,
    impute_row,
    update_cluster,
)
from clusterable.models.mixtures.compiled.state import (
    ADD,
    FALSE,
    FIRST_INDEX,
    NO_CLUSTER,
    REMOVE,
    TRUE,
    Statistics,
)

_UNUSED_RNG = np.random.default_rng(0)  # `impute_row` takes a generator even when it draws nothing


def compute_loo_costs(
    statistics: Statistics, labels: np.ndarray, imputed: np.ndarray, label_count: int
) -> tuple[np.ndarray, float]:
    """Rows x `label_count`: -ln p(a row's observed cells | a cluster's other rows).

    Labels of -1 mark new rows, which are scored against the current statistics. The second result
    approximates -ln p(all observed cells | labels) as the joint cost minus that of each row's
    imputed values given the rest. It is exact if at most one row has imputed values.
    """
    costs, imputed = np.empty((len(labels), label_count)), np.array(imputed, float)
    return costs, _fill_loo_costs(statistics, labels.astype(np.int64), imputed, costs, _UNUSED_RNG)


@no_alloc_kernel
def _fill_loo_costs(
    statistics: Statistics,
    labels: np.ndarray,
    imputed: np.ndarray,
    costs: np.ndarray,
    rng: np.random.Generator,
) -> float:
    clusters = as_reference(get_clusters(statistics, FIRST_INDEX, imputed))
    last, log_density = costs.shape[1] - 1, 0.0
    if labels[0] >= 0:
        clear_clusters(clusters)
        for item, label in enumerate(labels):
            update_cluster(clusters, item, label, ADD)
    for item, label in enumerate(labels):
        has_missing = label >= 0 and count_missing(clusters, item) > 0
        if has_missing:
            update_cluster(clusters, item, label, REMOVE)
        current_label = NO_CLUSTER if has_missing else label
        compute_row_costs(clusters, item, current_label, FIRST_INDEX, last, TRUE)
        for other in range(last + 1):
            costs[item, other] = clusters.costs[other]
        if has_missing:
            log_density += impute_row(clusters, item, label, FALSE, rng)
            update_cluster(clusters, item, label, ADD)
    return compute_total_cost(clusters, last) + log_density
