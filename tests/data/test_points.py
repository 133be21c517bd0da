import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_wine

from clusterable.data import limits
from clusterable.data.convert import as_data
from clusterable.errors import InputError

RNG = np.random.default_rng(0)
BASE = pd.DataFrame(RNG.normal(size=(120, 2)), columns=["length", "width"])


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("species", RNG.choice(["cod", "eel"], 120), "the class"),
        ("version", 3.5, "constant"),
        ("remark", np.nan, "empty"),
        ("rare", np.where(np.arange(120) < 9, RNG.normal(size=120), np.nan), "missing in most"),
        ("n", RNG.permutation(120) + 5, "row numbers"),
        ("patientId", RNG.integers(10**6, size=120), "identifiers"),
        ("donorid", RNG.choice(10**6, 120, replace=False), "identifiers"),
        ("storeid", RNG.choice([1003, 1500, 7200], 120), "codes"),
        ("visit", 20200100 + RNG.integers(1, 29, 120), "dates"),
        ("created_at", 16 * 10**8 + RNG.integers(10**7, size=120), "dates"),
        ("rownames", np.arange(120) / 4, "identifiers"),
        ("year", RNG.integers(1950, 2020, 120), "dates"),
        ("when", pd.date_range("2020-01-01", periods=120), "not real numbers"),
        ("batch", RNG.choice([10, 20, 40], 120), "the class"),
    ],
)
def test_non_measurement_columns_are_excluded_with_note(name, values, reason):
    points = as_data(BASE.assign(**{name: values}))
    assert list(points.columns) == ["length", "width"]
    assert repr(name) in points.notes[0] and reason in points.notes[0]


@pytest.mark.parametrize(
    "frame",
    [
        BASE.assign(age=RNG.integers(18, 60, 120)),
        pd.DataFrame(RNG.integers(1, 6, (120, 5)), columns=list("pqrst")).assign(bmi=BASE.width),
        pd.DataFrame(load_digits().data[:300]).loc[:, lambda frame: frame.std() > 0],
        pd.DataFrame(np.ones((6, 6))),
        BASE.head(1),
        BASE.assign(
            rooms=np.repeat([1, 2, 3], 40), NO=RNG.poisson(9, 120), opioid=RNG.poisson(9, 120)
        ),
        BASE.assign(price=np.sort(RNG.choice(10**5, 120, replace=False)) + 10**5).iloc[:, ::-1],
    ],
    ids=["ages", "survey", "pixels", "identical", "one row", "whole numbers", "sorted price"],
)
def test_measurements_are_kept(frame):
    np.testing.assert_array_equal(as_data(frame).values, frame)


def test_unnamed_class_column_is_excluded_in_shuffled_rows(read_text):
    features, classes = load_wine(return_X_y=True)
    order = RNG.permutation(len(classes))
    text = pd.DataFrame(np.c_[classes + 1, features][order]).to_csv(index=False, header=False)
    np.testing.assert_allclose(read_text(text).values, features[order])
    np.testing.assert_array_equal(read_text(text, truth="1").truth, classes[order] + 1)


def test_options_override_column_inference():
    frame = BASE.assign(year=RNG.integers(2007, 2010, 120), tag=[f"t{i}" for i in range(120)])
    assert list(as_data(frame, columns="year,1").columns) == ["year", "length"]
    points = as_data(frame, drop=["width"], id="tag", truth="year")
    assert list(points.columns) == ["length"]
    assert points.truth["t7"] == frame.year[7]
    with pytest.raises(InputError, match="no column 'height'; the data has 'length'"):
        as_data(frame, drop="height")
    with pytest.raises(InputError, match="'tag' must hold real numbers"):
        as_data(frame, columns=["tag"])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (10**5 + RNG.choice(10**5, 120, replace=False), "ids or amounts"),
        (16 * 10**8 + RNG.integers(10**7, size=120), "times or amounts"),
        (BASE.width.mask(BASE.index < 1, -999), "missing=-999"),
        (np.r_[99, 99, RNG.integers(1, 6, 118)], "missing=99"),
        (np.r_[-1, -1, RNG.normal(170, 9, 118)], "missing=-1"),
    ],
    ids=range(5),
)
def test_ambiguous_column_raises(values, message):
    frame = BASE.assign(v=values).iloc[:, ::-1]
    with pytest.raises(InputError, match=message):
        as_data(frame)
    np.testing.assert_array_equal(as_data(frame, columns=list(frame), missing=[]).values, frame)


def test_missing_codes_mask_features_but_not_ids(read_text):
    text = "id,a,b\n9,1.5,9\n8,9.0,unknown\n7,2.5,3\n6,3.5,4\n"
    points = read_text(text, missing=[9, "unknown"])
    assert list(points.items) == [9, 8, 7, 6] and np.isnan(points.values).sum() == 3
    assert read_text(text, missing={"b": "unknown"}).values[0, 1] == 9


def test_incomplete_rows_are_kept_and_counted():
    points = as_data(BASE.assign(width=BASE.width.astype("Float64").mask(BASE.index < 3)))
    assert len(points.items) == 120 and len(points.complete().items) == 117
    assert "3 rows" in points.notes[0]


SURVEY = pd.DataFrame(
    {
        "weight": RNG.normal(size=60),
        "visits": RNG.poisson(1, 60),
        "rating": RNG.integers(1, 6, 60),
        "smokes": RNG.choice(["no", "yes"], 60),
        "pain": pd.Categorical(
            RNG.choice(["none", "mild", "bad"], 60), ["none", "mild", "bad"], True
        ),
        "blood": ["A", "NA", *RNG.choice(["A", "B", "O"], 58)],
        "town": RNG.choice(["Alm", "Bre", "Col"], 60),
    }
)


def test_columns_keep_their_types_and_levels():
    points = as_data(SURVEY)
    assert points.types == ("real", "count", "ordinal", "binary", "ordinal", "category", "category")
    assert list(points.column(4)) == list(SURVEY.pain) and np.isnan(points.values[1, 5])
    numeric = points.numeric()
    assert list(numeric.columns[5:8]) == ["blood=A", "blood=B", "blood=O"]
    np.testing.assert_array_equal(numeric.values[:, -3:], pd.get_dummies(SURVEY.town))
    assert np.isnan(numeric.values[1, 5:8]).all()


def test_text_categories_are_features():
    points = as_data(SURVEY.iloc[:, :5].assign(email=[f"{i}@x" for i in range(60)]))
    assert list(points.columns) == list(SURVEY.columns[:5]) and points.annotations.columns.empty
    rest, rating = points.set_aside("rating")
    assert rest.types == ("real", "count", "binary", "ordinal")
    assert list(rating) == list(SURVEY.rating)
    assert as_data(SURVEY[["smokes", "town"]]).types == ("binary", "category")
    assert as_data(SURVEY, columns=["weight", "town"]).types == ("real", "category")


def test_sparse_points_stay_sparse():
    points = as_data(sparse.eye_array(10**5, format="csr") * 2, kind="points", truth=range(10**5))
    assert points.complete().take(np.arange(9)).sparse.nnz == 9 and set(points.types) == {"count"}
    with pytest.raises(InputError, match="limit"):
        points.values.sum()


@pytest.mark.parametrize("name", ["smoker", "class", "month", "area_code"])
def test_feature_selection_is_independent_of_spelling(name):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(30, 9, 50), name: rng.integers(2, size=50)})
    as_text = table.assign(**{name: table[name].map({0: "no", 1: "yes"})})
    expected = ["age", name] if name == "smoker" else ["age"]
    assert list(as_data(table).columns) == list(as_data(as_text).columns) == expected
    np.testing.assert_array_equal(as_data(table).values, as_data(as_text).values)


def test_declared_levels_are_not_missing():
    declared = pd.Series(["-", "NA", "?", "b"] * 30, dtype="category")
    frame = BASE.assign(grade=declared, result=["+", "-"] * 60, answer=["a", "-", "b"] * 40)
    assert np.isnan(as_data(frame).values).sum(axis=0).tolist() == [0, 0, 0, 0, 40]
    assert as_data(frame, truth="grade").truth.notna().all()


def test_object_array_may_hold_pandas_na():
    points = as_data(np.array([[1.5, pd.NA], [2.5, 3]], object))
    np.testing.assert_array_equal(points.values, [[1.5, np.nan], [2.5, 3]])


def test_numeric_checks_cell_limit_before_allocating(monkeypatch):
    points = as_data(
        pd.DataFrame(RNG.integers(100, size=(1000, 20))).add_prefix("q").astype("category")
    )
    monkeypatch.setattr(limits, "MAX_CELLS", 1_900_000)
    tracemalloc.start()
    with pytest.raises(InputError, match="limit"):
        points.numeric()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < points.values.nbytes
