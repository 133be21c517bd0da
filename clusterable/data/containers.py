"""The three data containers. `as_data` validates them; later code assumes valid arrays."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from clusterable.data.column_types import infer_types
from clusterable.data.limits import check_cell_limit
from clusterable.data.options import find_column


class _Container:
    items: pd.Index
    annotations: pd.DataFrame

    def __post_init__(self) -> None:
        if self.annotations.columns.empty:
            object.__setattr__(self, "annotations", pd.DataFrame(index=self.items))
        elif not self.annotations.index.equals(self.items):
            object.__setattr__(self, "annotations", self.annotations.reindex(self.items))

    def parts(self) -> dict[str, Any]:
        """Return the constructor arguments of this object. Sparse values stay sparse."""
        return {part.name: vars(self)[part.name] for part in fields(self)}  # type: ignore[arg-type]

    def replace(self, **changes: Any) -> Self:
        """Return a copy with the fields in `changes` replaced."""
        return type(self)(**self.parts() | changes)


class _LazyDenseField:
    """Field descriptor that stores a dense or CSR matrix and densifies it on first access."""

    def __set__(self, points: Any, matrix: np.ndarray | csr_array) -> None:
        vars(points)["values"] = matrix

    def __get__(self, points: Any, owner: Any = None) -> np.ndarray:
        if points is None:
            raise AttributeError("values")  # tells `dataclass` that there is no default
        attributes = vars(points)
        if not isinstance(attributes["values"], csr_array):
            return attributes["values"]
        if "dense" not in attributes:
            check_cell_limit(*attributes["values"].shape)
            attributes["dense"] = attributes["values"].toarray()
        return attributes["dense"]


@dataclass(frozen=True, eq=False, repr=False)
class Points(_Container):
    """Items as the rows of a table.

    Attributes
    ----------
    items, columns : pandas.Index
        The ids of the rows and the names of the features.
    values : numpy.ndarray
        Float64, with a row per item and NaN for a missing value. A CSR input is stored in
        `sparse` and densified on first access.
    notes : tuple of str
        What was excluded during reading, and why.
    truth : pandas.Series or None
        Reference labels, indexed by item.
    types : tuple of str
        "real", "count", "ordinal", "binary" or "category" for each column. Inferred from the
        values if left out.
    categories : dict
        Maps the position of each text column to the level names of its codes 0, 1, 2, ...
    annotations : pandas.DataFrame
        Columns that describe the items but are not clustered.
    embedding : pandas.DataFrame or None
        Two-dimensional plot coordinates supplied with the data, such as a UMAP, indexed by item.
    originals : Points or None
        The source measurements of derived features, such as the genes of principal components.
        They are used to describe clusters and are not saved with a report.
    layer : str or None
        The AnnData matrix that `values` came from; prediction reads the same layer.

    Examples
    --------
    >>> import clusterable as cl
    >>> cl.as_data([[0.5, 0, 0], [1.5, 12, 1], [2.5, 3, 1]]).types
    ('real', 'count', 'binary')
    """

    items: pd.Index
    columns: pd.Index
    values: _LazyDenseField = _LazyDenseField()
    notes: tuple[str, ...] = ()
    truth: pd.Series | None = None
    types: tuple[str, ...] = ()
    categories: dict[int, pd.Index] = field(default_factory=dict)
    annotations: pd.DataFrame = field(default_factory=pd.DataFrame)
    embedding: pd.DataFrame | None = None
    originals: "Points | None" = None
    layer: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.types:
            object.__setattr__(self, "types", infer_types(self.matrix))

    def __repr__(self) -> str:
        type_counts = ", ".join(f"{self.types.count(t):,} {t}" for t in dict.fromkeys(self.types))
        return "\n".join(
            [f"Points: {len(self.items):,} items; columns: {type_counts}.", *self.notes]
        )

    @property
    def matrix(self) -> Any:
        """The values as stored, dense or CSR."""
        return vars(self)["values"]

    @property
    def sparse(self) -> csr_array | None:
        """The values as float64 CSR without missing entries, or None if the input was dense."""
        return self.matrix if isinstance(self.matrix, csr_array) else None

    def take(self, rows: np.ndarray) -> "Points":
        """Return the rows selected by `rows`, an index array or a boolean mask."""
        return self.replace(items=self.items[rows], values=self.matrix[rows])

    def select(self, positions: Any) -> "Points":
        """Return the columns at `positions`."""
        levels = self.categories
        return self.replace(
            columns=self.columns[positions],
            values=self.matrix[:, positions],
            types=tuple(self.types[old] for old in positions),
            categories={new: levels[old] for new, old in enumerate(positions) if old in levels},
        )

    def with_values(self, values: np.ndarray) -> "Points":
        """Return a copy with `values` replaced and the column types inferred again."""
        same_width = values.shape[1] == len(self.columns)
        columns = self.columns if same_width else pd.RangeIndex(values.shape[1])
        return self.replace(columns=columns, values=values, types=(), categories={})

    def complete(self) -> "Points":
        """Return the rows without missing values."""
        if self.sparse is not None:
            return self
        is_complete = ~np.isnan(self.values).any(axis=1)
        return self if is_complete.all() else self.take(is_complete)

    def numeric(self) -> "Points":
        """Return the points with each "category" column one-hot encoded, for geometric models."""
        if "category" not in self.types:
            return self
        levels = {j: self.categories[j] for j, kind in enumerate(self.types) if kind == "category"}
        widths = [len(levels[j]) if j in levels else 1 for j in range(len(self.columns))]
        check_cell_limit(len(self.items), sum(widths))
        values = np.repeat(self.values, widths, axis=1)
        names: list[Any] = []
        types: list[str] = []
        for j, name in enumerate(self.columns):
            if j in levels:
                block = values[:, len(names) : len(names) + widths[j]]
                np.equal(block, np.arange(widths[j]), out=block, where=~np.isnan(block))
            names += [f"{name}={level}" for level in levels[j]] if j in levels else [name]
            types += ["binary" if j in levels else self.types[j]] * widths[j]
        columns = pd.Index(names, tupleize_cols=False)
        return self.replace(columns=columns, values=values, types=tuple(types), categories={})

    def column(self, position: int) -> pd.Series:
        """Return the feature at `position` as a Series, with codes decoded to level names."""
        cells = self.matrix[:, [position]]
        cells = (cells if self.sparse is None else cells.toarray()).ravel()
        if position in self.categories:
            codes = np.nan_to_num(cells, nan=-1).astype(int)
            ordered = self.types[position] == "ordinal"
            cells = pd.Categorical.from_codes(codes, self.categories[position], ordered)
        return pd.Series(cells, self.items, name=self.columns[position])

    def set_aside(self, name: Any) -> tuple["Points", pd.Series]:
        """Move column `name` to `annotations`; return the new points and that column."""
        name = find_column(name, self.columns.append(self.annotations.columns))
        if name in self.annotations.columns:
            return self, self.annotations[name]
        position = self.columns.get_loc(name)
        annotations = self.annotations.copy()
        annotations[name] = self.column(position)
        remaining = self.select(np.delete(np.arange(len(self.columns)), position))
        return remaining.replace(annotations=annotations), annotations[name]


@dataclass(frozen=True, eq=False, repr=False)
class Graph(_Container):
    """Items as the nodes of a graph. Matrices are float64 CSR without diagonal or stored zeros.

    Attributes
    ----------
    items : pandas.Index
        The ids of the nodes.
    adjacency : scipy.sparse.csr_array
        Symmetric: each pair's weight, or else its multiplicity, summed over both directions.
        Without weights or repeated arcs, each linked pair has weight 1.
    notes : tuple of str
        What was excluded during reading, and why.
    truth : pandas.Series or None
        Reference labels, indexed by item.
    arcs : scipy.sparse.csr_array or None
        The same sums by direction, from row to column; None if the graph is undirected.
    repeats : scipy.sparse.csr_array or None
        The multiplicity of each arc (of each pair, if undirected). None unless there are both
        repeats and weights, since multiplicities alone are used as the weights.
    sides : numpy.ndarray or None
        0 or 1 for each node, if the source indicates that the graph is bipartite.
    annotations : pandas.DataFrame
        The attributes of the nodes.
    embedding : pandas.DataFrame or None
        As for `Points`.

    Examples
    --------
    >>> import clusterable as cl, networkx as nx
    >>> graph = cl.as_data(nx.MultiDiGraph([(0, 1), (0, 1), (1, 0)]))
    >>> float(graph.arcs[0, 1]), float(graph.adjacency[0, 1])
    (2.0, 3.0)
    """

    items: pd.Index
    adjacency: csr_array
    notes: tuple[str, ...] = ()
    truth: pd.Series | None = None
    arcs: csr_array | None = None
    repeats: csr_array | None = None
    sides: np.ndarray | None = None
    annotations: pd.DataFrame = field(default_factory=pd.DataFrame)
    embedding: pd.DataFrame | None = None

    def __repr__(self) -> str:
        traits = [name for name in ("directed", "weighted", "signed") if getattr(self, name)]
        traits += [] if self.sides is None else ["bipartite"]
        sizes = f"{len(self.items):,} nodes", f"{self.adjacency.nnz // 2:,} linked pairs"
        return "\n".join([f"Graph: {', '.join([*sizes, *traits])}.", *self.notes])

    @property
    def signed(self) -> bool:
        """Whether any weight is negative."""
        return bool((self.adjacency.data < 0).any())

    @property
    def directed(self) -> bool:
        """Whether the graph is directed, that is, `arcs` is not None."""
        return self.arcs is not None

    @property
    def weighted(self) -> bool:
        """Whether any weight or multiplicity differs from 1."""
        return bool((self.adjacency.data != 1).any())

    def take(self, nodes: np.ndarray) -> "Graph":
        """Return the subgraph induced by `nodes`, an index array or a boolean mask."""
        matrices = {name: getattr(self, name) for name in ("adjacency", "arcs", "repeats")}
        return self.replace(
            items=self.items[nodes],
            sides=None if self.sides is None else self.sides[nodes],
            **{name: m[nodes][:, nodes] for name, m in matrices.items() if m is not None},
        )


@dataclass(frozen=True, eq=False)
class Distances(_Container):
    """Items represented by their pairwise distances.

    Attributes
    ----------
    items : pandas.Index
        The ids.
    matrix : numpy.ndarray
        Symmetric and non-negative, with a zero diagonal.
    notes, truth, annotations, embedding
        As for `Points`.

    Examples
    --------
    >>> import clusterable as cl
    >>> words = cl.distances(["kitten", "sitting", "mitten"], "edit")
    >>> words.items.tolist(), words.matrix.shape
    ([0, 1, 2], (3, 3))
    """

    items: pd.Index
    matrix: np.ndarray
    notes: tuple[str, ...] = ()
    truth: pd.Series | None = None
    annotations: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    embedding: pd.DataFrame | None = field(default=None, repr=False)


Data = Points | Graph | Distances
