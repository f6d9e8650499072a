"""A methods text, written from the run's actual settings."""

from __future__ import annotations

from collections.abc import Iterator

from forecog import __version__
from forecog.report import wording
from forecog.report.content import Content

_DIAGNOSES = {"CN": "who were cognitively normal", "MCI": "with mild cognitive impairment (MCI)"}


def narrative(content: Content) -> list[str]:
    """Its paragraphs."""
    return [" ".join(part(content)) for part in (_people, _outcomes, _inputs, _design, _statistics)]


def _people(content: Content) -> Iterator[str]:
    question, rules, assessment = content.question, content.rules, content.assessment
    people = f"{assessment.people:,} {'simulated ' if content.synthetic else ''}people"
    if len(question.population) == 1:
        people += f" {_DIAGNOSES.get(question.population[0], f'diagnosed as {question.population[0]}')} at baseline"
    elif question.population:
        people += " free of dementia at baseline"
    yield f"We studied {people}, from a table in the {content.layout} layout. Each was followed for some outcome."
    if not content.task.baseline_only:
        yield f"Each of their {assessment.landmarks:,} eligible visits was a landmark, from which we forecast"
        yield "using only that visit and earlier ones."
    else:
        yield "Each forecast used the baseline visit alone."
    if rules.where:
        yield f'We included only those who met the condition "{rules.where}" at the landmark.'
    if "as-published" in (rules.protocol, *content.other_protocols):
        yield f"Under the as-published protocol, {content.task.published_rule}."
        yield "That selects people by their later visits."
        if content.paper and (aside := content.paper.set_aside):
            yield f"Of those who remained, {aside:,} were set aside to choose settings, and are not scored."


def _outcomes(content: Content) -> Iterator[str]:
    question = content.question
    if question.endpoint:
        yield from _endpoint(content)
    if question.horizons:
        months = wording.listed(f"{12 * years:g}" for years in question.horizons)
        window = content.rules.trajectory.window_months
        near = wording.plural(window, "month") if window else "half the gap to the closest other month"
        yield f"We forecast {question.scores[0].label} at months {months}, each from the nearest visit within {near}."
    elif question.scores:
        yield f"We forecast {wording.listed(score.label for score in question.scores)} at each later visit."
    if question.classes:
        at = "the last of those months" if question.horizons else "baseline"
        yield f"The classes at {at} were {wording.listed(question.classes)}; each person was assigned the likeliest."
    if question.stages:
        yield f"We also forecast the diagnosis ({', '.join(question.stages)}) at each later visit."


def _endpoint(content: Content) -> Iterator[str]:
    question, rules, onset = content.question, content.rules, content.assessment.observation
    confirmed = ", unless the next assessment contradicted it" if rules.confirmed else ""
    yield f"The endpoint was {wording.endpoint(content)}, {onset.words}{confirmed}."
    if onset.between_visits:
        yield "A risk is the chance that it has begun by the horizon, whether or not a visit would have found it."
    delay = rules.conversion.delay_years
    yield f"Others were censored {f'{wording.when(delay)} after' if delay else 'at'} their last assessment."
    if question.competing:
        unseen = ", and anyone who died may have reached it unseen" if onset.between_visits else ""
        yield f"{wording.capital(content.endpoint.competing_label)} before the endpoint was a competing event{unseen}."
    else:
        yield "Death was not treated as a competing event, so the risks are as if nobody died first."
    if "onset-midway" in content.other_protocols:
        yield "A sensitivity analysis dated the endpoint midway between two visits."


def _inputs(content: Content) -> Iterator[str]:
    absent = content.assessment.absent_inputs
    present = [measure for measure in content.question.inputs if measure.name not in absent]
    by_modality: dict[str, list[str]] = {}
    for measure in present:
        by_modality.setdefault(measure.modality, []).append(measure.label)
    yield f"The models could draw on {wording.plural(len(present), 'input')}."
    for modality, labels in by_modality.items():
        names = wording.plural(len(labels), "feature") if modality == "radiomics" else wording.listed(labels, most=30)
        yield f"{wording.modality_label(modality)}: {names}."
    if absent and content.external:
        yield f"The frozen model was trained with {len(absent):,} more, which this cohort lacks."
    if content.rules.exclude:
        yield f"We excluded {wording.listed(content.rules.exclude)}."

    if not any(row.missing for row in content.assessment.missingness.itertuples() if row.variable not in absent):
        yield f"Nobody lacked any input of this cohort at {wording.origin(content, first=True)}."
    elif content.task.baseline_only:
        radiomics = ", or for radiomics by the mean" if "radiomics" in by_modality else ""
        yield f"Nobody was left out for a missing input: gaps were filled by chained equations (MICE){radiomics}."
    else:
        yield "Nobody was left out for a missing input: a person's latest earlier value filled a gap, and each model"
        yield "dealt with any that remained."


def _design(content: Content) -> Iterator[str]:
    design, (first, *others) = content.design, content.models
    if external := content.external:
        training = external.card.training
        people = f"{training.people:,} {'simulated ' if training.synthetic else ''}people ({training.layout} layout)"
        updates = (f"{each.people:,} {'simulated ' if each.synthetic else ''}people" for each in external.card.updates)
        updated = "".join(f", recalibrated on {cohort}" for cohort in updates)
        yield f"The {first} model was trained on {people}{updated} and applied here unchanged."
        yield f"We {'checked' if external.overlap_checked else 'did not check'} that none of these people trained it."
        if not others:
            return
        yield f"As a local yardstick, we fitted {wording.listed(others)} in this cohort by {wording.folds(design)}."
    else:
        yield f"We compared {wording.listed(content.models, most=8)} by {wording.folds(design)} (seed {design.seed})."
    if design.leave_out:
        yield f"All the people of one {design.leave_out} were in the same fold."
    else:
        yield "All of a person's visits were in one fold, and folds were balanced by outcome."
    if content.imported:
        yield f"The forecasts of {wording.listed(content.imported)} were made by another program, so we cannot vouch"
        yield "for what it saw. What is said here of fitting and of missing inputs holds only for the other models."
    yield "Imputation, scaling and any early stopping or calibration saw only each fold's training people."
    if added := content.added_value:
        yield f"Each model was also fitted without {added.label}, on the same people and folds."
    if design.harmonise:
        yield f"Imaging measures were harmonised across {design.harmonise} by ComBat, also fitted inside each fold."
    if (tuning := content.tuning) is not None:
        scope = "" if tuning["protocol"].eq(content.rules.protocol).any() else ", under the as-published protocol only,"
        tuned = wording.listed(tuning["model"].unique())
        yield f"Settings of {tuned} were searched{scope} by inner cross-validation, without the people being scored."


def _statistics(content: Content) -> Iterator[str]:
    if content.assessment.method:
        yield content.assessment.method
    yield f"The 95% intervals come from {content.assessment.resamples:,} bootstrap resamples of people, shared by all"
    yield "models so that differences are paired. Adjusted p values use Holm's correction."
    if not content.external:
        yield "They also double the variance, to allow for the training that resampling does not repeat."
    yield "Figures that rest on fewer than ten people were withheld."
    yield f"The analysis used forecog {__version__}."
