"""Outcomes as evidence: a person was free of dementia at a time, was found to have it, was alive, or died.

None of these needs a measurement beside it. `follow_up` turns them into diagnoses at the visits, and further rows.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog.cohort.arrays import DAYS_A_YEAR, Groups, either, only
from forecog.cohort.findings import Findings, Problem, column_fix, count, printable
from forecog.cohort.layouts import Layout
from forecog.cohort.observations import (
    CLOCKS,
    DEATH_PRECISION,
    OUTCOME_ROLES,
    PERSON,
    TIME,
    WAVE,
    Observations,
    stack,
)
from forecog.cohort.vocabulary import DEMENTIA_LABELS

# Onsets are often rounded more coarsely than the visits that they were taken from.
ROUNDING = 2 / DAYS_A_YEAR
_MEANS_NO_EVENT = re.compile(r"cens|cnsr|free|stable|healthy|surviv|non.?(dem|conv)|not?.?(dem|event)", re.IGNORECASE)
_MEANING_OF_ZERO = re.compile(r"0\s*[=:][^,;/)1]*")
# Standard errors.
_TELLING = 3.5
_SAME_YEAR, _PLANNED_WINDOW = 1.0, 0.25


class Evidence(NamedTuple):
    """What is known of each row's person, on the clock of `TIME`. NaN stands for nothing known."""

    free_at: np.ndarray
    found_at: np.ndarray
    alive_at: np.ndarray
    died_at: np.ndarray
    demented: np.ndarray
    """1 if they developed dementia and 0 if they did not, whether or not the time is known."""
    dead: np.ndarray
    """Whether they are said to have died, likewise."""


def share_outcomes(observations: Observations) -> None:
    """Give each person's outcomes to all their rows, so that none is lost with the row that happened to hold it."""
    if not observations.filled(OUTCOME_ROLES).any():
        return
    people = Groups(observations[PERSON])
    _date_deaths_by_their_rows(observations)
    flags = {"onset": observations.numbers("event"), "death": observations.numbers("died")}
    for name in (name for name in (*OUTCOME_ROLES, DEATH_PRECISION) if name in observations):
        values, outcome = observations[name], name.partition("_")[0]
        shared = people.highest(values)
        if outcome in flags:
            # Where each row has its own flag and time, the first flagged row counts, or else the last of all.
            is_spared = people.highest(flags[outcome]) == 0
            first = either(people.lowest(only(flags[outcome] == 1, values)), people.lowest(values))
            # A time that differs between rows while its flag does not is counted down from each visit.
            counts_down = name.endswith("_years") & ~(people.highest(flags[outcome]) > people.lowest(flags[outcome]))
            shared = np.where(is_spared | counts_down, shared, first)
        observations[name] = shared


def _date_deaths_by_their_rows(observations: Observations) -> None:
    """A flag of death with no time of its own, on a row with no test or diagnosis, means that the row is the death."""
    if "died" in observations and not any(f"death_{clock}" in observations for clock in CLOCKS):
        examined = observations.filled(["diagnosis"]) | observations.tested()
        people = Groups(observations[PERSON])
        is_own_row = (people.count(examined) > 0) & (people.count(examined & (observations["died"] == 1)) == 0)
        deaths = is_own_row & (observations["died"] == 1) & observations.filled(["date", "years", "age"])
        deaths &= people.count(observations["died"] == 0) > 0
        observations["diagnosis"] = np.where(deaths, "dead", observations.texts("diagnosis"))


def evidence_of(observations: Observations, event_column: str, findings: Findings) -> Evidence:
    """Beside a flag of 0, the time of an onset is the last time free, and that of a death the last time alive."""
    onset, free, death, alive = (_on_the_clock(observations, each) for each in ("onset", "free", "death", "alive"))
    has_onsets = any(f"onset_{clock}" in observations for clock in CLOCKS)
    is_timed = observations.filled(f"onset_{clock}" for clock in CLOCKS)
    event = observations["event"] if "event" in observations else only(has_onsets | ~np.isnan(free), is_timed * 1.0)
    if event_column and has_onsets:
        event = _right_way_round(observations, event_column, event, onset, findings)
    # Where the flag is blank, a time of death is evidence enough, unless the living have such times too.
    died = observations.numbers("died")
    is_dated = observations.filled(f"death_{clock}" for clock in CLOCKS)
    dead = (died == 1) | (np.isnan(died) & is_dated & (not (is_dated & (died == 0)).any()))
    return Evidence(
        # Records that end after a death say nothing of the time since.
        free_at=np.minimum(np.fmax(free, only(event == 0, onset)), np.nan_to_num(only(dead, death), nan=np.inf)),
        found_at=only(event == 1, onset),
        alive_at=np.fmax(alive, only(died == 0, death)),
        died_at=only(dead, death),
        demented=event,
        dead=dead,
    )


def _on_the_clock(observations: Observations, outcome: str) -> np.ndarray:
    """When each row's person had an outcome, from whichever of a date, a duration and an age the table gives."""
    time, moments = observations[TIME], []
    for clock in (clock for clock in CLOCKS if f"{outcome}_{clock}" in observations):
        people, reading = Groups(observations[PERSON]), observations.numbers(clock)
        reading = either(reading, time - people.lowest(time)) if clock == "years" else reading
        ahead = (observations[f"{outcome}_{clock}"] - reading) / (DAYS_A_YEAR if clock == "date" else 1)
        moments.append(people.lowest(time + ahead))
    return either(*moments, np.full(len(time), np.nan))


def follow_up(observations: Observations, evidence: Evidence, layout: Layout, findings: Findings) -> Observations:
    """The observations with a diagnosis at each visit that the evidence settles, and a row for whatever came between
    or after the visits."""
    diagnosed = stack([observations, *_dementia_rows(observations, evidence, findings)])
    return stack([diagnosed, *_vital_rows(observations, diagnosed, evidence, layout, findings)])


def _dementia_rows(observations: Observations, evidence: Evidence, findings: Findings) -> list[Observations]:
    free_at, found_at = evidence.free_at, evidence.found_at
    if not any(f"{outcome}_{clock}" in observations for outcome in ("onset", "free") for clock in CLOCKS):
        return []
    people, time, stated = Groups(observations[PERSON]), observations[TIME], observations.texts("diagnosis")
    _refuse_dementia_before_onset(observations, found_at, findings)
    is_bracketed = any(f"free_{clock}" in observations for clock in CLOCKS)
    # Between the last time free and the time found, nobody knows.
    is_free = (evidence.demented == 0) | (time < found_at - ROUNDING)
    is_free = np.where(is_bracketed & ~np.isnan(free_at), time <= free_at + ROUNDING, is_free)
    is_demented = (time >= found_at - ROUNDING) & ~np.isin(stated, [*DEMENTIA_LABELS, "dead"])
    observations.ledger.record(
        observations.lines[is_demented], ["diagnosis"], "converted", "dementia from its onset on"
    )
    before = either(stated, only(is_free, np.full(len(time), "nondemented", object)))
    observations["diagnosis"] = np.where(is_demented, "dementia", before)

    first, last = people.lowest(time), people.highest(time)
    is_dated_exactly = is_bracketed or WAVE in observations or (first == last).all()
    if not is_dated_exactly:
        findings.notes.append("Dementia is dated at the first visit from its recorded onset on.")
    is_first_row = people.first_row(time == first) == np.arange(len(time))
    never_diagnosed = people.count(np.isin(stated, DEMENTIA_LABELS)) == 0

    def is_news(moment: np.ndarray) -> np.ndarray:
        at_a_visit = people.count(np.abs(time - moment) <= ROUNDING) > 0
        return is_first_row & ~at_a_visit & (moment > first)

    found = is_news(found_at) & (is_dated_exactly | (found_at > last))
    last_diagnosed = people.highest(only(observations.filled(["diagnosis"]), time))
    is_later = ~(free_at <= last_diagnosed) | ~np.isnan(found_at)
    free = is_news(free_at) & never_diagnosed & is_later & ~(free_at >= found_at)
    if not is_dated_exactly and found.any():
        onsets = count(int(found.sum()), "onset comes", "onsets come")
        findings.notes.append(f"{onsets} after the person's last visit, and is dated as recorded.")
    return [_rows_at(observations, found, found_at, "dementia"), _rows_at(observations, free, free_at, "nondemented")]


def _refuse_dementia_before_onset(observations: Observations, found_at: np.ndarray, findings: Findings) -> None:
    """If most dated onsets come well after a diagnosis of dementia, that diagnosis is not the visit's own."""
    early = np.isin(observations.texts("diagnosis"), DEMENTIA_LABELS) & (observations[TIME] < found_at - _SAME_YEAR)
    contradicted, dated = (len(np.unique(observations[PERSON][rows])) for rows in (early, ~np.isnan(found_at)))
    if contradicted > max(dated / 2, 2):
        what = "a visit has a diagnosis of dementia over a year before its onset"
        remedy = "If the diagnosis is each person's latest, ignore its column. If not, correct or ignore the onset."
        findings.problems += observations.problems(early, what, remedy, skippable=False)


def _vital_rows(
    observations: Observations, diagnosed: Observations, evidence: Evidence, layout: Layout, findings: Findings
) -> list[Observations]:
    """A row for each death, and for each time after all a person's other rows at which they were alive."""
    if np.isnan(evidence.died_at).all() and np.isnan(evidence.alive_at).all():
        return []
    people, time = Groups(observations[PERSON]), observations[TIME]
    last = Groups(diagnosed[PERSON]).highest(diagnosed[TIME])[: len(observations)]
    # A death known only to the month or the year of age may seem to come just before the last visit.
    precision = either(
        observations.numbers(DEATH_PRECISION), np.where(observations.numbers("death_age") % 1 == 0, 1, ROUNDING)
    )
    # So may one beside visits that are timed by their planned month or year.
    if np.allclose(12 * time, np.round(12 * time)) and (time > people.lowest(time)).any():
        precision = np.maximum(precision, _PLANNED_WINDOW)
    death = np.where((evidence.died_at < last) & (evidence.died_at >= last - precision), last, evidence.died_at)
    if layout.has_outliers and (early := death < last).any():
        findings.oddities += observations.problems(early, "a death is dated before a visit", "The death was left out.")
        death = only(~early, death)
    is_last_row = people.first_row(time == people.highest(time)) == np.arange(len(time))
    survivors = is_last_row & ~evidence.dead & (evidence.alive_at > last + ROUNDING)
    deaths = is_last_row & ~np.isnan(death)
    return [_rows_at(observations, deaths, death, "dead"), _rows_at(observations, survivors, evidence.alive_at, None)]


def _rows_at(observations: Observations, chosen: np.ndarray, times: np.ndarray, diagnosis: str | None) -> Observations:
    """New rows for the people of the `chosen` rows, which hold a diagnosis and nothing else."""
    date = np.round(observations.numbers("date") + (times - observations[TIME]) * DAYS_A_YEAR)
    columns = {"participant": observations["participant"], PERSON: observations[PERSON], TIME: times, "date": date}
    columns = {name: values[chosen] for name, values in columns.items()}
    columns["diagnosis"] = np.full(int(chosen.sum()), diagnosis, object)
    return Observations.of(columns, ~observations.lines[chosen], {}, observations.ledger)


def _right_way_round(
    observations: Observations, column: str, event: np.ndarray, onset: np.ndarray, findings: Findings
) -> np.ndarray:
    """The flag with 1 for dementia. It is turned round only if its name and its people both say that 1 is the rest."""
    people = Groups(observations[PERSON])
    first = np.unique(people.first_row(observations[TIME] == people.lowest(observations[TIME])))
    flagged = event[first]
    tests = [each for each in observations.measures.values() if each.modality == "cognitive" and each.worse]
    signs = [
        _separation(observations[each.name][first] * (1 if each.worse == "low" else -1), flagged) for each in tests
    ]
    healthier = float(np.mean(signs)) if signs else 0.0
    followed_longer = _separation((onset - observations[TIME])[first], flagged)
    # Those who had dementia from the start have no onset to flag.
    contradicted = np.isin(observations.texts("diagnosis"), DEMENTIA_LABELS)
    contradicted &= people.count(contradicted & (observations[TIME] == people.lowest(observations[TIME]))) == 0

    named_so = bool(_MEANS_NO_EVENT.search(_MEANING_OF_ZERO.sub("", column)))
    if named_so and max(healthier, followed_longer) > _TELLING and healthier > -_TELLING:
        findings.notes.append(f'In "{printable(column)}", 1 is read as no dementia and 0 as dementia.')
        return 1 - event
    if named_so or healthier > _TELLING or (contradicted.any() and np.mean(event[contradicted] == 0) > 0.5):
        sign = "its name says" if named_so else "the scores or diagnoses of its people say"
        fixes = (
            column_fix(column, "codes", {"0": 1, "1": 0}, "If so"),
            column_fix(column, "codes", {"0": 0, "1": 1}, "If 1 is dementia"),
        )
        what = f"{sign} that 1 means no dementia"
        findings.problems.append(Problem(observations.file, what, "", printable(column), skippable=False, fixes=fixes))
    return event


def _separation(values: np.ndarray, flagged: np.ndarray) -> float:
    """How many standard errors higher the flagged people's values rank."""
    known = pd.DataFrame({"rank": values, "flagged": flagged}).dropna()
    if known.nunique().min() < 2:
        return 0
    return known["rank"].rank().corr(known["flagged"]) * np.sqrt(len(known) - 1)
