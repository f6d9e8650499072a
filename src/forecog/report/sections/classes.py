"""Which classes or later diagnoses the models get right, and which they confuse."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pandas as pd

from forecog.report import wording
from forecog.report.charts import confusion
from forecog.report.content import Content
from forecog.report.document import Block, Figure, Row, Table, Text
from forecog.report.estimates import Estimates, Target
from forecog.report.sections.horizons import by_horizon
from forecog.report.sections.roc import roc_figure

_BY_CLASS = ("precision", "recall", "f1", "auc", "average_precision")
_BY_HORIZON = {"mauc": "mAUC", "bca": "BCA", "stage_accuracy": "Accuracy"}


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    for target in estimates.of_kind("classes", "stages"):
        models = estimates.drawn(target, dict.fromkeys((estimates.leading(target), target.comparator)))
        if content.task.class_caveat:
            yield Text(content.task.class_caveat)
        yield from roc_figure(content, estimates, target)
        yield from _confusion(content, target, models)
        if target.kind == "classes":
            yield from _by_class(content.question.classes, estimates, models)
        else:
            caption = "Visits are gathered under the nearest horizon. Expect a fall as the horizon lengthens."
            yield from by_horizon(content, estimates, [target], _BY_HORIZON, caption)


def _confusion(content: Content, target: Target, models: Sequence[str]) -> Iterator[Figure]:
    cells = content.assessment.confusion
    if cells.empty:
        return
    cells, panels = cells[cells["target"] == target.name], []
    order = list(cells["observed"].unique())
    for model in models:
        if len(own := cells[cells["model"] == model]):
            counts, shares = (
                own.pivot(index="observed", columns="predicted", values=values).loc[order, order]
                for values in ("count", "share")
            )
            panels.append(confusion(counts, shares, title=model))
    if panels:
        unit = "people" if target.kind == "classes" else "forecasts of a later visit"
        yield Figure(
            f"confusion-{target.kind}",
            f"Confusion matrix: {target.label}",
            f"Each cell counts {unit}, with their share of its row. A good model is dark only on the diagonal. "
            "A grey cell is withheld: a count of under ten people, with enough of its row to prevent subtraction.",
            panels,
            data=cells,
            finding=_right_shares(cells, models[0]),
        )


def _right_shares(cells: pd.DataFrame, model: str) -> str:
    right = cells[cells["model"].eq(model) & cells["observed"].eq(cells["predicted"])].dropna(subset="share")
    shares = wording.listed(f"{wording.share(row.share)} of {row.observed}" for row in right.itertuples())
    return f"The likeliest class of {model} was right for {shares}." if shares else "Every right count is withheld."


def _by_class(classes: Sequence[str], estimates: Estimates, models: Sequence[str]) -> Iterator[Table]:
    rows = [
        Row([wording.capital(name), *(estimates.cell(model, metric, f"class={name}") for metric in _BY_CLASS)], model)
        for model in models
        for name in classes
        if estimates.has(model, "recall", f"class={name}")
    ]
    if rows:
        subgroups = {name: f"class={name}" for name in classes if estimates.has(models[0], "recall", f"class={name}")}
        recalls = (f"{estimates.cell(models[0], 'recall', each).text} for {name}" for name, each in subgroups.items())
        yield Table(
            "by-class",
            "Each class against the rest",
            "Recall, or sensitivity, is the share of a class that was found. Look for a class that is mostly missed. "
            "A class of under ten people is withheld.",
            ["Class", *(estimates.definitions[metric].label for metric in _BY_CLASS)],
            rows,
            estimates.rows(subgroup=[f"class={name}" for name in classes]).drop(columns="horizon"),
            finding=f"The recall of {models[0]} is {wording.listed(recalls)}.",
        )
