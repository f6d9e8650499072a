"""The model card: what a model was asked, what it learned from, and how well it did."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from forecog.learners import find_variant
from forecog.model.summary import Performance, TrainingSummary
from forecog.model.update import Update
from forecog.stats import ASSUMED_EXCESS_MORTALITY
from forecog.tasks import Examples, Observation, Question, TaskSettings

USUAL_HORIZONS = (1.0, 3.0, 5.0)
_MOST_NAMED = 40


def usual_horizons(question: Question, follow_up: float) -> tuple[float, ...]:
    return question.horizons or tuple(years for years in USUAL_HORIZONS if years <= follow_up) or (follow_up,)


@dataclass(frozen=True)
class Card:
    name: str
    settings: dict[str, Any]
    seed: int
    rules: TaskSettings
    question: Question
    training: TrainingSummary
    version: str
    """Of the forecog that fitted it."""
    performance: tuple[Performance, ...] = ()
    fingerprint: str = ""
    """Of the whole training table and the settings, by which `train` knows its own result."""
    omits: tuple[str, ...] = ()
    """Those of the question's `risk`, `scores` and `classes` that this kind of model does not forecast."""
    updates: tuple[Update, ...] = ()
    """Recalibrations for other cohorts, each applied after the one before."""
    notes: tuple[str, ...] = ()
    """What the learner has to say of how it was fitted, such as which inputs it took the logarithm of."""
    classes_follow_diagnosis: bool = True
    """Whether someone diagnosed as free of dementia gets no chance of having it already. Not before format 3."""

    @property
    def synthetic(self) -> bool:
        """Whether any of the people that it learned from were simulated."""
        return self.training.synthetic or any(update.synthetic for update in self.updates)

    @property
    def summary(self) -> str:
        """What kind of model this is, in a phrase."""
        return find_variant(self.name).summary

    @property
    def is_formula(self) -> bool:
        """Whether it is known only as a formula, whose terms are fixed and whose training people are not counted."""
        return False

    @property
    def only_horizons(self) -> tuple[float, ...]:
        """The only horizons at which it gives a risk. Empty if any within its follow-up will do."""
        return ()

    @property
    def horizons(self) -> tuple[float, ...]:
        """The horizons of a forecast when none are asked for."""
        return self.only_horizons or usual_horizons(self.question, self.training.follow_up)

    def gives(self, horizons: np.ndarray) -> np.ndarray:
        """At which of `horizons` the model has a forecast."""
        return horizons <= self.training.follow_up

    @property
    def why_no_horizon(self) -> str:
        """Why it has none at the others."""
        return f"beyond the training follow-up of {self.training.follow_up:g} years"

    def facts(self) -> dict[str, str]:
        """The card as headings and plain sentences."""
        return {
            "Model": f"{self.name}: {self.summary} (forecog {self.version})",
            "Forecasts": f"{self.question.task} task: {'; '.join(self.outputs(self.question))}",
            "Trained on": self._people(),
            "Horizons": f"up to {self.training.follow_up:g} years",
            **self._onset(),
            **self._inputs(),
            **({"Fitting": "; ".join(self.notes)} if self.notes else {}),
            "Validation": self._validation(),
            **self._updates(),
            "Use": "For research only. It is not a medical device, and its risks may not carry over to other people.",
        }

    def __str__(self) -> str:
        facts = self.facts()
        width = max(map(len, facts))
        return "\n".join(f"{heading:<{width}}  {text}" for heading, text in facts.items())

    def outputs(self, question: Question) -> list[str]:
        """What this model gives of all that `question` asks, in words."""
        return [output for kind, outputs in question.outputs.items() if kind not in self.omits for output in outputs]

    def _people(self) -> str:
        training, rules, question = self.training, self.rules, self.question
        parts = [f"{training.people:,} {'SYNTHETIC ' if training.synthetic else ''}people ({training.layout} layout)"]
        parts += [f"{question.population[0]} at baseline"] if len(question.population) == 1 else []
        parts += ["from first visits alone"] if rules.baseline_only else []
        parts += [f"where {rules.where}"] if rules.where else []
        parts += [f"{training.events:,} reached {question.endpoint.label}"] if question.endpoint else []
        parts += ["chosen as published, by their later visits"] if rules.follows_paper else []
        return "; ".join(parts)

    def _onset(self) -> dict[str, str]:
        if self.dating_caveat:
            return {"Risks": f"{self.dating_caveat}. For risks of onset, train it again with the default settings."}
        if "risk" in self.omits or not self.question.endpoint:
            return {}
        if self._redated:
            return {"Risks": f"of onset by the horizon, since an update on events {Observation.SCHEDULED.words}"}
        meaning = f"of onset by the horizon, from events {self.training.onset.words}"
        if self.training.assumes_mortality:
            meaning += f"; onset is assumed to multiply mortality by {ASSUMED_EXCESS_MORTALITY:g}"
        return {"Risks": meaning}

    @property
    def dating_caveat(self) -> str:
        """Blank if any risks are those of onset."""
        of_onset = "risk" in self.omits or not self.question.endpoint or self.training.onset.dates_onset
        if of_onset or self._redated:
            return ""
        return "fitted to diagnosis dates, so its risks depend on when its study held visits"

    def is_redated_by(self, examples: Examples) -> bool:
        """Whether an update on `examples` turns its risks of diagnosis into risks of onset."""
        return bool(self.dating_caveat) and examples.observation.between_visits

    @property
    def _redated(self) -> bool:
        return any(update.correction.risks and update.correction.risks.redated for update in self.updates)

    def _updates(self) -> dict[str, str]:
        return {
            heading if len(self.updates) == 1 else f"{heading} ({number})": text
            for number, update in enumerate(self.updates, start=1)
            for heading, text in update.facts(self.question.endpoint).items()
        }

    def _inputs(self) -> dict[str, str]:
        by_modality: dict[str, list[str]] = {}
        for measure in self.question.inputs:
            by_modality.setdefault(measure.modality, []).append(measure.name)
        sources = sorted({measure.source for measure in self.question.inputs} - {""})
        return {
            f"Inputs, {modality}": ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} measures"
            for modality, names in by_modality.items()
        } | ({"Measured by": ", ".join(sources)} if sources else {})

    def _validation(self) -> str:
        if not self.performance:
            return "none stored. Train with --folds 5 to store cross-validated figures."
        figures = (
            f"{each.label} {each.value:.3g}" + ("" if each.low is None else f" ({each.low:.3g} to {each.high:.3g})")
            for each in self.performance
        )
        caveat = " On synthetic people, this is no evidence of accuracy." if self.training.synthetic else ""
        when = " before any update" if self.updates else ""
        return f"cross-validated{when}, with 95% intervals: {'; '.join(figures)}.{caveat}"
