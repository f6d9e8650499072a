"""A paper's results as a mean and SD over folds, or as box plots, and how long its networks trained."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from forecog.evaluation import BOX, EPOCHS
from forecog.report import wording
from forecog.report.charts import HALF, Scale, boxes
from forecog.report.document import Cell, Figure, Row, Table
from forecog.report.estimates import Estimates
from forecog.report.sections.protocols import Protocol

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


def by_class(protocols: Sequence[Protocol], spreads: pd.DataFrame, model: str) -> Iterator[Table]:
    """A cohort without MCI has other classes than the paper's, and they get rows of their own."""
    spreads = spreads[spreads["model"].eq(model) & spreads["subgroup"].str.startswith(_CLASS)]

    def text(protocol: Protocol, quantity: _Quantity) -> str:
        if quantity.metric == "auc" and protocol.estimates.has(model, "auc", quantity.subgroup):
            return wording.number(protocol.estimates.get(model, "auc", quantity.subgroup)[0], ".2f")
        return quantity.texts(_under(protocol, spreads)).get(model, wording.DASH)

    columns, rows = protocols[::-1], []
    for subgroup in spreads["subgroup"].unique():
        for metric, label in _BY_CLASS.items():
            cells = (text(protocol, _Quantity(label, metric, ".1%", subgroup=subgroup)) for protocol in columns)
            rows.append(Row([label, *cells], wording.capital(subgroup.removeprefix(_CLASS))))
    yield Table(
        "paper-by-class",
        f"Each class against the rest, for {model}",
        "The mean ± SD over folds; as in the paper, the AUC has no SD. A dash is a class that this cohort lacks, or "
        "has under ten people in. Look at the converters, whom a forecast is for.",
        ["Metric", *(protocol.label for protocol in columns)],
        rows,
        _data(spreads),
        finding=_least_found(_under(protocols[0], spreads)),
    )


def mean_and_sd(protocols: Sequence[Protocol], spreads: pd.DataFrame) -> Iterator[Table]:
    quantities, first = _results(protocols[0].estimates), protocols[0].estimates.first
    yield from _table(
        protocols,
        spreads[spreads["subgroup"].eq("") & spreads["metric"].isin([each.metric for each in quantities])],
        quantities,
        name="paper-over-folds",
        title="Mean ± SD over folds",
        caption="Each fold is scored alone, as in the paper. Folds share training people, so an SD is no "
        f"standard error: compare a model with {first} by the paired differences.",
    )


def epochs(protocols: Sequence[Protocol], spreads: pd.DataFrame) -> Iterator[Table]:
    yield from _table(
        protocols,
        spreads[spreads["metric"].isin(EPOCHS)],
        [_BEST_EPOCH, _EPOCHS_RUN],
        name="paper-epochs",
        title="Epochs to converge",
        caption="The mean ± SD over folds. A network converged at the epoch with the lowest validation loss, whose "
        "weights were kept, and ran on until its patience or its epochs were spent.",
    )


def box_plots(
    default: Protocol, spreads: pd.DataFrame, name: str, title: str, models: Sequence[str]
) -> Iterator[Figure]:
    spreads = _under(default, spreads[spreads["model"].isin(models)]).dropna(subset=list(BOX))
    found = {each: each.among(spreads) for each in (*_results(default.estimates), _BEST_EPOCH)}
    found = {quantity: rows for quantity, rows in found.items() if len(rows)}
    if not found:
        return
    panels = []
    for quantity, rows in found.items():
        scale = Scale("Epochs") if quantity is _BEST_EPOCH else default.estimates.scale(quantity.metric)
        ordered = rows.loc[[model for model in models if model in rows.index], list(BOX)]
        panels.append(boxes(ordered, title=quantity.label, x=scale, width=HALF))
    leading, rows = next(iter(found.items()))
    low, high = (wording.number(median, leading.format) for median in rows["median"].agg(["min", "max"]))
    yield Figure(
        f"{name}-boxes",
        f"{title}: box plots over folds",
        "The default protocol. A box holds the middle half of the folds, with a line at the median, and its whiskers "
        "reach the lowest and the highest. A result with under ten people in some fold is withheld.",
        panels,
        data=_data(pd.concat(found.values()).reset_index()),
        finding=f"{leading.label}: the medians run from {low} to {high}.",
    )


def _table(
    protocols: Sequence[Protocol],
    spreads: pd.DataFrame,
    quantities: Sequence[_Quantity],
    *,
    name: str,
    title: str,
    caption: str,
) -> Iterator[Table]:
    rows, first = [], protocols[0].estimates.first
    for protocol in protocols:
        columns = [quantity.texts(_under(protocol, spreads)) for quantity in quantities]
        for model in protocols[0].estimates.assessment.models:
            if any(model in column for column in columns):
                cells = (column.get(model, wording.DASH) for column in columns)
                rows.append(Row([model, *cells], protocol.label, model == first))
    if rows:
        header: list[Cell | str] = ["Model", *(quantity.label for quantity in quantities)]
        finding = f"{quantities[0].label} for {rows[0].cells[0]}: {rows[0].cells[1]}."
        yield Table(name, title, caption, header, rows, _data(spreads), finding=finding)


def _results(estimates: Estimates) -> list[_Quantity]:
    question, definitions = estimates.assessment.question, estimates.definitions
    accuracy = [_Quantity("Accuracy", "accuracy", definitions["accuracy"].format)] if question.classes else []
    errors = [
        _Quantity(f"RMSE, month {12 * years:g}", f"{score.name}_rmse", ".2f", years)
        for score in question.scores
        for years in question.horizons
    ]
    return [*accuracy, *errors]


def _least_found(spreads: pd.DataFrame) -> str:
    recalls = spreads[spreads["metric"].eq("recall")].sort_values("mean")
    if recalls.empty:
        return "No class has enough people to be shown."
    subgroup, recall = recalls.iloc[0][["subgroup", "mean"]]
    return f"Under the default protocol, the class found least is {subgroup.removeprefix(_CLASS)}, at {recall:.1%}."


def _under(protocol: Protocol, spreads: pd.DataFrame) -> pd.DataFrame:
    return spreads[spreads["protocol"] == protocol.name]


def _data(spreads: pd.DataFrame) -> pd.DataFrame:
    return spreads.dropna(axis="columns", how="all")
