"""Every model's headline metrics, and whether each beats the simplest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pandas as pd

from forecog.report import wording
from forecog.report.charts import HALF, WIDE
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Figure, Row, Table, Text
from forecog.report.estimates import Estimates, Target

_RANKING = ("c_index", "uno_c", "time_auc", "brier", "null_brier", "brier_skill")
_VERDICTS = {
    "better": "better",
    "worse": "worse",
    "unclear": "within noise",
    "informative": "beats chance",
    "chance": "not shown to beat chance",
    "too few": "too few people",
}


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    models = _models(content)
    targets = [t for t in estimates.targets if any(estimates.has(model, t.metric) for model in models)]
    if not targets:
        return
    yield Text(
        "A model earns its place by beating the simplest rule that answers the same question, on the same people."
    )
    width = HALF if len(targets) > 1 else WIDE
    yield Figure(
        "main-metrics",
        "The main metric of each model",
        "Dots are estimates and bars are 95% intervals. The dotted line is the simplest comparator. Bars can overlap "
        "when one model is reliably ahead, so judge by the paired differences.",
        [estimates.forest(models, target.metric, width=width, reference=target.comparator) for target in targets],
    )
    yield from _differences(content, estimates, models)
    yield from _metric_tables(content, estimates, models)


def _models(content: Content) -> list[str]:
    """A paper's ablations have tables of their own."""
    differences = content.assessment.differences
    ablations = set(differences.loc[differences["kind"] == "ablation", "model"]) if content.paper else set()
    return [model for model in content.assessment.models if model not in ablations]


def _differences(content: Content, estimates: Estimates, models: Sequence[str]) -> Iterator[Table]:
    assessment = content.assessment
    paired = assessment.differences[assessment.differences["kind"] == "comparator"]
    verdicts = {(row.model, row.target): _VERDICTS[row.verdict] for row in assessment.verdicts.itertuples()}
    rows = []
    for target in estimates.targets:
        metric = estimates.definitions[target.metric]
        group = f"{metric.label} against {target.comparator} ({estimates.reading(target.metric)})"
        for row in paired[paired["metric"].eq(target.metric) & paired["model"].isin(models)].itertuples():
            if verdict := verdicts.get((row.model, target.target)):
                difference = wording.estimate(row.difference, row.low, row.high, f"+{metric.format}")
                cells = [row.model, verdict, difference, wording.p_value(row.p_value), wording.p_value(row.p_adjusted)]
                rows.append(Row(cells, group, row.model == estimates.first))
    if rows:
        yield Table(
            "differences",
            "Paired differences from the simplest comparator",
            "Each is the model minus the comparator. The verdict rests on the adjusted p, which allows for refitting "
            "and for the number of comparisons, so an interval can exclude zero and still be within noise.",
            ["Model", "Verdict", "Difference", "p", "Adjusted p"],
            rows,
            assessment.differences,
            text_columns=2,
        )


def _metric_tables(content: Content, estimates: Estimates, models: Sequence[str]) -> Iterator[Table]:
    years = content.assessment.main_horizon
    at = f" at {wording.when(years)}" if years else ""
    for target in estimates.of_kind("risk"):
        ranking = [metric for metric in estimates.metrics_of(target) if metric in _RANKING]
        rest = [metric for metric in estimates.metrics_of(target) if metric not in _RANKING]
        caption = f"C and AUC are 0.5 by chance; the AUC is that{at}. " if years else "C is 0.5 by chance. "
        caption += "A useful model has a Brier score below the null one."
        yield from _table(
            "discrimination",
            f"Discrimination and error of the {target.label}",
            caption,
            estimates,
            models,
            [(target, ranking)],
        )
        caption = f"Slope and observed/expected{at} should be near 1. MAE is the error of the forecast time."
        yield from _table("calibration", "Calibration and timing", caption, estimates, models, [(target, rest)])
    for target in estimates.of_kind("classes", "stages"):
        caption = "Accuracy flatters any model when one class is common, so compare it with the simple rules' and with the AUC."
        yield from _table(
            target.kind,
            wording.capital(target.label),
            caption,
            estimates,
            models,
            [(target, estimates.metrics_of(target))],
        )
    if scores := estimates.of_kind("score"):
        caption = "Errors are in each score's own units, over all visits after the start. Carrying the last score forward is hard to beat."
        yield from _table(
            "scores", "Later scores", caption, estimates, models, [(t, estimates.metrics_of(t)) for t in scores]
        )


def _table(
    name: str,
    title: str,
    caption: str,
    estimates: Estimates,
    models: Sequence[str],
    parts: Sequence[tuple[Target, Sequence[str]]],
) -> Iterator[Table]:
    """`parts` are targets whose metrics correspond, place by place."""
    columns = zip(*(metrics for _, metrics in parts), strict=True)
    kept = [alike for alike in columns if any(estimates.has(model, metric) for model in models for metric in alike)]
    rows = [
        Row(
            [model, *(estimates.cell(model, alike[place]) for alike in kept)],
            target.label if target.kind == "score" else "",
            model == estimates.first,
        )
        for place, (target, _) in enumerate(parts)
        for model in estimates.models_of(target, models)
    ]
    if kept and rows:
        labels = (estimates.definitions[alike[0]].label.removeprefix(f"{parts[0][0].label} ") for alike in kept)
        header = [Cell(wording.capital(label).replace("/", " / ")) for label in labels]
        data: pd.DataFrame = estimates.rows(metric=[metric for alike in kept for metric in alike], subgroup=[""])
        data = data[data["horizon"].isna()].drop(columns=["subgroup", "horizon"])
        yield Table(f"metrics-{name}", title, caption, ["Model", *header], rows, data)
