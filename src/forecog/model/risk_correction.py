"""Recalibrating any model's risks for another cohort, by a linear map of its log hazards."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from forecog import stats
from forecog.learners import Forecast
from forecog.learners.cox import YEARS_FOLLOWED, CoxPredictor, Term
from forecog.learners.hazards import integrate
from forecog.stats.integration import LogHazards
from forecog.tasks import Endpoint

HISTORY_YEARS = 4.0
"""The correction is the same for all visits this long or longer after a person's first."""
_WORTH_SAYING = 0.02


@dataclass(frozen=True)
class HazardCorrection:
    """What is added to one cause's log hazard at time `t`, for a person whose log level of risk is `x`::

        level + trend * log((1 + min(t, years)) / 3) + spread * (x - centre) + history * min(s, 4)

    `x` is the logarithm of the person's mean hazard over the first five years, and `s` the years since their first
    visit. A model learns about a person from their visits, so it may be further out at the first than at later ones.
    """

    level: float
    trend: float
    spread: float
    history: float
    years: float
    """How long the local people were followed. The trend stops there."""
    centre: float
    """The mean of `x` among those of them who had the event."""
    covariance: tuple[tuple[float, ...], ...]
    """Of the level, the trend, the spread and the history."""

    @property
    def changes_nothing(self) -> bool:
        return not (self.level or self.trend or self.spread or self.history)

    def terms(self, times: np.ndarray, log_level: np.ndarray, years_followed: np.ndarray) -> list[np.ndarray]:
        """What each of the four multiplies, given `t`, `x` and `s`. Each broadcasts to people by times."""
        log_time = np.log((1 + np.minimum(times, self.years)) / 3)
        return [np.ones(1), log_time, log_level[:, None] - self.centre, years_followed.clip(max=HISTORY_YEARS)[:, None]]

    def log_ratio(self, edges: np.ndarray, log_level: np.ndarray, years_followed: np.ndarray) -> np.ndarray:
        """People by intervals."""
        _, time, personal, followed = self.terms(stats.midpoints(edges), log_level, years_followed)
        return self.level + self.trend * time + self.spread * personal + self.history * followed

    def linear_covariance(
        self, edges: np.ndarray, log_level: float, of_level: np.ndarray, of_history: np.ndarray
    ) -> np.ndarray:
        """What this adds to the covariance of a linear model's baseline, and then its coefficients.

        `log_level` is `x` where all that model's terms are 0. The last two arguments say how much `x` and the years
        of history rise with each term.
        """
        terms = self.terms(stats.midpoints(edges), np.array([log_level]), np.zeros(1))
        of_baseline = np.vstack(np.broadcast_arrays(*terms)).T
        of_coefficients = np.column_stack([0 * of_level, 0 * of_level, of_level, of_history])
        jacobian = np.vstack([of_baseline, of_coefficients])
        return jacobian @ np.array(self.covariance) @ jacobian.T

    def in_words(self, label: str) -> str:
        parts = [f"hazard of {label} times {np.exp(self.level):.2f}"]
        if abs(self.spread) >= _WORTH_SAYING:
            parts.append(f"{'more' if self.spread > 0 else 'less'} spread between people")
        if abs(self.trend) >= _WORTH_SAYING:
            parts.append(f"{'higher' if self.trend > 0 else 'lower'} further ahead")
        if HISTORY_YEARS * abs(self.history) >= _WORTH_SAYING:
            parts.append(f"{'higher' if self.history > 0 else 'lower'} from later visits")
        return ", ".join(parts)


@dataclass(frozen=True)
class RiskCorrection:
    """A `HazardCorrection` for onset, and one for the competing event."""

    endpoint: HazardCorrection
    competing: HazardCorrection
    level_years: float
    """The years over which a person's level of risk is taken: five, or the model's follow-up if that is shorter."""
    redated: bool = False
    """Whether the model knew only diagnosis dates. Its hazards' course in time was then its study's calendar, so each
    person's hazard is first made constant."""
    folded_in: bool = False
    """Whether the model's own coefficients already hold the correction, which is then kept only as a record."""

    def apply(self, hazards: LogHazards, years_followed: np.ndarray) -> LogHazards:
        """The corrected `hazards`, for landmarks that come `years_followed` after each person's first visit."""
        levels = self._log_levels(hazards.edges, hazards.values)
        values = np.broadcast_to(levels[..., None], hazards.values.shape) if self.redated else hazards.values
        causes = zip(self._causes, levels.T, strict=False)
        ratios = [cause.log_ratio(hazards.edges, level, years_followed) for cause, level in causes]
        return replace(hazards, values=values + np.stack(ratios, axis=1))

    def corrected(self, forecast: Forecast, years_followed: np.ndarray) -> Forecast:
        """`forecast`, whose horizons begin at 0, with new risks, wider intervals, and stages that agree with them."""
        if forecast.hazards is None or self.folded_in:
            return forecast
        hazards = self.apply(forecast.hazards, years_followed)
        risks = integrate(hazards, forecast.horizons, self._errors(forecast, hazards, years_followed))
        before = forecast.arrays()
        after = {part: values for part, values in risks.arrays().items() if part in before}
        already_reached = before["risk"][:, 0] == 1
        for part, values in after.items():
            values[already_reached] = before[part][already_reached]
            if values.ndim > 1:
                values[np.isnan(before[part])] = np.nan
        return with_risks(forecast, **after, hazards=hazards)

    def folded_into(self, cox: CoxPredictor) -> CoxPredictor:
        """The `cox` model that gives the corrected hazards by itself."""
        baseline, coefficients, covariance = self.applied_to_linear(
            cox.edges, cox.baseline, cox.coefficients, cox.covariance
        )
        terms = (*cox.terms, Term(YEARS_FOLLOWED, ceiling=HISTORY_YEARS))[: coefficients.shape[1]]
        return replace(cox, terms=terms, baseline=baseline, coefficients=coefficients, covariance=covariance)

    def applied_to_linear(
        self, edges: np.ndarray, baseline: np.ndarray, coefficients: np.ndarray, covariance: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The proportional-hazards model that gives the corrected hazards of another.

        Parameters
        ----------
        edges
            Of the intervals.
        baseline
            Log hazards, as causes by intervals.
        coefficients
            Causes by terms.
        covariance
            Of each cause's baseline and then its coefficients, if it is known.

        Returns
        -------
        tuple
            The new baseline, coefficients and covariance, which includes the correction's own uncertainty. If the
            correction depends on the history, there is one more term at the end: the years since the first visit, up
            to `HISTORY_YEARS`, not centred.
        """
        causes, (_, intervals), (_, terms) = self._causes[: len(baseline)], baseline.shape, coefficients.shape
        new_terms = terms + any(cause.history for cause in causes)
        old_terms, is_history = np.eye(new_terms, terms), np.arange(new_terms) == terms
        padded = coefficients @ old_terms.T
        new_baseline = self.apply(LogHazards(edges, baseline[None]), np.zeros(1)).values[0]
        by_cause = zip(causes, padded, strict=True)
        new_coefficients = np.array([(1 + cause.spread) * own + cause.history * is_history for cause, own in by_cause])
        if covariance is None:
            return new_baseline, new_coefficients, None

        jacobians, added = [], []
        for place, (cause, log_level) in enumerate(zip(causes, self._log_levels(edges, baseline), strict=True)):
            share_of_level = np.exp(baseline[place]) * np.diff(np.minimum(edges, self.level_years))
            of_level = np.tile(share_of_level / share_of_level.sum(), (intervals, 1))
            of_baseline = (of_level if self.redated else np.eye(intervals)) + cause.spread * of_level
            jacobians += [of_baseline, (1 + cause.spread) * old_terms]
            added.append(cause.linear_covariance(edges, log_level, padded[place], is_history))
        jacobian = _block_diagonal(jacobians)
        return new_baseline, new_coefficients, jacobian @ covariance @ jacobian.T + _block_diagonal(added)

    def changes(self, endpoint: Endpoint) -> Iterator[str]:
        """In words, for a model of this `endpoint`."""
        labels = zip(self._causes, (endpoint.label, endpoint.competing_label), strict=True)
        return (cause.in_words(label) for cause, label in labels if not cause.changes_nothing)

    @property
    def _causes(self) -> tuple[HazardCorrection, ...]:
        return self.endpoint, self.competing

    def _log_levels(self, edges: np.ndarray, log_hazards: np.ndarray) -> np.ndarray:
        years = np.diff(np.minimum(edges, self.level_years))
        return np.log(np.exp(log_hazards) @ years / years.sum() + 1e-12)

    def _errors(self, before: Forecast, after: LogHazards, years_followed: np.ndarray) -> np.ndarray | None:
        """The model's own standard errors, stretched as its log hazards are, with those of the correction."""
        if before.risk_error is None or before.hazards is None:
            return None
        # The correction is a linear model whose terms are each cause's level, and then the history.
        levels = self._log_levels(after.edges, before.hazards.values)
        design = np.column_stack([levels, years_followed.clip(max=HISTORY_YEARS)])
        *units, of_history = np.eye(design.shape[1])
        causes = len(units)
        blocks = [
            cause.linear_covariance(after.edges, 0.0, of_level, of_history)
            for cause, of_level in zip(self._causes, units, strict=False)
        ]
        errors = after.errors(before.horizons, design, _block_diagonal(blocks))
        for place, own in enumerate((before.risk_error, before.competing_risk_error)[:causes]):
            errors[place] = np.hypot(errors[place], (1 + self._causes[place].spread) * (0 if own is None else own))
        return errors


def with_risks(forecast: Forecast, **parts: np.ndarray | LogHazards | None) -> Forecast:
    """`forecast` with these `parts` of its risks replaced, and its stages scaled so that they still sum to one."""
    changed = replace(forecast, **parts)  # type: ignore[arg-type]
    if not forecast.stages:
        return changed
    alive, was_alive = (1 - (0 if each.competing_risk is None else each.competing_risk) for each in (changed, forecast))
    assert changed.risk is not None
    assert forecast.risk is not None
    scale = (alive - changed.risk).clip(min=0) / (was_alive - forecast.risk).clip(min=1e-9)
    *milder, last = forecast.stages
    stages = {name: scale * forecast.stages[name] for name in milder}
    return replace(changed, stages=stages | {last: np.clip(alive - sum(stages.values()), 0, 1)})


def _block_diagonal(blocks: list[np.ndarray]) -> np.ndarray:
    """SciPy has this, but importing it would slow every forecast from an updated model."""
    widths = [block.shape[1] for block in blocks]
    starts = np.cumsum([0, *widths])
    padding = [((0, 0), (start, starts[-1] - end)) for start, end in pairwise(starts)]
    return np.vstack(list(map(np.pad, blocks, padding)))
