"""Where this report bears on the items of TRIPOD+AI."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from forecog.report.content import Content
from forecog.report.document import Block, Cell, Figure, Row, Section, Table, Text

_DEVELOPMENT_ONLY = {"9a", "12a", "12b", "12c", "15"}
# Each item, its subject, and the figure or table that answers it.
_ITEMS = (
    ("6b", "Who was eligible", "participant-flow"),
    ("7", "How the data was prepared", "models"),
    ("8a", "The outcome and its horizons", "models"),
    ("9a", "The inputs considered", "models"),
    ("11", "How missing values were handled", "models"),
    ("12a", "How people were divided between training and testing", "models"),
    ("12b", "How inputs were scaled", "models"),
    ("12c", "The kind of model, its tuning and its internal validation", "models"),
    ("12d", "How variation between study phases was examined", "phases"),
    ("12e", "The measures of performance", "glossary"),
    ("12f", "How the model was updated", "recalibration"),
    ("12g", "How the forecasts were made for the test", "model-card"),
    ("14", "Fairness: results by sex, age and other groups", "subgroups"),
    ("15", "What the model puts out", "models"),
    ("16", "Differences between the training and test data", "case-mix"),
    ("20a", "The flow of participants and their outcomes", "participant-flow"),
    ("20b", "Their characteristics, follow-up and missing values", "characteristics"),
    ("20c", "The test people beside the training people", "case-mix"),
    ("21", "The numbers of people and events", "participant-flow"),
    ("23a", "Performance, with intervals", "main-metrics"),
    ("23a", "Performance in subgroups", "subgroups"),
    ("23b", "Performance across study phases", "phases"),
    ("24", "The results of updating the model", "recalibration"),
)


def write(content: Content, sections: Sequence[Section]) -> Iterator[Block]:
    homes = {block.name: each for each in sections for block in each.blocks if isinstance(block, Figure | Table)}
    rows = [
        Row([item, subject, Cell(homes[block].title, link=homes[block].name)])
        for item, subject, block in _ITEMS
        if block in homes and not (content.external and item in _DEVELOPMENT_ONLY)
    ]
    yield Text(
        "TRIPOD+AI (Collins and others, BMJ 2024;385:e078378) lists what a paper on a prediction model should report. "
        "This run gives material for the items below. That is a start on the checklist, and no claim of compliance."
    )
    caption = "The subjects are paraphrased. Use the checklist itself when you write."
    yield Table(
        "tripod-ai", "Items that this run speaks to", caption, ["Item", "Subject", "Section"], rows, text_columns=3
    )
    yield Text(
        "Only you can supply the rest, including the aims and context (1 to 4), the data's source, dates, setting and "
        "treatments (5, 6a, 6c), how outcomes and inputs were assessed (8b, 8c, 9b, 9c), the case for the sample size "
        "(10), ethics, funding, sharing and public involvement (17 to 19), access to the final model (22), and the "
        "discussion (25 to 27)."
    )
