"""Compiled moves. Each module registers its kernels on import; `mcmc.registry` imports all."""
