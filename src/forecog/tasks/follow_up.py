"""When each person reached the endpoint, met a competing event, or was last known free of both."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.tasks.endpoints import Endpoint, find_endpoint
from forecog.tasks.examples import Event
from forecog.tasks.settings import TaskSettings


def time_to_event(visits: pd.DataFrame, settings: TaskSettings) -> pd.DataFrame:
    """For each visit, `time` in years to its `event`. The time is NaN if it is not at risk or not followed up."""
    endpoint = find_endpoint(settings.endpoint)
    ending = _endings(visits, endpoint, settings.confirmed).reindex(visits["participant"]).set_axis(visits.index)
    found = ending["event"].ne(Event.CENSORED) & ending["before"].notna()
    end = ending["years"]
    if settings.onset == "midway":
        end = end.mask(found & ending["diagnosed"].eq(True), (np.maximum(ending["before"], visits["origin"]) + end) / 2)
    time = end - visits["origin"]
    time = time.where(endpoint.at_risk(visits) & (time > 0))
    return pd.DataFrame({"time": time, "event": ending["event"].where(time.notna(), Event.CENSORED).astype(np.int8)})


def _endings(visits: pd.DataFrame, endpoint: Endpoint, confirmed: bool) -> pd.DataFrame:
    """Each person's last row that counts: its `years`, its `event`, and the time of the diagnosis `before` it."""
    rows = visits[endpoint.assessed(visits) | visits["diagnosis"].eq("dead")]
    person, dead = rows["participant"], rows["diagnosis"].eq("dead")
    reached = counted = endpoint.reached(rows)
    own = endpoint.is_own(rows)
    if confirmed:
        counted = reached & reached.groupby(person).shift(-1, fill_value=False)
        # A death straight after an unconfirmed diagnosis is neither the endpoint nor free of it.
        dead &= ~reached.groupby(person).shift(1, fill_value=False)
        rows = rows[dead | rows["diagnosis"].ne("dead")]
    kinds = [counted & own.fillna(False), dead | (counted & ~own.fillna(True))]
    event = pd.Series(np.select([kind.astype(bool) for kind in kinds], [Event.ENDPOINT, Event.COMPETING]), person.index)
    rows = rows[["participant", "years"]]
    rows = rows.assign(event=event, diagnosed=counted, before=rows["years"].groupby(person).shift(1))
    ends = (counted | dead)[rows.index] | ~rows["participant"].duplicated(keep="last")
    return rows[ends].drop_duplicates("participant").set_index("participant")
