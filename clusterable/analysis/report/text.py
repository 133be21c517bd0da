"""Format a result as text or as JSON-compatible values."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from clusterable.analysis.report.description.columns import format_heading
from clusterable.analysis.report.findings import Findings
from clusterable.data.containers import Data, Graph, Points
from clusterable.data.io.writing import to_printable
from clusterable.data.options import format_count

MAX_ROWS = 40
MAX_TRAITS = 3
MAX_LISTED_COLUMNS = 15


def describe_input(data: Data) -> list[str]:
    """Return sentences on the items, the columns used, and what was excluded."""
    n = len(data.items)
    if isinstance(data, Points):
        names = [to_printable(name, 40) for name in data.columns[:MAX_LISTED_COLUMNS]]
        omitted_count = len(data.columns) - len(names)
        listing = ", ".join(names) + (f" and {omitted_count:,} more" if omitted_count else "")
        columns = format_count(len(data.columns), "column")
        first = f"Read {format_count(n, 'item')} with {columns}: {listing}."
    elif isinstance(data, Graph):
        kind = "directed " * data.directed + "bipartite " * (data.sides is not None)
        kind += "signed " if data.signed else "weighted " * data.weighted
        edges = format_count(data.adjacency.nnz // 2, "edge")
        first = f"Read a {kind}graph of {format_count(n, 'node')} and {edges}."
    else:
        first = f"Read the distances between {format_count(n, 'item')}."
    return [first, *data.notes]


def compute_agreement(labels: pd.Series, data: Data) -> float | None:
    """The adjusted Rand index against `data.truth`, over the items that have both labels."""
    if data.truth is None:
        return None
    codes = np.array(
        [pd.factorize(series)[0] for series in (labels, data.truth.reindex(labels.index))]
    )
    codes = codes[:, (codes >= 0).all(axis=0)]
    return float(adjusted_rand_score(*codes)) if codes.size else None


def describe_agreement(labels: pd.Series, data: Data) -> list[str]:
    """Return a sentence on the agreement with the reference labels, if there are any."""
    if (index := compute_agreement(labels, data)) is None:
        return []
    return [f"Adjusted Rand index against the reference labels: {index:.2f} (0 is chance, 1 same)."]


def describe_evidence(report: Findings) -> list[str]:
    """Return sentences on k across the replicates, the p-value and the held-out gain."""
    sentences = []
    if report.replicates is not None and (count := report.replicates.shape[1]):
        frequencies = report.replicates.nunique().value_counts().sort_index()
        listing = ", ".join(f"k = {k} in {frequency}" for k, frequency in frequencies.items())
        sentences.append(f"Across {format_count(count, 'replicate')}: {listing}.")
    if report.alpha is not None:
        p_value = f"p = {report.p_value:.2g}" if np.isfinite(report.p_value) else "no p-value"
        sentences.append(f"Against one population: {p_value}, with alpha = {report.alpha:g}.")
    if pd.notna(report.held_out_gain):
        sentences.append(
            f"Held-out gain over one population: {report.held_out_gain:z.3f} nats per item "
            f"(standard error {report.held_out_error:.3f})."
        )
    return sentences


def format_table(table: pd.DataFrame) -> pd.DataFrame:
    """Format every cell of `table` as a short string."""
    return table.astype(object).map(_format_cell)


def _format_cell(value: Any) -> str:
    if pd.isna(value) is True:
        return "-"
    if isinstance(value, float):
        return f"{value:.2f}" if value == 0 or 0.01 <= abs(value) < 1e6 else f"{value:.2e}"
    return to_printable(value, 30)


def to_cluster_rows(clusters: pd.DataFrame) -> pd.DataFrame:
    """Move the index of `clusters` into a first column, `cluster`."""
    return clusters.rename_axis("cluster").reset_index()


def describe_traits(report: Findings) -> dict[Any, str]:
    """Map each cluster to a phrase on its top features, or else on its top members."""
    if len(report.clusters) < 2:
        return {}
    traits, sizes = {}, np.bincount(report.inlier_codes + 1, minlength=len(report.clusters) + 1)[1:]
    for name, rows in report.profiles.groupby("cluster", sort=False, observed=True):
        if "effect" in rows:
            size = sizes[report.clusters.index.get_loc(name)]
            top_rows = rows.dropna(subset="effect").head(MAX_TRAITS)
            traits[name] = "; ".join(_format_trait(row, size) for _, row in top_rows.iterrows())
        elif "role" in rows:
            roles = rows.groupby("role", sort=False)["node"]
            traits[name] = "; ".join(f"{role} nodes {format_ids(ids)}" for role, ids in roles)
        else:
            traits[name] = f"typical items {format_ids(rows['item'])}"
        if len(traits) == MAX_ROWS:
            break
    return {name: phrase for name, phrase in traits.items() if phrase}


def _format_trait(row: pd.Series, size: int) -> str:
    """Format a row of `profiles`, with its count if some of the `size` rows lack a value."""
    count = row.get("count", size)  # format version 2 has no counts
    coverage = f", from {count:,} of {size:,} rows" if count < size else ""
    name = to_printable(format_heading(row["column"], row["level"]), 40)
    if pd.notna(row["level"]):
        return f"{name} ({row['mean']:.0%} against {row['elsewhere']:.0%}{coverage})"
    # Enough decimals for two digits of the difference, however large the values are.
    decimals = int(np.clip(1 - np.floor(np.log10(abs(row["difference"]) or 1)), 0, 12))
    means = " against ".join(f"{row[key]:z,.{decimals}f}" for key in ("mean", "elsewhere"))
    return f"{'high' if row['effect'] > 0 else 'low'} {name} ({means}{coverage})"


def format_ids(ids: pd.Series) -> str:
    """Join the first `MAX_TRAITS` ids with commas."""
    return ", ".join(to_printable(item, 30) for item in ids.head(MAX_TRAITS))


def format_result(
    data: Data,
    sentences: Iterable[str],
    labels: pd.Series,
    clusters: pd.DataFrame,
    traits: dict[Any, str] | None = None,
) -> str:
    """Format the input summary, explanation, clusters and agreement with any reference labels."""
    table = format_table(to_cluster_rows(clusters).head(MAX_ROWS)).to_string(index=False)
    if len(clusters) > MAX_ROWS:
        table += f"\n... and {format_count(len(clusters) - MAX_ROWS, 'more cluster')}"
    blocks = [
        _wrap_sentences(describe_input(data)),
        _wrap_sentences(sentences),
        table if len(clusters) > 1 else "",
        _wrap_sentences(
            f"Cluster {to_printable(name, 30)}: {phrase}."
            for name, phrase in (traits or {}).items()
        ),
        _wrap_sentences(describe_agreement(labels, data)),
    ]
    return "\n\n".join(filter(None, blocks))


def _wrap_sentences(sentences: Iterable[str]) -> str:
    wrapper = textwrap.TextWrapper(100, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(wrapper.fill(to_printable(sentence)) for sentence in sentences)


def as_dict(data: Data, labels: pd.Series, clusters: pd.DataFrame, **fields: Any) -> dict[str, Any]:
    """Combine `fields` with summaries of the data and clusters, as JSON-compatible values."""
    return to_json_value(
        fields
        | {
            "n": len(data.items),
            "unlabelled": len(data.items) - labels.count(),
            "sizes": clusters["size"].tolist(),
            "clusters": to_cluster_rows(clusters),
            "columns": data.columns.tolist() if isinstance(data, Points) else None,
            "notes": data.notes,
            "adjusted_rand": compute_agreement(labels, data),
        }
    )


def to_json_value(value: Any) -> Any:
    """Convert `value` to strict JSON types; missing and infinite values become None."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_json_value(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(part) for part in value]
    if pd.isna(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)
