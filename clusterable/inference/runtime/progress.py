"""Progress bars and status lines, shown only in terminals and notebooks."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

STATUS_DELAY_SECONDS = 2.0
REFRESH_SECONDS = 0.5
# One status line per process: the outermost call holds the lock, and nested calls print nothing.
_status_lock = threading.Lock()
_stages: dict[int, str] = {}


@contextmanager
def show_progress(title: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a progress bar by a number of steps."""
    console = Console(stderr=True)
    hidden = not (shown and (console.is_terminal or console.is_jupyter))
    with Progress(console=console, disable=hidden, transient=not console.is_jupyter) as progress:
        task = progress.add_task(title, total=total)
        yield lambda steps: progress.advance(task, steps)


@contextmanager
def show_status(title: str) -> Iterator[None]:
    """Show `title` or the current stage, and the elapsed time, after `STATUS_DELAY_SECONDS`.

    Also usable as a decorator. The line is cleared on exit.
    """
    show = _make_writer()
    if show is None or not _status_lock.acquire(blocking=False):
        yield
        return
    thread_id, start_time, done = threading.get_ident(), time.monotonic(), threading.Event()
    _stages[thread_id] = title

    def refresh_status() -> None:
        if done.wait(STATUS_DELAY_SECONDS):
            return
        while not done.is_set():
            show(f"{_stages[thread_id]} ... {time.monotonic() - start_time:.0f} s")
            done.wait(REFRESH_SECONDS)
        show("")

    thread = threading.Thread(target=refresh_status, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        try:
            thread.join()
        finally:
            _status_lock.release()
        del _stages[thread_id]


def set_stage(text: str) -> None:
    """Set the status line's text, if the calling thread owns it."""
    if threading.get_ident() in _stages:
        _stages[threading.get_ident()] = text


def _make_writer() -> Callable[[str], None] | None:
    """Return a function that rewrites the status line, or None if output is not interactive."""
    if Console().is_jupyter:
        from IPython.display import DisplayHandle

        handle, shown = DisplayHandle(), threading.Event()

        def write_to_notebook(text: str) -> None:
            (handle.update if shown.is_set() else handle.display)({"text/plain": text}, raw=True)
            shown.set()

        return write_to_notebook
    if sys.stderr is None or not sys.stderr.isatty():
        return None
    width = Console(stderr=True).width - 1
    return lambda text: print(f"\r{text:{width}.{width}}\r", end="", file=sys.stderr, flush=True)
