"""Recalibrating a model for another cohort, and cross-validating what that gains."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from forecog import files
from forecog.cohort import Cohort, CohortLike, as_cohort
from forecog.errors import InputError, warn_of
from forecog.evaluation.recalibration import LocalUpdate, frozen_forecast
from forecog.files import PathLike
from forecog.model import Model, as_model, input_notes, with_inputs_of
from forecog.model.cautions import require_same_sources
from forecog.model.update import Update
from forecog.study.results import fingerprint
from forecog.study.settings import Study
from forecog.tasks import Event, Observation, TaskSettings
from forecog.workers import one_blas_thread


def update(model: Model | PathLike, cohort: CohortLike, *, where: str | None = None, seed: int | None = None) -> Model:
    """Recalibrate a model for another cohort. The smaller that cohort is, the less the model changes.

    Parameters
    ----------
    model
        A fitted `Model`, or the path of its file.
    cohort
        The participants' visits: a `Cohort`, or anything that `read_cohort` reads, such as a path or a DataFrame.
    where
        A condition that says who is included, such as `"age >= 65"`. By default it is the one used in training.
    seed
        The seed of the folds in which the gain is measured. The default is 0.

    Returns
    -------
    Model
        A new model, whose card says what the update gained in cross-validation. The original is unchanged.

    Examples
    --------
    >>> forecog.update("model.forecog", "our_clinic.csv").save("ours.forecog")
    """
    updating = Updating(as_model(model), as_cohort(cohort), where=where, seed=seed)
    warn_of(updating.notes)
    return updating.run()


class Updating:
    """An update that is ready to run. Making one checks that the cohort can speak to the model."""

    def __init__(self, model: Model, cohort: Cohort, *, where: str | None = None, seed: int | None = None) -> None:
        card = model.card
        if not card.question.outputs.keys() - {"classes", *card.omits}:
            raise InputError(f"{card.name} gives only classes, which are not recalibrated. Train it on this cohort.")
        self.study = Study.under(_of_onset(card.rules), where=where, seed=seed)
        cohort = with_inputs_of(card, cohort)
        require_same_sources(card, cohort)
        self.model, self.notes = model, input_notes(card, cohort)
        self.examples = model.examples_in(cohort, self.study.rules)
        if not self.examples.question.outputs.keys() - {"classes", *card.omits}:
            raise InputError(
                f"The model forecasts {' and '.join(card.outputs(card.question))}, which this table records too "
                "little to recalibrate. Use a cohort that follows it."
            )
        self.fingerprint = fingerprint("update", cohort, self.study, files.bytes_digest(model.to_bytes()))

    def run(self) -> Model:
        with one_blas_thread:
            return self._updated()

    def _updated(self) -> Model:
        card, examples = self.model.card, self.examples
        forecast = frozen_forecast(self.model, examples)
        redated = card.is_redated_by(examples)
        follow_up = min(card.training.follow_up, float(forecast.horizons[-1]))
        local = LocalUpdate.of(
            forecast, examples, follow_up, card.training.score_follow_up, redated=redated, history=not card.is_formula
        )
        update = Update(
            people=examples.people,
            events=len(np.unique(examples.person[examples.event == Event.ENDPOINT])),
            layout=examples.layout,
            synthetic=examples.synthetic,
            where=self.study.where,
            correction=local.correction(),
            gains=local.gains(seed=self.study.seed, resamples=self.study.resamples),
        )
        model = self.model.updated(update)
        rules = _of_onset(card.rules) if redated else card.rules
        return replace(model, card=replace(model.card, rules=rules, fingerprint=self.fingerprint))


def _of_onset(rules: TaskSettings) -> TaskSettings:
    """One study's diagnosis dates say nothing of another's, so a model that was fitted to them is updated on onset."""
    if rules.onset != "auto" and Observation(rules.onset).dates_onset:
        return rules
    return rules.model_copy(update={"onset": "interval" if rules.follows_paper else "auto"})
