"""Every model's headline metrics, and whether each beats the simplest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from forecog.report import wording
from forecog.report.charts import HALF, WIDE
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Figure, Row, Table, Text
from forecog.report.estimates import Estimates, Target
from forecog.report.sections.metric_tables import metric_tables

_MOST_TOLD = 2
_VERDICTS = {
    "better": "better",
    "worse": "worse",
    "unclear": "within noise",
    "informative": "beats chance",
    "chance": "not shown to beat chance",
    "too few": "too few people",
}


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    # A paper's ablations have tables of their own.
    apart = estimates.ablations if content.paper else set()
    models = [model for model in content.assessment.models if model not in apart]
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
        finding=_best(estimates, models, targets),
    )
    yield from _differences(content, estimates, models)
    yield from metric_tables(estimates, models)


def _best(estimates: Estimates, models: Sequence[str], targets: Sequence[Target]) -> str:
    if len(targets) <= _MOST_TOLD:
        return " ".join(estimates.best(models, target.metric) for target in targets)
    winners = Counter(estimates.winner(models, target.metric) for target in targets)
    shares = (f"{model} for {count}" for model, count in winners.most_common())
    return f"Of {len(targets)} outcomes, the best estimate is from {wording.listed(shares)}."


def _differences(content: Content, estimates: Estimates, models: Sequence[str]) -> Iterator[Table]:
    assessment = content.assessment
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
    if rows:
        own = Counter(_VERDICTS[row.verdict] for row in estimates.verdicts.values())
        tally = (f"{verdict} for {wording.plural(count, 'outcome')}" for verdict, count in own.most_common())
        allowance = "" if content.external else "refitting and for "
        yield Table(
            "differences",
            "Paired differences from the simplest comparator",
            "Each is the model minus the comparator. The verdict rests on the adjusted p, which allows for "
            f"{allowance}the number of comparisons, so an interval can exclude zero and still be within noise.",
            ["Model", "Against", "Metric", "Verdict", "Difference", "p", "Adjusted p"],
            rows,
            assessment.differences,
            text_columns=4,
            finding=f"The verdict on {estimates.first}: {wording.listed(tally) or 'none'}.",
        )
