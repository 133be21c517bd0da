"""The result of `assess`: text and HTML rendering, plots and storage."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["plots"])
