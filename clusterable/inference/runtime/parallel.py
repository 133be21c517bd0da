"""Parallel execution: threads for kernels that share arrays, joblib for independent jobs."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import joblib
from joblib.parallel import ThreadingBackend, get_active_backend

from clusterable.errors import validate_count

_core_limit = ContextVar("core_share", default=2**16)


def resolve_cores(cores: int | None) -> int:
    """Return the number of threads; by default, all the CPUs available to the process."""
    return joblib.cpu_count() if cores is None else validate_count("cores", cores)


@contextmanager
def open_thread_map(cores: int | None) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield an ordered, threaded `map`. The pool is not reused, since it would hang after fork."""
    if resolve_cores(cores) == 1:
        yield map
    else:
        with ThreadPoolExecutor(resolve_cores(cores)) as pool:
            yield pool.map


def run_jobs(work: Callable[..., Any], jobs: Iterable[tuple], cores: int | None) -> list[Any]:
    """Call `work(*job)` for each job, on the backend of `joblib.parallel_config` or on threads.

    With one core, jobs run in the calling thread. Nested calls divide `cores` among them.
    """
    calls = [partial(work, *job) for job in jobs]
    cores = min(resolve_cores(cores), _core_limit.get())
    if min(cores, len(calls)) <= 1:
        return _run_serially(calls)
    if not isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend):
        return _run_on_backend(calls, cores)

    def call_with_limit(call: Callable[[], Any]) -> Any:
        _core_limit.set(max(cores // len(calls), 1))
        return call()

    with open_thread_map(cores) as map_calls:  # joblib's pool polls and uses three extra threads
        return list(map_calls(call_with_limit, calls))


def _run_serially(calls: list[Any]) -> list[Any]:
    return [call() for call in calls]


def _run_on_backend(calls: list[Any], cores: int) -> list[Any]:
    """Submit one task per worker, so that data shared by its calls are transferred once."""
    count = min(joblib.effective_n_jobs(cores), len(calls))
    # Bind the arguments: Dask would store them on one worker and lose the task if it died.
    tasks = (
        joblib.delayed(partial(_run_serially, calls[first::count]))() for first in range(count)
    )
    results = joblib.Parallel(n_jobs=cores, batch_size=1)(tasks)
    return [results[index % count][index // count] for index in range(len(calls))]
