"""dwave-samplers baseline for the max-cut benchmarks."""

import numpy as np
from scipy import sparse


def build_spin_model(graph, sign):
    import dimod

    edges = sparse.triu(graph.adjacency, format="coo")
    pairs = edges.row, edges.col, sign * edges.data
    return dimod.BQM.from_numpy_vectors(np.zeros(len(graph.items)), pairs, 0, "SPIN")


def measure_median_time(spins, target_energy, sweeps, timeout):
    """Return the median over 10 seeds of the restart time needed to reach `target_energy`."""
    from dwave.samplers import SimulatedAnnealingSampler

    times, sampler = [], SimulatedAnnealingSampler()
    for seed in range(10):
        elapsed, rng = 0.0, np.random.default_rng(seed)
        while elapsed < timeout:
            reads, state = max(10_000 // sweeps, 1), int(rng.integers(2**31))
            result = sampler.sample(spins, num_sweeps=sweeps, num_reads=reads, seed=state)
            hits = result.record.energy <= target_energy
            # The sampler's timer excludes setup; reads after the first hit are not counted.
            used = hits.argmax() + 1 if hits.any() else reads
            elapsed += result.info["timing"]["sampling_ns"] / 1e9 * used / reads
            if hits.any():
                break
        else:
            elapsed = np.inf
        times.append(elapsed)
        if np.isinf(times).sum() == 5:
            return np.inf
    return np.median(times)


def time_dwave(graph, cut):
    """Return the time to reach `cut` with the best of six sweep counts, and that count."""
    best, spins, target_energy = (
        (np.inf, 0),
        build_spin_model(graph, 1),
        graph.adjacency.sum() / 2 - 2 * cut,
    )
    for sweeps in (3000, 10_000, 30_000, 1000, 300, 100_000):
        best = min(
            best, (measure_median_time(spins, target_energy, sweeps, min(2 * best[0], 4)), sweeps)
        )
    return best
