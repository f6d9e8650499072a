"""Synthetic studies of a known illness-death process, which differ only in how people are watched."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

END, STEP = 12.0, 0.05
GRID = np.arange(STEP / 2, END, STEP)


def draw_people(count, seed):
    random = np.random.default_rng(seed)
    ages, markers = random.uniform(65, 88, count).round(1), random.normal(size=count).round(2)
    names = [f"s{seed}p{n}" for n in range(count)]
    return pd.DataFrame(
        {"participant": names, "years": 0.0, "diagnosis": "nondemented", "age": ages, "marker": markers}
    )


def proportional(age, marker):
    death = np.exp(-3.4 + 0.09 * age)
    return np.exp(-3.6 + 0.1 * age + 0.7 * marker), death, 3 * death


def bent(age, marker):
    """Neither linear nor proportional: age saturates, and only a raised marker matters, less so in the old."""
    death = np.exp(-3.5 + 0.07 * age + 0.002 * age**2)
    return np.exp(-3.7 + 1.3 * np.tanh(age / 10) + (1 - 0.03 * age) * marker.clip(0)), death, 2 * death + 0.05


def _hazards(people, law):
    return law(people[["age"]].to_numpy() + GRID - 77, people[["marker"]].to_numpy())


def true_risks(people, horizons, law=proportional):
    """The chances of onset, and of death before it, each as people by horizons."""
    onset, death, _ = _hazards(people, law)
    leaving = -np.diff(np.exp(-STEP * np.cumsum(onset + death, axis=1)), prepend=1, axis=1)
    columns = np.round(np.array(horizons) / STEP).astype(int) - 1
    return [np.cumsum(leaving * hazard / (onset + death), axis=1)[:, columns] for hazard in (onset, death)]


@dataclass(frozen=True)
class Study:
    gap: float
    dropout: float = 0.04
    registry: bool = False
    """Whether deaths are learned after people leave."""
    traces_living: bool = True
    deaths_after_diagnosis: bool = True
    shortest: float = END
    """With staggered entry, each person's records stop between this many years and `END`, deaths included."""

    def watch(self, people, seed, law=proportional):
        random = np.random.default_rng([seed, 1])

        def first_time(hazard):
            reached = STEP * np.cumsum(hazard, axis=1) > random.exponential(size=(len(people), 1))
            return np.where(reached.any(axis=1), GRID[reached.argmax(axis=1)], np.inf)[:, None]

        onset, death, death_after = _hazards(people, law)
        ill = first_time(onset)
        died = first_time(np.where(ill < GRID, death_after, death)) + 0.013
        planned = np.arange(0, END - 0.2, self.gap)
        times = (planned + (planned > 0) * random.uniform(-0.15, 0.15, (len(people), len(planned)))).round(2)
        meant = times < random.exponential(1 / self.dropout, (len(people), 1))
        closes = np.random.default_rng([seed, 2]).uniform(self.shortest, END, (len(people), 1))
        stays, meant = meant, meant & (times < closes)
        attended = meant & (times < died)
        heard_until = closes if self.registry else np.minimum((times * stays).max(axis=1, keepdims=True), closes)
        dead = (died < heard_until)[:, 0]
        if not self.deaths_after_diagnosis:
            dead &= ~(attended & (times > ill)).any(axis=1)

        person = attended.nonzero()[0]
        diagnosis = np.where((times > ill)[attended], "dementia", "nondemented")
        visits = people.iloc[person].assign(years=times[attended], diagnosis=diagnosis)
        names = people[["participant"]]
        rows = [
            visits.assign(age=visits["age"] + visits["years"]),
            names[dead].assign(years=died[dead, 0], diagnosis="dead"),
        ]
        if self.registry and self.traces_living:
            living = (died >= closes)[:, 0]
            rows.append(names[living].assign(years=closes[living, 0]))
        return pd.concat(rows).sort_values(["participant", "years"], ignore_index=True)


STUDIES = {
    "yearly": Study(1),
    "three-yearly": Study(3),
    "registry": Study(2, 0.1, registry=True),
    "registry, the living untraced": Study(2, 0.1, registry=True, traces_living=False),
    "no deaths after diagnosis": Study(2, deaths_after_diagnosis=False),
    "staggered entry, no dates": Study(3, shortest=1),
}
