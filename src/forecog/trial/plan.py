"""A trial's figures at each cut-off, with intervals from resampling people."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from forecog.stats import aalen_johansen, bootstrap_weights
from forecog.trial.candidates import Candidates
from forecog.trial.design import TrialDesign
from forecog.trial.sizes import Figures, event_trial, score_trial, with_effort

Groups = Mapping[tuple[str, str], np.ndarray]
"""Masks over the candidates, by a variable and one of its values."""

_ROUND_RISKS = np.array([0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90]) / 100
_SCREENED_OUT = (0.2, 0.4, 0.6, 0.75, 0.9)
_WEIGHTS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class SampleSizes:
    """Aggregates only. A figure that would rest on too few people is NaN, and the size of a hopeless trial is inf."""

    table: pd.DataFrame
    """A row a `cutoff`, from 0 for everyone. A figure's 95% interval is in the columns ending `_low` and `_high`."""
    screened_out: pd.DataFrame
    """A row a `cutoff`, `variable` and `group`, with the `share` of that group who are screened out, or why
    it is `withheld`."""


def make_plan(people: Candidates, design: TrialDesign, groups: Groups, *, smallest_group: int) -> SampleSizes:
    planner = _Planner(people, design, smallest_group)
    rows, shares, previous = [], [], len(people)
    for cutoff in _cutoffs(people.risk, design):
        passes = people.risk >= cutoff if cutoff else np.ones(len(people), dtype=bool)
        # Two rows that differ by a few people would give those people away.
        if passes.sum() >= smallest_group and not 0 < previous - passes.sum() < smallest_group:
            previous = int(passes.sum())
            rows.append({"cutoff": cutoff, **planner.row(passes)})
            shares += [{"cutoff": cutoff, **row} for row in planner.screened_out(passes, groups)] if cutoff else []
        elif design.cutoffs:
            rows.append({"cutoff": cutoff})
    columns = ["cutoff", "variable", "group", "people", "share", "share_low", "share_high", "withheld"]
    return SampleSizes(pd.DataFrame(rows), pd.DataFrame(shares, columns=columns))


def _cutoffs(risk: np.ndarray, design: TrialDesign) -> list[float]:
    if np.isnan(risk).any():
        return [0.0]
    if design.cutoffs is not None:
        return sorted({0.0, *design.cutoffs})
    nearest = np.abs(_ROUND_RISKS[:, None] - np.quantile(risk, _SCREENED_OUT)).argmin(axis=0)
    return sorted({0.0, *(float(cutoff) for cutoff in _ROUND_RISKS[nearest] if (risk < cutoff).any())})


@dataclass(frozen=True, eq=False)
class _Planner:
    people: Candidates
    design: TrialDesign
    smallest_group: int

    def row(self, passes: np.ndarray) -> dict[str, float]:
        enrolled, excluded = self.people.take(passes), self.people.take(~passes)
        events, measured = int(enrolled.reached.sum()), int(np.sum(~np.isnan(enrolled.change)))
        trials: dict[str, Callable[..., Figures]] = {}
        counts = {"people": len(enrolled)}
        if events >= self.smallest_group:
            trials["event"], counts["events"] = event_trial, events
        if measured >= 2 * self.smallest_group:
            trials["score"], counts["measured"] = partial(score_trial, worse=self._worse), measured

        def figures(weights: np.ndarray) -> Figures:
            found = {"passing": (passing := weights @ passes / len(passes))}
            if len(excluded):
                time, event = np.minimum(excluded.time, excluded.years + 1), excluded.event
                found["excluded_rate"] = aalen_johansen(time, event, excluded.years, weights=weights[:, ~passes])
            for kind, trial in trials.items():
                sized = with_effort(
                    trial(enrolled, weights[:, passes], self.design), passing, enrolled.years, self.design
                )
                found |= {f"{kind}_{name}": values for name, values in sized.items()}
            return found

        return counts | {
            name + end: value for name, ends in self._estimates(figures).items() for end, value in ends.items()
        }

    def screened_out(self, passes: np.ndarray, groups: Groups) -> list[dict[str, object]]:
        def figures(weights: np.ndarray) -> Figures:
            return {str(key): weights @ (mask & ~passes) / (weights @ mask) for key, mask in groups.items()}

        estimates, rows = self._estimates(figures), []
        for key, mask in groups.items():
            if mask.sum() >= self.smallest_group:
                sides = {"pass": passes, "out": ~passes}
                few = [word for word, side in sides.items() if 0 < np.sum(mask & side) < self.smallest_group]
                share = {f"share{end}": value for end, value in estimates[str(key)].items()}
                shown = {"withheld": f"under {self.smallest_group} {few[0]}"} if few else share
                rows.append({"variable": key[0], "group": key[1], "people": int(mask.sum()), **shown})
        return rows

    @property
    def _worse(self) -> int:
        """The catalogue's direction, or for a cohort's own score, the way that everyone's moves."""
        score = self.people.score
        rising = score.worse == "high" if score and score.worse else np.nanmean(self.people.change) > 0
        return 1 if rising else -1

    def _estimates(self, figures: Callable[[np.ndarray], Figures]) -> dict[str, dict[str, float]]:
        """Each figure's value and interval, by the ending of their columns. Every call uses the same resamples."""
        size, resamples = len(self.people), self.design.resamples
        at_once = max(1, _WEIGHTS_AT_ONCE // size)
        seeds = np.random.default_rng(self.design.seed).integers(2**31, size=resamples)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = figures(np.ones((1, size)))
            lots = [
                figures(bootstrap_weights(np.arange(size), min(at_once, resamples - done), seed=seeds[done]))
                for done in range(0, resamples, at_once)
            ]
        return {name: _ends(value[0], np.concatenate([lot[name] for lot in lots])) for name, value in values.items()}


def _ends(value: float, draws: np.ndarray) -> dict[str, float]:
    """Infinite draws count: they are the resamples in which no trial would do."""
    draws = draws[~np.isnan(draws)]
    low, high = np.quantile(draws, [0.025, 0.975], method="nearest") if len(draws) else (np.nan, np.nan)
    return {"": value, "_low": np.minimum(low, value), "_high": np.maximum(high, value)}
