"""A cohort in the one form that every layout lands in."""

from __future__ import annotations

import statistics
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from forecog.cohort.account import Account, ColumnUse, Tally
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import Problem
from forecog.cohort.reading.latest_scan import join_latest_scans
from forecog.cohort.summary import Summary, is_visit, summarise_visits

_STATED_MODALITIES = ("demographics", "genetics", "cognitive", "pet", "csf", "plasma", "context")


@dataclass(frozen=True, eq=False)
class Cohort:
    """Visits, and the measures taken at them.

    `read_cohort` makes one. Its DataFrame `visits` has one row for each visit, sorted by participant and time, and
    always has these columns:

    - `participant`: the person's ID, as text;
    - `years`: the time since that participant's first visit;
    - `origin`: when everything in the row was known, on the same clock. It equals `years` unless a scan taken
      shortly afterwards was joined to the visit, and forecasts start from it;
    - `date`: the date of the visit, or NaT;
    - `diagnosis`: `CN`, `MCI`, `nondemented`, `dementia`, or missing. A death is a last row marked `dead`;
    - `mci_stage`: `early` or `late` where the visit's MCI is so labelled, or missing;
    - `cause`: the cause of the visit's dementia, `alzheimer` or `other`, or missing.

    One column follows for each of `measures`. No value in a row comes from a later visit.

    A last row with a time and nothing else is no visit either: it says that the person was then known to be alive.
    """

    visits: pd.DataFrame
    measures: Mapping[str, Measure]
    layout: str = "tidy"
    synthetic: bool = False
    empty_participants: tuple[str, ...] = ()
    """People who have an ID in the table and nothing else, and so no visit."""
    notes: tuple[str, ...] = ()
    """Choices made in reading that a reader of the results should know. They name no participant."""
    notices: tuple[str, ...] = ()
    """What was left out in reading, for whoever ran it. They name files, rows and people, so they are not shared."""
    columns: tuple[ColumnUse, ...] = ()
    """What became of each column of the tables."""
    entry_years: Mapping[str, float] = field(default_factory=dict)
    """By participant, the time that the table itself gives to their first visit, where that is not 0."""
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    """The people, rows, dementias and deaths in the tables, and in the cohort."""
    questions: tuple[Problem, ...] = ()
    """Columns that may hold follow-up which the cohort lacks. Until a map answers these, its people can be forecast,
    but no model is fitted or judged on them."""

    @property
    def account(self) -> Account:
        """What became of every cell, person and outcome of the tables."""
        return Account(self.columns, self.tallies)

    @property
    def is_visit(self) -> pd.Series:
        """For each row of `visits`, false if it gives only a death or a time at which the person was alive."""
        return is_visit(self.visits, self.measures)

    def entry_of(self, participants: pd.Series) -> pd.Series:
        """Look up `entry_years`.

        Parameters
        ----------
        participants
            Some participants' IDs.

        Returns
        -------
        pandas.Series
            The time that the table gives to each one's first visit, which is usually 0.
        """
        return pd.Series([self.entry_years.get(name, 0) for name in participants.tolist()], participants.index, float)

    def with_latest_scan(self, features: pd.DataFrame) -> Cohort:
        """Join each scan to its person's latest visit, in place of any measures of the same names.

        Parameters
        ----------
        features
            One row for each scan, as `forecog mri` gives them. One scan and one person go together whatever their IDs.

        Returns
        -------
        Cohort
            A new cohort.
        """
        joined = join_latest_scans(self.visits, self.measures, self.is_visit, features)
        return replace(
            self,
            visits=joined.visits,
            measures=joined.measures,
            synthetic=self.synthetic or joined.synthetic,
            notices=(*self.notices, *joined.notices),
        )

    def to_tidy(self) -> pd.DataFrame:
        """Write the cohort as it was understood.

        Returns
        -------
        pandas.DataFrame
            One row for each visit, under forecog's own names and units. `read_cohort` reads it back the same.

        Examples
        --------
        >>> forecog.read_cohort("ADNIMERGE.csv").to_tidy().head()
        """
        visits = self.visits
        stages = visits["mci_stage"].map({"early": "EMCI", "late": "LMCI"})
        table = visits[["participant", "years"]].assign(
            origin=visits["origin"].where(visits["origin"] != visits["years"]),
            date=visits["date"].dt.strftime("%Y-%m-%d"),
            diagnosis=visits["diagnosis"].mask(stages.notna(), stages),
            cause=visits["cause"],
        )
        table = table.drop(columns=[name for name in ("origin", "date", "cause") if table[name].isna().all()])

        columns = {_column_name(measure): visits[name] for name, measure in self.measures.items()}
        if "moca" in self.measures:
            # Saying that none is converted keeps a later reading from filling the gaps.
            columns.setdefault("mmse_converted", visits.get("mmse", visits["moca"]) * 0)
        if sources := _sources(self.measures.values()):
            columns["sources"] = sources
        if self.synthetic:
            columns["synthetic"] = "synthetic"
        table = pd.DataFrame({**table, **columns})

        empty = pd.DataFrame({"participant": self.empty_participants}, dtype="str")
        return pd.concat([table, empty], ignore_index=True) if len(empty) else table

    def __repr__(self) -> str:
        return f"<Cohort: {summarise(self).headline}>"

    def _repr_html_(self) -> str:
        return summarise(self).html()


def summarise(cohort: Cohort) -> Summary:
    """The people, visits, events, follow-up and gaps of `cohort`, in aggregate."""
    return summarise_visits(
        cohort.visits,
        cohort.measures,
        layout=cohort.layout,
        synthetic=cohort.synthetic,
        without_visits=len(cohort.empty_participants),
    )


def _column_name(measure: Measure) -> str:
    return f"{measure.name}_ml" if measure.is_volume and measure.name not in CATALOGUE else measure.name


def _sources(measures: Collection[Measure]) -> str:
    """Each modality's commonest source, and then the measures that depart from it."""
    modalities: dict[str, dict[str, str]] = {}
    for measure in measures:
        modalities.setdefault(measure.modality, {})[measure.name] = measure.source
    # Their names alone would not tell what these are.
    unlisted = {each.name for each in measures if each.name not in CATALOGUE and each.modality in _STATED_MODALITIES}
    entries = []
    for modality, sources in modalities.items():
        usual = statistics.mode(sources.values())
        entries += [f"{modality}={usual}"] * bool(usual)
        entries += [
            f"{modality}.{name}={source}" for name, source in sources.items() if source != usual or name in unlisted
        ]
    return "; ".join(entries)
