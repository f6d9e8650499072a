"""How often a risk's 90% interval holds the mean forecast over training cohorts, and how often the true risk.

    python -m benchmarks.risk_intervals [COHORTS]

The cohorts are synthetic, with visits every two years. `cox` is the right model where hazards are proportional, and a
wrong one where they are bent. Figures are for the five-year risk of dementia.
"""

import sys
import time
from collections.abc import Iterator

import numpy as np

import forecog
from benchmarks.timing import print_table
from forecog.learners import make_learner, risk_interval
from forecog.tasks import TaskSettings, build_examples, latest_landmarks
from tests.illness import Study, bent, draw_people, proportional, true_risks

YEARS = np.array([5.0])
NEW = draw_people(300, seed=999).sort_values("participant")


def rows(cohorts: int) -> Iterator[list[str]]:
    for law in (proportional, bent):
        truth = true_risks(NEW, YEARS, law)[0]
        for people in (120, 300, 1200):
            tables = (Study(2).watch(draw_people(people, seed), seed, law) for seed in range(cohorts))
            training = [build_examples(forecog.read_cohort(table), TaskSettings()) for table in tables]
            landmarks = latest_landmarks(forecog.read_cohort(NEW), training[0].question)
            cells = [law.__name__, f"{people:,}"]
            for learner in map(make_learner, ("ensemble", "cox")):
                forecasts = [learner.fit_with_intervals(each, 0).predict(landmarks, YEARS) for each in training]
                risks = np.array([each.risk for each in forecasts])
                low, high = risk_interval(risks, np.array([each.risk_error for each in forecasts]))
                cells += [f"{((low <= held) & (held <= high)).mean():.2f}" for held in (risks.mean(axis=0), truth)]
            yield cells


def cost() -> Iterator[list[str]]:
    examples = build_examples(forecog.simulate_cohort(1200, deaths=True).cohort, TaskSettings())
    for name in ("ensemble", "cox"):
        learner, seconds = make_learner(name), []
        for fit in (learner.fit, learner.fit, learner.fit_with_intervals):
            start = time.process_time()
            fit(examples, 0)
            seconds.append(time.process_time() - start)
        yield [name, f"{seconds[2] / seconds[1]:.2f}"]


if __name__ == "__main__":
    held = [f"{model}: holds the {what}" for model in ("ensemble", "cox") for what in ("mean", "truth")]
    print_table(["hazards (synthetic)", "people", *held], rows(int(sys.argv[1]) if sys.argv[1:] else 40))
    print_table(["model", "CPU time of fitting with intervals, over that without"], cost())
