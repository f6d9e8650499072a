"""The door for models from elsewhere: estimators in scikit-learn's style, and users' own learners."""

from forecog.learners.outside.checks import Guarded, find_fault
from forecog.learners.outside.estimators import Outside, OutsidePredictor
from forecog.learners.outside.summaries import Summaries
