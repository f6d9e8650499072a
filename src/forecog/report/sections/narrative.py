"""A methods text, written from the run's actual settings."""

from __future__ import annotations

from collections.abc import Iterator

from forecog import __version__
from forecog.report import wording
from forecog.report.content import Content

_DIAGNOSES = {"CN": "who were cognitively normal", "MCI": "with mild cognitive impairment (MCI)"}
_PUBLISHED_RULES = {
    "conversion": "anyone who ever returned to a milder diagnosis was left out",
    "trajectory": "anyone who missed a visit was left out, and CSF values at an assay's limits were blanked",
}


def narrative(content: Content) -> list[str]:
    """Its paragraphs."""
    return [" ".join(part(content)) for part in (_people, _outcomes, _inputs, _design, _statistics)]


def _people(content: Content) -> Iterator[str]:
    question, rules, assessment = content.question, content.rules, content.assessment
    people = f"{assessment.people:,} {'simulated ' if content.synthetic and not content.external else ''}people"
    if len(question.population) == 1:
        people += f" {_DIAGNOSES.get(question.population[0], f'diagnosed as {question.population[0]}')} at baseline"
    elif question.population:
        people += " free of dementia at baseline"
    yield f"We studied {people}, from a table in the {content.layout} layout, who had an outcome at a later visit."
    if question.task == "forecast":
        yield f"Each of their {assessment.starts:,} eligible visits was a start, from which we forecast using that visit and earlier ones."
    else:
        yield "Each forecast used the baseline visit alone."
    if rules.where:
        yield f'A start had to meet the condition "{rules.where}".'
    if rules.protocol == "as-published" and question.task in _PUBLISHED_RULES:
        yield f"As in the original paper, {_PUBLISHED_RULES[question.task]}. This selects people by their later visits."


def _outcomes(content: Content) -> Iterator[str]:
    question, rules = content.question, content.rules
    if question.endpoint:
        confirmed = ", once the next diagnosis agreed" if rules.confirmed else ""
        dated = (
            "at the visit that found it" if rules.onset == "visit" else "midway between that visit and the one before"
        )
        yield f"The endpoint was {wording.endpoint(content)}{confirmed}, dated {dated}."
        delay = rules.conversion.delay_years if question.task == "conversion" else 0
        yield f"Others were censored {f'{wording.when(delay)} after' if delay else 'at'} their last diagnosis."
        if question.competing:
            yield f"{wording.capital(question.competing_label)} before the endpoint was a competing event."
        else:
            yield "Too few deaths were recorded, if any, to treat death as a competing event."
    if question.horizons:
        months = wording.listed(f"{12 * years:g}" for years in question.horizons)
        window = rules.trajectory.window_months
        near = (
            f"within {wording.plural(window, 'month')}" if window else "within half the gap to the closest other month"
        )
        yield f"We forecast {question.scores[0].label} at months {months}, each from the nearest visit {near}."
    elif question.scores:
        yield f"We forecast {wording.listed(score.label for score in question.scores)} at each later visit."
    if question.classes:
        at = " at the last of those months" if question.horizons else " at baseline"
        yield f"The classes{at} were {wording.listed(question.classes)}, and each person was assigned the likeliest."
    if question.stages:
        yield f"We also forecast the diagnosis ({', '.join(question.stages)}) at each later visit."


def _inputs(content: Content) -> Iterator[str]:
    by_modality: dict[str, list[str]] = {}
    for measure in content.question.inputs:
        by_modality.setdefault(measure.modality, []).append(measure.label)
    parts = (
        f"{wording.modality_label(modality)}: {wording.plural(len(labels), 'feature') if modality == 'radiomics' else wording.listed(labels, most=30)}."
        for modality, labels in by_modality.items()
    )
    yield f"The models could draw on {wording.plural(len(content.question.inputs), 'input')}."
    yield from parts
    if content.rules.exclude:
        yield f"We excluded {wording.listed(content.rules.exclude)}."
    yield "Nobody was left out for a missing input."
    if content.question.task == "forecast":
        yield "The latest earlier value stood in for a gap, and each model handled any that remained from its training people alone."
    else:
        yield "Gaps were filled by chained equations (MICE), or for radiomics by the mean, and inputs were then scaled."


def _design(content: Content) -> Iterator[str]:
    design, models = content.design, list(content.models)
    folds = f"{design.folds}-fold cross-validation" + (
        f", repeated {design.repeats} times" if design.repeats > 1 else ""
    )
    if external := content.external:
        training = external.card.training
        yield (
            f"The model {models[0]} was trained on {training.people:,} {'simulated ' if training.synthetic else ''}people "
            f"({training.layout} layout) and applied here unchanged. We {'checked' if external.overlap_checked else 'did not check'} "
            "that nobody was in both cohorts."
        )
        yield f"Its comparators ({wording.listed(models[1:])}) were fitted in this cohort by {folds}, which favours them."
    else:
        yield f"We compared {wording.listed(models, most=8)} by {folds} (seed {design.seed})."
    if design.leave_out:
        yield f"All the people of one {design.leave_out} were in the same fold."
    else:
        yield "All of a person's visits were in one fold, and folds were balanced by outcome."
    yield "Imputation, scaling and any early stopping or calibration saw only each fold's training people."
    if design.harmonise:
        yield f"Imaging measures were harmonised across {design.harmonise} by ComBat, also fitted inside each fold."
    if content.tuning is not None:
        yield f"Settings of {wording.listed(content.tuning['model'].unique())} were searched by inner cross-validation, without the people being scored."


def _statistics(content: Content) -> Iterator[str]:
    if content.question.endpoint:
        yield (
            "Uno's C, the time-dependent AUC and the Brier score were weighted by the inverse probability of censoring. "
            "Concordance and AUC compared people within the same fold."
        )
    yield (
        f"The 95% intervals come from {content.assessment.resamples:,} bootstrap resamples of people, shared by all models so "
        "that differences are paired. They do not include the variation from training on other people."
    )
    yield (
        "Adjusted p values double the variance of cross-validated differences to allow for that refitting, and use Holm's "
        "correction. Figures that rest on fewer than ten people were withheld."
    )
    yield f"The analysis used forecog {__version__}."
