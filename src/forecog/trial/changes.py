"""How a score or an MRI measure changed from each candidate's baseline, at whatever times they were seen."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecog.cohort import CATALOGUE, Cohort, Measure
from forecog.errors import InputError
from forecog.tasks import Examples, Question

_USUAL_SCORE = "cdr_sb"
_BASELINE_YEARS = 0.25
"""How long before the landmark a baseline value may have been measured."""
_SINCE_PREVIOUS_SCAN = {f"{name}_change": measure for name, measure in CATALOGUE.items() if measure.is_volume}
"""The percentages that `forecog mri` measures from scan to scan, each with its volume."""
_MOST_NAMED = 20


@dataclass(frozen=True, eq=False)
class Changes:
    """The changes in one measure, with an entry for each later visit of each candidate."""

    score: Measure
    baseline: np.ndarray
    """An entry for each candidate: NaN for those without one, who have no changes either."""
    person: np.ndarray
    """With `time` and `change`, an entry for each later visit, in order of candidate and time."""
    time: np.ndarray
    change: np.ndarray

    @classmethod
    def of(cls, score: Measure, examples: Examples, landmarks: np.ndarray, repeated: pd.DataFrame | None) -> Changes:
        """From the run's own targets, or for another measure, from its `repeated_measures`."""
        name = score.name
        if name in examples.later or repeated is None:
            later = examples.later.assign(person=pd.Index(landmarks).get_indexer(examples.later["landmark"]))
        else:
            later = _later_visits(repeated[["participant", "years", name]], examples, landmarks)
        later = later[(later["person"] >= 0) & (later["time"] > 0)].dropna(subset=name)
        person, values = later["person"].to_numpy(), later[name].to_numpy(float)

        if volume := _SINCE_PREVIOUS_SCAN.get(name):
            score = replace(volume, name=name, label=f"{volume.label} (measured as change)", unit="%")
            scanned = _baseline(examples, landmarks, volume.name)
            baseline = 0 * scanned if np.isfinite(scanned).any() else np.zeros(len(landmarks))
            values = 100 * (pd.Series(1 + values / 100).groupby(person).cumprod().to_numpy() - 1)
        else:
            baseline = _baseline(examples, landmarks, name)
        change = values - baseline[person]
        known = ~np.isnan(change)
        return cls(score, baseline, person[known], later["time"].to_numpy()[known], change[known])

    @property
    def worse(self) -> int:
        """The sign of a worsening: the catalogue's, or for a cohort's own score, the way that people's scores drift.

        Where people have several later visits, the drift is taken between those, which leaves out practice.
        """
        if self.score.worse:
            return 1 if self.score.worse == "high" else -1
        visits = np.bincount(self.person)[self.person]
        from_own_middle = self.time - np.bincount(self.person, self.time)[self.person] / visits
        time = from_own_middle if np.mean(visits > 1) > 0.5 else self.time
        return 1 if self.change @ time > 0 else -1

    @property
    def last_measured(self) -> np.ndarray:
        """For each candidate, in years: 0 if only at baseline."""
        last = np.zeros(len(self.baseline))
        np.maximum.at(last, self.person, self.time)
        return last

    def soonest(self, count: int) -> float:
        """By when `count` later values had been measured, or NaN if never."""
        return float(np.sort(self.time)[count - 1]) if len(self.time) >= count else np.nan

    def take(self, visits: np.ndarray) -> Changes:
        """The later visits where the mask `visits` is true."""
        return Changes(self.score, self.baseline, self.person[visits], self.time[visits], self.change[visits])


def repeated_measures(cohort: Cohort) -> pd.DataFrame:
    """Every number that a trial could follow, at every visit. A run keeps this beside its forecasts."""
    visits = cohort.visits
    names = [
        name
        for name, measure in cohort.measures.items()
        if measure.kind != "category" and measure.modality not in ("demographics", "context") and not measure.constant
    ]
    repeated = visits.loc[visits["years"] > 0, names].notna().any()
    return visits[["participant", "years", *repeated.index[repeated]]]


def usual_score(question: Question) -> Measure | None:
    """CDR-SB if the run forecasts it, and otherwise its first score."""
    scores = {score.name: score for score in question.scores}
    return scores.get(_USUAL_SCORE, next(iter(scores.values()), None))


def find_score(name: str, question: Question, repeated: pd.DataFrame | None) -> Measure:
    """One of the run's scores, or any other measure that the cohort repeats."""
    others = [] if repeated is None else repeated.columns.drop(["participant", "years"])
    known = {**CATALOGUE, **question.measures}
    scores = [*question.scores, *(known.get(other, Measure(other, other)) for other in others)]
    for score in scores:
        in_feature_table = (f"{score.name}_{unit}" for unit in ("ml", "mm", "pct"))
        if name.lower() in map(str.lower, (score.name, score.label, *score.aliases, *in_feature_table)):
            return score
    names = list(dict.fromkeys(score.name for score in scores))
    choices = f"Choose {', '.join(names[:_MOST_NAMED])}{', ...' * (len(names) > _MOST_NAMED)}. " if names else ""
    older = "This run kept only its own scores: for another, evaluate the cohort again." if repeated is None else ""
    raise InputError(f'The run follows no score "{name}" after baseline. {choices}{older}'.strip())


def _later_visits(visits: pd.DataFrame, examples: Examples, landmarks: np.ndarray) -> pd.DataFrame:
    """The cohort's `visits`, with the candidate whose each is (or -1) and its time from their landmark."""
    starts = examples.landmarks.visits.iloc[examples.landmarks.rows[landmarks]]
    person = pd.Index(starts["participant"]).get_indexer(visits["participant"])
    return visits.assign(person=person, time=visits["years"] - starts["origin"].to_numpy()[person])


def _baseline(examples: Examples, landmarks: np.ndarray, name: str) -> np.ndarray:
    """The value of `name` at or shortly before each landmark, or NaN."""
    visits, rows = examples.landmarks.visits, examples.landmarks.rows[landmarks]
    if name not in visits:
        return np.full(len(rows), np.nan)
    measured = pd.DataFrame({"value": visits[name], "years": visits["years"].where(visits[name].notna())})
    latest = measured.groupby(visits["participant"], sort=False).ffill().iloc[rows]
    recent = visits["years"].to_numpy()[rows] - latest["years"] <= _BASELINE_YEARS
    return latest["value"].where(recent).to_numpy(float)
