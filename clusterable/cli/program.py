"""The entry point: run one subcommand, print its result and write its files."""

import argparse
import io
import json
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout

from clusterable.cli.arguments import build_parser
from clusterable.errors import InputError

BAD_INPUT, INTERRUPTED = 2, 130


def _run_command(args: argparse.Namespace) -> None:
    # Imported lazily, so that --help and usage errors are fast.
    from clusterable.cli import commands, files

    files.check_outputs(args)
    with redirect_stdout(sys.stderr):  # keep library output out of the result
        result = getattr(commands, f"run_{args.command}")(args)
    try:
        print(json.dumps(result.values, allow_nan=False) if args.json else result.text, flush=True)
    except BrokenPipeError:  # e.g. `| head` closed stdout; still write the output files
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for name, write in result.writers.items():
        if (path := getattr(args, name)) is not None:
            write(path)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one subcommand. Return 0 for any verdict, 2 for invalid input and 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            # Deprecation notices from dependencies are irrelevant to command-line users.
            warnings.simplefilter("ignore", FutureWarning)
            _run_command(build_parser().parse_args(arguments))
    except (InputError, MemoryError) as error:
        cause = error if isinstance(error, InputError) else "The data does not fit in memory."
        print(f"clusterable: {cause}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
