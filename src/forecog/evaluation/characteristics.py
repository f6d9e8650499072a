"""The cohort table, and the table of missing values. Both take one landmark a person, and masks over them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import CATALOGUE, Measure
from forecog.evaluation.privacy import SMALLEST_GROUP, merge_rare, shown, shown_together
from forecog.evaluation.subgroups import in_order
from forecog.tasks import Examples

Groups = Mapping[str, np.ndarray]

_ALWAYS_FIRST = ("age", "sex", "education", "apoe4")
_CONTEXT = ("race", "ethnicity", "phase", "field_strength")


def characteristics(first: Examples, groups: Groups) -> pd.DataFrame:
    everyone = {"all": np.ones(len(first), dtype=bool), **groups}
    records: list[tuple] = [
        ("people", "People", "", "", group, members.sum(), np.nan, np.nan, members.mean(), np.nan)
        for group, members in everyone.items()
    ]
    for measure, values in _described(first):
        if measure.kind == "category" or measure.name == "apoe4":
            text = values if measure.kind == "category" else values.map("{:g}".format, na_action="ignore")
            rows = _levels(merge_rare(text, first.person), groups)
        else:
            rows = _means(values.to_numpy(dtype=float), groups)
        records += [(measure.name, measure.label, measure.unit, *row) for row in rows]
    columns = ["variable", "label", "unit", "level", "group", "people", "mean", "sd", "share", "p_value"]
    return pd.DataFrame(records, columns=columns)


def missingness(first: Examples, groups: Groups) -> pd.DataFrame:
    """A row for each input, except that the radiomic features, which come from one scan, share one."""
    known, inputs = first.landmarks.known, first.question.inputs
    gaps = [(measure, known[measure.name].isna()) for measure in inputs if measure.modality != "radiomics"]
    if radiomics := [measure.name for measure in inputs if measure.modality == "radiomics"]:
        gaps.append((Measure("radiomics", "Radiomic features", "radiomics"), known[radiomics].isna().all(axis=1)))
    records = []
    for measure, gap in gaps:
        sides = np.array([gap, ~gap])
        p_value = _related(sides, groups)
        for group, members in {"all": np.ones(len(first), dtype=bool), **groups}.items():
            missing = (sides[0] & members).sum() if members.sum() >= SMALLEST_GROUP else np.nan
            records.append(
                (measure.name, measure.label, measure.modality, group, missing, missing / members.sum(), p_value)
            )
    return pd.DataFrame(records, columns=["variable", "label", "modality", "group", "missing", "share", "p_value"])


def _described(first: Examples) -> Iterator[tuple[Measure, pd.Series]]:
    known, measures = first.landmarks.known.assign(follow_up=first.time), first.question.measures
    chosen = {name: measures.get(name, CATALOGUE[name]) for name in _ALWAYS_FIRST} | measures
    chosen |= {name: CATALOGUE[name] for name in _CONTEXT}
    chosen["follow_up"] = Measure("follow_up", "Time to event or last diagnosis", unit="years")
    for name, measure in chosen.items():
        if name in known and measure.modality != "radiomics" and known[name].count() >= SMALLEST_GROUP:
            yield measure, known[name]


def _means(values: np.ndarray, groups: Groups) -> Iterator[tuple]:
    measured = ~np.isnan(values)
    samples = {name: values[members & measured] for name, members in groups.items()}
    large = [sample for sample in samples.values() if len(sample) >= SMALLEST_GROUP]
    p_value = np.nan
    if len(large) > 1:
        p_value = stats.welch_anova(np.concatenate(large), np.repeat(np.arange(len(large)), [len(x) for x in large]))
    # The overall mean would give a withheld group's away, by subtraction, so it leaves out any such few.
    withheld = measured.sum() - sum(map(len, large))
    overall = np.concatenate(large) if large and withheld < SMALLEST_GROUP else values[measured]
    for group, sample in {"all": overall, **samples}.items():
        summary = (sample.mean(), sample.std(ddof=1)) if len(sample) >= SMALLEST_GROUP else (np.nan, np.nan)
        yield "", group, shown(len(sample)), *summary, np.nan, p_value


def _levels(labels: pd.Series, groups: Groups) -> Iterator[tuple]:
    levels = in_order(labels)
    has_level, recorded = np.array([labels.eq(level) for level in levels]), labels.notna().to_numpy()
    p_value = _related(has_level, groups)
    large = {name: members for name, members in groups.items() if (recorded & members).sum() >= SMALLEST_GROUP}
    rest = recorded & ~np.any([np.zeros_like(recorded), *large.values()], axis=0)
    # As with a mean, the overall count leaves out a few who are in no large group, rather than give them away.
    parts = [*large.values(), rest] if rest.sum() >= SMALLEST_GROUP or not large else list(large.values())
    counts = has_level.astype(int) @ np.array(parts).T
    overall = shown_together(counts.sum(axis=1))
    within = shown_together(counts, also=np.isnan(overall)[:, None])
    columns = {"all": (overall, counts.sum())}
    columns |= {name: (within[:, place], counts[:, place].sum()) for place, name in enumerate(large)}
    for row, level in enumerate(levels):
        for group in ("all", *groups):
            people, total = (columns[group][0][row], columns[group][1]) if group in columns else (np.nan, np.nan)
            yield level, group, people, np.nan, np.nan, people / total, p_value


def _related(has_level: np.ndarray, groups: Groups) -> float:
    large = [members for members in groups.values() if members.sum() >= SMALLEST_GROUP]
    return stats.chi_squared(has_level.astype(int) @ np.array(large).T) if large else np.nan
