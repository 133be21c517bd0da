from .data.containers import Distances as Distances
from .data.containers import Graph as Graph
from .data.containers import Points as Points
from .errors import InputError as InputError
