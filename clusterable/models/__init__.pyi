from .catalogue.bisection import bisection as bisection
from .catalogue.correlation import correlation as correlation
from .catalogue.cuts import colouring as colouring
from .catalogue.cuts import ising as ising
from .catalogue.cuts import max_cut as max_cut
from .catalogue.kmeans import kmeans as kmeans
from .catalogue.modularity import modularity as modularity
from .catalogue.planted_partition import planted_partition as planted_partition
