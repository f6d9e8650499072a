"""What the models forecast, each thing with its own metrics."""

from __future__ import annotations

from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import enough
from forecog.evaluation.targets.classes import Categorical, Classes, Stages
from forecog.evaluation.targets.risk import Risk
from forecog.evaluation.targets.scores import Score
from forecog.evaluation.targets.target import MetricRow, Target, later_visits


def find_targets(held_out: HeldOut) -> list[Target]:
    """Those that were seen in enough people. A visit beyond the training follow-up is never scored."""
    question, later = held_out.examples.question, later_visits(held_out.examples)
    later = later[later["time"] <= held_out.reach]
    targets: list[Target] = [Risk.of(held_out)] if question.endpoint else []
    targets += [Classes.of(held_out)] if question.classes else []
    targets += [Stages.of(held_out, later)] if question.stages else []
    targets += [Score.of(held_out, score, later) for score in question.scores]
    return [target for target in targets if enough(target.person)]
