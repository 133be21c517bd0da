import signal
import sys
import threading
from contextlib import contextmanager

import networkx as nx
import numpy as np
import pytest
import xarray as xr

import clusterable as cl
from clusterable.inference.mcmc import sampling, tempering
from clusterable.inference.runtime.versions import to_groups

PLAN = {"draws": 40, "tune": 40, "sweeps": 8, "chains": 3, "random_seed": 1}
MODELS = {
    "lanes": lambda: cl.models.modularity(nx.karate_club_graph(), 3),
    "free k": lambda: cl.models.correlation(nx.karate_club_graph()),
    "parameters": lambda: cl.models.sbm(nx.Graph(nx.karate_club_graph().edges), 2),
}


class Killed(Exception):
    pass


@pytest.fixture(autouse=True)
def single_draw_chunks(monkeypatch):
    monkeypatch.setattr(tempering, "CHUNK_NANOSECONDS", 1)


def patch_progress_callback(monkeypatch, step, action):
    """Call `action` when the progress bar reaches `step`."""

    @contextmanager
    def show_fake_progress(*_):
        steps = []
        yield lambda increment: steps.append(increment) or (sum(steps) == step and action())

    monkeypatch.setattr(sampling, "show_progress", show_fake_progress)


def raise_killed():
    raise Killed


def assert_same_draws(first, second):
    for name, group in to_groups(first).items():
        other = to_groups(second)[name].assign_attrs(created_at=group.attrs["created_at"])
        xr.testing.assert_identical(group, other)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_interrupted_run_resumes_to_identical_draws(name, tmp_path, monkeypatch):
    expected = cl.sample(MODELS[name](), **PLAN)
    monkeypatch.setattr("clusterable.inference.mcmc.checkpoint.MIN_INTERVAL_SECONDS", 0)
    monkeypatch.setattr("clusterable.inference.mcmc.checkpoint.MAX_WRITE_TIME_FRACTION", np.inf)
    for step in 17, 55:  # during ladder adaptation, then during sampling
        patch_progress_callback(monkeypatch, step, raise_killed)
        with pytest.raises(Killed):
            cl.sample(MODELS[name](), **PLAN, checkpoint=tmp_path / "run")
    patch_progress_callback(
        monkeypatch, 30, raise_killed
    )  # a run that restarted from zero would reach step 30
    assert_same_draws(expected, cl.sample(MODELS[name](), **PLAN, checkpoint=tmp_path / "run"))


def test_unseeded_run_resumes(tmp_path):
    plan = PLAN | {"random_seed": None, "checkpoint": tmp_path / "run"}
    assert_same_draws(*(cl.sample(MODELS["lanes"](), **plan) for _ in range(2)))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigint_returns_partial_draws_while_worker_blocks(monkeypatch):
    expected, released = cl.sample(MODELS["lanes"](), **PLAN), threading.Event()

    def send_sigint():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(60)

    patch_progress_callback(monkeypatch, 50, send_sigint)
    previous_handler = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # background jobs ignore it
    try:
        partial_run = cl.sample(MODELS["lanes"](), **PLAN)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        released.set()
    np.testing.assert_array_equal(partial_run.posterior["z"], expected.posterior["z"][:, :10])


def test_mismatched_checkpoint_is_rejected_and_unchanged(tmp_path):
    path, graph = tmp_path / "run", nx.karate_club_graph()
    cl.sample(MODELS["lanes"](), **PLAN, checkpoint=path)
    content = path.read_bytes()
    reweighted = graph.copy()
    reweighted.edges[0, 1]["weight"] += 1
    for cause, model, changes in [
        ("model", cl.models.modularity(reweighted, 3), {}),
        ("model", cl.models.modularity(graph, 3, known={0: "a"}), {}),
        ("beta", cl.models.modularity(graph, 3, beta=2), {}),
        ("draws", MODELS["lanes"](), {"draws": 41}),
        ("random_seed", MODELS["lanes"](), {"random_seed": 2}),
    ]:
        with pytest.raises(cl.InputError, match=f"in its {cause};"):
            cl.sample(model, **PLAN | changes, checkpoint=path)
    assert path.read_bytes() == content
    path.write_text("a,b\n")
    with pytest.raises(cl.InputError, match="another kind of file"):
        cl.sample(MODELS["lanes"](), **PLAN, checkpoint=path)
    assert path.read_text() == "a,b\n"


def test_damaged_array_header_is_rejected(tmp_path):
    path, plan = tmp_path / "run", PLAN | {"draws": 400}
    cl.sample(MODELS["lanes"](), **plan, checkpoint=path)
    content = bytearray(path.read_bytes())
    # A shorter header shifts the array, and the read ends before the CRC is checked.
    content[content.index(b"\x93NUMPY", content.index(b"record.labels")) + 8] -= 1
    path.write_bytes(content)
    with pytest.raises(cl.InputError, match="damaged"):
        cl.sample(MODELS["lanes"](), **plan, checkpoint=path)
