"""Whether the results survive another reasonable choice."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from forecog.report import wording
from forecog.report.content import Content
from forecog.report.document import Block, Row, Table, Text
from forecog.report.estimates import Estimates

_MIDWAY = (
    "Dementia begins at some unknown time between two visits. The main analysis dates it at the visit that found it, "
    "and this one halfway back to the visit before. Ranking should barely change; timing may."
)
_ALSO = {"risk": ("uno_c", "brier", "mae_days")}


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    protocols = {
        name: each for name, each in content.other_protocols.items() if not content.paper or name != "as-published"
    }
    for name, assessment in protocols.items():
        both = {content.rules.protocol: estimates, name: Estimates(assessment)}
        targets = estimates.of_kind("risk") if name == "onset-midway" else estimates.targets
        metrics = [metric for target in targets for metric in (target.metric, *_ALSO.get(target.kind, ()))]
        metrics = [metric for metric in metrics if any(estimates.has(model, metric) for model in assessment.models)]
        labels = {content.rules.protocol: "Main analysis", name: wording.protocol_label(name)}
        rows = [
            Row([labels[protocol], *(each.cell(model, metric) for metric in metrics)], model)
            for model in assessment.models
            if any(estimates.has(model, metric) for metric in metrics)
            for protocol, each in both.items()
        ]
        if name == "onset-midway":
            yield Text(_MIDWAY)
        yield Table(
            f"sensitivity-{name}",
            wording.protocol_label(name),
            "The whole cross-validation was run again. Look for a change in which model is ahead.",
            ["Analysis", *(estimates.definitions[metric].label for metric in metrics)],
            rows,
            pd.concat(each.assessment.headline.assign(protocol=protocol) for protocol, each in both.items()),
            finding=f"Main analysis: {estimates.best(assessment.models, metrics[0])} "
            f"This one: {both[name].best(assessment.models, metrics[0])}"
            if metrics
            else "",
        )
