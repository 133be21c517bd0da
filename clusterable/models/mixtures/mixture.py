"""The mixtures' public constructors. They run model selection, so they sit above `inference`."""

from typing import Any

import pymc as pm

from clusterable.data.containers import Points
from clusterable.data.convert import as_data
from clusterable.errors import InputError
from clusterable.inference.selection.mixtures import build_mixture_energy
from clusterable.models.assembly import as_model, validate_beta
from clusterable.models.mixtures.energy import MixtureEnergy
from clusterable.models.prior import Known


def mixture(
    data: Any,
    k: int | None = None,
    *,
    covariance: str = "auto",
    counts: str = "auto",
    background: bool = False,
    beta: float = 1.0,
    known: Known = None,
) -> pm.Model:
    """A mixture for a table with columns of any type and missing cells: E = -ln p(data | z).

    Within a cluster, real columns are jointly Gaussian and the others independent. The weights and
    the clusters' parameters have conjugate priors and are integrated out. With k free, the prior
    on the partition is the mixture of finite mixtures (Miller and Harrison 2018). A sweep takes
    O(n k (d^2 + c)) time for d correlated columns and c others.

    Parameters
    ----------
    data
        A table, an array, a file or AnnData. Every row gets a label, even with missing cells.
        Text columns are included unless named like a class label, such as `species`. To select
        the columns, pass the result of `cl.as_data`.
    k
        The number of clusters, none of them empty; None leaves it free, up to 127.
    covariance
        Of the real columns in a cluster: "spherical", "diagonal", "shared" by all clusters,
        "full", or "auto" for the one with the highest evidence.
    counts
        "columns" models each column of counts separately. "rows" makes a row's counts multinomial
        given their total, which suits data where depth is a nuisance, such as cells or documents.
        "auto" selects by evidence.
    background
        Add a component named "background", with label 0, that is uniform over the real columns'
        ranges and absorbs outliers. It does not count toward k.
    beta
        The inverse temperature; 1 gives the posterior.
    known
        Known labels, or a `Prior`.

    Returns
    -------
    pymc.Model
        With labels `z` and the observed `points`. If correlated columns have missing cells, their
        standardized values are the variable `imputed`, which `cl.sample` draws with the labels.

    Examples
    --------
    >>> import pandas as pd
    >>> import clusterable as cl
    >>> rows = [["yes"] * 6, ["no"] * 6, ["yes"] * 5 + [None], [None] + ["no"] * 5]
    >>> model = cl.models.mixture(pd.DataFrame(rows * 10, columns=list("abcdef")))
    >>> cl.optimize(model, random_seed=0).labels[:4].tolist()
    [0, 1, 0, 1]
    """
    beta, points = validate_beta(beta), _as_table(data, "mixture")
    options: dict[str, Any] = {"covariance": covariance, "counts": counts, "background": background}
    return as_mixture_model(build_mixture_energy(points, k, known, **options), beta)


def gaussian_mixture(
    data: Any,
    k: int | None,
    *,
    covariance: str = "auto",
    background: bool = False,
    beta: float = 1.0,
    known: Known = None,
) -> pm.Model:
    """A mixture of Gaussians: `mixture` with every column taken as real, E = -ln p(data | z).

    Means and covariances have a normal-inverse-Wishart prior scaled to near-neighbor distances,
    so it is insensitive to units and to wide gaps between clusters. Constant columns are ignored.
    A sweep takes O(n k d^2) time, or O(n k d) without correlations.

    Parameters
    ----------
    data
        A table, an array, a file or AnnData. Missing cells are integrated out.
    k
        The number of clusters, none of them empty; None leaves it free, up to 127.
    covariance
        "spherical", "diagonal", "shared" by all clusters, "full", or "auto" for the one with the
        highest evidence. "shared" and "full" take at most 300 columns.
    background
        Add a uniform component named "background" for outliers. It does not count toward k.
    beta
        The inverse temperature; 1 gives the posterior.
    known
        Known labels, or a `Prior`.

    Returns
    -------
    pymc.Model
        With the variables of `mixture`.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(150, [[0, 0], [8, 0], [0, 8]], random_seed=0)
    >>> best = cl.optimize(cl.models.gaussian_mixture(points, None), random_seed=0)
    >>> best.labels.nunique()
    3
    """
    beta, points = validate_beta(beta), _as_table(data, "gaussian_mixture").numeric()
    options: dict[str, Any] = {"covariance": covariance, "background": background, "gaussian": True}
    return as_mixture_model(build_mixture_energy(points, k, known, **options), beta)


def _as_table(data: Any, caller: str) -> Points:
    points = as_data(data)
    if not isinstance(points, Points):
        raise InputError(
            f"{caller} needs points as data: a table or an array with a row per item; "
            f"got {type(points).__name__}."
        )
    return points


def as_mixture_model(energy: MixtureEnergy, beta: float) -> pm.Model:
    """The PyMC model of a mixture's energy."""

    def create_parameters() -> dict[str, Any]:
        if not energy.shapes:
            return {}
        bound, shape = energy.laws.imputed_bound, energy.shapes["imputed"]
        return {"imputed": pm.Uniform("imputed", -bound, bound, shape=shape)}

    observed = "points", energy.to_observed(energy.data.matrix)
    return as_model(energy, beta, parameters=create_parameters, observed=observed)
