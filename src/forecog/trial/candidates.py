"""The people whom a trial would screen: each once, with their held-out forecast and what became of them."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecog.cohort import CATALOGUE
from forecog.errors import InputError
from forecog.learners import Forecast
from forecog.learners.forecast import interpolate
from forecog.stats import Observed
from forecog.tasks import Endpoint, Event, Examples
from forecog.tasks.where import satisfies
from forecog.trial.changes import Changes, find_score, usual_score
from forecog.trial.design import TrialDesign

FEWEST_PEOPLE = 20
FEWEST_AT_THE_END = 10
USUAL_YEARS = (3.0, 5.0, 2.0, 10.0, 1.0)
_USUAL_EVENTS = 20
_EARLINESS = 0.95
"""A visit at this share of the trial's length counts as reaching its end."""
_LATENESS = 1.15
_SHORTEST = 1 / 3
"""As a share of the time until people were first seen again."""
_FEWEST_IN_A_CATEGORY = 5


@dataclass(frozen=True, eq=False)
class Candidates:
    """Arrays have a row a person."""

    visits: np.ndarray
    """The trial's, in years."""
    why_this_length: str
    """Blank, unless the length is neither the user's nor the usual one."""
    landmarks: np.ndarray
    """Each one's position among the run's examples."""
    adjusted_for: tuple[str, ...]
    """What `ordinary` holds."""
    ordinary: np.ndarray
    """The covariates that a trial would adjust for anyway."""
    phases: np.ndarray
    """Indicators of the study's phases, each of which may have its own calendar."""
    risk: np.ndarray | None
    """Forecast, by the last visit."""
    expected: np.ndarray
    """The prognostic score for `changes`: the forecast of that score, or else the risk."""
    endpoint: Endpoint | None
    """None where the run has none, or where the trial takes people who are past it."""
    observed: Observed
    """Without an endpoint, it tells of deaths alone."""
    changes: Changes | None
    decline: Changes | None
    """In the run's main score, which tells who was likely to be near the endpoint when they left the study."""

    @classmethod
    def of(
        cls, examples: Examples, forecast: Forecast, design: TrialDesign, repeated: pd.DataFrame | None = None
    ) -> Candidates:
        """Each person from their first landmark that is at risk and meets the design's `where`.

        Parameters
        ----------
        examples
            The run's landmarks and outcomes.
        forecast
            Held out, for each of them.
        design
            The trial.
        repeated
            The cohort's `repeated_measures`, if the run kept them.
        """
        question = examples.question
        landmarks, endpoint = _first_landmarks(examples, design.where)
        observed = examples.observed.take(landmarks) if endpoint else _deaths(examples, landmarks)
        main = usual_score(question)
        score = find_score(design.score, question, repeated) if design.score else main
        decline = Changes.of(main, examples, landmarks, repeated) if main else None
        changes = Changes.of(score, examples, landmarks, repeated) if score and score != main else decline
        years, why = _length(examples, landmarks, design, changes, endpoint)

        forecast = forecast.take(landmarks)
        risk = _at(years, forecast.horizons, forecast.risk) if endpoint and forecast.risk is not None else None
        own = forecast.expected_scores.get(score.name) if score else None
        expected = risk if own is None else _at(years, forecast.horizons, own)
        known = examples.landmarks.known.iloc[landmarks]
        ordinary = _ordinary(known, changes)
        return cls(
            visits=design.schedule(years),
            why_this_length=why,
            landmarks=landmarks,
            adjusted_for=tuple(ordinary),
            ordinary=np.hstack([np.empty((len(landmarks), 0)), *ordinary.values()]),
            phases=_indicators(known["phase"]) if "phase" in known else np.empty((len(landmarks), 0)),
            risk=risk,
            expected=np.zeros(len(landmarks)) if expected is None else expected,
            endpoint=endpoint,
            observed=observed,
            changes=changes,
            decline=decline,
        )

    def __len__(self) -> int:
        return len(self.landmarks)

    @property
    def years(self) -> float:
        return float(self.visits[-1])

    @property
    def risk_or_zero(self) -> np.ndarray:
        """As a covariate, which counts for nothing where no risk is forecast."""
        return np.zeros(len(self)) if self.risk is None else self.risk

    @property
    def ends_before_next_score(self) -> bool:
        """Whether the trial ends well before the cohort measured the score again."""
        return self.changes is not None and self.changes.soonest(FEWEST_PEOPLE) > _LATENESS * self.years

    def reach_the_end(self, last_seen: np.ndarray) -> bool:
        """Whether enough of some people, each `last_seen` after so many years, were followed as long as the trial."""
        return bool(np.sum(last_seen >= _EARLINESS * self.years) >= FEWEST_AT_THE_END)


def independent_columns(columns: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that add to those before them in the rows `among`, standardised and filled; and which they are."""
    known = ~np.isnan(columns)
    counts, filled = np.maximum(known.sum(axis=0), 1), np.where(known, columns, 0)
    centred = known * (filled - filled.sum(axis=0) / counts)
    spread = np.sqrt(np.square(centred).sum(axis=0) / counts)
    varying = spread > 1e-9 * np.abs(filled).max(axis=0)
    standard = np.divide(centred, spread, out=np.zeros_like(centred), where=varying)
    kept = np.zeros(columns.shape[1], dtype=bool)
    remainders = standard[among] - standard[among].mean(axis=0)
    for place, remainder in enumerate(remainders.T):
        if (size := remainder @ remainder) > 1e-6 * len(remainder):
            kept[place] = True
            remainders -= np.outer(remainder, remainder @ remainders / size)
    return standard[:, kept], kept


def _first_landmarks(examples: Examples, where: str | None) -> tuple[np.ndarray, Endpoint | None]:
    known, endpoint = examples.landmarks.known, examples.question.endpoint
    eligible = np.ones(len(examples), dtype=bool)
    if where:
        eligible = satisfies(known.drop(columns=["participant", "origin", "date"], errors="ignore"), where).to_numpy()
        named = [name for name in endpoint.diagnoses if re.search(rf"\b{name}\b", where, re.I)] if endpoint else []
        endpoint = None if known["diagnosis"][eligible].isin(named).any() else endpoint
    positions = np.flatnonzero(eligible & examples.at_risk if endpoint else eligible)
    firsts = positions[np.unique(examples.person[positions], return_index=True)[1]]
    if len(firsts) < FEWEST_PEOPLE:
        remedy = "Widen --where" if where else "Use a run on more people"
        raise InputError(
            f"{len(firsts)} people could be screened, and a plan needs at least {FEWEST_PEOPLE}. {remedy}."
        )
    return firsts, endpoint


def _deaths(examples: Examples, landmarks: np.ndarray) -> Observed:
    last = examples.later.drop_duplicates("landmark", keep="last").set_index("landmark").reindex(landmarks)
    event = np.where(last["diagnosis"].eq("dead"), Event.COMPETING, Event.CENSORED)
    return Observed.exact(last["time"].fillna(0).to_numpy(), event)


def _length(
    examples: Examples, landmarks: np.ndarray, design: TrialDesign, changes: Changes | None, endpoint: Endpoint | None
) -> tuple[float, str]:
    """The trial's length in years, and the reason if it is neither what was asked for nor what is usual."""
    time, event = examples.time[landmarks], examples.event[landmarks]
    followed = np.where(event != Event.COMPETING, time, 0) if endpoint else np.zeros(len(time))
    followed = np.maximum(followed, changes.last_measured) if changes else followed
    longest = float(np.sort(followed)[-FEWEST_AT_THE_END])
    if not longest:
        raise InputError(
            f"Fewer than {FEWEST_AT_THE_END} of these people were seen again, so no trial can be planned from them. "
            "Use a cohort with more follow-up, or another --score."
        )
    if asked := design.asked_years:
        _require_length(asked, longest, design, changes)
        return asked, ""
    if examples.question.horizons:
        return examples.question.horizons[-1], ""

    usual = USUAL_YEARS[0]
    possible = [years for years in USUAL_YEARS if _EARLINESS * years <= longest] or [_whole_months(longest) / 12]
    eventful = [years for years in possible if np.sum((event == Event.ENDPOINT) & (time <= years)) >= _USUAL_EVENTS]
    years = (eventful if endpoint and eventful else possible)[0]
    if years == usual:
        return years, ""
    if endpoint and usual in possible:
        return years, f"fewer than {_USUAL_EVENTS} people were found with {endpoint.label} in {usual:g} years"
    return years, f"fewer than {FEWEST_AT_THE_END} people were followed for {usual:g} years"


def _require_length(asked: float, longest: float, design: TrialDesign, changes: Changes | None) -> None:
    if _EARLINESS * asked > longest:
        remedy = f"End --visits by month {_whole_months(longest):g}"
        if not design.visits:
            remedy = f"Give --years {np.floor(10 * longest) / 10 or longest:g} or less"
        length = f"{12 * asked:g} months" if design.visits else f"{asked:g} years"
        raise InputError(f"Too few people were followed for {length}: fewer than {FEWEST_AT_THE_END}. {remedy}.")
    if changes and asked < _SHORTEST * (soonest := changes.soonest(FEWEST_PEOPLE)):
        raise InputError(
            f"The trial ends at month {12 * asked:g}, and {changes.score.label} was hardly measured again before "
            f"month {12 * soonest:.0f}. Plan a longer trial. Note that --visits are in months."
        )


def _whole_months(years: float) -> float:
    return float(np.floor(12 * years) or round(12 * years, 2))


def _at(years: float, horizons: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Each forecast at `years`, or at the last horizon that its model could speak to."""
    given = ~np.isnan(curves).any(axis=0)
    return interpolate(horizons[given], curves[:, given], np.array([years]))[:, 0]


def _ordinary(known: pd.DataFrame, changes: Changes | None) -> dict[str, np.ndarray]:
    """Each covariate's columns by its label."""
    score = changes.score if changes else CATALOGUE["mmse"]
    known = known.assign(**{score.name: changes.baseline}) if changes else known
    covariates = {}
    for name, label in {score.name: score.label, "age": "age", "sex": "sex", "diagnosis": "diagnosis"}.items():
        if name in known and known[name].nunique() > 1:
            numeric = pd.api.types.is_numeric_dtype(known[name])
            covariates[label] = known[[name]].to_numpy(float) if numeric else _indicators(known[name])
    return {label: columns for label, columns in covariates.items() if columns.size}


def _indicators(labels: pd.Series) -> np.ndarray:
    """A column for each category but the commonest, which takes in the very rare ones."""
    counts = labels.value_counts()
    others = counts.index[1:][counts.iloc[1:] >= _FEWEST_IN_A_CATEGORY]
    return (labels.to_numpy(object, na_value=None)[:, None] == others.to_numpy(object)).astype(float)
