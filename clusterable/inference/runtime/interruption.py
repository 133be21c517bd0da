"""Run compiled code so that Ctrl-C responds promptly and leaves a consistent state."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any

from clusterable.data.io.termination import remove_on_sigterm

GRACE_SECONDS = 1.0


def run_interruptibly(work: Callable[[Event], Any]) -> None:
    """Call `work` with an event that Ctrl-C sets, and raise KeyboardInterrupt once it has stopped.

    `work` runs in a worker thread, because only the main thread receives signals. Ctrl-C thus
    never interrupts a step midway, and a kernel that exceeds `GRACE_SECONDS` ends in background.
    """
    stop, pool, futures = Event(), ThreadPoolExecutor(1), []
    try:
        with remove_on_sigterm():
            futures.append(pool.submit(work, stop))
            while not wait(futures, 0.1).done:  # on Windows, Ctrl-C needs a wait with a timeout
                pass
    except KeyboardInterrupt:
        stop.set()
        wait(futures, GRACE_SECONDS)
        raise
    finally:
        stop.set()
        pool.shutdown(wait=False)
    futures[0].result()
