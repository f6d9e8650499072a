"""A paper's tables and ablations: its published figures, its own protocol, and the default one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from forecog.evaluation import (
    Assessment,
)
from forecog.report import wording
from forecog.report.charts import (
    HALF,
    WIDE,
)
from forecog.report.content import Content, Published
from forecog.report.document import Cell, Figure, Row, Table
from forecog.report.estimates import Estimates
from forecog.tasks import AS_PUBLISHED, DEFAULT_PROTOCOL, find_protocol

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


class ProtocolResults(NamedTuple):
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

    def filled(self, protocol: ProtocolResults, model: str) -> bool:
        return protocol.estimates.has(model, self.metric, horizon=self.horizon)

    def text(self, protocol: ProtocolResults, model: str) -> str:
        text = protocol.text(model, self.metric, self.horizon)
        if protocol.estimates.has(model, self.bracketed, horizon=self.horizon):
            text += f" ({protocol.text(model, self.bracketed, self.horizon)})"
        return text


class Experiment(NamedTuple):
    """One of the paper's tables or figures that compares models."""

    title: str
    models: list[str]
    """Those that ran."""
    skipped: list[str]
    reasons: list[str]
    paired: Estimates
    """The assessment in which its models are compared with each other."""

    @property
    def name(self) -> str:
        return "-".join(["paper", *re.findall(r"[a-z0-9]+", self.title.lower())])

    @property
    def subject(self) -> str:
        return wording.capital(self.title.rpartition(": ")[2])

    @property
    def has_variants(self) -> bool:
        return bool(self.paired.ablations & set(self.models))


def protocols(content: Content, estimates: Estimates) -> list[ProtocolResults]:
    """The default protocol, the paper's own if it was run, and last the published figures."""
    assert content.paper
    run = {DEFAULT_PROTOCOL.name: estimates}
    if as_published := content.other_protocols.get(AS_PUBLISHED.name):
        run[AS_PUBLISHED.name] = Estimates(as_published)
    published = Estimates(content.assessment, content.paper.published)
    return [
        *(ProtocolResults(name, find_protocol(name).label, each) for name, each in run.items()),
        ProtocolResults(PUBLISHED, f"Published: {_provenance(content.paper)}", published),
    ]


def reports_folds(content: Content) -> bool:
    """Whether the paper gives its results as a mean and SD over folds."""
    spreads = content.paper.over_folds if content.paper else None
    return spreads is not None and bool(spreads["protocol"].eq(PUBLISHED).any())


def experiments(content: Content, estimates: Estimates) -> Iterator[Experiment]:
    assert content.paper
    authors_start = content.paper.authors_start
    for title, planned in content.paper.experiments.items():
        models = [model for model in planned if model in content.models]
        skipped = [model for model in planned if model not in content.models]
        reasons = list(dict.fromkeys(content.skipped.get(model, "") for model in skipped))
        # Many reasons are one reason, told for each set of radiomics.
        reasons = reasons if len(reasons) < 3 else reasons[:1]
        paired = Estimates(authors_start) if authors_start and set(models) == set(authors_start.models) else estimates
        yield Experiment(title, models, skipped, reasons, paired)


def _provenance(paper: Published) -> str:
    return "the authors' own, on ADNI" + ("" if paper.comparable else "; not comparable")


def side_by_side(paper: Published, shown: Sequence[ProtocolResults]) -> Table:
    by_name, definitions = {each.name: each.estimates for each in shown}, shown[0].estimates.definitions
    run = [by_name.get(AS_PUBLISHED.name), by_name[DEFAULT_PROTOCOL.name]]
    models = {paper.name: ""}
    if paper.authors_start:
        twin = paper.authors_start.models[0]
        models = {paper.name: paper.name, twin: f"{twin}: from the authors' initialisation"}
    rows = [Row(["People", "", *(f"{each.assessment.people:,}" if each else "not run" for each in run)])]
    figures = shown[-1].estimates.rows(subgroup=[""], metric=definitions)
    for model, group in models.items():
        for row in figures[figures["model"] == model].itertuples():
            horizon = None if pd.isna(row.horizon) else row.horizon
            label = definitions[row.metric].label + ("" if horizon is None else f" at month {12 * horizon:g}")
            cells = [each.cell(model, row.metric, horizon=horizon) if each else wording.DASH for each in run]
            rows.append(Row([label, shown[-1].text(model, row.metric, horizon), *cells], group))
    results = [[cell if isinstance(cell, str) else cell.text for cell in row.cells] for row in rows[1:]]
    return Table(
        "side-by-side",
        f"Published, as-published and default results of {paper.name}",
        header=[
            "Metric",
            Cell("Published", _provenance(paper)),
            Cell("As published", AS_PUBLISHED.selection),
            Cell(DEFAULT_PROTOCOL.label, "people selected at baseline"),
        ],
        rows=rows,
        data=_protocol_data(shown, list(models)),
        facts={"results": results},
    )


def protocol_table(shown: Sequence[ProtocolResults], models: Sequence[str], name: str, title: str) -> Table | None:
    """A block of rows for each protocol. The columns are those that the first protocol can fill."""
    own = shown[0]
    columns = [column for column in _columns(own.estimates) if any(column.filled(own, model) for model in models)]
    rows = [
        Row(
            [model, *(column.text(protocol, model) for column in columns)], protocol.label, model == own.estimates.first
        )
        for protocol in shown
        for model in models
        if any(column.filled(protocol, model) for column in columns)
    ]
    if not rows:
        return None
    return Table(
        name,
        title,
        header=["Model", *(column.heading for column in columns)],
        rows=rows,
        data=_protocol_data(shown, models),
        facts={"estimates": own.estimates, "metrics": _paper_metrics(own.estimates)},
    )


def other_score(name: str, assessment: Assessment) -> Table | None:
    default = ProtocolResults(DEFAULT_PROTOCOL.name, "", Estimates(assessment))
    title = f"{assessment.question.scores[0].label} as the target"
    return protocol_table([default], assessment.models, f"paper-{name}-as-the-target", title)


def variants(experiment: Experiment) -> Figure | None:
    estimates, models = experiment.paired, experiment.models
    metrics = [metric for metric in _paper_metrics(estimates) if estimates.winner(models, metric)]
    width = HALF if len(metrics) > 1 else WIDE
    panels = [estimates.forest(models, metric, width=width, reference=estimates.first) for metric in metrics]
    return Figure(experiment.name, experiment.subject, panels=panels, facts={"metrics": metrics}) if panels else None


def paired_tests(experiment: Experiment) -> Table | None:
    estimates, models = experiment.paired, experiment.models
    tests = _against_first(estimates)
    tests = tests[tests["model"].isin(models)]
    metrics = [metric for metric in _paper_metrics(estimates) if tests["metric"].eq(metric).any()]
    found = {(row.model, row.metric): row for row in tests.itertuples()}
    rows = []
    for model in (model for model in models if any((model, metric) in found for metric in metrics)):
        cells: list[Cell | str] = [model]
        for metric in metrics:
            if row := found.get((model, metric)):
                spec = f"+{estimates.definitions[metric].format}"
                cells += [wording.estimate(row.difference, row.low, row.high, spec), wording.p_value(row.p_adjusted)]
            else:
                cells += [wording.DASH] * 2
        rows.append(Row(cells))
    headings = (
        (Cell(estimates.definitions[metric].label, estimates.reading(metric)), "Adjusted p") for metric in metrics
    )
    differing = tests.loc[tests["metric"].isin(metrics) & tests["p_adjusted"].lt(0.05), "model"].unique()
    if not rows:
        return None
    return Table(
        f"{experiment.name}-paired",
        f"{experiment.subject}: paired differences from {estimates.first}",
        header=["Model", *(heading for pair in headings for heading in pair)],
        rows=rows,
        data=tests,
        facts={"differing": differing},
    )


def _against_first(estimates: Estimates) -> pd.DataFrame:
    """The first model's differences from its comparators are turned round, to read as the others do."""
    table, first = estimates.assessment.differences, estimates.first
    own = table[table["model"].eq(first) & table["kind"].eq("comparator")]
    turned = own.assign(
        model=own["reference"], reference=first, difference=-own["difference"], low=-own["high"], high=-own["low"]
    )
    return pd.concat([table[table["reference"] == first], turned]).drop(columns="kind")


def _paper_metrics(estimates: Estimates) -> list[str]:
    """The metric by which the papers judge each target."""
    return [f"{each.name}_rmse" if each.kind == "score" else each.metric for each in estimates.targets]


def _protocol_data(shown: Sequence[ProtocolResults], models: Sequence[str]) -> pd.DataFrame:
    parts = (each.estimates.rows(model=models, subgroup=[""]).assign(protocol=each.name) for each in shown)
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
