"""Outcomes that a table gives once for a person, on every row, turned into what each visit could have known."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort.findings import Findings, count
from forecog.cohort.records import DAYS_A_YEAR, Groups, Records, either, only

# Onsets are often rounded more coarsely than the visits that they were taken from.
_ROUNDING = 2 / DAYS_A_YEAR


def diagnose_from_onset(records: Records, findings: Findings) -> list[Records]:
    """Dementia at each visit from the onset on, for people whose event flag is set; none at any other visit.

    A table with no times of visits holds baselines alone. Its onsets, and the ends of follow-up that it gives in
    their place for everyone else, are returned as further rows.
    """
    if not any(name in records for name in ("onset_years", "onset_age", "onset_date")):
        return []
    people = Groups(records["participant"])
    onset = _on_the_clock(records, people, "onset")
    event = people.highest(records["event"]) if "event" in records else (~np.isnan(onset)).astype(float)
    undated = (event == 1) & np.isnan(onset)
    findings.problems += records.problems(
        undated, "an event has no time of onset", "Give the onset, or clear the flag."
    )
    demented = (event == 1) & (records["_time"] >= onset - _ROUNDING)
    stated = records.texts("diagnosis")
    before = np.where(undated | np.isnan(event), stated, either(stated, np.full(len(records), "nondemented", object)))
    records["diagnosis"] = np.where(demented & ~np.isin(stated, ["dead", "AD"]), "dementia", before)
    if "_undated" in records:
        later = np.flatnonzero(onset > records["_time"] + _ROUNDING)
        ends = only(~np.isnan(event), np.where(event == 1, "dementia", "nondemented").astype(object))
        return [_rows_at(records, later, onset, ends)]
    findings.notes.append("Dementia is dated at the first visit from its recorded onset on.")
    unseen = (event == 1) & ~undated & (people.count(demented) == 0)
    if unseen.any():
        onsets = count(len(pd.unique(records["participant"][unseen])), "onset comes", "onsets come")
        findings.notes.append(f"{onsets} after the person's last visit, where their follow-up ends free of dementia.")
    return []


def death_rows(records: Records) -> list[Records]:
    """A row for each death that is given as a date, an age or a time beside the visits."""
    if not any(name in records for name in ("death_years", "death_age", "death_date")):
        return []
    people = Groups(records["participant"])
    death, last = _on_the_clock(records, people, "death"), people.highest(records["_time"])
    death = np.where(people.highest(records["died"]) == 1, death, np.nan) if "died" in records else death
    # A death known only to the month or the year of age may seem to come just before the last visit.
    slack = np.where(people.highest(records.numbers("death_age")) % 1 == 0, 1, _ROUNDING)
    slack = either(people.highest(records.numbers("_death_slack")), slack)
    death = np.where((death < last) & (death >= last - slack), last, death)
    rows = np.unique(people.first_row(~np.isnan(death) & (records["_time"] == last)))
    return [_rows_at(records, rows[rows >= 0], death, np.full(len(records), "dead", object))]


def _rows_at(records: Records, rows: np.ndarray, times: np.ndarray, diagnoses: np.ndarray) -> Records:
    """New rows for the people of `rows`, holding a diagnosis and nothing else."""
    values = {name: records[name] for name in ("participant", "_file", "_row")}
    values["date"] = np.round(records.numbers("date") + (times - records["_time"]) * DAYS_A_YEAR)
    return Records(values | {"_time": times, "diagnosis": diagnoses}).take(rows)


def _on_the_clock(records: Records, people: Groups, outcome: str) -> np.ndarray:
    """When each row's person had an outcome, on the clock of `_time`."""
    time = records["_time"]
    readings = {
        "date": (records.numbers("date"), DAYS_A_YEAR),
        "years": (either(records.numbers("years"), time - people.lowest(time)), 1),
        "age": (records.numbers("age"), 1),
    }
    moments = [
        people.lowest(time + (people.lowest(records.numbers(f"{outcome}_{clock}")) - reading) / per_year)
        for clock, (reading, per_year) in readings.items()
    ]
    return either(*moments)
