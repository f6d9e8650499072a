"""Fitting the ensemble: features, members with their held-out forecasts, then weights and calibration."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from forecog.learners.ensemble.blend import Blend, fit_common
from forecog.learners.ensemble.columns import MOST_LEVELS
from forecog.learners.ensemble.few_inputs import FewInputs, Stripped
from forecog.learners.ensemble.forest import HEAD_START, fit_forest
from forecog.learners.ensemble.history import History, State
from forecog.learners.ensemble.network import fit_network
from forecog.learners.ensemble.outcomes import SHAPES, Outcome
from forecog.learners.ensemble.predictor import EnsemblePredictor, Members, Outputs
from forecog.learners.ensemble.ridge import Ridge, fit_ridge
from forecog.learners.protocol import Abilities, Learner
from forecog.tasks import Examples
from forecog.workers import one_blas_thread

Member = Literal["ridge", "forest", "network", "course"]
MEMBERS: tuple[Member, ...] = get_args(Member)
_LATER_A_PERSON = 1.5
"""However large a cohort is, it keeps this many later landmarks a person."""
_CLEAR_GAIN = 1.5
"""In standard errors."""


class Ensemble(Learner):
    """A blend of unlike learners, from each person's whole history."""

    stores = EnsemblePredictor

    members: Annotated[tuple[Member, ...], Field(min_length=1)] = ("ridge", "forest", "course")
    """`network` gains a little on large cohorts, at twice the time."""
    folds: int = Field(4, ge=2, le=10)
    """Each member is fitted once a fold of the training people, and judged on those left out."""
    trees: int = Field(168, ge=1, le=5000)
    """Rounded up to fill each fold's rounds of boosting."""
    steps: int = Field(1000, ge=1, le=100_000)
    """The most updates that the network gets."""
    most_starts: int = Field(25_000, ge=100)
    """Beyond this many landmarks, later visits are thinned out. Every person and every event is still used."""
    whole_medians: bool = True
    """Whether the median of a whole-number score is whole, as a true median is. Otherwise it changes smoothly."""

    def abilities(self) -> Abilities:
        return Abilities(("forecast",), ("risk", "scores"))

    def fit(self, examples: Examples, seed: int) -> EnsemblePredictor:
        with one_blas_thread:
            return self._fit(self._thinned(examples, seed), seed, intervals=False)

    def fit_with_intervals(self, examples: Examples, seed: int) -> EnsemblePredictor:
        with one_blas_thread:
            return self._fit(self._thinned(examples, seed), seed, intervals=True)

    def notes(self, examples: Examples, predictor: EnsemblePredictor) -> Iterator[str]:
        kept = examples.thinned(self.most_starts, later_a_person=_LATER_A_PERSON).sum()
        if kept < len(examples):
            yield f"it learned from every person and event, starting from {kept / len(examples):.0%} of their visits"
        for measure in examples.question.inputs:
            if len(measure.categories) > MOST_LEVELS:
                yield f"it tells apart only the {MOST_LEVELS} commonest categories of {measure.name}"
        columns = predictor.history.columns
        if summed_up := sum(len(summary.sources) for summary in columns.summaries):
            yield f"it had too few events for so many inputs, so {summed_up:,} columns enter as principal components"

    def _thinned(self, examples: Examples, seed: int) -> Examples:
        kept = examples.thinned(self.most_starts, later_a_person=_LATER_A_PERSON, seed=seed)
        return examples if kept.all() else examples.take(kept)

    def _fit(self, examples: Examples, seed: int, *, intervals: bool) -> EnsemblePredictor:
        history, state, stripped = _describe(examples)
        outputs, outcomes = Outputs.prepare(examples, state, whole_medians=self.whole_medians)
        folds = min(self.folds, examples.people)
        training = examples.assign_folds(folds, seed) != np.arange(folds)[:, None]

        usual = np.array([fit_common(outcome) for outcome in outcomes])
        centred = [outcome.shifted(curve) for outcome, curve in zip(outcomes, usual, strict=True)]
        linear = fit_ridge(state.features, centred, training)
        splines, curves = _fit_splines(state.curves, centred, _held_out(linear[1], training), training, examples.person)
        centred = [outcome.shifted(curves[:, place]) for place, outcome in enumerate(centred)]
        members, by_member = self._fit_members(state, history, centred, linear, training, examples.person, seed)
        blend = Blend.fit(centred, by_member)
        blend = replace(blend, intercept=blend.intercept + usual)
        held_out = blend.combine(by_member) + curves
        if members.ridge and members.forest:  # The trees hold only what they add to their head start.
            blend.weights[0] += HEAD_START * blend.weights[1]

        predictor = EnsemblePredictor(
            history, members, blend, outputs, "diagnosis" in examples.question.input_names, splines
        )
        if outputs.risks and not splines.weights[:, outputs.causes].any():
            state = state._replace(every_feature=state.features)  # Splines that are not used add no uncertainty.
        predictor = replace(predictor, outputs=outputs.calibrated(examples, held_out, state, intervals=intervals))
        return replace(predictor, few_inputs=stripped and _fit_few_inputs(predictor, stripped, outcomes))

    def _fit_members(
        self,
        state: State,
        history: History,
        outcomes: Sequence[Outcome],
        linear: tuple[Ridge, np.ndarray],
        training: np.ndarray,
        person: np.ndarray,
        seed: int,
    ) -> tuple[Members, np.ndarray]:
        """The members, and their coefficients for held-out landmarks: members by landmarks by outcomes by shapes."""
        features = state.features
        members: dict[str, Any] = {}
        held_out = []
        by_fold = np.zeros((*training.shape, len(outcomes), SHAPES), dtype=np.float32)
        if "ridge" in self.members:
            members["ridge"], by_fold = linear
            held_out.append(_held_out(by_fold, training))
        if "forest" in self.members:
            members["forest"], added = fit_forest(
                features, outcomes, training, person, by_fold, trees=self.trees, seed=seed
            )
            held_out.append(HEAD_START * _held_out(by_fold, training) + added)
        if "network" in self.members:
            members["network"], coefficients = fit_network(features, outcomes, training, steps=self.steps, seed=seed)
            held_out.append(coefficients)
        if "course" in self.members:
            # With one visit a person there are no trends, and its features are all of the ridge's.
            course = features[:, : history.course_features]
            members["course"], by_fold = (
                linear if course.shape == features.shape else fit_ridge(course, outcomes, training)
            )
            held_out.append(_held_out(by_fold, training))
        return Members(**members), np.array(held_out)


def _describe(examples: Examples) -> tuple[History, State, Stripped | None]:
    """All that is needed of the record, which is the largest thing that a fit makes."""
    history, record = History.fit(examples)
    state = history.describe(record, [score.name for score in examples.question.scores])
    return history, state, Stripped.draw(examples, history, record)


def _held_out(by_fold: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Each landmark's coefficients from the fold that did not train on it."""
    return by_fold[training.argmin(axis=0), np.arange(training.shape[1])]


def _fit_splines(
    curves: np.ndarray, outcomes: Sequence[Outcome], linear: np.ndarray, training: np.ndarray, person: np.ndarray
) -> tuple[Ridge, np.ndarray]:
    """What splines add to the `linear` held-out coefficients, for the outcomes where held-out people clearly gain."""
    residual = [outcome.shifted(linear[:, place]) for place, outcome in enumerate(outcomes)]
    splines, by_fold = fit_ridge(curves, residual, training)
    held_out = _held_out(by_fold, training)
    gains = np.array(
        [
            np.bincount(person, outcome.loss(0 * held_out[:, place]) - outcome.loss(held_out[:, place]))
            for place, outcome in enumerate(residual)
        ]
    )
    clear = (gains.sum(axis=1) > _CLEAR_GAIN * np.sqrt((gains**2).sum(axis=1)))[:, None]
    return Ridge(splines.weights * clear), held_out * clear


def _fit_few_inputs(predictor: EnsemblePredictor, stripped: Stripped, outcomes: Sequence[Outcome]) -> FewInputs:
    risks, causes = predictor.outputs.risks, predictor.outputs.causes
    assert risks is not None
    state = predictor.history.describe(stripped.record, ())
    coefficients = predictor.coefficients(state)[:, causes]
    own = [outcome.take(stripped.rows) for outcome in outcomes[causes]]
    return FewInputs.fit(stripped, risks.rebased(own, coefficients[:, 0, 0], state), coefficients)
