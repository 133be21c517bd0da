"""Held-out single populations, on which no rule or threshold of the verdict was tuned.

If one of them leads to a change, move it to `populations.py` and write another.
"""

from functools import partial

import numpy as np
import pandas as pd
import populations
from populations import as_categories, draw_correlated, embed_with_noise, rotate_randomly
from scipy import stats

import clusterable as cl

FAMILIES = populations.FAMILIES
register_family = partial(populations.register_family, held_out=True)


@register_family()
def draw_weibull_times(rng, n, d):
    return stats.weibull_min.ppf(stats.norm.cdf(draw_correlated(rng, n, d)), rng.uniform(0.6, 3, d))


@register_family((2, 8))
def draw_simplex(rng, n, d):
    return rng.dirichlet(np.ones(d + 1), n)[:, :-1]


@register_family((2, 20))
def draw_folded_normal(rng, n, d):
    return np.abs(draw_correlated(rng, n, d) + rng.uniform(0, 1, d))


@register_family((2, 40))
def draw_overdispersed_counts(rng, n, d):
    return rng.negative_binomial(rng.uniform(0.5, 3, d), rng.uniform(0.05, 0.5, d), (n, d))


@register_family((2, 10))
def draw_discrete_uniform(rng, n, d):
    return rng.integers(rng.integers(3, 20, d), size=(n, d))


@register_family((10, 60), (50, 2000))
def draw_exam_items(rng, n, d):
    logits = (rng.normal(size=(n, 1)) - rng.normal(size=d)) * rng.lognormal(0.2, 0.3, d)
    return (rng.logistic(size=(n, d)) < logits) * 1


@register_family((10, 40), (50, 2000))
def draw_incomplete_skewed_ratings(rng, n, d):
    values = np.clip(np.rint(5.5 + 1.7 * draw_correlated(rng, n, d)), 1, 7)
    return np.where(rng.random((n, d)) < 0.08, np.nan, values)


@register_family((6, 20), (50, 1500))
def draw_incomplete_categories(rng, n, d):
    return as_categories(rng, draw_correlated(rng, n, d)).mask(rng.random((n, d)) < 0.1)


@register_family((100, 5000), (25, 300))
def draw_genotypes(rng, n, d):
    return rng.binomial(2, rng.uniform(0.05, 0.5, d), (n, d))


@register_family((100, 2000), (50, 800))
def draw_words_of_one_topic(rng, n, d):
    probabilities = 1 / np.arange(1, d + 1)
    return rng.multinomial(
        np.ceil(rng.lognormal(5, 0.6, n)).astype(int), probabilities / probabilities.sum()
    )


@register_family((200, 5000), (25, 150))
def draw_wide_and_skewed(rng, n, d):
    return np.exp(0.6 * draw_correlated(rng, n, d) + rng.normal(size=d))


@register_family((30, 500), (25, 600))
def draw_random_walks(rng, n, d):
    return rng.normal(size=(n, d)).cumsum(axis=1)


@register_family((2, 20))
def draw_gross_outliers(rng, n, d):
    return draw_correlated(rng, n, d) * np.where(rng.random((n, d)) < 0.003, 100, 1)


@register_family((2, 12))
def draw_right_censored(rng, n, d):
    return np.minimum(np.exp(0.6 * draw_correlated(rng, n, d)), rng.uniform(1.5, 4, d))


@register_family((3, 12))
def draw_rounded_percentages(rng, n, d):
    return np.rint(100 * rng.dirichlet(rng.uniform(1, 8, d), n))


@register_family((3, 30), (5000, 20_000))
def draw_many_rows_with_heavy_tails(rng, n, d):
    return rotate_randomly(rng, rng.standard_t(3, (n, d)) * rng.lognormal(0, 0.5, d))


@register_family((10, 200), (30, 600))
def draw_correlation_distances(rng, n, d):
    return cl.distances(draw_correlated(rng, n, d) + rng.normal(size=d), "correlation")


@register_family((3, 10), (100, 3000), curved=True)
def draw_torus(rng, n, d):
    around, across = rng.uniform(0, 2 * np.pi, (2, n))
    radius = 3 + np.cos(across)
    values = np.c_[radius * np.cos(around), radius * np.sin(around), np.sin(across)]
    return embed_with_noise(rng, values, d, 0.1)


@register_family((3, 40), (50, 3000), curved=True)
def draw_saddle(rng, n, d):
    first, second = rng.uniform(-1, 1, (2, n))
    return embed_with_noise(
        rng, np.c_[first, second, first**2 - second**2], d, rng.uniform(0.02, 0.2)
    )


@register_family((2, 4), (50, 3000), curved=True)
def draw_corner(rng, n, d):
    along = rng.uniform(-5, 5, n)
    values = np.c_[np.maximum(along, 0), np.maximum(-along, 0)] + rng.random((n, 2))
    return embed_with_noise(rng, values, d, 0.02)


@register_family((20, 300), (50, 1500), curved=True)
def draw_nonlinear_embedding(rng, n, d):
    """Two normal traits through one layer of a random network."""
    values = np.tanh(rng.normal(size=(n, 2)) @ rng.normal(0, 0.5, (2, d)) + rng.normal(size=d))
    return values + rng.normal(0, 0.2, (n, d))


@register_family((2, 2), (50, 3000), curved=True)
def draw_spiral(rng, n, d):
    angle = np.sqrt(rng.uniform(4, rng.uniform(50, 200), n))
    return embed_with_noise(rng, angle[:, None] * np.c_[np.cos(angle), np.sin(angle)], d, 0.3)


@register_family((4, 15), (50, 2000))
def draw_named_categories_of_uneven_size(rng, n, d):
    probabilities = (rng.dirichlet(np.full(rng.integers(3, 12), 0.6)) for _ in range(d))
    names = np.array(list("abcdefghijkl"))
    return pd.DataFrame({j: names[rng.choice(len(p), n, p=p)] for j, p in enumerate(probabilities)})


@register_family((3, 12))
def draw_amounts_and_their_sum(rng, n, d):
    parts = rng.gamma(rng.uniform(2, 6, d - 1), size=(n, d - 1))
    return np.round(np.c_[parts, parts.sum(axis=1)], 2)


@register_family((2, 4))
def draw_one_quantity_measured_twice(rng, n, d):
    return rng.gamma(3, size=(n, 1)) + rng.normal(0, rng.uniform(0.005, 0.1), (n, d))


@register_family((5, 30), (30, 600))
def draw_canberra_distances(rng, n, d):
    return cl.distances(np.exp(0.5 * draw_correlated(rng, n, d)), "canberra")


@register_family((2, 8), (50, 3000), curved=True)
def draw_crescent(rng, n, d):
    angle = rng.normal(0, rng.uniform(0.6, 1.2), n)
    return embed_with_noise(rng, np.c_[np.cos(angle), np.sin(angle)], d, rng.uniform(0.03, 0.2))
