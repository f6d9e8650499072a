"""A run stops at an open question about a column, until the user names the column or leaves it out."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import pandas as pd

from forecog.cohort import Cohort
from forecog.cohort.findings import Problem, printable
from forecog.errors import InputError
from forecog.evaluation import find_leakage
from forecog.evaluation.audits.hindsight import find_hindsight, sampled, unknown_inputs
from forecog.study.settings import Study
from forecog.tasks import Examples


def refuse_open_questions(cohort: Cohort, vouched: Collection[str] = ()) -> None:
    """Raise `InputError` if `cohort` may lack follow-up that a column holds, other than the inputs in `vouched`."""
    settled = {column.column for column in cohort.columns if column.used_as in vouched}
    _refuse([question for question in cohort.questions if question.column not in settled])


def refuse_hindsight(cohort: Cohort, examples: Examples, study: Study) -> None:
    """Raise `InputError` for each input of `examples` that seems to hold hindsight, unless the user has named it."""
    named = {name.lower() for name in (*study.rules.inputs, *study.added_value)}
    refuse_open_questions(cohort, named | {name.lower() for name in study.rules.exclude})
    if unknown := [name for name in unknown_inputs(cohort) if name in examples.question.measures and name not in named]:
        firsts = examples.take(~pd.Index(examples.person).duplicated() & sampled(examples.person))
        _refuse(find_hindsight(cohort, unknown, find_leakage(firsts)))


def _refuse(questions: Sequence[Problem]) -> None:
    if questions:
        raise InputError("\n".join(printable(str(question)) for question in questions))
