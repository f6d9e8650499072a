"""The task of SPAN-AED: from baseline, early or late MCI and the time to dementia."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from forecog.cohort import Cohort
from forecog.tasks.endpoints import find_endpoint
from forecog.tasks.examples import Event, Examples
from forecog.tasks.follow_up import follow_up
from forecog.tasks.inputs import as_in_paper, choose_inputs
from forecog.tasks.question import Question
from forecog.tasks.selection import MIN_EVENTS, Selection
from forecog.tasks.settings import TaskSettings
from forecog.tasks.task import Task

STAGES = {"early": "early MCI", "late": "late MCI"}
PAPER_INPUTS = (
    *("age", "sex", "education", "marital_status", "apoe4", "cdr_sb", "mmse", "adas11", "adas13", "faq"),
    *("ravlt_immediate", "ravlt_learning", "ravlt_forgetting", "ravlt_percent_forgetting"),
    *("ventricles", "hippocampus", "whole_brain", "entorhinal", "fusiform", "middle_temporal", "icv"),
    *("fdg", "pib", "av45"),
)
_DEFINES_STAGE = {"logical_memory": "early and late MCI are defined by Logical Memory"}
_SEVERITY = {"CN": 0, "MCI": 1, "nondemented": 1, "dementia": 2}


def _build(cohort: Cohort, settings: TaskSettings, question: Question | None) -> Examples:
    visits = cohort.visits
    population = question.population if question else _population(visits, settings)
    outcomes = follow_up(cohort, settings)
    delay = settings.conversion.delay_years * outcomes["event"].eq(Event.CENSORED)
    for column in ("time", "free_until", "seen_until", "alive_until"):
        outcomes[column] += delay

    selection = Selection(cohort, baseline_only=True, where=settings.where)
    selection.require(visits["diagnosis"].notna(), "no diagnosis at baseline")
    other = "dementia" if len(population) > 1 else f"a diagnosis other than {population[0]}"
    selection.require(visits["diagnosis"].isin(population), f"{other} at baseline")
    selection.require(outcomes["time"].notna(), "no diagnosis after baseline")
    if settings.follows_paper:
        selection.require(~_ever_reverts(visits), "a later return to a milder diagnosis")
    selection.require_enough("conversion")

    question = question or _make_question(cohort, settings, selection, outcomes, population)
    if not _is_staged(selection):
        question = replace(question, classes=())
    selection.require_events(outcomes, question, "Add people or follow-up, or widen --where.")
    return selection.examples(cohort, question, outcomes=outcomes, label=visits["mci_stage"].map(STAGES))


def _population(visits: pd.DataFrame, settings: TaskSettings) -> tuple[str, ...]:
    if population := find_endpoint(settings.endpoint).population:
        return population
    records_mci = visits.drop_duplicates("participant")["diagnosis"].eq("MCI").any()
    return ("MCI",) if records_mci else ("CN", "MCI", "nondemented")


def _ever_reverts(visits: pd.DataFrame) -> pd.Series:
    person, severity = visits["participant"], visits["diagnosis"].map(_SEVERITY)
    return (severity < severity.groupby(person).cummax()).groupby(person).transform("any")


def _is_staged(selection: Selection) -> bool:
    return all(selection.landmarks["mci_stage"].eq(stage).sum() >= MIN_EVENTS for stage in STAGES)


def _make_question(
    cohort: Cohort, settings: TaskSettings, selection: Selection, outcomes: pd.DataFrame, population: tuple[str, ...]
) -> Question:
    find_endpoint(settings.endpoint).require_worsening(cohort.measures)
    staged = _is_staged(selection)
    usual = as_in_paper(cohort.measures, PAPER_INPUTS)
    return Question(
        "conversion",
        choose_inputs(cohort.measures, settings, usual=usual, barred=_DEFINES_STAGE if staged else None),
        population=population,
        endpoint=find_endpoint(settings.endpoint),
        competing=selection.people_with(Event.COMPETING, outcomes) >= MIN_EVENTS,
        classes=tuple(STAGES.values()) if staged else (),
    )


def _aim(question: Question) -> str:
    assert question.endpoint
    label = question.endpoint.label
    return f"conversion from MCI to {label}" if question.population == ("MCI",) else label


CONVERSION = Task(
    "conversion",
    _build,
    _aim,
    own_model="span-aed",
    simple_models=("cox", "logistic", "average"),
    published_rule="anyone who ever returned to a milder diagnosis was left out",
    shows_conversions=True,
)
