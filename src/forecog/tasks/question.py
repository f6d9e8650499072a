"""What a model is asked: from which measures, about which outcomes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from forecog.cohort import Measure
from forecog.tasks.endpoints import StoredEndpoint

Output = Literal["risk", "scores", "classes"]


@dataclass(frozen=True)
class Question:
    """What a task asks of one cohort. It holds names and ranges, and nothing about any person."""

    task: str
    inputs: tuple[Measure, ...]
    """The only measures that a learner may use."""
    population: tuple[str, ...] = ()
    """The diagnoses that a landmark may have. Empty where it may have any."""
    endpoint: StoredEndpoint | None = None
    """The event whose risk is asked for, if any."""
    competing: bool = False
    """Whether the cohort records an event that forestalls the endpoint: death, or another kind of dementia."""
    scores: tuple[Measure, ...] = ()
    """The measures whose later values are asked for."""
    horizons: tuple[float, ...] = ()
    """The only times, in years, at which scores are asked for. Empty where any time may be."""
    classes: tuple[str, ...] = ()
    """The classes that each landmark is to be sorted into, if any."""
    stages: tuple[str, ...] = ()
    """The diagnoses whose later probabilities are asked for, mildest first."""

    @property
    def outputs(self) -> dict[Output, list[str]]:
        """What is asked for, in words, by kind."""
        asked: dict[Output, list[str]] = {}
        if self.endpoint:
            asked["risk"] = [f"the risk of {self.endpoint.label}"]
            asked["risk"] += [f"the risk of {self.endpoint.competing_label} before it"] * self.competing
        if self.scores:
            asked["scores"] = [score.label for score in self.scores]
        if self.classes:
            asked["classes"] = [f"the class ({', '.join(self.classes)})"]
        return asked

    @property
    def input_names(self) -> list[str]:
        return [measure.name for measure in self.inputs]

    @property
    def measures(self) -> dict[str, Measure]:
        """The inputs and the scores, by name."""
        return {measure.name: measure for measure in (*self.inputs, *self.scores)}
