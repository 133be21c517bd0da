import cvxpy
import numpy as np
import pytest

import clusterable as cl

rng = np.random.default_rng(0)
angles = np.arange(7) * 2 * np.pi / 7
CLUSTERS = {
    "plane": rng.normal(size=(30, 2)),
    "many columns": rng.normal(size=(8, 20)),
    "circle": np.column_stack([np.cos(angles), np.sin(angles)]),
    "median on an item": np.array([[0, 0], [1, 0.1], [-1, 0.2]]),
    "mean on another item": np.array([[0, 0], [1, 0], [1, 0.1], [1, -0.1], [-3, 0]]),
    "repeats": np.array([[0, 0], [0, 0], [0, 0], [4, 1], [2, 5.0]]),
    "nearly a line": np.column_stack([np.arange(6.0), 1e-4 * rng.normal(size=6)]),
}


@pytest.mark.parametrize("name", CLUSTERS)
def test_centers_match_convex_solver(name):
    points = CLUSTERS[name]
    center = cvxpy.Variable((1, points.shape[1]))
    distances = cvxpy.norm(points - np.ones((len(points), 1)) @ center, axis=1)
    for build, aggregate in (
        (cl.models.continuous_kmedian, cvxpy.sum),
        (cl.models.continuous_kcenter, cvxpy.max),
    ):
        expected = cvxpy.Problem(cvxpy.Minimize(aggregate(distances))).solve(cvxpy.CLARABEL)
        actual = cl.energy(build(1e6 + 1e3 * points, 1), np.zeros(len(points), int))
        assert actual == pytest.approx(1e3 * expected, rel=1e-7)


def test_optimal_centers_need_not_be_items():
    line = np.array([[0.0], [1], [2], [3], [4], [7], [10]])
    assert cl.optimize(cl.models.continuous_kcenter(line, 2), random_seed=0).energy == 2
