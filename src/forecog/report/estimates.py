"""Looking up an assessment's estimates, as cells of tables and rows of charts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forecog.evaluation import Assessment
from forecog.report import wording
from forecog.report.charts import MOST_PENS, Panel, Scale, forest
from forecog.report.document import Cell

_MAIN_FIRST = ("risk", "score", "classes", "stages")
_IN_SCORE_UNITS = ("_mae", "_rmse", "_width", "_wes")


class Target(NamedTuple):
    """A row of `Assessment.targets`."""

    name: str
    kind: str
    label: str
    metric: str
    comparator: str
    chance_metric: str
    chance: float

    def metric_named(self, short: str) -> str:
        """A score's metrics carry its name, as in `mmse_mae`."""
        return f"{self.name}_{short}" if self.kind == "score" else short


class Estimates:
    def __init__(self, assessment: Assessment, metrics: pd.DataFrame | None = None) -> None:
        """`metrics` stands in for the assessment's own, as a paper's published figures do."""
        self.assessment, self.definitions, self.first = assessment, assessment.definitions, assessment.models[0]
        self.targets = [Target(*row) for row in assessment.targets[["target", *Target._fields[1:]]].to_numpy()]
        self.table = assessment.metrics if metrics is None else metrics.fillna({"subgroup": ""})
        self._withheld = {(row.target, row.subgroup) for row in assessment.subgroups.itertuples() if row.withheld}
        self._flagged = {(row.metric, row.subgroup) for row in assessment.subgroup_tests.itertuples() if row.flagged}
        self._found = {
            (row.model, row.metric, row.subgroup, None if isnan(row.horizon) else round(row.horizon, 6)): row
            for row in self.table.itertuples()
        }

    def get(
        self, model: str, metric: str, subgroup: str = "", horizon: float | None = None
    ) -> tuple[float, float, float]:
        """The value and its interval, or NaNs."""
        row = self._found.get((model, metric, subgroup, None if horizon is None else round(horizon, 6)))
        return (nan, nan, nan) if row is None else (row.value, row.low, row.high)

    def has(self, model: str, metric: str, subgroup: str = "", horizon: float | None = None) -> bool:
        return not isnan(self.get(model, metric, subgroup, horizon)[0])

    def is_withheld(self, metric: str, subgroup: str) -> bool:
        return (self.definitions[metric].target, subgroup) in self._withheld

    def is_flagged(self, model: str, metric: str, subgroup: str) -> bool:
        return model == self.first and (metric, subgroup) in self._flagged

    def cell(self, model: str, metric: str, subgroup: str = "", horizon: float | None = None) -> Cell:
        return wording.estimate(*self.get(model, metric, subgroup, horizon), self.definitions[metric].format)

    def winner(self, models: Iterable[str], metric: str) -> str:
        """Whichever of `models` has the best estimate. Blank if none has one."""
        values = {model: self.get(model, metric)[0] for model in models if self.has(model, metric)}
        choose = min if self.definitions[metric].better == "lower" else max
        return choose(values, key=values.__getitem__, default="")

    @cached_property
    def verdicts(self) -> dict[Target, Any]:
        """The first model's rows of `Assessment.verdicts`, with that of the main outcome first."""
        rows = {row.target: row for row in self.assessment.verdicts.itertuples() if row.model == self.first}
        targets = sorted(self.targets, key=lambda target: _MAIN_FIRST.index(target.kind))
        return {target: rows[target.name] for target in targets if target.name in rows}

    def difference(self, kind: str, metric: str) -> Any:
        """The first model's row of `Assessment.differences` against `chance` or its `comparator`, or None."""
        rows = self.assessment.differences.itertuples()
        return next((row for row in rows if (row.kind, row.model, row.metric) == (kind, self.first, metric)), None)

    def horizons(self, target: str) -> list[float]:
        """Those that could be estimated."""
        return [row.horizon for row in self.assessment.horizons.itertuples() if row.target == target and row.estimable]

    @property
    def ablations(self) -> set[str]:
        """The first model's own variants."""
        differences = self.assessment.differences
        return set(differences.loc[differences["kind"] == "ablation", "model"])

    def of_kind(self, *kinds: str) -> list[Target]:
        return [target for target in self.targets if target.kind in kinds]

    def metrics_of(self, target: Target) -> list[str]:
        return [name for name, metric in self.definitions.items() if metric.target == target.name]

    def models_of(self, target: Target, among: Iterable[str] | None = None) -> list[str]:
        models = self.assessment.models if among is None else among
        return [model for model in models if any(self.has(model, metric) for metric in self.metrics_of(target))]

    def leading(self, target: Target) -> str:
        """The model of chief interest, or if it does not forecast this target, the first that does."""
        return next(iter(self.models_of(target)), self.first)

    def drawn(self, target: Target, models: Iterable[str]) -> list[str]:
        """As many of `models` as one chart can tell apart. The leading one and its comparator keep their pens."""
        order = self.models_of(target, dict.fromkeys(models))
        return sorted(order, key=lambda model: (model != self.leading(target), model != target.comparator))[:MOST_PENS]

    def rows(self, **wanted: Iterable[str]) -> pd.DataFrame:
        """The rows of the table whose columns have these values."""
        chosen = [self.table[column].isin(list(values)).to_numpy() for column, values in wanted.items()]
        return self.table[np.all(chosen, axis=0)]

    def heading(self, metric: str) -> str:
        """The metric's label without the name of its score."""
        definition = self.definitions[metric]
        score = next((target.label for target in self.of_kind("score") if target.name == definition.target), "")
        return wording.capital(definition.label.removeprefix(f"{score} "))

    def subject(self, metric: str) -> str:
        """What the metric is about."""
        name = self.definitions[metric].target
        return wording.capital(next((target.label for target in self.targets if target.name == name), name))

    def unit(self, metric: str) -> str:
        """That of the score, for a metric that is an error or a width."""
        score = self.assessment.question.measures.get(self.definitions[metric].target)
        return score.unit if score and metric.endswith(_IN_SCORE_UNITS) else ""

    def reading(self, metric: str) -> str:
        return wording.reading(self.definitions[metric])

    def scale(self, metric: str) -> Scale:
        label = wording.with_unit(self.heading(metric), self.unit(metric))
        label = ", ".join(filter(None, [label, self.reading(metric)]))
        return Scale(label, percent=self.definitions[metric].format.endswith("%"))

    def forest(self, models: Sequence[str], metric: str, *, width: float, reference: str = "") -> Panel:
        """Each model's headline value, with a line at the `reference` model's."""
        found = [(model, *self.get(model, metric), model == self.first) for model in models if self.has(model, metric)]
        return forest(
            pd.DataFrame(found, columns=["label", "value", "low", "high", "marked"]),
            title=self.subject(metric),
            x=self.scale(metric),
            width=width,
            reference=self.get(reference, metric)[0] if self.has(reference, metric) else None,
        )
