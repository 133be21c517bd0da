"""Example data sets bundled with scikit-learn and networkx."""

from typing import Any

from clusterable.errors import InputError, format_names

EXAMPLES = ("karate", "wine", "iris")


def example(name: str, **options: Any) -> Any:
    """Load Zachary's karate club, the UCI wines or Fisher's irises, with reference labels.

    Parameters
    ----------
    name
        "karate", "wine" or "iris".
    **options
        As for `as_data`.

    Returns
    -------
    Points or Graph
        The reference labels are in its `truth`.

    Examples
    --------
    >>> import clusterable as cl
    >>> cl.example("iris").values.shape
    (150, 4)
    """
    # Deferred import: the command line imports EXAMPLES for its help text.
    from clusterable.data.convert import as_data

    if name not in EXAMPLES:
        raise InputError(f"name must be one of {format_names(EXAMPLES)}; got {name!r}.")
    if name == "karate":
        import networkx as nx

        club = nx.karate_club_graph()
        for *_, attributes in club.edges(data=True):
            attributes.clear()  # the benchmark is the unweighted graph
        return as_data(club, truth=options.pop("truth", "club"), **options)
    from sklearn import datasets

    dataset = getattr(datasets, f"load_{name}")(as_frame=True)
    table = dataset.data.assign(**{"class": dataset.target_names[dataset.target]})
    return as_data(table, truth=options.pop("truth", "class"), **options)
