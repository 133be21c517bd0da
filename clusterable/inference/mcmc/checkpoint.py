"""Save and restore a tempering run, so that a killed run resumes to identical draws."""

import json
import os
import time
from dataclasses import fields, is_dataclass
from typing import Any
from zipfile import BadZipFile, ZipFile

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from clusterable.data.io.source import wrap_read_errors
from clusterable.data.io.writing import require_writable, resolve_path, write_atomically
from clusterable.errors import InputError
from clusterable.inference.mcmc.tempering import Tempering
from clusterable.models.encoding import to_coordinate

FORMAT = "clusterable checkpoint 2"
MIN_INTERVAL_SECONDS = 2.0
MAX_WRITE_TIME_FRACTION = 0.05


class Checkpoint:
    """The checkpoint file of the run identified by `settings` and `rng`.

    Other files are never overwritten. Build the run with `self.rng` to reproduce its initial state.
    """

    def __init__(
        self, path: str | os.PathLike, settings: dict[str, Any], rng: np.random.Generator | None
    ) -> None:
        require_writable(path)
        self.path, self.source = resolve_path(path), f"the checkpoint {os.fspath(path)!r}"
        settings = settings | {"random_seed": rng and rng.bit_generator.state}
        self.identity: dict[str, Any] = {
            "format": FORMAT,
            "settings": {
                name: joblib.hash(_to_hash_input(value)) for name, value in settings.items()
            },
            "entropy": np.random.SeedSequence().entropy,
        }
        self.saved_header: dict[str, Any] | None = None
        if self.path.exists() and self.path.stat().st_size:
            self.saved_header = self._read_header()
            self.identity["entropy"] = self.saved_header["entropy"]
        self.rng = rng or np.random.default_rng(self.identity["entropy"])
        self.next_write_time = 0.0

    def _read_header(self) -> dict[str, Any]:
        with wrap_read_errors(self.source):
            try:
                with ZipFile(self.path) as archive:
                    # np.load skips the CRC check if a damaged array header shortens the read.
                    if (damaged := archive.testzip()) is not None:
                        raise ValueError(f"it is damaged; the checksum of {damaged} does not match")
                    header = json.loads(np.load(archive.open("header.npy")).item())
            except (BadZipFile, KeyError):
                header = {}
            if header.get("format") != FORMAT:
                raise ValueError("it is another kind of file, truncated, or from another release")
            hashes = self.identity["settings"]
            if differing := [name for name in hashes if hashes[name] != header["settings"][name]]:
                raise InputError(
                    f"This run differs from {self.source} in its {' and '.join(differing)}; "
                    "delete the file or pass a different checkpoint path."
                )
        return header

    def restore_run(self, run: Tempering) -> None:
        """Load the saved state into a new `run`, if the file exists."""
        if self.saved_header is None:
            return
        run.completed_chunks = self.saved_header["done"]
        run.stored_draws = self.saved_header["stored"]
        run.record = run.allocate_record() if run.stored_draws else None
        with wrap_read_errors(self.source), np.load(self.path) as file:
            for name, array in _collect_arrays(run).items():
                np.copyto(array, file[name].reshape(array.shape))
            for batch, state in zip(run.batches, self.saved_header["generators"], strict=True):
                batch.rng.bit_generator.state = state

    def save_run(self, run: Tempering, force: bool = False) -> None:
        """Save `run` between two chunks, if `force` is set or the write interval has elapsed."""
        start_time = time.monotonic()
        if not force and start_time < self.next_write_time:
            return
        generators = [batch.rng.bit_generator.state for batch in run.batches]
        header = self.identity | {
            "done": run.completed_chunks,
            "stored": run.stored_draws,
            "generators": generators,
        }
        arrays: dict[str, Any] = _collect_arrays(run)
        with write_atomically(self.path) as temp_path, temp_path.open("wb") as file:
            np.savez(file, header=json.dumps(header, default=np.ndarray.tolist), **arrays)
        elapsed = time.monotonic() - start_time
        interval = max(MIN_INTERVAL_SECONDS, elapsed / MAX_WRITE_TIME_FRACTION)
        self.next_write_time = start_time + interval


def _collect_arrays(run: Tempering) -> dict[str, np.ndarray]:
    """Return views of the state that persists between chunks; kernels rebuild caches from it."""
    containers: dict[str, Any] = {"record": run.get_draws()} if run.stored_draws else {}
    for index, batch in enumerate(run.batches):
        containers |= {
            f"{part}{index}": getattr(batch, part) for part in ("replicas", "ladder", "best")
        }
    return {
        f"{name}.{field}": array
        for name, container in containers.items()
        for field, array in container._asdict().items()
        if isinstance(array, np.ndarray)
    }


def _to_hash_input(value: Any) -> Any:
    """Return `value` without the caches that would change its hash between runs."""
    if is_dataclass(value):
        names = [field.name for field in fields(value) if field.name not in ("notes", "truth")]
        return type(value).__name__, [_to_hash_input(getattr(value, name)) for name in names]
    if sparse.issparse(value):
        matrix = sparse.csr_array(value).sorted_indices()
        return matrix.shape, matrix.indptr.astype(int), matrix.indices.astype(int), matrix.data
    if isinstance(value, pd.Index):
        return to_coordinate(value).tolist()
    return value
