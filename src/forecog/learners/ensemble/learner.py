"""Fitting the ensemble: features, members with their held-out forecasts, then weights and calibration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from forecog.learners.ensemble.blend import Blend, fit_common
from forecog.learners.ensemble.few_inputs import FewInputs
from forecog.learners.ensemble.forest import HEAD_START, fit_forest
from forecog.learners.ensemble.heads import MODES, Head
from forecog.learners.ensemble.history import History
from forecog.learners.ensemble.network import fit_network
from forecog.learners.ensemble.predictor import EnsemblePredictor, Members, Outputs
from forecog.learners.ensemble.ridge import fit_ridge
from forecog.learners.protocol import Abilities, Learner
from forecog.tasks import Examples
from forecog.workers import one_blas_thread, side_by_side

Member = Literal["ridge", "forest", "network", "course"]
MEMBERS: tuple[Member, ...] = get_args(Member)


class Ensemble(Learner):
    """A blend of unlike learners, from each person's whole history."""

    stores = EnsemblePredictor

    members: Annotated[tuple[Member, ...], Field(min_length=1)] = ("ridge", "forest", "course")
    """The forest starts from the ridge, if both are there."""
    folds: int = Field(4, ge=2, le=10)
    """Each member is fitted once a fold of the training people, and judged on those left out."""
    trees: int = Field(168, ge=1, le=5000)
    """Rounded up to fill each fold's rounds of boosting."""
    steps: int = Field(1000, ge=1, le=100_000)
    """The most updates that the network gets."""
    most_starts: int = Field(40_000, ge=100)
    """A cohort with more landmarks is represented by a random choice of them."""
    whole_medians: bool = True
    """Whether the median of a whole-number score is whole, as a true median is. Otherwise it changes smoothly."""

    def abilities(self) -> Abilities:
        return Abilities(("forecast",), ("risk", "scores"))

    def fit(self, examples: Examples, seed: int) -> EnsemblePredictor:
        if len(examples) > self.most_starts:
            examples = examples.take(np.random.default_rng(seed).permutation(len(examples)) < self.most_starts)
        with one_blas_thread:
            history, record = History.fit(examples)
            state = history.describe(record, [score.name for score in examples.question.scores])
            outputs, heads = Outputs.pose(examples, state, whole_medians=self.whole_medians)
            usual = np.array([fit_common(head) for head in heads])
            centred = [head.shifted(curve) for head, curve in zip(heads, usual, strict=True)]
            members, held_out = self._fit_members(state.features, history.course_features, centred, examples, seed)
            blend = Blend.fit(centred, held_out)
            blend = replace(blend, intercept=blend.intercept + usual)
            coefficients = blend.combine(held_out)
            if members.ridge and members.forest:  # The trees hold only what they add to their head start.
                blend.weights[0] += HEAD_START * blend.weights[1]

            def fit_few_inputs() -> FewInputs | None:
                def hazards(features: np.ndarray) -> np.ndarray:
                    return blend.combine(members.predict(features))[:, outputs.causes]

                return (
                    FewInputs.fit(examples, history, record, heads[outputs.causes], hazards) if outputs.risks else None
                )

            calibrated, few_inputs = side_by_side(
                [partial(outputs.calibrated, examples, coefficients, state), fit_few_inputs]
            )
        return EnsemblePredictor(
            history, members, blend, calibrated, "diagnosis" in examples.question.input_names, few_inputs
        )

    def _fit_members(
        self, features: np.ndarray, course_features: int, heads: Sequence[Head], examples: Examples, seed: int
    ) -> tuple[Members, np.ndarray]:
        """The members, and their coefficients for held-out landmarks: members by landmarks by heads by modes."""
        folds = min(self.folds, examples.people)
        fold = examples.assign_folds(folds, seed)
        training, own = fold != np.arange(folds)[:, None], (fold, np.arange(len(fold)))
        members: dict[str, Any] = {}
        held_out = []
        by_fold = np.zeros((*training.shape, len(heads), MODES), dtype=np.float32)
        if "ridge" in self.members:
            members["ridge"], by_fold = fit_ridge(features, heads, training)
            held_out.append(by_fold[own])
        if "forest" in self.members:
            members["forest"], added = fit_forest(
                features, heads, training, examples.person, by_fold, trees=self.trees, seed=seed
            )
            held_out.append(HEAD_START * by_fold[own] + added[own])
        if "network" in self.members:
            members["network"], coefficients = fit_network(features, heads, training, steps=self.steps, seed=seed)
            held_out.append(coefficients)
        if "course" in self.members:
            members["course"], by_fold = fit_ridge(features[:, :course_features], heads, training)
            held_out.append(by_fold[own])
        return Members(**members), np.array(held_out)
