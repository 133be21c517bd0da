"""Each route's error and time against enumeration, on ten seeded instances of ten items."""

import numpy as np
from common import time_call
from scipy import sparse

import clusterable as cl
from clusterable.analysis.routes import compute_route_coherence

N, SEEDS = 10, range(10)
TRUTH = np.arange(N) % 2
PAIRS = np.triu_indices(N, 1)


def build_graph(matrix):
    upper = np.triu(matrix, 1).astype(float)
    return sparse.csr_array(upper + upper.T)


def build_correlation(rng, beta):
    flipped = rng.random((N, N)) < 0.15
    return cl.models.correlation(build_graph((TRUTH[:, None] == TRUTH) ^ flipped), beta=beta)


def build_max_cut(rng, beta):
    probability = np.where(TRUTH[:, None] == TRUTH, 0.15, 0.6)
    return cl.models.max_cut(build_graph(rng.random((N, N)) < probability), beta=beta)


def build_kmeans(rng, beta):
    points = rng.normal(size=(N, 3)) + np.outer(TRUTH, [4, 0, 0])
    return cl.models.kmeans(points, 2, beta=beta)


def compute_coherence(model, method, seed):
    if method == "exact":
        return cl.exact(model).coherence
    if method == "default":
        return cl.coherence(cl.sample(model, cores=1, random_seed=seed, progressbar=False))
    return compute_route_coherence(model, method, random_seed=seed)


def evaluate_method(models, truths, method):
    """The errors of all pairs, the number of refusals, and the median seconds."""
    errors, seconds = [], []
    for seed, model, truth in zip(SEEDS, models, truths, strict=True):
        try:
            matrix, elapsed = time_call(compute_coherence, model, method, seed)
        except cl.InputError:
            continue
        seconds.append(elapsed)
        errors.append(abs(np.asarray(matrix) - truth)[PAIRS])
    return np.array(errors), len(models) - len(errors), np.median(seconds)


def main():
    print("| Model | beta | Route | Mean error | Worst error | Refused | Seconds |")
    print("|---|---|---|---|---|---|---|")
    for build, betas, methods in [
        (build_correlation, (0.5, 2), ("pair_bp", "sdp")),
        (build_max_cut, (0.5, 2), ("sparsified_bp", "sdp")),
        (build_kmeans, (0.1, 0.5), ("cover", "scaling", "centres")),
    ]:
        for beta in betas:
            models = [build(np.random.default_rng(seed), beta) for seed in SEEDS]
            truths = [np.asarray(cl.exact(model).coherence) for model in models]
            for method in ("exact", "default", *methods):
                errors, refused, seconds = evaluate_method(models, truths, method)
                print(
                    f"| {build.__name__.removeprefix('build_')} | {beta} | {method} "
                    f"| {errors.mean():.3f} "
                    f"| {errors.max():.3f} | {refused} | {seconds:.3f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
