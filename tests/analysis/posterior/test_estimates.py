import numpy as np
import pytest
import xarray as xr
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score, rand_score

import clusterable as cl
from clusterable.inference.runtime.versions import from_groups
from clusterable.models.partitions import enumerate_partitions

LOSSES = {
    "vi": lambda a, b: (
        entropy(np.bincount(a)) + entropy(np.bincount(b)) - 2 * mutual_info_score(a, b)
    ),
    "binder": lambda a, b: 1 - rand_score(a, b),
}


def make_idata(rows):
    labels = (("chain", "draw", "item"), np.array([rows], np.int8))
    return from_groups({"posterior": xr.Dataset({"z": labels}, {"item": list("abcde")})})


ROWS = [
    [0, 0, 1, 1, 2],
    [0, 0, 0, 1, 1],
    [0, 1, 2, 2, 2],
    [0, 0, 1, 2, 2],
    [0, 1, 1, 2, 2],
    [0, 0, 0, 0, 0],
    [0, 0, 1, 2, 3],
]


@pytest.mark.parametrize("loss", LOSSES)
def test_point_estimate_minimizes_expected_loss(loss):
    def compute_mean_loss(labels):
        return np.mean([LOSSES[loss](labels, row) for row in ROWS])

    labels = cl.point_estimate(make_idata(ROWS), loss)
    assert list(labels.index) == list("abcde")
    assert compute_mean_loss(labels.to_numpy()) == pytest.approx(
        min(map(compute_mean_loss, enumerate_partitions(5)))
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_credible_ball_has_minimal_radius(loss):
    ball = cl.credible_ball(make_idata(ROWS), 0.7, loss)
    distances = np.array([LOSSES[loss](ball.centre.to_numpy(), row) for row in ROWS])
    assert ball.radius == pytest.approx(np.sort(distances)[4])
    assert LOSSES[loss](ball.centre, ball.farthest) == pytest.approx(ball.radius)
    inside = [
        max(row) + 1
        for row, distance in zip(ROWS, distances, strict=True)
        if distance < ball.radius + 1e-9
    ]
    assert (ball.coarsest.nunique(), ball.finest.nunique()) == (min(inside), max(inside))


def test_posterior_k():
    assert cl.posterior_k(make_idata(ROWS)).to_dict() == {1: 1 / 7, 2: 1 / 7, 3: 4 / 7, 4: 1 / 7}


def test_estimates_reject_invalid_options():
    with pytest.raises(cl.InputError, match="loss must be"):
        cl.point_estimate(make_idata(ROWS), "rand")
    with pytest.raises(cl.InputError, match="probability must be"):
        cl.credible_ball(make_idata(ROWS), 95)
