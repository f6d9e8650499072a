"""Endpoints: the events whose risk can be forecast. Each knows how to see itself in a visit, and its own words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import pandas as pd
from pydantic import PlainSerializer, PlainValidator

from forecog.errors import InputError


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

    def assessed(self, visits: pd.DataFrame) -> pd.Series:
        """Whether each visit could tell if the endpoint had been reached."""
        return visits["diagnosis"].notna() & visits["diagnosis"].ne("dead")

    def reached(self, visits: pd.DataFrame) -> pd.Series:
        """Whether each visit shows that the endpoint can no longer lie ahead."""
        return visits["diagnosis"].isin(self.diagnoses)

    def is_own(self, visits: pd.DataFrame) -> pd.Series:
        """What a visit that has `reached` it found: True for the endpoint, False for a competing event, or NA."""
        return pd.Series(True, visits.index, dtype="boolean")

    def require(self, visits: pd.DataFrame) -> None:
        """Raise `InputError` if these visits lack what the endpoint is told by."""

    def at_risk(self, visits: pd.DataFrame) -> pd.Series:
        """Whether, by each visit, the person has been found free of the endpoint and never yet with it."""
        person = visits["participant"]
        free = visits["diagnosis"].isin(self.population) if self.population else self.assessed(visits)
        over = self.reached(visits) | visits["diagnosis"].eq("dead")
        return free.groupby(person, sort=False).cummax() & ~over.groupby(person, sort=False).cummax()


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
    if name not in ENDPOINTS:
        raise InputError(f'There is no endpoint called "{name}". Choose from {", ".join(ENDPOINTS)}.')
    return ENDPOINTS[name]


StoredEndpoint = Annotated[Endpoint, PlainValidator(find_endpoint), PlainSerializer(lambda endpoint: endpoint.name)]
