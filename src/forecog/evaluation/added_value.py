"""Whether a marker adds anything: paired differences in held-out forecasts, and its adjusted hazard ratio."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import Measure
from forecog.evaluation.comparisons import CHANCE_LEVEL, DIRECTIONS, LEVEL, REFIT_INFLATION
from forecog.evaluation.definitions import Metric, define_metrics
from forecog.evaluation.hazard_ratios import HazardRatios, hazard_ratios
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.targets import Risk, Target, find_targets
from forecog.stats import Bootstrap, Statistic

THRESHOLDS = np.arange(5, 51) / 100
COLUMNS = ["model", "metric", "difference", "low", "high", "horizon", "with", "without", "p_value"]
NET_BENEFIT = Metric(
    "Net benefit", "risk", "higher", "At the main horizon, averaged over thresholds of risk from 5% to 50%."
)
_COMPARED = ("c_index", "time_auc", "brier", "net_benefit", "accuracy", "auc", "mauc")
_COMPARED_FOR_SCORES = ("mae", "interval_score")

Verdict = Literal["adds", "associated", "not shown"]


class Evidence(NamedTuple):
    """What a verdict rests on."""

    outcome: str
    """The label of what was forecast."""
    difference: dict[str, Any]
    """The first model's row of `AddedValue.differences` for that outcome's main metric."""
    hazard_ratios: HazardRatios | None
    """None unless the outcome is a risk."""
    borderline: Literal["", "test", "gain"]
    """Whether the likelihood-ratio test, or else the gain in the forecasts, came close to giving another verdict."""
    stands_in: bool
    """Whether the forecasts look better only because the marker tells sites or cohorts apart."""


@dataclass(frozen=True, eq=False)
class AddedValue:
    """Aggregates only, as in an `Assessment`."""

    label: str
    """The markers, as the user named them."""
    differences: pd.DataFrame
    """`model`, `metric`, `difference` (`with` minus `without`), `low`, `high`, `horizon` (NaN on a metric's headline
    row, which comes first) and `p_value`, which allows for refitting."""
    definitions: Mapping[str, Metric]
    hazard_ratios: HazardRatios | None
    """None where there is no endpoint, there are too few events, or other columns determine the markers."""
    verdict: Verdict
    """`associated` is for a marker that goes with the risk, and yet is not shown to improve the forecasts."""
    evidence: Evidence | None
    """None if there are too few people to tell."""


def assess_added_value(
    with_markers: HeldOut, without: HeldOut, markers: Sequence[Measure], *, label: str, seed: int, resamples: int
) -> AddedValue:
    """Compare each model's held-out forecasts with those that it made without the markers.

    Parameters
    ----------
    with_markers
        Forecasts from every input.
    without
        Forecasts of the same landmarks, in the same folds, from the other inputs.
    markers
        The inputs that differ.
    label
        What to call them.
    seed
        For the resamples.
    resamples
        How many resamples of people the intervals rest on.
    """
    examples = with_markers.examples
    bootstrap = Bootstrap(examples.people, resamples, seed=seed)
    definitions = define_metrics(examples.question) | {"net_benefit": NET_BENEFIT}
    records, targets = [], []
    for model in without.forecasts:
        forecasts = {"with": with_markers.forecasts[model], "without": without.forecasts[model]}
        for target in find_targets(replace(with_markers, forecasts=forecasts)):
            if len(target.models) == len(forecasts):
                targets.append(target)
                records += [(model, *record) for record in _differences(target.forecast_by(*forecasts), bootstrap)]

    table = pd.DataFrame(records, columns=COLUMNS).dropna(subset="difference")
    table = table.sort_values("horizon", key=pd.Series.notna, kind="stable", ignore_index=True)
    ratios = hazard_ratios(examples, markers) if examples.question.endpoint else None
    if not targets or table.empty:
        return AddedValue(label, table, definitions, ratios, "not shown", None)
    return AddedValue(label, table, definitions, ratios, *_judge(targets[0], table, definitions, ratios))


def _differences(target: Target, bootstrap: Bootstrap) -> Iterator[tuple]:
    own, others = (dict(_metrics(target, model)) for model in target.models)
    for metric, horizon in (key for key in own if key in others):
        better, plain = (bootstrap.estimate(each[metric, horizon], target.person) for each in (own, others))
        difference = better - plain
        p_value = stats.normal_p(difference.value, difference.error * REFIT_INFLATION)
        yield metric, *difference.with_interval(), horizon or np.nan, better.value, plain.value, p_value


def _metrics(target: Target, model: str) -> Iterator[tuple[tuple[str, float | None], Statistic]]:
    """Each compared metric, by its name and horizon."""
    headline = target.headline(model)
    if isinstance(target, Risk) and (years := target.main_horizon) and target.gives_risk(model, years):
        headline["net_benefit"] = stats.net_benefit(target.status(model, years), target.risk(model, years), THRESHOLDS)
    names = (*_COMPARED, *(f"{target.name}_{name}" for name in _COMPARED_FOR_SCORES))
    yield from (((name, None), headline[name]) for name in names if name in headline)
    for years in target.scored_horizons(model) if isinstance(target, Risk) else ():
        assert isinstance(target, Risk)
        status, risk = target.status(model, years), target.risk(model, years)
        yield ("time_auc", years), stats.time_auc(status, risk, strata=target.fold)
        yield ("brier", years), stats.brier(status, risk)
        yield ("net_benefit", years), stats.net_benefit(status, risk, THRESHOLDS)


def _judge(
    target: Target, table: pd.DataFrame, definitions: Mapping[str, Metric], ratios: HazardRatios | None
) -> tuple[Verdict, Evidence]:
    """The standard is that of every other verdict: first beat chance, and then beat the comparator.

    Here chance is the likelihood-ratio test, where there is one, and the comparator is the first model without the
    markers. The test does not depend on the folds, so it also keeps a lucky split from deciding the answer.
    """
    of_first_model = table[table["model"].eq(table["model"].iloc[0])]
    headline = of_first_model[of_first_model["horizon"].isna()].set_index("metric", drop=False)
    name = target.primary if target.primary in headline.index else headline.index[0]
    row, direction = headline.loc[name], DIRECTIONS[definitions[name].better]
    improves = direction * row["difference"] > 0 and row["p_value"] < LEVEL
    looks_better = min(direction * row["low"], direction * row["high"]) > 0
    ratios = ratios if isinstance(target, Risk) else None
    beats_chance = ratios is None or ratios.p_value < CHANCE_LEVEL
    associated = ratios is not None and ratios.p_value < LEVEL

    verdict: Verdict = "adds" if improves and beats_chance else "associated" if associated else "not shown"
    borderline: Literal["", "test", "gain"] = ""
    if associated and not beats_chance:
        borderline = "test"
    elif beats_chance and looks_better and row["p_value"] > CHANCE_LEVEL:
        borderline = "gain"
    stands_in = bool(ratios and ratios.settings and looks_better and not associated)
    return verdict, Evidence(target.label, row.to_dict(), ratios, borderline, stands_in)
