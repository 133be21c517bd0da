import networkx as nx
import numpy as np
import pymc as pm
import pytest
import xarray as xr

from clusterable.inference.mcmc.alignment import align
from clusterable.inference.runtime.versions import from_groups, to_groups
from clusterable.models.blockmodels.sbm import sbm
from clusterable.models.objectives.modularity import modularity

LABELS, SIZES = np.repeat(np.arange(3), [2, 4, 6]), np.array([2, 4, 6]) / 12
AFFINITY = np.array([[1.0, 2, 3], [2, 4, 5], [3, 5, 6]])


def make_permuted_draws(fixed=()):
    rng = np.random.default_rng(0)
    permutations = np.array([rng.permutation(3) for _ in range(40)])
    permutations = permutations[(permutations[:, list(fixed)] == list(fixed)).all(axis=1)]
    sources = permutations.argsort(axis=1)
    variables = {
        "z": (("draw", "item"), permutations[:, LABELS].astype(np.int8)),
        "sizes": (("draw", "group"), SIZES[sources]),
        "affinity": (
            ("draw", "group", "other_group"),
            AFFINITY[sources[:, :, None], sources[:, None]],
        ),
    }
    return from_groups({"posterior": xr.Dataset(variables).expand_dims(chain=2)})


@pytest.mark.parametrize("known", [{}, {0: 0}])
def test_align_permutes_labels_and_parameters(known):
    posterior = align(
        make_permuted_draws(known.values()), sbm(nx.path_graph(12), 3, known=known)
    ).posterior
    for name in "z", "sizes", "affinity":
        assert (posterior[name] == posterior[name][0, 0].to_numpy()).all()
    labels, sizes, affinity = (
        posterior[name][0, 0].to_numpy() for name in ("z", "sizes", "affinity")
    )
    np.testing.assert_array_equal(sizes[labels], SIZES[LABELS])
    np.testing.assert_array_equal(affinity[labels][:, labels], AFFINITY[LABELS][:, LABELS])
    assert all(labels[item] == name for item, name in known.items())


def test_align_skips_fixed_group_parameters():
    idata = make_permuted_draws()
    aligned = align(idata, sbm(nx.path_graph(12), 3, sizes=SIZES))
    np.testing.assert_array_equal(aligned.posterior["z"], idata.posterior["z"])


def align_with_user_means(model, prior_mean=0.0, dims="cluster"):
    """Return raw and aligned draws with user-added per-cluster means and treatment effects."""
    with model:
        model.add_coords({"cluster": range(3), "treatment": range(3)})
        means = pm.Normal("means", prior_mean, 5, dims=dims)
        effect = pm.Normal("effect", dims="treatment")
        pm.Normal("unrelated", dims=dims)
        pm.Deterministic("doubled", 2 * means, dims=dims)
        pm.Normal("y", means[model["z"]] + effect[np.arange(12) % 3], observed=np.sqrt(range(12)))
    raw = to_groups(make_permuted_draws())["posterior"]
    means, fixed = raw["sizes"].rename(group=dims), raw["sizes"] * 0 + [0.0, 1, 2]
    added = {"means": means, "doubled": 2 * means, "unrelated": fixed.rename(group=dims)}
    raw = raw.assign(added | {"effect": fixed.rename(group="treatment")})
    return raw, align(from_groups({"posterior": raw}), model).posterior


@pytest.mark.parametrize(
    ("build", "dims"), [(sbm, "group"), (sbm, "cluster"), (modularity, "cluster")]
)
def test_align_permutes_only_group_axes(build, dims):
    raw, aligned = align_with_user_means(build(nx.path_graph(12), 3), dims=dims)
    for name in "z", "means", "doubled":
        assert (aligned[name] == aligned[name][0, 0].to_numpy()).all()
    for name in "effect", "unrelated":
        np.testing.assert_array_equal(aligned[name], raw[name])


def test_align_skips_asymmetric_priors():
    raw, aligned = align_with_user_means(sbm(nx.path_graph(12), 3), prior_mean=[-5, 0, 5])
    np.testing.assert_array_equal(aligned["z"], raw["z"])
