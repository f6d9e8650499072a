"""The risk of someone whose diagnosis is not given: that under each diagnosis at risk, weighed by how likely it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecog.learners import Array, Forecast, Predictor
from forecog.learners.forecast import RISK_PARTS
from forecog.learners.protocol import MIN_PEOPLE_STORED
from forecog.stats.integration import LogHazards
from forecog.tasks import Examples, Landmarks

_MOST_MEASURES = 60
_SHRINKAGE = 0.2
_TINY = 1e-300
_FEWEST_MEASURED = 4 * MIN_PEOPLE_STORED


@dataclass(frozen=True, eq=False)
class DiagnosisPrior:
    """Linear discriminant analysis of the diagnoses at risk, from whichever of the measures a person has."""

    diagnoses: tuple[str, ...]
    shares: Array
    measures: tuple[str, ...]
    means: Array
    """Diagnoses by measures."""
    covariance: Array

    @classmethod
    def fit(cls, examples: Examples) -> DiagnosisPrior | None:
        """None where no risk is forecast from the diagnosis."""
        if not (examples.question.endpoint and "diagnosis" in examples.question.input_names):
            return None
        first = examples.at_risk
        first[first] = np.diff(examples.person[first], prepend=-1) != 0
        counts = examples.landmarks.latest("diagnosis")[first].value_counts().sort_index()
        counts = counts[counts >= MIN_PEOPLE_STORED]
        if counts.empty:
            return None
        if len(counts) == 1:  # No measure can change the chance of the only diagnosis.
            return cls(tuple(counts.index), np.ones(1), (), np.empty((1, 0)), np.empty((0, 0)))
        numeric = (m.name for m in examples.question.inputs if m.kind != "category" and m.modality != "radiomics")
        people = examples.landmarks.take(first).known
        people = people[people["diagnosis"].isin(counts.index)]
        groups = people[list(numeric)[:_MOST_MEASURES]].groupby(people["diagnosis"])
        measured = groups.count()
        names = measured.columns[measured.min().ge(_FEWEST_MEASURED) & groups.std().min().gt(0)]
        means, seen = groups.mean()[names], measured[names].sum().to_numpy()
        residuals = people[names].to_numpy() - means.to_numpy()[groups.ngroup()]
        residuals[np.isnan(residuals)] = 0
        # Dividing by each measure's own count, not each pair's, keeps the matrix positive definite.
        covariance = residuals.T @ residuals / np.sqrt(np.outer(seen, seen))
        covariance += _SHRINKAGE * (np.diag(covariance.diagonal()) - covariance)
        return cls(tuple(counts.index), counts.to_numpy() / counts.sum(), tuple(names), means.to_numpy(), covariance)

    def chances(self, landmarks: Landmarks) -> np.ndarray:
        """Landmarks by `diagnoses`."""
        values = landmarks.known[list(self.measures)].to_numpy(dtype=float)
        log_odds = np.tile(np.log(self.shares), (len(values), 1))
        patterns, pattern = np.unique(~np.isnan(values), axis=0, return_inverse=True)
        for number, seen in enumerate(patterns):
            rows, means = pattern == number, self.means[:, seen]
            weights = np.linalg.solve(self.covariance[np.ix_(seen, seen)], means.T)
            log_odds[rows] += values[np.ix_(rows, seen)] @ weights - (means * weights.T).sum(axis=1) / 2
        odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def amend(self, forecast: Forecast, predictor: Predictor, landmarks: Landmarks) -> Forecast:
        """`forecast`, with the risks and stages of the undiagnosed replaced. Their scores need no diagnosis."""
        unknown = landmarks.latest("diagnosis").isna().to_numpy()
        if forecast.risk is None or not unknown.any():
            return forecast
        undiagnosed = landmarks.take(unknown)
        supposed = (Landmarks(undiagnosed.visits.assign(diagnosis=name), undiagnosed.rows) for name in self.diagnoses)
        mixed = _mixture([predictor.predict(each, forecast.horizons) for each in supposed], self.chances(undiagnosed))

        arrays = {name: array.copy() for name, array in forecast.arrays().items()}
        for name in arrays.keys() & mixed.arrays().keys():
            arrays[name][unknown] = mixed.arrays()[name]
        hazards = forecast.hazards
        if hazards and mixed.hazards:
            hazards = replace(hazards, values=hazards.values.copy())
            hazards.values[unknown] = mixed.hazards.values
        return replace(Forecast.from_arrays(forecast.horizons, arrays), hazards=hazards)


def _mixture(forecasts: Sequence[Forecast], chances: np.ndarray) -> Forecast:
    """The risks and stages of landmarks that have each of the `forecasts` with these `chances`."""

    def mix(values: Sequence[np.ndarray]) -> np.ndarray:
        return np.einsum("nd,dn...->n...", chances, np.array(values))

    parts = [each.arrays() for each in forecasts]
    names = [name for name in parts[0] if name in RISK_PARTS or name.startswith("stages/")]
    mixed = {name: mix([part[name] for part in parts]) for name in names}
    for risk in ("risk", "competing_risk"):
        if (error := f"{risk}_error") in mixed:
            mixed[error] = mix([part[risk] * part[error] for part in parts]) / mixed[risk].clip(min=_TINY)
    forecast = Forecast.from_arrays(forecasts[0].horizons, mixed)

    each_hazards = [each.hazards for each in forecasts if each.hazards]
    if not each_hazards:  # A user's own learner may give risks alone.
        return forecast
    first = each_hazards[0]
    risk_at_edges, competing = map(mix, zip(*(each.risks(first.edges) for each in each_hazards), strict=True))
    hazards = LogHazards.from_risks(first.edges, risk_at_edges, competing if first.competes else None)
    hazards = replace(hazards, follow_up=first.follow_up)
    median, mean = hazards.years_free()
    return replace(forecast, median_years=median, mean_years=mean, hazards=hazards)
