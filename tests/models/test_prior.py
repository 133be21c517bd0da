import networkx as nx
import numpy as np
import pandas as pd
import pytest

import clusterable as cl
from clusterable.models.prior import label_space
from clusterable.models.priors.initialization import draw_initial_labels
from tests.harness import check_model

ITEMS = pd.Index(list("abcdef"))
GRAPH = nx.gnm_random_graph(7, 9, seed=0)
# Items 3, 4 and 5 each have two feasible labels and must differ, so only a rotation is feasible.
ROTATING = cl.Prior(
    {0: "x", 1: "y", 2: "z"}, apart=[(0, 3), (1, 4), (2, 5), (3, 4), (4, 5), (3, 5)]
)
MODELS = {
    "rotation": lambda: cl.models.modularity(GRAPH, 3, beta=1.5, known=ROTATING),
    "bundle in a bisection": lambda: cl.models.bisection(
        GRAPH, beta=0.4, known=cl.Prior({6: "x"}, together=[(0, 1), (1, 2)], apart=[(3, 4, 0.8)])
    ),
    "free k": lambda: cl.models.correlation(
        nx.path_graph(5), known=cl.Prior({4: "x"}, {3: ("x", 0.8)}, [(0, 2)], [(0, 1), (1, 4)])
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_hard_links_match_enumeration(name):
    check_model(MODELS[name]())


def test_soft_information_has_the_stated_odds():
    prior = cl.Prior(likely={0: ("x", 0.7)}, together=[(1, 2, 0.9)], apart=[(3, 4, 0.8)])
    exact = cl.exact(cl.models.ising(nx.path_graph(5), beta=0, known=prior))
    assert exact.probabilities @ (exact.labels[:, 0] == 0) == pytest.approx(0.7)
    assert (exact.coherence[1][2], exact.coherence[3][4]) == pytest.approx((0.9, 0.2))


@pytest.mark.parametrize("seed", range(40))
def test_initial_labels_exist_iff_constraints_are_feasible(seed):
    rng, k = np.random.default_rng(seed), 2 + seed % 2
    pairs = rng.permutation(np.transpose(np.triu_indices(6, 1)))
    together, apart = pairs[: seed % 3], pairs[3 : 3 + rng.integers(3 * k)]
    sizes = np.full(k, 6 // k) if seed % 5 < 2 else None

    def is_feasible(row):
        counts = np.bincount(row, minlength=k)
        links_hold = (
            (np.diff(row[together]) == 0).all() and np.diff(row[apart]).all() and row[0] == 0
        )
        return links_hold and counts.all() and (sizes is None or (counts == sizes).all())

    def build_space():
        prior = cl.Prior({0: "x"}, together=together, apart=apart)
        return label_space(pd.RangeIndex(6), k, prior, nonempty=True, sizes=sizes)

    if any(is_feasible(np.array(row)) for row in np.ndindex((k,) * 6)):
        space = build_space()
        assert all(is_feasible(draw_initial_labels(space, rng)) for _ in range(10))
        assert is_feasible(draw_initial_labels(space, rng, initial_labels=np.arange(6) % k))
    else:
        with pytest.raises(cl.InputError):
            build_space()


def test_initial_labels_are_permuted_to_match_known():
    space = label_space(ITEMS, 3, {"a": "x", "f": "y"}, nonempty=True)
    start = draw_initial_labels(
        space, np.random.default_rng(0), initial_labels=np.array([2, 2, 1, 1, 0, 0])
    )
    assert start.tolist() == [0, 0, 2, 2, 1, 1]


@pytest.mark.parametrize(
    "known",
    [
        {"b": 7, "e": 5},
        pd.Series([np.nan, 7, 5], list("abe")),
        np.array([-1, 7, -1, -1, 5, -1]),
        [None, 7, None, None, 5, None],
        cl.Prior(likely={"b": (7, 1), "e": (5, 1.0)}),
    ],
)
def test_forms_of_known_labels(known):
    space = label_space(ITEMS, 2, known)
    assert repr(space.names) == "(5, 7)"
    assert space.known.tolist() == [-1, 1, -1, -1, 0, -1]


def test_integer_names_are_codes_unless_ambiguous():
    assert label_space(ITEMS, 2, {"a": 1}).known[0] == 1
    assert label_space(ITEMS, 4, {"a": 1}).names == (1,)
    assert repr(label_space(ITEMS, 2, {"a": True}).names) == "(True,)"


def test_tuple_ids_and_tables_of_links():
    grid = nx.grid_2d_graph(2, 3)
    links = pd.DataFrame({"first": [(0, 0)], "second": [(1, 2)]})
    model = cl.models.ising(grid, known=cl.Prior({(0, 0): "x", (0, 1): "y"}, apart=links))
    labels = cl.optimize(model, random_seed=0).labels
    assert (labels[[(0, 0), (1, 2)]] == ["x", "y"]).all()


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"a": "x", "b": "y", "c": "z"}, r"3 names \('x', 'y', 'z'\) but k = 2"),
        ({"q": "x"}, "names 'q'"),
        (cl.Prior(together=[("a", "q")]), "names 'q'"),
        (pd.Series(["x", "y"], ["a", "a"]), "'a' two different"),
        (dict.fromkeys(ITEMS, "x"), "too few"),
        (["x", "y"], "each of the 6"),
        (cl.Prior(together=[("a", "b")], apart=[("b", "a")]), "'a', 'b' cannot be both"),
        (cl.Prior(together=[("a", "b"), ("b", "c")], apart=[("a", "c")]), "'a', 'c' must be apart"),
        (cl.Prior({"a": 1, "c": 2}, together=[("a", "b"), ("b", "c")]), "'a', 'c' must be tog"),
        (cl.Prior({"a": "x", "b": "x"}, apart=[("a", "b")]), "'a', 'b' must be apart"),
        (cl.Prior(apart=[("a", "b"), ("b", "c"), ("a", "c"), ("c", "d")]), "'a', 'b', 'c' exists"),
        (cl.Prior(apart=[("a", "a")]), "'a' cannot be apart from itself"),
        (cl.Prior(together=("a", "b")), "A link must be"),
        (cl.Prior(together=[("a", "b", 2)]), "for 'a', 'b' must be above 0"),
        (cl.Prior(likely={"a": "x"}), "of 'a' must be a pair"),
    ],
)
def test_invalid_prior_error_names_items(known, message):
    with pytest.raises(cl.InputError, match=message):
        label_space(ITEMS, 2, known, nonempty=True)
