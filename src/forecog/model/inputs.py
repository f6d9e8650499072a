"""Whether a table gives a model's inputs as they were given in training. A likely slip is refused, not imputed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog.cohort import CATALOGUE, Cohort, Measure
from forecog.cohort.account import ColumnUse
from forecog.cohort.findings import Fix, column_fix, printable, quoted, some
from forecog.cohort.layouts.layout import IGNORED_BY_MAP, UNREADABLE
from forecog.cohort.resemblance import LIKELY, SURE, keys_of, resemblance, runs_of
from forecog.cohort.roles import map_key
from forecog.cohort.sheets import label_key, name_key
from forecog.cohort.table import measure_name, spelt_out
from forecog.cohort.vocabulary import YES_NO, is_no_answer, understood
from forecog.errors import InputError
from forecog.model.card import Card
from forecog.model.summary import InputSummary

_NAMED = 30
_ENOUGH_TO_COMPARE = 20
# A table that lacks more inputs than this is another study's, and has not merely misspelt them.
_MOST_MISSPELT = 30
_MEANINGLESS = re.compile(r"([a-z]|col(umn)?|var(iable)?|field|item|feature|measure|test|score|value)_?(\d*|[a-z])")


def with_inputs_of(card: Card, cohort: Cohort) -> Cohort:
    """The cohort with its columns and categories named as in training, or an error that names each likely slip.

    Parameters
    ----------
    card
        The card of the model to be applied.
    cohort
        The people to apply it to.

    Returns
    -------
    Cohort
        The same people, in which each input that the table gives has the name and the labels that it had in training.
    """
    cohort = _with_training_labels(card, _with_training_names(card, cohort))
    faults = [*_misnamed(card, cohort), *(fault for each in card.training.inputs if (fault := _miscoded(each, cohort)))]
    if faults:
        raise InputError("\n".join(map(printable, faults)))
    names = card.question.input_names
    if not (cohort.measures.keys() & names or ("diagnosis" in names and cohort.visits["diagnosis"].notna().any())):
        raise InputError(
            f"The table has none of the model's inputs ({', '.join(names[:20])}). "
            "Check the file, or rename its columns with --columns."
        )
    return cohort


def input_notes(card: Card, cohort: Cohort) -> list[str]:
    """Sentences that name the inputs of the model of `card` that `cohort` lacks, and its columns that go unused."""
    absent = [
        name for name in card.question.input_names if name not in cohort.visits or cohort.visits[name].isna().all()
    ]
    ignored = [each.column for each in cohort.columns if each.ignored_because]
    unused = [name for name in _unused(card, cohort) if cohort.measures[name].modality != "context"]
    lists = {"The model's inputs that the table lacks": absent, "Columns that the model does not use": unused + ignored}
    return [
        printable(f"{title}: {some(list(dict.fromkeys(names)), _NAMED)}.") for title, names in lists.items() if names
    ]


def _unused(card: Card, cohort: Cohort) -> list[str]:
    return [name for name in cohort.measures if name not in card.question.measures]


def _with_training_names(card: Card, cohort: Cohort) -> Cohort:
    """An input is also found under its label, or under a column's name that forecog now reads as something else."""
    read_as = {_spelling(each.column): each.used_as for each in cohort.columns if each.used_as in cohort.measures}
    found = {}
    for measure in card.question.inputs:
        names = (read_as.get(_spelling(name)) for name in (measure.label, measure.name, *measure.aliases))
        if measure.name not in {*cohort.measures, *CATALOGUE} and (name := next(filter(None, names), "")):
            found[measure.name] = name
    if not found:
        return cohort
    measures = {name: each for name, each in cohort.measures.items() if name in CATALOGUE or name not in found.values()}
    measures |= {new: replace(cohort.measures[old], name=new) for new, old in found.items()}
    visits = cohort.visits.assign(**{new: cohort.visits[old] for new, old in found.items()})
    return replace(cohort, visits=visits.drop(columns=cohort.measures.keys() - measures.keys()), measures=measures)


def _spelling(column: str) -> str:
    return name_key(spelt_out(column))


def _with_training_labels(card: Card, cohort: Cohort) -> Cohort:
    """`Never` is the `never` of training, and `yes` stays a label though this table has no third answer."""
    columns, measures = {}, dict(cohort.measures)
    for trained in (each for each in card.question.inputs if each.name in measures and each.name not in CATALOGUE):
        name, is_category = trained.name, measures[trained.name].kind == "category"
        if trained.kind == "category":
            labels = {label_key(each): each for each in trained.categories}
            if measures[name].high == 1:
                labels |= {f"{YES_NO[key]}": each for key, each in labels.items() if key in YES_NO}
            renamed = {
                each: labels.get(label_key(str(each)), str(each)) for each in cohort.visits[name].dropna().unique()
            }
            columns[name] = cohort.visits[name].map(renamed).astype("str")
            measures[name] = replace(measures[name], kind="category")
        elif is_category and all(map(is_no_answer, measures[name].categories)):
            # One person's "not done" is too little to tell that the column is one of numbers.
            columns[name], measures[name] = np.nan, trained
    return replace(cohort, visits=cohort.visits.assign(**columns), measures=measures) if columns else cohort


class _Spare(NamedTuple):
    """A column that the model does not use. One that could not be read has no measure and no values."""

    use: ColumnUse
    measure: Measure | None
    values: pd.Series


def _misnamed(card: Card, cohort: Cohort) -> Iterator[str]:
    """For each input that is absent, any unused column that may be it."""
    spare = _spare_columns(card, cohort)
    by_run: dict[str, list[_Spare]] = {}
    for each in spare:
        for run in runs_of(each.use.column):
            by_run.setdefault(run, []).append(each)
    summaries = {each.measure.name: each for each in card.training.inputs}
    lacking = len(card.question.measures.keys() - {*cohort.visits})
    # In another study's table, most inputs are absent and some column's values will resemble one by chance.
    like_training = lacking <= max(len(summaries) / 4, 1)
    for measure in card.question.inputs if spare else ():
        is_present = measure.name in cohort.measures or (
            measure.name == "diagnosis" and cohort.visits["diagnosis"].notna().any()
        )
        namesakes = [each for key in keys_of(measure) for each in by_run.get(key, ())]
        rivals = namesakes if is_present or lacking > _MOST_MISSPELT else spare
        # Of two measures that forecog knows for what they are, neither is the other.
        rivals = [each for each in rivals if not _is_known(each.measure) or not _is_known(measure)]
        if is_present and rivals:
            # Of several tables, only one may have misnamed it.
            given = cohort.visits[measure.name].notna()
            files = {each.file for each in cohort.columns if each.used_as == measure.name}
            strays = (each for each in rivals if each.measure and (each.use.file not in files or not given.any()))
            scores = {each.use: SURE for each in strays if not given[each.values.index].any()}
        else:
            scores = {
                each.use: _likelihood(each, measure, summaries.get(measure.name), like_training) for each in rivals
            }
        if max(scores.values(), default=0) >= LIKELY:
            use = max(scores, key=lambda use: scores[use])
            fixes = (
                Fix(map_key(measure.name), use.column, "If it does"),
                column_fix(use.column, "role", "ignore", "If not"),
            )
            yield (
                f'{use.file}: the model needs {measure.name}, and does not use the column "{use.column}", which may '
                f"hold it. {fixes[0]} {fixes[1]}"
            )


def _spare_columns(card: Card, cohort: Cohort) -> list[_Spare]:
    uses: dict[str, ColumnUse] = {}
    for each in (each for each in cohort.columns if each.used_as in cohort.measures):
        # The columns of a wide table's visits go by the name that they share.
        is_shared = each.used_as in uses and uses[each.used_as].file == each.file
        uses[each.used_as] = replace(each, column=cohort.measures[each.used_as].label) if is_shared else each
    read = (
        _Spare(uses.get(name, ColumnUse("the table", name)), cohort.measures[name], cohort.visits[name].dropna())
        for name in _unused(card, cohort)
    )
    # A column that the model was told to use in training may be one that is left unread by default.
    absent = card.question.measures.keys() - cohort.measures.keys() - CATALOGUE.keys()
    unread = [
        each
        for each in cohort.columns
        if each.ignored_because == UNREADABLE
        or (absent and each.ignored_because not in ("", IGNORED_BY_MAP) and measure_name(each.column) in absent)
    ]
    return [*(each for each in read if len(each.values)), *(_Spare(each, None, pd.Series()) for each in unread)]


def _is_known(measure: Measure | None) -> bool:
    return measure is not None and measure.modality != "other"


def _likelihood(spare: _Spare, measure: Measure, trained: InputSummary | None, like_training: bool) -> float:
    column, values = spare.use.column, spare.values
    by_name = resemblance(column, measure)
    if by_name >= SURE or trained is None or spare.measure is None:
        return by_name
    if _is_known(spare.measure) or not _could_hold(spare, trained):
        return 0
    if by_name >= LIKELY:
        return by_name
    is_alike = _MEANINGLESS.fullmatch(measure_name(column)) or _has_its_labels(trained, values)
    is_alike = is_alike or (like_training and _has_its_distribution(trained, values))
    return LIKELY if is_alike and not _names_another(column) else by_name


def _could_hold(spare: _Spare, trained: InputSummary) -> bool:
    """Whether a column's values could be the input's, in any coding or unit. A diploma is not years of education."""
    measure, values = trained.measure, spare.values
    if spare.measure and spare.measure.kind == "category":
        return measure.kind == "category" and (measure.name != "diagnosis" or _has_its_labels(trained, values))
    if measure.kind == "category":
        return values.nunique() <= _ENOUGH_TO_COMPARE and not (values % 1).any()
    return not (values.isin([0, 1]).all() and (trained.low or 0) > 1)


@lru_cache(maxsize=4096)
def _names_another(column: str) -> bool:
    return any(resemblance(column, measure) > 0.8 for measure in CATALOGUE.values())


def _has_its_labels(trained: InputSummary, values: pd.Series) -> bool:
    if trained.measure.kind != "category" or pd.api.types.is_numeric_dtype(values):
        return False
    labels = values.unique().tolist()
    spellings = {*understood(trained.measure.name, labels), *map(label_key, trained.shares)}
    return all(label_key(label) in spellings for label in labels)


def _has_its_distribution(trained: InputSummary, values: pd.Series) -> bool:
    if not trained.sd or len(values) < _ENOUGH_TO_COMPARE or not pd.api.types.is_numeric_dtype(values):
        return False
    if values.nunique() < 3 or (trained.measure.kind == "whole" and (values % 1).any()):
        return False
    alike = abs(values.mean() - trained.mean) < trained.sd / 2 and 2 / 3 < values.std() / trained.sd < 3 / 2
    return bool(alike and trained.unusual(values).mean() < 0.1)


def _miscoded(trained: InputSummary, cohort: Cohort) -> str:
    """Why the values of an input that is not in the catalogue cannot mean what they did in training, or nothing."""
    name = trained.measure.name
    if name in CATALOGUE or name not in cohort.measures or (values := cohort.visits[name].dropna()).empty:
        return ""
    remedy = "Write them as in training, or give their codes in a --columns map."
    if trained.measure.kind == "category":
        unknown = values[~values.isin(list(trained.shares))]
        recoded = pd.to_numeric(unknown, errors="coerce").notna().all() or len(values) >= _ENOUGH_TO_COMPARE
        if len(unknown) > len(values) / 2 and recoded and not any(map(str.isdecimal, trained.shares)):
            return f"{name} holds {quoted(unknown)}, and in training held {quoted(trained.shares)}. {remedy}"
        return ""
    if not pd.api.types.is_numeric_dtype(values):
        return f"{name} holds {quoted(values)}, and in training held numbers. {remedy}"
    if (trained.measure.low, trained.measure.high) == (0, 1) and not values.between(0, 1).all():
        return f"{name} holds {values[~values.between(0, 1)].iloc[0]:g}, and in training held only 0 to 1. {remedy}"
    if cohort.measures[name].high is None and len(codes := trained.missing_codes(values)):
        column = next((each.column for each in cohort.columns if each.used_as == name), name)
        fix = column_fix(column, "missing_codes", [float(codes[0])], "If it means missing")
        return (
            f"{name} holds {codes[0]:g}, a usual code for a missing value, where training had {trained.low:g} to "
            f"{trained.high:g}. {fix} If it is real, give {name} its low and high there."
        )
    return ""
