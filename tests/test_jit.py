"""The kernel cache, tested in subprocesses that compile a small temporary package."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import clusterable as cl
from clusterable._numba.callees import CALLEE_OPTIONS

CALLER = """
from callee import Pair, scale_value
from clusterable._numba.decorators import kernel

@kernel
def compute_total(pair):
    return scale_value(pair[0] + pair[1])

print(compute_total(Pair(1, 2)), len(compute_total.stats.cache_hits))
"""
CALLEE = """
from collections import namedtuple
from clusterable._numba.decorators import subroutine
from settings import FACTOR

Pair = Old = namedtuple("Old", "first second")

@subroutine
def scale_value(value):
    return FACTOR * value
"""
WITHOUT_HOOKS = """
from numba.core import caching, ccallback, codegen
library_class = codegen.JITCodeLibrary
del codegen.JITCodeLibrary
from clusterable._numba import decorators
codegen.JITCodeLibrary = library_class  # Numba itself needs it
del caching.FunctionCache
import caller
print(decorators.CALLEE_OPTIONS)
"""


@pytest.fixture
def run_python(tmp_path):
    for name, text in {"caller": CALLER, "callee": CALLEE, "settings": "FACTOR = 2"}.items():
        (tmp_path / f"{name}.py").write_text(text)

    def run_code(code="import caller", **variables):
        overrides = {"PYTHONPATH": str(Path(cl.__file__).parents[1]), "NUMBA_CACHE_DIR": ""}
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("XDG", "PYTENSOR"))}
        process = subprocess.run(
            [sys.executable, "-Bc", code],
            cwd=tmp_path,
            env=environment | overrides | variables,
            capture_output=True,
            text=True,
        )
        assert process.returncode == 0, process.stderr
        return process.stdout.strip()

    return run_code


@pytest.mark.slow
def test_cache_is_invalidated_by_changed_constant_or_callee(run_python, tmp_path):
    assert [run_python(NUMBA_DISABLE_JIT="1"), run_python()] == ["6 0", "6 1"]
    (tmp_path / "settings.py").write_text("FACTOR = 3")
    assert run_python() == "9 0"
    (tmp_path / "callee.py").write_text(CALLEE.replace("Old", "New").replace("* value", "+ value"))
    assert run_python() == "6 0"


@pytest.mark.slow
def test_kernel_compiles_without_writable_cache_directory(run_python, tmp_path):
    # A regular file at the path of a required directory blocks writes even for root.
    for name in "__pycache__", "file":
        (tmp_path / name).touch()
    home = str(tmp_path / "file" / "home")
    assert run_python("import caller, pymc", HOME=home) == "6 0"
    assert run_python(HOME=home, XDG_CACHE_HOME=home) == "6 0"


def test_numba_has_the_hooks_that_skip_code_generation_for_callees():
    assert "pipeline_class" in CALLEE_OPTIONS


@pytest.mark.slow
def test_kernel_compiles_without_private_hooks(run_python):
    assert run_python(WITHOUT_HOOKS).splitlines() == ["6 0", "{}"]


@pytest.mark.slow
def test_each_cpu_has_its_own_cache_files(run_python, tmp_path):
    assert [run_python(), run_python(NUMBA_CPU_NAME="generic")] == ["6 0", "6 0"]
    names = [path.name for path in tmp_path.glob("__pycache__/*.nbi")]
    assert sorted("-generic-" in name for name in names) == [False, True]
