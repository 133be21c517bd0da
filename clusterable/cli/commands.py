"""Implementations of the subcommands."""

import argparse
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

import clusterable as cl
from clusterable.analysis.report.text import as_dict, format_result, to_json_value
from clusterable.cli.files import load_known_labels, read_data
from clusterable.data.containers import Points
from clusterable.data.io.label_files import read_labels
from clusterable.data.io.writing import write_csv
from clusterable.data.matching import get_read_options
from clusterable.data.options import format_count
from clusterable.errors import InputError


@dataclass(frozen=True)
class CommandResult:
    """A subcommand's text output, JSON output and file writers by option name."""

    text: str
    values: dict[str, Any]
    writers: dict[str, Callable[[str], None]]


def run_assess(args: argparse.Namespace) -> CommandResult:
    data, labels = read_data(args), args.clusters
    if labels is not None and os.path.isfile(labels):
        labels = read_labels(labels, data.items)[0]
    # Pass `metric` only if specified, so that the default of `cl.assess` applies.
    metric_option = {} if args.metric is None else {"metric": args.metric}
    report = cl.assess(
        data,
        args.k,
        labels=labels,
        known=load_known_labels(args.known, data),
        views=args.view,
        max_k=args.max_k,
        alpha=args.alpha,
        replicates=args.replicates,
        cores=args.cores,
        random_seed=args.seed,
        **metric_option,
    )
    writers = {"labels": report.to_csv, "save": report.save, "html": report.to_html}
    return CommandResult(str(report), report.to_dict(), dict(writers))


def run_predict(args: argparse.Namespace) -> CommandResult:
    report = cl.load(args.report)
    fitted = report.data
    options = get_read_options(fitted) if isinstance(fitted, Points) else {"kind": "graph"}
    data = read_data(args, **options)
    table = report.classify(data)
    sizes = table["cluster"][~table["noise"]].value_counts()
    sizes = sizes.reindex(report.clusters.index, fill_value=0)
    item_count = format_count(len(table), "item")
    sentences = [f"Labelled {item_count} by the report ({report.headline.lower()})."]
    if noise_count := int(table["noise"].sum()):
        sentences.append(f"{noise_count:,} of them are like no cluster; they are marked as noise.")
    labels, clusters = table["cluster"], sizes.to_frame("size")
    items = to_json_value(table.rename_axis("id").reset_index()) if args.json else None
    return CommandResult(
        format_result(data, sentences, labels, clusters),
        as_dict(data, labels, clusters, k=len(clusters), noise=noise_count) | {"items": items},
        {"labels": partial(write_csv, table)},
    )


def run_sbm(args: argparse.Namespace) -> CommandResult:
    data = read_data(args)
    fit = cl.learn_sbm(data, args.k, max_k=args.max_k, cores=args.cores, random_seed=args.seed)
    table = fit.labels.to_frame("cluster").assign(confidence=fit.confidence)
    names = "k", "degree_corrected", "affinity", "kesten_stigum", "converged", "scan"
    sentences = [line for line in str(fit).splitlines() if line not in data.notes]
    return _build_result(data, table, sentences, **{name: getattr(fit, name) for name in names})


def _build_model(data: Any, known: Any, args: argparse.Namespace) -> Any:
    build = getattr(cl.models, args.model)
    parameters = inspect.signature(build).parameters
    settings = dict(args.set or ())
    for name, flag, value in ("k", "-k", args.k), ("known", "--known", known):
        if value is not None and name not in parameters:
            raise InputError(f"{args.model} takes no {flag}.")
        if value is not None:
            settings[name] = value
    for name, parameter in list(parameters.items())[1:]:
        required = parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD
        if required and name not in settings:
            flag = "-k K" if name == "k" else f"--set {name}=VALUE"
            raise InputError(f"{args.model} needs {flag}.")
    try:
        return build(data, **settings)
    except (TypeError, ValueError) as error:
        if isinstance(error, InputError) or not args.set:
            raise
        cause = " ".join(str(error).split())
        raise InputError(f"{args.model} rejected a value of --set: {cause}.") from error


def run_optimize(args: argparse.Namespace) -> CommandResult:
    data = read_data(args)
    model = _build_model(data, load_known_labels(args.known, data), args)
    best = cl.optimize(
        model, seconds=args.seconds, target=args.target, cores=args.cores, random_seed=args.seed
    )
    table = best.labels.convert_dtypes().reindex(data.items).to_frame("cluster")
    sentence = f"The lowest energy found for {args.model} is {best.energy:.10g}."
    fields = {"model": args.model, "energy": best.energy, "parameters": best.parameters}
    return _build_result(data, table, [sentence], k=best.labels.nunique(), **fields)


def _build_result(
    data: Any, table: pd.DataFrame, sentences: list[str], **fields: Any
) -> CommandResult:
    """Build the result of a subcommand from a `table` with each item's `cluster`."""
    labels = table["cluster"]
    clusters = table.groupby("cluster").size().to_frame("size")
    return CommandResult(
        format_result(data, sentences, labels, clusters),
        as_dict(data, labels, clusters, **fields),
        {"labels": partial(write_csv, table)},
    )
