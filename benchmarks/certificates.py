"""Time the certificates, and count the optima that they prove and any incorrect claims."""

import networkx as nx
import numpy as np
from common import time_call
from scipy import sparse

from clusterable.models.partitions import compute_partition_distance, enumerate_partitions
from clusterable.theory import certificates


def build_graph(matrix):
    upper = np.triu(matrix, 1).astype(float)
    return sparse.csr_array(upper + upper.T)


def verify_certificates(name, certify, partitions, pair_costs, instances=300):
    """Certify the best and the second-best clustering of random instances, against enumeration."""
    together = partitions[:, :, None] == partitions[:, None]
    proved_count = invalid_count = 0
    for seed in range(instances):
        rng, shape = np.random.default_rng(seed), together.shape[1:]
        kinds = rng.integers(-2, 3, shape), rng.normal(size=shape), rng.standard_cauchy(shape)
        upper = np.triu(kinds[seed % 3], 1) * 2.0 ** rng.integers(-30, 30)
        energies = pair_costs(upper, together).sum(axis=(1, 2))
        best, second = np.argsort(energies)[:2]
        for index in (best, second):
            result = certify(build_graph(upper), partitions[index])
            proved_count += result.optimal and index == best
            invalid_count += bool(
                result.lower_bound > energies[best] + 1e-14 * abs(upper).sum()
                or (result.optimal and energies[index] > energies[best])
                or (result.unique and energies[index] >= energies[second])
            )
    print(f"| {name} | {instances} | {proved_count} | {invalid_count} |")


def main():
    print("| Certificate, 8 items | Instances | Optima proved | Wrong claims |\n|---|---|---|---|")
    partitions = enumerate_partitions(8)
    verify_certificates(
        "max-cut",
        lambda graph, labels: certificates.certify_cut(graph, labels, random_seed=0),
        partitions[partitions.max(axis=1) < 2],
        lambda weights, together: weights * together,
    )
    verify_certificates(
        "correlation",
        certificates.certify_correlation,
        partitions,
        lambda weights, together: abs(weights) * (together != (weights > 0)),
    )

    print("\n| Task | Result | Seconds |\n|---|---|---|")
    rng = np.random.default_rng(0)
    for n, k, p in [(100, 2, 0.2), (100, 3, 0.2), (100, 4, 0.2), (100, 2, 0.4), (300, 3, 0.2)]:
        truth = np.arange(n) % k
        graph = build_graph((truth[:, None] == truth) ^ (rng.random((n, n)) < p))
        result, seconds = time_call(certificates.mathieu_schudy, graph, random_seed=0)
        missed = round(n * compute_partition_distance(result.labels.to_numpy(), truth))
        task = f"`mathieu_schudy`, n = {n}, k = {k}, p = {p}"
        print(f"| {task} | {missed} items misplaced, gap {result.gap:g} | {seconds:.2f} |")

    side = np.arange(1000) % 2
    stable = build_graph(rng.uniform(1, 2, (1000, 1000)) * np.where(side[:, None] == side, 1, 3))
    noise = nx.gnm_random_graph(1000, 5000, seed=0)
    for name, graph in [("planted", stable), ("random", noise)]:
        for solve in (certificates.greedy_cut, certificates.spectral_cut):
            result, seconds = time_call(solve, graph, random_seed=0)
            task = f"`{solve.__name__}`, {name}, n = 1,000"
            print(f"| {task} | gap {result.gap:g} | {seconds:.2f} |")
    result, seconds = time_call(certificates.cut_stability, stable, side)
    print(f"| `cut_stability`, planted, n = 1,000 | {result.stability} | {seconds:.2f} |")


if __name__ == "__main__":
    main()
