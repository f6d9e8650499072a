"""A paper's tables and ablations: its published figures, its own protocol, and the default one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from forecog.evaluation import Assessment
from forecog.report import wording
from forecog.report.content import Content, Published
from forecog.report.document import Block, Cell, Heading, Note, Row, Table, Text, titled
from forecog.report.estimates import Estimates
from forecog.report.sections import over_folds
from forecog.report.sections.ablations import paired_tests, variants_figure
from forecog.report.sections.protocols import PUBLISHED, Protocol, protocol_data, protocol_table


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    if not (paper := content.paper):
        return
    run = {"default": estimates}
    if as_published := content.other_protocols.get("as-published"):
        run["as-published"] = Estimates(as_published)
    protocols = [Protocol(name, wording.protocol_label(name), each) for name, each in run.items()]
    published = Estimates(content.assessment, paper.published)
    protocols.append(Protocol(PUBLISHED, f"Published: {_provenance(paper)}", published))
    dating = " It also dates events at the visit that found them." if content.question.endpoint else ""
    yield Text(
        f"The paper is {paper.citation}. Its own protocol selects people by their later visits, which nobody could do "
        f"at baseline.{dating} The rest of this report uses the default protocol, which does not."
    )
    yield _standing(paper)
    yield _side_by_side(paper, protocols)
    spreads = paper.over_folds
    as_folds = spreads is not None and spreads["protocol"].eq(PUBLISHED).any()
    if as_folds:
        yield from over_folds.by_class(protocols, spreads, paper.name)
        yield from over_folds.mean_and_sd(protocols, spreads)
    for title, planned in paper.experiments.items():
        yield Heading(f"The paper's {title}" if title.startswith(("Table", "Figure")) else title)
        yield from _skipped(content, planned)
        models = [model for model in planned if model in content.models]
        yield from _experiment(title, models, protocols, paper.authors_start, spreads if as_folds else None)
    if spreads is not None:
        yield from titled("How long the networks trained", over_folds.epochs(protocols, spreads))
    yield from titled("Other scores as the target", _other_scores(content))


def _standing(paper: Published) -> Note:
    theirs = "The published figures are the authors' own, on ADNI, and forecog's developers have not reproduced them."
    if paper.comparable:
        return Note("Compare with care.", f"{theirs} Your download may hold other people and visits than theirs did.")
    return Note("Not comparable.", f"{theirs} This data is not ADNI, so beating them would mean nothing.", "caution")


def _provenance(paper: Published) -> str:
    return "the authors' own, on ADNI" + ("" if paper.comparable else "; not comparable")


def _side_by_side(paper: Published, protocols: Sequence[Protocol]) -> Table:
    by_name, definitions = {each.name: each.estimates for each in protocols}, protocols[0].estimates.definitions
    run = [by_name.get("as-published"), by_name["default"]]
    models = {paper.name: ""}
    if paper.authors_start:
        twin = paper.authors_start.models[0]
        models = {paper.name: paper.name, twin: f"{twin}: from the authors' initialisation"}
    rows = [Row(["People", "", *(f"{each.assessment.people:,}" if each else "not run" for each in run)])]
    figures = protocols[-1].estimates.rows(subgroup=[""], metric=definitions)
    for model, group in models.items():
        for row in figures[figures["model"] == model].itertuples():
            horizon = None if pd.isna(row.horizon) else row.horizon
            label = definitions[row.metric].label + ("" if horizon is None else f" at month {12 * horizon:g}")
            cells = [each.cell(model, row.metric, horizon=horizon) if each else wording.DASH for each in run]
            rows.append(Row([label, protocols[-1].text(model, row.metric, horizon), *cells], group))
    return Table(
        "side-by-side",
        f"Published, as-published and default results of {paper.name}",
        "The last two columns are from this run, and a gap between them comes from the paper's protocol and the "
        "luck of the folds. A dash is a figure that this run does not have.",
        [
            "Metric",
            Cell("Published", _provenance(paper)),
            Cell("As published", wording.LATER_VISITS),
            Cell("Default protocol", "people selected at baseline"),
        ],
        rows,
        protocol_data(protocols, list(models)),
        finding=_first_result(rows),
    )


def _first_result(rows: Sequence[Row]) -> str:
    if len(rows) < 2:
        return ""
    label, theirs, as_published, default = (cell if isinstance(cell, str) else cell.text for cell in rows[1].cells)
    also = f", and {as_published} under theirs" if as_published != wording.DASH else ""
    return f"{label}: the authors report {theirs}. This run gives {default} under the default protocol{also}."


def _skipped(content: Content, planned: Sequence[str]) -> Iterator[Note]:
    if skipped := [model for model in planned if model not in content.models]:
        reasons = list(dict.fromkeys(content.skipped.get(model, "") for model in skipped))
        # Many reasons are one reason, told for each set of radiomics.
        told = " ".join(reasons if len(reasons) < 3 else reasons[:1])
        yield Note(
            "Skipped." if len(skipped) == len(planned) else "Partly skipped.", told, details=[", ".join(skipped)]
        )


def _experiment(
    title: str,
    models: Sequence[str],
    protocols: Sequence[Protocol],
    authors_start: Assessment | None,
    spreads: pd.DataFrame | None,
) -> Iterator[Block]:
    default = protocols[0].estimates
    if set(models) <= {default.first}:
        return
    subject = wording.capital(title.rpartition(": ")[2])
    name = "-".join(["paper", *re.findall(r"[a-z0-9]+", title.lower())])
    caption = "That is under the default protocol. Compare models within a protocol. The file has the intervals."
    yield from protocol_table(protocols, models, name=name, title=subject, caption=caption)

    paired = default
    if authors_start and set(models) == set(authors_start.models):
        paired = Estimates(authors_start)
        yield Text(
            f"These share one initialisation and one learning rate, and are compared with {paired.first}, so they "
            "differ in their layers and inputs alone."
        )
    if paired.ablations & set(models):
        yield from variants_figure(paired, name, subject, models)
        if spreads is not None:
            yield from over_folds.box_plots(protocols[0], spreads, name, subject, models)
    yield from paired_tests(paired, name, subject, models)


def _other_scores(content: Content) -> Iterator[Table]:
    for name, assessment in content.other_scores.items():
        yield from protocol_table(
            [Protocol("default", "", Estimates(assessment))],
            assessment.models,
            name=f"paper-{name}-as-the-target",
            title=f"{assessment.question.scores[0].label} as the target",
            caption="The default protocol, without this score's own test among the inputs. Compare with carry-forward.",
        )
