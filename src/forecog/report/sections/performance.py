"""How well the models did, for any kind of outcome: overall, against each other and by horizon."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from forecog.evaluation import (
    CALIBRATION_METRICS,
)
from forecog.report import wording
from forecog.report.answers import Answers
from forecog.report.charts import (
    HALF,
    WIDE,
    Scale,
    Series,
    curves,
    key,
    panel_width,
    pen,
)
from forecog.report.content import Content
from forecog.report.document import Cell, Figure, Row, Table, Tiles
from forecog.report.estimates import Estimates, Target
from forecog.tasks import ONSET_MIDWAY, find_protocol

_VERDICTS = {
    "better": "better",
    "worse": "worse",
    "unclear": "within noise",
    "informative": "beats chance",
    "chance": "not shown to beat chance",
    "too few": "too few people",
}
_BY_HORIZON = {
    "risk": {
        "time_auc": "AUC",
        "brier": "Brier",
        "null_brier": "Null Brier",
        "calibration_slope": "Slope",
        "observed_expected": "O/E",
    },
    "stages": {"mauc": "mAUC", "bca": "BCA", "stage_accuracy": "Accuracy"},
    "score": {"mae": "MAE", "rmse": "RMSE", "correlation": "Correlation", "coverage": "90% coverage"},
}
"""For each kind of target, the metrics to show by horizon, with their headings."""
_RISK_SENSITIVITY = ("uno_c", "brier", "mae_days")
_MOST_ROC_CURVES = 4
_FALSE_RATE = Scale("False positive rate", (-0.01, 1), percent=True, ticks=(0, 0.5, 1))
_SENSITIVITY = Scale("Sensitivity", (0, 1.01), percent=True, ticks=(0, 0.5, 1))


class Family(NamedTuple):
    """Metrics that share a table, so that each table fits the width of a page."""

    name: str
    kind: str
    title: str
    metrics: tuple[str, ...] = ()
    """By default, those of its kind that no other family takes."""


FAMILIES = (
    Family(
        "discrimination",
        "risk",
        "Discrimination and error of the {target}",
        ("c_index", "uno_c", "time_auc", "brier", "null_brier", "brier_skill"),
    ),
    Family("calibration", "risk", "Calibration and timing"),
    Family("classes", "classes", "{target}"),
    Family("stages", "stages", "{target}"),
    Family("scores", "score", "Later scores"),
    Family(
        "intervals", "score", "The intervals around later scores", ("coverage", "width", "interval_score", "wes", "cpa")
    ),
)


def tiles(answers: Answers) -> Tiles | None:
    """The first model's main figures, in large type."""
    estimates = answers.estimates
    first, years, verdicts = estimates.first, estimates.assessment.main_horizon, estimates.assessment.verdicts
    unjudged = set(verdicts.loc[verdicts["verdict"] == "too few", "target"])
    found = []
    for target in (target for target in estimates.targets if target.name not in unjudged):
        label = wording.with_unit(estimates.definitions[target.metric].label, estimates.unit(target.metric))
        shown = {target.metric: label if target.kind == "score" else f"{wording.capital(target.label)}: {label}"}
        # Over cohorts whose levels differ, one figure of calibration would mislead.
        if target.kind == "risk" and years and len(estimates.targets) <= 2 and not answers.levels_differ:
            shown |= {each: f"{estimates.heading(each)} by {wording.when(years)}" for each in CALIBRATION_METRICS}
        for metric in (metric for metric in shown if estimates.has(first, metric)):
            compared = target.comparator != first and estimates.has(target.comparator, metric)
            beside = [f"{target.comparator}: {estimates.cell(target.comparator, metric).text}"] if compared else []
            found.append((shown[metric], estimates.cell(first, metric), [*beside, estimates.reading(metric)]))
    return Tiles(found) if found else None


def compared_models(content: Content, estimates: Estimates) -> list[str]:
    """Every model but a paper's ablations, which have tables of their own."""
    apart = estimates.ablations if content.paper else set()
    return [model for model in content.assessment.models if model not in apart]


def main_metrics(estimates: Estimates, models: Sequence[str]) -> Figure | None:
    targets = [target for target in estimates.targets if estimates.winner(models, target.metric)]
    if not targets:
        return None
    width = HALF if len(targets) > 1 else WIDE
    panels = [estimates.forest(models, target.metric, width=width, reference=target.comparator) for target in targets]
    metrics = [target.metric for target in targets]
    winners = Counter(estimates.winner(models, metric) for metric in metrics).most_common()
    return Figure(
        "main-metrics", "The main metric of each model", panels=panels, facts={"metrics": metrics, "winners": winners}
    )


def differences(estimates: Estimates, models: Sequence[str]) -> Table | None:
    assessment = estimates.assessment
    paired = assessment.differences[assessment.differences["kind"] == "comparator"]
    verdicts = {(row.model, row.target): _VERDICTS[row.verdict] for row in assessment.verdicts.itertuples()}
    rows = []
    for target in estimates.targets:
        metric = estimates.definitions[target.metric]
        label = Cell(wording.with_unit(metric.label, estimates.unit(target.metric)), estimates.reading(target.metric))
        for row in paired[paired["metric"].eq(target.metric) & paired["model"].isin(models)].itertuples():
            if verdict := verdicts.get((row.model, target.name)):
                difference = wording.estimate(row.difference, row.low, row.high, f"+{metric.format}")
                tests = map(wording.p_value, (row.p_value, row.p_adjusted))
                cells: list[Cell | str] = [row.model, row.reference, label, verdict, difference, *tests]
                rows.append(Row(cells, marked=row.model == estimates.first))
    if not rows:
        return None
    return Table(
        "differences",
        "Paired differences from the simplest comparator",
        header=["Model", "Against", "Metric", "Verdict", "Difference", "p", "Adjusted p"],
        rows=rows,
        data=assessment.differences,
        text_columns=4,
        facts={"tally": Counter(_VERDICTS[row.verdict] for row in estimates.verdicts.values()).most_common()},
    )


def metric_table(estimates: Estimates, family: Family, models: Sequence[str]) -> Table | None:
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
    if not rows:
        return None
    data = estimates.rows(metric=[each.metric_named(column) for each in targets for column in columns], subgroup=[""])
    main, model = targets[0], estimates.leading(targets[0])
    metrics = [main.metric_named(column) for column in columns]
    quoted = next((metric for metric in metrics if estimates.has(model, metric)), None)
    return Table(
        f"metrics-{family.name}",
        wording.capital(family.title.format(target=main.label)),
        header=["Model", *map(estimates.heading, metrics)],
        rows=rows,
        data=data[data["horizon"].isna()].drop(columns=["subgroup", "horizon"]),
        facts={"model": model, "comparator": main.comparator, "metric": quoted},
    )


def _columns(estimates: Estimates, family: Family, models: Sequence[str]) -> list[str]:
    taken = {metric for other in FAMILIES if other.kind == family.kind for metric in other.metrics}
    found = dict.fromkeys(
        metric.removeprefix(target.metric_named(""))
        for target in estimates.of_kind(family.kind)
        for metric in estimates.metrics_of(target)
        if any(estimates.has(model, metric) for model in models)
    )
    return [name for name in found if (name in family.metrics if family.metrics else name not in taken)]


def time_scale(content: Content, *, first: bool = False) -> tuple[Scale, float]:
    """The axis of horizons, from every landmark or from the `first`, and what to multiply years by for it."""
    if horizons := content.question.horizons:
        months = [12 * years for years in horizons]
        return Scale("Months from baseline", ticks=months if len(months) < 8 else None), 12
    return Scale(f"Years from {wording.origin(content, first=first)}", (0, None)), 1


def by_horizon(content: Content, estimates: Estimates, targets: Sequence[Target]) -> Table | None:
    """The leading model's metrics for targets of one kind, with its comparator's first metric beside them."""
    main, columns = targets[0], _BY_HORIZON[targets[0].kind]
    model = estimates.leading(main)
    wanted = [(model, metric) for metric in columns]
    if main.comparator not in ("", model):
        wanted.insert(1, (main.comparator, wanted[0][1]))

    data = estimates.rows(metric=[metric for each in targets for metric in estimates.metrics_of(each)], subgroup=[""])
    data = data.dropna(subset="horizon").drop(columns="subgroup")
    present = set(zip(data["model"], data["metric"], strict=True))
    wanted = [(who, metric) for who, metric in wanted if any((who, t.metric_named(metric)) in present for t in targets)]
    rows = [
        row for each in targets for row in _horizon_rows(content, estimates, each, wanted, grouped=len(targets) > 1)
    ]
    if not rows:
        return None

    model, metric = wanted[0][0], main.metric_named(wanted[0][1])
    scored = [years for years in estimates.horizons(main.name) if estimates.has(model, metric, horizon=years)]
    ends = {
        wording.horizon(content, years): estimates.cell(model, metric, horizon=years).text
        for years in (*scored[:1], *scored[-1:])
    }
    return Table(
        f"{main.kind}-by-horizon",
        f"{wording.capital(main.label) if len(targets) == 1 else 'Scores'} by horizon",
        header=["Horizon", "People", *(Cell(columns[metric], who) for who, metric in wanted)],
        rows=rows,
        data=data,
        facts={"model": model, "label": estimates.definitions[metric].label, "ends": ends},
    )


def _horizon_rows(
    content: Content, estimates: Estimates, target: Target, wanted: Sequence[tuple[str, str]], *, grouped: bool
) -> Iterator[Row]:
    horizons = content.assessment.horizons
    horizons = horizons[horizons["target"].eq(target.name) & horizons["estimable"]]
    followed = {0.0: ""} | {row.horizon: wording.count(row.people) for row in horizons.itertuples()}
    named = [(model, target.metric_named(metric)) for model, metric in wanted]
    group = wording.with_unit(target.label, estimates.unit(target.metric)) if grouped else ""
    for years, people in followed.items():
        if any(estimates.has(*each, horizon=years) for each in named):
            heading = Cell(wording.horizon(content, years), "" if years else "no forecast")
            cells = (estimates.cell(*each, horizon=years) for each in named)
            yield Row([heading, people, *cells], group)


def not_estimable(content: Content, targets: Sequence[Target]) -> list[tuple[str, str]]:
    """Each horizon that has no results, with the reason."""
    horizons = content.assessment.horizons
    horizons = horizons[horizons["target"].isin([target.name for target in targets]) & ~horizons["estimable"]]
    return list(dict.fromkeys((wording.horizon(content, row.horizon), row.reason) for row in horizons.itertuples()))


def roc(content: Content, estimates: Estimates, target: Target) -> Figure | None:
    points = content.assessment.roc
    if points.empty or (points := points[points["target"] == target.name]).empty:
        return None
    models = estimates.drawn(target, points["model"])[:_MOST_ROC_CURVES]
    groups = list(points["group"].unique())
    if target.kind == "classes" and len(content.question.classes) == 2:
        groups = groups[-1:]

    panels, areas, width = [], {}, panel_width(len(groups))
    for group in groups:
        series, corner = [], ["AUC"]
        for place, model in enumerate(models):
            if len(own := points[points["group"].eq(group) & points["model"].eq(model)]):
                series.append(Series([0, *own["false_rate"]], [0, *own["sensitivity"]], pen(place)))
                corner.append(f"{model}  {own['auc'].iloc[0]:.2f}")
                if place == 0:
                    areas[group] = own["auc"].iloc[0]
        title = wording.capital(group) if target.kind == "risk" else f"{wording.capital(group)} or not"
        panels.append(
            curves(series, title=title, x=_FALSE_RATE, y=_SENSITIVITY, width=width, diagonal=True, corner=corner)
        )
    return Figure(
        f"roc-{target.kind}",
        f"ROC curves: {target.label}",
        panels=panels,
        key=key({model: pen(place) for place, model in enumerate(models)}),
        data=points,
        facts={"model": models[0], "areas": areas},
    )


def sensitivity(content: Content, main: Estimates, protocol: str) -> Table | None:
    """The main analysis beside the same models under another `protocol`."""
    assessment = content.other_protocols[protocol]
    targets = main.of_kind("risk") if protocol == ONSET_MIDWAY.name else main.targets
    metrics = [
        metric for each in targets for metric in (each.metric, *(_RISK_SENSITIVITY if each.kind == "risk" else ()))
    ]
    metrics = [metric for metric in metrics if any(main.has(model, metric) for model in assessment.models)]
    if not metrics:
        return None

    other, title = Estimates(assessment), find_protocol(protocol).label
    rows = [
        Row([label, *(each.cell(model, metric) for metric in metrics)], model)
        for model in assessment.models
        if any(main.has(model, metric) for metric in metrics)
        for label, each in (("Main analysis", main), (title, other))
    ]
    model, metric = main.leading(targets[0]), metrics[0]
    before, after = (each.cell(model, metric).text for each in (main, other))
    headlines = {content.rules.protocol: main.assessment.headline, protocol: assessment.headline}
    return Table(
        f"sensitivity-{protocol}",
        title,
        header=["Analysis", *(main.definitions[metric].label for metric in metrics)],
        rows=rows,
        data=pd.concat(table.assign(protocol=name) for name, table in headlines.items()),
        facts={"label": main.definitions[metric].label, "model": model, "before": before, "after": after},
    )
