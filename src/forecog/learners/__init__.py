"""Learners: preprocessing, the papers' networks, the ensemble and their comparators."""

from forecog.learners.forecast import Forecast, interpolate, risk_interval
from forecog.learners.protocol import Abilities, Array, Learner, Predictor
from forecog.learners.registry import FAMILIES, VARIANTS, find_variant, learner_class, make_learner
