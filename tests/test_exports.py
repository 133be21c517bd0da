import subprocess
import sys
from pathlib import Path

# Subpackages are checked first, because an earlier import would hide a broken lazy export.
SCRIPT = """
import clusterable as cl
packages = [cl.certificates, cl.criteria, cl.cavity, cl.physics, cl.simulate, cl.models]
packages += [cl.extend, cl]
for package in packages:
    for name in package.__all__:
        getattr(package, name)
"""


def test_every_public_name_resolves_in_a_fresh_process():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, cwd=Path(__file__).parents[1])
