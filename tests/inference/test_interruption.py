import signal
import subprocess
import sys
import threading
from pathlib import Path

import networkx as nx
import pytest

import clusterable as cl
from clusterable.inference.optimize.annealing import Annealer

SAVE_SCRIPT = """
import signal, sys, threading
from clusterable.data.io.termination import remove_on_sigterm
from clusterable.data.io.writing import write_atomically

def save():
    with write_atomically(sys.argv[1]) as scratch:
        scratch.write_text("half")
        signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
        threading.Event().wait(30)

if sys.argv[2] == "main":
    save()
with remove_on_sigterm():
    worker = threading.Thread(target=save)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
"""


@pytest.mark.parametrize("cores", [1, 2])
def test_sigint_returns_best_labels(cores, monkeypatch):
    original, once = Annealer.anneal_population, threading.Lock()

    def call_then_interrupt(*arguments):
        original(*arguments)
        if once.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(Annealer, "anneal_population", call_then_interrupt)
    model = cl.models.max_cut(nx.cycle_graph(41))
    best = cl.optimize(model, seconds=600, cores=cores, random_seed=0)
    assert best.interrupted and best.energy == cl.energy(model, best.labels) < 10


@pytest.mark.parametrize("thread", ["main", "worker"])
def test_sigterm_during_save_preserves_original_file(thread, tmp_path, monkeypatch):
    (path := tmp_path / "saved").write_text("old")
    monkeypatch.setenv("PYTHONPATH", str(Path(cl.__file__).parents[1]))
    process = subprocess.run([sys.executable, "-c", SAVE_SCRIPT, path, thread], timeout=120)
    assert process.returncode == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
