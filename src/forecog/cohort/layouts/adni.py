"""What every ADNI layout shares: its IDs, its visit codes, and screening as part of baseline."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from forecog.cohort.findings import Findings, count
from forecog.cohort.records import DAYS_A_YEAR, Groups, Records, each_text, only
from forecog.cohort.sheets import label_key

MISSING = (-1, -4)
TRAILS_MISSING = (*MISSING, *range(995, 1000))
# A form or scan belongs to the visit whose code it bears, unless it is dated more than this many days later.
LATEST_FORM = 90
FREESURFER = "freesurfer"
ELECSYS = "elecsys"
LONGITUDINAL_STREAM = "FreeSurfer's longitudinal stream uses all of a person's scans, later ones too"
NEVER_ENROLLED = "_never_enrolled"

PTID = re.compile(r"(?:sub-)?(?:ADNI)?\d{3}[_-]?S[_-]?(\d{4,7})", re.IGNORECASE)
_THOUSANDS_MARK = re.compile(r"^(\d{1,3})[., ](?=\d{3}$)")
_MONTH = re.compile(r"(?:4_|ses-)?([my])(\d{1,3})")
# Where two of these visits hold the same measure, the lower rank wins.
_BASELINE_RANKS = {"bl": 0, "4_bl": 0, "v03": 0, "m0": 1, "scmri": 2, "v02": 2, "sc": 3, "4_sc": 3, "v01": 3}


def roster_id(participant: str) -> str:
    """The RID within `002_S_0413`, `sub-ADNI002S0413` or `0413`. Any other ID is returned as it is."""
    digits = match[1] if (match := PTID.fullmatch(participant)) else participant
    return digits.lstrip("0") or digits if digits.isdecimal() else participant


def roster_ids(records: Records) -> np.ndarray:
    """A spreadsheet may have given the longer RIDs a thousands mark."""
    return each_text(records["participant"], lambda text: roster_id(_THOUSANDS_MARK.sub(r"\1", text)))


def nominal_years(visit: str) -> float:
    """When a visit such as `bl`, `m06` or `ses-M012` was planned for."""
    if visit.lower() in _BASELINE_RANKS:
        return 0
    match = _MONTH.fullmatch(visit.lower())
    return int(match[2]) / (12 if match[1] == "m" else 1) if match else np.nan


def years_by_code(records: Records) -> np.ndarray:
    """When visits were planned for, where their codes mean the same in every phase: `m12` does, and `y1` does not."""
    return each_text(records.texts("visit"), lambda code: np.nan if code[0] in "yY" else nominal_years(code), float)


def baseline_rank(records: Records) -> np.ndarray:
    """NaN for the visits that are not part of baseline."""
    return each_text(records.texts("visit"), lambda visit: _BASELINE_RANKS.get(visit.lower(), np.nan), float)


def without_screen_failures(records: Records, findings: Findings) -> Records:
    failed = each_text(records.texts("visit"), lambda visit: visit.lower() == "f", float) == 1
    if failed.any():
        findings.notes.append(f"{count(failed.sum(), 'row')} of failed screenings left out.")
    return records.take(~failed)


def fold_screening(records: Records) -> None:
    """Give screening rows the time of the baseline, so that they merge into it and fill its gaps."""
    rank = baseline_rank(records)
    records["_rank"] = np.nan_to_num(rank)
    if not (rank > 0).any():
        return
    people, dates = Groups(records["participant"]), records.numbers("date")
    # People who roll over into a later phase can have a second visit under a code of screening.
    rank = np.where(dates > people.lowest(np.where(np.isnan(rank), np.nan, dates)) + 365, np.nan, rank)
    best = rank == people.lowest(np.where(np.isnan(dates), np.nan, rank))
    baseline = people.lowest(np.where(best, dates, np.nan))
    folded = ~np.isnan(rank) & ~(dates > baseline + LATEST_FORM)
    records["_delay"] = np.where(folded, (dates - baseline) / DAYS_A_YEAR, np.nan)
    records["date"] = np.where(folded, baseline, dates)
    records["years"] = np.where(folded, 0, records.numbers("years"))


def without_misdated(records: Records, findings: Findings) -> Records:
    """A visit dated no later than one with an earlier code would lend its values to the past.

    Of two such visits, the one at fault is that whose date lies further from the person's own schedule.
    """
    planned, dates = years_by_code(records), records.numbers("date")
    # A second screening, years on, is not part of the schedule.
    planned[(baseline_rank(records) > 0) & np.isnan(records.numbers("_delay"))] = np.nan
    rows = pd.DataFrame({"person": Groups(records["participant"]).index, "planned": planned, "date": dates})
    visit = Groups(*rows.to_numpy().T).index
    visits = rows.assign(visit=visit).dropna().drop_duplicates().sort_values(["person", "planned", "date"])
    entry = visits["date"] - visits["planned"] * DAYS_A_YEAR
    visits["drift"] = (entry - entry.groupby(visits["person"]).transform("median")).abs().round()
    misdated = np.zeros(len(records), bool)
    while len(at_fault := _out_of_order(visits)):
        misdated |= np.isin(visit, visits["visit"][at_fault])
        visits = visits.drop(at_fault)
    if misdated.any():
        what = "the dates of visits contradict the order of their codes"
        findings.oddities += records.problems(misdated, what, "They were left out.")
        findings.notes.append("Visits whose dates contradict the order of their codes were left out.")
    return records.take(~misdated)


def _out_of_order(visits: pd.DataFrame) -> pd.Index:
    step = visits.diff()
    later = np.flatnonzero(step["person"].eq(0) & step["planned"].gt(0) & step["date"].le(0))
    return visits.index[later - (step["drift"].to_numpy()[later] < 0)]


def without_never_enrolled(records: Records, findings: Findings) -> Records:
    """Leave out people who were screened and not enrolled.

    Enrolment is recorded for each phase, so someone who did not roll over from an earlier one keeps their visits.
    """
    people = Groups(records["participant"])
    marked = people.count(records.numbers(NEVER_ENROLLED) == 1) > 0
    screened_only = people.count(~(baseline_rank(records) > 1)) == 0
    if failed := set(records["participant"][marked & screened_only]):
        findings.notes.append(f"{count(len(failed), 'person', 'people')} screened and never enrolled left out.")
    return records.take(~(marked & screened_only))


def answers(records: Records, name: str, *accepted: str) -> np.ndarray:
    """The rows that hold one of these codes, or one of the labels that ADNI's R package puts in their place."""
    keys = set(map(label_key, accepted))
    return each_text(records.texts(name), lambda text: label_key(text) in keys, float) == 1


def freesurfer_version(text: str) -> str | None:
    """`5.1` from `Cross-Sectional FreeSurfer (5.1)`, and `7` from `7.4.1`."""
    match = re.search(r"[45]\.\d|[6-9]", text)
    return match[0] if match else None


def report_extreme_forgetting(records: Records, findings: Findings) -> None:
    extreme = records.numbers("ravlt_percent_forgetting") < -100
    done = "The formula gives this when few words were learnt, so they are used as they stand."
    findings.oddities += records.problems(extreme, "values of RAVLT percent forgetting are below -100", done)


def apply_screening_diagnosis(records: Records, screened: np.ndarray) -> None:
    """At baseline alone, the label given at screening tells early from late MCI, and stands in for a gap."""
    screened = only(~np.isnan(baseline_rank(records)), screened)
    stated = records.texts("diagnosis")
    staged = (stated == "MCI") & ((screened == "EMCI") | (screened == "LMCI"))
    records["diagnosis"] = np.where(staged, screened, stated)
    records["_fallback_diagnosis"] = screened
