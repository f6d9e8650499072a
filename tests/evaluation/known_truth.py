"""Synthetic studies of one illness-death process, whose true risks are known at every landmark."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecog.evaluation import HeldOut
from forecog.learners import Forecast

END, STEP = 13.0, 0.05
GRID = np.arange(0, END + STEP / 2, STEP)
MARKER_EFFECT, EXCESS_MORTALITY = 0.7, 3.0


@dataclass(frozen=True)
class Study:
    gap: float | None = 1.0
    """Years between visits. With none, a person has a first row and the exact time of their outcome."""
    dropout: float = 0.04
    old_leave: float = 0.0
    """The log hazard ratio of leaving, for each year of age."""
    registry: bool = False
    clinic: bool = False
    """Whether visits follow no schedule, and come five times as often after onset."""
    bent: bool = False
    """Whether the marker matters only when high, and then mostly in the young."""

    def hazards(self, age, male, marker):
        """Of onset and of death, as people by the steps of `GRID`."""
        older = age[:, None] + GRID[:-1] + STEP / 2 - 77
        marker = marker[:, None]
        effect = 1.3 * marker.clip(min=0) * np.exp(-older.clip(-5) / 12) - 0.4 if self.bent else MARKER_EFFECT * marker
        return np.exp(-3.9 + 0.1 * older + effect), np.exp(-3.6 + 0.09 * older + 0.45 * male[:, None])

    def table(self, people, seed=0):
        rng = np.random.default_rng(seed)
        age, male = rng.uniform(65, 88, people), rng.random(people) < 0.5
        marker, noise = rng.normal(size=(2, people))
        falling_ill, dying = self.hazards(age, male, marker)
        onset = _first_time(falling_ill, rng)
        death = _first_time(dying * np.where(onset[:, None] < GRID[1:], EXCESS_MORTALITY, 1), rng)
        leaves = np.minimum(rng.exponential(np.exp(-self.old_leave * (age - 77)) / self.dropout), END)

        if self.gap is None:
            end = np.minimum.reduce([onset, death, leaves])
            outcome = np.select([end == onset, end == death], ["dementia", "dead"], "nondemented")
            person, years = np.arange(people), np.zeros(people)
            last = pd.DataFrame({"participant": person, "years": end.clip(0.02), "diagnosis": outcome})
        else:
            planned = np.arange(0, END, self.gap)
            times = planned + (planned > 0) * rng.uniform(-0.15, 0.15, (people, len(planned)))
            if self.clinic:
                waited = np.cumsum(0.02 + rng.exponential(self.gap, (people, 60)), axis=1)
                times = np.pad(np.minimum(waited, 0.8 * onset[:, None] + waited / 5), ((0, 0), (1, 0)))
                times[:, 1:][np.abs(times[:, 1:] - np.minimum(death, END)[:, None]) < 0.01] = np.inf
            meant = times < leaves[:, None]
            person, visit = np.nonzero(meant & (times < death[:, None]))
            years = times[person, visit]
            heard_until = END if self.registry else times.max(axis=1, where=meant, initial=0)
            died = death < heard_until
            last = pd.DataFrame({"participant": range(people), "years": np.minimum(death, END)})
            last = last.assign(diagnosis=np.where(died, "dead", None))[died | self.registry]
        visits = {
            "participant": person,
            "years": years,
            "diagnosis": np.where(onset[person] <= years, "dementia", "nondemented"),
            "age": age[person] + years,
            "sex": np.where(male[person], "M", "F"),
            "marker": marker[person],
            "noise": (noise + (age - 77) / 7)[person],
        }
        return pd.concat([pd.DataFrame(visits), last], ignore_index=True)

    def true_forecast(self, examples):
        known = examples.landmarks.known
        onset, death = self.hazards(
            known["age"].to_numpy(), known["sex"].eq("M").to_numpy(), known["marker"].to_numpy()
        )
        leaving = -np.diff(np.exp(-STEP * (onset + death).cumsum(axis=1)), prepend=1, axis=1)
        risks = (np.pad((leaving * each / (onset + death)).cumsum(axis=1), ((0, 0), (1, 0))) for each in (onset, death))
        return Forecast(GRID[::10], *(each[:, ::10] for each in risks))


def as_held_out(examples, **forecasts):
    repeats = {name: [forecast] for name, forecast in forecasts.items()}
    return HeldOut(examples, repeats, np.zeros((1, len(examples)), dtype=int), 10.0)


def _first_time(hazard, rng):
    cumulative = STEP * hazard.cumsum(axis=1)
    step = (cumulative < rng.exponential(size=(len(hazard), 1))).sum(axis=1)
    return np.where(step < hazard.shape[1], STEP * (step + rng.random(len(step))), np.inf)
