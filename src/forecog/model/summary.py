"""What a model remembers of its training people: aggregates only."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from forecog.cohort import CATALOGUE, Measure
from forecog.cohort.vocabulary import MISSING_CODES
from forecog.learners.protocol import MIN_PEOPLE_STORED
from forecog.stats import assumes_excess, headcount
from forecog.stats.bootstrap import quantiles
from forecog.tasks import Event, Examples, Observation
from forecog.workers import by_columns

_MARGIN = 0.1
_FEWEST_COUNTED = 10
_ROUNDING = 2e-3
"""The most that figures of four significant digits can be off by, as a share, once squared and subtracted."""


@dataclass(frozen=True)
class InputSummary:
    """One input over the training landmarks. Figures are rounded, and the range is not that of any two people."""

    measure: Measure
    missing: float
    """The share of landmarks without it."""
    typical: float | str
    """The median, or the commonest category, among those at risk."""
    mean: float | None = None
    """None, with an `sd` of 0, where too few people differ from the rest for it to be shared."""
    sd: float | None = None
    low: float | None = None
    """With `high`, the middle 98% widened by a tenth on each side. A value outside is unusual."""
    high: float | None = None
    shares: dict[str, float] = field(default_factory=dict)
    """Of each category that enough people have."""

    @property
    def is_yes_or_no(self) -> bool:
        """Whether it was always 0 or 1. Of whole numbers, only those have a variance of mean * (1 - mean)."""
        if self.measure.kind != "whole" or self.mean is None or not self.sd:
            return False
        return abs(self.sd**2 - self.mean * (1 - self.mean)) < _ROUNDING * self.mean

    def unusual(self, values: pd.Series | np.ndarray) -> np.ndarray:
        """Which of `values` are unlike those in training. A gap is not."""
        if self.measure.kind == "category":
            codes, labels = pd.factorize(np.asarray(values))
            # A gap's code is -1, which picks the last.
            return np.array([*(label not in self.shares for label in labels), False])[codes]
        numbers = np.asarray(values, dtype=float)
        if self.low is None or self.high is None:
            return np.zeros(len(numbers), dtype=bool)
        return (numbers < self.low) | (numbers > self.high)

    def missing_codes(self, values: pd.Series | np.ndarray) -> np.ndarray:
        """The usual codes for a gap, such as 99, that are among `values` and far from all that training saw."""
        if self.low is None or self.high is None:
            return np.empty(0)
        codes, span = np.intersect1d(values, MISSING_CODES), self.high - self.low
        gap = np.maximum(codes - self.high, self.low - codes)
        never_negative = self.low > -span / 10
        return codes[(gap > max(span / 2, 3)) | ((codes < -1) & (gap > 0) & never_negative)]


@dataclass(frozen=True)
class TrainingSummary:
    people: int
    landmarks: int
    events: int
    """People who reached the endpoint."""
    competing_events: int
    follow_up: float
    """The longest horizon, in years, that the training data speaks to."""
    layout: str
    synthetic: bool
    inputs: tuple[InputSummary, ...]
    """The inputs that enough people had to learn from."""
    onset: Observation
    diagnoses: tuple[str, ...] = ()
    """Those that enough people had at a landmark. Empty in models of format 1."""
    score_follow_up: dict[str, float] = field(default_factory=dict)
    """For each score, how long after a landmark it was last measured."""
    risk_follow_up: float | None = None
    """How long after a landmark the endpoint was last looked for."""
    assumes_mortality: bool = False
    """Whether too few died after a diagnosis to show how much it raises the hazard of death."""

    @staticmethod
    def longest_horizon(examples: Examples) -> float:
        """The `follow_up` of these training examples, without the cost of the rest of their summary."""
        return max(examples.question.horizons, default=0) or _years(examples.follow_up)

    @classmethod
    def of(cls, examples: Examples) -> TrainingSummary:
        latest, at_risk = examples.landmarks.latest, examples.at_risk
        columns = [(measure, latest(measure.name)) for measure in examples.question.inputs]
        inputs = by_columns(lambda column: _summarise(*column, examples.person, at_risk), columns, len(examples))
        events, competing = (headcount(examples.person[examples.event == kind]) for kind in list(Event)[1:])
        scores = () if examples.question.horizons else examples.question.scores
        people, later = pd.Series(examples.person).groupby(latest("diagnosis")).nunique(), examples.later
        return cls(
            examples.people,
            len(examples),
            events,
            competing,
            cls.longest_horizon(examples),
            examples.layout,
            examples.synthetic,
            tuple(summary for summary in inputs if summary),
            examples.observation,
            tuple(people.index[people >= MIN_PEOPLE_STORED]),
            {s.name: _years(later["time"][later[s.name].notna()].max()) for s in scores},
            _years(examples.risk_follow_up) if examples.question.endpoint else None,
            examples.question.competing
            and examples.observation.between_visits
            and assumes_excess(examples.observed, examples.landmarks_a_person),
        )


@dataclass(frozen=True)
class Performance:
    """One cross-validated figure of a model, with its 95% interval."""

    metric: str
    label: str
    value: float
    low: float | None
    high: float | None


def _years(follow_up: float) -> float:
    return max(round(float(np.nan_to_num(follow_up)), 1), 0.1)


def _summarise(measure: Measure, values: pd.Series, person: np.ndarray, at_risk: np.ndarray) -> InputSummary | None:
    seen = values.notna().to_numpy()
    if headcount(person[seen]) < MIN_PEOPLE_STORED:
        return None
    missing = round(float(1 - seen.mean()), 3)
    reference = seen & at_risk if (seen & at_risk).sum() >= MIN_PEOPLE_STORED else seen
    if measure.kind == "category":
        people = pd.Series(person, values.index).groupby(values).nunique()
        shares = values.value_counts(normalize=True)[people.index[people >= MIN_PEOPLE_STORED]].round(3)
        if shares.empty:
            return None
        typical = values[reference].value_counts().reindex(shares.index, fill_value=0).idxmax()
        if measure.name not in CATALOGUE or measure.modality == "context":
            measure = replace(measure, categories=tuple(shares.index))
        return InputSummary(measure, missing, typical, shares=shares.to_dict())
    numbers = values.to_numpy(dtype=float)
    ordered = np.sort(numbers[seen])
    low, middle, high = quantiles(ordered, [0.01, 0.5, 0.99])
    margin = _MARGIN * (high - low) + 1e-3 * max(abs(low), abs(high))
    figures = np.median(numbers[reference]), ordered.mean(), ordered.std(), low - margin, high + margin
    median, mean, sd, low, high = (float(f"{figure:.4g}") for figure in figures)
    unlike_most = seen & (numbers != middle)
    if 0 < headcount(person[unlike_most]) < _FEWEST_COUNTED and 2 * unlike_most.sum() < seen.sum():
        # As in a yes/no column, the mean would be a count of the few who differ from the rest.
        return InputSummary(measure, missing, median, None, 0.0, median, median)
    return InputSummary(measure, missing, median, mean, sd, low, high)
