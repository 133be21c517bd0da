"""All the plots of a report in one figure."""

from matplotlib.figure import Figure

from clusterable.analysis.report.findings import Findings
from clusterable.analysis.report.plots.curves import evidence, melting, profile
from clusterable.analysis.report.plots.groups import profiles, tree
from clusterable.analysis.report.plots.items import clusters, coherence


def overview(report: Findings, figure: Figure | None = None) -> Figure:
    """All the plots that apply, under the verdict.

    Parameters
    ----------
    report : Report
        The result of `assess`.
    figure : matplotlib.figure.Figure, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import clusterable as cl
    >>> figure = cl.plots.overview(cl.assess(cl.example("wine"), random_seed=0))
    """
    rows: list[tuple] = [(clusters, coherence), (evidence, profile, melting)]
    if report.tree is not None and len(report.tree):
        rows.insert(1, (profiles, tree))
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=(12, 4 * len(rows)), layout="constrained")
    row_ratios = [1 / len(row) for row in rows]
    subfigures = figure.subfigures(len(rows), 1, height_ratios=row_ratios, squeeze=False).flat
    for row, subfigure in zip(rows, subfigures, strict=True):
        for plot, ax in zip(row, subfigure.subplots(1, len(row)), strict=True):
            plot(report, ax)
    figure.suptitle(report.headline, fontsize="x-large", fontweight="bold", parse_math=False)
    return figure
