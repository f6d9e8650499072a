"""Checks on the data for results that would be too good to be true: confounding by context, and leakage."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.evaluation.audits.context import Finding, audit_context
from forecog.evaluation.audits.leakage import audit_leakage
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.targets import Target, find_targets
from forecog.stats import Bootstrap
from forecog.tasks import Examples, TaskSettings, build_examples

FOLDS = 5
MOST_LANDMARKS = 2000


def audit(held_out: HeldOut, bootstrap: Bootstrap, *, seed: int, left_out: str | None = None) -> pd.DataFrame:
    """Every audit's findings on the examples of `held_out`, flagged ones first.

    `left_out` is the column whose groups were held out whole. It can be no shortcut, so it is never flagged.
    """
    examples = held_out.examples
    targets = _targets(examples, held_out.reach, seed)
    findings = [*audit_context(targets, bootstrap, left_out), *audit_leakage(examples, targets, bootstrap)]
    return pd.DataFrame(findings, columns=list(Finding._fields)).sort_values(
        "flagged", ascending=False, kind="stable", ignore_index=True
    )


def find_leakage(examples: Examples) -> dict[str, str]:
    """By input, why it seems to hold the outcome of `examples`, and what to do about it. No model is needed."""
    targets = _targets(examples, examples.follow_up, seed=0)
    findings = audit_leakage(examples, targets, Bootstrap(examples.people, 0, seed=0))
    suspects: dict[str, str] = {}
    for finding in findings:
        if finding.flagged and finding.subject in examples.question.input_names:
            suspects.setdefault(finding.subject, finding.finding)
    return suspects


def cohort_leakage(cohort: Cohort) -> dict[str, str]:
    """`find_leakage` for dementia, from the first values of the columns of `cohort` that forecog does not know."""
    unknown = [name for name, measure in cohort.measures.items() if measure.modality == "other"]
    if not unknown:
        return {}
    # The audit holds an unknown column against the known tests, as it will in a run.
    tests = [name for name, measure in cohort.measures.items() if measure.modality == "cognitive"]
    settings = TaskSettings.model_validate({"inputs": unknown + tests, "forecast": {"scores": ()}})
    try:
        examples = build_examples(cohort, settings)
    except InputError:
        return {}
    found = find_leakage(examples.take(~pd.Index(examples.person).duplicated()))
    return {name: finding for name, finding in found.items() if name in unknown}


def _targets(examples: Examples, follow_up: float, seed: int) -> list[Target]:
    """Audits make their own folds, since the run's may hold out a whole phase or site, or be no folds at all."""
    sample = examples.take(_sample(examples.person, seed))
    return find_targets(HeldOut(sample, {}, sample.assign_folds(FOLDS, seed)[None], follow_up))


def _sample(person: np.ndarray, seed: int) -> np.ndarray:
    """Which landmarks to audit: all of them, or in a large cohort a few of each person's.

    More would cost time and add little power.
    """
    if len(person) <= MOST_LANDMARKS:
        return np.ones(len(person), dtype=bool)
    draws = pd.Series(np.random.default_rng(seed).random(len(person)))
    return (draws.groupby(person).rank() <= max(1, MOST_LANDMARKS // (person.max() + 1))).to_numpy()
