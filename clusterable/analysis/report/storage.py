"""Read and write a report as one NetCDF file. docs/saving.md specifies the format."""

import io
import json
import os
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
import xarray as xr

from clusterable.analysis.report.description.summary import Description
from clusterable.analysis.report.integrity import build_trailer, has_trailer, verify_content
from clusterable.analysis.report.prediction import STORED
from clusterable.data.io.source import wrap_read_errors
from clusterable.data.io.storage import Deserializer, Serializer
from clusterable.data.io.writing import resolve_path, write_atomically
from clusterable.data.limits import MAX_CELLS
from clusterable.errors import InputError
from clusterable.inference.runtime.interruption import run_interruptibly

FORMAT = "clusterable report"
FORMAT_VERSION = 3
MAX_LOADED_BYTES = 4 * 8 * MAX_CELLS  # enough for the largest data, its draws and its tables
_HDF5_SIGNATURE = b"\x89HDF"
_RECORDS = (Description, *STORED)
# The format version that introduced each field. They are listed explicitly, so that renaming a
# field of Report cannot change the format. `data` is first, because the others refer to its ids.
SAVED_FIELDS = {
    **dict.fromkeys(("data", "verdict", "k", "labels", "confidence", "clusters", "scan"), 1),
    **dict.fromkeys(("rival", "profile", "levels", "view", "beta", "p_value", "null"), 1),
    **dict.fromkeys(("explanation", "melting"), 1),
    **dict.fromkeys(("noise", "pairs", "merged", "tree", "prediction", "description"), 2),
    **dict.fromkeys(("alpha", "replicates", "held_out_gain", "held_out_error"), 3),
}


def write_report(
    values: dict[str, Any], draws: dict[str, xr.Dataset], path: str | os.PathLike
) -> None:
    """Write the `SAVED_FIELDS` of `values` to the group `report`, alongside ArviZ's groups."""
    serializer = Serializer(_RECORDS)
    contents = {name: serializer.serialize(values[name], name) for name in SAVED_FIELDS}
    text = np.frombuffer(json.dumps(contents, allow_nan=False).encode(), np.uint8)
    variables = {
        name: ([f"{name}.axis{axis}" for axis in range(array.ndim)], array)
        for name, array in ({"contents": text} | serializer.arrays).items()
    }
    # HDF5 writes to memory, because it can segfault after a failed write to disk.
    content = _run_in_thread(lambda: _encode_groups(draws | {"report": xr.Dataset(variables)}))
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.writelines([content, build_trailer(content)])


def read_report(path: str | os.PathLike) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
    """Return the `values` and `draws` given to `write_report`. Loads eagerly, closing the file."""
    source = repr(os.fspath(path))
    with wrap_read_errors(source):
        with resolve_path(path).open("rb") as file:
            if file.read(len(_HDF5_SIGNATURE)) != _HDF5_SIGNATURE:
                raise InputError(f"{source} is not a report saved by clusterable.")
            _check_size(os.fstat(file.fileno()).st_size, source)
            file.seek(0)
            content = file.read()
        verify_content(content)
        version, groups = _run_in_thread(lambda: _decode_groups(content, source))
        arrays = {str(name): array.to_numpy() for name, array in groups.pop("report").items()}
        contents = json.loads(arrays["contents"].tobytes())
        deserializer = Deserializer(arrays, _RECORDS)
        values = {
            name: deserializer.deserialize(contents[name], name) if version >= added else None
            for name, added in SAVED_FIELDS.items()
        }
    return values, groups


def _run_in_thread(function: Callable[[], Any]) -> Any:
    """Return `function()`. On the main thread, h5py's callbacks would discard KeyboardInterrupt."""
    results = []
    run_interruptibly(lambda _: results.append(function()))
    return results.pop()


def _encode_groups(groups: dict[str, xr.Dataset]) -> memoryview:
    """Return the NetCDF bytes. Large integer arrays are compressed; floats compress too poorly."""
    encoding = {
        f"/{group_name}": {
            name: {"zlib": True, "complevel": 1}
            for name, variable in group.data_vars.items()
            if variable.dtype.kind in "iu" and variable.nbytes > 4096
        }
        for group_name, group in groups.items()
    }
    root = xr.Dataset(attrs={"format": FORMAT, "format_version": FORMAT_VERSION})
    tree = xr.DataTree.from_dict({"/": root} | groups)
    return tree.to_netcdf(engine="h5netcdf", encoding=encoding)


def _decode_groups(content: bytes, source: str) -> tuple[int, dict[str, xr.Dataset]]:
    """Return the format version and the groups of the NetCDF bytes `content`."""
    with h5py.File(io.BytesIO(content)) as root:
        if str(root.attrs.get("format")) != FORMAT:
            raise InputError(f"{source} is not a report saved by clusterable.")
        if (version := int(np.ravel(root.attrs["format_version"])[0])) > FORMAT_VERSION:
            raise InputError(
                f"{source} has format version {version} and this release reads up to "
                f"{FORMAT_VERSION}; upgrade clusterable."
            )
        sizes: list[int] = []
        root.visititems(lambda _, node: sizes.append(getattr(node, "nbytes", 0)))
    _check_size(sum(sizes), source)
    if version >= 3 and not has_trailer(content):
        raise ValueError("its checksum is missing; the file is damaged or was modified")
    with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as tree:
        groups = {name: child.to_dataset().load() for name, child in tree.children.items()}
    return version, {name: group.drop_encoding() for name, group in groups.items()}


def _check_size(byte_count: int, source: str) -> None:
    if byte_count > MAX_LOADED_BYTES:
        raise InputError(
            f"{source} declares {byte_count:,} bytes; the limit is {MAX_LOADED_BYTES:,}."
        )
