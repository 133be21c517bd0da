"""AnnData objects and .h5ad files."""

import io
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from clusterable.data.column_types import infer_shared_type
from clusterable.data.containers import Data, Points
from clusterable.data.graphs import build_graph_from_matrix
from clusterable.data.io.cell_ranger import load_hdf5_group
from clusterable.data.limits import check_cell_limit
from clusterable.data.options import (
    ReadOptions,
    as_unique_index,
    find_column,
    find_columns,
    format_option,
)
from clusterable.data.points import (
    build_points_from_array,
    build_points_from_sparse,
    select_annotations,
)
from clusterable.errors import InputError, format_names

_EMBEDDING_KEYS = ("X_umap", "X_tsne", "X_draw_graph_fa", "X_draw_graph_fr")


def read_h5ad(content: bytes, options: ReadOptions) -> Data:
    """Read an AnnData or Cell Ranger HDF5 file."""
    import anndata
    import h5py

    with h5py.File(io.BytesIO(content)) as file:
        sizes: list[int] = []
        file.visititems(lambda _, node: sizes.append(getattr(node, "size", 0)))
        check_cell_limit(max(sizes, default=0), 1)
        if "matrix/barcodes" in file:
            cells, notes = load_hdf5_group(file["matrix"])
            return convert_anndata(cells, options, notes)
        if "obs" not in file:
            raise InputError("This HDF5 file is not AnnData; a saved report opens with `load`.")
    return convert_anndata(anndata.read_h5ad(io.BytesIO(content)), options)


def convert_anndata(adata: Any, options: ReadOptions, notes: tuple[str, ...] = ()) -> Data:
    """Convert the matrix named by `options.layer`: by default X_pca if present, else X."""
    options.reject_options("AnnData", "missing", "directed")
    if options.kind != "points":
        options.reject_options("AnnData", "kind")
    ids, truth = (
        None if name is None else adata.obs[find_column(name, adata.obs.columns)]
        for name in (options.id, options.truth)
    )
    items = as_unique_index(adata.obs_names if ids is None else ids)
    selects_genes = options.columns is not None or options.drop is not None
    layer = options.layer or ("X_pca" if "X_pca" in adata.obsm and not selects_genes else "X")
    has_x = not adata.isbacked or "X" in adata.file
    matrices = {"X": adata.X if has_x else None, "raw": getattr(adata.raw, "X", None)}
    matrices |= {name: adata.layers[name] for name in adata.layers if name}  # None aliases X
    matrices = {name: matrix for name, matrix in matrices.items() if matrix is not None}
    data: Data
    if layer in matrices:
        names = (adata.raw if layer == "raw" else adata).var_names
        data = _build_points(matrices[layer], items, names).replace(layer=layer)
    elif layer in adata.obsm:
        prefix = "PC" if layer == "X_pca" else layer.removeprefix("X_")
        names = [f"{prefix} {axis + 1}" for axis in range(adata.obsm[layer].shape[1])]
        data = _build_points(adata.obsm[layer], items, pd.Index(names)).replace(layer=layer)
        # Clusters are fitted on the components and described by genes. As in scanpy, prefer raw.
        source = adata if adata.raw is None else adata.raw
        if not adata.isbacked and source.X is not None and source.X.shape[1]:
            try:
                data = data.replace(originals=_build_points(source.X, items, source.var_names))
            except InputError as error:
                data = data.replace(notes=(f"The genes cannot describe the clusters. {error}",))
    elif layer in adata.obsp and layer.endswith("connectivities"):
        options.reject_options("a neighbour graph", "columns", "drop")
        data = build_graph_from_matrix(adata.obsp[layer], items)
    else:
        graphs = [name for name in adata.obsp if name.endswith("connectivities")]
        available = format_names([*matrices, *adata.obsm, *graphs], 20)
        raise InputError(
            f"There is no {layer!r} for {format_option('layer')}; the data has {available}."
        )
    if selects_genes and isinstance(data, Points):
        selected = data.columns.isin(find_columns(options.columns, data.columns) or data.columns)
        data = data.select(
            np.flatnonzero(selected & ~data.columns.isin(find_columns(options.drop, data.columns)))
        )
    if embedding_key := next((name for name in _EMBEDDING_KEYS if name in adata.obsm), None):
        axes = [f"{embedding_key.removeprefix('X_').upper()} {axis}" for axis in (1, 2)]
        coordinates = np.array(adata.obsm[embedding_key], float)[:, :2]
        data = data.replace(embedding=pd.DataFrame(coordinates, items, axes))
    if layer != "X":
        notes += (f"Used {layer!r}; {format_option('layer')} picks another matrix.",)
    return data.replace(
        notes=(*notes, *data.notes),
        truth=None if truth is None else truth.set_axis(items),
        annotations=select_annotations(adata.obs, items),
    )


def _build_points(matrix: Any, items: pd.Index, columns: pd.Index) -> Points:
    if hasattr(matrix, "to_memory"):  # a disk-backed sparse matrix
        matrix = matrix.to_memory()
    points = (
        build_points_from_sparse(matrix)
        if sparse.issparse(matrix)
        else build_points_from_array(matrix)
    )
    return Points(items, columns, points.matrix, types=infer_shared_type(points.matrix))
