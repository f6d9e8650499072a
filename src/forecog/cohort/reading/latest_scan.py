"""A scan that the user hands over for a forecast, which belongs to the person's latest visit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog.cohort.arrays import DAYS_A_YEAR, each_text, pick
from forecog.cohort.catalogue import Measure
from forecog.cohort.findings import Findings, quoted
from forecog.cohort.layouts import KNOWN_KEYS
from forecog.cohort.layouts.features import DOUBTFUL, FEATURES, fingerprinted
from forecog.cohort.observations import Observations
from forecog.cohort.reading.extract import Part, extract, is_synthetic
from forecog.cohort.reading.identity import Roster
from forecog.cohort.reading.samples import IMAGING_WINDOW
from forecog.cohort.sheets import open_sheet
from forecog.errors import InputError


class Joined(NamedTuple):
    """A cohort's visits and measures once scans have joined them."""

    visits: pd.DataFrame
    measures: Mapping[str, Measure]
    synthetic: bool
    notices: list[str]


def join_latest_scans(
    visits: pd.DataFrame, measures: Mapping[str, Measure], is_visit: pd.Series, features: pd.DataFrame
) -> Joined:
    """Give each person's latest visit their row of `features`. A single row serves a single person, whatever its ID."""
    latest = visits[is_visit].drop_duplicates("participant", keep="last")
    if len(latest) == len(features) == 1:
        features = features.assign(participant=latest["participant"].iloc[0])
    scans = _read_scans(features)

    people = pd.Index(each_text(scans["participant"], Roster(latest["participant"]).find))
    if (unplaced := people.isna() | people.duplicated()).any():
        raise InputError(
            f"The scans of {quoted(scans['participant'][unplaced])} cannot be placed. "
            "Give one scan a person, named by their ID in the table, or a table of one person."
        )
    chosen = np.full(len(visits), -1)
    chosen[latest.index] = people.get_indexer(latest["participant"])

    days = (visits["date"] - pd.Timestamp(0)).dt.days.to_numpy(float)
    gap = pick(scans.numbers("date"), chosen) - days
    origin = np.fmax(visits["origin"], visits["years"] + gap / DAYS_A_YEAR)
    columns = {**visits, "origin": origin} | {name: pick(scans[name], chosen) for name in scans.measures}

    far = np.abs(gap[np.abs(gap) > IMAGING_WINDOW])
    notices = [f"A scan was taken {each:,.0f} days from the visit that it joins." for each in far]
    if scans[DOUBTFUL].any():
        notices.append("A scan is marked doubtful: look at its QC page.")
    return Joined(pd.DataFrame(columns), {**measures, **scans.measures}, is_synthetic(scans), notices)


def _read_scans(features: pd.DataFrame) -> Observations:
    if "participant" not in features:
        raise InputError("The scans' features name no participant. Give one person's table and one scan.")
    findings = Findings()
    sheet = replace(open_sheet(features, KNOWN_KEYS), name="the scan's features")
    part = extract(sheet, FEATURES, findings)
    if not isinstance(part, Part):
        raise InputError(str(part))
    scans = fingerprinted(part.observations, findings)
    if findings.problems:
        raise InputError("\n".join(f"{problem.statement} Look at the scan's QC page." for problem in findings.problems))
    return scans
