"""Outcomes that a table gives once for a person, on every row, turned into what each visit could have known."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from forecog.cohort.findings import Findings, Problem, count, printable
from forecog.cohort.layouts import Layout
from forecog.cohort.records import DAYS_A_YEAR, Groups, Records, either, only

# Onsets are often rounded more coarsely than the visits that they were taken from.
_ROUNDING = 2 / DAYS_A_YEAR
_MEANS_NO_EVENT = re.compile(r"cens|cnsr|free|stable|healthy|surviv|non.?(dem|conv)|not?.?(dem|event)", re.IGNORECASE)
_UNTIMED_DEATHS = (
    "some people are marked as dead, with no time, so their deaths are not used. "
    "Add death_date, death_age or death_years, or name the time under [death] in a --columns map."
)
# Standard errors.
_TELLING = 3.5


def diagnose_from_onset(records: Records, findings: Findings) -> list[Records]:
    """Dementia at each visit from the onset on, for people whose event flag is set; none at any other visit.

    Where a table has a row a person, its onsets, and the ends of follow-up that it gives in their place for
    everyone else, are returned as further rows.
    """
    if not any(name in records for name in ("onset_years", "onset_age", "onset_date")):
        return []
    people = Groups(records["participant"])
    onset = _on_the_clock(records, people, "onset")
    event = people.highest(records["event"]) if "event" in records else (~np.isnan(onset)).astype(float)
    event = _right_way_round(records, people, event, onset, findings)
    undated = (event == 1) & np.isnan(onset)
    what, remedy = "an event has no time of onset", "Give the onset, or remove the person."
    findings.problems += records.problems(undated, what, remedy, skippable=False)
    demented = (event == 1) & (records["_time"] >= onset - _ROUNDING)
    stated = records.texts("diagnosis")
    before = np.where(undated | np.isnan(event), stated, either(stated, np.full(len(records), "nondemented", object)))
    records["diagnosis"] = np.where(demented & ~np.isin(stated, ["dead", "AD"]), "dementia", before)
    if "_undated" in records or "_wide" in records:
        time = records["_time"]
        at_a_visit = people.count(np.abs(time - onset) <= _ROUNDING) > 0
        is_news = (onset > people.highest(time)) | ((event == 1) & (onset > people.lowest(time)))
        rows = people.first_rows[(is_news & ~at_a_visit)[people.first_rows]]
        ends = only(~np.isnan(event), np.where(event == 1, "dementia", "nondemented").astype(object))
        return [_rows_at(records, rows, onset, ends)]
    findings.notes.append("Dementia is dated at the first visit from its recorded onset on.")
    unseen = (event == 1) & ~undated & (people.count(demented) == 0)
    if unseen.any():
        onsets = count(len(pd.unique(records["participant"][unseen])), "onset comes", "onsets come")
        findings.notes.append(f"{onsets} after the person's last visit, where their follow-up ends free of dementia.")
    return []


def _right_way_round(
    records: Records, people: Groups, event: np.ndarray, onset: np.ndarray, findings: Findings
) -> np.ndarray:
    """The flag with 1 for dementia. It is turned round only if its name and its people both say that 1 is the rest."""
    column = next((name for name in records.texts("_event_column") if name), "")
    if not column:
        return event
    first = np.unique(people.first_row(records["_time"] == people.lowest(records["_time"])))
    flagged = event[first]
    tests = [each for each in records.measures.values() if each.modality == "cognitive" and each.worse]
    signs = [_separation(records[each.name][first] * (1 if each.worse == "low" else -1), flagged) for each in tests]
    healthier = float(np.mean(signs)) if signs else 0.0
    followed_longer = _separation((onset - records["_time"])[first], flagged)
    contradicted = np.isin(records.texts("diagnosis"), ["dementia", "AD"])

    named_so = bool(_MEANS_NO_EVENT.search(column))
    if named_so and max(healthier, followed_longer) > _TELLING and healthier > -_TELLING:
        findings.notes.append(f'In "{printable(column)}", 1 is read as no dementia and 0 as dementia.')
        return 1 - event
    if named_so or healthier > _TELLING or (contradicted.any() and np.mean(event[contradicted] == 0) > 0.5):
        sign = "its name says" if named_so else "the scores or diagnoses of its people say"
        codes = f'event = {{ column = "{printable(column)}", codes = {{ 0 = 1, 1 = 0 }} }}'
        remedy = f"If so, write {codes} under [onset]. If 1 is dementia, write codes = {{ 0 = 0, 1 = 1 }}."
        problem = Problem(records["_file"][0], f"{sign} that 1 means no dementia", remedy, column, skippable=False)
        findings.problems.append(problem)
    return event


def _separation(values: np.ndarray, flagged: np.ndarray) -> float:
    """How many standard errors higher the flagged people's values rank."""
    known = pd.DataFrame({"rank": values, "flagged": flagged}).dropna()
    if known.nunique().min() < 2:
        return 0
    return known["rank"].rank().corr(known["flagged"]) * np.sqrt(len(known) - 1)


def vital_status_rows(records: Records, layout: Layout, findings: Findings) -> list[Records]:
    """A row for each death that is given beside the visits, and for each later time at which someone was alive."""
    if not any(f"{state}_{clock}" in records for state in ("death", "alive") for clock in ("years", "age", "date")):
        if (records.numbers("died") == 1).any() and not (records.texts("diagnosis") == "dead").any():
            findings.notices.append(f"{records['_file'][0]}: {_UNTIMED_DEATHS}")
        return []
    people = Groups(records["participant"])
    death, alive = _on_the_clock(records, people, "death"), _on_the_clock(records, people, "alive")
    if "died" in records:
        died = people.highest(records["died"])
        what, remedy = "a death has no time", "Give its time, or remove the person."
        findings.problems += records.problems((died == 1) & np.isnan(death), what, remedy)
        death, alive = np.where(died == 1, death, np.nan), np.fmax(alive, np.where(died == 0, death, np.nan))

    # A death known only to the month or the year of age may seem to come just before the last visit.
    last = people.highest(records["_time"])
    slack = np.where(people.highest(records.numbers("death_age")) % 1 == 0, 1, _ROUNDING)
    slack = either(people.highest(records.numbers("_death_slack")), slack)
    death = np.where((death < last) & (death >= last - slack), last, death)
    if layout.has_outliers and (early := death < last).any():
        findings.oddities += records.problems(early, "a death is dated before a visit", "The death was left out.")
        death = np.where(early, np.nan, death)

    is_last = people.first_row(records["_time"] == last) == np.arange(len(records))
    survivors = is_last & np.isnan(death) & (alive > last + _ROUNDING)
    return [
        _rows_at(records, np.flatnonzero(rows), times, np.full(len(records), diagnosis, object))
        for rows, times, diagnosis in ((is_last & ~np.isnan(death), death, "dead"), (survivors, alive, None))
    ]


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
    stated = people.highest if outcome == "alive" else people.lowest
    moments = [
        people.lowest(time + (stated(records[f"{outcome}_{clock}"]) - reading) / per_year)
        for clock, (reading, per_year) in readings.items()
        if f"{outcome}_{clock}" in records
    ]
    return either(*moments, np.full(len(records), np.nan))
