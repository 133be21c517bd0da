"""The collapsed block model: a graph's description length, and how a move changes it.

The model is the nested microcanonical one of Peixoto, "Nonparametric Bayesian inference of the
microcanonical stochastic block model", Phys. Rev. E 95, 012317 (2017). Nothing here needs PyMC.
"""

# The linked routines in `costs` must be declared before the first state is allocated.
from clusterable.models.blockmodels.description import costs as costs
