import numpy as np
import pytest
from scipy import stats

from clusterable.errors import InputError
from clusterable.theory import cavity


def make_approx(value):
    return pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize(
    ("alpha", "rho", "m", "q"),
    [(4, 0, 0.64195, 0.86601), (4, 0.2, 0.73208, 0.89118), (3, 0.05, 0.22598, 0.77143)],
)
def test_unweighted_reference_values(alpha, rho, m, q):
    solution = cavity.solve(alpha, 1, rho)
    assert (solution.m, solution.q) == make_approx((m, q))


@pytest.mark.parametrize(
    ("gamma", "alpha"), [(0, 1), (0.5, 2.41916), (1, 3.41029), (2, 5.11875), (4, 8.13640)]
)
def test_unsupervised_thresholds(gamma, alpha):
    assert cavity.threshold(gamma) == make_approx(alpha)
    assert cavity.solve(alpha - 0.001, gamma).m == make_approx(0)
    assert 0.001 < cavity.solve(alpha + 0.001, gamma).m < 0.05


def test_threshold_at_large_degree():
    alpha = cavity.threshold(1000)
    assert alpha - 1000 == pytest.approx(np.sqrt(np.pi * (alpha + 1000) / 2), rel=0.01)


def test_any_supervision_removes_the_transition():
    assert cavity.solve(cavity.threshold(1), 1).q == make_approx(0.77409)
    assert cavity.threshold(1, rho=0.001) == make_approx(1)
    assert cavity.solve(2, 1, 0.05).m == make_approx(0.04888)


@pytest.mark.parametrize(
    ("rho", "threshold_low_j", "q", "m_at_balance", "threshold_high_j"),
    [
        (1, 1.80269, 0.82698, 0.06071, 0.61411),
        (0.3, 1.65016, 0.76445, 0.04078, 0.64364),
        (0.1, 1.56797, 0.72936, 0.01908, 0.65891),
        (0.05, 1.54158, 0.71738, 0.01053, 0.66463),
        (0.005, 1.51461, 0.70460, 0.00116, 0.67134),
        (0.0005, 1.51170, 0.70319, 0.00012, 0.67213),
        (1e-7, 1.51137, 0.70303, 0, 0.67222),
        (0, 4.91227, 0.83726, 0, 2.39228),
    ],
)
def test_weighted_reference_values(rho, threshold_low_j, q, m_at_balance, threshold_high_j):
    alpha = cavity.threshold(1, rho, J=1, K=2)
    assert alpha == make_approx(threshold_low_j)
    assert cavity.solve(alpha, 1, rho, J=1, K=2).q == make_approx(q)
    assert cavity.solve(2, 1, rho, J=1, K=2).m == make_approx(m_at_balance)
    assert cavity.threshold(1, rho, J=2, K=1) == make_approx(threshold_high_j)


@pytest.mark.parametrize(
    ("alpha", "gamma", "rho"), [(1, 9, 0.1), (0, 300, 0.05), (60, 50, 0.01), (0.4, 0.3, 0.3)]
)
def test_equal_weights_give_skellam_field(alpha, gamma, rho):
    solution = cavity.solve(alpha, gamma, rho, J=0.3, K=0.3)
    rate_sum = (alpha + gamma) * (rho + (1 - rho) * solution.q)
    rate_difference = (alpha - gamma) * (rho + (1 - rho) * solution.m)
    field = stats.skellam((rate_sum + rate_difference) / 2, (rate_sum - rate_difference) / 2)
    assert solution.m == make_approx(field.sf(0) - field.cdf(-1))
    assert solution.q == make_approx(1 - field.pmf(0))


@pytest.mark.parametrize(
    "ensemble", [(4, 1, 0.1, 0.1, 0.3), (4, 1, 0.1, 1, np.sqrt(2)), (1, 8, 0.05, 1, 1)]
)
def test_population_dynamics_agrees_with_the_grid(ensemble):
    grid = cavity.solve(*ensemble)
    sampled = cavity.population_dynamics(*ensemble, size=20_000, sweeps=60, random_seed=0)
    assert (sampled.m, sampled.q) == pytest.approx((grid.m, grid.q), abs=0.01)


def test_population_dynamics_accepts_weight_distributions():
    # With rho = 1 and exponential weights, the within-group fraction of weight is beta-distributed.
    weight = stats.expon()
    result = cavity.population_dynamics(3, 1, 1, weight, weight, sweeps=8, random_seed=0)
    inside, across = np.meshgrid(np.arange(30), np.arange(30))
    mean_sign = np.nan_to_num(2 * stats.beta.sf(0.5, inside, across) - 1)
    mean_sign += ((across == 0) & (inside > 0)) * 1.0 - ((inside == 0) & (across > 0))
    probabilities = stats.poisson.pmf(inside, 3) * stats.poisson.pmf(across, 1)
    assert (result.m, result.q) == pytest.approx(
        ((probabilities * mean_sign).sum(), 1 - np.exp(-4)), abs=0.006
    )


def test_labels_needed_inverts_solve():
    assert cavity.labels_needed(cavity.solve(3, 1, 0.13).error, 3, 1) == make_approx(0.13)
    assert cavity.labels_needed(0.2, 4, 1) == 0
    assert cavity.labels_needed(0.01, 3, 1) == np.inf


def test_phase_diagram_has_a_dimension_per_sequence():
    diagram = cavity.phase_diagram([2, 3, 4], 1, rho=[0, 0.2], K=[1])
    assert diagram.m.dims == ("alpha", "rho", "K")
    assert diagram.m.sel(alpha=4, rho=0.2).item() == make_approx(0.73208)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((-1, 1), "alpha"),
        ((1, np.nan), "gamma"),
        ((1, 1, 1.5), "rho"),
        ((1, 1, 0, 0), "J must"),
        ((1e6, 1), "at most"),
        ((900, 800, 0, 1, np.pi), "population_dynamics"),
        ((4, 1, 0, 1, stats.expon()), "population_dynamics"),
    ],
)
def test_solve_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        cavity.solve(*arguments)
