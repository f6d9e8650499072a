"""A formula as a `Model`, so that every command which takes a model takes a formula."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from forecog import __version__, files
from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.model.card import Card
from forecog.model.formula.file import formula_text
from forecog.model.formula.formula import Formula
from forecog.model.formula.from_cox import linear_parts, rounded
from forecog.model.formula.inputs import YEARS_FOLLOWED
from forecog.model.formula.kinds import Logistic, Points
from forecog.model.formula.schema import Document
from forecog.model.model import Model
from forecog.model.risk_correction import RiskCorrection
from forecog.model.summary import TrainingSummary
from forecog.model.update import Update
from forecog.stats.integration import LogHazards
from forecog.tasks import Examples, Landmarks, Observation, Question, TaskSettings, find_endpoint
from forecog.tasks.selection import MIN_EVENTS, MIN_PEOPLE


@dataclass(frozen=True)
class FormulaCard(Card):
    """The card of a formula, which knows only what its file says of the people that it was fitted to."""

    formula: Formula = field(kw_only=True, repr=False)

    @property
    def summary(self) -> str:
        return f"{self.formula.document.name} ({self.formula.causes[0].kind.summary})"

    @property
    def is_formula(self) -> bool:
        return True

    @property
    def only_horizons(self) -> tuple[float, ...]:
        return () if self.formula.is_continuous else tuple(self.formula.years.tolist())

    def gives(self, horizons: np.ndarray) -> np.ndarray:
        return self.formula.gives(horizons)

    @property
    def why_no_horizon(self) -> str:
        return f"the formula gives a risk {self._horizons_in_words}"

    @property
    def _horizons_in_words(self) -> str:
        *earlier, last = (f"{years:g}" for years in self.only_horizons or [self.training.follow_up])
        if not self.only_horizons:
            return f"only up to {last} years"
        return f"only at {' and '.join(filter(None, [', '.join(earlier), last]))} years"

    def facts(self) -> dict[str, str]:
        document, endpoint = self.formula.document, find_endpoint(self.rules.endpoint)
        death = f"allows for {endpoint.competing_label} first"
        if not self.formula.allows_for_death:
            death = "IGNORES death, so its risks are those of people who are sure to live"
        facts = {
            "Model": f"formula: {self.summary}",
            "Source": document.source,
            **({"Data": "SYNTHETIC, so its risks say nothing of real people"} if document.synthetic else {}),
            "Forecasts": f"the risk of {endpoint.label}" + (f", where {document.where}" if document.where else ""),
            "Horizons": self._horizons_in_words,
            "Death": f"the formula {death}",
            **self._inputs(),
            "Validation": document.validation or "none came with the formula",
            **self._updates(),
        }
        return facts | {"Use": super().facts()["Use"]}


@dataclass(frozen=True, eq=False, repr=False)
class FormulaModel(Model):
    """A model whose file is `formula.toml`."""

    predictor: Formula

    @classmethod
    def of(cls, formula: Formula) -> FormulaModel:
        """The model that applies `formula`."""
        document = formula.document
        inputs = [each for name, each in formula.inputs.items() if name != YEARS_FOLLOWED]
        question = Question(
            "forecast",
            tuple(each.measure for each in inputs),
            endpoint=find_endpoint(document.endpoint),
            competing=formula.allows_for_death,
        )
        training = TrainingSummary(
            people=0,
            landmarks=0,
            events=0,
            competing_events=0,
            follow_up=float(formula.years[-1]),
            layout="",
            synthetic=document.synthetic,
            inputs=tuple(each.summary for each in inputs),
            onset=Observation.EXACT,
        )
        rules = TaskSettings(endpoint=document.endpoint, where=document.where, confirmed=document.confirmed)
        card = FormulaCard("formula", {}, 0, rules, question, training, __version__, formula=formula)
        return cls(card, formula)

    def refusals(self, landmarks: Landmarks) -> np.ndarray:
        return self.predictor.refusals(landmarks)

    def examples_in(self, cohort: Cohort, rules: TaskSettings) -> Examples:
        """The landmarks of `cohort` that the formula can forecast. People who have none are counted as left out."""
        examples = super().examples_in(cohort, rules)
        reasons = pd.Series(self.refusals(examples.landmarks), examples.landmarks.participants, dtype="str")
        kept = reasons.eq("").to_numpy()
        lost = reasons[~reasons.index.isin(reasons.index[kept]) & ~reasons.index.duplicated()]
        examples = examples.take(
            kept, left_out=pd.concat([examples.left_out, "no risk from the formula (" + lost + ")"])
        )

        events = examples.cases
        if examples.people < MIN_PEOPLE or events < MIN_EVENTS:
            counts = "; ".join(f"for {people:,}, {reason}" for reason, people in lost.value_counts().items())
            raise InputError(
                f"The formula gives a risk to {examples.people:,} people here, of whom {events:,} reach the endpoint. "
                f"That is too few to test it ({counts}). Add the inputs to the table, or if_absent to the formula."
            )
        if examples.risk_follow_up < min(self.card.only_horizons, default=0):
            raise InputError(
                f"The formula's first risk is at {self.card.only_horizons[0]:g} years, and nobody here was examined "
                f"after more than {examples.risk_follow_up:.1f}. Use a cohort with longer follow-up."
            )
        return examples

    def to_bytes(self) -> bytes:
        return formula_text(self.predictor.document).encode()

    def digest(self) -> str:
        return files.fingerprint(self.predictor.document.model_dump())

    def updated(self, update: Update) -> FormulaModel:
        """The formula with an `update` worked into its numbers, so that it is still a formula of the same kind."""
        document = self.predictor.document
        facts = update.facts(self.card.question.endpoint)
        changes = {
            "source": f"{document.source} Recalibrated on {facts['Updated on']}.",
            "validation": document.validation and f"Before recalibration: {document.validation}",
            "synthetic": document.synthetic or update.synthetic,
        }
        if isinstance(risks := update.correction.risks, RiskCorrection):
            changes |= _recalibrated(self.predictor, risks)
            update = replace(update, correction=replace(update.correction, risks=replace(risks, folded_in=True)))
        model = self.of(Formula(Document.model_validate(document.model_dump(exclude_unset=True) | changes)))
        return replace(model, card=replace(model.card, updates=(update,)))


def _recalibrated(formula: Formula, correction: RiskCorrection) -> dict[str, Any]:
    """The keys of a formula that a `correction` changes. It keeps its kind and its terms."""
    kind, edges = formula.causes[0].kind, np.append(0, formula.years)

    def corrected(cumulative_hazards: np.ndarray) -> np.ndarray:
        hazards = LogHazards.from_steps(edges, np.diff(cumulative_hazards, prepend=0)[:, None])
        rates = np.exp(correction.apply(hazards, np.zeros(len(cumulative_hazards))).values[:, 0])
        return np.cumsum(rates * np.diff(edges), axis=1)

    equation = kind.equation.model_dump(exclude_unset=True)
    if isinstance(kind, Points):
        risks = -np.expm1(-corrected(-np.log1p(-kind.risks)))
        bands = zip(equation["bands"], rounded(risks.clip(max=0.999999)), strict=True)
        return {"risk": equation | {"bands": [band | {"risk": risk} for band, risk in bands]}}
    if isinstance(kind, Logistic):
        # The correction is linear in the logarithm of the hazard, so two points give it.
        level, slope = kind.equation.recalibration
        at_0, at_1 = np.log(corrected(np.exp([[level], [level + slope]])))[:, 0]
        return {"risk": equation | {"recalibration": rounded([at_0, at_1 - at_0])}}

    baseline = formula.log_hazards(formula.means[None]).values[0]
    coefficients = np.array([cause.coefficients for cause in formula.causes])
    parameters = correction.applied_to_linear(edges, baseline, coefficients, formula.covariance)
    return linear_parts([cause.columns for cause in formula.causes], formula.years, *parameters)
