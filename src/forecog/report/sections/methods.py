"""The models, their settings, the search among settings, and what each metric means."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from forecog.report import wording
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Row, Table, Text, titled
from forecog.report.estimates import Estimates
from forecog.report.sections.narrative import narrative

_MOST_CANDIDATES = 24


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    yield from map(Text, narrative(content))
    yield _models(content)
    yield from titled("Choosing among settings", _tuning(content.tuning))
    yield from titled("Not run", _skipped(skipped_by_experiment(content)))
    yield from titled("Choices made in reading the table", map(Text, content.notes))
    yield from titled("What each metric means", _glossary(estimates))


def skipped_by_experiment(content: Content) -> dict[str, str]:
    """What did not run, and why. An experiment that lost all its models is named in place of them."""
    skipped = dict(content.skipped)
    for title, models in content.paper.experiments.items() if content.paper else ():
        if all(model in content.skipped for model in models):
            skipped = {name: reason for name, reason in skipped.items() if name not in models}
            skipped[f'"{title}"'] = content.skipped[models[0]]
    return skipped


def _models(content: Content) -> Table:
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
    caption = "A setting that is not listed is unset, or is worked out from the training people."
    return Table(
        "models", "The models and their settings", caption, ["Model", "Description"], rows, data, text_columns=2
    )


def _settings(settings: Mapping[str, Any]) -> str:
    def plain(value: object) -> str:
        return " + ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    return ", ".join(
        f"{key}\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{plain(value)}"
        for key, value in settings.items()
        if value not in (None, [], ())
    )


def _tuning(table: pd.DataFrame | None) -> Iterator[Table]:
    if table is None or table.empty:
        return
    rows = []
    for (protocol, model), part in table.groupby(["protocol", "model"], sort=False):
        group = f"{model} · {wording.protocol_label(protocol)}"
        for row in part.sort_values("error", kind="stable")[:_MOST_CANDIDATES].itertuples():
            rows.append(
                Row([row.candidate, wording.number(row.error, ".3f"), f"{row.chosen:,}"], group, row.chosen > 0)
            )
    yield Table(
        "grid-search",
        "The grid search",
        f"Up to {_MOST_CANDIDATES} candidates for each model, best first. The error combines every outcome, in inner "
        "folds that hold none of the people being scored. If the errors are close, the choice hardly matters.",
        ["Candidate", "Inner error", "Times chosen"],
        rows,
        table,
        finding=f"{table['chosen'].gt(0).sum():,} of {wording.plural(len(table), 'candidate')} won in some fold.",
    )


def _skipped(skipped: Mapping[str, str]) -> Iterator[Table]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in skipped.items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        rows = [Row([", ".join(names), reason]) for reason, names in by_reason.items()]
        caption = "This cohort cannot answer these."
        yield Table(
            "skipped", "Models and experiments that were skipped", caption, ["Name", "Reason"], rows, text_columns=2
        )


def _glossary(estimates: Estimates) -> Iterator[Table]:
    used = set(estimates.table["metric"])
    rows = {estimates.heading(name): metric.meaning for name, metric in estimates.definitions.items() if name in used}
    if rows:
        years = estimates.assessment.main_horizon
        caption = f"The main horizon is {wording.when(years)}." if years else ""
        yield Table(
            "glossary", "Metrics", caption, ["Metric", "Meaning"], [Row(row) for row in rows.items()], text_columns=2
        )
