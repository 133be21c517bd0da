"""Rerun sections of docs/benchmarks.md and replace their figures.

    python benchmarks/write_page.py [SECTION ...] [--data DIRECTORY] [--graph-tool PYTHON]
    python benchmarks/write_page.py SECTION --from-file PATH

A section is named by its heading's anchor, such as `public-data`; the default is all sections. The
page is the only record of a section's method and commands. Everything from the end of its `sh`
block to the next section is replaced.
"""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
import tomllib
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "benchmarks.md"
SECTION = re.compile(
    r"^## (?P<title>[^\n]+)\n.*?^```sh\n(?P<commands>.*?)^```\n(?P<body>.*?)(?=^## |\Z)",
    re.M | re.S,
)
COMPARISON_HEADER = ["| Work | clusterable | Peer | Peer's figure | Ratio |", "|---" * 5 + "|"]


def find_sections(page):
    """Return each section's match in `page`, by name."""
    matches = SECTION.finditer(page)
    return {"-".join(re.findall(r"\w+", match["title"].lower())): match for match in matches}


def parse_commands(section, placeholders):
    """Return the section's commands as argument lists, with `placeholders` substituted."""
    commands = []
    for line in section["commands"].splitlines():
        command = [sys.executable]
        for argument in shlex.split(line)[1:]:
            prefix, separator, suffix = argument.partition("/")
            if (value := placeholders.get(prefix, prefix)) is None:
                raise ValueError(f"`{line}` requires a value for {prefix}; see --help.")
            command.append(f"{value}{separator}{suffix}")
        commands.append(command)
    return commands


def run_command(command):
    """Return the standard output of `command`, run against the package in this checkout."""
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "utf-8"}
    return subprocess.check_output(command, cwd=ROOT, env=environment, encoding="utf-8")


def format_output(output):
    """Keep Markdown tables as they are, and fence all other text."""
    blocks = []
    for is_table, group in groupby(output.splitlines(), lambda line: line.lstrip()[:1] == "|"):
        lines = [line.strip() if is_table else line.rstrip() for line in group]
        has_header = is_table and len(lines) > 1 and set(lines[1]) <= set("|-: ")
        if has_header:
            blocks.append("\n".join(lines))
        elif is_table and all(line.count("|") == 6 for line in lines):  # `print_comparison` rows
            blocks.append("\n".join(COMPARISON_HEADER + lines))
        elif text := "\n".join(lines).strip("\n"):
            blocks.append(f"```text\n{text}\n```")
    return "\n\n".join(blocks)


def describe_environment():
    """Return the line that gives the package version and the CPU."""
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    cpu_info = Path("/proc/cpuinfo")  # on Linux, `platform.processor` lacks the model name
    models = re.findall(r"model name\s*: (.+)", cpu_info.read_text()) if cpu_info.exists() else []
    cpu = models[0] if models else platform.processor() or platform.machine()
    return f"Measured with version {version} on {cpu}."


def replace_body(name, output):
    """Reread the page, which may have been edited during a long run, and rewrite one section."""
    page = PAGE.read_text("utf-8")
    start, end = find_sections(page)[name].span("body")
    body = f"\n{format_output(output)}\n\n{describe_environment()}\n\n"
    PAGE.write_text((page[:start] + body + page[end:]).rstrip() + "\n", "utf-8")


def main():
    sections = find_sections(PAGE.read_text("utf-8"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--data", metavar="DIRECTORY", type=os.path.abspath, help="the data sets")
    parser.add_argument("--graph-tool", metavar="PYTHON", help="an interpreter with graph_tool")
    parser.add_argument("--from-file", metavar="PATH", type=Path, help="saved output to insert")
    arguments = parser.parse_args()
    names = arguments.sections or list(sections)
    if unknown := [name for name in names if name not in sections]:
        parser.error(f"SECTION must be among {', '.join(sections)}; got {', '.join(unknown)}.")

    if arguments.from_file:
        if len(names) != 1:
            parser.error(f"--from-file requires exactly one SECTION; got {arguments.sections}.")
        replace_body(names[0], arguments.from_file.read_text("utf-8"))
        return
    placeholders = {"DIRECTORY": arguments.data, "PYTHON": arguments.graph_tool}
    try:  # before any benchmark runs
        commands = {name: parse_commands(sections[name], placeholders) for name in names}
    except ValueError as error:
        parser.error(str(error))
    for name in names:
        replace_body(name, "\n".join(map(run_command, commands[name])))


if __name__ == "__main__":
    main()
