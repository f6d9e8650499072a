"""Tables of every headline metric, split so that each fits the width of a page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from forecog.report import wording
from forecog.report.document import Row, Table
from forecog.report.estimates import Estimates


class Family(NamedTuple):
    name: str
    kind: str
    title: str
    caption: str
    metrics: tuple[str, ...] = ()
    """By default, those of its kind that no other family takes."""


_CLASSES = "Accuracy flatters any model when one class is common, so look at the simple rules and at the AUC too."
_FAMILIES = (
    Family(
        "discrimination",
        "risk",
        "Discrimination and error of the {target}",
        "C and the AUC{at} are 0.5 by chance. Brier scores are means over time, and should be below the null one.",
        ("c_index", "uno_c", "time_auc", "brier", "null_brier", "brier_skill"),
    ),
    Family(
        "calibration",
        "risk",
        "Calibration and timing",
        "The slope and observed/expected{at} should be near 1. MAE is the error of the forecast time.",
    ),
    Family("classes", "classes", "{target}", _CLASSES),
    Family("stages", "stages", "{target}", _CLASSES),
    Family(
        "scores",
        "score",
        "Later scores",
        "Errors are in each score's own units, over all later visits. Look for an error below that of "
        "carrying the last score forward.",
    ),
    Family(
        "intervals",
        "score",
        "The intervals around later scores",
        "Coverage should be near 90%. Given that, lower is better in every other column.",
        ("coverage", "width", "interval_score", "wes", "cpa"),
    ),
)


def metric_tables(estimates: Estimates, models: Sequence[str]) -> Iterator[Table]:
    years = estimates.assessment.main_horizon
    for family in _FAMILIES:
        targets, columns = estimates.of_kind(family.kind), _columns(estimates, family, models)
        rows = [
            Row(
                [model, *(estimates.cell(model, target.metric_named(column)) for column in columns)],
                wording.with_unit(target.label, estimates.unit(target.metric)) if family.kind == "score" else "",
                model == estimates.first,
            )
            for target in targets
            for model in models
            if any(estimates.has(model, target.metric_named(column)) for column in columns)
        ]
        if rows:
            data = estimates.rows(metric=[t.metric_named(column) for t in targets for column in columns], subgroup=[""])
            yield Table(
                f"metrics-{family.name}",
                wording.capital(family.title.format(target=targets[0].label)),
                family.caption.format(at=f" at {wording.when(years)}" if years else ""),
                ["Model", *(estimates.heading(targets[0].metric_named(column)) for column in columns)],
                rows,
                data[data["horizon"].isna()].drop(columns=["subgroup", "horizon"]),
                finding=estimates.beside_comparator(targets[0], targets[0].metric_named(columns[0])),
            )


def _columns(estimates: Estimates, family: Family, models: Sequence[str]) -> list[str]:
    taken = {metric for other in _FAMILIES if other.kind == family.kind for metric in other.metrics}
    found = dict.fromkeys(
        metric.removeprefix(target.metric_named(""))
        for target in estimates.of_kind(family.kind)
        for metric in estimates.metrics_of(target)
        if any(estimates.has(model, metric) for model in models)
    )
    return [name for name in found if (name in family.metrics if family.metrics else name not in taken)]
