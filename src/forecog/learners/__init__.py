"""Learners: preprocessing, the papers' networks, the ensemble and their comparators."""

from forecog.learners.forecast import Forecast, interpolate
from forecog.learners.protocol import Abilities, Array, Learner, Predictor
from forecog.learners.registry import FAMILIES, VARIANTS, find_variant, learner_class, make_learner

__all__ = [
    "FAMILIES",
    "VARIANTS",
    "Abilities",
    "Array",
    "Forecast",
    "Learner",
    "Predictor",
    "find_variant",
    "interpolate",
    "learner_class",
    "make_learner",
]
