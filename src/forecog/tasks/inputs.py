"""Which measures a model may use."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from forecog.cohort import CATALOGUE, Measure, input_group
from forecog.errors import InputError
from forecog.tasks.settings import TaskSettings

_RESULT_COLUMNS = ("landmark", "horizon", "model", "repeat", "warnings")


def choose_inputs(
    measures: Mapping[str, Measure],
    settings: TaskSettings,
    *,
    usual: Iterable[Measure],
    barred: Mapping[str, str] | None = None,
) -> tuple[Measure, ...]:
    """The `usual` measures or the user's own, less those excluded and those from the `barred` tests.

    `barred` gives, for each test, the reason that it would give the answer away.
    """
    barred = barred or {}
    chosen = named_measures(measures, settings.inputs, "--inputs") if settings.inputs else {m.name for m in usual}
    chosen -= named_measures(measures, settings.exclude, "--exclude")
    asked_by_name = {name.lower() for name in settings.inputs}
    for name in sorted(chosen):
        for test in (test for test in barred if _comes_from(measures[name], test)):
            if name.lower() in asked_by_name:
                raise InputError(f'--inputs "{name}" cannot be used: {barred[test]}. Leave it out.')
            chosen.discard(name)
    if not chosen:
        raise InputError("No measure is left to forecast from. Check the table's columns, --inputs and --exclude.")
    return tuple(measure for measure in measures.values() if measure.name in chosen)


def predictors(measures: Mapping[str, Measure]) -> list[Measure]:
    """All but context, and the groups of measures that are inputs only if named."""
    return [each for each in measures.values() if input_group(each) == each.modality != "context"]


def as_in_paper(measures: Mapping[str, Measure], paper: Collection[str]) -> list[Measure]:
    """A paper's inputs and the user's own columns, in a cohort like the paper's; in any other, every predictor."""
    if 2 * len(measures.keys() & paper) < len(paper):
        return predictors(measures)
    return [m for m in predictors(measures) if m.name in paper or m.name not in CATALOGUE]


def find_score(measures: Mapping[str, Measure], name: str, setting: str) -> Measure:
    numeric = {measure.name.lower(): measure for measure in measures.values() if measure.kind != "category"}
    if name.lower() not in numeric:
        raise InputError(f'The table has no numeric measure "{name}". Set {setting} to one of: {_listed(numeric)}.')
    if name.lower() in _RESULT_COLUMNS:
        raise InputError(f'{setting}: the results have a column "{name}" of their own. Rename it in the table.')
    return numeric[name.lower()]


def _comes_from(measure: Measure, test: str) -> bool:
    """A user's own column is known only by its name, such as `mmse_z` or `cdr_memory`."""
    return test in measure.tests or f"{measure.name}_".startswith(f"{test}_")


def named_measures(measures: Mapping[str, Measure], names: Iterable[str], option: str) -> set[str]:
    """A name is a measure or a modality. `csf`, which is both, is the modality."""
    groups: dict[str, set[str]] = {}
    for measure in measures.values():
        groups.setdefault(input_group(measure), set()).add(measure.name)
    known = {name.lower(): {name} for name in measures} | groups
    found: set[str] = set()
    for name in names:
        if name.lower() not in known:
            guess = get_close_matches(name.lower(), known, n=1)
            remedy = f'Did you mean "{guess[0]}"?' if guess else f"Choose from: {_listed([*groups, *measures])}."
            raise InputError(f'{option} "{name}": the table has no such measure or modality. {remedy}')
        found |= known[name.lower()]
    return found


def _listed(names: Iterable[str], most: int = 60) -> str:
    return ", ".join(list(names)[:most])
