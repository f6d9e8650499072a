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


def watch_in_clinic(people, seed, usual=0.4, prompted=1.6):
    """Visits come at random, `usual` a year, and `prompted` more once dementia has begun. Each record has an end."""
    random = np.random.default_rng([seed, 3])
    onset, death, death_after = _hazards(people, proportional)
    ill = np.logical_or.accumulate(random.random(onset.shape) < STEP * onset, axis=1)
    dead = np.logical_or.accumulate(random.random(onset.shape) < STEP * np.where(ill, death_after, death), axis=1)
    in_care = ~dead & (random.uniform(3, END, (len(people), 1)) > GRID)
    person, step = np.nonzero(in_care & (random.random(onset.shape) < STEP * (usual + prompted * ill)))

    years = GRID[step] + STEP / 4
    diagnosis = np.where(ill[person, step], "dementia", "nondemented")
    visits = people.iloc[person].assign(years=years, age=people["age"].to_numpy()[person] + years, diagnosis=diagnosis)
    last = in_care.sum(axis=1).clip(max=len(GRID) - 1)
    died = dead[np.arange(len(people)), last]
    ends = people[["participant"]].assign(years=GRID[last] + STEP / 2, diagnosis=np.where(died, "dead", None))
    return pd.concat([people, visits, ends]).sort_values(["participant", "years"], ignore_index=True)


def declining(count, seed):
    """Yearly visits of people whose hidden severity rises at their own pace, with the true years of each `onset`.

    Most never decline, so that staying free of dementia for years says more than the latest scores do.
    """
    random = np.random.default_rng([seed, 4])
    years = np.arange(15.0)
    pace = random.choice([0.02, 0.1, 0.25, 0.45], count, p=[0.4, 0.25, 0.2, 0.15])
    rises = random.gamma(3, pace[:, None] / 3, (count, len(years) - 1))
    severity = np.cumsum(np.column_stack([random.uniform(0, 1.9, count), rises]), axis=1)
    onset = np.array([np.interp(2.0, each, years, right=np.inf) for each in severity])

    person, visit = np.nonzero(years <= random.uniform(2, 9, (count, 1)))
    now = severity[person, visit]
    table = {
        "participant": [f"s{seed}p{n}" for n in person],
        "years": years[visit],
        "diagnosis": np.where(now >= 2, "dementia", "nondemented"),
        "age": random.uniform(60, 85, count).round(1)[person] + years[visit],
        "mmse": (29.5 - now - now**2 + random.normal(0, 1.2, len(now))).round().clip(0, 30),
        "adas13": (8 + 7 * now + random.normal(0, 3, len(now))).round().clip(0, 85),
    }
    return pd.DataFrame(table), pd.Series(onset, [f"s{seed}p{n}" for n in range(count)], name="onset")


def still_free_at(table, onset, years, horizon):
    """The visits so far of those seen free of dementia at `years`, and whether it then began within `horizon`."""
    now = table[table["years"].eq(years) & table["diagnosis"].eq("nondemented")]["participant"]
    return table[table["participant"].isin(now) & table["years"].le(years)], onset[now] <= years + horizon
