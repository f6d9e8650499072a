"""The task of KTMnet: from baseline, a score at fixed months and the class at the last of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.tasks.examples import Examples
from forecog.tasks.inputs import as_in_paper, choose_inputs, find_score
from forecog.tasks.question import Question
from forecog.tasks.selection import MIN_PEOPLE, Selection, visits_for
from forecog.tasks.settings import TaskSettings, TrajectorySettings
from forecog.tasks.task import Task

CLASSES_WITH_MCI = ("CN", "MCI non-converter", "MCI converter", "dementia")
CLASSES_WITHOUT_MCI = ("stays free of dementia", "converts", "has dementia")
_ECOG = ("memory", "language", "visuospatial", "planning", "organisation", "attention", "total")
PAPER_INPUTS = (
    *("ventricles", "hippocampus", "whole_brain", "entorhinal", "fusiform", "middle_temporal", "icv"),
    *("fdg", "pib", "av45", "abeta", "tau", "ptau", "age", "sex", "education", "apoe4", "faq"),
    *("ravlt_immediate", "ravlt_learning", "ravlt_forgetting", "ravlt_percent_forgetting"),
    *(f"ecog_{who}_{domain}" for who in ("self", "partner") for domain in _ECOG),
)
_TOO_CLOSE = dict.fromkeys(("mmse", "adas", "moca", "cdr"), "KTMnet leaves out MMSE, ADAS, MoCA and CDR")
_ASSAY_LIMITS = {"abeta": (200, 1700), "tau": (80, 1300), "ptau": (8, 120)}


def _build(cohort: Cohort, settings: TaskSettings, question: Question | None) -> Examples:
    if settings.follows_paper:
        cohort = _without_capped_assays(cohort)
    question = question or _make_question(cohort, settings)
    if question.classes == CLASSES_WITH_MCI and not _records_mci(cohort):
        question = replace(question, classes=())  # Only those who reach dementia would have a class.
    visits, score = visits_for(cohort, question), question.scores[0].name
    later = _scores_at_months(visits, score, settings.trajectory)
    label = _classes(visits, question, settings.trajectory)

    selection = Selection(cohort, baseline_only=True, where=settings.where)
    followed = visits.index.isin(later.loc[later["time"] > 0, "landmark"]) | label.notna()
    selection.require(followed, "no target after baseline")
    if settings.follows_paper:
        months_seen = later["landmark"].value_counts().reindex(visits.index)
        selection.require(months_seen.eq(len(question.horizons)) & label.notna(), "a missing visit")
    _require_scores(later[selection.kept[later["landmark"]].to_numpy()], visits, question)
    selection.require_enough("trajectory")
    if label[selection.kept].nunique() < 2:
        question = replace(question, classes=())
    return selection.examples(cohort, question, label=label, later=later)


def class_from(baseline: pd.Series, final: pd.Series, converted: pd.Series, classes: tuple[str, ...]) -> pd.Series:
    """The class of each person, or missing. Anyone free of dementia throughout is classed by the final diagnosis."""
    if not classes:
        return pd.Series(np.nan, baseline.index, dtype="str")
    if classes == CLASSES_WITH_MCI:
        free = {"CN": "CN", "MCI": "MCI non-converter"}
    else:
        free = dict.fromkeys(("CN", "MCI", "nondemented"), CLASSES_WITHOUT_MCI[0])
    label = final.map(free).astype("str").mask(converted, classes[-2]).mask(baseline.eq("dementia"), classes[-1])
    return label.where(baseline.notna() & final.notna())


def _make_question(cohort: Cohort, settings: TaskSettings) -> Question:
    score = find_score(cohort.measures, settings.trajectory.score, "trajectory.score")
    own_test = dict.fromkeys((score.name, *score.tests), "it comes from the test that is being forecast")
    usual = [measure for measure in as_in_paper(cohort.measures, PAPER_INPUTS) if measure.modality != "radiomics"]
    return Question(
        "trajectory",
        choose_inputs(cohort.measures, settings, usual=usual, barred=_TOO_CLOSE | own_test),
        scores=(score,),
        horizons=tuple(month / 12 for month in settings.trajectory.months),
        classes=CLASSES_WITH_MCI if _records_mci(cohort) else CLASSES_WITHOUT_MCI,
    )


def _records_mci(cohort: Cohort) -> bool:
    return bool(cohort.visits["diagnosis"].eq("MCI").any())


def _without_capped_assays(cohort: Cohort) -> Cohort:
    visits = cohort.visits
    inside = {
        name: visits[name].where(visits[name].between(*limits, inclusive="neither"))
        for name, limits in _ASSAY_LIMITS.items()
        if name in visits
    }
    return replace(cohort, visits=visits.assign(**inside))


def _nearest_visits(
    visits: pd.DataFrame, usable: pd.Series, month: float, settings: TrajectorySettings
) -> pd.DataFrame:
    """Each person's usable visit nearest to `month` and within its window, indexed by their baseline row."""
    baseline = visits.index.to_series().groupby(visits["participant"]).transform("first")
    elapsed = 12 * (visits["years"] - visits["origin"].to_numpy()[baseline])
    if month == 0:
        candidates = usable & baseline.eq(visits.index)
    else:
        gap = min(abs(month - other) for other in (0, *settings.months) if other != month)
        candidates = usable & (elapsed > 0) & ((elapsed - month).abs() <= (settings.window_months or gap / 2))
    nearest = (elapsed[candidates] - month).abs().groupby(baseline[candidates]).idxmin()
    return visits.loc[nearest].set_axis(nearest.index)


def _scores_at_months(visits: pd.DataFrame, score: str, settings: TrajectorySettings) -> pd.DataFrame:
    found = (
        _nearest_visits(visits, visits[score].notna(), month, settings)[["diagnosis", score]].assign(time=month / 12)
        for month in settings.months
    )
    later = pd.concat(found).rename_axis("landmark").reset_index()
    return later.sort_values(["landmark", "time"], ignore_index=True)[["landmark", "time", "diagnosis", score]]


def _classes(visits: pd.DataFrame, question: Question, settings: TrajectorySettings) -> pd.Series:
    """A class only for those diagnosed at the last month: knowing converters sooner than the rest would bias it."""
    diagnosis = visits["diagnosis"]
    marked = visits.assign(converted=diagnosis.eq("dementia").groupby(visits["participant"]).cummax())
    final = _nearest_visits(marked, diagnosis.notna() & diagnosis.ne("dead"), settings.months[-1], settings)
    final = final.reindex(visits.index)
    return class_from(diagnosis, final["diagnosis"], final["converted"].eq(True), question.classes)


def _require_scores(later: pd.DataFrame, visits: pd.DataFrame, question: Question) -> None:
    counts = later["time"].value_counts().reindex(question.horizons, fill_value=0)
    if counts.min() >= MIN_PEOPLE:
        return
    name = question.scores[0].name
    seen = visits[visits[name].notna()]
    by_turn = seen["years"].groupby(seen.groupby("participant").cumcount()).agg(["median", "size"])
    usual = np.unique(np.round(12 * by_turn.loc[by_turn["size"] >= 2 * MIN_PEOPLE, "median"]))[:4]
    suggestion = f"Try --set trajectory.months={','.join(f'{month:g}' for month in usual)}, which suits these visits."
    raise InputError(
        f"The trajectory task needs {name} from at least {MIN_PEOPLE} people at each month, and has "
        f"{', '.join(f'{count} at month {12 * years:g}' for years, count in counts.items())}. "
        f"{suggestion if len(usual) > 1 else 'Add people or follow-up.'}"
    )


def _aim(question: Question) -> str:
    return f"{question.scores[0].label} over {12 * question.horizons[-1]:g} months"


TRAJECTORY = Task(
    "trajectory",
    _build,
    _aim,
    own_model="ktmnet",
    simple_models=("carry-forward", "average"),
    paper_models=("elastic-net", "svr", "svm", "random-forest"),
    folds=10,
    has_endpoint=False,
    published_rule="anyone who missed a visit was left out, and CSF values at an assay's limits were blanked",
    class_caveat=(
        "A converter reached dementia after baseline, and anyone still free of it takes their last diagnosis. So "
        "the diagnosis at baseline gives away most classes, and carry-forward shows what that alone achieves. The "
        "forecast lies in finding the converters, so look at their recall."
    ),
)
