"""Atomic file writing, and escaping of user-supplied text."""

import csv
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from clusterable.data.io.termination import remove_on_sigterm
from clusterable.errors import InputError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def resolve_path(path: str | os.PathLike) -> Path:
    """Return the absolute path, with `~` expanded and symbolic links resolved."""
    return Path(os.path.realpath(os.path.expanduser(path)))


@contextmanager
def _create_temporary_file(path: str | os.PathLike) -> Iterator[tuple[Path, Path]]:
    """Yield an empty temporary file in the directory of `path`, and the resolved `path`."""
    target = resolve_path(path)
    temporary_path = target.parent / f".clusterable-{secrets.token_hex(8)}.tmp"
    try:
        if os.fspath(path) == "-" or (target.exists() and not target.is_file()):
            raise OSError("it is not an ordinary file")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError("it is read-only")
        with remove_on_sigterm(temporary_path):
            temporary_path.touch(exist_ok=False)
            try:
                yield temporary_path, target
            finally:
                temporary_path.unlink(missing_ok=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot write {os.fspath(path)!r}: {cause}.") from error


def require_writable(path: str | os.PathLike) -> None:
    """Raise before any computation if `write_atomically` would reject `path`."""
    with _create_temporary_file(path):
        pass


@contextmanager
def write_atomically(path: str | os.PathLike) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path` if the block succeeds."""
    with _create_temporary_file(path) as (temporary_path, target):
        if target.exists():
            shutil.copymode(target, temporary_path)
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(temporary_path, target)


def write_csv(table: pd.DataFrame, path: str | os.PathLike) -> None:
    """Write `table` with its index as the column `id`, escaping spreadsheet formulas."""
    table = table.rename_axis("id").reset_index()
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype(object).map(escape_formula, na_action="ignore")
    with write_atomically(path) as temporary_path:
        table.to_csv(
            temporary_path, index=False, quoting=csv.QUOTE_NONNUMERIC, errors="backslashreplace"
        )


def escape_formula(cell: Any) -> str:
    """Return `str(cell)`, prefixed with an apostrophe if a spreadsheet would evaluate it."""
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) else text


def to_printable(value: Any, max_length: int | None = None) -> str:
    """Return `str(value)` with control characters escaped, truncated to `max_length`."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
    return text if max_length is None or len(text) <= max_length else f"{text[: max_length - 3]}..."
