"""Time every public function on a small and a large input, on one core, slowest first.

    python benchmarks/functions.py [NAME ...]

The large inputs are difficult cases: 3,000 points with 500 columns in 50 clusters, and a weighted
graph of 10,000 nodes with hubs in 50 groups. Methods with a size limit get inputs near it.
`models.py` times the models themselves.
"""

import sys
import tempfile
import warnings
from functools import cached_property
from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
from common import QUIET, time_call
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_limits

import clusterable as cl
from clusterable import cavity, certificates, criteria, physics

SEEDED = {"cores": 1, "random_seed": 0}


class Inputs:
    def __init__(self, large, directory):
        self.large, self.directory, rng = large, Path(directory), np.random.default_rng(0)
        n, d, self.k, self.nodes = (3000, 500, 50, 10_000) if large else (150, 4, 3, 150)
        self.points, self.labels = make_blobs(n, d, centers=self.k, random_state=0)
        affinity = 2 + 12 * self.k * np.eye(self.k)
        degrees, sizes = np.minimum(1 + rng.pareto(2, self.nodes), 20), np.ones(self.k) / self.k
        unweighted = cl.simulate.sbm(self.nodes, affinity, sizes, degrees=degrees, random_seed=0)
        upper = sparse.triu(unweighted.adjacency, format="csr")
        upper.data = rng.lognormal(0, 0.5, upper.nnz)
        self.graph, self.groups = cl.as_data(upper + upper.T), unweighted.truth.to_numpy()
        self.modularity = cl.models.modularity(self.graph, self.k, beta=2)
        self.blocks = cl.models.sbm(unweighted, 2, affinity=[[20, 8], [8, 20]], sizes=[0.5, 0.5])
        self.cut = cl.simulate.planted_partition(
            self.select_size(30, 1000), 2, 2, 24, random_seed=0
        )
        self.signed = cl.simulate.noisy_correlation(
            self.select_size(20, 100), 3, 0.1, random_seed=0
        )
        self.tiny_points, self.tiny_labels = make_blobs(
            self.select_size(7, 10), 3, centers=2, random_state=0
        )
        self.tiny_model = cl.models.kmeans(self.tiny_points, 2)
        self.clusterer = KMeans(self.k, random_state=0)
        pd.DataFrame(self.points).add_prefix("x").to_csv(self.directory / "points.csv", index=False)

    def select_size(self, small, large):
        return large if self.large else small

    @cached_property
    def draws(self):
        return cl.sample(self.modularity, 100, tune=100, **QUIET)

    @cached_property
    def report(self):
        return cl.assess(self.points, self.k, **SEEDED)

    @cached_property
    def mixture_draws(self):
        return cl.sample(cl.models.mixture(self.points[:, :20], None), **QUIET)

    @cached_property
    def distances(self):
        return cl.distances(self.points)


def save_and_load(x):
    x.report.save(x.directory / "report.nc")
    return cl.load(x.directory / "report.nc")


def make_factor_chain(n):
    return [((i, i + 1), np.array([[2.0, 1], [1, 2]])) for i in range(n)]


CALLS = {
    "read": lambda x: cl.read(x.directory / "points.csv"),
    "as_data": lambda x: cl.as_data(pd.DataFrame(x.points)),
    "example": lambda x: cl.example("wine"),
    "distances": lambda x: cl.distances(x.points, "manhattan"),
    "kernel_matrix": lambda x: cl.kernel_matrix(x.points, "geodesic"),
    "classical_scaling": lambda x: cl.classical_scaling(x.distances, 10),
    "assess, points": lambda x: cl.assess(x.points, **SEEDED),
    "assess, graph": lambda x: cl.assess(x.graph, **SEEDED),
    "assess, labels": lambda x: cl.assess(x.graph, labels=x.groups, **SEEDED),
    "compare": lambda x: cl.compare(x.points, x.k, **SEEDED),
    "Report.save and load": save_and_load,
    "Report.to_html": lambda x: x.report.to_html(x.directory / "report.html"),
    "plots.overview": lambda x: plt.close(cl.plots.overview(x.report)),
    "plots.profiles": lambda x: plt.close(cl.plots.profiles(x.report).figure),
    "plots.tree": lambda x: plt.close(cl.plots.tree(x.report).figure),
    "Report.predict": lambda x: x.report.predict(x.points),
    "Report.annotate": lambda x: x.report.annotate(pd.DataFrame(x.points)),
    "sample, mixture": lambda x: cl.sample(cl.models.mixture(x.points[:, :20], None), **QUIET),
    "posterior_k": lambda x: cl.posterior_k(x.mixture_draws),
    "point_estimate": lambda x: cl.point_estimate(x.mixture_draws),
    "credible_ball": lambda x: cl.credible_ball(x.mixture_draws),
    "sample": lambda x: cl.sample(x.modularity, 100, tune=100, **QUIET),
    "optimize": lambda x: cl.optimize(x.modularity, **SEEDED),
    "energy": lambda x: cl.energy(x.modularity, x.groups),
    "exact": lambda x: cl.exact(x.tiny_model),
    "diagnose": lambda x: cl.diagnose(x.draws),
    "coherence": lambda x: cl.coherence(x.draws),
    "overlap": lambda x: cl.overlap(x.draws, x.groups),
    "item_overlap": lambda x: cl.item_overlap(x.draws),
    "replica_overlap": lambda x: cl.replica_overlap(x.draws),
    "align": lambda x: cl.align(x.draws, x.modularity),
    "suggest": lambda x: cl.suggest(x.draws),
    "thermodynamics": lambda x: cl.thermodynamics(cl.models.max_cut(x.cut), **QUIET),
    "beta_for": lambda x: cl.beta_for(cl.models.max_cut(x.cut), 1.5, **QUIET),
    "learn_sbm": lambda x: cl.learn_sbm(x.graph, **SEEDED),
    "belief_propagation": lambda x: cl.belief_propagation(x.modularity, random_seed=0),
    "graph_predictive": lambda x: cl.graph_predictive(x.blocks, random_seed=0),
    "phase_diagram": lambda x: cl.phase_diagram(3, 6, [0.1, 0.3, 0.5], n=x.nodes, **SEEDED),
    "minimum_cut": lambda x: cl.minimum_cut(x.graph, {i: i % 2 for i in range(x.nodes // 20)}),
    "simulate.sbm": lambda x: cl.simulate.planted_partition(10 * x.nodes, x.k, 90, 2),
    "simulate.bisection": lambda x: cl.simulate.bisection(10 * x.nodes, 4, 1, 0.1),
    "simulate.gaussian_mixture": lambda x: cl.simulate.gaussian_mixture(x.nodes, x.points[: x.k]),
    "simulate.semi_random": lambda x: cl.simulate.semi_random_correlation(x.nodes // 5, 3, 0.1),
    "cavity.solve": lambda x: cavity.solve(x.select_size(4, 400), x.select_size(1, 300), 0.1, 2, 3),
    "cavity.threshold": lambda x: cavity.threshold(x.select_size(1, 300), 0.1, 2, 3),
    "cavity.labels_needed": lambda x: cavity.labels_needed(
        0.2, x.select_size(4, 40), x.select_size(1, 25)
    ),
    "cavity.phase_diagram": lambda x: cavity.phase_diagram(
        np.linspace(1, 6, x.select_size(5, 500)), 1
    ),
    "cavity.population_dynamics": lambda x: cavity.population_dynamics(
        x.select_size(4, 40), 1, 0.1, 0.7
    ),
    "physics.glauber": lambda x: physics.glauber(x.graph, 0.1),
    "physics.bpcol": lambda x: physics.bpcol(physics.planted_colouring(x.nodes // 3 * 3, 10)),
    "physics.hard_core_occupation": lambda x: physics.hard_core_occupation(
        nx.cycle_graph(x.nodes), depth=20
    ),
    "physics.sum_product": lambda x: physics.sum_product(make_factor_chain(x.nodes // 10)),
    "physics.tree_reconstruction": lambda x: physics.tree_reconstruction(
        3, 0.1, x.select_size(3, 30)
    ),
    "criteria.indices": lambda x: criteria.indices(x.points, x.labels),
    "criteria.clusterability": lambda x: criteria.clusterability(x.points, x.k, random_seed=0),
    "criteria.stability": lambda x: criteria.stability(x.points, x.clusterer),
    "criteria.convergence": lambda x: criteria.convergence(x.points, x.clusterer),
    "criteria.generalisation": lambda x: criteria.generalisation(x.points, x.clusterer),
    "criteria.significance": lambda x: criteria.significance(x.points, x.clusterer),
    "criteria.knee": lambda x: criteria.knee(x.points, x.clusterer),
    "certificates.certify": lambda x: certificates.certify(
        cl.models.correlation(x.signed), x.signed.truth
    ),
    "certificates.certify_cut": lambda x: certificates.certify_cut(x.cut, x.cut.truth),
    "certificates.cut_stability": lambda x: certificates.cut_stability(x.cut, x.cut.truth),
    "certificates.greedy_cut": lambda x: certificates.greedy_cut(x.cut),
    "certificates.spectral_cut": lambda x: certificates.spectral_cut(x.cut),
    "certificates.mathieu_schudy": lambda x: certificates.mathieu_schudy(x.signed),
    "certificates.alpha_gamma": lambda x: certificates.alpha_gamma(x.points, x.labels),
    "certificates.alpha_gamma_clusters": lambda x: certificates.alpha_gamma_clusters(
        x.points[:500], 0.01, 3.1
    ),
    "certificates.balcan_blum_gupta": lambda x: certificates.balcan_blum_gupta(
        x.points[:1500], x.k, factor=2, error=0.001
    ),
    "certificates.approximation_stability": lambda x: certificates.approximation_stability(
        x.tiny_model, 1.2
    ),
    "certificates.rival_factor": lambda x: certificates.rival_factor(x.tiny_model, 0.2),
    "certificates.robustness": lambda x: certificates.robustness(x.tiny_model, x.tiny_labels),
}


def measure_seconds(call, inputs):
    try:
        return time_call(call, inputs)[1]
    except cl.InputError as error:
        print(error, file=sys.stderr)
        return np.nan


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with (
        tempfile.TemporaryDirectory() as small_directory,
        tempfile.TemporaryDirectory() as large_directory,
    ):
        small, large, rows = Inputs(False, small_directory), Inputs(True, large_directory), {}
        with threadpool_limits(1):
            for inputs in small, large:  # fill the cached properties outside the timed calls
                inputs.draws, inputs.mixture_draws, inputs.report, inputs.distances  # noqa: B018
            for name in sys.argv[1:] or CALLS:
                measure_seconds(CALLS[name], small)  # compiles
                rows[name] = (
                    measure_seconds(CALLS[name], small),
                    measure_seconds(CALLS[name], large),
                )
                print(name, *np.round(rows[name], 3), file=sys.stderr)
    table = pd.DataFrame(rows, ["small (s)", "large (s)"]).T
    print(table.sort_values("large (s)", ascending=False).round(3).to_string(na_rep="refused"))
