"""Sphinx settings. From the top of the repository: sphinx-build -W -c docs . build/html

The source directory is the whole repository, so that a link between a page and a notebook is the
same on the site as in a clone.
"""

import sys
import tomllib
from pathlib import Path

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS / "sphinx"))

project = "clusterable"
release = tomllib.loads((DOCS.parent / "pyproject.toml").read_text("utf-8"))["project"]["version"]

root_doc = "docs/index"
include_patterns = ["docs/*.md", "docs/reference/*.rst", "notebooks/*.ipynb", "CHANGELOG.md"]
exclude_patterns = [".*", "build"]

extensions = [
    "myst_nb",
    "public_names",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
]

nb_execution_mode = "off"
myst_heading_anchors = 3

default_role = "literal"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autosummary_generate = False
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False
napoleon_preprocess_types = False
toc_object_entries_show_parents = "hide"
copybutton_exclude = ".linenos, .gp, .go"

html_theme = "pydata_sphinx_theme"
html_title = f"{project} {release}"
html_extra_path = ["sphinx/root"]
html_static_path = ["sphinx/static"]
html_css_files = ["width.css"]
html_show_copyright = False
html_copy_source = False
html_sidebars = {"docs/index": [], "CHANGELOG": []}
html_theme_options = {"footer_start": [], "secondary_sidebar_items": ["page-toc"]}
