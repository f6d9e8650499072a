"""What every ADNI layout shares: its IDs, its visit codes, and screening as part of baseline."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from forecog.cohort.arrays import DAYS_A_YEAR, Groups, each_text, only
from forecog.cohort.findings import Findings, count
from forecog.cohort.observations import DELAY, PRECEDENCE, Observations
from forecog.cohort.sheets import label_key
from forecog.cohort.vocabulary import DIAGNOSIS, codes

TABLES = "ADNI tables"
NOT_READ = "it is not among the measures that forecog reads from ADNI's tables"
MISSING = (-1, -4)
TRAILS_MISSING = (*MISSING, *range(995, 1000))
ELECSYS = "elecsys"
NEVER_ENROLLED = "_never_enrolled"
LATEST_FORM = 90
"""A form or scan belongs to the visit whose code it bears, unless it is dated more than this many days later."""

# ADNI's "AD" is dementia of any cause.
ANY_DEMENTIA = {**DIAGNOSIS, "ad": "dementia"}
STAGES = {**ANY_DEMENTIA, **codes({"CN": "1", "MCI": "2", "dementia": "3"})}
STAGE_AFTER_CHANGE = codes(
    {
        "CN": "1|7|9|Stable: NL|Stable: NL to NL|Reversion: MCI to NL|Reversion: Dementia to NL",
        "MCI": "2|4|8|Stable: MCI|Stable: MCI to MCI|Conversion: NL to MCI|Reversion: Dementia to MCI",
        "dementia": "3|5|6|Stable: Dementia|Stable: Dementia to Dementia|Conversion: MCI to Dementia"
        "|Conversion: NL to Dementia",
    }
)

PTID = re.compile(r"(?:sub-)?(?:ADNI)?\d{3}[_-]?S[_-]?(\d{4,7})", re.IGNORECASE)
_THOUSANDS_MARK = re.compile(r"^(\d{1,3})[., ](?=\d{3}$)")
_MONTH_OR_YEAR = re.compile(r"(?:4_|ses-)?([my])(\d{1,3})")
# The visits that make up baseline. Where two of them hold the same measure, the lower rank wins.
_BASELINE_RANKS = {"bl": 0, "4_bl": 0, "v03": 0, "m0": 1, "scmri": 2, "v02": 2, "sc": 3, "4_sc": 3, "v01": 3}
_SCREENING = 2


def roster_id(participant: str) -> str:
    """The RID within `002_S_0413`, `sub-ADNI002S0413` or `0413`. Any other ID is returned as it is."""
    digits = match[1] if (match := PTID.fullmatch(participant)) else participant
    return digits.lstrip("0") or digits if digits.isdecimal() else participant


def use_roster_ids(table: Observations) -> None:
    """Name people by their RIDs, less any thousands mark that a spreadsheet gave the longer ones."""
    table["participant"] = each_text(table["participant"], lambda text: roster_id(_THOUSANDS_MARK.sub(r"\1", text)))


def answers(table: Observations, name: str, *accepted: str) -> np.ndarray:
    """The rows that hold one of these codes, or one of the labels that ADNI's R package puts in their place."""
    keys = set(map(label_key, accepted))
    return each_text(table.texts(name), lambda text: label_key(text) in keys, float) == 1


def nominal_years(visit: str) -> float:
    """The years since baseline for which a visit such as `bl`, `m06` or `ses-M012` was planned."""
    if visit.lower() in _BASELINE_RANKS:
        return 0
    match = _MONTH_OR_YEAR.fullmatch(visit.lower())
    return int(match[2]) / (12 if match[1] == "m" else 1) if match else np.nan


def years_by_code(visits: Observations) -> np.ndarray:
    """When visits were planned for, where their codes mean the same in every phase: `m12` does, and `y1` does not."""
    return each_text(visits.texts("visit"), lambda code: np.nan if code[0] in "yY" else nominal_years(code), float)


def baseline_rank(visits: Observations) -> np.ndarray:
    """0 for the baseline visit, more for the visits that are folded into it, and NaN for all others."""
    return each_text(visits.texts("visit"), lambda visit: _BASELINE_RANKS.get(visit.lower(), np.nan), float)


def without_screen_failures(table: Observations, findings: Findings) -> Observations:
    """Leave out the rows with the visit code `f`."""
    failed = answers(table, "visit", "f")
    if failed.any():
        findings.notes.append(f"{count(failed.sum(), 'row')} of failed screenings left out.")
    return table.without(failed, "the screening failed")


def without_never_enrolled(visits: Observations, findings: Findings) -> Observations:
    """Leave out people who were screened and not enrolled.

    Enrolment is recorded for each phase, so someone who did not roll over from an earlier one keeps their visits.
    """
    people = Groups(visits["participant"])
    only_screened = people.count(~(baseline_rank(visits) >= _SCREENING)) == 0
    failed = only_screened & (visits.numbers(NEVER_ENROLLED) == 1)
    if number := len(set(visits["participant"][failed])):
        findings.notes.append(f"{count(number, 'person', 'people')} screened and never enrolled left out.")
    return visits.without(failed, "the person was never enrolled")


def fold_screening(visits: Observations) -> None:
    """Give screening rows the time of the baseline, so that they merge into it and fill its gaps."""
    rank = baseline_rank(visits)
    visits[PRECEDENCE] = np.nan_to_num(rank)
    if not (rank > 0).any():
        return
    people, dates = Groups(visits["participant"]), visits.numbers("date")

    # People who roll over into a later phase can have a second visit under a code of screening.
    entry = people.lowest(only(~np.isnan(rank), dates))
    rank = only(~(dates > entry + 365), rank)

    best_dated = rank == people.lowest(only(~np.isnan(dates), rank))
    baseline = people.lowest(only(best_dated, dates))
    folded = ~np.isnan(rank) & ~(dates > baseline + LATEST_FORM)
    visits[DELAY] = only(folded, (dates - baseline) / DAYS_A_YEAR)
    visits["date"] = np.where(folded, baseline, dates)
    visits["years"] = np.where(folded, 0, visits.numbers("years"))


def without_misdated(visits: Observations, findings: Findings) -> Observations:
    """Leave out visits whose dates contradict the order of their codes, since they would lend values to the past.

    Of two visits that are out of order, the one at fault is that whose date lies further from the person's schedule.
    """
    # A second screening, years on, is not part of the schedule.
    rescreened = (baseline_rank(visits) > 0) & np.isnan(visits.numbers(DELAY))
    keys = {
        "person": Groups(visits["participant"]).index,
        "planned": only(~rescreened, years_by_code(visits)),
        "date": visits.numbers("date"),
    }
    visit = Groups(*keys.values()).index
    schedule = pd.DataFrame({**keys, "visit": visit}).dropna().drop_duplicates().sort_values(list(keys))

    implied_entry = schedule["date"] - schedule["planned"] * DAYS_A_YEAR
    usual_entry = implied_entry.groupby(schedule["person"]).transform("median")
    schedule["drift"] = (implied_entry - usual_entry).abs().round()

    misdated = np.zeros(len(visits), bool)
    while len(at_fault := _out_of_order(schedule)):
        misdated |= np.isin(visit, schedule["visit"][at_fault])
        schedule = schedule.drop(at_fault)
    what = "the dates of visits contradict the order of their codes"
    if misdated.any():
        findings.oddities += visits.problems(misdated, what, "They were left out.")
        findings.notes.append("Visits whose dates contradict the order of their codes were left out.")
    return visits.without(misdated, what)


def _out_of_order(schedule: pd.DataFrame) -> pd.Index:
    step = schedule.diff()
    later = np.flatnonzero(step["person"].eq(0) & step["planned"].gt(0) & step["date"].le(0))
    earlier_drifts_more = step["drift"].to_numpy()[later] < 0
    return schedule.index[later - earlier_drifts_more]


def freesurfer_version(text: str) -> str | None:
    """`5.1` from `Cross-Sectional FreeSurfer (5.1)`, and `7` from `7.4.1`."""
    match = re.search(r"[45]\.\d|[6-9]", text)
    return match[0] if match else None


def report_extreme_forgetting(visits: Observations, findings: Findings) -> None:
    """Point out values that look like errors and are not."""
    extreme = visits.numbers("ravlt_percent_forgetting") < -100
    done = "The formula gives this when few words were learnt, so they are used as they stand."
    findings.oddities += visits.problems(extreme, "values of RAVLT percent forgetting are below -100", done)


def stage_mci(visits: Observations, screened_as: np.ndarray) -> np.ndarray:
    """Tell early from late MCI by the label given at screening, which holds at baseline only.

    Returns that label at baseline, and gaps elsewhere.
    """
    label = only(~np.isnan(baseline_rank(visits)), screened_as)
    stated = visits.texts("diagnosis")
    staged = (stated == "MCI") & ((label == "EMCI") | (label == "LMCI"))
    visits["diagnosis"] = np.where(staged, label, stated)
    return label
