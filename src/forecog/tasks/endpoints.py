"""Endpoints: the events whose risk can be forecast. Each knows how to see itself in a visit, and its own words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import PlainSerializer, PlainValidator

from forecog.cohort import CATALOGUE, Measure
from forecog.errors import InputError
from forecog.tasks.where import Condition, change_column, find_column

# So that a rise from 0.1 to 0.3 is one of 0.2.
_DECIMALS = 9


@dataclass(frozen=True)
class Endpoint:
    """Dementia of any cause. Other endpoints override what differs, and may look at any column of a visit."""

    name: str = "dementia"
    """What `--endpoint` takes, and all that is stored."""
    label: str = "dementia"
    column: str = "risk_dementia"
    competing_label: str = "death"
    competing_column: str = "risk_death"
    already: str = "already has dementia"
    """Said of someone who is past it."""
    learned_from: str = "never had dementia"
    """Said of the people whom its risk is learned from."""
    diagnoses: tuple[str, ...] = ("dementia",)
    """Those with which it can no longer lie ahead."""
    population: tuple[str, ...] = ()
    """The only diagnoses from which it is forecast. Empty where any will do."""
    is_last_stage: bool = True
    """Whether its risk is the chance of the last of the stages CN, MCI and dementia."""

    @property
    def changes(self) -> tuple[str, ...]:
        """The measures whose change since the landmark defines it. With any, each landmark has its own course."""
        return ()

    @property
    def measures(self) -> dict[str, Measure]:
        """Those that show whether someone is already past it, which a form must ask for even if they are no inputs."""
        return {}

    def assessed(self, visits: pd.DataFrame) -> pd.Series:
        """Whether each visit could tell if the endpoint had been reached."""
        diagnosis = visits["diagnosis"].array
        return pd.Series(~diagnosis.isna() & (diagnosis != "dead"), visits.index)

    def reached(self, visits: pd.DataFrame) -> pd.Series:
        """Whether each visit shows that the endpoint can no longer lie ahead."""
        return visits["diagnosis"].isin(self.diagnoses)

    def is_own(self, visits: pd.DataFrame) -> pd.Series:
        """What a visit that has `reached` it found: True for the endpoint, False for a competing event, or NA."""
        return pd.Series(True, visits.index, dtype="boolean")

    def since(self, visits: pd.DataFrame, landmarks: np.ndarray, later: np.ndarray) -> pd.DataFrame:
        """The `later` rows of `visits` with their `changes` since `landmarks`, each of which is a `participant`."""
        return visits[["years", "diagnosis"]].iloc[later].assign(participant=landmarks).reset_index(drop=True)

    def require(self, visits: pd.DataFrame) -> None:
        """Raise `InputError` if these visits lack what the endpoint is told by."""

    def require_worsening(self, measures: Mapping[str, Measure]) -> None:
        """Raise `InputError` if it is reached by getting better on one of `measures`, and does not say so."""

    def at_risk(self, visits: pd.DataFrame) -> pd.Series:
        """Whether, by each visit, the person has been found free of the endpoint and never yet with it."""
        person, rows = visits["participant"].array.factorize()[0], np.arange(len(visits))
        free = visits["diagnosis"].isin(self.population) if self.population else self.assessed(visits)
        over = self.reached(visits).to_numpy(bool) | (visits["diagnosis"].array == "dead")

        def from_the_first(flags: np.ndarray) -> np.ndarray:
            first = np.full(len(rows), len(rows))
            np.minimum.at(first, person[flags], rows[flags])
            return rows >= first[person]

        return pd.Series(from_the_first(free.to_numpy(bool)) & ~from_the_first(over), visits.index)


class _Alzheimer(Endpoint):
    def is_own(self, visits: pd.DataFrame) -> pd.Series:
        cause = visits["cause"].where(self.reached(visits)).groupby(visits["participant"], sort=False).bfill()
        return cause.eq("alzheimer").astype("boolean").mask(cause.isna())

    def require(self, visits: pd.DataFrame) -> None:
        if visits["cause"].isna().all():
            raise InputError('--endpoint alzheimer needs the cause of dementia, which the table lacks. Use "dementia".')


class _Impairment(Endpoint):
    def require(self, visits: pd.DataFrame) -> None:
        if not visits["diagnosis"].eq("CN").any():
            raise InputError('--endpoint impairment needs people diagnosed as CN, and there are none. Use "dementia".')


class _Custom(Endpoint):
    """The first visit that meets a user's condition, which is its name."""

    @classmethod
    def of(cls, text: str) -> _Custom:
        name = text.strip()
        endpoint = cls(
            name,
            label=name,
            column="risk_endpoint",
            already="has already reached the endpoint",
            learned_from="had never reached it",
            diagnoses=(),
            is_last_stage=False,
        )
        tests = endpoint.condition.tests
        if any(test.name.lower() == "diagnosis" and "dead" in str(test.values).lower() for test in tests):
            raise endpoint.condition.error("death competes with every endpoint, and risk_death gives it. Leave it out.")
        return endpoint

    @cached_property
    def condition(self) -> Condition:
        return Condition.parse(self.name, "--endpoint")

    @property
    def changes(self) -> tuple[str, ...]:
        return self.condition.changes

    @property
    def measures(self) -> dict[str, Measure]:
        tests = (test for test in self.condition.tests if not test.of_change)
        return {test.name.lower(): _tested_measure(test.name.lower(), test.values) for test in tests}

    def assessed(self, visits: pd.DataFrame) -> pd.Series:
        return self._truth(visits).notna()

    def reached(self, visits: pd.DataFrame) -> pd.Series:
        return self._truth(visits).fillna(False).astype(bool)

    def since(self, visits: pd.DataFrame, landmarks: np.ndarray, later: np.ndarray) -> pd.DataFrame:
        courses = super().since(visits, landmarks, later)
        for test in self.condition.tests:
            values = find_column(visits, test.name)
            assert values is not None
            if test.of_change:
                latest = values.groupby(visits["participant"], sort=False).ffill().to_numpy()
                courses[change_column(test.name)] = (values.to_numpy()[later] - latest[landmarks]).round(_DECIMALS)
            else:
                courses[values.name] = values.array[later]
        return courses

    def require(self, visits: pd.DataFrame) -> None:
        if self.name.isidentifier() and find_column(visits, self.name) is None:
            raise InputError(
                f'There is no endpoint called "{self.name}", and the table has no such column. '
                f'Choose from {", ".join(ENDPOINTS)}, or write a condition such as "mmse < 24".'
            )
        self.condition.require(visits.drop(columns=["participant", "origin", "date"]))
        if not self.at_risk(visits).any():
            raise self.condition.error(
                "no visit shows anyone to be free of it. A blank says nothing, so record a no or a 0 until it happens."
            )
        reached, was_free = self.reached(visits), self.at_risk(visits).groupby(visits["participant"]).cummax()
        if reached.any() and not (reached & was_free).any() and not self.changes:
            raise self.condition.error(
                "everyone who meets it does so from their first value on. Record it as it stood at each visit."
            )

    def require_worsening(self, measures: Mapping[str, Measure]) -> None:
        self.condition.require_worsening(measures)

    def _truth(self, visits: pd.DataFrame) -> pd.Series:
        """A visit with no column of changes is its own landmark, at which nothing has changed yet."""
        unchanged = {
            change_column(name): values * 0
            for name in self.changes
            if change_column(name) not in visits and (values := find_column(visits, name)) is not None
        }
        return self.condition.truth(visits.assign(**unchanged)).mask(visits["diagnosis"].eq("dead"))


def _tested_measure(name: str, values: tuple[float | str, ...]) -> Measure:
    """As far as a condition's own words tell: only its text is stored."""
    labels = tuple(value for value in values if isinstance(value, str))
    if labels and set(labels) <= {"yes", "no"}:
        return Measure(name, name, kind="whole", low=0, high=1)
    return CATALOGUE.get(name) or Measure(name, name, kind="category" if labels else "continuous", categories=labels)


DEMENTIA = Endpoint()
ENDPOINTS = {
    endpoint.name: endpoint
    for endpoint in (
        DEMENTIA,
        _Alzheimer(
            "alzheimer",
            "dementia due to Alzheimer's disease",
            competing_label="death or another dementia",
            competing_column="risk_competing",
            is_last_stage=False,
        ),
        _Impairment(
            "impairment",
            "first impairment",
            "risk_impairment",
            already="is already impaired",
            learned_from="were CN and never had MCI",
            diagnoses=("MCI", "dementia"),
            population=("CN",),
            is_last_stage=False,
        ),
    )
}


def find_endpoint(name: str) -> Endpoint:
    """One of `ENDPOINTS`, or else the user's own, if `name` is a condition or the name of a column."""
    return ENDPOINTS.get(name.strip().lower()) or _Custom.of(name)


StoredEndpoint = Annotated[Endpoint, PlainValidator(find_endpoint), PlainSerializer(lambda endpoint: endpoint.name)]
