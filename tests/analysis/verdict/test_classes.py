"""Latent classes against latent traits, their likelihoods, and the selection of columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

import clusterable as cl
from clusterable.analysis.verdict.tabular.classes import ClassSearch, has_discrete_columns
from clusterable.data.preprocessing.discretization import drop_determined_columns, merge_dummies
from clusterable.inference.optimize.latent_traits import (
    FOLD_COUNT,
    Indicators,
    score_classes,
    score_traits,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def name_levels(codes):
    return pd.DataFrame(np.array(list("abcd"))[codes]).add_prefix("q")


def draw_classes(rng, probability=0.85, n=450):
    truth = np.arange(n) % 3
    is_typical = np.arange(12) // 4 == truth[:, None]
    answers = rng.random((n, 12)) < np.where(is_typical, probability, 1 - probability)
    return name_levels(answers * 1), truth


def find_groups(table, rng):
    return ClassSearch(cl.as_data(table), rng).find_groups(rng)


def test_trait_scores_approach_the_true_logistic_likelihood(rng):
    intercepts = np.linspace(-1, 1, 6)
    answers = rng.random((1000, 6)) < expit(1.5 * rng.normal(size=(1000, 1)) + intercepts)
    nodes, weights = np.polynomial.hermite_e.hermegauss(41)
    by_node = stats.bernoulli.pmf(answers[:, None], expit(1.5 * nodes[:, None] + intercepts))
    expected = np.log(by_node.prod(axis=2) @ weights / weights.sum())
    scores = score_traits(Indicators.from_codes(answers * 1.0), np.arange(1000) % FOLD_COUNT, rng)
    assert scores[0].mean() == pytest.approx(expected.mean(), abs=0.02)
    assert np.corrcoef(scores[0], expected)[0, 1] > 0.98


def test_one_class_scores_observed_cells_by_the_frequencies_in_other_folds(rng):
    codes = np.where(rng.random((500, 4)) < 0.2, np.nan, rng.integers(3, size=(500, 4)))
    folds = np.arange(500) % FOLD_COUNT
    train, test = pd.DataFrame(codes[folds != 0]), pd.DataFrame(codes[folds == 0])
    cells = [np.log(test[j].map(train[j].value_counts(normalize=True))) for j in range(4)]
    scores = score_classes(Indicators.from_codes(codes), np.zeros(500, int), folds)
    assert scores[folds == 0] == pytest.approx(np.nansum(cells, axis=0), abs=0.005)


def test_classes_without_a_gap_are_found(rng):
    truth, probabilities = np.arange(600) % 3, rng.dirichlet([1.5] * 3, (15, 3))
    codes = (probabilities[:, truth].cumsum(axis=2) < rng.random((15, 600, 1))).sum(axis=2).T
    best = np.log(probabilities[np.arange(15), :, codes]).sum(axis=1).argmax(axis=1)
    labels = find_groups(name_levels(codes), rng)
    assert labels.max() == 2
    assert adjusted_rand_score(truth, labels) > adjusted_rand_score(truth, best) - 0.1


@pytest.mark.parametrize("probability", [0.99, 0.995, 1.0])
def test_noise_free_classes_are_not_dropped_as_recoded_columns(rng, probability):
    table, truth = draw_classes(rng, probability)
    assert adjusted_rand_score(truth, find_groups(table, rng)) == 1


def test_noise_columns_and_missing_cells_do_not_hide_classes(rng):
    table, truth = draw_classes(rng, probability=0.9)
    noise = pd.DataFrame(np.c_[rng.normal(size=(450, 40)), rng.integers(2, size=(450, 40))])
    table = table.mask(rng.random(table.shape) < 0.1).join(noise.add_prefix("x"))
    search = pickle.loads(pickle.dumps(ClassSearch(cl.as_data(table), rng)))
    assert search.table.columns.str.startswith("x").sum() <= 2
    assert adjusted_rand_score(truth, search.find_groups(rng)) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_grades_of_one_trait_are_one_population(seed):
    rng = np.random.default_rng(seed)
    loadings = np.r_[[3.0] * 3, [1.0] * 17]
    values = loadings * rng.normal(size=(500, 1)) + rng.normal(size=(500, 20))
    search = ClassSearch(cl.as_data(name_levels(np.digitize(values, [-1.5, 0, 1.5]))), rng)
    assert not search.find_groups(rng).any()
    (sentence,) = search.describe_population()
    assert set(sentence.removesuffix(".").split("along ")[1].split(", ")) == {"q0", "q1", "q2"}


def test_optima_along_a_gradient_are_one_population(rng):
    offsets = rng.normal(size=(500, 1)) - np.linspace(-2, 2, 20)
    assert not find_groups(1 * (rng.random((500, 20)) < expit(2 - 2 * offsets**2)), rng).any()


def test_classes_do_not_depend_on_units_or_column_order(rng):
    table, truth = draw_classes(rng)
    table = table.assign(x=rng.normal(2.0 * truth), y=rng.normal(2.0 * (truth == 1)))
    edited = table.assign(x=1000 * table["x"]).replace({"a": "z"}).iloc[:, ::-1]
    assert adjusted_rand_score(find_groups(table, rng), find_groups(edited, rng)) > 0.95


@pytest.mark.parametrize("varying_count", [0, 1, 8])
def test_independent_or_constant_columns_have_no_groups_or_traits(rng, varying_count):
    values = rng.integers(2, size=(200, 8)) * (np.arange(8) < varying_count)
    points = cl.as_data(rng.random((200, 8))).with_values(values * 1.0)
    assert has_discrete_columns(points) == (varying_count == 8)
    search = ClassSearch(points, rng)
    assert not search.find_groups(rng).any() and search.describe_population() == ()


def test_recoded_columns_are_dropped(rng):
    model, weight = rng.integers(30, size=300), rng.normal(size=300)
    table = pd.DataFrame({"maker": model % 4, "model": model}).map("level {}".format)
    table = table.assign(is_heavy=weight > 0.4, weight=weight, age=weight + rng.normal(size=300))
    points = drop_determined_columns(cl.as_data(table), 5, 0.9, rng)
    assert list(points.columns) == ["model", "weight", "age"]


def test_dummies_are_merged_into_one_category(rng):
    category = rng.integers(4, size=300)
    points = merge_dummies(cl.as_data(np.c_[np.eye(4)[category], rng.integers(2, size=300)]))
    assert points.types == ("category", "binary")
    assert adjusted_rand_score(category, points.values[:, 0].astype(int)) == 1
