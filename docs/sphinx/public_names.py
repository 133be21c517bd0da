"""Find every public name, and write the reference's pages from them when Sphinx starts."""

import dataclasses
import inspect
import typing
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import clusterable

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "reference"


@dataclasses.dataclass
class Namespace:
    """`cl` or one of its submodules, such as `cl.models`."""

    name: str
    module: ModuleType
    exported: dict[str, Any]
    results: list[type]
    """Classes that its functions return and that users never have to import."""


def find_namespaces() -> list[Namespace]:
    """The top level, then each submodule that it exports."""
    modules = {"cl": clusterable} | {
        f"cl.{name}": value
        for name, value in _get_exports(clusterable).items()
        if inspect.ismodule(value)
    }
    namespaces = [
        Namespace(name, module, {k: v for k, v in _get_exports(module).items() if callable(v)}, [])
        for name, module in modules.items()
    ]
    listed = {value for namespace in namespaces for value in namespace.exported.values()}
    for namespace in namespaces:
        for function in filter(inspect.isfunction, namespace.exported.values()):
            for result in _iter_classes(function.__annotations__.get("return")):
                if result not in listed:
                    listed.add(result)
                    namespace.results.append(result)
    return namespaces


def get_package_bases(cls: type) -> list[type]:
    """The class and those of its bases that this package defines, the most general first."""
    return [base for base in cls.__mro__[::-1] if base.__module__.startswith("clusterable")]


def _get_exports(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}


def _iter_classes(annotation: Any) -> Iterator[type]:
    if inspect.isclass(annotation) and get_package_bases(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _iter_classes(argument)


def _render_entry(path: str, value: Any) -> str:
    if not inspect.isclass(value):
        return f".. autofunction:: {path}\n"
    # Members inherited from PyMC or scikit-learn belong in those projects' manuals.
    external_bases = ", ".join(
        base.__name__ for base in value.__mro__ if base not in get_package_bases(value)
    )
    return f".. autoclass:: {path}\n   :members:\n   :inherited-members: {external_bases}\n"


def _render_page(namespace: Namespace) -> str:
    module = namespace.module.__name__
    parts = [
        f"{namespace.name}\n{'=' * len(namespace.name)}\n",
        f"{_get_introduction(namespace)}\n\n.. currentmodule:: {module}\n",
        ".. autosummary::\n   :nosignatures:\n",
        "".join(f"   {name}\n" for name in namespace.exported),
        *(_render_entry(name, value) for name, value in namespace.exported.items()),
    ]
    if namespace.results:
        parts.append("Results\n-------\n\nThe functions above return these.\n")
        parts += [
            _render_entry(f"{cls.__module__}.{cls.__name__}", cls) for cls in namespace.results
        ]
    return "\n".join(parts)


def _get_introduction(namespace: Namespace) -> str:
    if namespace.module is clusterable:
        return "The main functions, after ``import clusterable as cl``."
    return inspect.getdoc(namespace.module) or ""


def _write_pages(*_: Any) -> None:
    REFERENCE_DIRECTORY.mkdir(exist_ok=True)
    for stale in REFERENCE_DIRECTORY.glob("*.rst"):
        stale.unlink()
    for namespace in find_namespaces():
        (REFERENCE_DIRECTORY / f"{namespace.name}.rst").write_text(_render_page(namespace), "utf-8")


def _hide_constructor(
    app: Any, what: str, name: str, value: Any, *_: Any
) -> tuple[str, None] | None:
    """Hide the signature of result classes, which users never construct."""
    is_result = dataclasses.is_dataclass(value) and "Parameters\n" not in (value.__doc__ or "")
    return ("", None) if what == "class" and is_result else None


def _link_results(app: Any, what: str, name: str, value: Any, _: Any, lines: list[str]) -> None:
    """Under Returns, link the name of one of our classes to its entry."""
    for cls in _iter_classes(value.__annotations__.get("return") if what == "function" else None):
        link = f":class:`~{cls.__module__}.{cls.__name__}`"
        lines[:] = [line.replace(f"*{cls.__name__}*", link) for line in lines]


def setup(app: Any) -> dict[str, bool]:
    """Sphinx's entry point."""
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("config-inited", _write_pages)
    app.connect("autodoc-process-signature", _hide_constructor)
    app.connect("autodoc-process-docstring", _link_results, priority=600)  # after Napoleon
    return {"parallel_read_safe": True}
