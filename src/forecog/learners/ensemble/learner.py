"""Fitting the ensemble: features, members with their held-out forecasts, then weights and calibration."""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from forecog.learners.ensemble.blend import Blend, fit_common
from forecog.learners.ensemble.forest import fit_forest
from forecog.learners.ensemble.history import History
from forecog.learners.ensemble.network import fit_network
from forecog.learners.ensemble.outcomes import Outcomes
from forecog.learners.ensemble.predictor import EnsemblePredictor
from forecog.learners.ensemble.ridge import fit_ridge
from forecog.learners.protocol import Learner
from forecog.tasks import Examples
from forecog.workers import Workers

MemberName = Literal["ridge", "forest", "network"]
MEMBERS: tuple[MemberName, ...] = ("ridge", "forest", "network")


class Ensemble(Learner):
    stores = EnsemblePredictor

    members: Annotated[tuple[MemberName, ...], Field(min_length=1)] = MEMBERS
    """`ridge` alone is the quickest."""
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    """Each member is fitted once a fold of the training people, and judged on those left out."""
    trees: PositiveInt = 240
    steps: PositiveInt = 1000
    """The most updates that the network gets."""

    def fit(self, examples: Examples, seed: int) -> EnsemblePredictor:
        history = History.fit(examples)
        features, anchors = history.describe(examples.starts, [score.name for score in examples.question.scores])
        outcomes, heads = Outcomes.pose(examples, anchors)
        usual = np.array([fit_common(head) for head in heads])
        centred = [head.shifted(curve) for head, curve in zip(heads, usual, strict=True)]
        training = examples.assign_folds(self.folds, seed) != np.arange(self.folds)[:, None]
        fits: dict[MemberName, Any] = {
            "ridge": partial(fit_ridge, features, centred, training),
            "forest": partial(fit_forest, features, centred, training, examples.person, self.trees, seed),
            "network": partial(fit_network, features, centred, training, self.steps, seed),
        }
        chosen = [name for name in MEMBERS if name in self.members]
        done = dict(Workers().map(lambda name: fits[name](), chosen[::-1]))
        held_out = np.array([done[name][1] for name in chosen])
        blend = Blend.fit(centred, held_out)
        blend = replace(blend, intercept=blend.intercept + usual)
        outcomes = outcomes.calibrated(examples, heads, blend.combine(held_out), anchors)
        ridge, forest, network = (done[name][0] if name in done else None for name in MEMBERS)
        return EnsemblePredictor(
            history, ridge, forest, network, blend, outcomes, "diagnosis" in examples.question.input_names
        )
