"""Accuracy and cost of clustering with known labels.

    python benchmarks/prior_information.py [SECTION ...] [--graph FILE --truth ATTRIBUTE]

Sections: cost, cavity, peers, suggest, colouring. Without any, only `cost` runs.
`--graph` adds a graph file with known groups to `suggest`.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from common import measure_min_time
from networkx.algorithms.node_classification import harmonic_function
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelSpreading

import clusterable as cl
from clusterable.inference.mcmc.marginals import find_consensus
from clusterable.models.pymc.target import get_target
from clusterable.theory.physics.colouring import propagate_colors

sample = partial(cl.sample, progressbar=False)


def print_header(*columns: str) -> None:
    print("\n| " + " | ".join(columns) + " |\n|" + "---|" * len(columns))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |")


def compute_error(labels: pd.Series, truth: pd.Series, known: pd.Series) -> float:
    return float((labels != truth).drop(known.index).mean())


def get_modal_labels(model: object, idata: object) -> pd.Series:
    space, draws = get_target(model).energy.space, idata.posterior["z"].to_numpy()
    return space.named(find_consensus(draws.reshape(-1, space.n), len(space.names)))


def measure_cost() -> None:
    print_header("Threshold at gamma = 1", "Seconds")
    for rho, inside, across in [(0, 1, 1), (0, 1, 2), (0.0005, 1, 2), (0.05, 2, 1), (0, 1, 2**0.5)]:
        call = partial(cl.cavity.threshold, 1, rho, inside, across)
        print_row(f"rho = {rho}, J = {inside}, K = {across:.3g}", measure_min_time(call))
    print_header("Model, n = 10,000", "Known", "ns per item, sweep and replica")
    for build in (cl.models.ising, cl.models.bisection):
        for rho in (0, 0.001, 0.05, 0.5):
            graph, known = cl.simulate.bisection(10_000, 4, 1, rho, random_seed=0)
            options = {"tune": 0, "sweeps": 250, "chains": 32, "betas": [0.5], "cores": 1}
            call = partial(sample, build(graph, known=known), 4, **options)
            print_row(
                build.__name__, f"{rho:.1%}", measure_min_time(call) * 1e9 / (10_000 * 1000 * 32)
            )


def compare_with_cavity(n: int = 4000, graphs: int = 4) -> None:
    print_header(
        "alpha", "rho", "Theory", "Bisection", "Standard error", "Difference", "Minimum cut"
    )
    for rho in (0, 0.05, 0.2):
        for alpha in (2, 3, 4, 5):
            results, unbalanced = [], []
            for seed in range(graphs):
                graph, known = cl.simulate.bisection(n, alpha, 1, rho, random_seed=seed)
                model = cl.models.bisection(graph, known=known)
                best = cl.optimize(model, seconds=2, cores=1, random_seed=seed)
                results.append(1 - 2 * compute_error(best.labels, graph.truth, known))
                if rho:
                    cut = cl.minimum_cut(graph, known)
                    unbalanced.append(1 - 2 * compute_error(cut.labels, graph.truth, known))
            mean = float(np.mean(results if rho else np.abs(results)))
            standard_error = float(
                np.std(results if rho else np.abs(results), ddof=1) / graphs**0.5
            )
            theory, cut = abs(cl.cavity.solve(alpha, 1, rho).m), np.mean(unbalanced) if rho else ""
            print_row(alpha, f"{rho:g}", theory, mean, standard_error, mean - theory, cut)


def run_label_spreading(graph: cl.Graph, known: pd.Series, alpha: float) -> pd.Series:
    spreading = LabelSpreading(lambda *_: graph.adjacency, alpha=alpha, max_iter=2000)
    targets = known.reindex(graph.items, fill_value=-1)
    return pd.Series(spreading.fit(np.zeros((len(targets), 1)), targets).transduction_)


def compare_with_peers(n: int = 3000, graphs: int = 5) -> None:
    names = ["harmonic function", "label spreading", "label spreading, best alpha"]
    print_header("k, degree, c_out/c_in", "Error", "With c_in, c_out given", *names)
    for k, degree, ratio in [(2, 3, 0.15), (2, 3, 0.3), (2, 8, 0.4), (4, 6, 0.15)]:
        c_in = k * degree / (1 + (k - 1) * ratio)
        errors = []
        for seed in range(graphs):
            graph = cl.simulate.planted_partition(n, k, c_in, ratio * c_in, random_seed=seed)
            known = graph.truth.sample(frac=0.05, random_state=seed)
            network = nx.from_scipy_sparse_array(graph.adjacency)
            nx.set_node_attributes(network, known.to_dict(), "label")
            results = []
            for given in ({}, {"c_in": c_in, "c_out": ratio * c_in}):
                model = cl.models.planted_partition(graph, k, known=known, **given)
                idata = sample(model, 100, tune=200, chains=2, random_seed=seed)
                results.append(get_modal_labels(model, idata))
            results.append(pd.Series(harmonic_function(network)))
            results += [
                run_label_spreading(graph, known, alpha) for alpha in (0.2, 0.8, 0.9, 0.95, 0.99)
            ]
            errors.append([compute_error(labels, graph.truth, known) for labels in results])
        inferred, given, harmonic, *spreading = np.mean(errors, axis=0)
        others = [harmonic, spreading[0], min(spreading)]
        cells = [f"{other:.3f} (ratio {inferred / other:.2f})" for other in others]
        print_row(f"{k}, {degree}, {ratio}", inferred, given, *cells)


def compute_learning_curve(
    build: Callable[..., object],
    truth: pd.Series,
    batch: int,
    rounds: int,
    use_suggest: bool,
    seed: int,
) -> list[float]:
    """The error on the unlabelled items after each batch, from one random label per group."""
    shuffled = truth.sample(frac=1, random_state=seed)
    known, errors = shuffled.drop_duplicates(), []
    for _ in range(rounds + 1):
        model = build(known=known)
        idata = sample(model, 125, tune=100, chains=2, sweeps=2, random_seed=seed)
        errors.append(compute_error(get_modal_labels(model, idata), truth, known))
        queries = (
            cl.suggest(idata, batch) if use_suggest else shuffled.index.drop(known.index)[:batch]
        )
        known = pd.concat([known, truth[queries]])
    return errors


def evaluate_suggestions(
    file: str | None = None, attribute: str | None = None, seeds: int = 20
) -> None:
    def make_planted_case(seed: int) -> tuple[Callable[..., object], pd.Series, int]:
        graph = cl.simulate.planted_partition(600, 2, 5.2, 0.8, random_seed=seed)
        return partial(cl.models.planted_partition, graph, 2, c_in=5.2, c_out=0.8), graph.truth, 15

    def load_cancer_case(seed: int) -> tuple[Callable[..., object], pd.Series, int]:
        table, truth = load_breast_cancer(return_X_y=True, as_frame=True)
        return partial(cl.models.kmeans, scale(table), 2, beta=0.1), truth, 10

    def load_file_case(seed: int) -> tuple[Callable[..., object], pd.Series, int]:
        graph = cl.read(file, truth=attribute)
        build = partial(cl.models.modularity, graph, graph.truth.nunique(), beta=1.5)
        return build, graph.truth, max(len(graph.items) // 60, 2)

    rounds = 6
    print_header("Data", "Batch", "Choice", *(f"{number} batches" for number in range(rounds + 1)))
    cases = (
        {Path(file).stem: load_file_case}
        if file
        else {"planted": make_planted_case, "breast cancer": load_cancer_case}
    )
    for name, case in cases.items():
        active_errors, random_errors = (
            np.array(
                [
                    compute_learning_curve(*case(seed), rounds, use_suggest, seed)
                    for seed in range(seeds)
                ]
            )
            for use_suggest in (True, False)
        )
        print_row(name, case(0)[2], "suggested", *active_errors.mean(axis=0))
        print_row("", "", "random", *random_errors.mean(axis=0))
        print_row(
            "",
            "",
            "standard error of the gap",
            *(active_errors - random_errors).std(axis=0, ddof=1) / seeds**0.5,
        )


def evaluate_coloring(graphs: int = 200) -> None:
    print_header("bias", "Balanced start", "Independent colours")
    rng = np.random.default_rng(0)
    for bias in (1e-3, 1e-7):
        proper = []
        for _ in range(graphs):
            graph = cl.physics.planted_colouring(300, 10, random_seed=rng)
            starts = rng.permutation(300) % 3, rng.integers(3, size=300)
            proper.append([not propagate_colors(graph.adjacency, s, 40, bias)[1] for s in starts])
        print_row(f"{bias:g}", *(f"{fraction:.0%}" for fraction in np.mean(proper, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=["cost"])
    parser.add_argument("--graph")
    parser.add_argument("--truth")
    arguments = parser.parse_args()
    sections = {
        "cost": measure_cost,
        "cavity": compare_with_cavity,
        "peers": compare_with_peers,
        "colouring": evaluate_coloring,
    }
    sections["suggest"] = partial(evaluate_suggestions, arguments.graph, arguments.truth)
    for section in arguments.sections:
        sections[section]()
