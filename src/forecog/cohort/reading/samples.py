"""Joining scans and fluid samples to visits. Nothing gets in that was taken more than a short while after its visit."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from forecog.cohort.findings import Findings, count, printable, row_list, some
from forecog.cohort.layouts import adni
from forecog.cohort.layouts.aibl import ID_PREFIX
from forecog.cohort.layouts.oasis import years_from_entry
from forecog.cohort.reading.identity import Roster
from forecog.cohort.records import DAYS_A_YEAR, Groups, Records, each_text, either, pick
from forecog.cohort.sheets import name_key, to_days

IMAGING_WINDOW = 90
# Wider than any follow-up, so that people can share one axis.
_SPAN = 1e4


def join_samples(visits: Records, samples: Records, window: float, findings: Findings) -> int:
    """Give each visit its nearest sample within `window` days, and return how many visits got one.

    The samples' measures replace any of the same name, so that two sources never mix in one column. A second
    assay of plasma gets a column of its own.
    """
    samples = samples.take(
        samples.filled(name for name, each in samples.measures.items() if each.modality != "context")
    )
    living = visits.take(visits["diagnosis"] != "dead")
    if not len(living) or not len(samples):
        return 0
    person = identify(samples, living)
    samples, person = _without_templates(samples, person, findings)
    visit, gap = _match(samples, person, living, window / DAYS_A_YEAR)
    best_first = np.lexsort((np.nan_to_num(np.abs(gap)), np.nan_to_num(samples.numbers("_doubtful"))))
    best_first = best_first[visit[best_first] >= 0]
    served, first = np.unique(visit[best_first], return_index=True)
    chosen = np.full(len(visits), -1)
    chosen[np.flatnonzero(visits["diagnosis"] != "dead")[served]] = best_first[first]
    for name, measure in samples.measures.items():
        held = visits.measures.get(name)
        if held and measure.modality == "plasma" and held.source not in ("", measure.source):
            assay = measure.source
            measure = replace(measure, name=f"{name}_{assay}", label=f"{measure.label} ({assay})", aliases=())
        elif held and measure.modality != "context":
            findings.notes.append("Joined measures replace the table's own of the same name.")
        visits.add(measure, pick(samples[name], chosen))
    visits["_delay"] = np.fmax(visits.numbers("_delay"), pick(gap, chosen))
    _report(samples, pd.isna(person), visit < 0, best_first[first], window, findings)
    return len(served)


def identify(samples: Records, visits: Records) -> np.ndarray:
    """The participant of each sample, or None. A folder's name may also give the session or the date."""
    roster = Roster(visits["participant"])
    person = each_text(samples["participant"], lambda text: roster.find(text) or roster.find(ID_PREFIX + text))
    if "_folder_name" in samples:
        person, samples["visit"] = np.array(list(map(roster.split, samples["participant"])), object).reshape(-1, 2).T
        samples["date"] = to_days(pa.array(each_text(samples["visit"], _iso_date), pa.string()))[0]
        samples["date"][np.isinf(samples["date"])] = np.nan
    if pd.isna(person).any() and "visit" in visits:
        # OASIS names a scan, such as OAS2_0001_MR1, by its visit.
        labelled = zip(visits["participant"], visits["visit"], strict=True)
        owners = {name_key(label): (who, label) for who, label in labelled if label and label.startswith(f"{who}_")}
        found = [owners.get(name_key(each), (None, None)) for each in samples["participant"]]
        owner, label = np.array(found, object).reshape(-1, 2).T
        person, samples["visit"] = either(person, owner), either(samples.texts("visit"), label)
    return person


def _without_templates(samples: Records, person: np.ndarray, findings: Findings) -> tuple[Records, np.ndarray]:
    """Leave out the within-person templates of the longitudinal stream, which average all of a person's scans.

    A template's folder bears the person's ID alone, or with a word such as `base`, beside their sessions' folders.
    """
    sources = {measure.source for measure in samples.measures.values()}
    if "_folder_name" not in samples or not sources & {adni.FREESURFER, "fastsurfer"}:
        return samples, person
    session = each_text(samples["visit"], str.lower)
    unnamed = pd.isna(session) | (session == "base")
    template = ~pd.isna(person) & ((session == "template") | (unnamed & (Groups(person).count(~unnamed) > 0)))
    what = "folders are within-person templates, which average a person's scans, later ones too"
    if "fastsurfer" in sources:
        remedy = "FastSurfer then bases every time point on them. Process each scan by itself, and tabulate those runs."
        findings.problems += samples.problems(template, what, remedy, skippable=False)
    else:
        findings.oddities += samples.problems(template, what, "They were left out.")
    return samples.take(~template), person[~template]


def _iso_date(session: str) -> str | None:
    text = session.removeprefix("ses-")
    return text if len(text) >= 8 and text[:4].isdecimal() else None


def _match(samples: Records, person: np.ndarray, visits: Records, window: float) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's visit or -1, and the years from that visit to the sample where they are known."""
    people = Groups(visits["participant"])
    starts = people.first_rows
    start = np.append(starts, -1)[pd.Index(visits["participant"][starts]).get_indexer(person)]
    years = _years_of(samples, start, visits, people)
    labelled = _by_label(samples, person, visits)

    nearest = _nearest(start, years, visits, people, window)
    # A visit's label vouches for a scan from up to a year earlier, as screening is, but never for a later one.
    early = pick(visits["years"], labelled) - years
    by_time = np.where((nearest < 0) & (early > 0) & (early <= 1), labelled, nearest)

    planned = each_text(samples.texts("visit"), adni.nominal_years, float)
    unlabelled = pick(people.count(~pd.isna(visits.texts("visit"))).astype(float), start) == 0
    by_label = np.where(unlabelled, _nearest(start, planned, visits, people, window), labelled)
    single = pick(people.sizes.astype(float), start) == 1
    # ADNI's image numbers stand in for a session where the date is unknown, and say nothing of the visit.
    numbered = each_text(samples.texts("visit"), lambda session: bool(re.fullmatch(r"I\d+", session)), float) == 1
    alone = single & (pd.isna(samples.texts("visit")) | (unlabelled & ~numbered & (Groups(person).sizes == 1)))
    visit = np.where(np.isnan(years), np.where((by_label < 0) & alone, start, by_label), by_time)
    return visit, np.round(years - pick(visits["years"], visit), 9)


def _years_of(samples: Records, start: np.ndarray, visits: Records, people: Groups) -> np.ndarray:
    """When each sample was taken, in years since its person's first visit."""
    first_day = people.first(visits.numbers("date") - visits["years"] * DAYS_A_YEAR)
    by_date = (samples.numbers("date") - pick(first_day, start)) / DAYS_A_YEAR
    entry = people.first(each_text(visits.texts("visit"), years_from_entry, float) - visits["years"])
    return either(by_date, each_text(samples.texts("visit"), years_from_entry, float) - pick(entry, start))


def _nearest(start: np.ndarray, years: np.ndarray, visits: Records, people: Groups, window: float) -> np.ndarray:
    axis = np.concatenate([[-np.inf], people.index * _SPAN + visits["years"], [np.inf]])
    known = (start >= 0) & (np.abs(years) < _SPAN / 4)
    wanted = np.where(known, people.index[start] * _SPAN + years, 0)
    after = np.searchsorted(axis, wanted)
    nearest = np.where(wanted - axis[after - 1] < axis[after] - wanted, after - 1, after)
    return np.where(known & (np.abs(axis[nearest] - wanted) <= min(window, _SPAN / 4) + 1e-6), nearest - 1, -1)


def _by_label(samples: Records, person: np.ndarray, visits: Records) -> np.ndarray:
    if pd.isna(samples.texts("visit")).all():
        return np.full(len(samples), -1)
    rows: dict[tuple[str, object], int] = {}
    for row, (who, label) in enumerate(zip(visits["participant"], visits.texts("visit"), strict=True)):
        if label:
            key = who, _session_key(who, label)
            rows[key] = -1 if key in rows else row
    sessions = zip(person, samples["visit"], strict=True)
    return np.array([rows.get((who, _session_key(who, label)), -1) if who and label else -1 for who, label in sessions])


def _session_key(participant: str, label: str) -> object:
    """`ses-M012` is `m12`, `sc` is `bl`, `ses-02` is `2`, and `OAS2_0001_MR1` is `MR1`."""
    session = label.removeprefix(f"{participant}_").removeprefix("ses-")
    planned = adni.nominal_years(session)
    return name_key(session).lstrip("0") if np.isnan(planned) else planned


def _report(
    samples: Records, unknown: np.ndarray, unmatched: np.ndarray, used: np.ndarray, window: float, findings: Findings
) -> None:
    spare = ~unmatched & ~np.isin(np.arange(len(samples)), used)
    doubtful = np.isin(np.arange(len(samples)), used) & (samples.texts("_qc") == "doubtful")
    for rows, what in (
        (unknown, "left out, of people who have no visit in the table"),
        (unmatched & ~unknown, f"left out, matching no visit by session or within {window:g} days"),
        (spare, "left out, because a better or nearer one serves the same visit"),
        (doubtful, "used although marked doubtful (look at the QC pages, and delete any row that you reject)"),
    ):
        for problem in samples.problems(rows, "", ""):
            people = printable(
                some(list(dict.fromkeys(samples["participant"][rows & (samples["_file"] == problem.file)])), 5)
            )
            number = count(len(problem.rows), "row")
            findings.notices.append(f"{problem.file}: {number} {what}: {people} ({row_list(problem.rows)}).")
