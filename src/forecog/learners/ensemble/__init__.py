"""The default forecaster: a blend of unlike learners, from each person's whole history."""

from forecog.learners.ensemble.learner import Ensemble
from forecog.learners.ensemble.predictor import EnsemblePredictor
