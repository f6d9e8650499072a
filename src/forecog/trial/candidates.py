"""The people whom a trial would screen: each once, with their held-out forecast and what became of them."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from forecog.cohort import CATALOGUE, Measure
from forecog.errors import InputError
from forecog.learners import Forecast
from forecog.tasks import Event, Examples, Question
from forecog.tasks.where import satisfies
from forecog.trial.design import TrialDesign

_USUAL_YEARS = (3.0, 5.0, 2.0, 10.0, 1.0)
_USUAL_SCORE = "cdr_sb"
_ENOUGH = 20
WINDOW = 0.25
"""How far from the trial's end a visit may be and give the final score, as a share of the trial's length."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Arrays have a row a person. Outcomes that the run lacks are NaN throughout."""

    years: float
    score: Measure | None
    adjusted_for: tuple[str, ...]
    """What `ordinary` holds."""
    landmarks: np.ndarray
    """Each one's position among the run's examples."""
    ordinary: np.ndarray
    """The covariates that a trial would adjust for anyway."""
    risk: np.ndarray
    """Forecast, by `years`."""
    time: np.ndarray
    event: np.ndarray
    expected: np.ndarray
    """The prognostic score for `change`: the forecast of the score, or else the risk."""
    change: np.ndarray
    """In the score by `years`, or NaN without a visit near then."""
    last_seen: np.ndarray
    died: np.ndarray

    @classmethod
    def of(cls, examples: Examples, forecast: Forecast, design: TrialDesign, *, follow_up: float) -> Candidates:
        """Each person from their first landmark that is at risk and meets the design's `where`."""
        landmarks = _first_landmarks(examples, design.where)
        score = _chosen_score(examples.question, design.score)
        years = _length(examples, landmarks, design.years, follow_up)
        known, at_end = (
            examples.landmarks.known.iloc[landmarks],
            forecast.take(landmarks).interpolated(np.array([years])),
        )
        blank = np.full(len(landmarks), np.nan)
        risk = blank if at_end.risk is None else at_end.risk[:, 0]
        expected = at_end.scores[score.name][:, 0] if score and score.name in at_end.scores else risk
        change = _final_scores(examples.later, score.name, years, landmarks) - known[score.name] if score else blank
        last = examples.later.drop_duplicates("landmark", keep="last").set_index("landmark").reindex(landmarks)
        ordinary = _ordinary(known, score or CATALOGUE["mmse"])
        return cls(
            years,
            score,
            tuple(ordinary),
            landmarks,
            np.column_stack([np.empty((len(landmarks), 0)), *ordinary.values()]),
            risk,
            examples.time[landmarks],
            examples.event[landmarks],
            expected,
            np.asarray(change),
            last["time"].fillna(0).to_numpy(),
            last["diagnosis"].eq("dead").to_numpy(),
        )

    def __len__(self) -> int:
        return len(self.landmarks)

    @property
    def reached(self) -> np.ndarray:
        """Who was seen to reach the endpoint within the trial's length."""
        return (self.event == Event.ENDPOINT) & (self.time <= self.years)

    def take(self, keep: np.ndarray) -> Candidates:
        values = {part.name: getattr(self, part.name) for part in fields(self)}
        arrays: dict = {name: value[keep] for name, value in values.items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)


def _first_landmarks(examples: Examples, where: str | None) -> np.ndarray:
    eligible = examples.at_risk if examples.question.endpoint else np.ones(len(examples), dtype=bool)
    if where:
        facts = examples.landmarks.known.drop(columns=["participant", "origin", "date"], errors="ignore")
        eligible = eligible & satisfies(facts, where).to_numpy()
    positions = np.flatnonzero(eligible)
    firsts = positions[np.unique(examples.person[positions], return_index=True)[1]]
    if len(firsts) < _ENOUGH:
        remedy = "Widen --where" if where else "Use a run on more people"
        raise InputError(f"{len(firsts)} people could be screened, and a plan needs at least {_ENOUGH}. {remedy}.")
    return firsts


def _chosen_score(question: Question, name: str | None) -> Measure | None:
    scores = {score.name.lower(): score for score in question.scores}
    if name is None:
        return scores.get(_USUAL_SCORE, next(iter(scores.values()), None))
    if name.lower() not in scores:
        remedy = f"Choose {' or '.join(scores)}, or evaluate" if scores else "Evaluate"
        raise InputError(
            f'The run follows no score "{name}". {remedy} the forecast task with --set forecast.scores={name}.'
        )
    return scores[name.lower()]


def _length(examples: Examples, landmarks: np.ndarray, asked: float | None, follow_up: float) -> float:
    if fixed := [years for years in examples.question.horizons if years > 0]:
        if asked is not None and asked not in fixed:
            raise InputError(
                f"The run has scores only at {', '.join(f'{y:g}' for y in fixed)} years. Give --years one."
            )
        return asked or fixed[-1]
    time, event = examples.time[landmarks], examples.event[landmarks]
    followed = (
        time if examples.question.endpoint else examples.later.groupby("landmark")["time"].max().reindex(landmarks)
    )
    # Half of the fewest people allowed must still be followed at the end, or its hazard would rest on nobody.
    longest = min(follow_up, np.sort(np.nan_to_num(followed))[-_ENOUGH // 2])
    longest = np.floor(10 * longest) / 10 or longest
    if asked is not None and asked > longest:
        raise InputError(f"Too few people were followed for {asked:g} years. Give --years {longest:g} or less.")
    possible = [years for years in _USUAL_YEARS if years <= longest] or [float(longest)]
    eventful = [years for years in possible if np.sum((event == Event.ENDPOINT) & (time <= years)) >= _ENOUGH]
    return asked or (eventful or possible)[0]


def _final_scores(later: pd.DataFrame, name: str, years: float, landmarks: np.ndarray) -> np.ndarray:
    """One visit's score, as a trial would have. Interpolating between two would understate the noise."""
    near = later.assign(gap=(later["time"] - years).abs()).dropna(subset=name)
    near = near[near["gap"] <= WINDOW * years].sort_values("gap", kind="stable").drop_duplicates("landmark")
    return near.set_index("landmark")[name].reindex(landmarks).to_numpy()


def _ordinary(known: pd.DataFrame, score: Measure) -> dict[str, np.ndarray]:
    """Each covariate's columns by its label, with the mean in place of a gap."""
    covariates = {}
    for name, label in {score.name: score.label, "age": "age", "sex": "sex", "diagnosis": "diagnosis"}.items():
        if name in known and known[name].nunique() > 1:
            columns = pd.get_dummies(known[[name]], drop_first=True, dtype=float)
            covariates[label] = columns.fillna(columns.mean()).to_numpy()
    return covariates
