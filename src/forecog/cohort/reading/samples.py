"""Joining scans and fluid samples to visits. Nothing gets in that was taken more than a short while after its visit."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from forecog.cohort.arrays import DAYS_A_YEAR, Groups, each_text, either, pick
from forecog.cohort.catalogue import Measure
from forecog.cohort.findings import Findings, count, printable, row_list, some
from forecog.cohort.layouts.adni import nominal_years
from forecog.cohort.layouts.aibl import ID_PREFIX
from forecog.cohort.layouts.features import DOUBTFUL, FOLDER_NAME
from forecog.cohort.layouts.freesurfer import FASTSURFER, FREESURFER
from forecog.cohort.layouts.oasis import years_from_entry
from forecog.cohort.observations import DELAY, Observations
from forecog.cohort.reading.identity import Roster
from forecog.cohort.sheets import name_key, parse_date

IMAGING_WINDOW = 90
# Wider than any follow-up, so that people can share one axis.
_SPAN = 1e4


def join_samples(visits: Observations, samples: Observations, window: float, findings: Findings) -> int:
    """Give each visit its nearest sample within `window` days, and return how many visits got one.

    The samples' measures replace any of the same name, so that two sources never mix in one column. A second
    assay of plasma gets a column of its own.
    """
    measured = samples.filled(name for name, each in samples.measures.items() if each.modality != "context")
    samples = samples.without(~measured, "the row holds no measurement")
    is_living = visits["diagnosis"] != "dead"
    living = visits.take(is_living)
    if not len(living) or not len(samples):
        return 0
    samples, person = _without_templates(samples, identify(samples, living), findings)
    visit, gap = _match(samples, person, living, window / DAYS_A_YEAR)

    best_first = np.lexsort((np.nan_to_num(np.abs(gap)), np.nan_to_num(samples.numbers(DOUBTFUL))))
    best_first = best_first[visit[best_first] >= 0]
    served, first = np.unique(visit[best_first], return_index=True)
    chosen = np.full(len(visits), -1)
    chosen[np.flatnonzero(is_living)[served]] = best_first[first]

    for name, measure in samples.measures.items():
        _add_measure(visits, measure, pick(samples[name], chosen), findings)
    visits[DELAY] = np.fmax(visits.numbers(DELAY), pick(gap, chosen))
    _report(samples, pd.isna(person), visit < 0, best_first[first], window, findings)
    return len(served)


def _add_measure(visits: Observations, measure: Measure, values: np.ndarray, findings: Findings) -> None:
    held = visits.measures.get(measure.name)
    if held and measure.modality == "plasma" and held.source not in ("", measure.source):
        assay = measure.source
        measure = replace(measure, name=f"{measure.name}_{assay}", label=f"{measure.label} ({assay})", aliases=())
    elif held:
        visits.blank(measure.name, np.ones(len(visits), bool), "a joined measure of the same name replaces it")
        if measure.modality != "context":
            findings.notes.append("Joined measures replace the table's own of the same name.")
    visits.add(measure, values)


def identify(samples: Observations, visits: Observations) -> np.ndarray:
    """The participant of each sample, or None. A folder's name may also give the session or the date."""
    roster = Roster(visits["participant"])
    if FOLDER_NAME in samples:
        person, samples["visit"] = np.array(list(map(roster.split, samples["participant"])), object).reshape(-1, 2).T
        samples["date"] = each_text(samples["visit"], _day_of_session, float)
    else:
        # AIBL names its scans by the bare RID.
        person = each_text(samples["participant"], lambda text: roster.find(text) or roster.find(ID_PREFIX + text))
    if pd.isna(person).any() and "visit" in visits:
        # OASIS names a scan, such as OAS2_0001_MR1, by its visit.
        labelled = zip(visits["participant"], visits["visit"], strict=True)
        owners = {name_key(label): (who, label) for who, label in labelled if label and label.startswith(f"{who}_")}
        found = [owners.get(name_key(each), (None, None)) for each in samples["participant"]]
        owner, label = np.array(found, object).reshape(-1, 2).T
        person, samples["visit"] = either(person, owner), either(samples.texts("visit"), label)
    return person


def _without_templates(
    samples: Observations, person: np.ndarray, findings: Findings
) -> tuple[Observations, np.ndarray]:
    """Leave out the within-person templates of the longitudinal stream, which average all of a person's scans.

    A template's folder bears the person's ID alone, or with a word such as `base`, beside their sessions' folders.
    """
    sources = {measure.source for measure in samples.measures.values()}
    if FOLDER_NAME not in samples or not sources & {FREESURFER, FASTSURFER}:
        return samples, person
    session = each_text(samples["visit"], str.lower)
    unnamed = pd.isna(session) | (session == "base")
    template = ~pd.isna(person) & ((session == "template") | (unnamed & (Groups(person).count(~unnamed) > 0)))
    what = "folders are within-person templates, which average a person's scans, later ones too"
    if FASTSURFER in sources:
        remedy = "FastSurfer then bases every time point on them. Process each scan by itself, and tabulate those runs."
        findings.problems += samples.problems(template, what, remedy, skippable=False)
    else:
        findings.oddities += samples.problems(template, what, "They were left out.")
    return samples.without(template, "the folder is a within-person template"), person[~template]


def _day_of_session(session: str) -> float:
    """Days since 1970, for a session that is named by its date, year first."""
    text = session.removeprefix("ses-")
    day = parse_date(text) if text[:4].isdecimal() else None
    return np.datetime64(day).astype(float) if day else np.nan


def _match(
    samples: Observations, person: np.ndarray, visits: Observations, window: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find each sample's visit, or -1, and the years from that visit to the sample where they are known.

    A sample with a time joins the nearest visit. One without joins the visit that its session names or, failing that,
    its person's only visit.
    """
    people = Groups(visits["participant"])
    starts = people.first_rows
    start = np.append(starts, -1)[pd.Index(visits["participant"][starts]).get_indexer(person)]
    years = _years_of(samples, start, visits, people)
    labelled = _by_label(samples, person, visits)

    nearest = _nearest(start, years, visits, people, window)
    # A visit's label vouches for a scan from up to a year earlier, as screening is, but never for a later one.
    early = pick(visits["years"], labelled) - years
    by_time = np.where((nearest < 0) & (early > 0) & (early <= 1), labelled, nearest)

    planned = each_text(samples.texts("visit"), nominal_years, float)
    unlabelled = pick(people.count(~pd.isna(visits.texts("visit"))).astype(float), start) == 0
    by_label = np.where(unlabelled, _nearest(start, planned, visits, people, window), labelled)
    single = pick(people.sizes.astype(float), start) == 1
    # ADNI's image numbers stand in for a session where the date is unknown, and say nothing of the visit.
    numbered = each_text(samples.texts("visit"), lambda session: bool(re.fullmatch(r"I\d+", session)), float) == 1
    alone = single & (pd.isna(samples.texts("visit")) | (unlabelled & ~numbered & (Groups(person).sizes == 1)))
    visit = np.where(np.isnan(years), np.where((by_label < 0) & alone, start, by_label), by_time)
    return visit, np.round(years - pick(visits["years"], visit), 9)


def _years_of(samples: Observations, start: np.ndarray, visits: Observations, people: Groups) -> np.ndarray:
    """When each sample was taken, in years since its person's first visit."""
    first_day = people.first(visits.numbers("date") - visits["years"] * DAYS_A_YEAR)
    by_date = (samples.numbers("date") - pick(first_day, start)) / DAYS_A_YEAR
    entry = people.first(each_text(visits.texts("visit"), years_from_entry, float) - visits["years"])
    return either(by_date, each_text(samples.texts("visit"), years_from_entry, float) - pick(entry, start))


def _nearest(start: np.ndarray, years: np.ndarray, visits: Observations, people: Groups, window: float) -> np.ndarray:
    """The visit within `window` years that is nearest to each sample, whose person's visits begin at row `start`."""
    axis = np.concatenate([[-np.inf], people.index * _SPAN + visits["years"], [np.inf]])
    known = (start >= 0) & (np.abs(years) < _SPAN / 4)
    wanted = np.where(known, people.index[start] * _SPAN + years, 0)
    after = np.searchsorted(axis, wanted)
    nearest = np.where(wanted - axis[after - 1] < axis[after] - wanted, after - 1, after)
    return np.where(known & (np.abs(axis[nearest] - wanted) <= min(window, _SPAN / 4) + 1e-6), nearest - 1, -1)


def _by_label(samples: Observations, person: np.ndarray, visits: Observations) -> np.ndarray:
    """The one visit of its person that each sample's session names, or -1."""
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
    return _label_key(label.removeprefix(f"{participant}_").removeprefix("ses-"))


@lru_cache(maxsize=4096)
def _label_key(session: str) -> object:
    planned = nominal_years(session)
    return name_key(session).lstrip("0") if math.isnan(planned) else planned


def _report(
    samples: Observations,
    unknown: np.ndarray,
    unmatched: np.ndarray,
    chosen: np.ndarray,
    window: float,
    findings: Findings,
) -> None:
    """Enter the samples that serve no visit in the account, and name them and the doubtful ones."""
    used = np.isin(np.arange(len(samples)), chosen)
    for rows, reason in (
        (unknown, "of people who have no visit in the table"),
        (unmatched & ~unknown, f"matching no visit by session or within {window:g} days"),
        (~unmatched & ~used, "because a better or nearer one serves the same visit"),
    ):
        samples.without(rows, f"samples are left out, {reason}")
        _name(samples.take(rows), f"left out, {reason}", findings)
    doubtful = used & (samples.texts("_qc") == "doubtful")
    advice = "look at the QC pages, and delete any row that you reject"
    _name(samples.take(doubtful), f"used although marked doubtful ({advice})", findings)


def _name(samples: Observations, what: str, findings: Findings) -> None:
    for file, rows in samples.ledger.places(samples.lines):
        people = printable(some(list(dict.fromkeys(samples["participant"])), 5))
        findings.notices.append(f"{file}: {count(len(rows), 'row')} {what}: {people} ({row_list(rows)}).")
