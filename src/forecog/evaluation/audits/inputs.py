"""Single inputs that predict better than any honest measure could."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from forecog import stats
from forecog.cohort import Measure
from forecog.evaluation.audits.contrasts import Contrast, contrasts
from forecog.evaluation.audits.finding import Finding
from forecog.evaluation.comparisons import CHANCE_LEVEL
from forecog.evaluation.targets import Score, Target
from forecog.stats import Bootstrap
from forecog.tasks import Examples

MOST_LEVELS = 10
LONGEST_FOLLOW_UP = 20
REMEDY = "If it was recorded after the landmark, or derived from the outcome, leave it out with --exclude {name}."


class Limits(NamedTuple):
    """The strengths at which an input is suspicious."""

    catalogued: float
    unknown: float
    unknown_and_best: float
    """For an unknown input that is also `MARGIN` ahead of every catalogued one, a cognitive test among them."""


AUC_LIMITS, CORRELATION_LIMITS, MARGIN = Limits(0.98, 0.95, 0.85), Limits(0.9, 0.8, 0.65), 0.1


class Form(NamedTuple):
    """An input as a number for each landmark."""

    measure: Measure
    text: str
    values: np.ndarray


class Strength(NamedTuple):
    form: Form
    contrast: Contrast
    gain: float
    """Over chance. Negative where low values go with the outcome."""
    error: float

    @property
    def value(self) -> float:
        return self.contrast.chance + abs(self.gain)

    @property
    def catalogued(self) -> bool:
        return self.form.measure.modality != "other"


def audit_inputs(targets: Sequence[Target], bootstrap: Bootstrap) -> Iterator[Finding]:
    """For each target, every suspicious input, or else the strongest."""
    for target in targets:
        examples = target.held_out.examples
        inputs = (measure for measure in examples.question.inputs if measure.name != target.name)
        forms = [form for measure in inputs for form in _forms(examples, measure)]
        by_contrast = [list(_strengths(forms, contrast)) for contrast in contrasts(target)]
        tested = [each for found in by_contrast for each in found]
        limits = CORRELATION_LIMITS if isinstance(target, Score) else AUC_LIMITS
        suspects = [each for found in by_contrast for each in _suspicious(found, limits, len(tested))]
        strongest = {each.form.measure.name: each for each in sorted(suspects, key=lambda each: each.value)}
        yield from (_finding(target, each, bootstrap, flagged=True) for each in reversed(strongest.values()))
        if tested and not suspects:
            yield _finding(target, max(tested, key=lambda each: each.value), bootstrap, flagged=False)


def _forms(examples: Examples, measure: Measure) -> Iterator[Form]:
    """An age at onset or at last contact looks innocent until the present age is taken from it."""
    known = examples.landmarks.known
    values = known[measure.name]
    if measure.kind == "category":
        for level in values.value_counts().index[:MOST_LEVELS]:
            yield Form(measure, "", np.where(values.isna(), np.nan, values.eq(level)))
        return
    yield Form(measure, "", values.to_numpy(dtype=float))
    if measure.modality == "other" and "age" in known:
        ahead = values - known["age"]
        if ahead.count() and 0 <= ahead.median() <= LONGEST_FOLLOW_UP:
            yield Form(measure, " minus age", ahead.to_numpy(dtype=float))


def _strengths(forms: Sequence[Form], contrast: Contrast) -> Iterator[Strength]:
    for form in forms:
        if (tested := contrast.test(form.values)) and np.isfinite(gain := tested.statistic.value - contrast.chance):
            yield Strength(form, contrast, gain, tested.error)


def _suspicious(found: Sequence[Strength], limits: Limits, tests: int) -> Iterator[Strength]:
    unknown = limits.unknown
    if any(each.form.measure.modality == "cognitive" for each in found):
        best = max(each.value - each.error for each in found if each.catalogued)
        unknown = min(unknown, max(limits.unknown_and_best, best + MARGIN))
    for each in found:
        beyond_noise = stats.normal_p(each.gain, each.error) * tests < CHANCE_LEVEL
        if beyond_noise and each.value >= (limits.catalogued if each.catalogued else unknown):
            yield each


def _finding(target: Target, strength: Strength, bootstrap: Bootstrap, *, flagged: bool) -> Finding:
    (measure, form, values), contrast = strength.form, strength.contrast
    tested = contrast.test(values if strength.gain >= 0 else -values)
    assert tested is not None
    figures = bootstrap.estimate(tested.statistic, tested.person).with_interval()
    if isinstance(target, Score):
        metric, size = f"{target.name}_correlation", f"correlation {strength.value:.2f}, beyond the latest value"
    else:
        metric, size = "auc", f"AUC {strength.value:.2f} among people with the same diagnosis"
    name, remedy = f'"{measure.name}"{form}', REMEDY.format(name=measure.name)
    if flagged:
        text = f"The input {name} predicts {contrast.text} suspiciously well ({size}). {remedy}"
    else:
        text = f"No input predicts {target.label} too well. The strongest is {name}, for {contrast.text} ({size})."
    return Finding("input", target.name, measure.name, measure.label, flagged, text, metric, *figures, target.chance)
