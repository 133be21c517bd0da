"""Size limits, checked before memory is allocated."""

from clusterable.errors import InputError

MAX_DENSE_ITEMS = 10_000  # an n x n matrix of float64 then takes 800 MB
MAX_ITEMS = 10_000_000
MAX_CELLS = 250_000_000  # 2 GB of float64
MAX_FILE_BYTES = 2**30


def check_dense_limit(n: int, caller: str) -> None:
    """Raise if `n` exceeds MAX_DENSE_ITEMS. `caller` names what needs the n x n matrix."""
    if n > MAX_DENSE_ITEMS:
        raise InputError(
            f"{caller} needs an n x n matrix, which for {n:,} items takes {8e-9 * n * n:,.1f} GB; "
            f"the limit is {MAX_DENSE_ITEMS:,} items, so use a sample of them."
        )


def check_item_limit(n: int) -> None:
    """Raise if the item count `n`, for example from a file header, exceeds MAX_ITEMS."""
    if n > MAX_ITEMS:
        raise InputError(f"The data claims {n:,} items; the limit is {MAX_ITEMS:,}.")


def check_cell_limit(rows: int, columns: int) -> None:
    """Raise if a dense `rows` x `columns` array would exceed MAX_CELLS."""
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"A table of {rows:,} by {columns:,} is past the limit of {MAX_CELLS:,} values; "
            "reduce it to its principal components first."
        )
