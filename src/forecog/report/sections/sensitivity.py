"""Whether the results survive another reasonable choice."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from forecog.evaluation import Assessment
from forecog.report import wording
from forecog.report.content import Content
from forecog.report.document import Block, Row, Table, Text
from forecog.report.estimates import Estimates
from forecog.tasks import Observation

_MIDWAY = "onset-midway"
_ALSO = {"risk": ("uno_c", "brier", "mae_days")}


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    if _MIDWAY in content.other_protocols:
        yield Text(
            f"The main analysis is of events {content.assessment.observation.words}. Here they are "
            f"{Observation.MIDWAY.words}. Ranking should barely change; timing may."
        )
    for name, assessment in content.other_protocols.items():
        if not content.paper or name != "as-published":
            yield from _beside_main(content, estimates, name, assessment)


def _beside_main(content: Content, main: Estimates, name: str, assessment: Assessment) -> Iterator[Table]:
    targets = main.of_kind("risk") if name == _MIDWAY else main.targets
    metrics = [metric for target in targets for metric in (target.metric, *_ALSO.get(target.kind, ()))]
    metrics = [metric for metric in metrics if any(main.has(model, metric) for model in assessment.models)]
    if not metrics:
        return

    other, title = Estimates(assessment), wording.protocol_label(name)
    rows = [
        Row([label, *(each.cell(model, metric) for metric in metrics)], model)
        for model in assessment.models
        if any(main.has(model, metric) for metric in metrics)
        for label, each in (("Main analysis", main), (title, other))
    ]
    model, metric = main.leading(targets[0]), metrics[0]
    before, after = (each.cell(model, metric).text for each in (main, other))
    headlines = {content.rules.protocol: main.assessment.headline, name: assessment.headline}
    yield Table(
        f"sensitivity-{name}",
        title,
        "The whole cross-validation was run again. Look for a change in which model is ahead.",
        ["Analysis", *(main.definitions[metric].label for metric in metrics)],
        rows,
        pd.concat(table.assign(protocol=protocol) for protocol, table in headlines.items()),
        finding=f"{main.definitions[metric].label} for {model} goes from {before} to {after}.",
    )
