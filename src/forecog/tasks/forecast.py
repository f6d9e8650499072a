"""The default task: from any visit and the history before it, risks, stages and scores at any horizon."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import pandas as pd

from forecog.cohort import Cohort, Measure
from forecog.errors import InputError
from forecog.tasks.endpoints import DEMENTIA, find_endpoint
from forecog.tasks.examples import Event, Examples
from forecog.tasks.follow_up import follow_up, visit_pairs
from forecog.tasks.inputs import choose_inputs, find_score, predictors
from forecog.tasks.question import Question
from forecog.tasks.selection import MIN_EVENTS, MIN_PEOPLE, Selection, visits_for
from forecog.tasks.settings import TaskSettings
from forecog.tasks.task import Task

MAIN_SCORES = ("mmse", "adas13", "cdr_sb", "ventricles")
STAGES = ("CN", "MCI", "dementia")


def _build(cohort: Cohort, settings: TaskSettings, question: Question | None) -> Examples:
    outcomes = follow_up(cohort, settings)
    selection = Selection(cohort, baseline_only=settings.baseline_only, where=settings.where)
    optional_risk = question is None
    question = _answerable(question, selection) if question else _make_question(cohort, settings, selection, outcomes)
    visits, scores = visits_for(cohort, question), [score.name for score in question.scores]

    assessed = visits[["diagnosis", *scores]].notna().any(axis=1)
    if question.endpoint:
        assessed |= question.endpoint.assessed(cohort.visits)
    selection.require(assessed, "no diagnosis or score")
    later = _later_visits(visits[assessed], scores)
    scored = visits.index.isin(later.loc[later[scores].notna().any(axis=1), "landmark"])
    selection.require((outcomes["time"].notna() & bool(question.endpoint)) | scored, "no later outcome")
    selection.require_enough("forecast")
    alternative = ", or forecast the scores alone with --set forecast.risk=false" if scores and optional_risk else ""
    selection.require_events(outcomes, question, f"Add people or follow-up{alternative}.")
    return selection.examples(cohort, question, outcomes=outcomes, later=later)


def _make_question(cohort: Cohort, settings: TaskSettings, selection: Selection, outcomes: pd.DataFrame) -> Question:
    recorded = set(cohort.visits["diagnosis"].dropna().unique()) - {"dead"}
    measures = dict(cohort.measures)
    if recorded:
        categories = tuple(name for name in ("CN", "nondemented", "MCI", "dementia") if name in recorded)
        measures["diagnosis"] = Measure("diagnosis", "Diagnosis", "cognitive", "category", categories=categories)
    all_past_risk = recorded == {"dementia"} and outcomes["time"].isna().all()
    endpoint = find_endpoint(settings.endpoint)
    endpoint.require_worsening(cohort.measures)
    has_risk = settings.forecast.risk and bool(endpoint.assessed(cohort.visits).any()) and not all_past_risk
    # Where nobody is ever impaired, as in a prevention cohort, the scores are all that there is to learn.
    all_well = endpoint == DEMENTIA and not recorded & {"MCI", "dementia"}
    scores = _scores(cohort, settings, selection, needed=all_well or not has_risk)
    has_risk = has_risk and not (all_well and scores)
    if not (has_risk or scores):
        selection.require_enough("forecast")
        raise InputError(
            "There is nothing to forecast: the table needs diagnoses, or a score measured at two or more visits. "
            "Name one with --set forecast.scores=NAME."
        )
    staged = has_risk and endpoint.is_last_stage and "MCI" in recorded
    return Question(
        "forecast",
        choose_inputs(measures, settings, usual=predictors(measures)),
        endpoint=endpoint if has_risk else None,
        competing=has_risk and selection.people_with(Event.COMPETING, outcomes) >= MIN_EVENTS,
        scores=scores,
        stages=STAGES if staged else (),
    )


def _answerable(question: Question, selection: Selection) -> Question:
    """Another cohort's question, less the scores that this one does not follow, and the risk if it has no diagnoses."""
    scores = tuple(score for score in question.scores if selection.people_followed(score) >= MIN_PEOPLE)
    if question.endpoint and not question.endpoint.assessed(selection.visits).any():
        question = replace(question, endpoint=None, competing=False, stages=())
    return replace(question, scores=scores)


def _scores(cohort: Cohort, settings: TaskSettings, selection: Selection, *, needed: bool) -> tuple[Measure, ...]:
    if settings.forecast.scores is None:
        return _usual_scores(cohort, selection, needed=needed)
    scores = tuple(dict.fromkeys(find_score(cohort.measures, n, "forecast.scores") for n in settings.forecast.scores))
    for score in scores:
        if (people := selection.people_followed(score)) < MIN_PEOPLE:
            raise InputError(
                f'forecast.scores: "{score.name}" is measured after baseline in {people} eligible people, '
                f"and at least {MIN_PEOPLE} are needed. Leave it out."
            )
    return scores


def _usual_scores(cohort: Cohort, selection: Selection, *, needed: bool) -> tuple[Measure, ...]:
    """The main scores that the cohort follows, or else its first cognitive test or composite.

    Failing those, where a score is `needed`, a column of the user's own will do if it is the only one that changes.
    """

    def followed(measures: Iterable[Measure]) -> Iterator[Measure]:
        numeric = (each for each in measures if each.kind != "category")
        return (each for each in numeric if selection.people_followed(each) >= MIN_PEOPLE)

    def changes(measure: Measure) -> bool:
        return bool(cohort.visits.groupby("participant", sort=False)[measure.name].nunique().gt(1).any())

    measures = cohort.measures.values()
    if main := tuple(followed(cohort.measures[name] for name in MAIN_SCORES if name in cohort.measures)):
        return main
    if test := next(followed(each for each in measures if each.score or each.tests), None):
        return (test,)
    own = followed(each for each in measures if needed and each.modality in ("cognitive", "other"))
    changing = tuple(islice(filter(changes, own), 2))
    return (find_score(cohort.measures, changing[0].name, "forecast.scores"),) if len(changing) == 1 else ()


def _later_visits(visits: pd.DataFrame, scores: list[str]) -> pd.DataFrame:
    """Every pair of a visit, by its index, and a later visit of the same person."""
    landmark, target = visit_pairs(visits)
    later = visits[["diagnosis", *scores]].iloc[target].reset_index(drop=True)
    later.insert(0, "time", visits["years"].to_numpy()[target] - visits["origin"].to_numpy()[landmark])
    later.insert(0, "landmark", visits.index.to_numpy()[landmark])
    return later[later["time"] > 0].reset_index(drop=True)


def _aim(question: Question) -> str:
    return question.endpoint.label if question.endpoint else " and ".join(score.label for score in question.scores)


FORECAST = Task(
    "forecast",
    _build,
    _aim,
    own_model="ensemble",
    simple_models=("cox", "carry-forward", "average"),
    baseline_only=False,
)
