"""CN, MCI or dementia: the risk of dementia, with what remains split by the odds of MCI."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.learners.ensemble.heads import Head, TimeBasis, fill_slots, sigmoid
from forecog.learners.forecast import Forecast
from forecog.tasks import Examples


@dataclass(frozen=True, eq=False)
class Stages:
    first_review: float
    """Years before which hardly anyone was seen again. Over them, the odds move away from the present diagnosis."""

    @classmethod
    def prepare(cls, examples: Examples, time_basis: TimeBasis) -> tuple[Stages, Head]:
        later = examples.later
        later = later[later["diagnosis"].isin(["CN", "MCI"]) & examples.at_risk[later["landmark"]]]
        used, time, impaired = fill_slots(later, len(examples), later["time"], later["diagnosis"].eq("MCI"))
        first_review = round(float(np.quantile(time[used], 0.05)), 1) if used.any() else 0.0
        return cls(max(first_review, 0.1)), Head(
            time_basis.basis(time), np.zeros_like(time), impaired, used, binary=True
        )

    def forecast(
        self, coefficients: np.ndarray, time_basis: TimeBasis, risks: Forecast, diagnosis: np.ndarray
    ) -> dict[str, np.ndarray]:
        """`diagnosis` is each landmark's latest, or empty."""
        assert risks.risk is not None
        impaired = sigmoid(coefficients @ time_basis.basis(risks.horizons))
        unchanged = np.isin(diagnosis, ["CN", "MCI"])[:, None] * (1 - risks.horizons / self.first_review).clip(0, 1)
        impaired += unchanged * ((diagnosis == "MCI")[:, None] - impaired)
        free = (1 - risks.risk - (0.0 if risks.competing_risk is None else risks.competing_risk)).clip(0)
        return {"CN": free * (1 - impaired), "MCI": free * impaired, "dementia": risks.risk}
