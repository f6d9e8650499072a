"""A synthetic disease with a known course, studies that watch it, and trials that are run and analysed in it.

Nothing here shares code with the planner.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from forecog import read_cohort
from forecog.learners import Forecast
from forecog.tasks import TaskSettings, build_examples

YEARLY = (1, 2, 3, 4)
HALF_YEARLY = (0.5, 1, 1.5, 2, 2.5, 3)
HAZARD_POWER = 1.2


@dataclass(frozen=True)
class Disease:
    """CDR-SB rises at each person's own skewed rate, and dementia comes sooner where it rises faster."""

    acceleration: float = 0.0
    random_walk: float = 0.0
    mortality: float = 0.03
    practice: float = 0.0
    """What everyone's score is lowered by from the second sitting on, treated or not."""

    def people(self, count, random):
        marker, unseen = random.normal(size=(2, count))
        fast = random.random(count) < 0.3
        severity = 0.5 * marker + 0.7 * unseen + fast - 0.3
        scale = 0.09 * np.exp(0.7 * severity)
        onset = (random.exponential(size=count) / scale) ** (1 / HAZARD_POWER)
        return pd.DataFrame(
            {
                "marker": marker,
                "fast": fast,
                "severity": severity,
                "age": random.uniform(60, 85, count),
                "level": 5 + 0.3 * severity + random.normal(0, 0.6, count),
                "slope": 0.55 + 0.45 * severity + 0.06 * severity**2,
                "onset": onset,
                "frailty": random.exponential(size=count),
            }
        )

    def death(self, people, onset):
        """Dementia triples mortality."""
        healthy = people["frailty"].to_numpy() / self.mortality
        return np.where(healthy < onset, healthy, onset + (healthy - onset) / 3)

    def mean_change(self, slope, time):
        return slope * time * (1 + self.acceleration * time)

    def scores(self, people, time, random):
        """People by visits, where the first visit is at time 0."""
        time = np.broadcast_to(time, (len(people), time.shape[-1]))
        steps = np.sqrt(np.diff(time, prepend=0)) * random.normal(0, self.random_walk, time.shape)
        course = people[["level"]].to_numpy() + self.mean_change(people[["slope"]].to_numpy(), time)
        return course - self.practice * (time > 0) + steps.cumsum(axis=1) + random.normal(0, 0.6, time.shape)

    def forecast(self, marker, horizons):
        """What a model would make of the marker alone."""
        risk = -np.expm1(-0.11 * np.exp(0.35 * marker[:, None]) * horizons**HAZARD_POWER)
        return Forecast(horizons, risk, scores={"cdr_sb": 5 + (0.6 + 0.2 * marker[:, None]) * horizons})


@dataclass(frozen=True)
class Study:
    calendar: tuple = YEARLY
    fast_calendar: tuple | None = None
    """That of the phase which recruited fast decliners, if it had its own."""
    names_phases: bool = False
    leaving: float = 0.06
    """The yearly rate."""
    after_decline: float = 0.0
    """The log hazard ratio of leaving, for each point a year that the score was last seen to have risen."""
    with_severity: float = 0.0
    """Likewise for each SD of the true severity, which no visit shows directly."""

    def watch(self, disease, count, seed):
        """The study's tidy table. Visits come up to six weeks late."""
        random = np.random.default_rng(seed)
        people = disease.people(count, random).assign(participant=[f"P{n}" for n in range(count)])
        calendars = {False: self.calendar, True: self.fast_calendar or self.calendar}
        tables = [self._phase(disease, part, calendars[fast], random) for fast, part in people.groupby("fast")]
        table = pd.concat(tables).sort_values(["participant", "years"], ignore_index=True)
        return table if self.names_phases else table.drop(columns="phase")

    def _phase(self, disease, people, calendar, random):
        time = np.insert(calendar + random.uniform(-0.04, 0.12, (len(people), len(calendar))), 0, 0, axis=1)
        scores, onset = disease.scores(people, time, random), people["onset"].to_numpy()
        rise = np.insert((scores - scores[:, :1])[:, 1:-1] / np.maximum(time[:, 1:-1], 1) - 0.6, 0, 0, axis=1)
        rate = self.leaving * np.exp(self.after_decline * rise + self.with_severity * people[["severity"]].to_numpy())
        willing = np.insert(np.cumprod(random.exponential(1 / rate) > np.diff(time), axis=1), 0, 1, axis=1) == 1
        death = disease.death(people, onset)
        person, visit = np.nonzero(willing & (time < death[:, None]))
        visits = people.iloc[person][["participant", "marker"]].assign(
            years=time[person, visit],
            age=people["age"].to_numpy()[person] + time[person, visit],
            diagnosis=np.where(onset[person] <= time[person, visit], "dementia", "MCI"),
            cdr_sb=scores[person, visit].clip(0, 18),
            phase=np.where(people["fast"].to_numpy()[person], "second", "first"),
        )
        heard = death < np.max(time * willing, axis=1)
        deaths = people.loc[heard, ["participant"]].assign(years=death[heard], diagnosis="dead")
        return pd.concat([visits, deaths])


def held_out(disease, table):
    """A table's examples, with the forecasts of a model from elsewhere."""
    examples = build_examples(read_cohort(table), TaskSettings())
    examples = examples.take(examples.landmarks.known["years"].to_numpy() == 0)
    return examples, disease.forecast(examples.landmarks.known["marker"].to_numpy(), np.linspace(0, 5, 11))


class Trials:
    """Many trials of one `design` and `size`, on new people whose forecast risk reaches `cutoff`."""

    def __init__(self, disease, design, size, *, cutoff=0.0, count=2000, seed=1):
        self.disease, self.design, self.random = disease, design, np.random.default_rng(seed)
        self.visits = np.array(design.visits) / 12
        people = disease.people(300_000, self.random)
        forecast = disease.forecast(people["marker"].to_numpy(), self.visits[-1:])
        people = people.assign(risk=forecast.risk[:, 0], expected=forecast.scores["cdr_sb"][:, 0])
        self.people = people[people["risk"] >= cutoff].reset_index(drop=True)
        self.drawn = self.random.integers(len(self.people), size=(count, int(size)))
        self.treated = np.arange(int(size)) >= round(size / (1 + design.allocation))
        self.leaves = self.random.exponential(-1 / np.log(1 - design.dropout), self.drawn.shape)

    @property
    def true_change(self):
        return self.disease.mean_change(self.people["slope"].mean(), self.visits)

    @property
    def true_rate(self):
        onset = self.people["onset"].to_numpy()
        return np.mean(onset <= np.minimum(self.disease.death(self.people, onset), self.visits[-1]))

    def score_power(self, covariates=("baseline", "age")):
        people = self.people
        scores = self.disease.scores(people, np.insert(self.visits, 0, 0), self.random)
        change = (scores[:, 1:] - scores[:, :1])[self.drawn]
        change -= self.treated[:, None] * self.design.slowing * self.true_change
        adjusted = people.assign(baseline=scores[:, 0])[list(covariates)].to_numpy()[self.drawn]
        death = self.disease.death(people, people["onset"].to_numpy())[self.drawn]
        attends = np.minimum(self.leaves, death)[..., None] > self.visits
        effect, error, freedom = mmrm(change, attends, self.treated, adjusted, self.visits, self.design.analysis)
        return np.mean(-effect / error > stats.t.isf(self.design.alpha / 2, freedom))

    def event_power(self, covariates=()):
        """By the log-rank test of the visits at which dementia is found."""
        people, drawn = self.people, self.drawn
        untreated = people["onset"].to_numpy()
        # Treatment raises the whole arm's survival to the power of the hazard ratio, and keeps people's order.
        ranks = (untreated.argsort().argsort() + 0.5) / len(people)
        delayed = np.interp(1 - (1 - ranks) ** (1 / self.design.hazard_ratio), np.sort(ranks), np.sort(untreated))
        onset, death = (
            np.where(self.treated, after[drawn], before[drawn])
            for before, after in ((untreated, delayed), [self.disease.death(people, o) for o in (untreated, delayed)])
        )
        attends = np.minimum(self.leaves, death)[..., None] > self.visits
        at_risk = attends & (onset[..., None] > np.insert(self.visits[:-1], 0, 0))
        found = at_risk & (onset[..., None] <= self.visits)
        seen, events = at_risk.sum(axis=1), found.sum(axis=1)
        if covariates:
            residuals = (found - at_risk * (events / seen)[:, None]).sum(axis=-1, keepdims=True)
            everyone, adjusted = np.ones(residuals.shape, dtype=bool), people[list(covariates)].to_numpy()[drawn]
            excess, error, _ = mmrm(residuals, everyone, self.treated, adjusted, self.visits[-1:], "ancova")
        else:
            share = at_risk[:, self.treated].sum(axis=1) / seen
            excess = np.sum(found[:, self.treated].sum(axis=1) - share * events, axis=-1)
            error = np.sqrt(np.sum(events * share * (1 - share) * (seen - events) / (seen - 1), axis=-1))
        return np.mean(-excess / error > stats.norm.isf(self.design.alpha / 2))


def mmrm(change, attends, treated, covariates, visits, analysis="mmrm"):
    """Each trial's treatment effect, its standard error and degrees of freedom. Arrays are trials by people by visits.

    Nobody returns after leaving, so the likelihood of an MMRM with an unstructured covariance factors into one
    regression a visit: on the arm, the covariates and the earlier visits.
    """
    if analysis == "ancova":
        change, attends, visits = change[..., -1:], attends[..., -1:], visits[-1:]
    constant = np.ones((*change.shape[:2], 1))
    columns = np.concatenate([constant * treated[:, None], constant, covariates, change], axis=-1)
    trials, fixed = len(change), 2 + covariates.shape[-1]
    filters = np.tile(np.eye(len(visits)), (trials, 1, 1))
    effects, variances = np.empty((2, trials, len(visits)))
    for visit in range(len(visits)):
        own = columns[..., : fixed + visit + 1] * attends[..., visit, None]
        products = own.mT @ own
        coefficients = np.linalg.solve(products[:, :-1, :-1], products[:, :-1, -1:])[..., 0]
        freedom = attends[..., visit].sum(axis=1) - fixed
        noise = (products[:, -1, -1] - np.sum(coefficients * products[:, -1, :-1], axis=1)) / freedom
        filters[:, visit, :visit] = -coefficients[:, fixed:]
        effects[:, visit] = coefficients[:, 0]
        variances[:, visit] = noise * np.linalg.inv(products[:, :fixed, :fixed])[:, 0, 0]
    if analysis == "slopes":
        times = filters @ visits
        information = np.sum(times**2 / variances, axis=1)
        return np.sum(times * effects / variances, axis=1) / information, information**-0.5, freedom
    reach = np.linalg.inv(filters)[:, -1]
    return np.sum(reach * effects, axis=1), np.sqrt(np.sum(reach**2 * variances, axis=1)), freedom
