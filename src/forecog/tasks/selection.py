"""Narrowing a cohort to a task's landmarks, with a record of who was left out and why."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort import Cohort, Measure
from forecog.cohort.sheets import label_key
from forecog.cohort.vocabulary import YES_NO
from forecog.errors import InputError
from forecog.stats import headcount
from forecog.tasks.examples import UNLABELLED, Event, Examples, Landmarks
from forecog.tasks.question import Question
from forecog.tasks.where import satisfies

MIN_PEOPLE = 20
MIN_EVENTS = 5


def visits_for(cohort: Cohort, question: Question) -> pd.DataFrame:
    """The cohort's visits, with each of the question's measures as the kind that it expects, and blank if absent."""
    visits, supplied, absent_numbers = cohort.visits, {}, []
    is_numeric = {name: pd.api.types.is_numeric_dtype(dtype) for name, dtype in visits.dtypes.to_dict().items()}
    for name, measure in question.measures.items():
        if measure.kind != "category":
            if is_numeric.get(name):
                continue
            if name in visits and visits[name].notna().any():
                raise InputError(f'Column "{name}" holds text, and the model was trained on numbers. Make it numeric.')
            absent_numbers.append(name)
        elif name not in visits or visits[name].array.isna().all():
            supplied[name] = pd.Series(np.nan, visits.index, dtype="str")
        elif is_numeric[name] or (name != "diagnosis" and cohort.measures[name].categories != measure.categories):
            supplied[name] = _as_categories(visits[name], measure.categories)
    if replaced := [name for name in (*supplied, *absent_numbers) if name in visits]:
        visits = visits.drop(columns=replaced)
    added = [column.rename(name) for name, column in supplied.items()]
    added += [pd.DataFrame(np.nan, visits.index, absent_numbers)] if absent_numbers else []
    return pd.concat([visits, *added], axis=1) if added else visits


def _as_categories(values: pd.Series, categories: tuple[str, ...]) -> pd.Series:
    """Values in the model's own spelling. A small table may hold only its codes, or only yes and no, as numbers."""
    spelling = {f"{YES_NO[key]:g}": name for name in categories if (key := label_key(name)) in YES_NO}
    spelling |= {label_key(name): name for name in categories}
    texts = {value: value if isinstance(value, str) else f"{value:.15g}" for value in values.dropna().unique()}
    return values.map({value: spelling.get(label_key(text), text) for value, text in texts.items()}).astype("str")


def latest_landmarks(cohort: Cohort, question: Question) -> Landmarks:
    """Each participant's latest visit or death, with the history before it. Word that they are alive is neither."""
    visits = visits_for(cohort, question)
    people = visits["participant"].array
    rows = np.flatnonzero(cohort.is_visit.to_numpy() | (visits["diagnosis"].array == "dead") | ~people.duplicated())
    return Landmarks(visits, rows[~people.take(rows).duplicated(keep="last")])


class Selection:
    """Candidate landmarks, marked over all of a cohort's visits, that each rule narrows in turn."""

    def __init__(self, cohort: Cohort, *, baseline_only: bool, where: str | None) -> None:
        self.visits = cohort.visits
        self._person, self._ids = pd.factorize(self.visits["participant"])
        self.kept = pd.Series(True, self.visits.index)
        self._left_out = [pd.Series("no visit", pd.Index(cohort.empty_participants, dtype="str"), dtype="str")]
        if baseline_only:
            self.kept &= ~self.visits["participant"].duplicated()
        self.require(cohort.is_visit, "no visit")
        if where:
            facts = Landmarks(self.visits, np.arange(len(self.visits))).known
            facts = facts.drop(columns=["participant", "origin", "date"])
            self.require(satisfies(facts, where), f"facts outside: {where}")

    @property
    def landmarks(self) -> pd.DataFrame:
        return self.visits[self.kept]

    def require(self, met: pd.Series, reason: str) -> None:
        """Keep the landmarks where `met` is true. `reason` describes a person who loses their last one."""
        before = self._has_landmark()
        self.kept &= met
        lost = self._ids[before & ~self._has_landmark()]
        self._left_out.append(pd.Series(reason, lost.sort_values(), dtype="str"))

    def _has_landmark(self) -> np.ndarray:
        return np.bincount(self._person[self.kept], minlength=len(self._ids)) > 0

    @property
    def left_out(self) -> pd.Series:
        return pd.concat(self._left_out)

    def require_enough(self, task: str) -> None:
        people = headcount(self._person[self.kept])
        if people < MIN_PEOPLE:
            reasons = "; ".join(f"{count} with {why}" for why, count in self.left_out.value_counts(sort=False).items())
            raise InputError(
                f"The {task} task needs at least {MIN_PEOPLE} eligible people, and the table has {people}"
                f"{f' (left out: {reasons})' if reasons else ''}. Add people or follow-up, or choose another task."
            )

    def people_with(self, event: Event, outcomes: pd.DataFrame) -> int:
        return headcount(self._person[self.kept & outcomes["event"].eq(event)])

    def people_followed(self, score: Measure) -> int:
        """How many people have `score` measured after one of their landmarks."""
        if score.name not in self.visits:
            return 0
        after_a_landmark = self.kept.groupby(self._person, sort=False).cumsum() > self.kept
        return headcount(self._person[after_a_landmark & self.visits[score.name].notna()])

    def require_events(self, outcomes: pd.DataFrame, question: Question, remedy: str) -> None:
        events = self.people_with(Event.ENDPOINT, outcomes)
        if question.endpoint and events < MIN_EVENTS:
            raise InputError(
                f"Too few events: {events} of {headcount(self._person[self.kept])} eligible people reach "
                f"{question.endpoint.label}, and at least {MIN_EVENTS} must. {remedy}"
            )

    def examples(
        self,
        cohort: Cohort,
        question: Question,
        *,
        outcomes: pd.DataFrame | None = None,
        label: pd.Series | None = None,
        later: pd.DataFrame | None = None,
    ) -> Examples:
        """The kept landmarks with their targets. Targets are indexed, and `later["landmark"]` counts, by visit."""
        kept = self.kept.to_numpy()
        if outcomes is None or question.endpoint is None:
            outcomes = pd.DataFrame({"time": np.nan, "event": np.int8(Event.CENSORED)}, self.visits.index)
        if not question.competing:
            outcomes = outcomes.replace({"event": {Event.COMPETING: Event.CENSORED}})
        if later is None:
            later = pd.DataFrame({"landmark": 0, "time": 0.0, "diagnosis": ""}, pd.RangeIndex(0))
        labels = pd.Index(question.classes).get_indexer(label) if label is not None else np.full(len(kept), UNLABELLED)
        every_visit = Examples(
            question,
            Landmarks(visits_for(cohort, question), np.arange(len(kept))),
            outcomes["time"].to_numpy(dtype=float),
            outcomes["event"].to_numpy(dtype=np.int8),
            labels,
            later,
            sightings=outcomes.drop(columns=["time", "event"]) if question.endpoint else None,
        )
        return every_visit.take(kept, left_out=self.left_out)
