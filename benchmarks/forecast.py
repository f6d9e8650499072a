"""The ensemble's accuracy on real cohorts, beside SPAN-AED and the peers, with intervals from resampling people.

    python -m benchmarks.forecast [--members]

It needs the environments .peers/sksurv and .peers/leaspy. The peers' forecasts are kept in .peers/forecasts and
reused. `--members` compares the ensemble's members instead.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.forecast_folds import HORIZONS, read_forecasts, write_folds
from benchmarks.timing import peer_python, print_table, time_process
from forecog import read_cohort, stats
from forecog.learners.ensemble.learner import MEMBERS
from forecog.learners.forecast import interpolate
from forecog.model import Recipe
from forecog.tasks import Examples, TaskName, TaskSettings, build_examples

SEEDS = (0, 1, 2)
RISK_YEARS = {"paquid": 5, "oasis2": 3}
OURS: dict[str, tuple[Recipe, TaskName]] = {
    "ensemble": (Recipe("ensemble"), "forecast"),
    "span-aed": (Recipe("span-aed"), "conversion"),
    "span-aed-every-visit": (Recipe("span-aed"), "forecast"),
    "carry-forward": (Recipe("carry-forward"), "forecast"),
}
PEERS = dict.fromkeys(["cox-latest", "cox-history", "survival-forest", "lightgbm"], "sksurv") | {"leaspy": "leaspy"}
PARTS = {f"only-{member}": {"members": [member]} for member in MEMBERS}
PARTS |= {f"without-{member}": {"members": [other for other in MEMBERS if other != member]} for member in MEMBERS}
PARTS |= {"smooth-medians": {"whole_medians": False}}
DIGITS = {"C": 3, "Brier": 4, "MMSE MAE": 3, "90% interval covers": 3}


def forecast(model: str, folders: list[Path]) -> dict[str, np.ndarray]:
    if model not in PEERS:
        recipe, task = OURS.get(model) or (Recipe("ensemble", PARTS[model]), "forecast")
        for folder in folders:
            fitted = recipe.fit(build_examples(read_cohort(folder / "training.csv"), TaskSettings(task=task)), 0)
            fitted.predict(folder / "histories.csv", horizons=HORIZONS).to_csv(folder / f"{model}.csv", index=False)
    elif missing := [folder for folder in folders if not (folder / f"{model}.csv").exists()]:
        time_process(
            [peer_python(PEERS[model]), Path(__file__).with_name(f"forecast_{PEERS[model]}.py"), model, *missing]
        )
    return read_forecasts(model, folders)


class Judge:
    """Scores forecasts of one cohort. Every model meets the same resamples, so differences are paired."""

    def __init__(self, examples: Examples, years: float) -> None:
        self.examples, self.years = examples, years
        self.later = examples.later[examples.later["time"] <= HORIZONS[-1]].dropna(subset="mmse")
        self.bootstrap = stats.Bootstrap(examples.people, 2000, seed=0)

    def figures(self, splits: list[dict[str, np.ndarray]]) -> dict[str, tuple[float, np.ndarray]]:
        """Each metric's mean over the splits, with its resamples."""
        each, person = [dict(self._metrics(split)) for split in splits], self.examples.person
        means = {name: stats.average([metrics[name] for metrics in each]) for name in each[0]}
        people = {name: person if name in ("C", "Brier") else person[self.later["landmark"]] for name in means}
        return {name: (mean.value, self.bootstrap.draws(mean, people[name])) for name, mean in means.items()}

    def covered(self, split: dict[str, np.ndarray]) -> np.ndarray:
        low, high = (self._at_later_visits(split[name]) for name in ("mmse_low", "mmse_high"))
        if not (split["mmse_low"] % 1).any():  # Whole bounds stay whole between horizons.
            low, high = low.round(), high.round()
        return self.later["mmse"].between(low, high).to_numpy()

    def _metrics(self, split: dict[str, np.ndarray]) -> Iterator[tuple[str, stats.Statistic]]:
        time, event = self.examples.time, self.examples.event
        if "risk_dementia" in split:
            risk = split["risk_dementia"][:, list(HORIZONS).index(self.years)]
            yield "C", stats.harrell_c(time, event * (time <= self.years), risk)
            yield "Brier", stats.brier(stats.Censoring(time, event).status(self.years), risk)
        if "mmse" in split:
            yield "MMSE MAE", stats.mean(np.abs(self._at_later_visits(split["mmse"]) - self.later["mmse"].to_numpy()))
        if "mmse_low" in split:
            yield "90% interval covers", stats.mean(self.covered(split))

    def _at_later_visits(self, curves: np.ndarray) -> np.ndarray:
        return interpolate(HORIZONS, curves[self.later["landmark"]], self.later[["time"]].to_numpy())[:, 0]


def cell(metric: str, figures: dict, ours: dict) -> str:
    """A figure with its 95% interval, starred if the interval of its difference from the ensemble's excludes zero."""
    if metric not in figures:
        return ""
    value, draws = figures[metric]
    low, high = stats.interval(draws - ours[metric][1])
    shown = [f"{number:.{DIGITS[metric]}f}" for number in (value, *stats.interval(draws))]
    return f"{shown[0]} ({shown[1]} to {shown[2]}){' *' if low > 0 or high < 0 else ''}"


def print_coverage(judge: Judge, splits: list[dict[str, np.ndarray]]) -> None:
    covered = pd.Series(np.mean([judge.covered(split) for split in splits], axis=0))
    latest = judge.examples.landmarks.known["mmse"].to_numpy()[judge.later["landmark"]]
    groups = {"years ahead": (judge.later["time"].to_numpy(), [0, 3, 6, 10]), "latest MMSE": (latest, [0, 24, 27, 30])}
    for name, (values, edges) in groups.items():
        shares = covered.groupby(pd.cut(values, edges))
        print(f"\nCoverage by {name}:", "; ".join(f"{span} {part.mean():.3f} of {len(part)}" for span, part in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", action="store_true")
    options = parser.parse_args()
    for cohort, years in RISK_YEARS.items():
        (examples, *_), splits = zip(*(write_folds(cohort, seed) for seed in SEEDS), strict=True)
        judge, models = Judge(examples, years), ["ensemble", *PARTS] if options.members else [*OURS, *PEERS]
        # Leaspy takes minutes a split, and so gets only the first.
        found = {model: [forecast(model, s) for s in splits[: 1 if model == "leaspy" else None]] for model in models}
        figures = {model: judge.figures(forecasts) for model, forecasts in found.items()}
        events = len(set(examples.person[examples.event == 1]))
        print(f"\n{cohort}: {len(examples)} landmarks of {examples.people}, {events} events, {len(judge.later)} scores")
        rows = ([model, *(cell(name, own, figures["ensemble"]) for name in DIGITS)] for model, own in figures.items())
        print_table(["model", *DIGITS], rows)
        print_coverage(judge, found["ensemble"])


if __name__ == "__main__":
    main()
