import numpy as np
import pandas as pd
import pytest
import xarray as xr

import clusterable as cl
from clusterable.inference.runtime.versions import from_groups


def make_uncertain_labels():
    """Two certain clusters of 20, and blocks of 6, 3 and 1 items that each flip labels jointly."""
    rng = np.random.default_rng(0)
    constant_labels = np.tile(np.repeat([0, 1], 20), (800, 1))
    labels = np.hstack(
        [constant_labels, np.repeat(rng.integers(2, size=(800, 3)), [6, 3, 1], axis=1)]
    )
    return labels, rng


def as_draws(labels, known=()):
    groups = {"posterior": xr.Dataset({"z": (("chain", "draw", "item"), labels[None])})}
    if known:
        table = np.arange(labels.shape[1])[:, None] == known
        groups["constant_data"] = xr.Dataset({"known": (("item", "known_name"), table)})
    return from_groups(groups)


def test_suggest_selects_one_item_per_block_by_size():
    suggested = cl.suggest(as_draws(make_uncertain_labels()[0], known=(0, 20)), 3)
    assert np.digitize(suggested, [40, 46, 49]).tolist() == [1, 2, 3]


def test_suggest_prioritizes_unnamed_clusters_under_label_switching():
    labels, rng = make_uncertain_labels()
    suggested = cl.suggest(as_draws(labels ^ rng.integers(2, size=(800, 1))), 3)
    assert sorted(np.digitize(suggested, [20, 40, 46])) == [0, 1, 2]


def test_suggest_returns_each_unknown_id_once():
    idata = as_draws(make_uncertain_labels()[0], known=(0, 20))
    items = pd.Index([(number, "x") for number in range(50)], tupleize_cols=False)
    assert sorted(cl.suggest(idata, 99, items=items)) == list(items.delete([0, 20]))
    with pytest.raises(cl.InputError, match="count"):
        cl.suggest(idata, -1)


@pytest.mark.slow
def test_suggested_labels_outperform_twice_as_many_random_labels():
    def sample_posterior(graph, known):
        model = cl.models.planted_partition(graph, 2, c_in=5.2, c_out=0.8, known=known)
        return cl.sample(model, 200, tune=100, random_seed=0, progressbar=False)

    gains = []
    for seed in range(4):
        graph, known = cl.simulate.bisection(400, 2.6, 0.4, 0.05, random_seed=seed)
        truth = graph.truth
        suggested = truth[cl.suggest(sample_posterior(graph, known), 30)]
        random = truth.drop(known.index).sample(60, random_state=seed)
        first, second = (
            cl.overlap(sample_posterior(graph, pd.concat([known, queries])), truth)
            for queries in (suggested, random)
        )
        gains.append(first - second)
    assert np.mean(gains) > 0
