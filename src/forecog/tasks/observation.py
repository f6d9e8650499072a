"""How people were watched, which decides what a table says about the time of each onset."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog.tasks.endpoints import Endpoint, find_endpoint
from forecog.tasks.settings import TaskSettings

_FEW_VISITS_BETWEEN = 0.02
"""Below this share of people with a visit between entry and outcome, a table is taken to have none."""
_SAME_WAVE = 0.7
_FEWEST_GAPS = 20
_IRREGULAR = 0.6
"""Gaps whose standard deviation is more than this share of their mean follow no schedule."""
_FEWEST_PROMPTED = 0.75
_CLEAR = 2.5
"""In standard errors."""
_RATES = np.append(0, np.geomspace(0.05, 12, 80))
"""The extra visits a year that are considered."""


class Observation(StrEnum):
    """How people were watched. The values are those of the setting `onset`, and are what files store."""

    EXACT = "exact"
    """Each onset has its own time."""
    SCHEDULED = "interval"
    """Onset is found at the next visit, and does not change when that visit comes."""
    SYMPTOM_DRIVEN = "symptoms"
    """Onset is found at the next visit, which it brings forward, as in a clinic."""
    AT_VISIT = "visit"
    """Onset is taken to be the visit that found it, as the papers do."""
    MIDWAY = "midway"
    """Onset is taken to be midway between two visits."""

    @property
    def between_visits(self) -> bool:
        """Whether onset is only known to lie between two visits."""
        return self in (Observation.SCHEDULED, Observation.SYMPTOM_DRIVEN)

    @property
    def dates_onset(self) -> bool:
        """Whether risks are those of onset. Otherwise they depend on when the study held its visits."""
        return self not in (Observation.AT_VISIT, Observation.MIDWAY)

    @property
    def words(self) -> str:
        """A phrase that completes "events ..."."""
        return _WORDS[self]

    @classmethod
    def of(cls, visits: pd.DataFrame, settings: TaskSettings) -> Observation:
        """What `settings` say, or else the pattern that a cohort's `visits` show."""
        if settings.onset != "auto":
            return cls(settings.onset)
        if settings.follows_paper:
            return cls.AT_VISIT
        visits, endpoint = numbered(visits), find_endpoint(settings.endpoint)
        if not (_has_visits_between(visits, endpoint) or _found_at_one_wave(visits, endpoint)):
            return cls.EXACT
        if only_brackets_onset(visits, endpoint).any():
            return cls.SCHEDULED
        return cls.SYMPTOM_DRIVEN if _onset_brings_visits(_gaps(visits, endpoint)) else cls.SCHEDULED


_WORDS = {
    Observation.EXACT: "at exact times",
    Observation.SCHEDULED: "with onset between two scheduled visits (interval-censored)",
    Observation.SYMPTOM_DRIVEN: "with onset between two visits that symptoms bring forward (interval-censored)",
    Observation.AT_VISIT: "dated at the visit that found it",
    Observation.MIDWAY: "dated midway between two visits",
}


def numbered(visits: pd.DataFrame) -> pd.DataFrame:
    """The same visits, with a number from 0 in place of each participant's ID. Numbers are far quicker to group by."""
    return visits.assign(participant=pd.factorize(visits["participant"])[0])


def _has_visits_between(visits: pd.DataFrame, endpoint: Endpoint) -> bool:
    person, reached = visits["participant"], endpoint.reached(visits)
    free = (endpoint.assessed(visits) & ~reached).groupby(person, sort=False).sum()
    # A death is no third row, since a table of a row a person gives it beside the end of follow-up.
    rows = (free + reached.groupby(person, sort=False).any())[free > 0]
    return bool((rows > 2).sum() > _FEW_VISITS_BETWEEN * (rows > 1).sum())


def _found_at_one_wave(visits: pd.DataFrame, endpoint: Endpoint) -> bool:
    """Whether hardly anyone is found with the endpoint until those without it are seen again too."""
    assessed = endpoint.assessed(visits)
    again = visits["participant"][assessed].duplicated()
    years, reached = visits["years"][assessed][again], endpoint.reached(visits)[assessed][again]
    return bool(years[reached].quantile(0.1) > _SAME_WAVE * years[~reached].median())


def only_brackets_onset(visits: pd.DataFrame, endpoint: Endpoint) -> pd.Series:
    """Which visits are there only to date onset.

    Some tables keep, after entry, only the last visit that was free of the endpoint. That visit was chosen by what
    came next, so it is no landmark, and the time before it is no gap between two visits.
    """
    free = endpoint.assessed(visits) & endpoint.at_risk(visits)
    turn = free.groupby(visits["participant"], sort=False).cumsum()
    seconds, thirds = ((free & turn.eq(number)).sum() for number in (2, 3))
    return turn.gt(1) & (thirds < _FEW_VISITS_BETWEEN * seconds) & (seconds >= _FEWEST_GAPS)


def _gaps(visits: pd.DataFrame, endpoint: Endpoint) -> pd.DataFrame:
    """A row for each gap between two looks for the endpoint.

    Its `kind` is `free` if the endpoint is still absent at its end, `found` if it is first present then, and `after`
    from then on. Gaps of one `stratum` start from the same diagnosis and visit number, so a schedule makes them alike.
    """
    assessed = endpoint.assessed(visits) & (not endpoint.changes)
    looks = visits.loc[assessed, ["participant", "years", "diagnosis"]]
    person = pd.factorize(looks["participant"])[0]
    ill = endpoint.reached(visits)[assessed].groupby(person).cummax().to_numpy(dtype=bool)
    turn = looks.groupby(person).cumcount().to_numpy()
    stratum = pd.factorize(looks["diagnosis"])[0] * len(looks) + turn

    start = np.flatnonzero(np.diff(person) == 0)
    gaps = {
        "participant": looks["participant"].to_numpy()[start],
        "years": np.diff(looks["years"].to_numpy())[start],
        "kind": np.where(ill[start], "after", np.where(ill[start + 1], "found", "free")),
        "stratum": stratum[start],
    }
    return pd.DataFrame(gaps)


class _Gaps(NamedTuple):
    """Some gaps between visits, by their number and the sums of their years and squared years."""

    number: float
    years: float
    squares: float

    @classmethod
    def of(cls, years: pd.Series, weights: pd.Series | float = 1.0) -> _Gaps:
        return cls(*(float((weights * years**power).sum()) for power in range(3)))

    @property
    def mean(self) -> float:
        return self.years / self.number

    @property
    def variance(self) -> float:
        return max(self.squares / self.number - self.mean**2, 1e-6)

    @property
    def irregular(self) -> bool:
        return self.variance > (_IRREGULAR * self.mean) ** 2

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        return np.sqrt(self.variance / self.number)


def _onset_brings_visits(gaps: pd.DataFrame) -> bool:
    """Whether onset clearly brings on extra visits: about one or more in a usual gap."""
    free, found, after = (gaps[gaps["kind"].eq(kind)] for kind in ("free", "found", "after"))
    found = found[found["stratum"].isin(free["stratum"])]
    if min(len(found), len(free)) < _FEWEST_GAPS:
        return False
    # Like is compared with like, since a protocol may see the impaired more often, or space its later waves out.
    weights = free["stratum"].map(found["stratum"].value_counts() / free["stratum"].value_counts()).fillna(0)
    usual, ended = _Gaps.of(free["years"], weights), _Gaps.of(found["years"])
    if usual.mean <= 0:
        return False
    # Onset is likelier to fall in a long gap. On a schedule that effect is small, and it is not relied on.
    expected = _mean_gap_with_onset(usual)[0] if usual.irregular else usual.mean
    clearly_shorter = ended.mean + _CLEAR * ended.error < expected
    return bool(
        clearly_shorter and _extra_rate(usual, ended, _Gaps.of(after["years"])) * usual.mean >= _FEWEST_PROMPTED
    )


def visit_totals(visits: pd.DataFrame, endpoint: Endpoint) -> pd.DataFrame:
    """For each visit, the totals of its person's gaps between visits that `prompted_visit_rate` needs."""
    gaps = _gaps(visits, endpoint)
    totals = {
        f"{kind}_{total}": gaps["kind"].eq(kind) * gaps["years"] ** power
        for kind in ("free", "found", "after")
        for power, total in enumerate(_Gaps._fields)
    }
    by_person = pd.DataFrame(totals).groupby(gaps["participant"]).sum()
    return by_person.reindex(visits["participant"], fill_value=0.0).set_axis(visits.index).add_prefix("gaps_")


def prompted_visit_rate(people: pd.DataFrame) -> float:
    """The extra visits a year that an onset brings on until it is found, from a row of `visit_totals` a person."""
    free, found, after = (
        _Gaps(*(people[f"gaps_{kind}_{total}"].sum() for total in _Gaps._fields)) for kind in ("free", "found", "after")
    )
    return _extra_rate(free, found, after) if free.years and found.years else 0.0


def _extra_rate(free: _Gaps, found: _Gaps, after: _Gaps) -> float:
    """The rise in the rate of visits after a diagnosis, where they follow no schedule.

    On a schedule, or with no visits after a diagnosis, it is the rate that explains how short the gaps that end in a
    diagnosis are.
    """
    if free.irregular and after.number >= _FEWEST_GAPS and after.years:
        return float(np.clip(1 / after.mean - 1 / free.mean, 0, _RATES[-1]))
    return float(np.interp(-found.mean, -_mean_gap_with_onset(free), _RATES))


def _mean_gap_with_onset(free: _Gaps) -> np.ndarray:
    """For each of `_RATES`, the mean length of a gap in which onset falls.

    The visit would have come after a time `G`, taken to have a gamma distribution. Onset is equally likely at any
    moment, and brings a visit at the rate `r` from then on. The mean is `E[G²/2 + G/r - (1 - exp(-rG))/r²] / E[G]`.
    """
    mean_square, rates = free.variance + free.mean**2, _RATES[1:]
    scale = free.variance / free.mean
    brought_forward = -np.expm1(-free.mean / scale * np.log1p(rates * scale))
    prompted = mean_square / 2 + free.mean / rates - brought_forward / rates**2
    return np.append(mean_square, prompted) / free.mean
