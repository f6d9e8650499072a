"""Who was studied: the flow of participants, the cohort table, and what became of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from forecog.evaluation.characteristics import characteristics, missingness
from forecog.evaluation.privacy import SMALLEST_GROUP, headcount, merge_bins, merge_small, shown_together
from forecog.evaluation.subgroups import VARIABLES, in_order, split, stage_groups, variable_label
from forecog.evaluation.targets import later_visits
from forecog.tasks import UNLABELLED, Event, Examples, SampleSize

NOT_RECORDED = "not recorded"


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
        "observation": examples.observation,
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
    forestalled = at_risk & ~reached & ((first.event == Event.COMPETING) | died)
    how = "died" if endpoint.competing_label == "death" else endpoint.competing_label
    had_it = endpoint.reached(first.landmarks.known).to_numpy(dtype=bool) & ~at_risk
    groups = {
        f"reached {endpoint.label}": reached,
        f"{how} before it was found": forestalled,
        "free of it when last seen": at_risk & ~reached & ~forestalled,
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
