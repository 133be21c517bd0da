"""Fallback cache directories for an unwritable home directory, as in many containers."""

import atexit
import os
import shutil
import tempfile


def ensure_cache_directories() -> None:
    """Give PyTensor and ArviZ a temporary directory if home is unwritable, so that they import.

    User settings take precedence. The directory is private, since PyTensor executes its contents.
    """
    if os.access(os.path.expanduser("~"), os.W_OK):
        return
    directory, owner_pid = tempfile.mkdtemp(prefix="clusterable-"), os.getpid()

    @atexit.register
    def remove_directory() -> None:
        if os.getpid() == owner_pid:  # not in a forked child
            shutil.rmtree(directory, ignore_errors=True)

    os.environ.setdefault("XDG_CACHE_HOME", directory)
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if "compiledir" not in flags and "PYTENSORRC" not in os.environ:
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={directory},{flags}"
