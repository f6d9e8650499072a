"""What the circumstances of a visit achieve alone, with no measure of the person."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.audits.finding import Finding
from forecog.evaluation.comparisons import CHANCE_LEVEL, REFITTING
from forecog.evaluation.definitions import define_metrics
from forecog.evaluation.targets import Classes, Score, Target
from forecog.stats import Bootstrap, Estimate
from forecog.tasks import Examples

SUBJECTS = {
    "phase": "study phase",
    "site": "site",
    "field_strength": "field strength",
    "missing_values": "the pattern of missing values",
}
# With fewer, a fold holds two or three people and chance patterns look sure.
FEWEST_PEOPLE = 20
MOST_COLUMNS = 100
SHRINKAGE_PEOPLE = 5
MATERIAL_AUC_GAIN = 0.08
MATERIAL_CORRELATION = 0.2


def audit_context(targets: Sequence[Target], bootstrap: Bootstrap) -> Iterator[Finding]:
    """Flagged where the gain over chance is both beyond noise and large enough to matter."""
    if not targets:
        return
    designs = {subject: _design(targets[0].held_out.examples, subject) for subject in SUBJECTS}
    results = []
    for target in (target for target in targets if not target.shortfall and target.people >= FEWEST_PEOPLE):
        for subject, design in designs.items():
            if design.shape[1]:
                ranking = _out_of_fold(design, target)
                estimate = bootstrap.estimate(target.discrimination(ranking), target.person)
                results += [(target, subject, ranking, estimate)] if np.isfinite(estimate.value) else []
    p_values = [stats.normal_p(found.value - target.chance, found.error * REFITTING) for target, _, _, found in results]
    for result, p_value in zip(results, stats.holm(np.array(p_values)), strict=True):
        yield _finding(*result, significant=p_value < CHANCE_LEVEL)
    for subject in (subject for subject, design in designs.items() if not design.shape[1]):
        lack = "no input has gaps" if subject == "missing_values" else "it is not recorded, or does not vary"
        yield Finding("context", "", subject, _label(subject), False, f"{_label(subject)} was not audited: {lack}.")


def _label(subject: str) -> str:
    return SUBJECTS[subject].capitalize()


def _design(examples: Examples, subject: str) -> np.ndarray:
    """Landmarks by yes-or-no columns, each of which varies."""
    known = examples.landmarks.known
    if subject == "missing_values":
        distinct = {gap.tobytes(): gap for gap in known[examples.question.input_names].isna().to_numpy().T}
        columns = sorted(distinct.values(), key=lambda gap: -gap.var())
    elif subject in known:
        level = pd.factorize(known[subject])[0]
        columns = [level == one for one in np.argsort(-np.bincount(level[level >= 0]), kind="stable")[:MOST_COLUMNS]]
        columns = columns if len(columns) > 1 else []
    else:
        columns = []
    varying = [column for column in columns if column.any() and not column.all()][:MOST_COLUMNS]
    return np.array(varying, dtype=bool).reshape(len(varying), len(known)).T


def _out_of_fold(design: np.ndarray, target: Target) -> np.ndarray:
    """Each row's forecast from a ridge regression that never saw its fold."""
    outcome, landmarks, fold = target.to_learn(), len(design), target.held_out.folds[0]
    rows = np.bincount(target.landmark, minlength=landmarks)
    totals = np.column_stack([np.bincount(target.landmark, column, landmarks) for column in outcome.T])
    parts = [(fold == one, np.insert(design[fold == one], 0, True, axis=1).astype(float)) for one in np.unique(fold)]
    grams = np.array([x.T @ (x * rows[held, None]) for held, x in parts])
    moments = np.array([x.T @ totals[held] for held, x in parts])
    penalty = np.diag([1e-9] + [SHRINKAGE_PEOPLE * len(outcome) / target.people] * design.shape[1])
    forecast = np.empty_like(totals)
    for (held, x), gram, moment in zip(parts, grams, moments, strict=True):
        forecast[held] = x @ np.linalg.solve(grams.sum(axis=0) - gram + penalty, moments.sum(axis=0) - moment)
    return forecast.round(9)[target.landmark]


def _finding(target: Target, subject: str, ranking: np.ndarray, estimate: Estimate, *, significant: bool) -> Finding:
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
    if flagged:
        text = (
            f"{_label(subject)} alone predicts {target.label} ({figures}). A model may be reading that rather than "
            f"the disease. {REMEDIES[subject]}"
        )
    else:
        amount = "a little" if significant and gain > 0 else "nothing clear"
        text = f"{_label(subject)} alone says {amount} about {target.label} ({figures})."
    return Finding(
        "context", target.name, subject, _label(subject), flagged, text,
        target.chance_metric, *estimate.with_interval(), target.chance, accuracy, majority,
    )  # fmt: skip


REMEDIES = {
    "phase": "Trust the results within each phase.",
    "site": "Check with folds that each leave out a site.",
    "field_strength": "Check with one field strength at a time.",
    "missing_values": "Check without the inputs that only some people have.",
}
