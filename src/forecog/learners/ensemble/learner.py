"""Fitting the ensemble: features, members with their held-out forecasts, then weights and calibration."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from forecog.learners.ensemble.blend import Blend, fit_common
from forecog.learners.ensemble.forest import fit_forest
from forecog.learners.ensemble.heads import Head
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

    members: Annotated[tuple[Member, ...], Field(min_length=1)] = MEMBERS
    """`course` alone is the quickest."""
    folds: int = Field(5, ge=2, le=10)
    """Each member is fitted once a fold of the training people, and judged on those left out."""
    trees: int = Field(240, ge=1, le=5000)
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
            history = History.fit(examples)
            state = history.describe(examples.landmarks, [score.name for score in examples.question.scores])
            outputs, heads = Outputs.pose(examples, state, whole_medians=self.whole_medians)
            usual = np.array([fit_common(head) for head in heads])
            centred = [head.shifted(curve) for head, curve in zip(heads, usual, strict=True)]
            members, held_out = self._fit_members(state.features, history.course_features, centred, examples, seed)
            blend = Blend.fit(centred, held_out)
            blend = replace(blend, intercept=blend.intercept + usual)
            outputs = outputs.calibrated(examples, blend.combine(held_out), state)
        uses_diagnosis = "diagnosis" in examples.question.input_names
        return EnsemblePredictor(history, Members(**members), blend, outputs, uses_diagnosis)

    def _fit_members(
        self, features: np.ndarray, course_features: int, heads: Sequence[Head], examples: Examples, seed: int
    ) -> tuple[dict[str, Any], np.ndarray]:
        """The members, and their coefficients for held-out landmarks: members by landmarks by heads by modes."""
        person, folds = examples.person, min(self.folds, examples.people)
        training = examples.assign_folds(folds, seed) != np.arange(folds)[:, None]
        fits: dict[Member, Callable[[], tuple[Any, np.ndarray]]] = {
            "ridge": lambda: fit_ridge(features, heads, training),
            "forest": lambda: fit_forest(features, heads, training, person, trees=self.trees, seed=seed),
            "network": lambda: fit_network(features, heads, training, steps=self.steps, seed=seed),
            "course": lambda: fit_ridge(features[:, :course_features], heads, training),
        }
        chosen = [name for name in MEMBERS if name in self.members]
        members, held_out = zip(*side_by_side([fits[name] for name in chosen]), strict=True)
        return dict(zip(chosen, members, strict=True)), np.array(held_out)
