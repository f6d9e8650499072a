"""The models and their settings, what each metric means, and where the report bears on TRIPOD+AI."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from forecog.report import wording
from forecog.report.content import Content
from forecog.report.document import Cell, Figure, Row, Section, Table
from forecog.report.estimates import Estimates
from forecog.tasks import find_protocol

_MOST_CANDIDATES = 24


def inputs_by_modality(content: Content) -> dict[str, list[str]]:
    """The labels of the inputs that this cohort has."""
    labels: dict[str, list[str]] = {}
    for measure in content.question.inputs:
        if measure.name not in content.assessment.absent_inputs:
            labels.setdefault(measure.modality, []).append(measure.label)
    return labels


def skipped(content: Content) -> dict[str, str]:
    """What did not run, and why. An experiment that lost all its models is named in place of them."""
    reasons = dict(content.skipped)
    for title, models in content.paper.experiments.items() if content.paper else ():
        if all(model in content.skipped for model in models):
            reasons = {name: reason for name, reason in reasons.items() if name not in models}
            reasons[f'"{title}"'] = content.skipped[models[0]]
    return reasons


def skipped_table(content: Content) -> Table | None:
    by_reason: dict[str, list[str]] = {}
    for name, reason in skipped(content).items():
        by_reason.setdefault(reason, []).append(name)
    rows = [Row([", ".join(names), reason]) for reason, names in by_reason.items()]
    title = "Models and experiments that were skipped"
    return Table("skipped", title, header=["Name", "Reason"], rows=rows, text_columns=2) if rows else None


def models(content: Content) -> Table:
    first = next(iter(content.models))
    usual, rows = content.settings.get(first, {}), []
    for model, summary in content.models.items():
        own = content.settings.get(model, {})
        is_variant = model != first and bool(_settings(own)) and own.keys() == usual.keys()
        changed = {key: value for key, value in own.items() if not is_variant or value != usual[key]}
        detail = f"As {first}{', with ' if changed else ''}{_settings(changed)}" if is_variant else _settings(changed)
        rows.append(Row([model, Cell(wording.capital(summary), detail)], marked=model == first))
    data = pd.DataFrame(
        [(model, summary, _settings(content.settings.get(model, {}))) for model, summary in content.models.items()],
        columns=["model", "description", "settings"],
    )
    title = "The models and their settings"
    return Table("models", title, header=["Model", "Description"], rows=rows, data=data, text_columns=2)


def _settings(settings: Mapping[str, Any]) -> str:
    def plain(value: object) -> str:
        return " + ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    return ", ".join(
        f"{key}\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{plain(value)}"
        for key, value in settings.items()
        if value not in (None, [], ())
    )


def grid_search(content: Content) -> Table | None:
    if (table := content.tuning) is None or table.empty:
        return None
    rows = []
    for (protocol, model), part in table.groupby(["protocol", "model"], sort=False):
        group = f"{model} · {find_protocol(protocol).label}"
        for row in part.sort_values("error", kind="stable")[:_MOST_CANDIDATES].itertuples():
            rows.append(
                Row([row.candidate, wording.number(row.error, ".3f"), f"{row.chosen:,}"], group, row.chosen > 0)
            )
    return Table(
        "grid-search",
        "The grid search",
        header=["Candidate", "Inner error", "Times chosen"],
        rows=rows,
        data=table,
        facts={"winners": table["chosen"].gt(0).sum(), "candidates": len(table), "most": _MOST_CANDIDATES},
    )


def glossary(estimates: Estimates) -> Table | None:
    used = set(estimates.table["metric"])
    meanings = {estimates.heading(name): each.meaning for name, each in estimates.definitions.items() if name in used}
    rows = [Row(row) for row in meanings.items()]
    return Table("glossary", "Metrics", header=["Metric", "Meaning"], rows=rows, text_columns=2) if rows else None


def checklist(items: Sequence[tuple[str, str, str]], sections: Sequence[Section]) -> Table:
    """Those `items` of TRIPOD+AI for which these `sections` have a figure or a table."""
    homes = {block.name: each for each in sections for block in each.blocks if isinstance(block, Figure | Table)}
    rows = [
        Row([item, subject, Cell(homes[block].title, link=homes[block].name)])
        for item, subject, block in items
        if block in homes
    ]
    return Table(
        "tripod-ai",
        "Items that this run speaks to",
        header=["Item", "Subject", "Section"],
        rows=rows,
        text_columns=3,
        facts={"answered": [row.cells[0] for row in rows]},
    )
