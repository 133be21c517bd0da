"""Removal of partially written files on SIGTERM, as sent by `kill` and job schedulers."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_TEMPORARY_PATHS: set[Path] = set()


@contextmanager
def remove_on_sigterm(path: Path | None = None) -> Iterator[None]:
    """On SIGTERM, delete `path` and the paths registered by other threads, then terminate.

    Only the main thread can install a handler, so it enters this context with `path=None` while
    other threads write. An existing SIGTERM handler is left installed.
    """
    installs_handler = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    )
    paths = {path} if path else set()
    _TEMPORARY_PATHS.update(paths)
    if installs_handler:
        signal.signal(signal.SIGTERM, _handle_sigterm)
    try:
        yield
    finally:
        if installs_handler:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _TEMPORARY_PATHS.difference_update(paths)


def _handle_sigterm(signal_number: int, frame: Any) -> None:
    try:
        for path in list(_TEMPORARY_PATHS):
            path.unlink(missing_ok=True)
    finally:
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)
    raise SystemExit(128 + signal_number)  # PID 1 in a container is exempt from the default action
