"""Tables in a paper's own shape, with a block of rows for each protocol."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from forecog.report.document import Cell, Row, Table
from forecog.report.estimates import Estimates

PUBLISHED = "published"
_HEADINGS = {
    "c_index": "C",
    "brier": "Brier",
    "mae_days": "MAE, days",
    "accuracy": "Accuracy",
    "average_precision": "AP",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "auc": "AUC",
}


class Protocol(NamedTuple):
    name: str
    label: str
    estimates: Estimates

    def text(self, model: str, metric: str, horizon: float | None) -> str:
        """A published figure keeps the paper's digits: 83.19%, or 0.82 and not 0.820."""
        text = self.estimates.cell(model, metric, horizon=horizon).text
        if self.name != PUBLISHED or not self.estimates.has(model, metric, horizon=horizon):
            return text
        if text.endswith("%"):
            return f"{100 * self.estimates.get(model, metric, horizon=horizon)[0]:g}%"
        return text.removesuffix("0") if len(text.partition(".")[2]) > 2 else text


class _Column(NamedTuple):
    heading: Cell
    metric: str
    horizon: float | None = None
    bracketed: str = ""
    """Another metric at the same horizon."""

    def filled(self, protocol: Protocol, model: str) -> bool:
        return protocol.estimates.has(model, self.metric, horizon=self.horizon)

    def text(self, protocol: Protocol, model: str) -> str:
        text = protocol.text(model, self.metric, self.horizon)
        if protocol.estimates.has(model, self.bracketed, horizon=self.horizon):
            text += f" ({protocol.text(model, self.bracketed, self.horizon)})"
        return text


def protocol_table(
    protocols: Sequence[Protocol], models: Sequence[str], *, name: str, title: str, caption: str
) -> Iterator[Table]:
    """The columns are those that the first protocol can fill."""
    own = protocols[0]
    columns = [column for column in _columns(own.estimates) if any(column.filled(own, model) for model in models)]
    rows = [
        Row(
            [model, *(column.text(protocol, model) for column in columns)], protocol.label, model == own.estimates.first
        )
        for protocol in protocols
        for model in models
        if any(column.filled(protocol, model) for column in columns)
    ]
    if rows:
        header: list[Cell | str] = ["Model", *(column.heading for column in columns)]
        best = (own.estimates.best(models, metric) for metric in paper_metrics(own.estimates))
        finding = " ".join(filter(None, best))
        yield Table(name, title, caption, header, rows, protocol_data(protocols, models), finding=finding)


def paper_metrics(estimates: Estimates) -> list[str]:
    """The metric by which the papers judge each target."""
    return [f"{each.name}_rmse" if each.kind == "score" else each.metric for each in estimates.targets]


def protocol_data(protocols: Sequence[Protocol], models: Sequence[str]) -> pd.DataFrame:
    parts = (each.estimates.rows(model=models, subgroup=[""]).assign(protocol=each.name) for each in protocols)
    return pd.concat(parts)[["protocol", "model", "metric", "horizon", "value", "low", "high"]]


def _columns(estimates: Estimates) -> list[_Column]:
    question = estimates.assessment.question
    if not question.horizons:
        return [_Column(Cell(heading), metric) for metric, heading in _HEADINGS.items()]
    score = question.scores[0].name
    by_month = (
        _Column(Cell(f"Month {12 * years:g}", "RMSE (r)"), f"{score}_rmse", years, f"{score}_correlation")
        for years in question.horizons
    )
    return [*by_month, *(_Column(Cell(_HEADINGS[metric]), metric) for metric in ("accuracy", "auc"))]
