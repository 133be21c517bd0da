import numpy as np
import pandas as pd
from sklearn import datasets

import clusterable as cl


def test_two_informative_columns_are_named_among_ten_of_noise():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(0, 6, (240, 12)), columns=list("abcdefghijkl"))
    table[["d", "j"]] = datasets.make_blobs(240, centers=[[0, 0], [7, 0], [3, 7]], random_state=0)[
        0
    ]
    comparison = cl.compare(table, random_seed=0)
    assert comparison.informative == ["d", "j"]
    assert tuple(comparison.table.iloc[0][["verdict", "k"]]) == ("meaningful", 3)


def test_noise_has_no_informative_columns():
    assert (
        cl.compare(np.random.default_rng(0).normal(size=(100, 4)), random_seed=0).informative == []
    )


def test_models_are_ranked_by_their_evidence():
    rings = datasets.make_circles(300, noise=0.04, factor=0.4, random_state=0)[0]
    models = {
        "straight": cl.models.kmeans(rings, 2),
        "curved": cl.models.kernel_kmeans(rings, 2, kernel="neighbours"),
    }
    assert list(cl.compare(models, random_seed=0).table.index) == ["curved", "straight"]


def test_every_variation_of_a_table_gets_a_row():
    points = datasets.make_blobs(90, centers=[[0, 0], [9, 9]], random_state=0)[0]
    options = {"columns": [[0]], "dimensions": [1], "metrics": ["cityblock"], "kernels": ["rbf"]}
    table = cl.compare(points, random_seed=0, **options).table
    assert len(table) == 5 and set(table["verdict"]) == {"meaningful"}
