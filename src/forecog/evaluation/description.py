"""Who was studied: the flow of participants, the cohort table, and what became of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import CATALOGUE, Measure
from forecog.evaluation.privacy import (
    SMALLEST_GROUP,
    behind_the_mean,
    headcount,
    is_yes_no,
    merge_bins,
    merge_rare,
    merge_small,
    shown_together,
)
from forecog.evaluation.subgroups import VARIABLES, in_order, split, stage_groups, variable_label
from forecog.evaluation.targets import later_visits
from forecog.tasks import UNLABELLED, Event, Examples, SampleSize

NOT_RECORDED = "not recorded"

Groups = Mapping[str, np.ndarray]

_ALWAYS_FIRST = ("age", "sex", "education", "apoe4", "race", "ethnicity")
_CONTEXT = ("phase", "field_strength")


def describe(examples: Examples, variables: Sequence[str] = VARIABLES) -> dict[str, Any]:
    """The parts of an `Assessment` that describe `examples`, and the subgroups of their `variables`.

    Each person counts once, from their first landmark.
    """
    is_first = ~pd.Series(examples.person).duplicated().to_numpy()
    first, known = examples.take(is_first), examples.landmarks.known
    groups = merge_small(_classes(first) if first.question.classes else _endings(first))
    groups = groups if len(groups) > 1 else {}
    visits = _visits_by_horizon(first)
    return {
        "absent_inputs": tuple(name for name in examples.question.input_names if not known[name].count()),
        "sample_size": SampleSize.of(examples),
        "subgroup_sizes": pd.DataFrame(
            _subgroup_sizes(examples, variables, is_first),
            columns=["variable", "label", "group", "people", "landmarks"],
        ),
        "flow": pd.DataFrame(_flow(first, examples.left_out), columns=["step", "label", "people"]),
        "characteristics": characteristics(first, groups),
        "missingness": missingness(first, groups),
        "outcomes": pd.DataFrame(_outcomes(first), columns=["group", "outcome", "people"]),
        "event_times": pd.DataFrame(_event_times(first), columns=["group", "from_years", "to_years", "people"]),
        "groups_over_time": pd.DataFrame(_groups_over_time(visits), columns=["horizon", "diagnosis", "people"]),
        "trajectories": pd.DataFrame(
            _trajectories(first, visits), columns=["score", "group", "horizon", "mean", "sd", "people"]
        ),
    }


def _classes(first: Examples) -> dict[str, np.ndarray]:
    groups = stage_groups(first) | {"no class": first.label == UNLABELLED}
    return {name: members for name, members in groups.items() if members.any()}


def _endings(first: Examples) -> dict[str, np.ndarray]:
    if not (endpoint := first.question.endpoint):
        return {}
    reached, at_risk = first.event == Event.ENDPOINT, first.at_risk
    # A death is one even where the model treats it as the end of follow-up.
    died = first.sightings["died"].to_numpy(dtype=bool) if first.sightings is not None else False
    competing_first = at_risk & ~reached & ((first.event == Event.COMPETING) | died)
    how = "died" if endpoint.competing_label == "death" else endpoint.competing_label
    had_it = endpoint.reached(first.landmarks.known).to_numpy(dtype=bool) & ~at_risk
    groups = {
        f"reached {endpoint.label}": reached,
        f"{how} before it was found": competing_first,
        "free of it when last seen": at_risk & ~reached & ~competing_first,
        "had it from the start": had_it,
        "not followed for it": ~at_risk & ~had_it,
    }
    return {name: members for name, members in groups.items() if members.any()}


def _flow(first: Examples, left_out: pd.Series) -> Iterator[tuple]:
    """Its counts tie nobody to a value, and are exact so that they add up."""
    yield "cohort", "in the table", len(first) + len(left_out)
    yield from (("left out", reason, people) for reason, people in left_out.value_counts(sort=False).items())
    yield "included", "included", len(first)
    outcomes = _endings(first) or (_classes(first) if first.question.classes else {})
    yield from (("outcome", name, members.sum()) for name, members in outcomes.items())


def _subgroup_sizes(examples: Examples, variables: Sequence[str], is_first: np.ndarray) -> Iterator[tuple]:
    """People are counted where their first landmark is, so that both columns add up to the whole."""
    for variable in variables:
        if not (groups := dict(split(examples, variable))):
            continue
        masks = np.array(list(groups.values()))
        rare = np.array([headcount(examples.person[members]) < SMALLEST_GROUP for members in masks])
        people = shown_together(masks[:, is_first].sum(axis=1), also=rare)
        landmarks = shown_together(masks.sum(axis=1), also=rare)
        rows = list(zip(groups, people, landmarks, strict=True))
        if (unknown := np.asarray(~masks.any(axis=0))).any():
            rows.append((NOT_RECORDED, unknown[is_first].sum(), unknown.sum()))
        yield from ((variable, variable_label(variable), *row) for row in rows)


def _outcomes(first: Examples) -> Iterator[tuple]:
    groups, endings = stage_groups(first), _endings(first)
    counts = np.array([[(members & ended).sum() for ended in endings.values()] for members in groups.values()])
    # One group's row is only the flow again.
    people = shown_together(counts) if len(groups) > 1 else counts
    for (group, members), row in zip(groups.items(), people, strict=True):
        if (members & first.at_risk).any():
            yield from ((group, *cell) for cell in zip(endings, row, strict=True))


def _event_times(first: Examples) -> Iterator[tuple]:
    for group, members in stage_groups(first).items():
        year = np.ceil(first.time[members & (first.event == Event.ENDPOINT)].round(9))
        previous = 0.0
        for rows in merge_bins(year, np.arange(len(year))):
            yield group, previous, year[rows].max(), len(rows)
            previous = year[rows].max()


def _visits_by_horizon(first: Examples) -> pd.DataFrame:
    """For each person and horizon, the nearest visit. The landmark itself is at horizon 0."""
    later = later_visits(first)
    if later.empty:
        return later
    later = later.iloc[np.argsort((later["time"] - later["horizon"]).abs().to_numpy(), kind="stable")]
    columns = ["diagnosis", *(score.name for score in first.question.scores)]
    at_landmark = first.landmarks.known[columns].assign(landmark=np.arange(len(first)), horizon=0.0)
    return pd.concat([at_landmark, later]).drop_duplicates(["landmark", "horizon"])


def _groups_over_time(visits: pd.DataFrame) -> Iterator[tuple]:
    diagnoses = in_order(visits["diagnosis"])
    for years, seen in visits.groupby("horizon")["diagnosis"]:
        if seen.count() >= SMALLEST_GROUP:
            people = shown_together([seen.eq(name).sum() for name in diagnoses])
            yield from ((years, *cell) for cell in zip(diagnoses, people, strict=True))


def _trajectories(first: Examples, visits: pd.DataFrame) -> Iterator[tuple]:
    for score in first.question.scores:
        for group, members in stage_groups(first).items():
            summary = visits[members[visits["landmark"]]].groupby("horizon")[score.name].agg(["mean", "std", "count"])
            yield from ((score.name, group, *row) for row in summary[summary["count"] >= SMALLEST_GROUP].itertuples())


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
