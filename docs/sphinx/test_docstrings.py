"""The public docstrings are complete and their examples run: pytest docs"""

import ast
import dataclasses
import doctest
import inspect
import re
import runpy
from itertools import pairwise
from pathlib import Path

import pytest

finder = runpy.run_path(str(Path(__file__).with_name("public_names.py")))
get_package_bases = finder["get_package_bases"]
PUBLIC = {
    f"{namespace.name}.{name}": value
    for namespace in finder["find_namespaces"]()
    for name, value in (
        namespace.exported | {cls.__name__: cls for cls in namespace.results}
    ).items()
}


def parse_sections(value):
    """The text under each NumPy-style heading."""
    pieces = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(value.__doc__ or ""), flags=re.M)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def parse_entries(section):
    """The names that a Parameters or Attributes section lists."""
    heads = re.findall(r"^(\S[^:\n]*)", section, flags=re.M)
    return {name.strip(" *\\") for head in heads for name in head.split(",")}


def iter_documented_fields(cls):
    """Fields under Attributes or Parameters, or followed by a docstring of their own."""
    for base in get_package_bases(cls):
        for heading in "Attributes", "Parameters":
            yield from parse_entries(parse_sections(base).get(heading, ""))
        for node, after in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
            if isinstance(node, ast.AnnAssign) and isinstance(after, ast.Expr):
                yield node.target.id


def iter_missing_sections(value):
    sections = parse_sections(value)
    if ">>>" not in sections.get("Examples", ""):
        yield "Examples"
    if dataclasses.is_dataclass(value):
        fields = {field.name for field in dataclasses.fields(value) if field.name[0] != "_"}
        yield from (f"field {name}" for name in sorted(fields - set(iter_documented_fields(value))))
        return
    is_class = inspect.isclass(value)
    function = value.__init__ if is_class else value
    if inspect.isfunction(function):
        signature = inspect.signature(function)
        parameters, documented = (
            set(signature.parameters) - {"self"},
            parse_entries(sections.get("Parameters", "")),
        )
        yield from (f"parameter {name}" for name in sorted(parameters - documented))
        if not is_class and signature.return_annotation is not None and "Returns" not in sections:
            yield "Returns"


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_is_complete(name):
    assert not list(iter_missing_sections(PUBLIC[name]))


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value = PUBLIC[name]
    runner = doctest.DocTestRunner(None, False, doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for owner in get_package_bases(value) if inspect.isclass(value) else [value]:
        # With no globals, an example must import all that it uses, as a reader would have to.
        for example in doctest.DocTestFinder().find(owner, globs={"__name__": "__main__"}):
            assert not runner.run(example).failed
