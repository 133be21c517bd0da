"""Certificates, classical criteria and statistical physics. No other subpackage imports them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submodules=["cavity", "certificates", "criteria", "physics"]
)
