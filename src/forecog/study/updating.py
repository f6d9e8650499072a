"""Recalibrating a model for another cohort, and cross-validating what that gains."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from forecog import files
from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.evaluation import HeldOut, assess, most_folds
from forecog.evaluation.tuning import horizon_grid
from forecog.learners import Forecast
from forecog.model import Model, input_notes, with_inputs_of
from forecog.model.cautions import require_same_sources
from forecog.model.risk_correction import risk_grid
from forecog.model.update import Correction, Gain, Update
from forecog.study.results import fingerprint
from forecog.study.settings import Study
from forecog.tasks import Event, Observation, TaskSettings, build_examples
from forecog.workers import one_blas_thread

_FOLDS = 5
_SHOWN = r"observed_expected|calibration_slope|brier|.+_mae|.+_coverage"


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
        self.examples = build_examples(cohort, self.study.rules, card.question)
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
        card, examples, seed = self.model.card, self.examples, self.study.seed
        horizons = np.union1d(risk_grid(card.training.follow_up), horizon_grid(examples))
        forecast = self.model.forecast(examples.landmarks, horizons).answering(examples.question)
        redated = bool(card.dating_caveat) and examples.observation.between_visits
        fit = partial(Correction.fit, training=card.training, redated=redated)

        folds = examples.assign_folds(min(_FOLDS, most_folds(examples)), seed)
        parts = [
            fit(forecast.take(folds != fold), examples.take(folds != fold)).apply(forecast.take(folds == fold))
            for fold in np.unique(folds)
        ]
        corrected = Forecast.concatenate(parts).take(np.argsort(np.argsort(folds, kind="stable")))
        update = Update(
            people=examples.people,
            events=len(np.unique(examples.person[examples.event == Event.ENDPOINT])),
            layout=examples.layout,
            synthetic=examples.synthetic,
            where=self.study.where,
            correction=fit(forecast, examples),
            gains=self._gains(forecast, corrected, folds),
        )
        rules = _of_onset(card.rules) if redated else card.rules
        card = replace(card, rules=rules, updates=(*card.updates, update), fingerprint=self.fingerprint)
        return replace(self.model, card=card)

    def _gains(self, before: Forecast, after: Forecast, folds: np.ndarray) -> tuple[Gain, ...]:
        follow_up = min(self.model.card.training.follow_up, self.examples.follow_up)
        held_out = HeldOut(self.examples, {"before": [before], "after": [after]}, folds[None], follow_up)
        assessment = assess(held_out, seed=self.study.seed, resamples=self.study.resamples, full=False)

        rows = assessment.metrics
        rows = rows[rows["horizon"].isna() & rows["subgroup"].eq("") & rows["metric"].str.fullmatch(_SHOWN)]
        values = rows.pivot(index="metric", columns="model", values="value").reindex(columns=["before", "after"])
        changes = assessment.differences.query("model == 'after' and reference == 'before'").set_index("metric")
        table = values.dropna().join(changes[["low", "high"]]).round(5)
        return tuple(
            Gain(metric, definition.label, *table.loc[metric].dropna().tolist())
            for metric, definition in assessment.definitions.items()
            if metric in table.index
        )


def _of_onset(rules: TaskSettings) -> TaskSettings:
    """One study's diagnosis dates say nothing of another's, so a model that was fitted to them is updated on onset."""
    if rules.onset != "auto" and Observation(rules.onset).dates_onset:
        return rules
    return rules.model_copy(update={"onset": "interval" if rules.protocol == "as-published" else "auto"})
