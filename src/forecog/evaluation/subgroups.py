"""Results for the kinds of people whom a model might serve less well, and which of them it clearly does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import pairwise
from math import floor, log10
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from forecog.cohort import CATALOGUE
from forecog.errors import InputError
from forecog.evaluation.privacy import OTHER, SMALLEST_GROUP, is_yes_no, merge_rare, shown_together
from forecog.evaluation.targets import Target
from forecog.stats import Bootstrap, Estimate, holm, normal_p
from forecog.tasks import Examples, Landmarks

VARIABLES = ("sex", "age", "education", "apoe4", "race", "ethnicity", "phase", "diagnosis")
"""The columns that every run is divided by, where the cohort has them."""
HISTORY = "years_of_history"
"""Not a column: the time from a person's first visit to the landmark."""

NEGLIGIBLE_ERROR, CALIBRATION_TOLERANCE = 0.1, 0.2
"""As distances from 1, of observed/expected or the calibration slope: too small to matter, and the most allowed."""
POOR_RANKING, RANKING_GAP = 0.7, 0.1
"""A group is poorly ranked if its C is below the first, and lower than that of the other groups by the second."""
FLAG_LEVEL = 0.02
"""Below the 1 in 20 that is promised, since the tests are only approximate in groups with few events."""
MOST_GROUPS = 100

_MOST_LEVELS_OF_A_MEASURE, _MOST_CODES = 5, 20
_LEAST_RATIO = 0.01
_BANDS = {
    "age": {"under 70": -np.inf, "70 to 79": 70, "80 or over": 80},
    "education": {"up to 12 years": -np.inf, "13 to 16 years": 13, "17 years or more": 17},
    "apoe4": {"non-carrier": -np.inf, "carrier": 1},
    HISTORY: {"none": -np.inf, "under 3 years": 1e-6, "3 years or more": 3},
}
_MILDEST_FIRST = ("CN", "nondemented", "MCI", "dementia")
_TESTED = ("observed_expected", "calibration_slope", "c_index")
_GROUP_COLUMNS = ["target", "variable", "label", "group", "subgroup", "people", "withheld"]
_TEST_COLUMNS = ["subgroup", "metric", "value", "low", "high", "others", "p_value"]

Groups = dict[str, np.ndarray]
"""A mask over landmarks for each group, by its name."""

_splits: WeakKeyDictionary[Landmarks, dict[str, Groups]] = WeakKeyDictionary()


class Subgroups(NamedTuple):
    """`Assessment.subgroups`, their rows of `Assessment.metrics`, and `Assessment.subgroup_tests`."""

    groups: pd.DataFrame
    metrics: list[tuple]
    tests: pd.DataFrame


def assess_subgroups(
    targets: Sequence[Target],
    models: Sequence[str],
    variables: Sequence[str],
    bootstrap: Bootstrap,
    *,
    untested: str | None = None,
) -> Subgroups:
    """Score the `models` in each group of each of the `variables`, and test the first one's risks for differences.

    The variable `untested` is one whose groups were held out whole, which `assess_cohorts` tests instead.
    """
    groups: list[tuple] = []
    metrics: list[tuple] = []
    tests: list[tuple] = []
    for variable in variables:
        for target in targets:
            masks = split(target.held_out.examples, variable)
            parts = {f"{variable}={group}": target.of_landmarks(members) for group, members in masks.items()}
            sizes = shown_together([part.people for part in parts.values()])
            label = variable_label(variable)
            for group, (subgroup, part), people in zip(masks, parts.items(), sizes, strict=True):
                if part.people:
                    groups.append((target.name, variable, label, group, subgroup, people, part.shortfall))

            for model in (model for model in models if model in target.models):
                scored = {subgroup: score_part(part, model, bootstrap) for subgroup, part in parts.items()}
                for subgroup, estimates in scored.items():
                    metrics += [
                        (model, name, *each.with_interval(), subgroup, np.nan) for name, each in estimates.items()
                    ]
                if model == models[0] and variable != untested:
                    tests += _against_other_groups(scored)
    return Subgroups(pd.DataFrame(groups, columns=_GROUP_COLUMNS), metrics, _flag(tests))


def score_part(part: Target, model: str, bootstrap: Bootstrap) -> dict[str, Estimate]:
    """The few metrics that are given for a subgroup or a cohort. It has none if it is too small."""
    if part.shortfall or (part := part.forecast_by(model)).shortfall:
        return {}
    return {name: bootstrap.estimate(each, part.person) for name, each in part.subgroup_metrics(model).items()}


def _against_other_groups(scored: Mapping[str, Mapping[str, Estimate]]) -> Iterator[tuple]:
    """Test each group of one variable against the mean of its other groups, weighted by their precision.

    The others are not pooled and scored as one, since mixing groups would itself raise C and bend the slope.
    """
    for metric in _TESTED:
        found = {subgroup: estimates[metric] for subgroup, estimates in scored.items() if metric in estimates}
        found = {subgroup: each for subgroup, each in found.items() if np.isfinite(each.value) and each.error > 0}
        for subgroup, own in found.items():
            others = [each for name, each in found.items() if name != subgroup]
            if not others:
                continue
            weights = [each.error**-2 for each in others]
            rest = Estimate(
                np.average([each.value for each in others], weights=weights),
                np.average([each.draws for each in others], weights=weights, axis=0),
            )
            # A low ratio has a small error, so on its own scale it would look surer than it is.
            gap = _log(own) - _log(rest) if metric == "observed_expected" else own - rest
            yield subgroup, metric, *own.with_interval(), rest.value, normal_p(gap.value, gap.error)


def _log(ratio: Estimate) -> Estimate:
    return Estimate(np.log(max(ratio.value, _LEAST_RATIO)), np.log(np.maximum(ratio.draws, _LEAST_RATIO)))


def is_far_from_one(value: Any, low: Any, high: Any) -> Any:
    """Whether a figure that should be 1 is beyond the tolerance, with no negligible error in its interval."""
    clearly = (low > 1 + NEGLIGIBLE_ERROR) | (high < 1 - NEGLIGIBLE_ERROR)
    return clearly & (abs(value - 1) > CALIBRATION_TOLERANCE)


def _flag(tests: Sequence[tuple]) -> pd.DataFrame:
    """A figure is flagged if it differs from the other groups' beyond chance, and is poor in itself."""
    table = pd.DataFrame(tests, columns=_TEST_COLUMNS).astype(dict.fromkeys(_TEST_COLUMNS[2:], float))
    table["p_adjusted"] = holm(table["p_value"].to_numpy())

    miscalibrated = is_far_from_one(table["value"], table["low"], table["high"])
    poorly_ranked = (table["value"] < POOR_RANKING) & (table["others"] - table["value"] >= RANKING_GAP)
    poor = poorly_ranked.where(table["metric"] == "c_index", miscalibrated)
    return table.assign(flagged=poor & (table["p_adjusted"] < FLAG_LEVEL))


def subgroup_variables(examples: Examples, asked: Sequence[str]) -> list[str]:
    """The columns that the user `asked` for, and then the usual ones.

    Raises
    ------
    InputError
        If a column is not in the table, or does not divide the people into groups that can be shown.
    """
    named = [_find_column(examples, name) for name in asked]
    return list(dict.fromkeys([*named, *VARIABLES, HISTORY]))


def _find_column(examples: Examples, name: str) -> str:
    known = examples.landmarks.known
    columns = {column.lower(): column for column in known.select_dtypes(exclude="datetime")}
    columns = {key: column for key, column in columns.items() if column not in ("participant", "origin")}
    aliases = {alias.lower(): each.name for each in CATALOGUE.values() if each.name in known for alias in each.aliases}
    column = (aliases | columns).get(name.strip().lower().replace(" ", "_"))
    if column is None:
        guesses = get_close_matches(name.lower(), columns, n=1)
        remedy = f'Did you mean "{guesses[0]}"?' if guesses else f"Choose from: {', '.join(list(columns)[:60])}."
        raise InputError(f'--subgroups "{name}": no such column was read from the table. {remedy}')

    groups = len(split(examples, column))
    if groups < 2:
        raise InputError(
            f'--subgroups "{name}": its values do not divide the eligible people into groups of {SMALLEST_GROUP} or '
            "more. Join its values into fewer groups, or leave it out."
        )
    if groups > MOST_GROUPS:
        raise InputError(f'--subgroups "{name}" has {groups:,} groups. Join them into at most {MOST_GROUPS}.')
    return column


def variable_label(variable: str) -> str:
    return CATALOGUE[variable].label if variable in CATALOGUE else variable.replace("_", " ").capitalize()


def split(examples: Examples, variable: str) -> Groups:
    """The landmarks by their group of `variable`, as it was known then. Empty if everyone is in one group."""
    by_variable = _splits.setdefault(examples.landmarks, {})
    if variable not in by_variable:
        masks = {name: mask for name, mask in _groups(examples, variable).items() if mask.any()}
        by_variable[variable] = masks if len(masks) > 1 else {}
    return by_variable[variable]


def _groups(examples: Examples, variable: str) -> Groups:
    values = examples.landmarks.known.get("years" if variable == HISTORY else variable)
    if values is None:
        return {}
    if variable in _BANDS:
        return _in_bands(values, _BANDS[variable])
    # A known measure is a quantity, but a user's own numbers may be codes, such as those of clinics.
    most_levels = _MOST_LEVELS_OF_A_MEASURE if variable in CATALOGUE else _MOST_CODES
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > most_levels:
        return _in_bands(values, _thirds(values))
    return by_level(values, examples.person)


def by_level(values: pd.Series, person: np.ndarray) -> Groups:
    """A group for each distinct value, in order. Values that too few people have share the group `OTHER`."""
    if not pd.api.types.is_numeric_dtype(values):
        values = values.astype("str")
        order = in_order(values)
    else:
        levels = {0: "no", 1: "yes"} if is_yes_no(values) else {x: f"{x:.15g}" for x in np.unique(values.dropna())}
        values, order = values.map(levels).astype("str"), list(levels.values())
    codes, names = pd.factorize(merge_rare(values, person))
    return {name: codes == names.get_loc(name) for name in dict.fromkeys([*order, OTHER]) if name in names}


def _in_bands(values: pd.Series, lower_edges: Mapping[str, float]) -> Groups:
    band = np.digitize(values, [*lower_edges.values(), np.inf]) - 1
    return {name: band == place for place, name in enumerate(lower_edges)}


def _thirds(values: pd.Series) -> dict[str, float]:
    """Bands that hold about a third each. Their edges are rounded, so that they are nobody's own value."""
    low, high = values.quantile([1 / 3, 2 / 3])
    decimals = 1 - floor(log10(3 * (high - low or values.std())))
    edges = sorted({round(low, decimals), round(high, decimals)})
    if edges == [values.min()]:
        edges = [round(edges[0] + 10.0**-decimals, decimals)]
    middle = {f"{start:z.15g} to under {end:z.15g}": start for start, end in pairwise(edges)}
    return {f"under {edges[0]:z.15g}": -np.inf, **middle, f"{edges[-1]:z.15g} or more": edges[-1]}


def in_order(labels: pd.Series) -> list[str]:
    """The distinct labels: diagnoses by severity, the rest by name, and `OTHER` last."""
    present = sorted(labels.dropna().unique())
    known = [name for name in _MILDEST_FIRST if name in present]
    return known + sorted((name for name in present if name not in known), key=lambda name: name == OTHER)


def stage_groups(examples: Examples) -> Groups:
    """The landmarks by class where the task has classes, and otherwise by diagnosis."""
    if classes := examples.question.classes:
        return {name: examples.label == position for position, name in enumerate(classes)}
    return split(examples, "diagnosis") or {"all": np.ones(len(examples), dtype=bool)}
