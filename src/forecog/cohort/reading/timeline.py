"""From records to visits: each person's rows timed, in order, merged where they are one visit, and ended by death."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort.findings import Findings
from forecog.cohort.layouts import Layout
from forecog.cohort.reading.ages import add_ages, check_times
from forecog.cohort.reading.outcomes import diagnose_from_onset, vital_status_rows
from forecog.cohort.records import DAYS_A_YEAR, Groups, Records, either, only, pick, stack

SAME_VISIT = 0.4 / DAYS_A_YEAR
LONGEST_FOLLOW_UP = 80
_CLINICAL = ("diagnosis", "mci_stage", "cause")
_INBORN = ("sex", "apoe4")


def into_visits(records: Records, layout: Layout, findings: Findings) -> Records:
    """A row a visit, sorted by person and time, with `years` since the first."""
    records = _informative(_attended(records, findings) if "_wide" in records else records)
    records["_time"] = _times(records, layout.clock)
    records = _timed(records, findings)
    _add_first_visit_measures(records)
    check_times(records, layout, findings)
    add_ages(records, layout, findings)
    records = stack([records, *diagnose_from_onset(records, findings)])
    records = stack([records, *vital_status_rows(records, layout, findings)])
    _split_diagnoses(records)
    records = _until_death(_merged(_in_order(records), findings), findings)
    records["_stated_years"] = either(records.numbers("years"), records.numbers("_planned"))
    records["years"] = records["_time"] - Groups(records["_person"]).lowest(records["_time"])
    records = _within_a_lifetime(records, findings)
    _fill_constants(records, findings)
    return records


def end_with_vital_status(visits: Records, layout: Layout, findings: Findings) -> Records:
    """After a person's last real visit, rows that tell nothing new say only that they were alive.

    The last of these stays, with its time and nothing else, unless a death follows. Where many people have several,
    they may as well be visits that were planned and never held, so none stays.
    """
    people, rows = Groups(visits["_person"]), np.arange(len(visits), dtype=float)
    dead = visits["diagnosis"] == "dead"
    news = ~pd.isna(visits["diagnosis"]) | (rows == people.lowest(rows))
    for name, measure in visits.measures.items():
        if news.all():
            return visits
        if not measure.describes_person:
            known = ~pd.isna(visits[name])
            if measure.modality == "other":
                # A table may repeat a lasting fact, such as a diploma, on every row.
                known &= people.count(known & (visits[name] != pick(visits[name], people.first_row(rows >= 0)))) > 0
            news |= known
    after = (rows > people.highest(np.where(news & ~dead, rows, np.nan))) & ~dead
    if not layout.has_outliers and (people.count(after) > 1)[people.first_rows].sum() > max(people.size / 5, 10):
        findings.notes.append("Many people end in several empty rows. These are not taken as signs of life.")
        return visits.take(~after)
    for name in visits.measures if after.any() else ():
        visits[name] = only(~after, visits[name])
    return visits.take(~after | (rows == people.highest(rows)))


def _attended(records: Records, findings: Findings) -> Records:
    """A wide table has columns for every visit, whether or not it took place."""
    repeated = ("site", "phase", "marital_status")
    held = ["diagnosis", "years", "date", *(name for name in records.measures if name not in repeated)]
    records = records.take(records.filled(held) | ~(records["_wide"] > 0))
    later, has_onset = records["_wide"] > 0, any(name.startswith("onset_") for name in records.values)
    if "diagnosis" in records and later.any() and not has_onset and pd.isna(records["diagnosis"][later]).all():
        records["diagnosis"] = Groups(records["participant"]).first(records["diagnosis"])
        findings.notes.append("Each person has one diagnosis, which is taken to hold at all their visits.")
    return records


def _informative(records: Records) -> Records:
    """Leave out people with nothing to forecast from, and rows that hold nothing but an ID."""
    facts = [name for name, measure in records.measures.items() if measure.modality != "context"]
    told = records.filled([*facts, "diagnosis", "_fallback_diagnosis", "event", "baseline_age", "birth_date"])
    if told.all():
        return records
    timed = records.filled(["years", "date", "_planned"])
    return records.take(told | (timed & (Groups(records["participant"]).count(told) > 0)))


def _times(records: Records, clock: str) -> np.ndarray:
    """Years on each person's own clock. A row that lacks the chosen clock is placed by whatever else it has."""
    readings = {"years": records.numbers("years"), "date": records.numbers("date") / DAYS_A_YEAR}
    time = records.numbers("age") if clock == "age" else readings.pop(clock)
    if not np.isnan(time).any():
        return time
    people = Groups(records["participant"])

    def placed_by(other: np.ndarray) -> np.ndarray:
        unset = people.count(~np.isnan(time)) == 0
        return either(time, other + np.where(unset, 0, people.first(time - other)))

    for other in readings.values():
        time = placed_by(other)
    if "visit" in records:
        same_label = Groups(records["participant"], records["visit"])
        agreed = (same_label.lowest(time) == same_label.highest(time)) & ~pd.isna(records["visit"])
        time = either(time, np.where(agreed, same_label.lowest(time), np.nan))
    time = placed_by(records.numbers("_planned"))

    # A form of enrolment has no time of its own, and belongs to the first visit.
    examined = [name for name, measure in records.measures.items() if not measure.describes_person]
    time = np.where(np.isnan(time) & ~records.filled(["diagnosis", *examined]), people.lowest(time), time)
    only_visit = (people.sizes == 1) | (people.count(records.numbers("_undated") != 1) == 0)
    return np.where(np.isnan(time) & only_visit, 0, time)


def _timed(records: Records, findings: Findings) -> Records:
    untimed = np.isnan(records["_time"])
    reported = {(problem.file, row) for problem in findings.problems for row in problem.rows} if untimed.any() else ()
    fresh = [at for at in np.flatnonzero(untimed) if (records["_file"][at], records["_row"][at]) not in reported]
    what = "people with several rows have visits with no time"
    remedy = "Give each visit its date or its years since the first, or name the column of time in a --columns map."
    findings.problems += records.problems(np.array(fresh, int), what, remedy, skippable=not untimed.all())
    records["_delay"] = either(records.numbers("_delay"), records.numbers("origin") - records.numbers("years"))
    return records.take(~untimed)


def _add_first_visit_measures(records: Records) -> None:
    for name in [name for name in records.measures if f"_first_{name}" in records]:
        first = records["_time"] == Groups(records["participant"]).lowest(records["_time"])
        records[name] = np.where(first, either(records[name], records[f"_first_{name}"]), records[name])


def _split_diagnoses(records: Records) -> None:
    """EMCI is MCI at an early stage, and AD is dementia with a cause."""
    label = records.texts("diagnosis")
    if "_fallback_diagnosis" in records:
        visits = Groups(records["participant"], records["_time"])
        label = np.where(visits.count(~pd.isna(label)) == 0, records["_fallback_diagnosis"], label)
    early, late, alzheimer = label == "EMCI", label == "LMCI", label == "AD"
    records["diagnosis"] = label = np.where(early | late, "MCI", np.where(alzheimer, "dementia", label))
    stage = np.where(early, "early", np.where(late, "late", records.texts("mci_stage")))
    records["mci_stage"] = only(label == "MCI", stage)
    records["cause"] = only(label == "dementia", np.where(alzheimer, "alzheimer", records.texts("cause")))


def _in_order(records: Records) -> Records:
    records["_rank"] = np.nan_to_num(records.numbers("_rank"))
    records["_person"] = pd.factorize(records["participant"], sort=True)[0].astype(float)
    dead = records["diagnosis"] == "dead"
    order = np.lexsort((records["_rank"], dead, records["_time"], records["_person"]))
    return records if (np.diff(order) == 1).all() else records.take(order)


def _merged(records: Records, findings: Findings) -> Records:
    """Rows of one person and time are one visit. They may fill each other's gaps, and must not disagree."""
    dead = records["diagnosis"] == "dead"
    fresh = np.ones(len(records), bool)
    fresh[1:] = (np.diff(records["_person"]) != 0) | (np.diff(records["_time"]) > SAME_VISIT) | np.diff(dead)
    if fresh.all():
        return records
    visits, rank = Groups(np.cumsum(fresh)), records["_rank"]
    disputes: dict[str, np.ndarray] = {}
    for name in (*_CLINICAL, *records.measures):
        values = records[name]
        known = ~pd.isna(values)
        winner = visits.first_row(known)
        chosen = pick(values, winner)
        same = values == chosen if values.dtype == object else np.isclose(values, chosen)
        disputed = known & ~same & (rank == rank[winner])
        if disputed.any():
            disputes[name] = visits.count(disputed) > 0
            chosen = only(~disputes[name], chosen)
        records[name] = chosen
    _report_repeats(records, visits, disputes, findings)
    records["_delay"] = visits.highest(records.numbers("_delay"))
    records["date"], records["visit"] = visits.first(records.numbers("date")), visits.first(records.texts("visit"))
    records["mci_stage"] = only(records["diagnosis"] == "MCI", records["mci_stage"])
    records["cause"] = only(records["diagnosis"] == "dementia", records["cause"])
    return records.take(fresh)


def _report_repeats(records: Records, visits: Groups, disputes: dict[str, np.ndarray], findings: Findings) -> None:
    disputed = np.any([np.zeros(len(records), bool), *disputes.values()], axis=0)
    what = f"rows for the same person and time disagree on {', '.join(list(disputes)[:6])}"
    findings.problems += records.problems(disputed, what, "Keep one row a visit, or correct the times.")
    repeated = Groups(visits.index, records["_file"], records["_rank"]).sizes > 1
    repeated &= ~disputed & (records["diagnosis"] != "dead")
    findings.oddities += records.problems(repeated, "rows repeat a person and time", "They agree, and are one visit.")


def _until_death(records: Records, findings: Findings) -> Records:
    dead = records["diagnosis"] == "dead"
    if not dead.any():
        return records
    people = Groups(records["_person"])
    death = people.first_row(dead)
    later = (death >= 0) & (np.arange(len(records)) > death)
    # Cohorts that list every wave go on repeating a person's fixed facts after their death.
    observed = ~pd.isna(records["diagnosis"])
    for name, measure in records.measures.items():
        if not measure.describes_person and later.any():
            observed |= ~pd.isna(records[name])
        records[name] = only(~dead, records[name])
    what, remedy = "a visit comes after the person's death", "Correct the time of the visit or of the death."
    findings.problems += records.problems(later & observed & ~dead, what, remedy)
    return records.take(~later & (people.count(~later & ~dead) > 0))


def _within_a_lifetime(records: Records, findings: Findings) -> Records:
    beyond = records["years"] > LONGEST_FOLLOW_UP
    what = f"a visit comes more than {LONGEST_FOLLOW_UP} years after the person's first"
    remedy = "Check the dates. If the times are months or days, name the column so."
    findings.problems += records.problems(beyond, what, remedy, skippable=False)
    return records.take(~beyond)


def _fill_constants(records: Records, findings: Findings) -> None:
    """Carry fixed facts forward. Only those that a person is born with also go backwards."""
    people, alive = Groups(records["_person"]), records["diagnosis"] != "dead"
    for name in [name for name, measure in records.measures.items() if measure.constant]:
        values = records[name]
        filled = people.first(values) if name in _INBORN else people.carried_forward(values)
        changing = people.count(~pd.isna(values) & (values != filled)) > 0
        what, remedy = f"a person's {name} differs between visits", "Correct it, or check that the ID is one person's."
        findings.problems += records.problems(changing & alive, what, remedy)
        records[name] = only(alive & ~changing, filled)
