"""A paper's results as a mean and SD over folds, or as box plots, and how long its networks trained."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from forecog.evaluation import (
    BOX,
    EPOCHS,
)
from forecog.report import wording
from forecog.report.charts import (
    HALF,
    Scale,
    boxes,
)
from forecog.report.document import Figure, Row, Table
from forecog.report.estimates import Estimates
from forecog.report.sections.paper import Experiment, ProtocolResults

_BY_CLASS = {"precision": "Precision", "recall": "Sensitivity", "f1": "F1", "auc": "AUC"}
_CLASS = "class="


class _Quantity(NamedTuple):
    label: str
    metric: str
    format: str
    horizon: float | None = None
    subgroup: str = ""

    def among(self, spreads: pd.DataFrame) -> pd.DataFrame:
        """Its rows, by model."""
        when = spreads["horizon"].isna() if self.horizon is None else (spreads["horizon"] - self.horizon).abs() < 1e-6
        own = spreads["metric"].eq(self.metric) & spreads["subgroup"].eq(self.subgroup)
        return spreads[own & when].set_index("model")

    def texts(self, spreads: pd.DataFrame) -> dict[str, str]:
        """Each model's mean and SD."""
        texts = {}
        for row in self.among(spreads).itertuples():
            numbers = (wording.number(value, self.format) for value in (row.mean, row.sd) if pd.notna(value))
            texts[row.Index] = " ± ".join(numbers)
        return texts


_BEST_EPOCH = _Quantity("Epochs to converge", "best_epoch", ".0f")
_EPOCHS_RUN = _Quantity("Epochs run", "epochs_run", ".0f")


def by_class(protocols: Sequence[ProtocolResults], spreads: pd.DataFrame, model: str) -> Table:
    """A cohort without MCI has other classes than the paper's, and they get rows of their own."""
    spreads = spreads[spreads["model"].eq(model) & spreads["subgroup"].str.startswith(_CLASS)]

    def text(protocol: ProtocolResults, quantity: _Quantity) -> str:
        if quantity.metric == "auc" and protocol.estimates.has(model, "auc", quantity.subgroup):
            return wording.number(protocol.estimates.get(model, "auc", quantity.subgroup)[0], ".2f")
        return quantity.texts(_under(protocol, spreads)).get(model, wording.DASH)

    columns, rows = protocols[::-1], []
    for subgroup in spreads["subgroup"].unique():
        for metric, label in _BY_CLASS.items():
            cells = (text(protocol, _Quantity(label, metric, ".1%", subgroup=subgroup)) for protocol in columns)
            rows.append(Row([label, *cells], wording.capital(subgroup.removeprefix(_CLASS))))
    recalls = _under(protocols[0], spreads[spreads["metric"] == "recall"]).set_index("subgroup")["mean"].dropna()
    return Table(
        "paper-by-class",
        f"Each class against the rest, for {model}",
        header=["Metric", *(protocol.label for protocol in columns)],
        rows=rows,
        data=_data(spreads),
        facts={"least_found": recalls.idxmin().removeprefix(_CLASS) if len(recalls) else "", "recall": recalls.min()},
    )


def mean_and_sd(protocols: Sequence[ProtocolResults], spreads: pd.DataFrame) -> Table | None:
    quantities = _results(protocols[0].estimates)
    return _table(
        protocols,
        spreads[spreads["subgroup"].eq("") & spreads["metric"].isin([each.metric for each in quantities])],
        quantities,
        name="paper-over-folds",
        title="Mean ± SD over folds",
    )


def epochs(protocols: Sequence[ProtocolResults], spreads: pd.DataFrame) -> Table | None:
    return _table(
        protocols,
        spreads[spreads["metric"].isin(EPOCHS)],
        [_BEST_EPOCH, _EPOCHS_RUN],
        name="paper-epochs",
        title="Epochs to converge",
    )


def box_plots(default: ProtocolResults, spreads: pd.DataFrame, experiment: Experiment) -> Figure | None:
    models = experiment.models
    spreads = _under(default, spreads[spreads["model"].isin(models)]).dropna(subset=list(BOX))
    found = {each: each.among(spreads) for each in (*_results(default.estimates), _BEST_EPOCH)}
    found = {quantity: rows for quantity, rows in found.items() if len(rows)}
    if not found:
        return None
    panels = []
    for quantity, rows in found.items():
        scale = Scale("Epochs") if quantity is _BEST_EPOCH else default.estimates.scale(quantity.metric)
        ordered = rows.loc[[model for model in models if model in rows.index], list(BOX)]
        panels.append(boxes(ordered, title=quantity.label, x=scale, width=HALF))
    leading, rows = next(iter(found.items()))
    low, high = (wording.number(median, leading.format) for median in rows["median"].agg(["min", "max"]))
    return Figure(
        f"{experiment.name}-boxes",
        f"{experiment.subject}: box plots over folds",
        panels=panels,
        data=_data(pd.concat(found.values()).reset_index()),
        facts={"label": leading.label, "low": low, "high": high},
    )


def _table(
    protocols: Sequence[ProtocolResults],
    spreads: pd.DataFrame,
    quantities: Sequence[_Quantity],
    *,
    name: str,
    title: str,
) -> Table | None:
    rows, first = [], protocols[0].estimates.first
    for protocol in protocols:
        columns = [quantity.texts(_under(protocol, spreads)) for quantity in quantities]
        for model in protocols[0].estimates.assessment.models:
            if any(model in column for column in columns):
                cells = (column.get(model, wording.DASH) for column in columns)
                rows.append(Row([model, *cells], protocol.label, model == first))
    if not rows:
        return None
    return Table(
        name,
        title,
        header=["Model", *(quantity.label for quantity in quantities)],
        rows=rows,
        data=_data(spreads),
        facts={"label": quantities[0].label, "model": rows[0].cells[0], "value": rows[0].cells[1]},
    )


def _results(estimates: Estimates) -> list[_Quantity]:
    question, definitions = estimates.assessment.question, estimates.definitions
    accuracy = [_Quantity("Accuracy", "accuracy", definitions["accuracy"].format)] if question.classes else []
    errors = [
        _Quantity(f"RMSE, month {12 * years:g}", f"{score.name}_rmse", ".2f", years)
        for score in question.scores
        for years in question.horizons
    ]
    return [*accuracy, *errors]


def _under(protocol: ProtocolResults, spreads: pd.DataFrame) -> pd.DataFrame:
    return spreads[spreads["protocol"] == protocol.name]


def _data(spreads: pd.DataFrame) -> pd.DataFrame:
    return spreads.dropna(axis="columns", how="all")
