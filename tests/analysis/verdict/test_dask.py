"""Work that goes through joblib gives the same answer on a Dask cluster, even a failing one."""

import operator
import threading

import joblib
import pandas as pd
import pytest
from sklearn import datasets

import clusterable as cl
from clusterable.inference.runtime.parallel import run_jobs

distributed = pytest.importorskip("distributed")


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_matches_a_serial_run():
    points = datasets.make_blobs(300, centers=[[0, 0], [8, 0], [0, 20]], random_state=0)[0]
    graph = cl.simulate.planted_partition(5000, 2, 20, 4, random_seed=0)

    def work(cores):
        report = cl.assess(points, cores=cores, random_seed=0)
        fit = cl.learn_sbm(graph, 2, cores=cores, random_seed=0)
        phases = cl.phase_diagram(2, 6, [0.1, 0.3], n=500, cores=cores, random_seed=0)
        return report.scan, fit.marginals, phases["overlap"].to_dataframe()

    serial = work(1)
    local = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**local) as cluster, distributed.Client(cluster) as client:
        finished, victims = threading.Event(), []

        def kill_the_first_busy_worker():
            while not victims and not finished.wait(0.02):
                victims.extend([one for one, tasks in client.processing().items() if tasks][:1])
            for nanny in cluster.workers.values():
                if nanny.worker_address in victims:
                    nanny.process.process._process.kill()

        killer = threading.Thread(target=kill_the_first_busy_worker)
        killer.start()
        try:
            with joblib.parallel_config(backend="dask"):
                spread = work(2)
        finally:
            finished.set()
            killer.join()
    assert victims
    for one, other in zip(serial, spread, strict=True):
        pd.testing.assert_frame_equal(one, other)


class Counted:
    """Data that notes each time it is sent."""

    sent = 0

    def __reduce__(self):
        Counted.sent += 1
        return int, (10,)


def test_each_worker_process_is_sent_the_data_once():
    data = Counted()
    with joblib.parallel_config(backend="loky"):
        assert run_jobs(operator.add, [(data, job) for job in range(7)], 2) == list(range(10, 17))
    assert Counted.sent == 2
