"""Whether the ensemble's risks are right: with deaths in PAQUID, against a simulation's truth, and with gaps.

python -m benchmarks.forecast_calibration
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.timing import REAL_DATA, print_table
from forecog import read_cohort, simulate_cohort, stats
from forecog.learners.ensemble import Ensemble, EnsemblePredictor
from forecog.tasks import Event, Examples, Landmarks, TaskSettings, build_examples

ABSENT = [(), ("pet",), ("csf",), ("mri",), ("cognitive",), ("pet", "csf", "mri", "genetics")]


def with_deaths() -> Iterator[list[str]]:
    examples = build_examples(read_cohort(REAL_DATA / "cohorts" / "paquid_deaths.csv"), TaskSettings())
    fold, years = examples.assign_folds(5, seed=0), np.array([10.0])
    held_out = [
        Ensemble().fit(examples.take(fold != k), 0).predict(examples.landmarks.take(fold == k), years) for k in range(5)
    ]
    for name, cause, part in (("dementia", Event.ENDPOINT, "risk"), ("death", Event.COMPETING, "competing_risk")):
        forecast = np.concatenate([getattr(each, part) for each in held_out]).mean()
        observed = stats.aalen_johansen(examples.time, examples.event, years, cause=cause).item()
        yield [name, f"{forecast:.3f}", f"{observed:.3f}"]


def against_truth(predictor: EnsemblePredictor, baselines: Examples, truths: pd.DataFrame) -> Iterator[list[str]]:
    years, at_risk = np.array([2.5, 5.5, 9.5]), baselines.at_risk
    forecast = predictor.predict(baselines.landmarks, years)
    for name, risks in (("dementia", forecast.risk), ("death", forecast.competing_risk)):
        for horizon, risk in zip(years, risks[at_risk].T, strict=True):
            truth = truths[f"risk_{name}", horizon].loc[baselines.landmarks.participants[at_risk]].to_numpy()
            groups = [slice(None), *np.array_split(np.argsort(risk), 4)]
            yield [name, str(horizon), *(f"{risk[group].mean():.2f} / {truth[group].mean():.2f}" for group in groups)]


def with_gaps(predictor: EnsemblePredictor, baselines: Examples) -> Iterator[list[str]]:
    years, at_risk, visits = np.arange(1.0, 6), baselines.at_risk, baselines.landmarks.visits
    later = baselines.later.dropna(subset="mmse").query("0.8 < time < 5.2 and abs(time - time.round()) < 0.2")
    where = later["landmark"], later["time"].round().astype(int) - 1
    for modalities in ABSENT:
        names = [measure.name for measure in baselines.question.inputs if measure.modality in modalities]
        gapped = visits.assign(**{name: visits[name].shift(len(visits)) for name in names})
        forecast = predictor.predict(Landmarks(gapped, baselines.landmarks.rows), years)
        risk = forecast.risk[at_risk, -1]
        figures = (
            stats.harrell_c(baselines.time[at_risk], baselines.event[at_risk], risk).value,
            risk.mean(),
            (forecast.scores["mmse"][where] - later["mmse"]).abs().mean(),
            later["mmse"].between(forecast.lows["mmse"][where], forecast.highs["mmse"][where]).mean(),
        )
        yield [", ".join(modalities) or "nothing", *(f"{figure:.3f}" for figure in figures)]


def main() -> None:
    print_table(["ten-year risk of", "mean forecast", "observed"], with_deaths())
    training, unseen = (simulate_cohort(n, seed=n, deaths=True, dropout=False) for n in (1200, 3000))
    examples = build_examples(training.cohort, TaskSettings())
    predictor = Ensemble().fit(examples, 0)
    baselines = build_examples(unseen.cohort, examples.rules, examples.question)
    baselines = baselines.take(baselines.landmarks.known["years"].eq(0).to_numpy())
    truths = unseen.true_risk([2.5, 5.5, 9.5]).pivot(index="participant", columns="horizon")
    header = ["synthetic: forecast / true risk of", "years", "everyone", "lowest quarter", "second", "third", "highest"]
    print_table(header, against_truth(predictor, baselines, truths))
    print_table(
        ["synthetic: absent", "C", "mean risk", "MMSE MAE", "90% interval covers"], with_gaps(predictor, baselines)
    )


if __name__ == "__main__":
    main()
