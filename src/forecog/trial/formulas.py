"""From what happens in the control arm to the size and power of a two-sided test between two arms.

The last axis of an array is the trial's visits after baseline. Any axes before it are resamples.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from forecog.trial.design import TrialDesign

_TINY = 1e-12
_NORMAL = NormalDist()
_normal_cdf = np.vectorize(_NORMAL.cdf, otypes=[float])


@dataclass(frozen=True, eq=False)
class Comparison:
    """A test between the arms. With n people randomised, its statistic has the mean `effect` * sqrt(n / `variance`)."""

    effect: np.ndarray
    variance: np.ndarray
    sd: np.ndarray | float = 1.0
    """The statistic's standard deviation, where the treatment works."""
    extra_people: np.ndarray | float = 0.0
    """The people who make up for estimating the variance and the covariates' effects."""

    def people(self, design: TrialDesign) -> np.ndarray:
        """How many to randomise, in whole arms. Infinite where there is no effect to find.

        It is ``variance * ((z(1 - alpha / 2) + z(power) * sd) / effect)^2 + extra_people``.
        """
        with np.errstate(divide="ignore"):
            people = self.variance * (self._needed_mean(design) / self.effect) ** 2 + self.extra_people
        by_arm = np.multiply.outer(people, design.shares)
        return np.ceil(by_arm - 1e-9).sum(axis=-1)

    def power(self, people: int, design: TrialDesign) -> np.ndarray:
        """The chance of a significant result in the treatment's favour."""
        return _normal_cdf((self._mean(people) - critical_value(design)) / self.sd)

    def detectable_multiple(self, people: int, design: TrialDesign) -> np.ndarray:
        """How many times larger the effect would have to be, for these people to give the design's power."""
        with np.errstate(divide="ignore"):
            return self._needed_mean(design) / self._mean(people)

    def _mean(self, people: int) -> np.ndarray:
        return self.effect * np.sqrt(np.maximum(people - self.extra_people, 0) / self.variance)

    def _needed_mean(self, design: TrialDesign) -> np.ndarray | float:
        """The mean that the statistic must have, for the test to reach the design's power."""
        return critical_value(design) + _NORMAL.inv_cdf(design.power) * self.sd


def critical_value(design: TrialDesign) -> float:
    """The normal deviate beyond which the design's two-sided test is significant."""
    return -_NORMAL.inv_cdf(design.alpha / 2)


def compare_scores(
    worsening: np.ndarray,
    covariance: np.ndarray,
    attending: np.ndarray,
    visits: np.ndarray,
    design: TrialDesign,
    *,
    covariates: int,
) -> Comparison:
    r"""The design's analysis of a change in score.

    With the covariance factored as :math:`L L'`, an MMRM's estimate at the last visit :math:`J` has the variance
    :math:`\sum_j L_{Jj}^2 / r_j` for one person, where :math:`r_j` is the share who attend visit :math:`j`.

    Parameters
    ----------
    worsening
        The control arm's mean decline from baseline, with worse positive. It leaves out any gain from practice.
    covariance
        Of the changes, less what the covariates explain.
    attending
        The share of those randomised who attend each visit. Nobody comes back after leaving.
    visits
        In years.
    design
        The trial.
    covariates
        How many columns the analysis adjusts for.

    Returns
    -------
    Comparison
        The test, which gives sizes and powers.
    """
    # Whoever attends a visit attended those before, so each visit adds one independent innovation.
    factor = np.linalg.cholesky(covariance)
    benefit = design.slowing * worsening
    if design.analysis == "slopes":
        times, benefits = (_innovations(factor, each) for each in (visits, benefit))
        variance = 1 / np.sum(attending * times**2, axis=-1)
        effect = variance * np.sum(attending * times * benefits, axis=-1)
    else:
        # For an MMRM this is the variance of Lu, Luo and Chen (2008). ANCOVA learns nothing from those who leave.
        informing = attending if design.analysis == "mmrm" else attending[..., -1:]
        variance = np.sum(factor[..., -1, :] ** 2 / informing, axis=-1)
        effect = benefit[..., -1]
    # Guenther's term takes the normal approximation to the t distribution.
    extra_people = (critical_value(design) ** 2 / 2 + covariates) / attending[..., -1]
    return Comparison(np.maximum(effect, 0), variance / np.prod(design.shares), extra_people=extra_people)


def _innovations(factor: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The solution x of `factor @ x = values`: what each visit adds to those before it."""
    return np.linalg.solve(factor, np.broadcast_to(values, factor.shape[:-1])[..., None])[..., 0]


@dataclass(frozen=True, eq=False)
class Arm:
    """What becomes of those who were free of the endpoint at one visit, by the next."""

    onset: np.ndarray
    """The chance that it begins, were nobody to die first."""
    alive_free: np.ndarray
    """The chance of living to the visit, for those in whom it does not begin."""
    alive_ill: np.ndarray
    """The chance that it is there to be found: that the person dies neither before it nor between it and the visit."""
    retention: np.ndarray
    """The share of everyone who has not dropped out."""

    def treated(self, hazard_ratio: np.ndarray | float) -> Arm:
        """The same arm, with its hazard of onset multiplied by `hazard_ratio`."""
        onset = 1 - (1 - self.onset) ** np.expand_dims(hazard_ratio, -1)
        return Arm(onset, self.alive_free, self.alive_ill, self.retention)

    def shares_seen(self) -> tuple[np.ndarray, np.ndarray]:
        """The shares of the arm whom each visit finds newly with the endpoint, and still free of it."""
        free = (1 - self.onset) * self.alive_free
        free_before = np.cumprod(np.insert(free[..., :-1], 0, 1, axis=-1), axis=-1)
        at_risk = free_before * self.retention
        return at_risk * self.onset * self.alive_ill, at_risk * free


def compare_events(control: Arm, hazard_ratio: np.ndarray | float, design: TrialDesign) -> Comparison:
    """The log-rank test, where each event is dated at the visit that finds it.

    Its terms are summed visit by visit, as Lakatos does, since Schoenfeld's formula errs with unequal arms. At each
    visit, arm k has `ill_k` new cases and `free_k` others, as shares of all who were randomised. With `seen_k` for
    their sum, and no suffix for both arms together, the visit adds these to the statistic's mean and to its variance if
    the treatment does nothing::

        ill_0 - ill * seen_0 / seen        seen_0 * seen_1 * ill * free / seen^3

    Parameters
    ----------
    control
        The untreated arm.
    hazard_ratio
        The treatment's effect on onset: one for all resamples, or one for each.
    design
        The trial.

    Returns
    -------
    Comparison
        The test, which gives sizes and powers.
    """
    control_share, treated_share = design.shares
    ill_0, free_0 = (control_share * each + _TINY for each in control.shares_seen())
    ill_1, free_1 = (treated_share * each + _TINY for each in control.treated(hazard_ratio).shares_seen())
    seen_0, seen_1 = ill_0 + free_0, ill_1 + free_1
    ill, free, seen = ill_0 + ill_1, free_0 + free_1, seen_0 + seen_1

    excess = np.sum(ill_0 - ill * seen_0 / seen, axis=-1)
    null_variance = np.sum(seen_0 * seen_1 * ill * free / seen**3, axis=-1)

    # Where the treatment works, each visit's variance is the inverse of that of its log odds ratio.
    log_odds_variance = 1 / ill_0 + 1 / free_0 + 1 / ill_1 + 1 / free_1
    variance = np.sum(1 / log_odds_variance, axis=-1)
    return Comparison(np.maximum(excess, 0), null_variance, sd=np.sqrt(variance / null_variance))
