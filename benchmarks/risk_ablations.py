"""What each correction on the way to a risk buys: one figure with it, and the same figure without it.

    python -m benchmarks.risk_ablations

All cohorts but PAQUID are synthetic. A figure is the mean over a few training cohorts.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import pandas as pd

import forecog
from benchmarks.timing import REAL_DATA, print_table
from forecog import stats
from forecog.learners import cox
from forecog.learners.ensemble import Ensemble, few_inputs, learner, risks
from forecog.model import Recipe
from forecog.tasks import TaskSettings, ascertainment, build_examples
from tests.illness import STUDIES, bent, declining, draw_people, still_free_at, true_risks, watch_in_clinic

SEEDS = (0, 1, 2)
NEW = draw_people(1000, seed=99)
NO_SCORES = {"forecast.scores": []}


def from_later_visits(model: str, people: int) -> tuple[np.ndarray, np.ndarray]:
    """Training cohorts by new people: their three-year risks after four years free, and whether dementia then began."""
    table, onset = declining(12_000, seed=99)
    visits, happened = still_free_at(table, onset, years=4, horizon=3)
    fitted = (forecog.fit(declining(people, seed)[0], model=model, settings=NO_SCORES) for seed in SEEDS)
    forecasts = (each.predict(visits, horizons=[3]).set_index("participant") for each in fitted)
    return np.array([each.loc[happened.index, "risk_dementia"] for each in forecasts]), happened.to_numpy()


def later_log_loss() -> float:
    risk, happened = from_later_visits("ensemble", 5000)
    return -np.log(np.where(happened, risk, 1 - risk).clip(min=1e-4)).mean()


def later_over_truth() -> float:
    risk, happened = from_later_visits("cox", 1500)
    return risk.mean() / happened.mean()


def over_truth(watch: Callable[..., pd.DataFrame], column: str, horizon: int) -> float:
    truth = true_risks(NEW, [horizon])[column == "risk_death"]
    fitted = (forecog.fit(watch(draw_people(3000, seed), seed), model="cox") for seed in SEEDS)
    return np.mean([each.predict(NEW, horizons=[horizon])[column].mean() for each in fitted]) / truth.mean()


def in_whole_years(people: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A row at entry, and one at the end of the year in which dementia began, death came, or eight years had passed."""
    onset, death = true_risks(people, np.arange(1, 9))
    draw = np.random.default_rng([seed, 5]).random((len(people), 1))
    ill, dead = draw < onset, 1 - draw < death
    years = np.minimum((~ill & ~dead).sum(axis=1) + 1, 8)
    outcome = np.select([ill[:, -1], dead[:, -1]], ["dementia", "dead"], "nondemented")
    return pd.concat([people, people[["participant"]].assign(years=years, diagnosis=outcome)])


def over_share_in_whole_years() -> float:
    ratios = []
    for seed in SEEDS:
        people = draw_people(3000, seed)
        table = in_whole_years(people, seed)
        risk = forecog.fit(table, model="cox", settings={"onset": "exact"}).predict(people, horizons=[1])
        ratios.append(risk["risk_dementia"].sum() / table.eval("years == 1 and diagnosis == 'dementia'").sum())
    return np.mean(ratios)


def error_with_bent_hazards() -> float:
    truth = pd.Series(true_risks(NEW, [5], bent)[0][:, 0], NEW["participant"])
    tables = (STUDIES["three-yearly"].watch(draw_people(4000, seed), seed, bent) for seed in SEEDS)
    forecasts = (forecog.fit(table).predict(NEW, horizons=[5]).set_index("participant") for table in tables)
    return np.mean([(each["risk_dementia"] - truth).abs().mean() for each in forecasts])


@cache
def simulated(people: int, seed: int):
    return forecog.simulate_cohort(people, seed=seed, deaths=True)


def error_given_only(*inputs: str) -> float:
    """The largest gap between forecast and truth among the fifths of people, by a model of some 50 inputs."""
    unseen = simulated(3000, 99)
    first = unseen.cohort.visits.drop_duplicates("participant").query("diagnosis != 'dementia'")
    truth = unseen.true_risk(5).set_index("participant").loc[first["participant"], "risk_dementia"].to_numpy()
    gaps = []
    for seed in SEEDS[:2]:
        model = forecog.fit(simulated(800, seed).cohort, settings=NO_SCORES)
        risk = model.predict(first[["participant", "years", *inputs]], horizons=[5])["risk_dementia"].to_numpy()
        gaps.append([(risk - truth)[fifth].mean() for fifth in np.array_split(np.argsort(risk), 5)])
    return np.abs(np.mean(gaps, axis=0)).max()


def brier_in_paquid() -> float:
    examples = build_examples(forecog.read_cohort(REAL_DATA / "cohorts/paquid.csv"), TaskSettings())
    examples = examples.take(examples.at_risk)
    scores = []
    for seed in SEEDS:
        folds, risk = examples.assign_folds(5, seed), np.empty(len(examples))
        for fold in range(5):
            model = Recipe("ensemble").fit(examples.take(folds != fold), seed)
            risk[folds == fold] = model.forecast(examples.take(folds == fold).landmarks, np.array([5.0])).risk[:, 0]
        status = stats.Censoring(examples.time, examples.event).status(5.0)
        scores.append(stats.brier(status, risk).value)
    return np.mean(scores)


def nobody(people: pd.DataFrame, *_: object) -> np.ndarray:
    return np.zeros(len(people), dtype=bool)


def rows() -> Iterator[list[str]]:
    few, undiagnosed = ("age", "sex", "diagnosis", "mmse"), ("age", "sex")
    ablations = [
        (
            "calibration by history (ensemble)",
            "log loss of the three-year risk, after four years free",
            later_log_loss,
            patch.object(risks, "_CLEAR_GAIN", np.inf),
        ),
        (
            "the term for years followed (`cox`)",
            "three-year risk over truth, after four years free",
            later_over_truth,
            patch.object(cox, "MIN_PEOPLE_STORED", np.inf),
        ),
        (
            "visits that symptoms bring on",
            "one-year risk over truth, in a clinic",
            partial(over_truth, watch_in_clinic, "risk_dementia", 1),
            patch("forecog.tasks.observation._onset_brings_visits", return_value=False),
        ),
        (
            "deaths after dropout",
            "ten-year risk of death over truth, where only deaths are traced",
            partial(over_truth, STUDIES["registry, the living untraced"].watch, "risk_death", 10),
            patch.object(ascertainment, "_would_have_left", nobody),
        ),
        (
            "deaths as records stop",
            "five-year risk of death over truth, with staggered entry and no dates",
            partial(over_truth, STUDIES["staggered entry, no dates"].watch, "risk_death", 5),
            patch.object(ascertainment, "_died_as_records_stopped", nobody),
        ),
        (
            "spreading tied times",
            "one-year risk over the share who had onset, with times in whole years",
            over_share_in_whole_years,
            patch.object(stats.Observed, "with_ties_spread", lambda observed: observed),
        ),
        (
            "splines",
            "error of a person's five-year risk, with hazards that are not linear",
            error_with_bent_hazards,
            patch.object(learner, "_CLEAR_GAIN", np.inf),
        ),
        (
            "few inputs",
            "largest error among fifths of people, given 4 of about 50 inputs",
            partial(error_given_only, *few),
            patch.object(few_inputs.Stripped, "draw", return_value=None),
        ),
        (
            "mixing over diagnoses",
            "the same, given age and sex",
            partial(error_given_only, *undiagnosed),
            patch.object(Ensemble, "mixes_diagnoses", False),
        ),
        (
            "more weight on near intervals",
            "five-year Brier score in PAQUID",
            brier_in_paquid,
            patch.object(risks, "_NEARNESS", 0),
        ),
    ]
    for correction, figure, measure, removed in ablations:
        with_it = measure()
        with removed:
            yield [correction, figure, f"{with_it:.4f}", f"{measure():.4f}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", forecog.InputWarning)
    print_table(["correction", "figure", "with it", "without it"], rows())
