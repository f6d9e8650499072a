"""How fast forecasts are assessed, and how far the intervals and verdicts can be trusted. All data is synthetic.

python -m benchmarks.assessment speed | intervals | noise | audits
"""

from __future__ import annotations

import json
import sys
import tempfile
import tracemalloc
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import best_of, peer_python, print_table, time_process
from forecog import stats
from forecog.cohort.simulation import simulate_cohort
from forecog.evaluation import HeldOut, assess
from forecog.evaluation.folds import horizon_grid
from forecog.model import Recipe
from forecog.tasks import Examples, TaskSettings, build_examples
from tests.evaluation.forecasts import cross_validated, shuffled

RESAMPLES = 1000
PEER_RESAMPLES = 200
PEER = """
import json, sys, time, numpy as np
from lifelines.utils import concordance_index
from sksurv.metrics import concordance_index_censored
years, event, risk = np.load(sys.argv[1])
peers = {
    "scikit-survival": lambda rows: concordance_index_censored(event[rows] == 1, years[rows], risk[rows]),
    "lifelines": lambda rows: concordance_index(years[rows], -risk[rows], event[rows]),
}
seconds = {}
for name, peer in peers.items():
    start = time.perf_counter()
    for rows in np.random.default_rng(0).integers(len(risk), size=(int(sys.argv[2]), len(risk))):
        peer(rows)
    seconds[name] = time.perf_counter() - start
print(json.dumps(seconds))
"""


def examples_of(task: str, people: int, seed: int, **options: bool) -> Examples:
    return build_examples(simulate_cohort(people, seed=seed, **options).cohort, TaskSettings(task=task))


def forecasts_for(examples: Examples, models: dict) -> HeldOut:
    horizons = horizon_grid(examples)
    forecasts = {name: [fit.forecast(examples.landmarks, horizons)] for name, fit in models.items()}
    return HeldOut(examples, forecasts, examples.assign_folds(5, 0)[None], min(examples.follow_up, 10))


def timed(label: str, held_out: HeldOut, *, full: bool = True) -> tuple:
    call = partial(assess, held_out, seed=0, resamples=RESAMPLES, full=full)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return label, f"{held_out.examples.people:,}", f"{len(held_out.examples):,}", best_of(1, call), round(peak / 2**20)


def speed() -> None:
    conversion = examples_of("conversion", 1200, 1)
    fitted = {name: Recipe(name).fit(examples_of("conversion", 1200, 0), 0) for name in ("cox", "logistic")}
    two = forecasts_for(conversion, fitted)
    both = replace(two.forecasts["cox"][0], classes=two.forecasts["logistic"][0].classes)
    many = replace(two, forecasts={f"variant-{number}": [both] for number in range(23)} | dict(two.forecasts))
    training = examples_of("forecast", 400, 0)
    fitted = {name: Recipe(name).fit(training, 0) for name in ("ensemble", "cox", "carry-forward", "average")}
    cohorts = [forecasts_for(examples_of("forecast", people, 1), fitted) for people in (1200, 12_000)]
    rows = [timed("conversion, 25 models", many), timed("the same, metrics only", many, full=False)]
    rows += [timed("forecast, 4 models", held_out) for held_out in cohorts]
    print_table(["assessment", "people", "landmarks", "seconds", "peak MB"], rows)

    outcomes = conversion.time, conversion.event, both.risk.mean(axis=1)

    def ours() -> None:
        stats.Bootstrap(len(conversion), PEER_RESAMPLES, seed=0).draws(stats.harrell_c(*outcomes), conversion.person)

    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "outcomes.npy"), outcomes)
        peers = json.loads(time_process([peer_python("oracles"), "-c", PEER, path, PEER_RESAMPLES]).output)
    seconds = {"forecog": best_of(3, ours), **peers}
    print_table(
        [f"Harrell's C in {PEER_RESAMPLES} resamples", "ms"], ((name, 1000 * each) for name, each in seconds.items())
    )


def _sample(rng: np.random.Generator, people: int, landmarks: int) -> tuple[np.ndarray, dict[str, stats.Statistic]]:
    """Yearly visits, censoring and a competing event, with `landmarks` closely related rows a person."""
    person = np.repeat(np.arange(people), landmarks)
    marker = rng.normal(size=people)
    times = np.ceil([rng.uniform(0, 9, people), rng.exponential(6 * np.exp(-marker)), rng.exponential(15, people)])
    time, event = times.min(axis=0)[person], np.array([1, 2, 0])[times[[1, 2, 0]].argmin(axis=0)][person]
    risk = 1 - np.exp(-0.4 * np.exp(marker[person] + rng.normal(0, 0.5, len(person))))
    status = stats.Censoring(time, event).status(4)
    return person, {
        "Harrell's C": stats.harrell_c(time, event, risk),
        "Uno's C": stats.uno_c(time, event, risk, until=4),
        "time-dependent AUC": stats.time_auc(status, risk),
        "Brier score": stats.brier(status, risk),
        "observed/expected": stats.observed_over_expected(status, risk),
        "calibration slope": stats.calibration_slope(status, risk),
        "average precision": stats.average_precision(event == 1, risk),
    }


def intervals(cohorts: int = 1000) -> None:
    rng = np.random.default_rng(0)
    truth = {name: statistic.value for name, statistic in _sample(rng, 500_000, 1)[1].items()}
    held: Counter = Counter()
    for people in (100, 500):
        bootstrap = stats.Bootstrap(people, RESAMPLES, seed=0)
        for _ in range(cohorts):
            person, statistics = _sample(rng, people, 3)
            for name, statistic in statistics.items():
                _, low, high = bootstrap.estimate(statistic, person).with_interval()
                held[name, people] += low <= truth[name] <= high
    rows = ((name, *(f"{held[name, people] / cohorts:.1%}" for people in (100, 500))) for name in truth)
    print_table(["95% interval holds the truth", "100 people", "500 people"], rows)


def noise(cohorts: int = 100) -> None:
    def rows() -> Iterator[tuple]:
        for task, names in {"conversion": ("cox", "logistic"), "trajectory": ("elastic-net", "logistic")}.items():
            settings = TaskSettings(task=task, inputs=("age", "sex", "education", "apoe4", "faq", "ravlt_immediate"))
            examples, counts = build_examples(simulate_cohort(500).cohort, settings), np.zeros(3, dtype=int)
            for seed in range(cohorts):
                found = assess(cross_validated(shuffled(examples, seed), names), seed=seed)
                above = found.differences.query("kind == 'chance'")["low"] > 0
                counts += above.any(), found.verdicts["beats_chance"].any(), found.audits["flagged"].any()
            yield task, cohorts, *counts

    print_table(["shuffled outcomes", "runs", "an interval above chance", "said to beat chance", "flagged"], rows())


def audits(cohorts: int = 20) -> None:
    def runs_flagged(task: str, *, confounded: bool) -> int:
        drawn = (examples_of(task, 1200, seed, confounded=confounded) for seed in range(cohorts))
        held_out = (HeldOut(each, {}, np.zeros((1, len(each)), dtype=int), each.follow_up) for each in drawn)
        return sum(assess(each, seed=0).audits["flagged"].any() for each in held_out)

    cases = [("conversion", True), ("conversion", False), ("trajectory", False), ("forecast", False)]
    rows = ((task, confounded, cohorts, runs_flagged(task, confounded=confounded)) for task, confounded in cases)
    print_table(["task", "confounded", "cohorts", "flagged"], rows)


if __name__ == "__main__":
    {"speed": speed, "intervals": intervals, "noise": noise, "audits": audits}[sys.argv[1]]()
