"""Columns of the user's own that know what came after their visit.

A final status or a class of trajectory looks like any other input, and makes a model seem far better than it is. So a
column that nothing vouches for stops a run if, given what was known at a visit, it tells more of what followed than
an honest marker could.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import Cohort
from forecog.cohort.findings import Problem, column_fix, printable
from forecog.cohort.roles import SLIPS
from forecog.evaluation.audits.courses import Courses
from forecog.evaluation.audits.leakage import PURITY
from forecog.evaluation.audits.strong_inputs import MOST_LEVELS
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.workers import one_blas_thread

COPY_LIMIT = 0.9
"""The squared partial correlation from which a column counts as a copy of a later fact."""
OUTCOME_LIMIT = 0.6
"""The same for a fixed column and who does badly. An honest marker with an AUC of 0.9 reaches about 0.45."""
_STANDARD_ERRORS = 4.5
_LEVEL = 1e-4
_SPARED, _MANY_DEATHS = 50, 0.1
_FEWEST_FOLLOWED = 30
_MOST_PEOPLE = 20_000
_MOST_ROWS = 5000


def questions_about(cohort: Cohort, audited: Mapping[str, str]) -> list[Problem]:
    """All that a map must answer before every column of `cohort` can be an input. `audited` is its `cohort_leakage`."""
    asked, unknown = {question.column for question in cohort.questions}, unknown_inputs(cohort)
    found = find_hindsight(cohort, unknown, audited) if unknown else []
    return [*cohort.questions, *(question for question in found if question.column not in asked)]


def unknown_inputs(cohort: Cohort) -> list[str]:
    """The user's own measures, other than those that the map names."""
    named = {column.used_as for column in cohort.columns if column.named}
    return [name for name, measure in cohort.measures.items() if measure.modality == "other" and name not in named]


def find_hindsight(cohort: Cohort, unknown: list[str], audited: Mapping[str, str]) -> list[Problem]:
    """A question for each of the `unknown` inputs that tells of later visits, or is fixed and among the `audited`."""
    if cohort.visits["participant"].nunique() < _FEWEST_FOLLOWED:
        return []
    person = pd.factorize(cohort.visits["participant"])[0]
    cohort = replace(cohort, visits=cohort.visits[sampled(person)].reset_index(drop=True))
    fixed = _fixed(cohort.visits, unknown)
    courses = Courses(cohort, [name for name in unknown if name not in fixed])
    features = _features(courses.visits[unknown])
    rows = sampled(courses.person, _MOST_ROWS * (courses.person.max() + 1) // len(courses.person))
    found = dict(_foretelling(features, rows, *courses.at_visits(), COPY_LIMIT))
    found |= dict(_centred(courses.visits[unknown].drop(columns=fixed), courses.person))
    if fixed:
        known, later = courses.at_entry()
        limits = np.where(later.columns.str.startswith("who "), OUTCOME_LIMIT, COPY_LIMIT)
        found |= dict(_foretelling(features[fixed], courses.is_first, known, later, limits))
        found |= dict(_marking_the_dead(features[fixed][courses.is_first], courses.dies[courses.is_first]))
        # The audit's findings end in a remedy of their own.
        words = {name: each.partition(". That is leakage")[0] for name, each in audited.items() if name in fixed}
        found |= {name: each[0].lower() + each[1:] for name, each in words.items()}
    return [_question(cohort, name, what) for name, what in found.items()]


def _question(cohort: Cohort, name: str, what: str) -> Problem:
    use = next((column for column in cohort.columns if column.used_as == name), None)
    # The columns of a wide table, and the tests of a long one, go by the name that they share.
    is_own = use is not None and sum(each.used_as == name and each.file == use.file for each in cohort.columns) == 1
    column = use.column if use and is_own and "[" not in use.column else cohort.measures[name].label
    fixes = (
        column_fix(column, "role", "input", "If it was known at the time"),
        column_fix(column, "role", "ignore", "To leave it out for good"),
    )
    remedy = f"If it was recorded after the visit, leave it out with --exclude {name}."
    return Problem(use.file if use else "The cohort", what, remedy, printable(column), skippable=False, fixes=fixes)


def sampled(person: np.ndarray, most: int = _MOST_PEOPLE) -> np.ndarray:
    """The rows of everyone, or in a biobank of enough people to show a leak."""
    people = person.max() + 1
    return (np.random.default_rng(0).random(people) < most / people)[person]


def _fixed(visits: pd.DataFrame, unknown: list[str]) -> list[str]:
    """Those of these columns that never change within a person."""
    first = visits.groupby("participant", sort=False)[unknown].transform("first")
    changed = (visits[unknown].ne(first) & visits[unknown].notna()).groupby(visits["participant"], sort=False).any()
    return [name for name in unknown if changed[name].mean() <= SLIPS]


def _features(inputs: pd.DataFrame) -> pd.DataFrame:
    """What a model can see of each input, under its name: its gaps, its number, and each of a few levels."""
    features: dict[tuple[str, str], np.ndarray] = {}
    for name, values in inputs.items():
        codes, levels = pd.factorize(values)
        features[str(name), "gap"] = (codes < 0).astype(float)
        if is_number := pd.api.types.is_numeric_dtype(values):
            features[str(name), "value"] = values.to_numpy(float)
        for level in range(len(levels)) if not is_number or 2 < len(levels) <= MOST_LEVELS else ():
            features[str(name), f"level {level}"] = np.where(codes < 0, np.nan, codes == level)
    return pd.DataFrame(features, inputs.index)


def _foretelling(
    features: pd.DataFrame, rows: np.ndarray, known: pd.DataFrame, later: pd.DataFrame, limit: float | np.ndarray
) -> Iterator[tuple[str, str]]:
    """Each input that, beyond what was `known`, explains at least the share `limit` of a `later` fact."""
    design = known[rows].astype(float)
    design = ((design - design.mean()) / design.std()).dropna(axis=1, how="all").fillna(0).assign(one=1).to_numpy()
    ones, others = features[rows].to_numpy(float), later[rows].to_numpy(float)
    with one_blas_thread:
        correlations, people = _correlations(_residuals(ones, design), _residuals(others, design))
        # Columns with different gaps were adjusted on different rows, so a near miss is tried on those that they share.
        for one, other in np.argwhere(correlations**2 > 0.75 * limit):
            pair = np.column_stack([ones[:, one], others[:, other]])
            pair = _residuals(np.where(np.isfinite(pair).all(axis=1, keepdims=True), pair, np.nan), design)
            correlations[one, other] = _correlations(pair[:, :1], pair[:, 1:])[0].item()
    explained = np.minimum(correlations**2, 1 - 1e-9)
    is_sure = explained / (1 - explained) * (people - design.shape[1]) > _STANDARD_ERRORS**2
    explained *= is_sure & (explained >= limit)
    told = pd.DataFrame(explained, features.columns, later.columns).groupby(level=0, sort=False).max()
    for name, shares in told[told.max(axis=1) > 0].iterrows():
        yield str(name), f"beyond what was known at the time, it tells {shares.idxmax()} (R² {shares.max():.2f})"


def _residuals(columns: np.ndarray, design: np.ndarray) -> np.ndarray:
    """What a linear regression on `design` leaves of each column, with NaN for gaps and where nothing is left."""
    left = np.full(columns.shape, np.nan)
    alike: dict[bytes, list[int]] = {}
    for at, known in enumerate(np.isfinite(columns).T):
        alike.setdefault(known.tobytes(), []).append(at)
    for pattern, places in alike.items():
        rows = np.flatnonzero(np.frombuffer(pattern, bool))
        if len(rows) >= _FEWEST_FOLLOWED:
            cells = np.ix_(rows, np.array(places))
            x, y = design[rows], columns[cells]
            y = y - y.mean(axis=0)
            rest = y - x @ np.linalg.solve(x.T @ x + 1e-6 * np.eye(x.shape[1]), x.T @ y)
            left[cells] = np.where(rest.std(axis=0) > 1e-3 * y.std(axis=0) + 1e-9, rest, np.nan)
    return left


def _correlations(ones: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of columns of residuals, their correlation over the rows that have both, and how many do."""
    has_x, has_y = (np.isfinite(each).astype(float) for each in (ones, others))
    x, y = np.nan_to_num(ones), np.nan_to_num(others)
    spreads = ((x**2).T @ has_y) * (has_x.T @ y**2)
    return x.T @ y / np.sqrt(np.where(spreads > 0, spreads, 1)), has_x.T @ has_y


def _centred(changing: pd.DataFrame, person: np.ndarray) -> Iterator[tuple[str, str]]:
    """Each input whose mean is the same for everyone, far more so than chance would make it."""
    people = changing.select_dtypes("number").groupby(person)
    sizes = people.count().where(lambda counts: counts > 1)
    is_centred = people.mean().where(sizes > 1).var() < (people.var() / sizes).mean() / 20
    # A count of the visits has the same mean for everyone who came as often.
    first_varies = people.first().var() > people.var().mean() / 10
    for name in sizes.columns[is_centred & first_varies & (sizes.count() >= _FEWEST_FOLLOWED)]:
        yield name, "it is centred on each person's own mean, which takes in their later visits"


def _marking_the_dead(features: pd.DataFrame, dies: np.ndarray) -> Iterator[tuple[str, str]]:
    """Each input with a gap or a value that almost only the dead have, or that almost none of them have."""
    if min(dies.sum(), (~dies).sum()) < SMALLEST_GROUP:
        return
    for (name, _), values in features.items():
        levels = values.dropna().unique()
        for marked in (values.to_numpy() == level for level in levels if len(levels) <= 2):
            if SMALLEST_GROUP <= marked.sum() < len(marked):
                survivors, elsewhere = 1 - dies[marked].mean(), 1 - dies[~marked].mean()
                if survivors <= min(1 - PURITY, elsewhere / 10) and stats.fisher_exact(marked, dies) < _LEVEL:
                    yield name, "it tells almost exactly who died"
                # Being young also spares people, so this asks for more.
                is_spared = 1 - survivors <= (1 - elsewhere) / _SPARED and 1 - elsewhere > _MANY_DEATHS
                if is_spared and stats.fisher_exact(marked, ~dies) < _LEVEL**2:
                    yield name, "it tells almost exactly who did not die"
