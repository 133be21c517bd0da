"""The files that a command reads and writes."""

import argparse
import os
from contextlib import suppress
from typing import Any

import clusterable as cl
from clusterable.cli.arguments import READER_OPTIONS
from clusterable.data.examples import example
from clusterable.data.io.label_files import read_known_labels
from clusterable.data.io.writing import require_writable, resolve_path
from clusterable.errors import InputError

OUTPUTS = ("labels", "save", "html")


def check_outputs(args: argparse.Namespace) -> None:
    """Reject an output path that is unwritable or that aliases an input or another output."""

    def get_file_id(path: str | int) -> object:
        """Return (device, inode), or the resolved path if the file does not exist."""
        resolved_path = path if isinstance(path, int) else resolve_path(path)
        with suppress(OSError):
            status = os.stat(resolved_path)
            return status.st_dev, status.st_ino
        return resolved_path

    inputs = {"the input": args.file, "--known": args.known, "--truth": args.truth}
    inputs |= {"--clusters": args.clusters, "the report": args.report}
    roles = {get_file_id(1): "standard output"} | {
        get_file_id(0 if path == "-" else path): role
        for role, path in inputs.items()
        if path is not None and (role not in ("--truth", "--clusters") or os.path.isfile(path))
    }
    for name in OUTPUTS:
        if (path := getattr(args, name)) is not None:
            require_writable(path)
            if (role := roles.setdefault(get_file_id(path), f"--{name}")) != f"--{name}":
                raise InputError(f"--{name} {path!r} is the same file as {role}.")


def read_data(args: argparse.Namespace, **defaults: Any) -> Any:
    """Read FILE, or load the data set named by --example."""
    options = {name: value for name in READER_OPTIONS if (value := getattr(args, name)) is not None}
    if not args.example:
        return cl.read(args.file, **defaults | options)
    for name in {"part", "header"} & set(options):
        raise InputError(f"--{name} does not apply to an example.")
    return example(args.example, **defaults | options)


def load_known_labels(path: str | None, data: Any) -> dict[Any, Any] | None:
    """Read known labels by item from `path`; return None if `path` is None."""
    return None if path is None else read_known_labels(path, data.items)
