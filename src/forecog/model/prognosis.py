"""A model's forecasts for the people of a table, each from their latest visit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from forecog.cohort import Cohort
from forecog.cohort.arrays import columns_of
from forecog.errors import InputError
from forecog.learners import Forecast
from forecog.learners.forecast import RISK_PARTS
from forecog.model import cautions
from forecog.model.baseline import late_entrants
from forecog.model.card import Card
from forecog.model.columns import as_columns, median_in_words, with_risk_intervals
from forecog.model.effects import Forecaster, by_measure, effects
from forecog.model.inputs import input_notes, with_inputs_of
from forecog.tasks import DEMENTIA, Landmarks, Question, latest_landmarks

MAX_HORIZONS = 240
_DECIMALS = 4
_DEMENTIA_CLASSES = ("dementia", "has dementia")
_DRIVERS_NAMED = 3
_LEAST_CHANCE = 1e-12


class Prognosis:
    """A model's view of some people, as `Model.prognosis` gives it: who can be forecast, their forecasts, and why."""

    def __init__(
        self,
        card: Card,
        forecaster: Forecaster,
        cohort: Cohort,
        *,
        refusals: Callable[[Landmarks], np.ndarray],
        from_baseline: bool = False,
    ) -> None:
        cohort = with_inputs_of(card, cohort)
        cautions.require_same_sources(card, cohort)
        self.card, self.cohort, self._forecaster = card, cohort, forecaster
        self._expected_scores = from_baseline
        self._everyone = everyone = latest_landmarks(cohort, card.question)
        dead = np.asarray(everyone.known["diagnosis"].array == "dead")
        given = dict(zip(everyone.known.columns.tolist(), everyone.known.notna().to_numpy().T, strict=True))
        blank = ~np.any([given[name] for name in card.question.input_names], axis=0)
        late = pd.Index(everyone.participants).isin(late_entrants(cohort) if from_baseline else [])
        reasons = refusals(everyone)
        if card.question.endpoint and reasons.any():  # That it is too late says more than what else is amiss.
            reasons[card.question.endpoint.reached(everyone.known).to_numpy()] = ""
        refused = dead | blank | late | (reasons != "")
        self.landmarks: Landmarks = everyone.take(~refused) if refused.any() else everyone
        """The people who get a forecast."""
        self._given = {name: flags[~refused] for name, flags in given.items()}
        self.refusals: dict[str, str] = {
            **dict(zip(everyone.participants[reasons != ""], reasons[reasons != ""], strict=True)),
            **dict.fromkeys((*cohort.empty_participants, *everyone.participants[blank]), "none of the inputs is given"),
            **dict.fromkeys(everyone.participants[late], "the first visit is after baseline"),
            **dict.fromkeys(everyone.participants[dead], "this person has died"),
        }
        """Why each person who gets no forecast does not, by their ID."""

    @property
    def notes(self) -> list[str]:
        """Which of the model's inputs the table lacks, which columns go unused, and if its risks are outdated."""
        dating = [f"This model was {self.card.dating_caveat}. Train it again."] if self.card.dating_caveat else []
        return [*dating, *input_notes(self.card, self.cohort)]

    def forecast(self, horizons: np.ndarray) -> Forecast:
        """Give the forecasts as arrays.

        Parameters
        ----------
        horizons
            The years ahead, in increasing order.

        Returns
        -------
        Forecast
            A row for each of `landmarks`. Risks are NaN for anyone who has already reached the endpoint, and so is
            everything beyond the training follow-up.
        """
        if not len(self.landmarks):  # A stand-in's forecast, less the stand-in, still has the model's columns.
            return self._forecaster(self._everyone, horizons).take(np.arange(0))
        forecast = self._forecaster(self.landmarks, horizons)
        risks = {name: self._blank_past_risk(array) for name, array in forecast.arrays().items() if name in RISK_PARTS}
        forecast = Forecast.from_arrays(horizons, forecast.arrays() | risks)
        # A predictor that is not given the diagnosis cannot know this.
        ill = self._past_risk[:, None]
        stages = {name: np.where(ill, name == "dementia", chance) for name, chance in forecast.stages.items()}
        scores = forecast.expected_scores if self._expected_scores else forecast.scores
        training = self.card.training
        forecast = replace(forecast, stages=stages, scores=scores, classes=self._with_known_dementia(forecast.classes))
        return forecast.within(training.risk_follow_up or training.follow_up, training.score_follow_up)

    def table(self, horizons: Sequence[float] | None = None, *, explain: bool = False) -> pd.DataFrame:
        """Give the forecasts as the table that `Model.predict` returns.

        Parameters
        ----------
        horizons
            How many years ahead to forecast. By default 1, 3 and 5, or the fixed times of a trajectory model.
        explain
            Whether to add the columns `raised_by` and `lowered_by`, which name the measures that moved each person's
            main output at the last horizon.

        Returns
        -------
        pandas.DataFrame
            One row for each participant and horizon.
        """
        years = checked_horizons(self.card.horizons if horizons is None else horizons)
        limit = self.card.training.follow_up
        given = years[self.card.gives(years)]
        explained_at = (given[-1] if len(given) else limit) if explain else None
        people = self._starts() | self._texts(explained_at)
        forecast = self.forecast(years)
        columns: dict[str, Any] = _rows(self.landmarks.participants, years)
        columns |= forecast_columns(forecast, self.card.question, self.card.training.follow_up)
        if forecast.scores:
            columns["score_statistic"] = self._score_statistic(forecast)
        columns |= {name: np.repeat(texts, len(years)) for name, texts in people.items()}
        beyond = {self.card.why_no_horizon: ~self.card.gives(columns["horizon"])}
        columns["warnings"] = cautions.joined(columns["warnings"], cautions.listed(beyond, len(columns["horizon"])))
        table = pd.DataFrame(columns)
        if self.refusals:
            reasons = np.repeat([f"no forecast: {reason}" for reason in self.refusals.values()], len(years))
            refused = pd.DataFrame({**_rows(np.array(list(self.refusals)), years), "warnings": reasons})
            table = pd.concat([table, refused], ignore_index=True)
        return table

    def explanation(self, horizon: float) -> pd.DataFrame:
        """Give the effect of each measure on each person's forecast. It describes the model, and is not a cause.

        Parameters
        ----------
        horizon
            The years ahead at which to explain the main output, which is the risk or else the first score.

        Returns
        -------
        pandas.DataFrame
            One row for each participant and measured input, with the largest effect first. `effect` is the main output,
            less what it would be if every value of that measure were `typical` of the training people.
        """
        groups, known = by_measure(self.card), self.landmarks.known
        change = np.full((len(known), len(groups)), np.nan)
        explained = ~self._past_risk & self.card.gives(np.array([horizon]))
        if explained.any():
            change[explained] = effects(self._forecaster, self.landmarks.take(explained), groups, horizon)
        firsts = [group[0] for group in groups.values()]
        alone = np.array([len(group) == 1 for group in groups.values()])
        latest, change = columns_of(known, [each.measure.name for each in firsts], object), change.round(_DECIMALS)
        person, column = np.nonzero(pd.notna(latest) & ~np.isnan(change))
        order = np.lexsort((-np.abs(change[person, column]), person))
        person, column = person[order], column[order]
        latest = np.where(alone, latest, np.array(None))
        table = {
            "participant": self.landmarks.participants[person],
            "measure": np.array(list(groups))[column],
            "label": np.where(alone, [each.measure.label for each in firsts], "Radiomics")[column],
            "value": pd.Series(latest[person, column], dtype=object),
            "typical": np.where(alone, np.array([each.typical for each in firsts], object), np.array(None))[column],
            "effect": change[person, column],
        }
        return pd.DataFrame(table)

    @cached_property
    def unusual(self) -> dict[str, np.ndarray]:
        """For each input, which of `landmarks` lie outside the training data."""
        return cautions.unusual(self.card, self.landmarks.known)

    @cached_property
    def warnings(self) -> np.ndarray:
        """A text for each of `landmarks`, empty where there is nothing to say."""
        known, question, count = self.landmarks.known, self.card.question, len(self.landmarks)
        flags = {"synthetic: not a real forecast": np.full(count, self.card.synthetic or self.cohort.synthetic)}
        if endpoint := question.endpoint:
            flags[f"{endpoint.already}, so no risk of {endpoint.label} is given"] = self._past_risk
            eligible = endpoint.at_risk(self.landmarks.visits).to_numpy()[self.landmarks.rows]
            unlike = endpoint.assessed(known).to_numpy() & ~eligible & ~self._past_risk
            flags[f"the risk was learned from people who {endpoint.learned_from}"] = unlike
        if self.card.is_formula:
            flags["the formula ignores death"] = np.full(count, not question.competing) & ~self._past_risk
            flags[f"the formula is for people with {self.card.rules.where}"] = cautions.outside_population(
                self.card, known
            )
        if len(question.population) == 1:
            other = (known["diagnosis"].notna() & known["diagnosis"].ne(question.population[0])).to_numpy()
            flags[f"the model was trained only on people with {question.population[0]}"] = other & ~self._past_risk
        return cautions.joined(
            cautions.listed(flags, count, separator="; "),
            cautions.listed(self.unusual, count, prefix="outside the training data: "),
            cautions.listed(cautions.absent_modalities(self.card, self._given), count, prefix="not measured: "),
        )

    @cached_property
    def _past_risk(self) -> np.ndarray:
        endpoint = self.card.question.endpoint
        return endpoint.reached(self.landmarks.known).to_numpy() if endpoint else np.zeros(len(self.landmarks), bool)

    def _score_statistic(self, forecast: Forecast) -> str:
        """What the scores' columns hold. A model that gives no distribution has one forecast, whatever the start."""
        if not forecast.means:
            return "point forecast"
        return "mean" if self._expected_scores else "median"

    def _with_known_dementia(self, classes: np.ndarray | None) -> np.ndarray | None:
        """The classes, given the diagnosis, which a model may not have been told.

        Someone with dementia is in the class of those who began with it, or in none if the model has no such class.
        Someone diagnosed as free of it shares their chances among the other classes, unless the model was stored by a
        release that did not do so: it keeps the figures that it gave then.
        """
        if classes is None:
            return None
        known = np.array([name in _DEMENTIA_CLASSES for name in self.card.question.classes])
        demented = DEMENTIA.reached(self.landmarks.known).to_numpy()
        free = DEMENTIA.assessed(self.landmarks.known).to_numpy() & ~demented & self.card.classes_follow_diagnosis
        others = np.where(known, 0.0, classes.clip(min=_LEAST_CHANCE))
        classes = np.where(free[:, None], others / others.sum(axis=1, keepdims=True), classes)
        return np.where(demented[:, None], known if known.any() else np.nan, classes)

    def _blank_past_risk(self, values: np.ndarray) -> np.ndarray:
        return np.where(self._past_risk, np.nan, values.T).T

    def _starts(self) -> dict[str, np.ndarray]:
        """The visit that each forecast starts from: in the table's own years, and by date where there are any."""
        visits, rows = self.landmarks.visits, self.landmarks.rows
        entry = self.cohort.entry_of(pd.Series(self.landmarks.participants, dtype=object)).to_numpy()
        starts = {"from_years": (entry + visits["years"].to_numpy()[rows]).round(_DECIMALS)}
        days = visits["date"].to_numpy("datetime64[D]")[rows]
        if not np.isnat(days).all():
            starts["from_date"] = np.where(np.isnat(days), np.array(None), days.astype(str))
        return starts

    def _texts(self, explained_at: float | None) -> dict[str, np.ndarray]:
        if explained_at is None:
            return {"warnings": self.warnings}
        table = self.explanation(explained_at)
        drivers = {"raised_by": table[table["effect"] > 0], "lowered_by": table[table["effect"] < 0]}
        return {name: self._named(rows) for name, rows in drivers.items()} | {"warnings": self.warnings}

    def _named(self, drivers: pd.DataFrame) -> np.ndarray:
        top = drivers.groupby("participant").head(_DRIVERS_NAMED)
        texts: dict[str, list[str]] = {}
        for person, label, value, effect in top[["participant", "label", "value", "effect"]].to_numpy():
            shown = "" if value is None else f" {value}" if isinstance(value, str) else f" {value:.4g}"
            texts.setdefault(person, []).append(f"{label}{shown} ({effect:+.3f})")
        return np.array(["; ".join(texts.get(person, ())) for person in self.landmarks.participants], dtype=object)


def checked_horizons(horizons: Sequence[float]) -> np.ndarray:
    years = np.unique(pd.to_numeric(np.ravel(horizons), errors="coerce")).astype(float)
    if not (0 < len(years) <= MAX_HORIZONS and np.isfinite(years).all() and years[0] >= 0):
        raise InputError(f"Horizons must be 1 to {MAX_HORIZONS} numbers of years, none negative, such as 1 3 5.")
    return years


def forecast_columns(forecast: Forecast, question: Question, follow_up: float) -> dict[str, np.ndarray]:
    """A forecast as the columns of a table with a row a landmark and horizon."""
    shown = replace(forecast.within(follow_up), lows_50={}, highs_50={}, median_years=None)
    columns = with_risk_intervals(as_columns(shown, question), shown, question)
    columns = {name: values.round(_DECIMALS) for name, values in columns.items()}
    if forecast.median_years is not None and forecast.mean_years is not None:
        columns["median_onset"] = median_in_words(forecast, follow_up)
    return columns


def _rows(participants: np.ndarray, horizons: np.ndarray) -> dict[str, np.ndarray]:
    return {"participant": np.repeat(participants, len(horizons)), "horizon": np.tile(horizons, len(participants))}
