"""Reports built from given labels, for testing presentation without sampling."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from clusterable.analysis.report.result import Report
from clusterable.data.containers import Points
from clusterable.models.encoding import to_coordinate

UNSAFE_STRINGS = ["=1+1", "<script>alert(1)</script>", r"$\oops{$", "Zoë 東京", "@x\r=2", "\x1b[2J"]


def make_blobs(items, k=2, columns=("x", "y")):
    """Return points indexed by `items`, and their codes; the last row has a missing value."""
    codes = np.arange(len(items)) % k
    rng = np.random.default_rng(0)
    values = 8 * rng.normal(size=(k, len(columns)))[codes]
    values += rng.normal(size=values.shape)
    values[-1, 0], codes[-1] = np.nan, -1
    items = items if isinstance(items, pd.Index) else pd.Index(items, tupleize_cols=False)
    truth = pd.Series(pd.Categorical.from_codes(codes, [f"t{c}" for c in range(k)]), items)
    return Points(items, pd.Index(columns), values, ("One row has a gap.",), truth), codes


def make_report(data, codes, names=None):
    """Build a report whose draws equal `codes`, except that the first item's label alternates."""
    k, present = codes.max() + 1, codes >= 0
    names = pd.Index(range(k) if names is None else names, name="cluster")
    labels = pd.Series(names[codes[present]], data.items[present], name="cluster")
    labels = labels.convert_dtypes().reindex(data.items)
    confidence = pd.Series(np.where(present, 1.0, np.nan), data.items, name="confidence")
    confidence.iloc[0] = 0.5 if k > 1 else 1.0
    draws = np.tile(codes[present].astype(np.int8), (2, 20, 1))
    draws[:, ::2, 0] = (draws[:, ::2, 0] + 1) % k
    coords = {"chain": [0, 1], "draw": range(20), "item": to_coordinate(data.items[present])}
    groups = {"posterior": xr.Dataset({"z": (list(coords), draws)}, coords)}
    melting = pd.DataFrame(
        {"coherence": [0, 0.4, 1], "null_low": [0, 0.1, 0.5], "null_high": [0, 0.2, 0.8]},
        pd.Index([0.1, 1, 10], name="beta"),
    )
    clusters = {"size": np.bincount(codes[present]), "status": "solid", "neighbour": names[::-1]}
    scan = {"view": "k-means", "k": [2, 3, 4], "energy": [9.0, 8, 7], "z": [np.inf, 1, np.nan]}
    z = np.linspace(9, 1, k - 1)[::-1]
    merges = pd.DataFrame({"first": names[:1].repeat(k - 1), "second": names[1:], "z": z})
    merges["apart"] = z > 3
    return Report(
        verdict="meaningful" if k > 1 else "no structure",
        k=int(k),
        labels=labels,
        confidence=confidence,
        clusters=pd.DataFrame(
            clusters | {"z": np.inf, "confidence": 0.99, "stability": 0.97}, names
        ),
        scan=pd.DataFrame(scan | {"z_needed": 3.0, "rival_z": np.nan, "finding": "apart"}),
        rival=None,
        profile=pd.DataFrame({"distance": [0, 0.1], "energy": [9.0, 18], "ratio": [1.0, 2]}),
        levels=labels.to_frame(k),
        view="k-means",
        beta=1.0,
        p_value=np.nan,
        null="19 boxes",
        explanation=(f"The first cluster is {names[0]}.",),
        data=data,
        get_draws=partial(dict, groups),
        get_melting=melting.copy,
        noise=pd.Series(False, data.items, name="noise"),
        pairs=merges.assign(p_value=0.01),
        merged=labels,
        tree=merges,
        alpha=0.01,
        replicates=pd.concat([labels] * 3, axis=1, keys=range(3)),
        held_out_gain=0.25,
        held_out_error=0.03,
    )


def assert_same_report(loaded, saved):
    for name in "verdict", "k", "view", "null", "explanation":
        assert getattr(loaded, name) == getattr(saved, name)
    for name in "beta", "p_value", "alpha", "held_out_gain", "held_out_error":
        np.testing.assert_equal(getattr(loaded, name), getattr(saved, name))
    if saved.replicates is not None:
        pd.testing.assert_frame_equal(loaded.replicates, saved.replicates)
    for name in "labels", "confidence", "rival", "noise", "merged":
        if getattr(saved, name) is None:
            assert getattr(loaded, name) is None
        else:
            pd.testing.assert_series_equal(getattr(loaded, name), getattr(saved, name))
    for name in "clusters", "scan", "profile", "levels", "melting", "coherence":
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(saved, name))
    for name in "pairs", "tree", "profiles", "typical", "composition":
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(saved, name))
    assert str(loaded) == str(saved)
