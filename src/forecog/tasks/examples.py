"""Landmarks, and what came of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from forecog.stats import Observed, headcount, time_grid
from forecog.tasks.ascertainment import fairly_observed
from forecog.tasks.dropout import dropout_weights
from forecog.tasks.observation import Observation
from forecog.tasks.question import Question
from forecog.tasks.settings import TaskSettings

UNLABELLED = -1


class Event(IntEnum):
    CENSORED = 0
    ENDPOINT = 1
    COMPETING = 2


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The visits that forecasts start from.

    `visits` is laid out like `Cohort.visits` and has a column for every input and score, blank where the table had
    none. `rows` are the landmarks' positions in it, in increasing order. A forecast may use its own row and the same
    participant's earlier rows, and nothing else.
    """

    visits: pd.DataFrame
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def participants(self) -> np.ndarray:
        return self.visits["participant"].iloc[self.rows].to_numpy()

    @cached_property
    def owners(self) -> np.ndarray:
        """The participant of each of `visits`, numbered from 0."""
        return pd.factorize(self.visits["participant"])[0]

    @cached_property
    def known(self) -> pd.DataFrame:
        """The latest value of every column up to and including each landmark, with one row for each."""
        visits = self.visits
        if not self.owners.any():  # One person needs no grouping, which costs more than the filling.
            visits = visits.ffill()
        elif not self._begins_history.all():
            visits = pd.concat(
                [visits["participant"], visits.drop(columns="participant").groupby(self.owners).ffill()], axis=1
            )
        return (visits if len(self) == len(visits) else visits.iloc[self.rows]).reset_index(drop=True)

    def latest(self, column: str) -> pd.Series:
        """One column of `known`, without the cost of the rest."""
        values = self.visits[column].array
        stops = np.flatnonzero(self._begins_history | ~values.isna())
        last_stop = stops.repeat(np.diff(stops, append=len(values)))
        return pd.Series(values.take(last_stop[self.rows]), name=column, copy=False)

    @cached_property
    def _begins_history(self) -> np.ndarray:
        return np.diff(self.owners, prepend=-1) != 0

    @cached_property
    def years_followed(self) -> np.ndarray:
        """For each landmark, the years since the same person's first visit."""
        years, first_visits = self.visits["years"].to_numpy(dtype=float), np.flatnonzero(self._begins_history)
        return years[self.rows] - years[first_visits[np.searchsorted(first_visits, self.rows, side="right") - 1]]

    def take(self, keep: np.ndarray) -> Landmarks:
        """The landmarks where `keep` is true, without the visits that none of them may use."""
        is_landmark = np.zeros(len(self.visits), dtype=bool)
        is_landmark[self.rows[keep]] = True
        last_landmark = np.full(len(self.visits), -1)
        last_landmark[self.owners[is_landmark]] = np.flatnonzero(is_landmark)
        usable = np.arange(len(self.visits)) <= last_landmark[self.owners]
        if keep.all() and usable.all():
            return Landmarks(self.visits, self.rows)
        return Landmarks(self.visits[usable].reset_index(drop=True), np.flatnonzero(is_landmark[usable]))

    def chunks(self, size: int) -> Iterator[Landmarks]:
        """The same landmarks, at most `size` at a time, each lot with just the visits that it needs."""
        first_visits = np.flatnonzero(self._begins_history)
        for begin in range(0, len(self), size):
            rows = self.rows[begin : begin + size]
            first = first_visits[np.searchsorted(first_visits, rows[0], side="right") - 1]
            yield Landmarks(self.visits.iloc[first : rows[-1] + 1].reset_index(drop=True), rows - first)


@dataclass(frozen=True, eq=False)
class Examples:
    """Landmarks with their outcomes, to learn from or to be scored against. A participant may have several."""

    question: Question
    landmarks: Landmarks
    time: np.ndarray
    """Years from each landmark to its diagnosis, death or last visit. NaN if it is not at risk or not followed."""
    event: np.ndarray
    """How each landmark's follow-up ended, as an `Event`. It is 1 for the endpoint, 2 for a competing event, or 0."""
    label: np.ndarray
    """Each landmark's position in `question.classes`, or `UNLABELLED`."""
    later: pd.DataFrame
    """The later visits of each landmark, in order.

    The columns are `landmark` (its position), `time` (the years from it), `diagnosis` (which may be `dead`) and one for
    each score. Where the question has fixed horizons, `time` is one of them.
    """
    left_out: pd.Series = field(default_factory=lambda: pd.Series(dtype="str"))
    """Why each participant of the cohort who has no landmark was left out, in the order that the rules were applied."""
    rules: TaskSettings = field(default_factory=TaskSettings)
    layout: str = "tidy"
    synthetic: bool = False
    observation: Observation = Observation.EXACT
    sightings: pd.DataFrame | None = None
    """A row a landmark, in years from it. The person was last `free_until` of the endpoint, which was `found_at` (or
    infinity); was last `seen_until` at a visit, `last_gap` after the one before; and was `alive_until`, when they
    `died` or not. A finding may be `unconfirmed`, and so many earlier ones were `contradicted`. A dated cohort's
    records stop at `closes_at`. For each person here, `unfollowed` others were never heard of after their first visit.
    Where symptoms bring visits on, the `gaps_` columns sum up the person's visits."""

    def __len__(self) -> int:
        return len(self.landmarks)

    @property
    def at_risk(self) -> np.ndarray:
        return ~np.isnan(self.time)

    @cached_property
    def person(self) -> np.ndarray:
        """Each landmark's participant, numbered from 0."""
        return np.cumsum(np.diff(self.landmarks.owners[self.landmarks.rows], prepend=-1) != 0) - 1

    @property
    def people(self) -> int:
        return int(self.person.max(initial=-1)) + 1

    @property
    def cases(self) -> int:
        """How many people reach the endpoint."""
        return headcount(self.person[self.event == Event.ENDPOINT])

    @property
    def follow_up(self) -> float:
        """The longest time, in years, over which any outcome was seen."""
        visits = self.later["time"][self.later["diagnosis"].ne("dead")]
        return float(np.max(visits.to_numpy(), initial=self.risk_follow_up))

    @property
    def risk_follow_up(self) -> float:
        """The longest time over which the endpoint was looked for. Deaths alone say nothing of it."""
        if not self.observation.between_visits or self.sightings is None:
            return float(np.nanmax(self.time, initial=0.0))
        looks = self.sightings[["free_until", "found_at"]].to_numpy()[self.at_risk]
        return float(looks.max(initial=0.0, where=np.isfinite(looks)))

    @property
    def risk_horizon(self) -> float:
        """The `risk_follow_up` as a model states it, to a tenth of a year."""
        return max(round(self.risk_follow_up, 1), 0.1)

    @property
    def landmarks_a_person(self) -> float:
        """Among those at risk."""
        return self.at_risk.sum() / max(headcount(self.person[self.at_risk]), 1)

    @cached_property
    def observed(self) -> Observed:
        """What an illness-death model may count of each landmark. One that is not at risk has no time and no event."""
        at_risk = self.at_risk
        exact = Observed.exact(np.nan_to_num(self.time), np.where(at_risk, self.event, Event.CENSORED))
        if not self.observation.between_visits or self.sightings is None:
            return exact
        fair = fairly_observed(
            self.sightings[at_risk], self.person[at_risk], self.observation, deaths=self.question.competing
        )
        columns = {name: array.copy() for name, array in exact.columns.items()}
        for name, array in fair.columns.items():
            columns[name][at_risk] = array
        return Observed(**columns, prompted=fair.prompted)

    @cached_property
    def later_weights(self) -> np.ndarray:
        """For each row of `later`, the weight that makes up for people who left after a recorded decline."""
        columns = ["years", "diagnosis", *(score.name for score in self.question.scores)]
        return dropout_weights(self.later, pd.concat(map(self.landmarks.latest, columns), axis=1), self.person)

    @cached_property
    def time_grid(self) -> np.ndarray:
        """The edges of the intervals within which hazards are taken as constant."""
        return time_grid(self.observed.alive_until.max())

    def score_table(self) -> np.ndarray:
        """The first score as landmarks by `question.horizons`, with NaN where it was not measured."""
        table = np.full((len(self), len(self.question.horizons)), np.nan)
        column = np.searchsorted(self.question.horizons, self.later["time"])
        table[self.later["landmark"], column] = self.later[self.question.scores[0].name]
        return table

    def take(self, keep: np.ndarray, *, left_out: pd.Series | None = None) -> Examples:
        """The examples where the boolean array `keep` is true."""
        later = self.later[keep[self.later["landmark"]]].reset_index(drop=True)
        later["landmark"] = (np.cumsum(keep) - 1)[later["landmark"]]
        return replace(
            self,
            landmarks=self.landmarks.take(keep),
            time=self.time[keep],
            event=self.event[keep],
            label=self.label[keep],
            later=later,
            sightings=None if self.sightings is None else self.sightings[keep].reset_index(drop=True),
            left_out=self.left_out[:0] if left_out is None else left_out,
        )

    def thinned(self, most: int, *, later_a_person: float, seed: int = 0) -> np.ndarray:
        """Which landmarks to keep of a large cohort: every person's first, and an even share of the later ones.

        The first landmark's follow-up holds all of a person's events, so nobody and no event is lost. The choice does
        not depend on what came after a landmark, so it needs no weights.

        Parameters
        ----------
        most
            How many landmarks to keep in all, if the first ones leave room.
        later_a_person
            Keep at least this many later landmarks for each person, on average.
        seed
            For the choice among the later ones.
        """
        first = np.diff(self.person, prepend=-1) != 0
        first[self.at_risk] |= np.diff(self.person[self.at_risk], prepend=-1) != 0
        room = max(most - first.sum(), later_a_person * self.people)
        share = min(room / max((~first).sum(), 1), 1.0)
        passed = np.floor(np.random.default_rng(seed).random() + share * np.cumsum(~first))
        return first | (np.diff(passed, prepend=0) > 0)

    def assign_folds(self, folds: int, seed: int) -> np.ndarray:
        """Each landmark's fold. A person is in one fold, and folds are alike in outcomes and classes."""
        firsts = np.flatnonzero(np.diff(self.person, prepend=-1))
        shuffled = np.random.default_rng(seed).permutation(self.people)
        dealt = np.lexsort((shuffled, np.maximum.reduceat(self.label, firsts), np.maximum.reduceat(self.event, firsts)))
        fold_of_person = np.empty(self.people, dtype=int)
        fold_of_person[dealt] = np.arange(self.people) % folds
        return fold_of_person[self.person]
