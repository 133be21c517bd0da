"""`Report`, the result of `assess`, and `load`."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from clusterable.analysis.posterior.suggest import suggest
from clusterable.analysis.report import text
from clusterable.analysis.report.annotation import annotate_data
from clusterable.analysis.report.findings import Findings
from clusterable.analysis.report.storage import SAVED_FIELDS, read_report, write_report
from clusterable.data.io.writing import require_writable, write_atomically, write_csv
from clusterable.inference.runtime.versions import to_groups

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report(Findings):
    """Whether the data has real clusters, which they are, and the evidence.

    Examples
    --------
    >>> import clusterable as cl
    >>> report = cl.assess(cl.example("wine"), random_seed=0)
    >>> report.headline
    'Meaningful: 3 clusters'
    """

    def __repr__(self) -> str:
        sentences = (*self.explanation, *text.describe_evidence(self))
        traits = text.describe_traits(self)
        return text.format_result(self.data, sentences, self.labels, self.clusters, traits)

    def __getstate__(self) -> dict[str, Any]:
        # Pickle the computed draws and `melting` table instead of the samplers that produce them.
        return _build_fields(*self._collect_saved_state())

    def _collect_saved_state(self) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
        return {name: getattr(self, name) for name in SAVED_FIELDS}, to_groups(self.idata)

    def _repr_html_(self) -> str:
        from clusterable.analysis.report.html import render_cell

        return render_cell(self)

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """Draw all the plots of `cl.plots` that apply.

        Parameters
        ----------
        figure : matplotlib.figure.Figure, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from clusterable.analysis.report.plots import overview

        return overview(self, figure)

    def suggest(self, count: int = 10) -> list[Any]:
        """Suggest the items whose labels would most reduce uncertainty, to pass back as `known`.

        Parameters
        ----------
        count : int
            The number of items.

        Returns
        -------
        list
            Their ids.
        """
        return suggest(self.idata, count, items=self.labels.dropna().index)

    def to_dict(self) -> dict[str, Any]:
        """Return the results as a dict, without per-item values.

        Returns
        -------
        dict
            Values that strict JSON can hold, as `clusterable assess --json` prints them.
        """
        names = (
            *("verdict", "k", "headline", "explanation", "view", "p_value", "alpha", "null"),
            *("held_out_gain", "held_out_error", "beta", "scan", "pairs", "tree", "profiles"),
        )
        fields = {name: getattr(self, name) for name in names}
        fields["replicate_k"] = None if self.replicates is None else [*self.replicates.nunique()]
        fields["noise"] = None if self.noise is None else int(self.noise.sum())
        return text.as_dict(self.data, self.labels, self.clusters, **fields)

    def annotate(self, data: Any, prefix: str = "") -> Any:
        """A copy of your data with each item's `cluster` and `confidence`, matched by id.

        `merged` is added if some clusters have no gap, and `noise` if some items are noise.

        Parameters
        ----------
        data : DataFrame, networkx graph or AnnData
            In an AnnData the new columns go into `obs`, ready for scanpy's plots.
        prefix : str
            Prepended to the new column names. Existing columns are never overwritten.

        Returns
        -------
        DataFrame, networkx graph or AnnData
        """
        table = self.to_frame()
        if self.merged is not None and self.merged.nunique() < self.labels.nunique():
            table["merged"] = self.merged
        if self.noise is not None and self.noise.any():
            table["noise"] = self.noise
        return annotate_data(data, table, prefix)

    def to_csv(self, path: str | os.PathLike) -> None:
        """Write `id`, `cluster` and `confidence`; text that looks like a formula gets a `'`.

        Parameters
        ----------
        path : str or path
            The file to write or replace.
        """
        write_csv(self.to_frame(), path)

    def to_html(self, path: str | os.PathLike) -> None:
        """Write one self-contained page with the verdict, the tables and the plots.

        Parameters
        ----------
        path : str or path
            The file to write or replace.
        """
        from clusterable.analysis.report.html import render_page

        with write_atomically(path) as temporary_path:
            temporary_path.write_text(render_page(self), "utf-8")

    def save(self, path: str | os.PathLike) -> None:
        """Write a NetCDF file that `cl.load` and ArviZ open, with the data and the draws in it.

        Parameters
        ----------
        path : str or path
            The file to write or replace.
        """
        require_writable(path)
        write_report(*self._collect_saved_state(), path)


def load(path: str | os.PathLike) -> Report:
    """Open a saved report, written under any Python and any release up to this one.

    Parameters
    ----------
    path : str or path
        A file written by `Report.save`.

    Returns
    -------
    Report
        It has no `model`. Fields that the file's format version lacks are None.

    Examples
    --------
    >>> import clusterable as cl, os, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = os.path.join(directory, "wine.nc")
    ...     cl.assess(cl.example("wine"), random_seed=0).save(path)
    ...     cl.load(path).k
    3
    """
    values = _build_fields(*read_report(path))
    description = values.pop("description")
    report = Report(**values)
    if description is not None:  # it may depend on original measurements that were not saved
        report.description = description
    return report


def _build_fields(values: dict[str, Any], draws: dict[str, xr.Dataset]) -> dict[str, Any]:
    """Build a report's fields from the saved `values` and `draws`."""
    melting = values.pop("melting")
    return values | {
        "get_draws": partial(dict, draws),
        "get_melting": partial(pd.DataFrame, melting),
    }
