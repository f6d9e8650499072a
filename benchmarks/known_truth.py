"""Whether metrics of onset, and tests of a marker, tell the truth in synthetic studies where it is known.

python -m benchmarks.known_truth calibration | intervals | markers | ratios [COHORTS]
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import forecog
from benchmarks.timing import print_table
from forecog import stats
from forecog.evaluation.hazard_ratios import hazard_ratios
from forecog.evaluation.targets import Risk
from forecog.learners import Forecast
from forecog.tasks import Examples, TaskSettings, build_examples
from tests.evaluation.known_truth import MARKER_EFFECT, Study, as_held_out

STUDIES = {
    "yearly visits": Study(gap=1),
    "three-yearly": Study(gap=3),
    "two-yearly, with a death registry": Study(gap=2, dropout=0.1, registry=True),
    "two-yearly, the old leave sooner": Study(gap=2, dropout=0.1, old_leave=0.15),
    "exact times, the old leave sooner": Study(gap=None, dropout=0.12, old_leave=0.15),
    "symptoms bring people in": Study(gap=2.5, dropout=1e-6, clinic=True, registry=True),
    "three-yearly, neither linear nor proportional": Study(gap=3, bent=True),
}
HORIZONS = (1.0, 2.0, 3.0, 5.0, 10.0)


def cohorts_of(study: Study, people: int, cohorts: int) -> Iterator[tuple[Examples, Forecast]]:
    for seed in range(cohorts):
        examples = build_examples(forecog.read_cohort(study.table(people, seed)), TaskSettings())
        yield examples, study.true_forecast(examples)


def calibration(cohorts: int = 6) -> None:
    """Mean observed over expected: for the true risks, for half of them, and by the dates of diagnosis."""

    def ratios(examples: Examples, true: Forecast) -> list[float]:
        right, half = (Risk.of(as_held_out(examples, model=each)) for each in (true, replace(true, risk=true.risk / 2)))
        cases = [(right, right.status("model", years)) for years in HORIZONS]
        cases += [(half, half.status("model", 5.0)), (right, right.diagnoses.status(5.0))]
        found = [stats.observed_over_expected(status, of.risk("model", status.horizon)).value for of, status in cases]
        return np.where([status.horizon in of.estimable for of, status in cases], found, np.nan).tolist()

    def row(name: str) -> list[str]:
        means = np.mean([ratios(*each) for each in cohorts_of(STUDIES[name], 4000, cohorts)], axis=0)
        return [name, *("" if np.isnan(mean) else f"{mean:.2f}" for mean in means)]

    print_table(["study", *(f"{years:g}" for years in HORIZONS), "halved, 5", "by diagnosis, 5"], map(row, STUDIES))


def intervals(cohorts: int = 100, people: int = 1000) -> None:
    """How often 95% intervals hold the truth at five years, for a forecast that is blurred and too timid."""
    names = ["observed/expected", "Brier", "AUC", "calibration slope", "net benefit"]

    def metrics(status: stats.Status, risk: np.ndarray) -> list[stats.Statistic]:
        of_risk = stats.observed_over_expected, stats.brier, stats.time_auc, stats.calibration_slope
        return [*(metric(status, risk) for metric in of_risk), stats.net_benefit(status, risk, np.array([0.2]))]

    def row(name: str) -> list[str]:
        found, truths = [], []
        for seed, (examples, true) in enumerate(cohorts_of(STUDIES[name], people, cohorts)):
            blur = np.random.default_rng([seed, 1]).lognormal(0, 0.4, examples.people)[examples.person, None]
            target = Risk.of(as_held_out(examples, model=replace(true, risk=1 - (1 - true.risk**0.8) ** blur)))
            status, risk = target.status("model", 5.0), target.risk("model", 5.0)
            bootstrap = stats.Bootstrap(examples.people, 1000, seed=seed)
            found.append([bootstrap.estimate(each, target.person).with_interval() for each in metrics(status, risk)])
            known = replace(status, outcome=true.interpolated(np.array([5.0])).risk[target.landmark, 0])
            truths.append([each.value for each in metrics(known, risk)])
        truth, (value, low, high) = np.mean(truths, axis=0), np.transpose(found, (2, 0, 1))
        held, bias = ((low <= truth) & (truth <= high)).mean(axis=0), value.mean(axis=0) - truth
        return [name, *(f"{share:.0%} ({error:+.3f})" for share, error in zip(held, bias, strict=True))]

    print_table(["95% interval holds the truth (bias)", *names], map(row, STUDIES))


def markers(cohorts: int = 100, people: int = 500) -> None:
    """`noise` goes with age, and says nothing more."""

    def row(marker: str, effect: float) -> tuple:
        counts = np.zeros(5, dtype=int)
        for seed in range(cohorts):
            table, settings = Study(gap=2).table(people, seed), {"resamples": 400}
            results = forecog.cross_validate(table, models=["cox"], added_value=[marker], seed=seed, settings=settings)
            added = results.content.added_value
            ratio = added.hazard_ratios.table.iloc[0]
            said = added.verdict == "adds", added.differences.loc[0, "low"] > 0, added.hazard_ratios.p_value < 0.05
            counts += *said, ratio["low"] <= np.exp(effect) <= ratio["high"], ratio["proportional_p"] < 0.05
        return marker, cohorts, *counts

    header = ["marker", "runs", "said to add", "C's interval above 0", "p < 0.05", "ratio covered", "not proportional"]
    print_table(header, map(row, ("noise", "marker"), (0, MARKER_EFFECT)))


def ratios(cohorts: int = 100, people: int = 500) -> None:
    """Hazard ratios where an assay differs by site, and where 30 irrelevant inputs force the others to be shrunk."""

    def fitted(case: str, seed: int) -> pd.Series:
        table, rng = Study(gap=2).table(people, seed), np.random.default_rng([seed, 2])
        noise, *labs = rng.normal(size=(31, people))[:, table["participant"]]
        if case == "offset by site":
            sicker_site = table.groupby("participant")["marker"].transform("first") > 0
            table = table.assign(tested=noise + sicker_site, site=np.where(sicker_site, "north", "south"))
            table = table.drop(columns="marker")
        else:
            tested = table.pop("marker") if case == "real, many inputs" else table["marker"] + 0.75 * noise
            table = table.assign(tested=tested, **{f"lab{number}": values for number, values in enumerate(labs)})
        table.loc[table["age"].isna(), table.columns.drop(["participant", "years", "diagnosis"])] = np.nan
        examples = build_examples(forecog.read_cohort(table), TaskSettings())
        return hazard_ratios(examples, [examples.question.measures["tested"]]).table.iloc[0]

    def row(case: str, effect: float) -> list[str]:
        found = pd.DataFrame([fitted(case, seed) for seed in range(cohorts)])
        covered = (found["low"] <= np.exp(effect)) & (np.exp(effect) <= found["high"])
        typical = np.exp(np.log(found["hazard_ratio"]).mean())
        return [case, f"{np.exp(effect):.2f}", f"{typical:.2f}", f"{covered.mean():.0%}"]

    cases = "offset by site", "echo, many inputs", "real, many inputs"
    print_table(["marker", "true ratio", "geometric mean", "interval holds it"], map(row, cases, (0, 0, MARKER_EFFECT)))


if __name__ == "__main__":
    BENCHMARKS = {"calibration": calibration, "intervals": intervals, "markers": markers, "ratios": ratios}
    BENCHMARKS[sys.argv[1]](*map(int, sys.argv[2:]))
