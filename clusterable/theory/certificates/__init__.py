"""Certificates of optimality and stability, and algorithms for stable instances."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
