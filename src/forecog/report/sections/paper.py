"""A paper's tables and ablations: its published figures, its own protocol, and the default one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from forecog.report import wording
from forecog.report.content import Content, Paper
from forecog.report.document import Block, Cell, Heading, Note, Row, Table, Text, titled
from forecog.report.estimates import Estimates
from forecog.report.sections.ablations import paired_tests, variants_figure

_CONVERSION_COLUMNS = {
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
PUBLISHED = "published"


@dataclass(frozen=True)
class Column:
    heading: Cell
    metric: str
    horizon: float | None = None
    beneath: str = ""
    """Another metric, at the same horizon."""


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    if not (paper := content.paper):
        return
    protocols = {"default": estimates}
    if as_published := content.other_protocols.get("as-published"):
        protocols["as-published"] = Estimates(as_published)
    protocols[PUBLISHED] = Estimates(content.assessment, paper.published)
    yield Text(
        f"The paper is {paper.citation}. Its own protocol selects people by their later visits, which nobody could do "
        "at baseline. The default protocol decides from baseline facts alone, and the rest of this report uses it."
    )
    yield _standing(paper)
    yield _side_by_side(paper, protocols)
    for number, (title, planned) in enumerate(paper.experiments.items(), 1):
        yield Heading(f"The paper's {title}" if title.startswith(("Table", "Figure")) else title)
        yield from _experiment(content, f"experiment-{number}", title, planned, protocols)
    yield from titled("Other scores as the target", _other_scores(content))


def _standing(paper: Paper) -> Note:
    theirs = "The published figures are the authors' own, on ADNI. forecog's developers have not reproduced them."
    if paper.comparable:
        return Note("Compare with care.", f"{theirs} Your download will hold other people and visits than theirs did.")
    return Note(
        "Not comparable.", f"{theirs} This data is not ADNI, so being above or below them means nothing.", "caution"
    )


def _published_label(paper: Paper) -> str:
    return "the authors' own, on ADNI" + ("" if paper.comparable else "; not comparable")


def _text(protocol: str, estimates: Estimates, model: str, metric: str, horizon: float | None) -> str:
    """A published figure gains no digits that the paper did not give."""
    text = estimates.cell(model, metric, horizon=horizon).text
    if protocol != PUBLISHED or not estimates.has(model, metric, horizon=horizon):
        return text
    value = estimates.get(model, metric, horizon=horizon)[0]
    return (
        f"{100 * value:g}%"
        if text.endswith("%")
        else text.removesuffix("0")
        if len(text.partition(".")[2]) > 2
        else text
    )


def _data(protocols: Mapping[str, Estimates], models: Sequence[str]) -> pd.DataFrame:
    parts = (each.rows(model=models, subgroup=[""]).assign(protocol=name) for name, each in protocols.items())
    return pd.concat(
        [part[["protocol", "model", "metric", "horizon", "value", "low", "high"]] for part in parts if len(part)]
    )


def _side_by_side(paper: Paper, protocols: Mapping[str, Estimates]) -> Table:
    default, ours = protocols["default"], [protocols.get("as-published"), protocols["default"]]
    rows = [Row(["People", "", *(f"{each.assessment.people:,}" if each else "not run" for each in ours)])]
    for row in paper.published[paper.published["model"] == paper.name].itertuples():
        if row.metric in default.definitions:
            horizon = None if pd.isna(row.horizon) else row.horizon
            label = default.definitions[row.metric].label + ("" if horizon is None else f" at month {12 * horizon:g}")
            cells = [each.cell(paper.name, row.metric, horizon=horizon) if each else wording.DASH for each in ours]
            rows.append(Row([label, _text(PUBLISHED, protocols[PUBLISHED], paper.name, row.metric, horizon), *cells]))
    header = [
        Cell("Published", _published_label(paper)),
        Cell("As published", wording.LATER_VISITS),
        Cell("Default protocol", "people selected at baseline"),
    ]
    return Table(
        "side-by-side",
        f"Published, as published and default results of {paper.name}",
        "The last two columns are from this run. A gap between them shows what the paper's protocol adds. A dash is a "
        "figure that this run does not have.",
        ["Metric", *header],
        rows,
        _data(protocols, [paper.name]),
    )


def _columns(estimates: Estimates) -> list[Column]:
    question = estimates.assessment.question
    if not question.horizons:
        return [Column(Cell(heading), metric) for metric, heading in _CONVERSION_COLUMNS.items()]
    score = question.scores[0].name
    by_month = (
        Column(Cell(f"Month {12 * years:g}", "RMSE, r"), f"{score}_rmse", years, f"{score}_correlation")
        for years in question.horizons
    )
    return [*by_month, *(Column(Cell(_CONVERSION_COLUMNS[metric]), metric) for metric in ("accuracy", "f1", "auc"))]


def _grid(
    protocols: Mapping[str, Estimates], labels: Mapping[str, str], models: Sequence[str], columns: Sequence[Column]
) -> tuple[list[Cell | str], list[Row]]:
    def has(estimates: Estimates, model: str, column: Column) -> bool:
        return estimates.has(model, column.metric, horizon=column.horizon)

    def cell(protocol: str, model: str, column: Column) -> str:
        each = protocols[protocol]
        metrics = [column.metric, column.beneath] if column.beneath and has(each, model, column) else [column.metric]
        return ", ".join(_text(protocol, each, model, metric, column.horizon) for metric in metrics)

    ours = next(iter(protocols.values()))
    columns = [column for column in columns if any(has(ours, model, column) for model in models)]
    rows = [
        Row([model, *(cell(protocol, model, column) for column in columns)], labels[protocol], model == ours.first)
        for protocol, each in protocols.items()
        for model in models
        if any(has(each, model, column) for column in columns)
    ]
    return ["Model", *(column.heading for column in columns)], rows


def _experiment(
    content: Content, name: str, title: str, planned: Sequence[str], protocols: Mapping[str, Estimates]
) -> Iterator[Block]:
    assert content.paper
    default = protocols["default"]
    models = [model for model in planned if model in content.assessment.models]
    if skipped := [model for model in planned if model not in models]:
        reasons = " ".join(dict.fromkeys(content.skipped.get(model, "") for model in skipped))
        yield Note(f"Skipped: {wording.listed(skipped, most=6)}." if models else "Skipped.", reasons)
    labels = {protocol: wording.protocol_label(protocol) for protocol in protocols}
    labels[PUBLISHED] = f"Published: {_published_label(content.paper)}"
    header, rows = _grid(protocols, labels, models, _columns(default))
    if rows and models != [default.first]:
        subject = wording.capital(title.rpartition(": ")[2])
        caption = "Compare models within a protocol. The file has every metric with its interval."
        yield Table(name, subject, caption, header, rows, _data(protocols, models))
        yield from variants_figure(default, name, subject, models)
        yield from paired_tests(default, name, subject, models)


def _other_scores(content: Content) -> Iterator[Table]:
    for number, assessment in enumerate(content.other_scores.values(), 1):
        estimates = Estimates(assessment)
        protocols, label = {"default": estimates}, assessment.question.scores[0].label
        header, rows = _grid(protocols, {"default": ""}, assessment.models, _columns(estimates))
        if rows:
            caption = (
                "The default protocol, with this score's own test taken out of the inputs. Compare with carry-forward."
            )
            yield Table(
                f"other-score-{number}",
                f"{label} as the target",
                caption,
                header,
                rows,
                _data(protocols, assessment.models),
            )
