"""How well each measure separates patients from controls, and how fast it changes, on a user's own scans."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import OWN_SOURCE, Cohort
from forecog.errors import InputError
from forecog.imaging.result import CHANGE_REGIONS

_VOLUMES = (
    *("hippocampus", "amygdala", "entorhinal", "fusiform", "middle_temporal", "temporal", "parietal"),
    *("whole_brain", "ventricles", "inferior_horn"),
)
_THICKNESSES = tuple(f"{region}_thickness" for region in ("cortex", "entorhinal", "fusiform", "middle_temporal"))
_GROWS_WITH_ATROPHY = ("ventricles", "inferior_horn")
_CONTROLS, _PATIENTS = "CN", ("MCI", "dementia")
_SMALLEST_GROUP = 10
_SHORTEST_FOLLOW_UP = 0.4
"""In years. It admits a six-month visit that came early."""
_RESAMPLES = 1000
_TITLES = {
    "auc": "AUC against controls at the first scan, adjusted for age, sex and head size (95% interval)",
    "yearly change": "Mean yearly change, % (95% interval)",
    "yearly change SD": "Standard deviation of yearly change between people, %",
    "agreement": "Agreement with the reference at the first scan (95% interval)",
}


class _Figure(NamedTuple):
    analysis: str
    measure: str
    group: str
    tool: str
    people: int
    value: float
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class ScanBenchmark:
    """The result of `benchmark_scans`, which prints as Markdown tables.

    Attributes
    ----------
    figures
        A row for each figure: `analysis`, `measure`, `group`, `tool`, `people`, `value`, `low` and `high`. It names
        no participant, and leaves out any figure about fewer than ten people.
    synthetic
        Whether the people or their scans were simulated.
    """

    figures: pd.DataFrame
    synthetic: bool

    def __repr__(self) -> str:
        banner = ["These data are synthetic, so the figures are no evidence of accuracy."] * self.synthetic
        analyses = ((title, self.figures[self.figures["analysis"] == name]) for name, title in _TITLES.items())
        return "\n\n".join([*banner, *(f"{title}\n\n{_markdown(rows)}" for title, rows in analyses if len(rows))])


def benchmark_scans(cohort: Cohort, reference: Cohort | None = None, *, seed: int = 0) -> ScanBenchmark:
    """Judge forecog's measures by how they tell patients from controls, beside another program's if there are any.

    People are grouped by their diagnosis at their first scan. Where the reference has a measure too, both programs
    are judged on the visits that both have measured.

    The AUC is that of a first scan's measure, less the linear effects of age, sex and, for a volume, the
    intracranial volume. A person's yearly change is the least-squares slope of `100 log(measure)` on time.
    Intervals come from resampling people.

    Parameters
    ----------
    cohort
        A cohort with diagnoses, read with the output of `forecog mri` as its `imaging`.
    reference
        The same cohort, read with FreeSurfer's tables instead, or with the volumes that its own table holds.
    seed
        Seeds the resampling.

    Returns
    -------
    ScanBenchmark
        The AUCs, the yearly changes and their spread, and the agreement with the reference.

    Examples
    --------
    >>> ours = read_cohort("ADNIMERGE.csv", imaging="mri/features.csv")
    >>> benchmark_scans(ours, read_cohort("ADNIMERGE.csv"))
    """
    visits = cohort.visits.reindex(columns=["participant", "years", "diagnosis", "age", "sex"])
    visits = visits[visits["diagnosis"] != "dead"].set_index(["participant", "years"])
    ours = _measures(cohort, own=True).reindex(visits.index)
    theirs = _measures(reference or cohort, own=False).reindex(visits.index)

    figures: list[_Figure] = []
    for measure in (name for name in (*_VOLUMES, *_THICKNESSES) if name in ours):
        tools = {"forecog": ours}
        if measure in theirs and (ours[measure] * theirs[measure]).notna().any():
            tools["reference"] = theirs
        measured = visits[np.all([tool[measure] > 0 for tool in tools.values()], axis=0)]
        first = measured.groupby("participant").head(1)
        figures += _separation(measure, first, tools, seed)
        figures += _yearly_change(measure, measured, tools, seed)
        figures += _agreement(measure, first, tools, seed)
    if not figures:
        raise InputError(
            f"No diagnosis has {_SMALLEST_GROUP} people whose scans were joined to their visits, so no figure can be "
            "given. See how many were joined with `forecog check TABLE --imaging FOLDER/features.csv`."
        )
    return ScanBenchmark(pd.DataFrame(figures), cohort.synthetic)


def _measures(cohort: Cohort, *, own: bool) -> pd.DataFrame:
    """Either the MRI measures that forecog made or the others, by participant and time."""
    names = [
        name
        for name, measure in cohort.measures.items()
        if measure.modality == "mri" and measure.source.startswith(OWN_SOURCE) == own
    ]
    return cohort.visits.drop_duplicates(["participant", "years"]).set_index(["participant", "years"])[names]


def _separation(measure: str, first: pd.DataFrame, tools: dict[str, pd.DataFrame], seed: int) -> Iterator[_Figure]:
    for group in _PATIENTS:
        people = first[first["diagnosis"].isin([_CONTROLS, group])]
        is_patient = (people["diagnosis"] == group).to_numpy(bool)
        if min(is_patient.sum(), (~is_patient).sum()) < _SMALLEST_GROUP:
            continue

        bootstrap, person = stats.Bootstrap(len(people), _RESAMPLES, seed=seed), np.arange(len(people))
        aucs = {}
        for tool, measures in tools.items():
            adjusted = _adjusted(measure, people.join(measures), is_patient)
            atrophy = adjusted if measure in _GROWS_WITH_ATROPHY else -adjusted
            aucs[tool] = bootstrap.estimate(stats.auc(is_patient, atrophy), person)
        if "reference" in aucs:
            aucs["difference"] = aucs["forecog"] - aucs["reference"]
        for tool, auc in aucs.items():
            yield _Figure("auc", measure, group, tool, len(people), *auc.with_interval())


def _adjusted(measure: str, people: pd.DataFrame, is_patient: np.ndarray) -> np.ndarray:
    """The log of a measure, less what age, sex and head size explain of it within the two groups."""
    covariates = pd.DataFrame({"age": people["age"], "male": people["sex"].eq("M")}, dtype=float)
    if measure in _VOLUMES and "icv" in people:
        covariates["icv"] = np.log(people["icv"])
    centred = (covariates - covariates.mean()).fillna(0).to_numpy()
    values = np.log(people[measure].to_numpy(float))
    effects = np.linalg.lstsq(np.column_stack([is_patient, ~is_patient, centred]), values)[0][2:]
    return values - centred @ effects


def _yearly_change(measure: str, visits: pd.DataFrame, tools: dict[str, pd.DataFrame], seed: int) -> Iterator[_Figure]:
    logs = {tool: 100 * np.log(measures[measure]) for tool, measures in tools.items()}
    if measure in CHANGE_REGIONS and f"{measure}_change" in tools["forecog"]:
        # Each tool is judged on the scans that could be compared, from the first to the first withheld change.
        scanned = tools["forecog"].dropna(subset=measure)
        steps = 100 * np.log1p(scanned[f"{measure}_change"] / 100)
        steps[~steps.index.get_level_values("participant").duplicated()] = 0
        logs["forecog, registered"] = steps.groupby("participant").cumsum(skipna=False)
    rates = _slopes(pd.DataFrame(logs).reindex(visits.index).dropna())

    diagnoses = visits["diagnosis"].groupby("participant").first().reindex(rates.index)
    for group in (_CONTROLS, *_PATIENTS):
        members = rates[diagnoses == group]
        if (people := len(members)) < _SMALLEST_GROUP:
            continue
        bootstrap = stats.Bootstrap(people, _RESAMPLES, seed=seed)
        for tool in logs:
            mean = bootstrap.estimate(stats.mean(members[tool].to_numpy()), np.arange(people))
            yield _Figure("yearly change", measure, group, tool, people, *mean.with_interval())
            yield _Figure("yearly change SD", measure, group, tool, people, members[tool].std())


def _slopes(values: pd.DataFrame) -> pd.DataFrame:
    """Each person's least-squares slope of each column on time, for those who were followed for long enough."""
    years = values.index.to_frame()["years"]
    by_person = years.groupby(level="participant")
    centred = years - by_person.transform("mean")
    products = values.mul(centred, axis=0).groupby(level="participant").sum()
    slopes = products.div((centred**2).groupby(level="participant").sum(), axis=0)
    return slopes[by_person.max() - by_person.min() >= _SHORTEST_FOLLOW_UP]


def _agreement(measure: str, first: pd.DataFrame, tools: dict[str, pd.DataFrame], seed: int) -> Iterator[_Figure]:
    if "reference" not in tools or (people := len(first)) < _SMALLEST_GROUP:
        return
    ours, theirs = (measures.loc[first.index, measure].to_numpy(float) for measures in tools.values())
    bootstrap = stats.Bootstrap(people, _RESAMPLES, seed=seed)
    statistics = {"correlation": stats.correlation(ours, theirs), "offset, %": stats.mean(100 * (ours / theirs - 1))}
    for name, statistic in statistics.items():
        estimate = bootstrap.estimate(statistic, np.arange(people))
        yield _Figure("agreement", measure, "all", name, people, *estimate.with_interval())


def _markdown(figures: pd.DataFrame) -> str:
    """A row for each measure and group, and a column for each tool."""
    tools = list(dict.fromkeys(figures["tool"]))
    rows = [["measure", "group", "people", *tools]]
    for (measure, group, people), same in figures.groupby(["measure", "group", "people"], sort=False):
        cells = {
            tool: f"{value:.2f}" + ("" if np.isnan(low) else f" ({low:.2f} to {high:.2f})")
            for tool, value, low, high in same[["tool", "value", "low", "high"]].to_numpy()
        }
        rows.append([str(measure), str(group), str(people), *(cells.get(tool, "") for tool in tools)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
