"""The illness-death model, where onset is seen only at visits and death has a date.

A healthy person may fall ill (`onset`) or die (`death`), and an ill one may die (`death_after`). Hazards are constant
within the intervals between some `edges`, and may be anything from row to row. Times are years from a landmark.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_EDGES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 22, 27, 35, 50])
MAX_LOG_HAZARD = 3.0
"""No regression gives more than about 20 events a year."""
_SHORT_STUDY = 3.0
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Observed:
    """What was seen of each row. An onset whose time is exact has `free_until` equal to `found_at`."""

    free_until: np.ndarray
    """When last seen without the illness."""
    found_at: np.ndarray
    """When first seen with it, or infinity."""
    alive_until: np.ndarray
    """The time of death if `died`, and otherwise when last known to be alive."""
    died: np.ndarray
    prompted: float = 0.0
    """The extra visits a year that an onset brings on until it is found. It is 0 where visits follow a schedule."""

    @classmethod
    def exact(cls, time: np.ndarray, event: np.ndarray) -> Observed:
        """From exact times, where `event` is 0 for censoring, 1 for onset and 2 for death."""
        return cls(time, np.where(event == 1, time, np.inf), time, event == 2)

    def __len__(self) -> int:
        return len(self.died)

    @property
    def found(self) -> np.ndarray:
        return np.isfinite(self.found_at)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The parts that have a value a row."""
        return {name: getattr(self, name) for name in ("free_until", "found_at", "alive_until", "died")}

    @property
    def is_exact(self) -> bool:
        """Whether no onset can have gone unseen for any time."""
        return bool((np.minimum(self.found_at, self.alive_until) <= self.free_until).all())

    def with_ties_spread(self) -> Observed:
        """Exact times, with events that share one spread evenly over the step that leads up to it, as Efron does.

        Times recorded in whole years would otherwise count the whole of its last year as exposure for each event.
        """
        events = np.flatnonzero((self.found | self.died) & (self.alive_until == self.free_until))
        times, tie, sizes = np.unique(self.free_until[events], return_inverse=True, return_counts=True)
        if len(times) == len(events):
            return self
        steps = np.diff(times, prepend=0)
        steps = np.minimum(steps, np.median(steps))
        # Each event's own row says nothing of its place, so the golden ratio deals the places out evenly.
        places = np.arange(len(events)) * 0.618034 % 1
        time = self.free_until.copy()
        time[events] -= (sizes[tie] > 1) * places * steps[tie]
        alive_until = np.where(time < self.free_until, time, self.alive_until)
        return Observed(time, np.where(self.found, time, np.inf), alive_until, self.died)

    def take(self, rows: np.ndarray | slice) -> Observed:
        """What was seen of some of the rows."""
        return Observed(
            self.free_until[rows], self.found_at[rows], self.alive_until[rows], self.died[rows], self.prompted
        )


class Hazards(NamedTuple):
    """Rates a year, as rows by intervals."""

    onset: np.ndarray
    death: np.ndarray
    death_after: np.ndarray


class Expected(NamedTuple):
    """What happened in each interval, on average over all that agrees with what was seen. Rows by intervals."""

    onsets: np.ndarray
    deaths: np.ndarray
    deaths_after: np.ndarray
    exposure: np.ndarray
    """Years alive and healthy."""
    exposure_after: np.ndarray
    log_likelihood: np.ndarray
    """One value a row."""


def time_grid(follow_up: float) -> np.ndarray:
    """Edges from 0 to at least `follow_up` years, closest together where forecasts matter most."""
    end = max(np.ceil(4 * follow_up) / 4, 0.5)
    inner = _EDGES / 2 if end <= _SHORT_STUDY else _EDGES
    return np.append(inner[inner < 0.9 * end], end)


class Likelihood:
    """Some observations, laid out on a grid so that many hazards can be tried on them."""

    def __init__(self, observed: Observed, edges: np.ndarray, dtype: type = np.float64) -> None:
        latest_onset = np.minimum(observed.found_at, observed.alive_until)
        self._unsure = np.flatnonzero(latest_onset > observed.free_until)
        self._dated = np.flatnonzero(observed.found_at == observed.free_until)
        self._dead = np.flatnonzero(observed.died)
        self._widths: np.ndarray = np.diff(edges).astype(dtype)
        self._found, self._prompted = observed.found, float(observed.prompted)
        self._onset_interval = _interval_of(observed.found_at[self._dated], edges)
        self._last_interval = _interval_of(observed.alive_until, edges)
        self._healthy: np.ndarray = _years_within(observed.free_until, edges).astype(dtype)
        self._unwatched = _years_within(observed.alive_until, edges).astype(dtype) - self._healthy
        self._window = _years_within(latest_onset[self._unsure], edges).astype(dtype) - self._healthy[self._unsure]

    def expect(self, hazards: Hazards) -> Expected:
        """The E step of EM, with each row's log-likelihood."""
        onset, death, death_after = (np.broadcast_to(each, self._healthy.shape) for each in hazards)
        unsure, dated, dead = self._unsure, self._dated, self._dead
        # As if onset came straight after the last healthy visit. The window then weighs every other time against that.
        log_likelihood = -_row_sums(self._healthy, onset + death) - _row_sums(self._unwatched, death_after)
        log_likelihood[dated] += np.log(onset[dated, self._onset_interval] + _TINY)
        last = dead, self._last_interval[dead]
        healthy_at_end = (~self._found).astype(onset.dtype)
        healthy_at_end[dead] *= (death[last] + _TINY) / (death_after[last] + _TINY)
        log_likelihood[dead] += np.log(death_after[last] + _TINY)

        log_likelihood[unsure] -= self._prompted * self._window.sum(axis=1)
        leaving = ((onset + death - death_after)[unsure] - self._prompted) * self._window
        in_window = _weigh_onsets(onset[unsure] * self._window, leaving, healthy_at_end[unsure])
        onsets, healthy_years = np.zeros_like(self._healthy), np.zeros_like(self._healthy)
        onsets[dated, self._onset_interval] = 1
        onsets[unsure], healthy_years[unsure] = in_window.onsets, in_window.healthy_share * self._window
        log_weight = np.log(np.where(self._found, 1, healthy_at_end) + _TINY)
        log_weight[unsure] = in_window.log_weight

        deaths, deaths_after = np.zeros_like(onsets), np.zeros_like(onsets)
        deaths_after[last] = onsets[dead].sum(axis=1).clip(0, 1)
        deaths[last] = 1 - deaths_after[last]
        exposures = self._healthy + healthy_years, self._unwatched - healthy_years
        return Expected(onsets, deaths, deaths_after, *exposures, log_likelihood + log_weight)

    def posterior(self, hazards: Hazards, expected: Expected) -> tuple[np.ndarray, np.ndarray]:
        """The chances of onset, and of death before it, by each interval's end, from what `hazards` `expected`."""
        onsets, deaths = np.cumsum(expected.onsets, axis=1), np.cumsum(expected.deaths, axis=1)
        still_healthy = (1 - onsets[:, -1:] - deaths[:, -1:]).clip(0, 1)
        unseen = (self._widths - self._healthy - self._unwatched).clip(min=0)
        risk, competing = cumulative_risks(hazards.onset * unseen, hazards.death * unseen)
        return onsets + still_healthy * risk, deaths + still_healthy * competing


class _Window(NamedTuple):
    onsets: np.ndarray
    healthy_share: np.ndarray
    log_weight: np.ndarray


def _weigh_onsets(onset: np.ndarray, leaving: np.ndarray, never: np.ndarray) -> _Window:
    """Where onset fell in a window, given each interval's integrated `onset` hazard.

    `leaving` is how much more hazard the healthy bear there than the ill, and `never` weighs having no onset at all.
    """
    after = -np.cumsum(leaving, axis=1)
    scale = after.max(axis=1, keepdims=True).clip(min=0)
    # Below this size the exact forms lose their digits, and the series have no error to speak of.
    small = np.abs(leaving) < 0.05
    safe = np.where(small, 1, leaving).clip(-60, 60)
    growth = np.expm1(safe)
    mean_survival = np.where(small, 1 + leaving * (1 / 2 + leaving * (1 / 6 + leaving / 24)), growth / safe)
    mean_position = np.where(small, 0.5 - leaving / 12, 1 / safe - 1 / growth)
    onsets = onset * mean_survival * np.exp(after + (leaving - 60).clip(min=0) - scale)
    total = onsets.sum(axis=1) + never * np.exp(after[:, -1] - scale[:, 0]) + _TINY
    onsets /= total[:, None]
    healthy_share = (1 - np.cumsum(onsets, axis=1) + onsets * mean_position).clip(0, 1)
    return _Window(onsets, healthy_share, np.log(total) + scale[:, 0])


def cumulative_risks(onset: np.ndarray, death: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The chances of onset, and of death before it, by the end of each interval.

    Parameters
    ----------
    onset, death
        Each hazard integrated over each interval, as rows by intervals.
    """
    both = onset + death
    either = -np.expm1(-np.cumsum(both, axis=1))
    share = onset / (both + _TINY)
    risk = np.cumsum(np.diff(either, axis=1, prepend=0) * share, axis=1).clip(max=1)
    return risk, (either - risk).clip(min=0)


def risks_at(hazards: Hazards, edges: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The chances of onset, and of death before it, as rows by `times`. The times are positive."""
    finer, hazards, columns = _refined(hazards, edges, times)
    widths = np.diff(finer)
    risk, competing = cumulative_risks(hazards.onset * widths, hazards.death * widths)
    return risk[:, columns], competing[:, columns]


def posterior_risks(
    observed: Observed, hazards: Hazards, edges: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `risks_at`, given all that was seen of each row. Where nothing is in doubt, they are 0 or 1."""
    finer, hazards, columns = _refined(hazards, edges, times)
    likelihood = Likelihood(observed, finer, hazards.onset.dtype.type)
    onset, death = likelihood.posterior(hazards, likelihood.expect(hazards))
    return onset[:, columns], death[:, columns]


def draw_onsets(
    observed: Observed, expected: Expected, edges: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One imputation of the exact time and event of each row, coded as for `Observed.exact`."""
    chance, position = random.random((2, len(observed)))
    cumulative = np.cumsum(expected.onsets, axis=1)
    ill = observed.found | (chance < cumulative[:, -1])
    interval = (cumulative > np.minimum(chance, 0.999 * cumulative[:, -1])[:, None]).argmax(axis=1)
    earliest = np.maximum(edges[interval], observed.free_until)
    latest = np.minimum(edges[interval + 1], np.minimum(observed.found_at, observed.alive_until))
    time = np.where(ill, earliest + position * (latest - earliest), observed.alive_until)
    return time, np.where(ill, 1, 2 * observed.died).astype(np.int8)


def _refined(hazards: Hazards, edges: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, Hazards, np.ndarray]:
    """A grid that has `times` among its edges, the hazards on it, and the interval that each time ends."""
    finer = np.union1d(edges, times)
    parent = _interval_of(finer[1:], edges)
    return finer, Hazards(*(each[:, parent] for each in hazards)), np.searchsorted(finer, times) - 1


def _interval_of(times: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return (np.searchsorted(edges, times) - 1).clip(0, len(edges) - 2)


def _years_within(until: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return (until[:, None] - edges[:-1]).clip(0, np.diff(edges))


def _row_sums(years: np.ndarray, hazard: np.ndarray) -> np.ndarray:
    return np.einsum("nk,nk->n", years, hazard)
