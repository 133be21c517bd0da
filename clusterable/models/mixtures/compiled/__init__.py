"""The mixture's compiled likelihoods and moves, with one cluster per SIMD lane."""
