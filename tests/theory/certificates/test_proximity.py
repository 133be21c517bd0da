import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from clusterable import InputError
from clusterable.models.partitions import enumerate_partitions
from clusterable.theory import certificates
from clusterable.theory.certificates import proximity

TOY = np.array([[0.0], [1], [2], [10], [11], [15]])


def make_nested_points(n, seed):
    """Return points at three scales, which form nested clusters."""
    rng = np.random.default_rng(seed)
    return sum(rng.normal(size=(3, 2))[rng.integers(3, size=n)] * 7.0**level for level in range(3))


def test_alpha_gamma_matches_worked_example():
    result = certificates.alpha_gamma(TOY, list("aaabbb"))
    assert (result.min_mass, result.ratio) == pytest.approx((0.5, 4.5))
    assert result.clusters.ratio.to_dict() == pytest.approx({"a": 9, "b": 10 / 3})
    assert certificates.alpha_gamma(TOY, list("aaabbb"), nearest=True).ratio == 13 / 4
    at_limit = certificates.alpha_gamma_clusterings(TOY, 0.5, 4.5)
    assert (at_limit.table.T.to_numpy().tolist(), at_limit.kind) == ([[0, 0, 0, 1, 1, 1]], "exact")
    assert certificates.alpha_gamma_clusterings(TOY, 0.5, 4.51).table.empty


def test_mass_of_two_equals_duplicated_point():
    weighted = certificates.alpha_gamma(TOY, list("aaabbb"), masses=[1, 1, 1, 1, 1, 2])
    repeated = certificates.alpha_gamma(TOY[[0, 1, 2, 3, 4, 5, 5]], list("aaabbbb"))
    np.testing.assert_allclose(weighted.clusters, repeated.clusters)


def test_clusters_and_partition_match_enumeration():
    subsets = np.array(list(itertools.product([False, True], repeat=7))[1:-1])
    tiled = []
    for seed in range(30):
        points = make_nested_points(7, seed) + np.random.default_rng(seed).normal(size=(7, 2)) / 7
        means = cdist(points, points) @ subsets.T / subsets.sum(axis=1)
        clusters = {
            tuple(subset)
            for subset, mean in zip(subsets, means.T, strict=True)
            if subset.sum() >= 2 and mean[~subset].min() >= 3.1 * mean[subset].max()
        }
        result = certificates.alpha_gamma_clusters(points, 2 / 7, 3.1)
        assert result.kind == "exact"
        assert set(map(tuple, result.table.T.to_numpy())) == clusters
        tilings = [
            codes.tolist()
            for codes in enumerate_partitions(7)
            if all(tuple(codes == name) in clusters for name in range(codes.max() + 1))
        ]
        partition = certificates.alpha_gamma_partition(points, 2 / 7, 3.1).table
        assert partition.T.to_numpy().tolist() == sorted(tilings, key=max)[-1:]
        tiled.append(bool(tilings))
    assert 3 < sum(tiled) < 27


def test_sampled_search_matches_enumeration(monkeypatch):
    for seed in range(6):
        points = make_nested_points(8, seed)
        truth = certificates.alpha_gamma_clusterings(points, 0.25, 2.5).table
        with monkeypatch.context() as patch:
            patch.setattr(proximity, "MAX_EXACT", 0)
            result = certificates.alpha_gamma_clusterings(points, 0.25, 2.5, random_seed=0)
        assert result.kind == "bound"
        assert sorted(result.table.T.to_numpy().tolist()) == sorted(truth.T.to_numpy().tolist())


@pytest.mark.slow
def test_finds_twelve_planted_clusters_and_none_in_noise():
    truth = np.arange(120) % 12
    noise = np.random.default_rng(0).normal(size=(120, 12))
    for search in (certificates.alpha_gamma_clusterings, certificates.alpha_gamma_partition):
        assert search(noise + 30 * np.eye(12)[truth], 0.08, 4).table[0].tolist() == truth.tolist()
        assert search(noise, 0.08, 4).table.empty


def test_alpha_gamma_rejects_invalid_input():
    with pytest.raises(InputError, match="1,500"):
        certificates.alpha_gamma_clusters(np.arange(10**5)[:, None], 0.1, 4)
    with pytest.raises(InputError, match="above 1"):
        certificates.alpha_gamma_clusterings(TOY, 0.1, 1)
