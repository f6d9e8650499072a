"""When each person reached the endpoint, met a competing event, or was last known free of both."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.tasks.examples import Event
from forecog.tasks.question import Endpoint
from forecog.tasks.rules import TaskSettings


def past_risk(diagnosis: pd.Series, endpoint: Endpoint) -> pd.Series:
    """Whether a diagnosis means that the endpoint can no longer lie ahead."""
    return diagnosis.isin(["MCI", "dementia"] if endpoint == "impairment" else ["dementia"])


def at_risk(visits: pd.DataFrame, endpoint: Endpoint) -> pd.Series:
    """Whether, by each visit, the person has been diagnosed and never yet with the endpoint."""
    person, diagnosis = visits["participant"], visits["diagnosis"]
    clear = diagnosis.eq("CN") if endpoint == "impairment" else diagnosis.notna()
    over = past_risk(diagnosis, endpoint) | diagnosis.eq("dead")
    return clear.groupby(person, sort=False).cummax() & ~over.groupby(person, sort=False).cummax()


def time_to_event(visits: pd.DataFrame, settings: TaskSettings) -> pd.DataFrame:
    """For each visit, `time` in years to its `event`. The time is NaN if it is not at risk or not followed up."""
    ending = _endings(visits, settings).reindex(visits["participant"]).set_axis(visits.index)
    found = ending["event"].ne(Event.CENSORED) & ending["before"].notna()
    end = ending["years"]
    if settings.onset == "midway":
        end = end.mask(found & ending["diagnosed"].eq(True), (np.maximum(ending["before"], visits["origin"]) + end) / 2)
    time = end - visits["origin"]
    time = time.where(at_risk(visits, settings.endpoint) & (time > 0))
    return pd.DataFrame({"time": time, "event": ending["event"].where(time.notna(), Event.CENSORED).astype(np.int8)})


def _endings(visits: pd.DataFrame, settings: TaskSettings) -> pd.DataFrame:
    """Each person's last row that counts: its `years`, its `event`, and the time of the diagnosis `before` it."""
    rows = visits.loc[visits["diagnosis"].notna(), ["participant", "years", "diagnosis", "cause"]]
    person, dead = rows["participant"], rows["diagnosis"].eq("dead")
    reached = counted = past_risk(rows["diagnosis"], settings.endpoint)
    if settings.confirmed:
        counted = reached & reached.groupby(person).shift(-1, fill_value=False)
        # A death straight after an unconfirmed diagnosis is neither the endpoint nor free of it.
        dead &= ~reached.groupby(person).shift(1, fill_value=False)
        rows = rows[dead | rows["diagnosis"].ne("dead")]
    event = pd.Series(np.select([counted, dead], [Event.ENDPOINT, Event.COMPETING], Event.CENSORED), person.index)
    if settings.endpoint == "alzheimer":
        cause = rows["cause"].where(reached).groupby(person).bfill().reindex(person.index)
        event = event.mask(counted & cause.eq("other"), Event.COMPETING).mask(counted & cause.isna(), Event.CENSORED)
    rows = rows.assign(event=event, diagnosed=counted, before=rows["years"].groupby(person).shift(1))
    ends = (counted | dead)[rows.index] | ~rows["participant"].duplicated(keep="last")
    return rows[ends].drop_duplicates("participant").set_index("participant")
