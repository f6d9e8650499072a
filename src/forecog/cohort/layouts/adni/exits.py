"""ADNI's tables that tell how people left the study: by death, or by never being enrolled."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from forecog.cohort.arrays import Groups, each_text, either, only
from forecog.cohort.findings import Findings
from forecog.cohort.layouts.adni.visits import MISSING, NEVER_ENROLLED, NOT_READ, TABLES, answers, use_roster_ids
from forecog.cohort.layouts.layout import Field, Layout
from forecog.cohort.observations import DEATH_PRECISION, Observations
from forecog.cohort.sheets import date_margins, name_key
from forecog.errors import InputError

# Each table's evidence on the time of a death goes under one of these, followed by the table's name.
_DAY, _YEAR, _WITHDRAWAL = "_day_of_death_", "_year_of_death_", "_withdrawn_dead_"
_HALF_A_YEAR = 183
# The code for death among the reasons for withdrawal in TREATDIS.
_DEATH_BY_PHASE = {"adni1": "2", "adnigo": "1", "adni2": "1"}


def _fatal_event(events: Observations) -> np.ndarray:
    return (
        answers(events, "_died_flag", "1", "yes")
        | answers(events, "_event_outcome", "5", "fatal")
        | events.filled(["_exit_date"])
    )


def _withdrawn_by_death(withdrawals: Observations) -> np.ndarray:
    """A withdrawal may list several reasons, whose codes changed after ADNI1."""
    death_codes = each_text(withdrawals.texts("_phase"), lambda phase: _DEATH_BY_PHASE.get(name_key(phase)))
    if (answers(withdrawals, "_exit_reason", *_DEATH_BY_PHASE.values()) & ~withdrawals.filled(["_phase"])).any():
        raise InputError(f"{withdrawals.file} lacks the PHASE that tells which code of WDREASON means death. Add it.")
    reasons = (re.split(r"\s*[:|;]\s*", (text or "").lower()) for text in withdrawals.texts("_exit_reason"))
    return np.array(
        [
            any(reason.startswith("death") or reason == code for reason in listed)
            for code, listed in zip(death_codes, reasons, strict=True)
        ]
    )


def _exits(
    name: str,
    signature: str,
    date: str,
    died: Callable[[Observations], np.ndarray],
    date_is: str = _DAY,
    **columns: Sequence[str],
) -> Layout:
    """The layout of a table in which the rows that `died` picks report a death, which the column `date` dates."""

    def a_row_a_person(table: Observations, findings: Findings) -> Observations:
        use_roster_ids(table)
        people, dead, yes = Groups(table["participant"]), died(table), np.ones(len(table))
        day = only(dead, either(table.numbers("_exit_date"), table.numbers("_exit_year")))
        margins = date_margins(pa.array(table.texts("_as_written"), pa.string()))
        year_only = (margins >= _HALF_A_YEAR) | ~table.filled(["_exit_date"])
        evidence = {
            "died": only(dead, yes),
            date_is + name: only(~year_only, day),
            _YEAR + name: only(year_only, day),
            NEVER_ENROLLED: only(answers(table, "_enrolment", "1", "never enrolled"), yes),
        }
        earliest = {column: people.lowest(values) for column, values in evidence.items()}
        exits = Observations.of({"participant": table["participant"], **earliest}, table.lines, {}, table.ledger)
        return exits.take(people.first_rows)

    fields = {
        "participant": Field("RID", "PTID"),
        "_exit_date": Field(date, cells="rough date"),
        "_as_written": Field(date, cells="text"),
        "_exit_year": Field("EXAMDATEYR_DRVD", cells="rough date"),
        **{f"_{role}": Field(*names, cells="text") for role, names in columns.items()},
    }
    return Layout(
        TABLES,
        fields,
        ["RID|PTID", signature],
        others=NOT_READ,
        missing=MISSING,
        has_outliers=True,
        derive=a_row_a_person,
    )


ADNI_EXITS = (
    _exits(
        "ADVERSE", "SAEDEATH|AEOUTCOME", "AEHDTHDT", _fatal_event, died_flag=["SAEDEATH"], event_outcome=["AEOUTCOME"]
    ),
    _exits("RECADV", "AEHDTHDT|AEHDEATH", "AEHDTHDT", _fatal_event, died_flag=["AEHDEATH"]),
    _exits("NEUROPATH", "NPDODYR", "NPDODYR", lambda autopsies: np.ones(len(autopsies), bool)),
    _exits(
        "STUDYSUM",
        "SDPRIMARY|SDSTATUS",
        "SDDATE",
        lambda summaries: answers(summaries, "_exit_reason", "1", "death"),
        _WITHDRAWAL,
        exit_reason=["SDPRIMARY"],
        enrolment=["SDSTATUS"],
    ),
    _exits(
        "TREATDIS",
        "WDREASON",
        "EXAMDATE",
        _withdrawn_by_death,
        _WITHDRAWAL,
        exit_reason=["WDREASON"],
        phase=["PHASE", "COLPROT"],
    ),
)


def date_deaths(visits: Observations, findings: Findings) -> Observations:
    """Date each death by the best evidence that ADNI's tables give.

    That is its recorded day. Failing that, it is the day on which the site withdrew the person as dead, provided that
    this lies in any recorded year of death. Failing that, it is the middle of that year, or any later contact in it.
    """
    if "died" not in visits:
        return visits

    def earliest(kind: str) -> np.ndarray:
        return np.fmin.reduce([visits.numbers(name) for name in [kind, *visits.rows] if name.startswith(kind)])

    mid_year, withdrawal, last_contact = earliest(_YEAR), earliest(_WITHDRAWAL), visits.numbers("alive_date")
    withdrawal = only(~(np.abs(withdrawal - mid_year) > _HALF_A_YEAR), withdrawal)
    seen_later_that_year = (last_contact > mid_year) & (last_contact <= mid_year + _HALF_A_YEAR)
    within_the_year = np.where(seen_later_that_year, last_contact, mid_year)

    visits["death_date"] = either(visits.numbers("death_date"), earliest(_DAY), withdrawal, within_the_year)
    visits[DEATH_PRECISION] = np.full(len(visits), 0.5)
    return visits
