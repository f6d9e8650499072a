"""How a model did in each of several cohorts, on average over them, and what to expect in a new one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog.evaluation.definitions import Metric
from forecog.evaluation.privacy import shown_together
from forecog.evaluation.subgroups import by_level, score_part
from forecog.evaluation.targets import Risk, Target
from forecog.stats import Z_95, Bootstrap, headcount
from forecog.stats.meta_analysis import cochran_p, random_effects
from forecog.tasks import Examples

POOLED, NEW_COHORT = "pooled", "new cohort"
COHORT_COLUMNS = ["cohort", "model", "metric", "value", "low", "high"]
CALIBRATION_METRICS = ("observed_expected", "calibration_slope")

_NOT_RECORDED = "not recorded"
_HETEROGENEITY_COLUMNS = ["model", "metric", "cohorts", "tau", "i_squared", "p_value"]


class _Scale(NamedTuple):
    """A transformation under which a metric's estimates are roughly normal, and its inverse."""

    forward: Callable[[np.ndarray], np.ndarray]
    back: Callable[[np.ndarray], np.ndarray]


_LOGIT = _Scale(lambda share: np.log(share / (1 - share)), lambda log_odds: (1 + np.tanh(log_odds / 2)) / 2)
_LOG = _Scale(np.log, np.exp)
_AS_IT_IS = _Scale(np.asarray, np.asarray)


@dataclass(frozen=True, eq=False)
class Cohorts:
    """Each cohort's figures, and their meta-analysis. It holds aggregates only."""

    figures: pd.DataFrame
    """`cohort`, `model`, `metric`, `value`, `low` and `high`. After the cohorts of each model and metric come `pooled`,
    the random-effects mean, and `new cohort`, its prediction interval. A cohort that is too small is NaN."""
    heterogeneity: pd.DataFrame
    """`model`, `metric`, how many `cohorts` were pooled, `tau` (on the scale of pooling), `i_squared`, `p_value`."""
    people: Mapping[str, float]
    """In each cohort, or NaN where that is withheld."""
    horizon: float | None
    """That of observed/expected and the calibration slope, in years."""
    noun: str
    """What to call one of them: "site", say."""

    def get(self, cohort: str, model: str, metric: str) -> tuple[float, float, float]:
        """A value and its interval, or NaNs."""
        rows = self.of(model, metric, summaries=True)
        value, low, high = rows.loc[cohort] if cohort in rows.index else (np.nan,) * 3
        return value, low, high

    def of(self, model: str, metric: str, *, summaries: bool = False) -> pd.DataFrame:
        """`value`, `low` and `high` by cohort, for those that have one. `summaries` keeps the last two rows."""
        rows = self.figures[self.figures["model"].eq(model) & self.figures["metric"].eq(metric)]
        rows = rows.dropna(subset="value").set_index("cohort")[["value", "low", "high"]]
        return rows if summaries else rows.drop([POOLED, NEW_COHORT], errors="ignore")


def assess_cohorts(
    targets: Sequence[Target],
    models: Sequence[str],
    column: str,
    definitions: Mapping[str, Metric],
    bootstrap: Bootstrap,
) -> Cohorts:
    """Score the `models` in each group of `column` that was held out whole, and pool the results."""
    examples = targets[0].held_out.examples
    masks = by_level(first_values(examples, column), examples.person)
    if (unrecorded := ~np.any(list(masks.values()), axis=0)).any():
        masks[_NOT_RECORDED] = masks.get(_NOT_RECORDED, False) | unrecorded
    masks = {distinct_name(name, column): members for name, members in masks.items()}
    parts = [{name: target.of_landmarks(members) for name, members in masks.items()} for target in targets]

    records = []
    for model in models:
        for target, by_cohort in zip(targets, parts, strict=True):
            if model not in target.models:
                continue
            scored = {name: score_part(part, model, bootstrap) for name, part in by_cohort.items()}
            for metric in (target.primary, *(CALIBRATION_METRICS if isinstance(target, Risk) else ())):
                for name, estimates in scored.items():
                    figures = estimates[metric].with_interval() if metric in estimates else (np.nan,) * 3
                    records.append((name, model, metric, *figures))

    sizes = shown_together([headcount(examples.person[members]) for members in masks.values()])
    horizon = next((target.main_horizon for target in targets if isinstance(target, Risk)), None)
    # A cohort with many events by chance is forecast from the others alone, which then have fewer than average. So
    # its distance from the mean is stretched by this factor.
    folds = int(targets[0].held_out.folds.max()) + 1
    stretch = folds / max(folds - 1, 1)
    tables = meta_analyse(pd.DataFrame(records, columns=COHORT_COLUMNS), definitions, inflation=stretch)
    return Cohorts(*tables, dict(zip(masks, sizes, strict=True)), horizon, column)


def first_values(examples: Examples, column: str) -> pd.Series:
    """For each landmark, the first value of `column` that its person had. Someone who moves keeps their first site."""
    known = examples.landmarks.known
    values = known[column] if column in known else pd.Series(np.nan, known.index)
    return values.groupby(examples.person).transform("first")


def distinct_name(cohort: str, noun: str) -> str:
    """The name of a cohort, changed if it would be mistaken for one of the two summary rows."""
    return f"{cohort} ({noun})" if cohort in (POOLED, NEW_COHORT) else cohort


def meta_analyse(
    figures: pd.DataFrame, definitions: Mapping[str, Metric], *, inflation: float = 1
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pool each model's each metric over the cohorts.

    Shares such as C are pooled as log-odds, observed/expected and errors as logarithms, and the slope as it is. A
    cohort's standard error is the width of its 95% interval on that scale over 3.92, so anyone can repeat the
    analysis from the published table. A cohort whose interval has no width, or no finite one, is left out.

    Parameters
    ----------
    figures
        The `COHORT_COLUMNS`, with a row for each cohort, model and metric.
    definitions
        Of the metrics.
    inflation
        What to multiply the standard errors by, in the test of whether the cohorts differ.

    Returns
    -------
    tuple of DataFrame
        `Cohorts.figures` and `Cohorts.heterogeneity`. With under two cohorts to pool, the summaries are NaN.
    """
    records, heterogeneity = [], []
    for (model, metric), rows in figures.round(6).groupby(["model", "metric"], sort=False):
        scale = _scale(str(metric), definitions[metric])
        with np.errstate(divide="ignore", invalid="ignore"):
            value, low, high = scale.forward(rows[["value", "low", "high"]].to_numpy(dtype=float)).T
            error = (high - low) / (2 * Z_95)
        usable = np.isfinite(value) & np.isfinite(error) & (error > 0)

        pooled = new = np.full(3, np.nan)
        if usable.sum() > 1:
            fit = random_effects(value[usable], error[usable])
            pooled = scale.back(np.array([fit.mean, fit.low, fit.high]))
            new = scale.back(np.array([fit.mean, fit.new_low, fit.new_high]))
            p_value = cochran_p(value[usable], inflation * error[usable])
            heterogeneity.append((model, metric, usable.sum(), fit.tau, fit.i_squared, p_value))
        records += rows[COHORT_COLUMNS].itertuples(index=False, name=None)
        records += [(POOLED, model, metric, *pooled), (NEW_COHORT, model, metric, *new)]
    return pd.DataFrame(records, columns=COHORT_COLUMNS), pd.DataFrame(heterogeneity, columns=_HETEROGENEITY_COLUMNS)


def _scale(name: str, metric: Metric) -> _Scale:
    if name == "calibration_slope":
        return _AS_IT_IS
    return _LOGIT if metric.better == "higher" else _LOG
