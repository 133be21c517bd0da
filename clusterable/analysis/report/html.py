"""Render a report as self-contained HTML without scripts."""

import base64
import html
import io
import re
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from clusterable import __version__
from clusterable.analysis.report import plots
from clusterable.analysis.report import text as summary
from clusterable.analysis.report.findings import Findings
from clusterable.analysis.report.plots.style import PANEL_INCHES
from clusterable.data.containers import Points
from clusterable.data.io.writing import to_printable

MAX_UNCERTAIN_ITEMS = 10
MAX_EXPANDED_ROWS = 25
MAX_TABLE_ROWS = 200
_CAPTIONS: dict[Callable[..., Any], str] = {
    plots.clusters: "Each mark is an item; noise is grey. A flat picture can hide gaps that the "
    "data has.",
    plots.profiles: "Each column is a cluster. Strong colours mark what tells it from the others; "
    "grey means too few values.",
    plots.tree: "Clusters that meet left of the dashed line have no gap between them, and are "
    "one cluster among the merged labels.",
    plots.evidence: "Above the dashed line, every cluster is apart from its nearest neighbour.",
    plots.coherence: "How often two items share a cluster. Dark blocks show a stable split, "
    "which can occur without a gap.",
    plots.melting: "Real clusters hold together where those of structureless copies melt.",
    plots.profile: "A curve that stays low means that a different clustering is nearly as good.",
}
_COLUMN_DEFINITIONS = {
    "size": "the number of items",
    "status": "solid if apart from its neighbours, tied if another division is as good, "
    "overlapping or dissolving if it has no gap, untested if too small to tell",
    "neighbour": "the cluster that it is least apart from",
    "z": "the evidence for a gap, in standard errors",
    "confidence": "the probability that an item keeps its cluster",
    "stability": "the mean overlap (Jaccard index) with its best match in the replicates",
    "first": "with second, two clusters that touch",
    "p_value": "the chance of such a gap within one population",
    "apart": "whether the gap counts as real",
    "view": "the way of looking at the data",
    "k": "the number of clusters",
    "energy": "the misfit of the clustering, where lower is better",
    "z_needed": "the z at which a gap counts",
    "rival_z": "how much worse the closest different clustering is, in standard errors",
    "finding": "what became of the clustering",
}
_STYLE = """
.clusterable { line-height: 1.45; overflow-wrap: anywhere }
.clusterable h1 { margin: .3em 0 .1em; line-height: 1.15 }
.clusterable h2 { margin: 1.6em 0 .4em; padding-top: .6em; border-top: 1px solid #8884 }
.clusterable p, .clusterable dl { margin: .3em 0; max-width: 56em }
.clusterable .lead { font-size: 1.2em; margin-bottom: .7em }
.clusterable .aside, .clusterable figcaption { opacity: .75; font-size: .9em }
.clusterable dt { font-weight: bold; margin-top: .5em; float: none; width: auto }
.clusterable dd { margin: 0 0 0 1em; float: none; width: auto }
.clusterable .table { overflow-x: auto; margin: .8em 0 .4em }
.clusterable table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.clusterable th, .clusterable td {
  padding: .2em .6em; text-align: right; white-space: nowrap; border-bottom: 1px solid #8884 }
.clusterable .plots { display: flex; flex-wrap: wrap; gap: 1.5em; margin: 1em 0 }
.clusterable figure { margin: 0; flex: 0 1 440px }
.clusterable img { width: 100%; background: white }
.clusterable summary { cursor: pointer; margin: .8em 0 }
@media (max-width: 30em) { .clusterable table { font-size: .72em } }
"""
_PAGE_TEMPLATE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
</head>
<body style="font-family: system-ui, sans-serif; max-width: 58em; margin: auto; padding: 1em">
{body}
</body>
</html>
"""


def render_cell(report: Findings) -> str:
    """Render a notebook cell: the verdict, with the two plots that need no further sampling."""
    second_plot = plots.profiles if len(report.clusters) > 1 else plots.evidence
    return _wrap_block(
        _render_verdict(report, "h3"),
        _render_figures(report, plots.clusters, second_plot),
        _render_clusters(report),
        _render_traits(report),
        _render_paragraphs(summary.describe_input(report.data), "aside"),
    )


def render_page(report: Findings) -> str:
    """Render a full page: the verdict, cluster descriptions, merge tree and evidence."""
    has_clusters, sections = len(report.clusters) > 1, {}
    if has_clusters:
        sections["What each cluster is"] = _render_traits(report) + _render_composition(report)
    if has_clusters and report.pairs is not None:
        pairs = _render_table(report.pairs, "Pairs that touch")
        sections["Which clusters are apart"] = _render_figures(report, plots.tree) + pairs
    uncertain = report.to_frame().nsmallest(MAX_UNCERTAIN_ITEMS, "confidence")
    uncertain = uncertain.query("confidence < 0.99").rename(str).rename_axis("id")
    sections["The least sure items"] = _render_table(uncertain.reset_index(), "Items")
    test_summary = f"The p-value is {report.p_value:.2g}. Tested against: {report.null}."
    sections["The evidence"] = (
        _render_figures(report, plots.evidence, plots.coherence, plots.melting, plots.profile)
        + _render_table(report.scan, "Clusterings tried")
        + _render_paragraphs([test_summary] if np.isfinite(report.p_value) else [], "aside")
    )
    sections["What was read"] = _render_paragraphs(summary.describe_input(report.data))
    body = _wrap_block(
        _render_verdict(report, "h1"),
        _render_figures(report, plots.clusters, *[plots.profiles] * has_clusters),
        _render_clusters(report),
        *(f"<h2>{title}</h2>{content}" for title, content in sections.items() if content),
        _render_paragraphs([f"Page written by clusterable {__version__}."], "aside"),
    )
    return _PAGE_TEMPLATE.format(title=html.escape(report.headline), body=body)


def _wrap_block(*parts: str) -> str:
    return "\n".join([f'<div class="clusterable"><style>{_STYLE}</style>', *parts, "</div>"])


def _render_text(value: object) -> str:
    return _escape_math(html.escape(to_printable(value)))


def _escape_math(markup: str) -> str:
    """Wrap each dollar sign in an element, so that notebooks do not typeset text as math."""
    return markup.replace("$", "<span>$</span>")


def _render_paragraphs(sentences: Iterable[str], css_class: str = "finding") -> str:
    marked = [re.sub(r"`(\w+)`", r"<code>\1</code>", _render_text(text)) for text in sentences]
    return "\n".join(f'<p class="{css_class}">{sentence}</p>' for sentence in marked)


def _render_verdict(report: Findings, heading: str) -> str:
    parts = [
        f"<{heading}>{_render_text(report.headline)}</{heading}>",
        _render_paragraphs(report.explanation[:1], "lead"),
        _render_paragraphs(report.explanation[1:]),
        _render_paragraphs(summary.describe_evidence(report)),
        _render_paragraphs(summary.describe_agreement(report.labels, report.data)),
    ]
    return "\n".join(parts)


def _render_clusters(report: Findings) -> str:
    table = summary.to_cluster_rows(report.clusters)
    return _render_table(table, "Clusters") if len(table) > 1 else ""


def _render_traits(report: Findings) -> str:
    entries = []
    for name, traits in summary.describe_traits(report).items():
        entries.append(f"<dt>Cluster {_render_text(name)}</dt><dd>{_render_text(traits)}</dd>")
        if isinstance(report.data, Points):
            typical = report.typical.iloc[report.typical.index.get_loc(name)].dropna()
            ids = _render_text(summary.format_ids(typical))
            entries.append(f'<dd class="aside">typical: {ids}</dd>')
    note = "Means in the cluster are set against those of all the other clusters."
    notes = [note] if entries and isinstance(report.data, Points) else []
    return f"<dl>{''.join(entries)}</dl>{_render_paragraphs(notes, 'aside')}"


def _render_composition(report: Findings) -> str:
    table = report.composition.iloc[:, : summary.MAX_ROWS]
    if table.empty:
        return ""
    cells = table.map(
        lambda value: f"{value:,.0f}" if value % 1 == 0 or abs(value) > 100 else f"{value:.3g}"
    )
    cells.columns = [to_printable(name, 30) for name in table.columns]
    note = "Columns that were not clustered: each cluster's count of a level, or its median."
    return _render_table(cells.reset_index(allow_duplicates=True), "Annotations by cluster", note)


def _render_table(table: pd.DataFrame, title: str, note: str = "") -> str:
    """Render the first rows of `table`, followed by `note` or else the column definitions.

    A table longer than `MAX_EXPANDED_ROWS` is collapsed under `title`.
    """
    if table.empty:
        return ""
    markup = summary.format_table(table.head(MAX_TABLE_ROWS)).to_html(index=False, border=0)
    definitions = [
        f"<b>{name}</b>: {_COLUMN_DEFINITIONS[name]}."
        for name in table
        if name in _COLUMN_DEFINITIONS
    ]
    note = note or " ".join(definitions)
    if len(table) > MAX_TABLE_ROWS:
        note = f"The first {MAX_TABLE_ROWS} of {len(table):,} rows. {note}"
    block = f'<div class="table">{_escape_math(markup)}</div><p class="aside">{note}</p>'
    if len(table) > MAX_EXPANDED_ROWS:
        return f"<details><summary>{title}: {len(table):,} rows</summary>{block}</details>"
    return block


def _render_figures(report: Findings, *plot_functions: Callable[..., Any]) -> str:
    figures = []
    for plot in plot_functions:
        figure, image = Figure(PANEL_INCHES, layout="constrained"), io.BytesIO()
        ax = plot(report, figure.subplots())
        if not ax.axison:  # placeholder plot
            continue
        # Text is left as text, so the browser supplies the glyphs that matplotlib's font lacks.
        with mpl.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure.savefig(
                image, format="svg", dpi=150, bbox_inches="tight", metadata={"Date": None}
            )
        title = ax.get_title("left")
        source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
        figures.append(
            f'<figure><img alt="{title}" src="{source}">'
            f"<figcaption>{_CAPTIONS[plot]}</figcaption></figure>"
        )
    return f'<div class="plots">{"".join(figures)}</div>'
