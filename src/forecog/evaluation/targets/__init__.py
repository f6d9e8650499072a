"""What the models forecast, each thing with its own metrics."""

from forecog.evaluation.targets.classes import Classes, Sorting, Stages
from forecog.evaluation.targets.find import find_targets
from forecog.evaluation.targets.horizons import later_visits
from forecog.evaluation.targets.risk import Risk
from forecog.evaluation.targets.scores import Score
from forecog.evaluation.targets.target import Measured, Target

__all__ = ["Classes", "Measured", "Risk", "Score", "Sorting", "Stages", "Target", "find_targets", "later_visits"]
