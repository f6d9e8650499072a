"""Table 1, and the table of missing values. Both take one landmark a person, and groups as masks over them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import CATALOGUE, Measure
from forecog.evaluation.privacy import SMALLEST_GROUP, behind_the_mean, is_yes_no, merge_rare, shown_together
from forecog.evaluation.subgroups import in_order
from forecog.tasks import Examples

Groups = Mapping[str, np.ndarray]

_ALWAYS_FIRST = ("age", "sex", "education", "apoe4", "race", "ethnicity")
_CONTEXT = ("phase", "field_strength")


class _Cell(NamedTuple):
    level: str
    group: str
    people: float
    mean: float = np.nan
    sd: float = np.nan
    share: float = np.nan
    p_value: float = np.nan


def characteristics(first: Examples, groups: Groups) -> pd.DataFrame:
    """The `all` column is always of everyone, so a small group's figure is withheld with another's beside it."""
    everyone = _with_all(first, groups)
    records: list[tuple] = [
        ("people", "People", "", "", *_Cell("", group, members.sum(), share=members.mean()), 0)
        for group, members in everyone.items()
    ]
    for measure, values in _described(first):
        levels = _as_levels(measure, values, first.person)
        cells = _means(values.to_numpy(dtype=float), groups) if levels is None else _counts(levels, groups)
        absent = values.isna().to_numpy()
        missing = {group: (absent & members).sum() for group, members in everyone.items()}
        records += [
            (measure.name, measure.label, measure.modality, measure.unit, *cell, missing[cell.group]) for cell in cells
        ]
    return pd.DataFrame(records, columns=["variable", "label", "modality", "unit", *_Cell._fields, "missing"])


def missingness(first: Examples, groups: Groups) -> pd.DataFrame:
    """A row for each input, except that the radiomic features, which come from one scan, share one."""
    known, inputs = first.landmarks.known, first.question.inputs
    gaps = [(measure, known[measure.name].isna()) for measure in inputs if measure.modality != "radiomics"]
    if radiomics := [measure.name for measure in inputs if measure.modality == "radiomics"]:
        gaps.append((Measure("radiomics", "Radiomic features", "radiomics"), known[radiomics].isna().all(axis=1)))

    records = []
    for measure, gap in gaps:
        sides = np.array([gap, ~gap])
        p_value = stats.chi_squared(_crosstab(sides, groups)) if groups else np.nan
        for group, members in _with_all(first, groups).items():
            missing = (sides[0] & members).sum()
            share = missing / members.sum()
            records.append((measure.name, measure.label, measure.modality, group, missing, share, p_value))
    return pd.DataFrame(records, columns=["variable", "label", "modality", "group", "missing", "share", "p_value"])


def _with_all(first: Examples, groups: Groups) -> Groups:
    return {"all": np.ones(len(first), dtype=bool), **groups}


def _described(first: Examples) -> Iterator[tuple[Measure, pd.Series]]:
    known, measures = first.landmarks.known.assign(follow_up=first.time), first.question.measures
    chosen = {name: measures.get(name, CATALOGUE[name]) for name in _ALWAYS_FIRST} | measures
    chosen |= {name: replace(chosen[name], modality=chosen["age"].modality) for name in ("race", "ethnicity")}
    chosen |= {name: CATALOGUE[name] for name in _CONTEXT}
    chosen["follow_up"] = Measure("follow_up", "Follow-up for the endpoint", "context", unit="years")
    for name, measure in chosen.items():
        if name in known and measure.modality != "radiomics" and known[name].count() >= SMALLEST_GROUP:
            yield measure, known[name]


def _as_levels(measure: Measure, values: pd.Series, person: np.ndarray) -> pd.Series | None:
    """The values as text, if they are to be counted and not averaged."""
    if measure.kind == "category":
        return merge_rare(values, person)
    if measure.name == "apoe4":
        return values.map("{:g}".format, na_action="ignore")
    if measure.name not in CATALOGUE and is_yes_no(values):
        return values.map({0: "no", 1: "yes"})
    return None


def _means(values: np.ndarray, groups: Groups) -> Iterator[_Cell]:
    measured, telling = ~np.isnan(values), behind_the_mean(values)
    samples = {name: values[members & measured] for name, members in groups.items()}
    sizes, tellers = _crosstab(np.array([measured, telling]), groups)
    rare = 0 < telling.sum() < SMALLEST_GROUP
    few = rare | ((tellers > 0) & (tellers < SMALLEST_GROUP))
    withheld = np.isnan(shown_together(sizes, also=few)) if groups else few

    p_value = np.nan
    if len(groups) > 1 and not withheld.any():
        p_value = stats.welch_anova(np.concatenate(list(samples.values())), np.repeat(np.arange(len(groups)), sizes))
    hidden = {"all": rare, **dict(zip(groups, withheld, strict=True))}
    for group, sample in {"all": values[measured], **samples}.items():
        if hidden[group] or not len(sample):
            yield _Cell("", group, np.nan if hidden[group] else 0, p_value=p_value)
        else:
            yield _Cell("", group, len(sample), sample.mean(), sample.std(ddof=1), p_value=p_value)


def _counts(labels: pd.Series, groups: Groups) -> Iterator[_Cell]:
    levels = in_order(labels)
    has_level = np.array([labels.eq(level) for level in levels])
    overall, counts = shown_together(has_level.sum(axis=1)), _crosstab(has_level, groups)
    within = shown_together(counts, also=np.isnan(overall)[:, None]) if groups else counts
    # A p value could be worked back to the counts.
    p_value = stats.chi_squared(counts) if groups and not np.isnan(within).any() else np.nan

    recorded = [labels.count(), *counts.sum(axis=0)]
    for level, row in zip(levels, np.column_stack([overall, within]), strict=True):
        for group, people, total in zip(("all", *groups), row, recorded, strict=True):
            yield _Cell(level, group, people, share=people / total if total else np.nan, p_value=p_value)


def _crosstab(masks: np.ndarray, groups: Groups) -> np.ndarray:
    """How many of each group, across, each of the masks holds."""
    return masks.astype(int) @ np.array(list(groups.values()), dtype=int).reshape(len(groups), masks.shape[1]).T
