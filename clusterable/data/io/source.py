"""Size-limited reading of files and standard input, and conversion of errors to InputError."""

import codecs
import gzip
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO

import charset_normalizer

from clusterable.data.limits import MAX_FILE_BYTES
from clusterable.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def load_bytes(path: str | os.PathLike) -> bytes:
    """Read `path`, or standard input for "-"; decompress gzip and strip a UTF-8 BOM."""
    with (
        nullcontext(sys.stdin.buffer) if path == "-" else open(os.path.expanduser(path), "rb") as f
    ):
        size = 0 if path == "-" else os.fstat(f.fileno()).st_size
        content = _read_within_limit(f, size)
    if content.startswith(b"\x1f\x8b"):
        content = _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(content)))
    return content.removeprefix(codecs.BOM_UTF8)


def transcode_text(content: bytes) -> bytes:
    """Convert UTF-8, UTF-16 or Windows-1252 text to UTF-8 with LF line endings."""
    # These settings disable scoring by language, which mistakes short UTF-8 for Windows-1252.
    match = charset_normalizer.from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError("Expected text in UTF-8, UTF-16 or Windows-1252; save the file as UTF-8.")
    # A lone CR before a space makes pandas allocate without bound.
    return str(match).encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _read_within_limit(stream: BinaryIO | gzip.GzipFile, expected_size: int = 0) -> bytes:
    """Read up to MAX_FILE_BYTES. With the right `expected_size`, one chunk is read, not copied."""
    chunks: list[bytes] = []
    size = 0
    while max(size, expected_size) <= MAX_FILE_BYTES:
        if not (chunk := stream.read(max(expected_size - size, 2**22))):
            return b"".join(chunks)
        chunks.append(chunk)
        size += len(chunk)
    raise InputError(f"The file size exceeds the limit of {MAX_FILE_BYTES:,} bytes.")


@contextmanager
def wrap_read_errors(source: str) -> Iterator[None]:
    """Re-raise I/O, decoding and third-party parser errors as an InputError that names `source`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise InputError(
            f"Reading {source} needs another package: pip install 'clusterable[files]'."
        ) from error
    except Exception as error:  # parsers raise arbitrary exception types on corrupt files
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:200]
        raise InputError(f"Cannot read {source}: {cause.rstrip('.')}.") from error
