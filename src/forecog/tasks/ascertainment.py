"""Counting deaths and unconfirmed findings only as far as the study could have seen the opposite too.

Some studies hear of a death after a person's last visit, but not of those who live on. Counting those deaths would
overstate mortality, so they are censored at the last visit. Every rule rests on rates among the very people in hand,
so a fold's training people never depend on those held out.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.stats import Observed, midpoints
from forecog.tasks.observation import Observation, prompted_visit_rate

_TRACED_SHARE = 0.1
"""A study traces the living if their years known alive after a last visit come to this share of the dead's."""
_LONG_GAP = 0.95
_CELLS_A_GAP = 6
_MOST_CELLS = 500
_STAGGERED_ODDS = 2.0
_CLEAR = 2.5
"""In standard errors."""


def fairly_observed(sightings: pd.DataFrame, person: np.ndarray, observation: Observation, *, deaths: bool) -> Observed:
    """What can be counted of `Examples.sightings`, where `person` numbers each row's participant.

    Without `deaths`, follow-up ends with the last visit that looked for the endpoint.
    """
    _, first, own = np.unique(person, return_index=True, return_inverse=True)
    people = sightings.iloc[first]
    free_until, found_at, seen_until, alive_until = (
        sightings[column].to_numpy(dtype=float) for column in ("free_until", "found_at", "seen_until", "alive_until")
    )
    # Where the endpoint is a change since the landmark, only some of a person's findings may be unconfirmed.
    unconfirmed = sightings["unconfirmed"].to_numpy(dtype=bool) & np.isfinite(found_at)
    would_revert = _would_revert(people, np.bincount(own, unconfirmed) > 0)[own] & unconfirmed
    free_until, found_at = np.where(would_revert, found_at, free_until), np.where(would_revert, np.inf, found_at)
    if observation is Observation.SYMPTOM_DRIVEN:
        alive_until = np.where(_stops_at_a_visit(people)[own], seen_until + _usual_gap(people)[own], alive_until)
        died = sightings["died"].to_numpy(dtype=bool) & deaths
        return Observed(free_until, found_at, alive_until, died, prompted_visit_rate(people))
    if not deaths:
        last_look = np.where(np.isfinite(found_at), found_at, free_until)
        return Observed(free_until, found_at, last_look, np.zeros(len(person), dtype=bool))
    years_traced = _years_traced(people)[own]
    beyond = alive_until - seen_until > years_traced + 1e-9
    alive_until = np.where(beyond, seen_until + years_traced, alive_until)
    return Observed(free_until, found_at, alive_until, sightings["died"].to_numpy(dtype=bool) & ~beyond)


def _stops_at_a_visit(people: pd.DataFrame) -> np.ndarray:
    """The living, if their records end with a visit. They stayed in care for about one more gap without coming in."""
    living = ~people["died"].to_numpy(dtype=bool)
    untraced = (people["alive_until"] <= people["seen_until"]).to_numpy()
    return living & untraced & (untraced[living].sum() > (1 - _TRACED_SHARE) * living.sum())


def _usual_gap(people: pd.DataFrame) -> np.ndarray:
    """Each person's mean gap between visits since their diagnosis, or before any. With no such gap, that of others."""
    free, after = (people[f"gaps_{kind}_years"] / people[f"gaps_{kind}_number"] for kind in ("free", "after"))
    gaps = np.where(np.isfinite(people["found_at"]), after.fillna(after.mean()), free.fillna(free.mean()))
    return np.nan_to_num(gaps)


def _would_revert(people: pd.DataFrame, in_doubt: np.ndarray) -> np.ndarray:
    """Of those whose finding no later visit could confirm, as large a share as were contradicted elsewhere."""
    unconfirmed = (people["unconfirmed"] & np.isfinite(people["found_at"])).to_numpy()
    contradicted = people["contradicted"].sum()
    checked = contradicted + np.isfinite(people["found_at"]).sum() - unconfirmed.sum()
    return _systematic_sample(in_doubt, contradicted / max(checked, 1), people["found_at"].to_numpy())


def _years_traced(people: pd.DataFrame) -> np.ndarray:
    """For how long after each person's last visit news of them counts."""
    died, seen_until = people["died"].to_numpy(dtype=bool), people["seen_until"].to_numpy()
    alive_until, gaps = people["alive_until"].to_numpy(), people["last_gap"].dropna().to_numpy()
    lag = alive_until - seen_until
    found_at = people["found_at"].to_numpy()
    found = np.isfinite(found_at)
    if died.all() or not died.any():
        return np.full(len(people), np.inf)
    if lag[~died].sum() >= _TRACED_SHARE * lag[died].sum():
        traced = (alive_until[~died].max() - seen_until).clip(min=0)
    elif len(gaps):
        traced = np.where(died & ~_would_have_left(people, np.quantile(gaps, _LONG_GAP)), np.inf, 0.0)
    else:
        traced = np.full(len(people), np.inf)
    survivors = found & ~died
    if survivors.any() and (alive_until > found_at)[survivors].mean() < _TRACED_SHARE:
        traced[found] = 0.0
    return traced


def _would_have_left(people: pd.DataFrame, gap: float) -> np.ndarray:
    """The dead who, had they lived, would not have come again, and so would never have been heard of.

    Deaths in the second `gap` after a last visit show how many in the first were of people who had left.
    """
    died, seen_until = people["died"].to_numpy(dtype=bool), people["seen_until"].to_numpy()
    alive_until, found_at = people["alive_until"].to_numpy(), people["found_at"].to_numpy()
    lag, found = alive_until - seen_until, np.isfinite(found_at)
    late = died & (lag > gap)
    usual_gap = people["last_gap"].median()
    never_due = seen_until + usual_gap > people["closes_at"].to_numpy()
    left = late | never_due | (alive_until > alive_until[~died].max())
    years_after = np.where(found, seen_until - found_at, 0)
    for group, years in ((found, years_after), (~found, seen_until - years_after)):
        soon = group & died & ~left
        survived = years.sum() / gap + (group & ~soon).sum()
        leaving = (group & (~died | late)).sum() / max(survived, 1)
        second_gap = (group & late & (lag <= 2 * gap)).sum() * (1 + soon.sum() / max(survived, 1))
        # Those deaths are spread evenly over the gap, so they are most of its late ones where visits are often missed.
        parts = max(round(gap / usual_gap), 1)
        for part in range(parts):
            among = soon & (np.minimum(lag * parts // gap, parts - 1) == part)
            share = min(second_gap, leaving * soon.sum()) / parts / max(among.sum(), 1)
            left |= _systematic_sample(among, min(share, 1), alive_until)
    return left | _died_as_records_stopped(people, died & ~left, usual_gap)


def _died_as_records_stopped(people: pd.DataFrame, counted: np.ndarray, gap: float) -> np.ndarray:
    """Of the `counted` deaths, those that came in a last, unfinished gap between visits.

    With staggered entry, the records stop part of the way to someone's next visit. A death in that time is in the
    table, but a survivor's record ends at the visit before. Dates show whose deaths those are. Without dates, each
    survivor is taken to have gone on for an even share of a `gap`, and deaths are marked in proportion to that time.
    """
    seen_until, alive_until = people["seen_until"].to_numpy(), people["alive_until"].to_numpy()
    unfollowed = round(np.mean(people.get("unfollowed", 0.0)) * len(people))
    last_visits = np.append(seen_until[~counted], np.zeros(unfollowed))
    dated = people["closes_at"].notna().any()
    if dated or not (gap > 0 and counted.any() and _is_staggered(last_visits / gap, seen_until[counted] / gap)):
        return np.zeros(len(people), dtype=bool)

    width = max(gap / _CELLS_A_GAP, last_visits.max() / _MOST_CELLS)
    edges = np.arange(0, last_visits.max() + width, width)
    followed = _years_before(np.where(counted, alive_until, seen_until), edges)
    further = (np.arange(_CELLS_A_GAP) + 0.5) / _CELLS_A_GAP * gap
    unrecorded = np.mean([_years_before(last_visits + years, edges) for years in further], axis=0)
    unrecorded -= _years_before(last_visits, edges)
    share = unrecorded / (followed + unrecorded).clip(min=1e-9)
    return _systematic_sample(counted, np.interp(alive_until, midpoints(edges), share), alive_until)


def _is_staggered(living: np.ndarray, dead: np.ndarray) -> bool:
    """Whether records stop far more often at later waves, as when they close on one day. Dropout is steadier.

    `living` and `dead` are each person's last visit, in gaps since their first.
    """
    last_waves = np.round(np.append(living, dead)).astype(int)
    waves = last_waves.max()
    stopped = np.bincount(last_waves[: len(living)], minlength=waves)[:waves]
    went_on = len(last_waves) - np.bincount(last_waves).cumsum()[:waves]
    early = np.arange(waves) < waves / 2
    counts = np.array([[each[half].sum() for each in (stopped, went_on)] for half in (early, ~early)]) + 0.5
    log_odds_ratio = np.log(counts[1, 0] / counts[1, 1]) - np.log(counts[0, 0] / counts[0, 1])
    return bool(log_odds_ratio > max(np.log(_STAGGERED_ODDS), _CLEAR * np.sqrt((1 / counts).sum())))


def _years_before(ends: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The years, within each interval, of people who are there from 0 until these `ends`."""
    ends = np.sort(ends)
    gone = np.searchsorted(ends, edges)
    return np.diff(np.append(0, np.cumsum(ends))[gone] + edges * (len(ends) - gone))


def _systematic_sample(among: np.ndarray, share: float | np.ndarray, order: np.ndarray) -> np.ndarray:
    """A `share` of those marked, evenly spread along `order`. Each may have a share of its own."""
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(order[rows], kind="stable")]
    chosen = np.zeros(len(among), dtype=bool)
    chosen[rows] = np.diff(np.floor(np.cumsum(np.broadcast_to(share, len(among))[rows]) + 0.5 + 1e-9), prepend=0) > 0
    return chosen
