"""ADNI's tables that tell how people left the study: by death, or by never being enrolled."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from forecog.cohort.findings import Findings, count
from forecog.cohort.layouts import adni
from forecog.cohort.layouts.adni_people import NAME, NOT_READ
from forecog.cohort.layouts.layout import Field, Layout
from forecog.cohort.records import Groups, Records, each_text, either, only
from forecog.cohort.sheets import date_margins

# Each table's evidence on the time of a death goes under one of these, followed by the table's name.
_DAY, _YEAR, _WITHDRAWAL = "_day_of_death_", "_year_of_death_", "_withdrawn_dead_"
_HALF_A_YEAR = 183
# The code for death among the reasons for withdrawal in TREATDIS.
_DEATH_BY_PHASE = {"adni1": "2", "adnigo": "1", "adni2": "1"}


def _ticked(column: str, code: str, label: str) -> Callable[[Records], np.ndarray]:
    return lambda rows: adni.answers(rows, column, code, label)


def _fatal_event(rows: Records) -> np.ndarray:
    return (
        adni.answers(rows, "_fatal", "1", "yes") | adni.answers(rows, "_outcome", "5", "fatal") | rows.filled(["_when"])
    )


def _withdrawn_by_death(rows: Records) -> np.ndarray:
    """A withdrawal may list several reasons, whose codes changed after ADNI1."""
    phases = each_text(rows.texts("_phase"), lambda phase: re.sub(r"\W", "", phase.lower()))
    reasons = (re.split(r"\s*[:|;]\s*", (text or "").lower()) for text in rows.texts("_reason"))
    return np.array(
        [
            any(each.startswith("death") or each == _DEATH_BY_PHASE.get(phase) for each in listed)
            for phase, listed in zip(phases, reasons, strict=True)
        ]
    )


def _exits(
    table: str,
    signature: Sequence[str],
    dates: Sequence[str],
    died: Callable[[Records], np.ndarray],
    *,
    withdrawals: bool = False,
    columns: Mapping[str, Sequence[str]] | None = None,
) -> Layout:
    """The layout of a table in which the rows that `died` picks report a death, dated by one of `dates`."""

    def a_row_a_person(rows: Records, findings: Findings) -> Records:
        participants = adni.roster_ids(rows)
        people, dead = Groups(participants), died(rows)
        day = only(dead, rows.numbers("_when"))
        year_only = date_margins(pa.array(rows.texts("_as_written"), pa.string())) >= _HALF_A_YEAR
        evidence = {
            "_died": only(dead, np.ones(len(rows))),
            (_WITHDRAWAL if withdrawals else _DAY) + table: only(~year_only, day),
            _YEAR + table: only(year_only, day),
            adni.NEVER_ENROLLED: only(adni.answers(rows, "_status", "1", "never enrolled"), np.ones(len(rows))),
        }
        kept = {"participant": participants, "_file": rows["_file"], "_row": rows["_row"]}
        return Records(kept | {name: people.lowest(each) for name, each in evidence.items()}).take(people.first_rows)

    fields = {
        "participant": Field("RID", "PTID"),
        "_when": Field(*dates, cells="rough date"),
        "_as_written": Field(*dates, cells="text"),
        **{name: Field(*names, cells="text") for name, names in (columns or {}).items()},
    }
    return Layout(
        NAME,
        fields,
        ["RID|PTID", *signature],
        others=NOT_READ,
        missing=adni.MISSING,
        has_outliers=True,
        derive=a_row_a_person,
    )


ADNI_EXITS = (
    _exits(
        "ADVERSE",
        ["SAEDEATH|AEOUTCOME"],
        ["AEHDTHDT"],
        _fatal_event,
        columns={"_fatal": ["SAEDEATH"], "_outcome": ["AEOUTCOME"]},
    ),
    _exits("RECADV", ["AEHDTHDT|AEHDEATH"], ["AEHDTHDT"], _fatal_event, columns={"_fatal": ["AEHDEATH"]}),
    _exits("NEUROPATH", ["NPDODYR"], ["NPDODYR"], lambda rows: np.ones(len(rows), bool)),
    _exits(
        "STUDYSUM",
        ["SDPRIMARY|SDSTATUS"],
        ["SDDATE"],
        _ticked("_reason", "1", "death"),
        withdrawals=True,
        columns={"_reason": ["SDPRIMARY"], "_status": ["SDSTATUS"]},
    ),
    _exits(
        "TREATDIS",
        ["WDREASON"],
        ["EXAMDATE", "EXAMDATEYR_DRVD"],
        _withdrawn_by_death,
        withdrawals=True,
        columns={"_reason": ["WDREASON"], "_phase": ["PHASE", "COLPROT"]},
    ),
)


def add_deaths(visits: Records, findings: Findings) -> Records:
    """Date each death by the best evidence that ADNI's tables give.

    That is its recorded day. Failing that, it is the day on which the site withdrew the person as dead, provided that
    this lies in any recorded year of death. Failing that, it is the middle of that year.
    """
    if "_died" not in visits:
        return visits

    def earliest(kind: str) -> np.ndarray:
        return np.fmin.reduce([visits.numbers(name) for name in [kind, *visits.values] if name.startswith(kind)])

    mid_year, withdrawal = earliest(_YEAR), earliest(_WITHDRAWAL)
    withdrawal = only(~(np.abs(withdrawal - mid_year) > _HALF_A_YEAR), withdrawal)
    last_contact = visits.numbers("alive_date")
    seen_that_year = (last_contact > mid_year) & (last_contact <= mid_year + _HALF_A_YEAR)
    death = either(earliest(_DAY), withdrawal, np.where(seen_that_year, last_contact, mid_year))
    visits["death_date"] = either(visits.numbers("death_date"), death)
    visits["_death_slack"] = np.full(len(visits), 0.5)

    if undated := set(visits["participant"][(visits["_died"] == 1) & np.isnan(visits["death_date"])]):
        findings.notes.append(f"{count(len(undated), 'death')} with no date left out.")
    return visits
