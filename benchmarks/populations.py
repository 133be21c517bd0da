"""Families of single populations: tables in which any solid cluster is a false alarm.

The verdict's rules were tuned on these. Those in `populations_held_out.py` only validate it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn import datasets

import clusterable as cl


@dataclass(frozen=True)
class Family:
    name: str
    draw: Callable
    columns: tuple[int, int]
    rows: tuple[int, int]
    curved: bool
    held_out: bool

    def sample(self, rng):
        """A table whose numbers of rows and columns are log-uniform in the family's ranges."""
        n, d = (round(np.exp(rng.uniform(*np.log(span)))) for span in (self.rows, self.columns))
        return self.draw(rng, n, d)


FAMILIES = []


def register_family(columns=(2, 30), rows=(25, 3000), curved=False, held_out=False):
    def add_family(draw):
        name = draw.__name__.removeprefix("draw_").replace("_", " ")
        FAMILIES.append(Family(name, draw, columns, rows, curved, held_out))
        return draw

    return add_family


def rotate_randomly(rng, values, d=None):
    d = max(d or 0, values.shape[1])
    return values @ np.linalg.qr(rng.normal(size=(d, values.shape[1])))[0].T


def draw_correlated(rng, n, d):
    """Standard normal columns that share a few factors."""
    loadings = rng.normal(size=(rng.integers(1, 4), d)) * rng.uniform(0, 1.5)
    values = rng.normal(size=(n, len(loadings))) @ loadings + rng.normal(size=(n, d))
    return values / np.sqrt(1 + np.sum(loadings**2, axis=0))


def embed_with_noise(rng, values, d, std):
    values = rotate_randomly(rng, values, d)
    return values + rng.normal(0, std, values.shape)


@register_family()
def draw_normal(rng, n, d):
    return draw_correlated(rng, n, d) * rng.lognormal(0, 1, d)


@register_family((2, 10))
def draw_uniform_box(rng, n, d):
    return rotate_randomly(rng, rng.random((n, d)) * rng.lognormal(0, 0.7, d))


@register_family((2, 10))
def draw_uniform_ball(rng, n, d):
    values = rng.normal(size=(n, d))
    return values / np.linalg.norm(values, axis=1, keepdims=True) * rng.random((n, 1)) ** (1 / d)


@register_family()
def draw_lognormal(rng, n, d):
    return np.exp(draw_correlated(rng, n, d) * rng.uniform(0.3, 1.2))


@register_family()
def draw_student(rng, n, d):
    dof = rng.choice([1, 2, 3, 5])
    return draw_correlated(rng, n, d) / np.sqrt(rng.chisquare(dof, (n, 1)) / dof)


@register_family()
def draw_gamma_margins(rng, n, d):
    return stats.gamma.ppf(stats.norm.cdf(draw_correlated(rng, n, d)), rng.uniform(0.7, 4, d))


@register_family((2, 10))
def draw_rotated_gamma(rng, n, d):
    return rotate_randomly(
        rng, rng.gamma(rng.uniform(1, 4), size=(n, d)) * rng.lognormal(0, 0.5, d)
    )


@register_family((100, 5000), (25, 300))
def draw_wide_noise(rng, n, d):
    return rng.normal(size=(n, d))


@register_family((50, 2000), (25, 600))
def draw_wide_autoregression(rng, n, d):
    values, coefficient = rng.normal(size=(n, d)), rng.uniform(0.5, 0.99)
    for column in range(1, d):
        values[:, column] += coefficient * values[:, column - 1]
    return values


@register_family((30, 1000), (25, 1000))
def draw_decaying_spectrum(rng, n, d):
    return rng.normal(size=(n, d)) * np.arange(1, d + 1) ** -rng.uniform(0.2, 1)


@register_family((2, 25))
def draw_ratings(rng, n, d):
    return np.clip(np.rint(3 + rng.normal(0, 0.5, d) + 1.2 * draw_correlated(rng, n, d)), 1, 5)


@register_family()
def draw_poisson(rng, n, d):
    return rng.poisson(rng.lognormal(0.5, 1, d), (n, d))


@register_family((3, 40))
def draw_binary(rng, n, d):
    return (draw_correlated(rng, n, d) > rng.normal(0, 0.6, d)) * 1


@register_family((2, 12))
def draw_zero_inflated_amounts(rng, n, d):
    return rng.lognormal(0, rng.uniform(0.3, 1), (n, d)) * (
        rng.random((n, d)) > rng.uniform(0.1, 0.6)
    )


@register_family((2, 12))
def draw_zero_inflated_counts(rng, n, d):
    return rng.poisson(rng.uniform(2, 12, d), (n, d)) * (rng.random((n, d)) > rng.uniform(0.1, 0.6))


@register_family((3, 20))
def draw_dirichlet(rng, n, d):
    return rng.dirichlet(rng.uniform(1, 5, d), n)


@register_family((3, 8))
def draw_small_total_proportions(rng, n, d):
    totals = rng.negative_binomial(2, rng.uniform(0.05, 0.3), n) + 1
    return rng.multinomial(totals, rng.dirichlet(np.ones(d))) / totals[:, None]


@register_family((3, 20))
def draw_logistic_normal(rng, n, d):
    values = np.exp(0.7 * draw_correlated(rng, n, d) + rng.normal(size=d))
    return values / values.sum(axis=1, keepdims=True)


@register_family((50, 2000), (50, 1000))
def draw_counts_at_uneven_depth(rng, n, d):
    means = rng.lognormal(0, 0.6, (n, 1)) * rng.lognormal(-0.5, 1.2, d)
    return rng.poisson(means * rng.gamma(4, 1 / 4, (n, d)))


@register_family((2, 10), (50, 3000), curved=True)
def draw_ring(rng, n, d):
    angle = rng.uniform(0, 2 * np.pi, n)
    return embed_with_noise(rng, np.c_[np.cos(angle), np.sin(angle)], d, rng.uniform(0.01, 0.2))


@register_family((3, 10), (50, 3000), curved=True)
def draw_helix(rng, n, d):
    angle = rng.uniform(0, rng.uniform(4, 18), n)
    return embed_with_noise(
        rng, np.c_[np.cos(angle), np.sin(angle), angle / 5], d, rng.uniform(0.02, 0.1)
    )


@register_family((3, 3), (100, 5000), curved=True)
def draw_swiss_roll(rng, n, d):
    return datasets.make_swiss_roll(n, noise=rng.uniform(0, 0.5), random_state=rng.integers(999))[0]


@register_family((2, 6), curved=True)
def draw_banana(rng, n, d):
    values = rng.normal(size=(n, d))
    values[:, 1] = 0.4 * values[:, 1] + rng.uniform(0.3, 1) * values[:, 0] ** 2
    return values


@register_family((3, 3), (100, 5000), curved=True)
def draw_s_curve(rng, n, d):
    return datasets.make_s_curve(n, noise=rng.uniform(0, 0.1), random_state=rng.integers(999))[0]


@register_family((2, 8), (50, 800))
def draw_gower_distances(rng, n, d):
    table = np.c_[rng.normal(size=(n, d)), rng.random((n, d)) < rng.uniform(0.2, 0.5, d)]
    table /= np.maximum(np.ptp(table, axis=0), 1e-9)
    return cl.distances(cdist(table, table, "cityblock"), "precomputed")


@register_family((4, 20), (25, 800))
def draw_hamming_distances(rng, n, d):
    return cl.distances(rng.integers(rng.integers(2, 6), size=(n, d)), "hamming")


@register_family((2, 30), (25, 800))
def draw_cityblock_distances(rng, n, d):
    return cl.distances(draw_correlated(rng, n, d), "cityblock")


@register_family((2, 8), (50, 2000))
def draw_mixed_types(rng, n, d):
    table = pd.DataFrame(draw_correlated(rng, n, d)).add_prefix("x")
    for column in range(rng.integers(4, 8)):
        table[f"c{column}"] = rng.choice(list("abcd")[: rng.integers(2, 5)], n)
    return table


@register_family((3, 30))
def draw_missing_values(rng, n, d):
    return np.where(rng.random((n, d)) < rng.uniform(0.05, 0.3), np.nan, draw_correlated(rng, n, d))


@register_family((30, 400), (50, 1500))
def draw_unit_vectors(rng, n, d):
    values = draw_correlated(rng, n, d) + rng.normal(size=d)
    return values / np.linalg.norm(values, axis=1, keepdims=True)


@register_family((2, 12), (5000, 20_000))
def draw_many_rows(rng, n, d):
    return rng.choice([rng.normal, rng.uniform, rng.exponential])(size=(n, d))


@register_family((2, 8), curved=True)
def draw_funnel(rng, n, d):
    values = rng.normal(size=(n, d))
    values[:, 1:] *= np.exp(values[:, :1] / 2)
    return values


@register_family((2, 12))
def draw_rotated_laplace(rng, n, d):
    return rotate_randomly(rng, rng.laplace(size=(n, d)) * rng.lognormal(0, 0.5, d))


@register_family((2, 10))
def draw_rounded(rng, n, d):
    return np.round(draw_correlated(rng, n, d) * rng.uniform(0.7, 3, d)) / 10


@register_family((2, 10))
def draw_beta_margins(rng, n, d):
    return rng.beta(rng.uniform(1, 4, d), rng.uniform(1, 4, d), (n, d))


@register_family((2, 10))
def draw_censored(rng, n, d):
    return np.maximum(draw_correlated(rng, n, d), rng.uniform(-1.5, 0, d))


def as_categories(rng, values):
    """Discretize each column into two to five unordered, named levels."""
    cuts = (np.sort(rng.normal(0, 0.8, rng.integers(1, 5))) for _ in values.T)
    levels = (np.searchsorted(cut, column) for cut, column in zip(cuts, values.T, strict=True))
    return pd.DataFrame({f"q{j}": np.array(list("abcde"))[codes] for j, codes in enumerate(levels)})


@register_family((5, 30), (50, 1500))
def draw_categories_of_traits(rng, n, d):
    return as_categories(rng, draw_correlated(rng, n, d))


@register_family((8, 24), (50, 1500))
def draw_mixed_types_of_traits(rng, n, d):
    values, reals = draw_correlated(rng, n, d), rng.integers(2, d - 3)
    table = pd.DataFrame(np.exp(0.5 * values[:, :reals])).add_prefix("x")
    return table.join(as_categories(rng, values[:, reals:]))


@register_family((3, 60))
def draw_correlated_counts(rng, n, d):
    return rng.poisson(
        np.exp(rng.normal(1, 1, d) + rng.uniform(0.3, 1) * draw_correlated(rng, n, d))
    )


@register_family((60, 1000), (50, 1000))
def draw_many_rare_events(rng, n, d):
    return (draw_correlated(rng, n, d) > rng.normal(1.2, 0.4, d)) * 1


@register_family((3, 12))
def draw_correlated_zero_inflation(rng, n, d):
    values = draw_correlated(rng, n, d)
    return np.exp(0.7 * values) * (values + rng.normal(0, 0.7, (n, d)) > rng.uniform(-1, 0.3, d))


@register_family((10, 300), (30, 800))
def draw_dirichlet_multinomial(rng, n, d):
    proportions = rng.dirichlet(rng.dirichlet(np.ones(d)) * rng.uniform(30, 300) + 0.05, n)
    return rng.multinomial(rng.integers(500, 5000, n), proportions)


@register_family((2, 15))
def draw_pareto(rng, n, d):
    return rng.pareto(rng.uniform(1, 4), (n, d))


@register_family((2, 12))
def draw_clayton_copula(rng, n, d):
    """Clayton's copula, with normal or uniform margins."""
    strength = rng.uniform(0.5, 3)
    frailty = rng.gamma(1 / strength, size=(n, 1))
    uniform = (1 + rng.exponential(size=(n, d)) / frailty) ** (-1 / strength)
    return stats.norm.ppf(uniform) if rng.random() < 0.5 else uniform


@register_family((10, 60), (40, 600))
def draw_jaccard_distances(rng, n, d):
    return cl.distances(draw_correlated(rng, n, d) > rng.normal(0.3, 0.4, d), "jaccard")


@register_family((5, 60), (40, 600))
def draw_bray_curtis_distances(rng, n, d):
    return cl.distances(np.exp(0.7 * draw_correlated(rng, n, d) + rng.normal(size=d)), "braycurtis")


@register_family((4, 16), (50, 600))
def draw_gower_distances_of_traits(rng, n, d):
    table = draw_correlated(rng, n, d)
    table[:, ::2] = table[:, ::2] > 0
    table /= np.ptp(table, axis=0)
    return cl.distances(cdist(table, table, "cityblock"), "precomputed")


@register_family((3, 10), (50, 3000), curved=True)
def draw_sphere(rng, n, d):
    values = rng.normal(size=(n, 3))
    return embed_with_noise(rng, values / np.linalg.norm(values, axis=1, keepdims=True), d, 0.03)


@register_family((2, 30))
def draw_counts_of_few_trials(rng, n, d):
    return rng.binomial(rng.integers(2, 12), stats.norm.cdf(0.6 * draw_correlated(rng, n, d)))


@register_family((3, 25))
def draw_skewed_and_heavy_tailed(rng, n, d):
    values = draw_correlated(rng, n, d) + np.abs(rng.normal(size=(n, 1))) * rng.normal(0, 1.5, d)
    return values / np.sqrt(rng.chisquare(5, (n, 1)) / 5)


@register_family((20, 200), (50, 1000), curved=True)
def draw_gradient_in_counts(rng, n, d):
    """Species counts along one gradient, each species with a different optimum."""
    offsets = rng.random((n, 1)) - rng.uniform(-0.2, 1.2, d)
    return rng.poisson(rng.lognormal(1.5, 1, d) * np.exp(-((offsets / rng.uniform(0.2, 0.6)) ** 2)))


@register_family((10, 300), (50, 2000), curved=True)
def draw_arc_in_many_columns(rng, n, d):
    angle = rng.uniform(0, rng.uniform(0.8, 2) * np.pi, n)
    return embed_with_noise(rng, np.c_[np.cos(angle), np.sin(angle)], d, rng.uniform(0.03, 0.3))


@register_family((3, 15))
def draw_allometric_sizes(rng, n, d):
    """Allometric measurements: each column is a different power of one latent size."""
    logs = rng.normal(0, 0.3, (n, 1)) * rng.uniform(1, 3, d) + rng.normal(0, 0.05, (n, d))
    return np.round(20 * np.exp(logs), 1)


@register_family((4, 15), (50, 2000))
def draw_codes_of_categories(rng, n, d):
    probabilities = (rng.dirichlet(np.full(rng.integers(3, 12), 0.6)) for _ in range(d))
    return pd.DataFrame({j: rng.choice(len(p), n, p=p) for j, p in enumerate(probabilities)})


@register_family((2, 6), (50, 3000), curved=True)
def draw_wave(rng, n, d):
    along = rng.uniform(0, rng.uniform(4, 15), n)
    return embed_with_noise(rng, np.c_[along, np.sin(along)], d, rng.uniform(0.05, 0.3))


@register_family((2, 10), (30, 600))
def draw_chebyshev_distances(rng, n, d):
    return cl.distances(rng.random((n, d)), "chebyshev")


@register_family((1, 1), (25, 10_000))
def draw_one_column(rng, n, d):
    return rng.choice([rng.normal, rng.uniform, rng.exponential])(size=(n, d))
