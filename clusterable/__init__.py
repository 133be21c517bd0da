"""Tells you whether the clusters in your data are real.

The public names are listed in ``__init__.pyi`` and imported on first use, so that the command
line starts without PyMC.
"""

import importlib.metadata

import lazy_loader

from clusterable.cache_directories import ensure_cache_directories

__version__ = importlib.metadata.version(__name__)

ensure_cache_directories()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
