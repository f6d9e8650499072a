"""Which classes or later diagnoses the models get right, and which they confuse."""

from __future__ import annotations

from forecog.report import wording
from forecog.report.charts import (
    confusion,
)
from forecog.report.document import Figure, Row, Table
from forecog.report.estimates import Estimates, Target

_BY_CLASS = ("precision", "recall", "f1", "auc", "average_precision")


def confusion_matrix(estimates: Estimates, target: Target) -> Figure | None:
    if (cells := estimates.assessment.confusion).empty:
        return None
    models = _leading_pair(estimates, target)
    cells, panels = cells[cells["target"] == target.name], []
    order = list(cells["observed"].unique())
    for model in models:
        if len(own := cells[cells["model"] == model]):
            counts, shares = (
                own.pivot(index="observed", columns="predicted", values=values).loc[order, order]
                for values in ("count", "share")
            )
            panels.append(confusion(counts, shares, title=model))
    if not panels:
        return None
    right = cells[cells["model"].eq(models[0]) & cells["observed"].eq(cells["predicted"])].dropna(subset="share")
    facts = {"model": models[0], "right": list(right.itertuples())}
    return Figure(
        f"confusion-{target.kind}", f"Confusion matrix: {target.label}", panels=panels, data=cells, facts=facts
    )


def by_class(estimates: Estimates, target: Target) -> Table | None:
    models = _leading_pair(estimates, target)
    subgroups = {name: f"class={name}" for name in estimates.assessment.question.classes}
    rows = [
        Row([wording.capital(name), *(estimates.cell(model, metric, subgroup) for metric in _BY_CLASS)], model)
        for model in models
        for name, subgroup in subgroups.items()
        if estimates.has(model, "recall", subgroup)
    ]
    if not rows:
        return None
    recalls = {
        name: estimates.cell(models[0], "recall", subgroup).text
        for name, subgroup in subgroups.items()
        if estimates.has(models[0], "recall", subgroup)
    }
    return Table(
        "by-class",
        "Each class against the rest",
        header=["Class", *(estimates.definitions[metric].label for metric in _BY_CLASS)],
        rows=rows,
        data=estimates.rows(subgroup=subgroups.values()).drop(columns="horizon"),
        facts={"model": models[0], "recalls": recalls},
    )


def _leading_pair(estimates: Estimates, target: Target) -> list[str]:
    return estimates.drawn(target, (estimates.leading(target), target.comparator))
