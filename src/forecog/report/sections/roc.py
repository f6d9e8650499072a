"""ROC curves, for a risk, a class or a diagnosis."""

from __future__ import annotations

from collections.abc import Iterator

from forecog.report import wording
from forecog.report.charts import Scale, Series, curves, key, panel_width, pen
from forecog.report.content import Content
from forecog.report.document import Figure
from forecog.report.estimates import Estimates, Target

_MOST_MODELS = 4
_X = Scale("False positive rate", (-0.01, 1), percent=True, ticks=(0, 0.5, 1))
_Y = Scale("Sensitivity", (0, 1.01), percent=True, ticks=(0, 0.5, 1))


def roc_figure(content: Content, estimates: Estimates, target: Target) -> Iterator[Figure]:
    points = content.assessment.roc
    if points.empty or (points := points[points["target"] == target.name]).empty:
        return
    models = estimates.drawn(target, points["model"])[:_MOST_MODELS]
    groups = list(points["group"].unique())
    if target.kind == "classes" and len(content.question.classes) == 2:
        groups = groups[-1:]
    panels, leading = [], []
    for group in groups:
        series, areas = [], ["AUC"]
        for place, model in enumerate(models):
            if len(own := points[points["group"].eq(group) & points["model"].eq(model)]):
                series.append(Series([0, *own["false_rate"]], [0, *own["sensitivity"]], pen(place)))
                areas.append(f"{model}  {own['auc'].iloc[0]:.2f}")
                leading += [f"{own['auc'].iloc[0]:.2f} ({group})"] if place == 0 else []
        title = wording.capital(group) if target.kind == "risk" else f"{wording.capital(group)} or not"
        panels.append(
            curves(series, title=title, x=_X, y=_Y, width=panel_width(len(groups)), diagonal=True, corner=areas)
        )
    yield Figure(
        f"roc-{target.kind}",
        f"ROC curves: {target.label}",
        "Each curve shows the cases found against the false alarms as the threshold falls. Nearer the top left corner "
        "is better, and the diagonal is chance.",
        panels,
        key({model: pen(place) for place, model in enumerate(models)}),
        points,
        f"The area under the curve of {models[0]} is {wording.listed(leading)}.",
    )
