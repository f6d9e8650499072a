"""forecog check"""

from __future__ import annotations

import json
import os
import stat
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from forecog.cli.console import ExitCode, show, tell
from forecog.cli.tables import TableOptions

if TYPE_CHECKING:
    from forecog.cohort import Cohort, Reading
    from forecog.cohort.findings import Problem

_WIDTH = 110
_NAMES_SHOWN = 12
_LINES_OF_ACCOUNT = 40
_NO_OUTCOME = (
    "NO DIAGNOSIS AND NO DEMENTIA WERE FOUND. If a column tells of them, name it in a --columns map, "
    "under [diagnosis] or [onset]. Until then, it counts as an input."
)


def check(
    tables: list[Path],
    /,
    *,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    tidy: Path | None = None,
    overwrite: bool = False,
    options: TableOptions | None = None,
) -> ExitCode:
    """Say what forecog makes of a cohort: what it read and ignored, which tasks it supports, and every problem.

    If the table needs a map for --columns, print a draft of it, with a question for each doubt.

    Parameters
    ----------
    tables
        The cohort's files, or a study's folder.
    as_json
        Print the findings as JSON.
    tidy
        Also write the cohort, as it was understood, to this CSV file.
    overwrite
        Replace that file if it holds something else.
    """
    from forecog.cohort import inspect_tables
    from forecog.cohort.findings import printable
    from forecog.evaluation import cohort_leakage
    from forecog.evaluation.audits.hindsight import questions_about
    from forecog.files import csv_bytes, publish

    options = options or TableOptions()
    reading = inspect_tables(tables, **asdict(options))
    notes = []
    if cohort := reading.cohort:
        leakage = cohort_leakage(cohort)
        notes = [*cohort.notes, *cohort.notices, *leakage.values()]
        if reading.is_settled or cohort.tallies["people"].is_nearly_whole:
            reading = reading.asking(questions_about(cohort, leakage))
    draft = reading.draft
    report = list(_as_text(reading, cohort, notes)) if cohort and not as_json else []
    if as_json:
        show(json.dumps(_as_json(reading, draft, notes), indent=2))
    elif _is_saved_to_a_file() or (draft and (reading.problems or not sys.stdout.isatty())):
        # As comments, the report leaves `forecog check TABLE > map.toml` a map, even where none is needed.
        comments = [f"# {printable(line)}".rstrip() for line in report]
        show("\n\n".join(filter(None, ["\n".join(comments), draft])))
    elif report:
        show("\n".join(report))
    if reading.problems:
        tell(f"Error: {reading.complaint()}")
        return ExitCode.BAD_INPUT
    if tidy:
        publish(tidy, csv_bytes(reading.result().to_tidy()), overwrite=overwrite)
        tell(f"Wrote {tidy}")
    return ExitCode.DONE


def _is_saved_to_a_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:
        return False


def _as_json(reading: Reading, draft: str, notes: list[str]) -> dict[str, Any]:
    from forecog.cohort import summarise
    from forecog.tasks import task_support

    findings: dict[str, Any] = {"layout": None, "participants": 0, "visits": 0}
    if cohort := reading.cohort:
        findings = asdict(summarise(cohort)) | {"tasks": task_support(cohort), "notes": notes}
        findings["account"] = cohort.account.as_json()
    findings["absent"] = reading.absent()
    findings["columns"] = [asdict(column) for column in reading.columns]
    findings["problems"] = list(map(_problem_as_json, reading.problems))
    findings["oddities"] = list(map(_problem_as_json, reading.oddities))
    return findings | ({"draft_map": draft} if draft else {})


def _problem_as_json(problem: Problem) -> dict[str, Any]:
    fixes = [{"when": fix.when, "line": fix.line, "choices": fix.choices} for fix in problem.fixes]
    return {
        "file": problem.file,
        "column": problem.column,
        "rows": problem.rows,
        "message": str(problem),
        "fixes": fixes,
    }


def _as_text(reading: Reading, cohort: Cohort, notes: list[str]) -> Iterator[str]:
    from forecog.cohort import summarise
    from forecog.tasks import task_support

    summary = summarise(cohort)
    if not reading.is_settled:
        # Counts of people and outcomes would be wrong until the problems are put right.
        yield from _wrapped([f"Read so far: {', '.join(reading.renamed() or cohort.measures)}."])
        yield from _section("Columns ignored", _wrapped(reading.ignored(_NAMES_SHOWN)))
        return
    yield from _aligned(list(summary.facts().items()))
    if cohort.tallies["dementias"].read == 0 and cohort.visits["diagnosis"].isna().all():
        yield from ("", *_wrapped([_NO_OUTCOME]))
    yield from _section("Measures", _aligned(summary.table()) if summary.measures else ())
    yield from _section("Usual in this layout, but absent", _wrapped([", ".join(reading.absent())]))
    yield from _section("Columns read under another name", _wrapped([", ".join(reading.renamed())]))
    yield from _section("Columns ignored", _wrapped(reading.ignored(_NAMES_SHOWN)))
    yield from _section("Account", _wrapped(islice(cohort.account.lines(), _LINES_OF_ACCOUNT)))
    yield from _section("Tasks", _wrapped(f"{task}: {answer}" for task, answer in task_support(cohort).items()))
    yield from _section("Notes", _wrapped(notes))


def _section(title: str, lines: Iterable[str]) -> list[str]:
    indented = [f"  {line}" for line in lines]
    return ["", title, *indented] if indented else []


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows)


def _wrapped(paragraphs: Iterable[str]) -> Iterator[str]:
    for paragraph in paragraphs:
        yield from textwrap.wrap(
            paragraph, _WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
        )
