"""The ensemble's accuracy on real cohorts, beside its peers, with intervals from resampling people.

    python -m benchmarks.forecast [--members]

It needs the environment .peers/sksurv. The peers' forecasts are kept in .peers/forecasts and
reused. `--members` compares the ensemble's members instead.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.forecast_folds import HORIZONS, read_forecasts, write_folds
from benchmarks.timing import peer_python, print_table, time_process
from forecog import InputWarning, read_cohort, stats
from forecog.learners.forecast import interpolate
from forecog.model import Recipe
from forecog.tasks import Examples, TaskSettings, build_examples

SEEDS = (0, 1, 2)
RISK_YEARS = {"paquid": 5, "oasis2": 3, "dallas": 0}
OURS = ("ensemble", "boosting", "carry-forward")
RISK_PEERS = ("cox-latest", "cox-history", "survival-forest")
PEERS = (*RISK_PEERS, "lightgbm")
MEMBERS = {
    "ridge alone": ["ridge"],
    "without forest": ["ridge", "course"],
    "without course": ["ridge", "forest"],
    "with network": ["ridge", "forest", "network", "course"],
}
DIGITS = {"C": 3, "Brier": 4, "MMSE MAE": 3, "90% interval covers": 3, "interval score": 2}


def forecast(model: str, folders: list[Path], years: float) -> dict[str, np.ndarray]:
    if model not in PEERS:
        recipe = Recipe("ensemble", {"members": MEMBERS[model]}) if model in MEMBERS else Recipe(model)
        for folder in folders:
            fitted = recipe.fit(build_examples(read_cohort(folder / "training.csv"), TaskSettings()), 0)
            fitted.predict(folder / "histories.csv", horizons=HORIZONS).to_csv(folder / f"{model}.csv", index=False)
    elif missing := [folder for folder in folders if not (folder / f"{model}.csv").exists()]:
        script = Path(__file__).with_name("forecast_sksurv.py")
        time_process([peer_python("sksurv"), script, model, *missing], {"RISK_YEARS": str(years)})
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

    def _metrics(self, split: dict[str, np.ndarray]) -> Iterator[tuple[str, stats.Statistic]]:
        time, event, observed = self.examples.time, self.examples.event, self.later["mmse"].to_numpy()
        if "risk_dementia" in split:
            risk = split["risk_dementia"][:, list(HORIZONS).index(self.years)]
            yield "C", stats.harrell_c(time, event * (time <= self.years), risk)
            yield "Brier", stats.brier(stats.Censoring(time, event).status(self.years), risk)
        if "mmse" in split:
            yield "MMSE MAE", stats.mean(np.abs(self._at_later_visits(split["mmse"]) - observed))
        if "mmse_low" in split:
            low, high = (self._at_later_visits(split[name]) for name in ("mmse_low", "mmse_high"))
            missed = (low - observed).clip(0) + (observed - high).clip(0)
            yield "90% interval covers", stats.mean(missed == 0)
            yield "interval score", stats.mean(high - low + 20 * missed)

    def _at_later_visits(self, curves: np.ndarray) -> np.ndarray:
        """Rounded, for every model alike, since the MMSE is whole and rounding lowers absolute error."""
        return interpolate(HORIZONS, curves[self.later["landmark"]], self.later[["time"]].to_numpy())[:, 0].round()


def cell(metric: str, figures: dict, ours: dict) -> str:
    """A figure, starred if the 95% interval of its difference from the ensemble's excludes zero."""
    if metric not in figures:
        return ""
    value, draws = figures[metric]
    low, high = stats.interval(draws - ours[metric][1])
    return f"{value:.{DIGITS[metric]}f}{' *' if low > 0 or high < 0 else ''}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    for cohort, years in RISK_YEARS.items():
        (examples, *_), splits = zip(*(write_folds(cohort, seed) for seed in SEEDS), strict=True)
        judge, models = Judge(examples, years), ["ensemble", *MEMBERS] if options.members else [*OURS, *PEERS]
        models = [model for model in models if years or model not in RISK_PEERS]
        found = {model: [forecast(model, folders, years) for folders in splits] for model in models}
        figures = {model: judge.figures(forecasts) for model, forecasts in found.items()}
        events = len(set(examples.person[examples.event == 1]))
        print(f"\n{cohort}: {len(examples)} landmarks of {examples.people}, {events} events, {len(judge.later)} scores")
        rows = ([model, *(cell(name, own, figures["ensemble"]) for name in DIGITS)] for model, own in figures.items())
        print_table(["model", *DIGITS], rows)


if __name__ == "__main__":
    main()
