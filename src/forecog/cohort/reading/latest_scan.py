"""A scan that the user hands over for a forecast, which belongs to the person's latest visit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.cohort.cohort import Cohort
from forecog.cohort.findings import Findings, quoted
from forecog.cohort.layouts import KNOWN_KEYS
from forecog.cohort.layouts.imaging import FEATURES, fingerprinted
from forecog.cohort.reading.extract import extract
from forecog.cohort.reading.finish import is_synthetic
from forecog.cohort.reading.identity import Roster
from forecog.cohort.reading.read import IMAGING_WINDOW
from forecog.cohort.records import DAYS_A_YEAR, each_text, pick
from forecog.cohort.sheets import open_sheet
from forecog.errors import InputError


def with_latest_scan(cohort: Cohort, features: pd.DataFrame) -> Cohort:
    living = cohort.visits[cohort.visits["diagnosis"] != "dead"]
    latest = living.drop_duplicates("participant", keep="last")
    if len(latest) == len(features) == 1:
        features = features.assign(participant=latest["participant"].iloc[0])
    if "participant" not in features:
        raise InputError("The scans' features name no participant. Give one person's table and one scan.")
    findings = Findings()
    sheet = replace(open_sheet(features, KNOWN_KEYS), name="the scan's features")
    scans = fingerprinted(extract(sheet, FEATURES, findings), findings)
    if findings.problems:
        raise InputError("\n".join(f"{problem.statement} Look at the scan's QC page." for problem in findings.problems))
    people = pd.Index(each_text(scans["participant"], Roster(latest["participant"]).find))
    if (unplaced := people.isna() | people.duplicated()).any():
        raise InputError(
            f"The scans of {quoted(scans['participant'][unplaced])} cannot be placed. "
            "Give one scan a person, named by their ID in the table, or a table of one person."
        )
    chosen = np.full(len(cohort.visits), -1)
    chosen[latest.index] = people.get_indexer(latest["participant"])
    days = (cohort.visits["date"] - pd.Timestamp(0)).dt.days.to_numpy(float)
    gap = pick(scans.numbers("date"), chosen) - days
    origin = np.fmax(cohort.visits["origin"], cohort.visits["years"] + gap / DAYS_A_YEAR)
    joined = pd.DataFrame({name: pick(scans[name], chosen) for name in scans.measures})
    measures = {**cohort.measures, **scans.measures}
    visits = pd.concat(
        [cohort.visits.drop(columns=joined.columns, errors="ignore").assign(origin=origin), joined], axis=1
    )
    notices = [
        f"A scan was taken {abs(each):,.0f} days from the visit that it joins."
        for each in gap[np.abs(gap) > IMAGING_WINDOW]
    ]
    notices += ["A scan is marked doubtful: look at its QC page."] * bool(scans["_doubtful"].any())
    return replace(
        cohort,
        visits=visits[[*(name for name in cohort.visits if name not in measures), *measures]],
        measures=measures,
        synthetic=cohort.synthetic or is_synthetic(scans),
        notices=(*cohort.notices, *notices),
    )
