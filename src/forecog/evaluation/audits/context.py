"""What the circumstances of a visit predict with no measure of the person, and the findings that all audits give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.comparisons import CHANCE_LEVEL, REFIT_INFLATION
from forecog.evaluation.definitions import define_metrics
from forecog.evaluation.targets import Classes, Score, Target
from forecog.stats import Bootstrap, Estimate
from forecog.tasks import Examples

CONTEXTS = {
    "phase": "study phase",
    "site": "site",
    "field_strength": "field strength",
    "resolution": "scan resolution",
    "freesurfer_version": "the FreeSurfer version",
    "missing_values": "the pattern of missing values",
}
CONTEXT_REMEDIES = {
    "phase": "Trust the results within each phase.",
    "site": "Check with folds that each leave out a site.",
    "field_strength": "Check with one field strength at a time.",
    "resolution": "Check with --harmonise resolution.",
    "freesurfer_version": "Check with --harmonise freesurfer_version.",
    "missing_values": "Check without the inputs that only some people have.",
}

# With fewer, a fold holds two or three people and chance patterns look sure.
MIN_PEOPLE_TO_AUDIT = 20
MOST_COLUMNS = 100
SHRINKAGE_PEOPLE = 5
MATERIAL_AUC_GAIN = 0.08
MATERIAL_CORRELATION = 0.2


class Finding(NamedTuple):
    audit: str
    target: str
    subject: str
    label: str
    flagged: bool
    finding: str
    metric: str = ""
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    chance: float = np.nan
    accuracy: float = np.nan
    majority: float = np.nan


def context_label(context: str) -> str:
    return CONTEXTS[context][0].upper() + CONTEXTS[context][1:]


def leakage_remedy(name: str) -> str:
    return (
        "That is leakage if it was recorded after the landmark, or derived from the outcome: "
        f"if so, leave it out with --exclude {name}."
    )


def audit_context(targets: Sequence[Target], bootstrap: Bootstrap, left_out: str | None) -> Iterator[Finding]:
    """Test whether the site, the phase, the scanner or the pattern of gaps predicts each target by itself.

    A context is flagged if its gain over chance is significant after Holm's correction, and is large enough to matter.
    """
    if not targets:
        return
    designs = {context: _design(targets[0].held_out.examples, context) for context in CONTEXTS}
    varying = [context for context, design in designs.items() if design.shape[1]]
    audited = [target for target in targets if not target.shortfall and target.people >= MIN_PEOPLE_TO_AUDIT]
    results, p_values = [], []
    for target, context in product(audited, varying):
        ranking = _out_of_fold(designs[context], target)
        estimate = bootstrap.estimate(target.discrimination(ranking), target.person)
        if np.isfinite(estimate.value):
            results.append((target, context, ranking, estimate))
            p_values.append(stats.normal_p(estimate.value - target.chance, estimate.error * REFIT_INFLATION))
    for result, p_value in zip(results, stats.holm(np.array(p_values)), strict=True):
        yield _finding(*result, significant=p_value < CHANCE_LEVEL, left_out=left_out)
    unremarked = (*varying, "resolution", "freesurfer_version")
    yield from (_not_audited(context) for context in CONTEXTS if context not in unremarked)


def _design(examples: Examples, context: str) -> np.ndarray:
    """Landmarks by yes-or-no columns, each of which varies."""
    known = examples.landmarks.known
    columns = []
    if context == "missing_values":
        gaps = known[examples.question.input_names].isna().to_numpy().T
        distinct = {gap.tobytes(): gap for gap in gaps}
        columns = sorted(distinct.values(), key=lambda gap: -gap.var())
    elif context in known and known[context].nunique() > 1:
        level = pd.factorize(known[context])[0]
        commonest_first = np.argsort(-np.bincount(level[level >= 0]), kind="stable")
        columns = [level == one for one in commonest_first[:MOST_COLUMNS]]
    varying = [column for column in columns if column.any() and not column.all()][:MOST_COLUMNS]
    return np.array(varying, dtype=bool).reshape(len(varying), len(known)).T


def _out_of_fold(design: np.ndarray, target: Target) -> np.ndarray:
    """Each row's forecast from a ridge regression of the outcome on `design` that never saw the row's fold.

    The coefficients are (X'X + P)^-1 X'y, where the penalty P spares the intercept. X'X and X'y are summed once in each
    fold, so those of a training set are the totals less the held-out fold's own.
    """
    outcome, fold = target.regression_outcome(), target.held_out.folds[0]
    # A landmark can have several outcomes, such as its later visits, and they share one row of the design.
    outcome_counts = np.bincount(target.landmark, minlength=len(design))
    outcome_sums = np.column_stack([np.bincount(target.landmark, column, len(design)) for column in outcome.T])
    ridge = SHRINKAGE_PEOPLE * len(outcome) / target.people
    penalty = np.diag([1e-9] + [ridge] * design.shape[1])

    masks = [fold == one for one in np.unique(fold)]
    folds = [(held_out, np.insert(design[held_out], 0, True, axis=1).astype(float)) for held_out in masks]
    xtx = np.array([x.T @ (x * outcome_counts[held_out, None]) for held_out, x in folds])
    xty = np.array([x.T @ outcome_sums[held_out] for held_out, x in folds])
    training_xtx = xtx.sum(axis=0) - xtx
    training_xty = xty.sum(axis=0) - xty
    coefficients = np.linalg.solve(training_xtx + penalty, training_xty)

    forecast = np.empty_like(outcome_sums)
    for (held_out, x), fitted_without in zip(folds, coefficients, strict=True):
        forecast[held_out] = x @ fitted_without
    return forecast.round(9)[target.landmark]


def _finding(
    target: Target, context: str, ranking: np.ndarray, estimate: Estimate, *, significant: bool, left_out: str | None
) -> Finding:
    label = context_label(context)
    material = MATERIAL_CORRELATION if isinstance(target, Score) else MATERIAL_AUC_GAIN
    gain = estimate.value - target.chance
    flagged = bool(significant and gain >= material)
    metric = define_metrics(target.held_out.examples.question)[target.chance_metric]
    figures = f"{metric.label} {estimate.value:.2f}, where chance is {target.chance:g}"
    accuracy = majority = np.nan
    if isinstance(target, Classes):
        accuracy = stats.accuracy(target.truth, ranking.argmax(axis=1)).value
        majority = np.bincount(target.truth).max() / len(target.truth)
        figures += f"; accuracy {accuracy:.1%}, where always naming the commonest class gives {majority:.1%}"
    if flagged and context == left_out:
        flagged = False
        text = f"{label} alone predicts {target.label} ({figures}), but each was held out whole, so it is no shortcut."
    elif flagged:
        text = (
            f"{label} alone predicts {target.label} ({figures}). A model may be reading that rather than "
            f"the disease. {CONTEXT_REMEDIES[context]}"
        )
    else:
        amount = "a little" if significant and gain > 0 else "nothing clear"
        text = f"{label} alone says {amount} about {target.label} ({figures})."
    numbers = *estimate.with_interval(), target.chance, accuracy, majority
    return Finding("context", target.name, context, label, flagged, text, target.chance_metric, *numbers)


def _not_audited(context: str) -> Finding:
    label = context_label(context)
    lack = "no input has gaps" if context == "missing_values" else "it is not recorded, or does not vary"
    return Finding("context", "", context, label, False, f"{label} was not audited: {lack}.")
