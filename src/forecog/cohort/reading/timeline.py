"""From observations to visits: rows timed, put in order, merged where they are one visit, and ended by death."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort.account import INVALID, Action, Tally
from forecog.cohort.arrays import DAYS_A_YEAR, Groups, either, only, pick
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings, Fix
from forecog.cohort.layouts import Layout
from forecog.cohort.maps.table_map import TableMap
from forecog.cohort.observations import (
    DELAY,
    FALLBACK_DIAGNOSIS,
    OUTCOME_ROLES,
    PERSON,
    PLANNED,
    PRECEDENCE,
    STATED_YEARS,
    TIME,
    WAVE,
    Observations,
    stack,
)
from forecog.cohort.reading import clock, losses
from forecog.cohort.reading.combine import Combined
from forecog.cohort.reading.evidence import evidence_of, follow_up, share_outcomes

SAME_VISIT = 0.4 / DAYS_A_YEAR
LONGEST_FOLLOW_UP = 80
_CLINICAL = ("diagnosis", "mci_stage", "cause")
_INBORN = ("sex", "apoe4")
_LAST_TO_COUNT = 100
_NEAR_BASELINE = 0.3
_CONFERENCE = 31 / DAYS_A_YEAR


def into_visits(combined: Combined, table_map: TableMap, findings: Findings) -> tuple[Observations, dict[str, Tally]]:
    """The visits, sorted by person and time with `years` since the first, and the outcomes that went in and out."""
    layout, observations = combined.layout, combined.observations
    numbers, everyone = pd.factorize(observations["participant"], sort=True)
    observations[PERSON] = numbers.astype(float)
    has_outcomes = observations.filled(OUTCOME_ROLES)
    share_outcomes(observations)
    observations = _informative(observations, has_outcomes, findings)
    observations[TIME] = clock.times_of(observations, combined.clock)
    claims = losses.stated_claims(observations)
    seen = np.zeros(len(everyone), bool)
    seen[observations[PERSON][observations.texts("diagnosis") != "dead"].astype(int)] = True

    observations = clock.without_untimed(observations, findings)
    if not layout.has_outliers:
        clock.check_times(observations, combined.clock, findings)
        clock.check_labels(observations, findings)
    clock.add_ages(observations, layout, findings)
    if "origin" in observations:
        observations[DELAY] = either(
            observations.numbers(DELAY), observations["origin"] - observations.numbers("years")
        )
    if has_outcomes.any():
        evidence = evidence_of(observations, combined.event_column, findings)
        claims += losses.evidence_claims(observations, evidence)
        observations = follow_up(observations, evidence, layout, findings)
    if combined.undated:
        observations = stack([observations, _at_first_visits(combined.undated, observations)])

    _split_diagnoses(observations)
    observations = _in_order(observations)
    if layout.is_general:
        _join_late_diagnoses(observations, findings)
    visits = _until_death(_merged(observations, table_map, findings), findings)
    if table_map.carry_forward:
        _carry_diagnoses_forward(visits, findings)
    visits[STATED_YEARS] = either(visits.numbers("years"), visits.numbers(PLANNED))
    visits["years"] = visits[TIME] - Groups(visits[PERSON]).lowest(visits[TIME])
    visits = _within_a_lifetime(visits, findings)
    _fill_constants(visits, findings)

    # While a diagnosis or a time is in question, outcomes are bound to be missing.
    is_settled = all(problem.skippable for problem in findings.problems)
    tallies = {}
    for outcome, tallies[outcome], lost in losses.tally_outcomes(claims, visits, seen):
        if is_settled:
            losses.report_losses(outcome, lost, visits, layout.has_outliers or outcome in table_map.allowed, findings)
    witnesses = [each for each in combined.witnesses if is_settled or each.outcome == "deaths"]
    findings.problems += losses.hear_witnesses(witnesses, visits, table_map.allowed)
    return visits, tallies


def _informative(observations: Observations, has_outcomes: np.ndarray, findings: Findings) -> Observations:
    """Leave out people with nothing to forecast from, rows that hold nothing but an ID, and visits never held."""
    facts = [name for name, measure in observations.measures.items() if measure.modality != "context"]
    is_held = np.ones(len(observations), bool)
    if WAVE in observations:
        own = [name for name in facts if name != "marital_status"]
        is_held = observations.filled([*own, "diagnosis", "years", "date"]) | ~(observations[WAVE] > 0)
        _extend_lone_diagnosis(observations, is_held, findings)
    told = observations.filled([*facts, "diagnosis", FALLBACK_DIAGNOSIS, "baseline_age", "birth_date"]) & is_held
    if told.all():
        return observations
    people = Groups(observations[PERSON])
    told |= has_outcomes & (people.count(told) == 0) & observations.filled(["event"]) & is_held
    kept = told | (observations.filled(["years", "date", PLANNED]) & is_held & (people.count(told) > 0))
    # What a row says of an outcome lives on in the person's other rows.
    is_spent = ~kept & (people.count(kept) > 0) & (has_outcomes | ~is_held)
    return observations.take(~is_spent).without(~kept[~is_spent], "the row has no diagnosis or measure")


def _extend_lone_diagnosis(observations: Observations, is_held: np.ndarray, findings: Findings) -> None:
    """A wide table may have one column of diagnoses, with no visit's label, and no other word of dementia."""
    later = (observations[WAVE] > 0) & is_held
    diagnosed = observations.filled(["diagnosis"])
    has_onset = observations.filled(["event", "onset_date", "onset_age", "onset_years"]).any()
    if later.any() and diagnosed.any() and (observations[WAVE][diagnosed] == 0).all() and not has_onset:
        lone = Groups(observations[PERSON]).first(observations["diagnosis"])
        observations["diagnosis"] = np.where(later, lone, observations["diagnosis"])
        findings.notes.append("Each person has one diagnosis, which is taken to hold at all their visits.")


def _at_first_visits(undated: Observations, observations: Observations) -> Observations:
    """Measurements from a table of people, at each person's first visit or else at the later age that it gives."""
    people = Groups(observations[PERSON])
    firsts = people.first_rows
    rows = pd.Index(observations["participant"][firsts]).get_indexer(undated["participant"])
    undated[PERSON] = pick(observations[PERSON][firsts], rows)
    undated[TIME] = pick(people.lowest(observations[TIME])[firsts], rows)
    if "age" in undated:
        first_age = pick(people.lowest(observations.numbers("age"))[firsts], rows)
        older = undated["age"] - first_age
        is_later = older >= np.where((undated["age"] % 1 == 0) | (first_age % 1 == 0), 1, _NEAR_BASELINE)
        undated[TIME] = undated[TIME] + np.where(is_later, older, 0)
        undated["age"] = only(is_later, undated["age"])
    undated[PRECEDENCE] = np.full(len(undated), float(_LAST_TO_COUNT))
    return undated.without(rows < 0, "the person has no visit")


def _split_diagnoses(observations: Observations) -> None:
    """EMCI is MCI at an early stage, and AD is dementia with a cause."""
    label = observations.texts("diagnosis")
    if FALLBACK_DIAGNOSIS in observations:
        visits = Groups(observations[PERSON], observations[TIME])
        label = np.where(visits.count(~pd.isna(label)) == 0, observations[FALLBACK_DIAGNOSIS], label)
    early, late, alzheimer, other = (label == each for each in ("EMCI", "LMCI", "AD", "non-AD"))
    label = np.where(early | late, "MCI", np.where(alzheimer | other, "dementia", label))
    stage = np.where(early, "early", np.where(late, "late", observations.texts("mci_stage")))
    cause = np.where(
        alzheimer, "alzheimer", either(observations.texts("cause"), np.where(other, "other", np.array(None)))
    )
    observations["diagnosis"] = label
    observations["mci_stage"], observations["cause"] = only(label == "MCI", stage), only(label == "dementia", cause)


def _in_order(observations: Observations) -> Observations:
    precedence, dead = np.nan_to_num(observations.numbers(PRECEDENCE)), observations["diagnosis"] == "dead"
    order = np.lexsort((precedence, dead, observations[TIME], observations[PERSON]))
    return observations if (np.diff(order) == 1).all() else observations.take(order)


def _join_late_diagnoses(observations: Observations, findings: Findings) -> None:
    """A row with only a diagnosis, within a month of tests that have none, is that visit's conference."""
    diagnosed, time = observations.filled(["diagnosis"]), observations[TIME]
    gaps = np.diff(time)
    is_soon = (np.diff(observations[PERSON]) == 0) & (gaps > SAME_VISIT) & (gaps <= _CONFERENCE)
    rows = np.flatnonzero(is_soon & ~diagnosed[:-1] & diagnosed[1:] & (observations["diagnosis"][1:] != "dead")) + 1
    if not len(rows):
        return
    tested = observations.tested()
    visits = Groups(observations[PERSON], time)
    rows = rows[(visits.count(diagnosed) == 0)[rows - 1] & tested[rows - 1] & (visits.count(tested) == 0)[rows]]
    delay = np.full(len(time), np.nan)
    delay[rows] = gaps[rows - 1]
    if len(rows):
        delay = visits.highest(delay)
        observations[TIME] = time - np.nan_to_num(delay)
        if "age" in observations:
            observations["age"] = only(np.isnan(delay), observations["age"])
        observations[DELAY] = np.fmax(observations.numbers(DELAY), delay)
        findings.notes.append("A diagnosis that is dated within a month after a visit's tests belongs to that visit.")


def _merged(observations: Observations, table_map: TableMap, findings: Findings) -> Observations:
    """Rows of one person and time are one visit. They may fill each other's gaps, and must not disagree."""
    dead = observations["diagnosis"] == "dead"
    fresh = np.ones(len(observations), bool)
    gaps, diagnosis = np.diff(observations[TIME]), observations["diagnosis"]
    # An exact onset may follow the first visit by only hours.
    is_onset = (gaps > 1e-6) & (diagnosis[1:] == "dementia") & (diagnosis[:-1] == "nondemented")
    fresh[1:] = (np.diff(observations[PERSON]) != 0) | (gaps > SAME_VISIT) | np.diff(dead) | is_onset
    if fresh.all():
        return observations
    visits, precedence = Groups(np.cumsum(fresh)), np.nan_to_num(observations.numbers(PRECEDENCE))
    merged, disputes = {}, {}
    overlapping = np.zeros(len(observations), bool)
    for name in (*_CLINICAL, *observations.measures):
        values = observations[name]
        known = ~pd.isna(values)
        winner = visits.first_row(known)
        merged[name] = pick(values, winner)
        differs = known & ~(values == merged[name] if values.dtype == object else np.isclose(values, merged[name]))
        is_rival = known & (precedence == precedence[winner])
        if name in CATALOGUE and not CATALOGUE[name].describes_person:
            overlapping |= visits.count(is_rival) > 1
        if differs.any():
            lines = observations.lines[differs & ~is_rival]
            observations.ledger.record(lines, [name], "blanked", "another form of the same visit comes first")
            if (differs & is_rival).any():
                disputes[name] = is_rival & (visits.count(differs & is_rival) > 0)
    merged |= _settled(observations, visits, disputes, merged, table_map.readings, findings)
    if not disputes:
        what = "rows repeat a person and time"
        findings.oddities += observations.problems(overlapping & ~dead, what, "They agree, and are one visit.")

    merged[DELAY] = visits.highest(observations.numbers(DELAY))
    merged |= {
        name: visits.first(observations[name]) for name in ("date", "visit", "years", PLANNED) if name in observations
    }
    merged["mci_stage"] = only(merged["diagnosis"] == "MCI", merged["mci_stage"])
    merged["cause"] = only(merged["diagnosis"] == "dementia", merged["cause"])
    return observations.with_columns(merged).take(fresh)


def _settled(
    observations: Observations,
    visits: Groups,
    disputes: dict[str, np.ndarray],
    merged: dict[str, np.ndarray],
    readings: str,
    findings: Findings,
) -> dict[str, np.ndarray]:
    """Where a visit's rows disagree on a measure, take the value of its readings, or else a gap and a problem."""
    numeric = [name for name in disputes if observations[name].dtype != object]
    if not readings and _are_readings(observations, visits, disputes):
        readings = "mean"
        findings.hints.append(Fix(("readings",), readings))
    settled = {}
    for name in numeric if readings else ():
        values, rows = observations[name], disputes.pop(name)
        last = visits.highest(only(rows, np.arange(len(rows), dtype=float)))
        chosen = {
            "mean": visits.mean(only(rows, values)),
            "last": pick(values, np.nan_to_num(last, nan=-1).astype(int)),
        }
        settled[name] = either(chosen.get(readings, merged[name]), merged[name])
        changed = rows & ((values != settled[name]) | (readings == "mean"))
        action: Action = "converted" if readings == "mean" else "blanked"
        observations.ledger.record(
            observations.lines[changed], [name], action, f"the {readings} of a visit's readings is used"
        )
        findings.notes.append(f"Where a visit has several readings of {name}, the {readings} is used.")
    if disputes:
        disputed = np.any(list(disputes.values()), axis=0)
        what = f"rows for the same person and time disagree on {', '.join(list(disputes)[:6])}"
        remedy = "Keep one row a visit, or correct the times." + _if_widespread(observations, disputed)
        fixes = [Fix(("readings",), each, f"To use the {each} of the readings") for each in ("mean", "first", "last")]
        findings.problems += observations.problems(
            disputed,
            what,
            remedy,
            skippable=not _if_widespread(observations, disputed),
            fixes=fixes * (len(numeric) == len(disputes) and not readings),
        )
    for name, rows in disputes.items():
        observations.ledger.record(observations.lines[rows], [name], "blanked", f"{INVALID}rows of one visit disagree")
        settled[name] = only(visits.count(rows) == 0, merged[name])
    return settled


def _are_readings(observations: Observations, visits: Groups, disputes: dict[str, np.ndarray]) -> bool:
    """Whether a table has a row a reading: most visits repeat the user's own numbers, and nothing else differs."""
    is_own = (name in observations.measures and observations.measures[name].modality == "other" for name in disputes)
    if not disputes or not all(is_own) or any(observations[name].dtype == object for name in disputes):
        return False
    rows = np.any(list(disputes.values()), axis=0)
    repeated, measured = (len(np.unique(visits.index[each])) for each in (rows, observations.filled(disputes)))
    return repeated >= max(measured / 2, 3) and len(list(observations.ledger.places(observations.lines[rows]))) == 1


def _if_widespread(observations: Observations, faulty: np.ndarray) -> str:
    """A fault in many people's rows is no slip. It is what comes of giving different people one ID."""
    people = observations[PERSON]
    if len(np.unique(people[faulty])) <= max(len(np.unique(people)) / 5, 10):
        return ""
    return (
        " If each file numbers its own people, pass --cohorts. "
        'If each site does, name both columns in a map, as in participant = ["site", "id"].'
    )


def _carry_diagnoses_forward(visits: Observations, findings: Findings) -> None:
    people = Groups(visits[PERSON])
    latest = people.carried_forward(only(visits.filled(["diagnosis"]), np.arange(len(visits), dtype=float)))
    source = np.where(visits.tested() & ~np.isnan(latest), latest, np.arange(len(visits))).astype(int)
    for name in _CLINICAL:
        visits[name] = visits[name][source]
    findings.notes.append("A visit with tests and no diagnosis has the diagnosis before it, as the map says.")


def _until_death(visits: Observations, findings: Findings) -> Observations:
    dead = visits["diagnosis"] == "dead"
    if not dead.any():
        return visits
    people = Groups(visits[PERSON])
    death = people.first_row(dead)
    later = (death >= 0) & (np.arange(len(visits)) > death)
    # Cohorts that list every wave go on repeating a person's fixed facts after their death.
    examined = [name for name, measure in visits.measures.items() if not measure.describes_person]
    observed = later & ~dead & visits.filled(["diagnosis", *examined]) if later.any() else later
    what, remedy = "a visit comes after the person's death", "Correct the time of the visit or of the death."
    findings.problems += visits.problems(observed, what, remedy)
    visits.ledger.record(visits.lines[dead], visits.measures, "blanked", "the row is a death")
    visits = visits.with_columns({name: only(~dead, visits[name]) for name in visits.measures})
    spent = (later | (people.count(~later & ~dead) == 0))[~observed]
    return visits.without(observed, f"{INVALID}the visit follows a death").without(
        spent, "the row follows a death, or no visit"
    )


def _within_a_lifetime(visits: Observations, findings: Findings) -> Observations:
    beyond = visits["years"] > LONGEST_FOLLOW_UP
    what = f"a visit comes more than {LONGEST_FOLLOW_UP} years after the person's first"
    remedy = "Check the dates. If the times are months or days, name the column so."
    findings.problems += visits.problems(beyond, what, remedy, skippable=False)
    return visits.without(beyond, f"{INVALID}the visit is a lifetime after the first")


def _fill_constants(visits: Observations, findings: Findings) -> None:
    """Carry fixed facts forward. Only those that a person is born with also go backwards."""
    people, alive = Groups(visits[PERSON]), visits["diagnosis"] != "dead"
    for name in [name for name, measure in visits.measures.items() if measure.constant]:
        values = visits[name]
        filled = people.first(values) if name in _INBORN else people.carried_forward(values)
        changing = (people.count(~pd.isna(values) & (values != filled)) > 0) & alive
        if changing.any():
            advice = _if_widespread(visits, changing)
            what, remedy = (
                f"a person's {name} differs between visits",
                "Correct it, or check that the ID is one person's.",
            )
            findings.problems += visits.problems(changing, what, remedy + advice, skippable=not advice)
            visits.ledger.record(visits.lines[changing], [name], "blanked", f"{INVALID}it differs between visits")
        visits[name] = only(alive & ~changing, filled)


def end_with_vital_status(visits: Observations, layout: Layout, findings: Findings) -> Observations:
    """After a person's last real visit, rows that tell nothing new say only that they were alive.

    The last of these stays, with its time and nothing else, unless a death follows. Where many people have several,
    they may as well be visits that were planned and never held, so none stays.
    """
    people, rows = Groups(visits[PERSON]), np.arange(len(visits), dtype=float)
    dead = visits["diagnosis"] == "dead"
    news = ~pd.isna(visits["diagnosis"]) | (rows == people.lowest(rows))
    for name, measure in visits.measures.items():
        if news.all():
            return visits
        if not measure.describes_person:
            known = ~pd.isna(visits[name])
            if measure.modality == "other":
                # A table may repeat a lasting fact, such as a diploma, on every row.
                varies = people.count(known & (visits[name] != people.first(visits[name]))) > 0
                is_lasting = varies.sum() <= (people.count(known) > 1).sum() / 10
                known &= varies | (not is_lasting) | (people.count(known & (rows == people.lowest(rows))) == 0)
            news |= known
    after = (rows > people.highest(np.where(news & ~dead, rows, np.nan))) & ~dead
    rule = "the row follows the last visit and tells nothing new"
    if not layout.has_outliers and (people.count(after) > 1)[people.first_rows].sum() > max(people.size / 5, 10):
        findings.notes.append("Many people end in several empty rows. These are not taken as signs of life.")
        return visits.without(after, rule)
    if after.any():
        visits.ledger.record(visits.lines[after], visits.measures, "blanked", rule)
        visits = visits.with_columns({name: only(~after, visits[name]) for name in visits.measures})
    return visits.without(after & (rows != people.highest(rows)), rule)
