import datetime as dt
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import weakref
from dataclasses import replace
from pathlib import Path
from uuid import UUID

import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import sparse

import clusterable as cl
from clusterable.inference.runtime.versions import az
from tests.reports import UNSAFE_STRINGS, assert_same_report, make_blobs, make_report

IDS = {
    "numbers": pd.RangeIndex(6),
    "text": pd.Index(UNSAFE_STRINGS, name="who"),
    "tuples": [(0, 1), (0, (2, "b")), (1, 1), ("é", 2.5), (3,), ()],
    "mixed": [1, "1", (1,), 2.5, frozenset("ab"), b"\xff", dt.date(2020, 1, 2), UUID(int=7), 2**70],
    "times": pd.date_range("2020-01-01", periods=6, unit="us")[[0, 1, 3, 2, 4, 5]],
}


@pytest.fixture(scope="module")
def saved_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "report.nc"
    make_report(*make_blobs(range(6))).save(path)
    return path


@pytest.mark.parametrize("kind", IDS)
def test_save_load_round_trips_report(kind, tmp_path):
    report = make_report(
        *make_blobs(IDS[kind]), names=None if kind == "numbers" else UNSAFE_STRINGS[:2]
    )
    report.rival = report.labels.dropna()
    report.save(tmp_path / "report.nc")
    loaded = cl.load(tmp_path / "report.nc")
    assert_same_report(loaded, report)
    assert list(map(type, loaded.data.items)) == list(map(type, report.data.items))
    np.testing.assert_array_equal(loaded.data.values, report.data.values)
    pd.testing.assert_series_equal(loaded.data.truth, report.data.truth)
    loaded.save(tmp_path / "report.nc")
    assert_same_report(cl.load(tmp_path / "report.nc"), report)


def test_save_preserves_graphs_and_distances(tmp_path):
    graph = cl.as_data(nx.grid_2d_graph(2, 3))
    make_report(graph, np.arange(6) % 2).save(tmp_path / "graph.nc")
    assert (cl.load(tmp_path / "graph.nc").data.adjacency != graph.adjacency).nnz == 0
    distances = cl.distances(np.arange(6.0)[:, None])
    make_report(distances, np.arange(6) % 2).save(tmp_path / "distances.nc")
    np.testing.assert_array_equal(cl.load(tmp_path / "distances.nc").data.matrix, distances.matrix)


def test_save_preserves_types_sparsity_direction_and_annotations(tmp_path):
    def round_trip(data):
        make_report(data, np.arange(6) % 2).save(tmp_path / "report.nc")
        return cl.load(tmp_path / "report.nc").data

    table = pd.DataFrame({"x": np.arange(6.0) / 4, "c": list("abcabc"), "site": list("nnnsss")})
    points = round_trip(cl.as_data(table, columns=["x", "c"]))
    assert points.types == ("real", "category") and list(points.column(1)) == list(table.c)
    assert list(points.annotations.site) == list(table.site)
    assert round_trip(cl.as_data(sparse.eye_array(6), kind="points")).sparse.nnz == 6
    assert round_trip(cl.as_data(nx.path_graph(6, nx.DiGraph))).arcs.nnz == 5


def test_loaded_report_predictions_match_original(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 2)) + 12 * (np.arange(60) % 2)[:, None]
    report = cl.assess(rows, cores=1, random_seed=0)
    report.save(tmp_path / "report.nc")
    loaded, new = cl.load(tmp_path / "report.nc"), pd.DataFrame(rows[:4] + 0.1).add_prefix("v")
    assert loaded.predict(new).tolist() == report.labels[:4].tolist()
    pd.testing.assert_frame_equal(loaded.predict_proba(new), report.predict_proba(new))


def test_arviz_opens_saved_report(saved_path):
    assert az.from_netcdf(saved_path).posterior["z"].shape == (2, 20, 5)


def test_load_rejects_invalid_files(saved_path, tmp_path):
    shutil.copy(saved_path, tmp_path / "newer.nc")
    with h5py.File(tmp_path / "newer.nc", "r+") as file:
        file.attrs["format_version"] = 4
    shutil.copy(saved_path, tmp_path / "huge.nc")
    with h5py.File(tmp_path / "huge.nc", "r+") as file:
        file["report"].create_dataset("claim", (10**11,), "f8", chunks=(10,))
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    (tmp_path / "text.nc").write_text("a,b\n")
    (tmp_path / "cut.nc").write_bytes(saved_path.read_bytes()[:5000])
    messages = {"newer": "upgrade", "foreign": "not a report", "text": "not a report"}
    messages |= {"huge": "limit", "cut": "Cannot read", "absent": "No such file"}
    for name, message in messages.items():
        with pytest.raises(cl.InputError, match=message):
            cl.load(tmp_path / f"{name}.nc")


def test_load_rejects_any_damaged_byte_before_parsing(saved_path, tmp_path, monkeypatch):
    content = saved_path.read_bytes()
    monkeypatch.setattr(h5py, "File", pytest.fail)
    for offset in [*range(8, len(content) - 100, 499), len(content) - 1]:
        damaged = bytearray(content)
        damaged[offset] ^= 0x80
        (tmp_path / "damaged.nc").write_bytes(damaged)
        with pytest.raises(cl.InputError, match="checksum does not match"):
            cl.load(tmp_path / "damaged.nc")


def test_load_rejects_file_without_its_checksum(saved_path, tmp_path):
    content = saved_path.read_bytes()
    (tmp_path / "cut.nc").write_bytes(content[: content.rindex(b"\nclusterable sha256")])
    with pytest.raises(cl.InputError, match="checksum is missing"):
        cl.load(tmp_path / "cut.nc")


def test_load_rejects_zeroed_heap_of_version_2_before_parsing(tmp_path, monkeypatch):
    content = bytearray((Path(__file__).parent / "saved/points-2-pymc5.nc").read_bytes())
    start = content.index(b"GCOL") + 512
    content[start : start + 512] = bytes(512)
    (tmp_path / "damaged.nc").write_bytes(content)
    monkeypatch.setattr(h5py, "File", pytest.fail)
    with pytest.raises(cl.InputError, match="heap is invalid"):
        cl.load(tmp_path / "damaged.nc")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")
def test_writers_raise_input_error_at_file_size_limit(saved_path, tmp_path):
    script = """
import resource, sys
import clusterable as cl
report = cl.load(sys.argv[1])
report._repr_html_()  # import matplotlib before the limit
for write, limit in (report.save, 20_000), (report.to_html, 20_000), (report.to_csv, 20):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    try:
        write(sys.argv[2])
    except cl.InputError as error:
        print(error)
"""
    command = [sys.executable, "-c", script, saved_path, tmp_path / "output"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert process.stdout.count("File too large") == 3 and not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("operation", ["save", "load"])
def test_sigint_in_hdf5_callback_is_raised(operation, saved_path, tmp_path, monkeypatch):
    report, initialize = cl.load(saved_path), h5py.File.__init__

    def initialize_with_sigint(*args, **kwargs):
        monkeypatch.undo()
        # Like h5py's own weak reference callbacks, this one discards exceptions.
        weakref.finalize(set(), signal.pthread_kill, threading.main_thread().ident, signal.SIGINT)
        initialize(*args, **kwargs)

    monkeypatch.setattr(h5py.File, "__init__", initialize_with_sigint)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            report.save(tmp_path / "report.nc") if operation == "save" else cl.load(saved_path)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert not list(tmp_path.iterdir())


def test_save_widens_float16(tmp_path):
    points, codes = make_blobs(range(6))
    annotations = pd.DataFrame({"dose": np.linspace(0, 1, 6, dtype=np.float16)}, points.items)
    make_report(points.replace(annotations=annotations), codes).save(tmp_path / "report.nc")
    with h5py.File(tmp_path / "report.nc") as file:
        assert all(array.dtype != np.float16 for array in file["report"].values())
    np.testing.assert_array_equal(cl.load(tmp_path / "report.nc").data.annotations, annotations)


def test_model_is_cached_and_not_pickled(saved_path):
    report = replace(cl.load(saved_path), get_model=lambda: object())
    assert report.model is report.model
    for restored in cl.load(saved_path), pickle.loads(pickle.dumps(report)):
        with pytest.raises(cl.InputError, match="has no model"):
            _ = restored.model


def test_failed_save_preserves_existing_file(saved_path, tmp_path):
    path = shutil.copy(saved_path, tmp_path / "report.nc")
    unwritable = {"posterior": xr.Dataset({"z": ("item", np.array([{}, 1], object))})}
    with pytest.raises(ValueError, match="dtype"):
        replace(cl.load(path), get_draws=lambda: unwritable).save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == saved_path.read_bytes()


# These files test backward compatibility. Never regenerate them; a new version adds new files.


def test_version_1_points_written_under_pymc_5():
    report = cl.load(Path(__file__).parent / "saved/points-1-pymc5.nc")
    assert (report.verdict, report.k, report.view) == ("meaningful", 2, "kmeans")
    assert report.labels.index.tolist() == ["Zoë 東京", ("a", 1), "=1+1", *range(22)]
    assert report.labels.isna().tolist() == [False] * 24 + [True]
    assert report.data.columns.tolist() == ["größe", "y"]
    assert report.pairs is None and set(report.profiles["column"]) == {"größe", "y"}
    with pytest.raises(cl.InputError, match="format version 1"):
        report.predict(report.data)
    assert report.data.types == ("real", "real") and report.data.annotations.shape == (25, 0)
    assert report.to_dict()["adjusted_rand"] == 1
    together = np.equal.outer(np.arange(24) % 2, np.arange(24) % 2)
    np.testing.assert_array_equal(report.coherence, together)
    assert len(report.plot(Figure()).axes) == 5


def test_version_1_graph_written_under_pymc_6():
    report = cl.load(Path(__file__).parent / "saved/graph-1-pymc6.nc")
    assert report.labels.to_dict() == {("é", i): "left" if i < 10 else "right" for i in range(20)}
    assert (report.data.adjacency != nx.adjacency_matrix(nx.barbell_graph(10, 0))).nnz == 0
    assert report.clusters["size"].to_dict() == {"left": 10, "right": 10}
    assert set(report.suggest(20)) == {("é", i) for i in range(1, 19)}
    assert len(report.plot(Figure()).axes) == 5


def test_version_2_points_written_under_pymc_5():
    report = cl.load(Path(__file__).parent / "saved/points-2-pymc5.nc")
    assert report.labels.to_dict() == {f"p{i}": 1 - i % 2 for i in range(40)}
    assert report.data.types == ("real", "real", "binary")
    assert set(report.data.annotations["site"]) == {"north", "=south"}
    assert report.replicates is None and report.alpha is None and "Cluster 0: high" in str(report)
    assert len(report.plot(Figure()).axes) == 7
    assert report.pairs["z"].round(2).tolist() == [5.94] and not report.noise.any()
    assert report.profiles["effect"].round(1).tolist()[:3] == [13.7, -7.6, 1.5]
    new = pd.DataFrame({"y": [0, -8, np.nan], "größe": [0, 10, 5.0], "smoker": [False, True, True]})
    np.testing.assert_allclose(report.predict_proba(new)[0], [0, 1, 0.89987], atol=1e-5)


def test_version_2_graph_written_under_pymc_6():
    report = cl.load(Path(__file__).parent / "saved/graph-2-pymc6.nc")
    assert report.merged.tolist() == [0] * 10 + [1] * 10
    arcs = report.data.arcs
    assert (arcs[0, 1], arcs[9, 10], arcs[10, 9]) == (2.5, 0, 1)
    assert report.predict(nx.Graph([("new", 12), ("new", 13)])).to_dict() == {"new": 1}


@pytest.mark.parametrize(
    ("name", "alpha", "shape"),
    [("points-3-pymc5", 0.05, (40, 4)), ("graph-3-pymc6", 0.01, (20, 3))],
)
def test_version_3_keeps_replicates_and_alpha(name, alpha, shape):
    report = cl.load(Path(__file__).parent / f"saved/{name}.nc")
    assert report.headline == "Meaningful: 2 clusters"
    assert (report.alpha, report.replicates.shape) == (alpha, shape)
    assert report.replicates.eq(report.labels, axis=0).all(axis=None)
    assert report.clusters["stability"].tolist() == [1, 1]
