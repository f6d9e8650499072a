"""A trial's figures at each cut-off, with intervals from resampling people."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from forecog.errors import InputError
from forecog.trial.candidates import Candidates
from forecog.trial.changes import Changes
from forecog.trial.course import CourseModel, informative_visits
from forecog.trial.design import FEWEST_AT_THE_END, FEWEST_PEOPLE, TrialDesign, reach_the_end
from forecog.trial.onsets import Onsets
from forecog.trial.resampling import Resamples, with_interval
from forecog.trial.sizes import Figures, Sized, event_trial, score_trial, with_effort

Groups = Mapping[tuple[str, str], np.ndarray]
"""Masks over the candidates, by a variable and one of its values."""

EVENTS_TO_RECOMMEND = 50
_ROUND_RISKS = np.array([0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90]) / 100
_SCREENED_OUT = (0.2, 0.4, 0.6, 0.75, 0.9)
_SHARE_COLUMNS = ["cutoff", "variable", "group", "people", "share", "share_low", "share_high", "withheld"]


@dataclass(frozen=True, eq=False)
class SampleSizes:
    """Aggregates only. A figure that would rest on too few people is NaN, and the size of a hopeless trial is inf."""

    table: pd.DataFrame
    """A row a `cutoff`, from 0 for everyone. A figure's 95% interval is in the columns ending `_low` and `_high`."""
    control_arm: pd.DataFrame
    """A row a `cutoff` and `month`."""
    screened_out: pd.DataFrame
    """A row a `cutoff`, `variable` and `group`, with the `share` of that group who are screened out, or why
    it is `withheld`."""
    too_thin: Mapping[str, str]
    """Why the `event` or the `score` trial could not be sized, though the run has that outcome."""
    events_estimated: bool
    """Whether some onsets may lie on either side of the trial's end, so that `events` is no plain count."""

    @property
    def has_practice(self) -> bool:
        """Whether the cohort shows a gain from practice, which the sizes then leave out of what is slowed."""
        return "score_practice" in self.table and bool(self.table["score_practice"].fillna(0).any())

    @property
    def well_founded(self) -> pd.DataFrame:
        """The rows of the cut-offs that rest on enough events to be recommended."""
        table = self.table
        return table[(table["cutoff"] > 0) & (table.get("events", 0) >= EVENTS_TO_RECOMMEND)]

    def screening_may_pay(self, kind: str) -> bool:
        """Whether a well-founded cut-off clearly lowers the number to randomise. If none does, no costs would help."""
        rows = self.well_founded
        return f"{kind}_size_saving_low" in rows and bool((rows[f"{kind}_size_saving_low"] > 0).any())

    def recommended(self, kind: str) -> pd.Series | None:
        """The row of the cheapest well-founded cut-off that clearly lowers the cost of the `event` or `score` trial."""
        rows = self.well_founded
        if f"{kind}_cost_saving_low" not in rows:
            return None
        saving = rows[rows[f"{kind}_cost_saving_low"] > 0]
        return saving.loc[saving[f"{kind}_cost"].idxmin()] if len(saving) else None


def make_plan(people: Candidates, design: TrialDesign, groups: Groups, *, smallest_group: int) -> SampleSizes:
    """Size the trial for everyone, and for those at or above each cut-off.

    Parameters
    ----------
    people
        Who could be screened.
    design
        The trial.
    groups
        The kinds of people whose share screened out is wanted.
    smallest_group
        The fewest people or events that a figure may rest on.

    Returns
    -------
    SampleSizes
        Aggregates only.
    """
    planner = _Planner(people, design, smallest_group)
    too_thin = planner.too_thin(np.ones(len(people), dtype=bool))
    outcomes = (people.endpoint is not None) + (people.changes is not None)
    if len(too_thin) == outcomes or (design.score and "score" in too_thin):
        reasons = " ".join(too_thin.values()) or "These people have neither the endpoint ahead of them nor a score."
        raise InputError(f"This cohort is too thin to plan that trial. {reasons}")

    rows, visits, shares, previous = [], [], [], len(people)
    for cutoff in _cutoffs(people.risk, design):
        passes = people.risk >= cutoff if cutoff and people.risk is not None else np.ones(len(people), dtype=bool)
        # Two rows that differ by a few people would give those people away.
        if passes.sum() >= smallest_group and not 0 < previous - passes.sum() < smallest_group:
            previous = int(passes.sum())
            with np.errstate(divide="ignore", invalid="ignore"):
                row, by_visit = planner.row(passes)
            rows.append({"cutoff": cutoff, **row})
            visits += [{"cutoff": cutoff, **visit} for visit in by_visit]
            shares += [{"cutoff": cutoff, **share} for share in planner.screened_out(passes, groups)] if cutoff else []
        elif design.cutoffs:
            rows.append({"cutoff": cutoff})
    return SampleSizes(
        table=pd.DataFrame(rows),
        control_arm=pd.DataFrame(visits),
        screened_out=pd.DataFrame(shares, columns=_SHARE_COLUMNS),
        too_thin=too_thin,
        events_estimated="events" in rows[0] and planner.onsets.events_estimated,
    )


def _cutoffs(risk: np.ndarray | None, design: TrialDesign) -> list[float]:
    """Zero, then the user's cut-offs, or else round risks that screen out from a fifth to nine tenths of people."""
    if risk is None:
        return [0.0]
    if design.cutoffs is not None:
        return sorted({0.0, *design.cutoffs})
    nearest = np.abs(_ROUND_RISKS[:, None] - np.quantile(risk, _SCREENED_OUT)).argmin(axis=0)
    return sorted({0.0, *(float(cutoff) for cutoff in _ROUND_RISKS[nearest] if (risk < cutoff).any())})


class _Planner:
    """Makes the rows of one plan, which share their resamples and the models that are fitted to everyone."""

    def __init__(self, people: Candidates, design: TrialDesign, smallest_group: int) -> None:
        self.people, self.design, self.smallest_group = people, design, smallest_group
        self.resamples = Resamples(len(people), design.resamples, seed=design.seed)
        self.changes = informative_visits(people.changes, people.years) if people.changes else None
        self._with_everyone: dict[str, Figures] = {}

    @cached_property
    def onsets(self) -> Onsets:
        return Onsets.of(self.people, self.resamples)

    @cached_property
    def course_model(self) -> CourseModel:
        assert self.changes is not None
        return CourseModel(self.people, self.changes)

    def too_thin(self, passes: np.ndarray) -> dict[str, str]:
        """Why those who pass cannot size the `event` or the `score` trial, with the remedy."""
        people, reasons = self.people, {}
        if people.endpoint:
            observed = people.observed.take(passes)
            assessed = np.where(observed.found, observed.found_at, observed.free_until)
            if observed.found.sum() < self.smallest_group or self.onsets.events(passes) < self.smallest_group:
                reasons["event"] = (
                    f"Fewer than {self.smallest_group} people reached {people.endpoint.label} within the trial's "
                    "length. Try a longer trial, or more people."
                )
            elif passes.all() and not reach_the_end(assessed, people.years):  # At high risk, few last so long.
                reasons["event"] = (
                    f"Fewer than {FEWEST_AT_THE_END} people were assessed that late. Try a shorter trial."
                )
        if self.changes and (reason := self._too_few_scores(self.changes, passes)):
            reasons["score"] = reason
        return reasons

    def row(self, passes: np.ndarray) -> tuple[dict[str, float], list[dict[str, float]]]:
        """The figures for those who pass, and their control arm's at each visit. Everyone's must be asked for first."""
        people, everyone = self.people, np.arange(len(passes))
        counts, trials = self._trials(passes)
        figures = {"passing": self.resamples.means(passes, everyone)}
        if not passes.all():
            figures["excluded_rate"] = self.onsets.incidence(everyone[~passes], self.resamples)[:, -1]
        by_visit: list[dict[str, float]] = [{"month": round(12 * years, 6)} for years in people.visits]
        for kind, trial in trials.items():
            sized = with_effort(trial.figures, figures["passing"], people.years, self.design)
            if passes.all():
                self._with_everyone[kind] = dict(sized)
            if unscreened := self._with_everyone.get(kind):
                sized["size_saving"] = 1 - sized["randomise"] / unscreened["randomise"]
                if self.design.has_costs:
                    sized["cost_saving"] = 1 - sized["cost"] / unscreened["cost"]
            figures |= {f"{kind}_{name}": draws for name, draws in sized.items()}
            for place, visit in enumerate(by_visit):
                visit |= _estimates({f"{kind}_{name}": draws[:, place] for name, draws in trial.by_visit.items()})
        return counts | _estimates(figures), by_visit

    def screened_out(self, passes: np.ndarray, groups: Groups) -> Iterator[dict[str, object]]:
        """For each group that is large enough, the share who do not pass."""
        for (variable, group), mask in groups.items():
            if mask.sum() >= self.smallest_group:
                sides = {"pass": passes, "out": ~passes}
                few = [word for word, side in sides.items() if 0 < np.sum(mask & side) < self.smallest_group]
                share = with_interval("share", self.resamples.means(~passes[mask], np.flatnonzero(mask)))
                shown = {"withheld": f"under {self.smallest_group} {few[0]}"} if few else share
                yield {"variable": variable, "group": group, "people": int(mask.sum()), **shown}

    def _trials(self, passes: np.ndarray) -> tuple[dict[str, float], dict[str, Sized]]:
        """What those who pass amount to, and each kind of trial that they can size."""
        people, thin = self.people, self.too_thin(passes)
        counts: dict[str, float] = {"people": int(passes.sum())}
        trials = {}
        if people.endpoint and "event" not in thin:
            counts["events"] = self.onsets.events(passes)
            trials["event"] = event_trial(people, self.onsets, passes, self.design, self.resamples)
        if self.changes and "score" not in thin:
            seen = self.changes.person[passes[self.changes.person]]
            counts |= {"measured": len(np.unique(seen)), "measurements": len(seen)}
            course = self.course_model.course(passes, self.resamples)
            trials["score"] = score_trial(people, course, passes, self.design, self.resamples)
        return counts, trials

    def _too_few_scores(self, changes: Changes, passes: np.ndarray) -> str:
        label, last_measured = changes.score.label, changes.last_measured[passes]
        if np.count_nonzero(last_measured) < FEWEST_PEOPLE:
            return f"Fewer than {FEWEST_PEOPLE} people have {label} at baseline and later. Try another --score."
        if not reach_the_end(last_measured, self.people.years):
            return f"Fewer than {FEWEST_AT_THE_END} people have {label} as late as the last visit. Try a shorter trial."
        if not np.ptp(changes.change[passes[changes.person]]):
            return f"{label} changes by the same amount in everyone. Try another --score."
        return ""


def _estimates(figures: Figures) -> dict[str, float]:
    return {column: value for name, draws in figures.items() for column, value in with_interval(name, draws).items()}
