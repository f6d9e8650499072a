"""The three ways in which papers turn a sum of terms into a risk. Each gives hazards, like every other model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import ClassVar

import numpy as np

from forecog.model.formula.schema import Equation, Mistake


class Kind(ABC):
    """One cause's equation, checked against what its kind of formula needs."""

    summary: ClassVar[str]
    weights: ClassVar[tuple[str, ...]]
    """The tables that may hold its terms."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The other keys that it takes, besides `intercept`."""

    def __init__(self, equation: Equation, cause: str, years: np.ndarray) -> None:
        self.equation, self.cause, self.years = equation, cause, years
        allowed = ("intercept", *self.weights, *self.keys)
        for key in sorted(equation.model_fields_set.difference(allowed)):
            remedy = f"Use {', '.join(allowed)}, or change the kind."
            raise Mistake((cause, key), f"{key} has no meaning in {self.summary}. {remedy}")
        if not any(getattr(equation, table) for table in self.weights):
            raise Mistake((cause,), f"[{cause}] has no terms. List them under [{cause}.{self.weights[0]}].")

    @abstractmethod
    def cumulative_hazards(self, total: np.ndarray) -> np.ndarray:
        """People by `years`, from each person's intercept plus weighted terms. NaN where there is no answer."""

    def _by_year(self, values: list[float], *place: str | int) -> np.ndarray:
        if len(listed := np.array(values)) != len(self.years):
            problem = f"This has {len(listed)} values, and years has {len(self.years)}. Give one for each year."
            raise Mistake((self.cause, *place), problem)
        return listed


class Survival(Kind):
    """Proportional hazards: H(t) = H0(t) exp(total), so that without death the risk is 1 - S0(t) ^ exp(total)."""

    summary = "a linear predictor with baseline survival"
    weights = ("coefficients", "hazard_ratios")
    keys = ("baseline_survival", "baseline_hazard")

    def __init__(self, equation: Equation, cause: str, years: np.ndarray) -> None:
        super().__init__(equation, cause, years)
        given = [key for key in self.keys if getattr(equation, key) is not None]
        if len(given) != 1:
            remedy = "Give either baseline_survival or the cumulative baseline_hazard, with one value for each year."
            raise Mistake((cause, *given[:1]), f"[{cause}] needs one baseline. {remedy}")
        values = self._by_year(getattr(equation, given[0]), given[0])
        self.baseline = values if equation.baseline_survival is None else -np.log(values)
        if (np.diff(self.baseline) < 0).any() or not self.baseline.any():
            raise Mistake(
                (cause, given[0]),
                "Survival must fall with the years, and a cumulative hazard must rise. "
                "If the paper gives baseline risks, write one minus each as baseline_survival.",
            )

    def cumulative_hazards(self, total: np.ndarray) -> np.ndarray:
        return np.exp(total.clip(-50, 50))[:, None] * self.baseline


class Logistic(Kind):
    """The risk by one horizon is 1 / (1 + exp(-total)), so that H = ln(1 + exp(total))."""

    summary = "a logistic model"
    weights = ("coefficients", "odds_ratios")
    keys = ("recalibration",)

    def __init__(self, equation: Equation, cause: str, years: np.ndarray) -> None:
        super().__init__(equation, cause, years)
        if len(years) > 1:
            raise Mistake(
                ("years",), "A logistic model is for one horizon. Give one, and a file to each of the others."
            )
        if "intercept" not in equation.model_fields_set:
            raise Mistake((cause,), f"A logistic model gives no risk without its intercept. Add it to [{cause}].")

    def cumulative_hazards(self, total: np.ndarray) -> np.ndarray:
        level, slope = self.equation.recalibration
        with np.errstate(invalid="ignore"):
            return np.exp(level) * np.logaddexp(0, total.clip(-50, 50))[:, None] ** slope


class Points(Kind):
    """The total of points is looked up in a table of risks, and H = -ln(1 - risk)."""

    summary = "a table of points"
    weights = ("points",)
    keys = ("bands",)

    DECIMALS = 9
    """Totals are rounded, so that 0.1 + 0.2 points lie in a band that ends at 0.3."""

    def __init__(self, equation: Equation, cause: str, years: np.ndarray) -> None:
        super().__init__(equation, cause, years)
        bands = equation.bands
        if not bands:
            example = "bands = [{ low = 0, high = 5, risk = 0.01 }, { low = 6, risk = 0.05 }]"
            raise Mistake((cause,), f"[{cause}] gives no risk for any total. Add a line such as {example}.")
        self.lows = np.array([-np.inf if band.low is None else band.low for band in bands])
        self.highs = np.array([np.inf if band.high is None else band.high for band in bands])
        self.risks = np.array([self._by_year(band.risk, "bands", row) for row, band in enumerate(bands)])
        limits = np.column_stack([self.lows, self.highs])
        if (self.lows > self.highs).any() or any(upper[0] <= lower[1] for lower, upper in pairwise(limits)):
            raise Mistake(
                (cause, "bands"), "The bands overlap or are out of order. List them from the lowest total up."
            )
        if (np.diff(self.risks) < 0).any():
            raise Mistake((cause, "bands"), "A band's risk falls with the years. List its risks in the order of years.")

    def cumulative_hazards(self, total: np.ndarray) -> np.ndarray:
        total = total.round(self.DECIMALS)[:, None]
        within = (self.lows <= total) & (total <= self.highs)
        risks = np.where(within.any(axis=1, keepdims=True), self.risks[within.argmax(axis=1)], np.nan)
        return -np.log1p(-risks)


KINDS: dict[str, type[Kind]] = {"survival": Survival, "logistic": Logistic, "points": Points}
