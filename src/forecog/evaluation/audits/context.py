"""What the circumstances of a visit achieve alone, with no measure of the person."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.audits.finding import CONTEXT_REMEDIES, CONTEXTS, Finding, context_label
from forecog.evaluation.comparisons import CHANCE_LEVEL, REFIT_INFLATION
from forecog.evaluation.definitions import define_metrics
from forecog.evaluation.targets import Classes, Score, Target
from forecog.stats import Bootstrap, Estimate
from forecog.tasks import Examples

# With fewer, a fold holds two or three people and chance patterns look sure.
MIN_PEOPLE_TO_AUDIT = 20
MOST_COLUMNS = 100
SHRINKAGE_PEOPLE = 5
MATERIAL_AUC_GAIN = 0.08
MATERIAL_CORRELATION = 0.2


def audit_context(targets: Sequence[Target], bootstrap: Bootstrap, left_out: str | None) -> Iterator[Finding]:
    """Flagged where the gain over chance is both beyond noise and large enough to matter."""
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
    """Each row's forecast from a ridge regression that never saw its fold."""
    outcome, fold = target.regression_outcome(), target.held_out.folds[0]
    rows = np.bincount(target.landmark, minlength=len(design))
    totals = np.column_stack([np.bincount(target.landmark, column, len(design)) for column in outcome.T])
    penalty = np.diag([1e-9] + [SHRINKAGE_PEOPLE * len(outcome) / target.people] * design.shape[1])

    masks = [fold == one for one in np.unique(fold)]
    parts = [(held, np.insert(design[held], 0, True, axis=1).astype(float)) for held in masks]
    grams = np.array([x.T @ (x * rows[held, None]) for held, x in parts])
    moments = np.array([x.T @ totals[held] for held, x in parts])
    slopes = np.linalg.solve(grams.sum(axis=0) - grams + penalty, moments.sum(axis=0) - moments)

    forecast = np.empty_like(totals)
    for (held, x), fitted_elsewhere in zip(parts, slopes, strict=True):
        forecast[held] = x @ fitted_elsewhere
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
