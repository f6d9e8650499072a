"""Which sheets the user's paths stand for, and the layout of each."""

from __future__ import annotations

import csv
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from forecog.cohort.findings import Findings, Problem, count, some
from forecog.cohort.layouts import Layout
from forecog.cohort.sheets import Sheet, Source, Sources, as_sources, open_sheet
from forecog.cohort.sheets.sheet import check_size
from forecog.errors import InputError

MAX_TABLES_IN_A_FOLDER = 1000
_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet"}


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    layout: Layout | None


@dataclass(frozen=True)
class Gatherer:
    recognise: Callable[[Sequence[str]], Layout | None]
    known: Container[str]
    encoding: str | None
    findings: Findings

    def tables(self, sources: Sources) -> list[Table]:
        """Every table, with a problem in place of each source that cannot be opened."""
        tables: list[Table] = []
        for source in as_sources(sources):
            try:
                tables += self._tables_of(source)
            except InputError as error:
                self.findings.problems.append(Problem.fatal(str(error)))
        return tables

    def _tables_of(self, source: Source) -> list[Table]:
        if not isinstance(source, Path):
            return [self._open(source)]
        if source.name == "participants.tsv" and source.is_file():
            return [self._open(source), *self._sessions(source.parent)]
        if not source.is_dir():
            return [self._open(source)]
        for name in ("features.csv", "participants.tsv"):
            if (source / name).is_file():
                return self._tables_of(source / name)
        return self._folder(source)

    def _open(self, source: Source) -> Table:
        return self._table(open_sheet(source, self.known, self.encoding))

    def _table(self, sheet: Sheet) -> Table:
        return Table(sheet, self.recognise(sheet.header))

    def _folder(self, folder: Path) -> list[Table]:
        """A download holds dictionaries and other tables too, which are passed over and named."""
        paths = sorted(path for path in folder.rglob("[!.~]*") if _is_table(path))
        if len(paths) > MAX_TABLES_IN_A_FOLDER:
            raise InputError(f"{folder} holds more than {MAX_TABLES_IN_A_FOLDER:,} tables. Name those that you need.")
        tables = self.tables(paths)
        if not any(table.layout for table in tables):
            raise InputError(f"{folder} holds no table that forecog recognises. Give `forecog check` one of its files.")
        if passed := [Path(table.sheet.name).name for table in tables if not table.layout]:
            self.findings.notices.append(f"{folder}: {count(len(passed), 'file')} not used: {some(passed)}.")
        return [table for table in tables if table.layout]

    def _sessions(self, root: Path) -> list[Table]:
        """A BIDS dataset has a file of sessions for each person, which are read as one sheet."""
        if (root / "sessions.tsv").is_file():
            return [self._open(root / "sessions.tsv")]
        name = str(root / "sub-*" / "sub-*_sessions.tsv")
        rows, places = [], []
        for path in sorted(root.glob("sub-*/sub-*_sessions.tsv")):
            for number, row in _session_rows(path, self.encoding):
                rows.append({**row, "participant_id": path.parent.name})
                places.append((str(path), number))
                check_size(name, rows=len(rows), columns=len(row))
        sheet = open_sheet(pd.DataFrame(rows, dtype="str"), self.known)
        return [self._table(replace(sheet, name=name, places=places))] if rows else []


def _is_table(path: Path) -> bool:
    return (
        path.suffix.lower() in _SUFFIXES and not path.name.lower().endswith((".nii.gz", ".tar.gz")) and path.is_file()
    )


def _session_rows(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        with path.open(encoding=encoding or "utf-8-sig", newline="") as stream:
            reader = csv.DictReader(stream, delimiter="\t")
            for row in reader:
                if None in row or None in row.values() or "session_id" not in row:
                    raise csv.Error(f"row {reader.line_num} does not match a header that has session_id")
                yield reader.line_num, row
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {error}. BIDS asks for UTF-8 text with tabs between cells.") from None


def relocate(problems: list[Problem], sheet: Sheet) -> list[Problem]:
    """Problems in a sheet that was gathered from many files, restated by file."""
    restated = []
    for problem in problems:
        rows: dict[str, list[int]] = {}
        for row in problem.rows if sheet.places and problem.file == sheet.name else ():
            file, number = sheet.places[row - 1]
            rows.setdefault(file, []).append(number)
        restated += [replace(problem, file=file, rows=tuple(numbers)) for file, numbers in rows.items()] or [problem]
    return restated
