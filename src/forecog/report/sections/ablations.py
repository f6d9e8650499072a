"""Whether a paper's variants really differ from its full model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pandas as pd

from forecog.report import wording
from forecog.report.charts import HALF, WIDE
from forecog.report.document import Cell, Figure, Row, Table
from forecog.report.estimates import Estimates
from forecog.report.sections.protocols import paper_metrics


def variants_figure(estimates: Estimates, name: str, title: str, models: Sequence[str]) -> Iterator[Figure]:
    metrics = [metric for metric in paper_metrics(estimates) if any(estimates.has(model, metric) for model in models)]
    width = HALF if len(metrics) > 1 else WIDE
    if metrics:
        yield Figure(
            name,
            title,
            f"The default protocol, with 95% intervals. The dotted line is {estimates.first}. Look for a variant that "
            "lies clearly to one side of it.",
            [estimates.forest(models, metric, width=width, reference=estimates.first) for metric in metrics],
            finding=" ".join(estimates.best(models, metric) for metric in metrics),
        )


def paired_tests(estimates: Estimates, name: str, title: str, models: Sequence[str]) -> Iterator[Table]:
    tests = _against_first(estimates)
    tests = tests[tests["model"].isin(models)]
    metrics = [metric for metric in paper_metrics(estimates) if tests["metric"].eq(metric).any()]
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
    if rows:
        yield Table(
            f"{name}-paired",
            f"{title}: paired differences from {estimates.first}",
            f"Each is that model minus {estimates.first}, under the default protocol. With an adjusted p above 0.05, "
            "this run cannot tell the two apart. Each p is adjusted among tests of its kind, so the many variants pay "
            "more than a comparator does. The CSV file has the unadjusted ones.",
            ["Model", *(heading for pair in headings for heading in pair)],
            rows,
            tests,
            finding=f"This run tells {wording.listed(differing) or 'none of them'} apart from {estimates.first}.",
        )


def _against_first(estimates: Estimates) -> pd.DataFrame:
    """The first model's differences from its comparators are turned round, to read as the others do."""
    table, first = estimates.assessment.differences, estimates.first
    own = table[table["model"].eq(first) & table["kind"].eq("comparator")]
    turned = own.assign(
        model=own["reference"], reference=first, difference=-own["difference"], low=-own["high"], high=-own["low"]
    )
    return pd.concat([table[table["reference"] == first], turned]).drop(columns="kind")
