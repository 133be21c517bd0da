"""Cell Ranger count matrices, which store genes as rows and cells as columns."""

import io
import re
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from clusterable.data.io.source import load_bytes
from clusterable.data.options import format_count
from clusterable.errors import InputError

_MATRIX_NAME = re.compile(r"(.*)matrix\.mtx(\.gz)?")


def find_file(directory: Path, *names: str) -> Path | None:
    """Return the first of `names` that exists in `directory`, gzipped or not."""
    paths = (directory / f"{name}{suffix}" for name in names for suffix in ("", ".gz"))
    return next(filter(Path.is_file, paths), None)


def find_axis_files(matrix_path: Path) -> list[Path]:
    """Return the barcode and feature files beside `matrix_path`, or [] if either is absent."""
    if not (match := _MATRIX_NAME.fullmatch(matrix_path.name)):
        return []
    barcodes = find_file(matrix_path.parent, f"{match[1]}barcodes.tsv")
    features = find_file(matrix_path.parent, f"{match[1]}features.tsv", f"{match[1]}genes.tsv")
    return [barcodes, features] if barcodes and features else []


def load_matrix_directory(matrix: Any, axis_files: list[Path]) -> tuple[Any, tuple[str, ...]]:
    """Return an AnnData and notes for `matrix` and its barcode and feature files."""
    barcodes, features = (
        pd.read_csv(io.BytesIO(load_bytes(path)), sep="\t", header=None, dtype=str, na_filter=False)
        for path in axis_files
    )
    return _build_anndata(matrix, barcodes[0], features.get(1, features[0]), features.get(2))


def load_hdf5_group(group: Any) -> tuple[Any, tuple[str, ...]]:
    """Return an AnnData and notes for the "matrix" group of a Cell Ranger HDF5 file."""
    arrays = tuple(group[name][()] for name in ("data", "indices", "indptr"))
    matrix = sparse.csc_array(arrays, shape=tuple(group["shape"]))
    matrix.check_format()
    keys = ("barcodes", "features/name", "features/feature_type")
    return _build_anndata(matrix, *(group[key].asstr()[()] for key in keys))


def _build_anndata(
    matrix: Any, barcodes: Any, genes: Any, feature_types: Any
) -> tuple[Any, tuple[str, ...]]:
    """Transpose `matrix`. Antibody and guide counts are dropped if there are genes too."""
    import anndata

    if matrix.shape != (len(genes), len(barcodes)):
        raise InputError(
            f"Expected a matrix of {len(genes):,} features by {len(barcodes):,} barcodes; "
            f"got shape {matrix.shape}."
        )
    cells = anndata.AnnData(sparse.csr_matrix(matrix.T))
    cells.obs_names, cells.var_names = list(barcodes), list(genes)
    is_gene = pd.Series(feature_types, dtype=object).eq("Gene Expression").to_numpy()
    if is_gene.all() or not is_gene.any():
        return cells, ()
    note = f"Set aside {format_count((~is_gene).sum(), 'feature')}: not gene expression."
    return cells[:, is_gene].copy(), (note,)
