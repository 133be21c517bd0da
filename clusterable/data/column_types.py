"""Type inference for numeric columns."""

import numpy as np
from scipy import sparse

TYPES = ("real", "count", "ordinal", "binary", "category")
MAX_ORDINAL_RANGE = 10  # covers rating scales from 1 to 10 and from -5 to 5


def infer_types(values: np.ndarray | sparse.csr_array) -> tuple[str, ...]:
    """Infer the type of each column, ignoring missing values.

    Integers are "binary" if all are 0 or 1, "ordinal" if their range is at most MAX_ORDINAL_RANGE
    and their minimum is not 0, and otherwise "count" if non-negative. Everything else is "real".
    """
    if sparse.issparse(values):
        return infer_shared_type(values)
    types = np.full(values.shape[1], "real", object)
    # The first 64 rows rule out most real-valued columns without a full pass.
    integer_columns = np.flatnonzero(_is_integer_valued(values[:64]))
    if len(values) and len(integer_columns):
        cells = values if len(integer_columns) == len(types) else values[:, integer_columns]
        low, high = np.fmin.reduce(cells), np.fmax.reduce(cells)
        types[integer_columns] = np.select(
            [
                ~_is_integer_valued(cells),
                (low >= 0) & (high <= 1),
                (low != 0) & (high - low <= MAX_ORDINAL_RANGE),
                low >= 0,
            ],
            ["real", "binary", "ordinal", "count"],
            "real",
        )
    return tuple(map(str, types))


def infer_shared_type(values: np.ndarray | sparse.csr_array) -> tuple[str, ...]:
    """Infer one type for all columns of a homogeneous matrix.

    For example, a gene whose counts never exceed 1 is still "count", not "binary".
    """
    cells = values.data if isinstance(values, sparse.csr_array) else values.ravel()
    if (cells < 0).any() or not _is_integer_valued(cells):
        return ("real",) * values.shape[1]
    return ("count" if (cells > 1).any() else "binary",) * values.shape[1]


def _is_integer_valued(values: np.ndarray) -> np.ndarray:
    return ~(np.abs(values - np.rint(values)) > 0).any(axis=0)
