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
from forecog.trial.design import FEWEST_PEOPLE, TrialDesign, choose_length

_MOST_CATEGORIES = 10
_FEWEST_IN_A_CATEGORY = 5


@dataclass(frozen=True, eq=False)
class Candidates:
    """The people whom a trial would screen. Arrays have a row for each person."""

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
    """Indicators of the study's phases, each of which may have its own schedule."""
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

        Returns
        -------
        Candidates
            With the trial's length settled, and each forecast taken at that length.
        """
        question = examples.question
        landmarks, endpoint = _first_landmarks(examples, design.where)
        observed = examples.observed.take(landmarks) if endpoint else _deaths(examples, landmarks)
        main = usual_score(question)
        score = find_score(design.score, question, repeated) if design.score else main
        decline = Changes.of(main, examples, landmarks, repeated) if main else None
        changes = Changes.of(score, examples, landmarks, repeated) if score and score != main else decline
        years, why = choose_length(examples, landmarks, design, changes, endpoint)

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
        """The trial's length."""
        return float(self.visits[-1])

    @property
    def risk_or_zero(self) -> np.ndarray:
        """As a covariate, which counts for nothing where no risk is forecast."""
        return np.zeros(len(self)) if self.risk is None else self.risk


def independent_columns(columns: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardise covariates, fill their gaps with the mean, and drop any that the earlier ones determine.

    Parameters
    ----------
    columns
        Candidates by covariates, with NaN for gaps.
    among
        The rows in which the covariates must be independent.

    Returns
    -------
    tuple
        The covariates that are kept, and a mask of which they are.
    """
    known = ~np.isnan(columns)
    counts, filled = np.maximum(known.sum(axis=0), 1), np.where(known, columns, 0)
    centred = known * (filled - filled.sum(axis=0) / counts)
    spread = np.sqrt(np.square(centred).sum(axis=0) / counts)
    varying = spread > 1e-9 * np.abs(filled).max(axis=0)
    standard = np.divide(centred, spread, out=np.zeros_like(centred), where=varying)

    # Gram-Schmidt: each covariate that is kept is taken out of the later ones.
    kept = np.zeros(columns.shape[1], dtype=bool)
    remainders = standard[among] - standard[among].mean(axis=0)
    for place, remainder in enumerate(remainders.T):
        if (size := remainder @ remainder) > 1e-6 * len(remainder):
            kept[place] = True
            remainders -= np.outer(remainder, remainder @ remainders / size)
    return standard[:, kept], kept


def _first_landmarks(examples: Examples, where: str | None) -> tuple[np.ndarray, Endpoint | None]:
    """Each person's first eligible landmark, and the endpoint, unless `where` asks for people who are past it."""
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
    """How long each candidate was known to be alive, for a plan without an endpoint."""
    last = examples.later.drop_duplicates("landmark", keep="last").set_index("landmark").reindex(landmarks)
    event = np.where(last["diagnosis"].eq("dead"), Event.COMPETING, Event.CENSORED)
    return Observed.exact(last["time"].fillna(0).to_numpy(), event)


def _at(years: float, horizons: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Each forecast at `years`, or at the last horizon that its model could speak to."""
    given = ~np.isnan(curves).all(axis=0)
    values = interpolate(horizons[given], curves[:, given], np.array([years]))[:, 0]
    return np.nan_to_num(values, nan=np.nanmean(values))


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
    counts = labels.value_counts().iloc[1:_MOST_CATEGORIES]
    others = counts.index[counts >= _FEWEST_IN_A_CATEGORY]
    return (labels.to_numpy(object, na_value=None)[:, None] == others.to_numpy(object)).astype(float)
