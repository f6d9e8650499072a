"""A cohort in the one form that every layout lands in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from forecog.cohort.measures import Measure

DIAGNOSES = ("CN", "MCI", "nondemented", "dementia", "dead")


@dataclass(frozen=True, eq=False)
class Cohort:
    """Visits, and the measures taken at them.

    `visits` has a row a visit, sorted by participant and time, on a range index. Its columns are always:

    - `participant`: text;
    - `years`: since that participant's first visit;
    - `origin`: when everything in the row was known, on the same clock. It equals `years` unless a scan taken
      shortly afterwards was joined to the visit, and forecasts start from it;
    - `date`: of the visit, or NaT;
    - `diagnosis`: one of `DIAGNOSES`, or missing. A death is a last row with no measures;
    - `mci_stage`: `early` or `late` where the visit's MCI is so labelled, or missing;
    - `cause`: of the visit's dementia, `alzheimer` or `other`, or missing;

    followed by one column for each of `measures`. No value in a row comes from a later visit.
    """

    visits: pd.DataFrame
    measures: Mapping[str, Measure]
    layout: str = "tidy"
    synthetic: bool = False
    empty_participants: tuple[str, ...] = ()
    """People who have an ID in the table and nothing else, and so no visit."""
    notes: tuple[str, ...] = field(default=())
    """Choices made in reading that a reader of the results should know. They name no participant."""
    notices: tuple[str, ...] = ()
    """What was left out in reading, for whoever ran it. They name files, rows and people, so they are not shared."""

    def with_latest_scan(self, features: pd.DataFrame) -> Cohort:
        """A copy in which each row of `features`, as `forecog mri` gives them, joins its person's latest visit.

        One scan and one person go together whatever their IDs. The scan's measures replace any of the same name.
        """
        from forecog.cohort.reading.latest_scan import with_latest_scan

        return with_latest_scan(self, features)

    def to_tidy(self) -> pd.DataFrame:
        """The cohort as a table in the tidy layout, which reads back the same."""
        from forecog.cohort.export import to_tidy

        return to_tidy(self)

    def __repr__(self) -> str:
        from forecog.cohort.summary import summarise

        return f"<Cohort: {summarise(self).headline}>"

    def _repr_html_(self) -> str:
        from forecog.cohort.summary import summarise

        return summarise(self).html()
