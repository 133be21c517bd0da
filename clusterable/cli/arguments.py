"""The argument parser. It avoids slow imports, so that --help is fast."""

import argparse
import json
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import clusterable as cl
from clusterable.data.examples import EXAMPLES
from clusterable.errors import InputError

PYTHON_ONLY_MODELS = ("custom", "pair_cost", "simulate")
MODELS = [name for name in dir(cl.models) if name not in PYTHON_ONLY_MODELS]


def _parse_bool(text: str) -> bool:
    if text.lower() not in ("yes", "no", "true", "false"):
        raise argparse.ArgumentTypeError(f"expected yes or no; got {text!r}")
    return text.lower() in ("yes", "true")


def _parse_codes(text: str) -> list[str]:
    return [code.strip() for code in text.split(",") if code.strip()]


READER_OPTIONS: dict[str, tuple[str, Any, str]] = {
    "kind": ("KIND", str, "points, graph or distances, where the file could be more than one"),
    "columns": ("A,B", str, "the features; for an edge list, the two ends and the weight"),
    "drop": ("A,B", str, "columns to leave out"),
    "id": ("COLUMN", str, "the column or node attribute that names the items"),
    "truth": ("COLUMN|FILE", str, "reference labels to compare with; they never steer the result"),
    "part": ("NAME", str, "the sheet of a workbook, or the network or relation of a Pajek file"),
    "missing": ("A,B", _parse_codes, "codes for a missing cell, as in --missing=-999; or empty"),
    "header": ("yes|no", _parse_bool, "whether the table has a row of column names"),
    "directed": ("yes|no", _parse_bool, "whether the order of an edge's ends matters"),
    "layer": ("NAME", str, "the matrix of an .h5ad file: X, raw, or a key of layers or obsm"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help.")


def _parse_int(minimum: int, text: str) -> int:
    if not (text.isascii() and text.isdecimal() and int(text) >= minimum):
        raise argparse.ArgumentTypeError(f"expected an integer of at least {minimum}; got {text!r}")
    return int(text)


def _parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE; got {text!r}")
    with suppress(ValueError):
        return name, json.loads(value)
    return name, value


def build_parser() -> argparse.ArgumentParser:
    """Build the parser; `command` in the parsed arguments is the subcommand's name."""
    parser = _Parser(prog="clusterable", description="Tells you whether your clusters are real.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {cl.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parse_count = partial(_parse_int, 1)

    def add_command(name: str, description: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(
            name, help=description, description=description, allow_abbrev=False
        )
        optional_names = "known", "clusters", "report", "example", "html", "save"
        subparser.set_defaults(command=name, **dict.fromkeys(optional_names))
        add = subparser.add_argument
        if name == "predict":
            add("report", metavar="REPORT", help="a file written by assess --save")
            add("file", metavar="FILE", help="new rows, or the edges of new nodes; - is stdin")
        else:
            source = subparser.add_mutually_exclusive_group(required=True).add_argument
            source("file", nargs="?", metavar="FILE", help="a table or graph; - is stdin")
            source("--example", choices=EXAMPLES, help="built-in data, in place of FILE")
            add("-k", type=parse_count, help="the number of clusters")
            add("--seed", type=partial(_parse_int, 0), metavar="N", help="make it repeatable")
            add("--cores", type=parse_count, metavar="N", help="threads to use (default: all)")
        add("--json", action="store_true", help="print one JSON object in place of the text")
        add("--labels", metavar="CSV", help="write each item's cluster")
        reader_group = subparser.add_argument_group("reading the file")
        for option, (metavar, convert, help_text) in READER_OPTIONS.items():
            reader_group.add_argument(f"--{option}", type=convert, metavar=metavar, help=help_text)
        return subparser

    assess = add_command("assess", "Say whether there are real clusters, and which.")
    assess.add_argument("--clusters", metavar="COLUMN|FILE", help="judge this clustering")
    assess.add_argument("--metric", metavar="NAME", help="how to compare rows, such as cosine")
    assess.add_argument("--html", metavar="PAGE", help="write a self-contained page with plots")
    assess.add_argument("--save", metavar="FILE", help="write the whole report, for cl.load")
    assess.add_argument("--view", action="append", metavar="NAME", help="try only these views")
    assess.add_argument("--alpha", type=float, default=0.01, help="significance level (0.01)")
    assess.add_argument("--replicates", type=parse_count, metavar="N", help="default: 6 to 48")
    add_command("predict", "Give new items the clusters of a saved report.")
    sbm = add_command("sbm", "Learn a stochastic block model of a graph.")
    optimize = add_command("optimize", "Find the labels that minimise a model's energy.")
    add = optimize.add_argument
    add("--model", required=True, choices=MODELS, metavar="NAME", help=", ".join(MODELS))
    add("--set", type=_parse_setting, action="append", metavar="NAME=VALUE", help="a parameter")
    add("--seconds", type=float, metavar="S", help="search for this long")
    add("--target", type=float, metavar="E", help="stop once the energy is this low")
    for subparser in assess, sbm:
        subparser.add_argument("--max-k", type=parse_count, metavar="N", help="largest k to try")
    for subparser in assess, optimize:
        subparser.add_argument("--known", metavar="FILE", help="lines of an id and its known label")
    return parser
