"""Classifiers that assign new items to clusters. They hold only arrays, so they can be saved."""

from clusterable.analysis.report.prediction.nodes import NodePredictor
from clusterable.analysis.report.prediction.rows import Components, Neighbourhoods, RowPredictor
from clusterable.analysis.report.prediction.rule import Prediction, Predictor
from clusterable.data.preprocessing.transform import Transform
from clusterable.models.mixtures.counts import Counts
from clusterable.models.mixtures.encoding import Coding
from clusterable.models.mixtures.fitted import FittedMixture
from clusterable.models.mixtures.levels import Levels
from clusterable.models.mixtures.reals import Reals

STORED = (
    *(Prediction, NodePredictor, RowPredictor, Transform, Neighbourhoods),
    *(Components, FittedMixture, Coding, Reals, Levels, Counts),
)
"""The classes that a saved report may hold. Their names and fields are part of its format."""

__all__ = ["STORED", "NodePredictor", "Prediction", "Predictor", "RowPredictor"]
