"""Which sheets the user's paths stand for, and the layout of each."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forecog.cohort.findings import Findings, Problem, printable
from forecog.cohort.layouts import Layout
from forecog.cohort.layouts.adni.forms import ADNI_FORMS
from forecog.cohort.layouts.adni.merged import ADNIMERGE, TADPOLE
from forecog.cohort.sheets import (
    Sheet,
    Source,
    Sources,
    as_sources,
    name_key,
    open_bids,
    open_sheets,
    with_redcap_dictionary,
)
from forecog.errors import InputError

MAX_TABLES_IN_A_FOLDER = 1000
_SMALLEST_TABLE = 8
_SUFFIXES = {".csv", ".tsv", ".gz", ".parquet", ".ods", ".sav", ".zsav", ".dta", ".sas7bdat", ".xpt", ".rds"}
# In a download, these may as well be notes to the reader, so one that does not open stops nothing.
_MAYBE_NOTES = {".txt", ".xlsx", ".xls", ".rda", ".rdata"}
_NO_TABLE = "it is no table that forecog reads"


@dataclass(frozen=True)
class Table:
    """A sheet, with its layout if that is known."""

    sheet: Sheet
    layout: Layout | None


@dataclass(frozen=True)
class Gatherer:
    """Opens files, workbooks, BIDS datasets and studies' folders."""

    recognise: Callable[[Sequence[str], str], Layout | None]
    """Tells a table's layout from its header and its file's name."""
    known: Container[str]
    """The keys of the names by which a header is told from a title."""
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
        return _described(tables)

    def _tables_of(self, source: Source) -> list[Table]:
        if isinstance(source, Path) and source.name == "participants.tsv" and source.is_file():
            return list(map(self._table, open_bids(source.parent, self.known, self.encoding)))
        if isinstance(source, Path) and source.is_dir():
            index = [source / name for name in ("features.csv", "participants.tsv") if (source / name).is_file()]
            return self._tables_of(index[0]) if index else self._folder(source)

        tables = self._open(source)
        # Beside a study's or a program's own table, the other worksheets are notes.
        if any(table.layout and not table.layout.is_general for table in tables):
            for table in (table for table in tables if not table.layout):
                self.findings.notices.append(printable(f"{table.sheet.name} is passed over: {_NO_TABLE}."))
            return [table for table in tables if table.layout]
        return tables

    def _open(self, source: Source) -> list[Table]:
        return list(map(self._table, open_sheets(source, self.known, self.encoding)))

    def _table(self, sheet: Sheet) -> Table:
        return Table(sheet, self.recognise(sheet.header, Path(sheet.name).name))

    def _folder(self, folder: Path) -> list[Table]:
        """A download holds dictionaries, notes and other tables too, which are passed over and named."""
        paths = sorted(path for path in folder.rglob("[!.~]*") if _is_table(path))
        if len(paths) > MAX_TABLES_IN_A_FOLDER:
            raise InputError(f"{folder} holds more than {MAX_TABLES_IN_A_FOLDER:,} tables. Name those that you need.")
        opened = {path: self._open_in_folder(path) for path in paths}
        tables = _one_source_of_adni_visits(_described([table for each in opened.values() for table in each]))

        used, passed = [], {_NO_TABLE: [path.name for path in paths if not opened[path]]}
        for table in tables:
            if reason := table.layout.unread if table.layout else _NO_TABLE:
                passed.setdefault(reason, []).append(Path(table.sheet.name).name)
            else:
                used.append(table)
        if not used:
            raise InputError(f"{folder} holds no table that forecog recognises. Give `forecog check` one of its files.")
        for reason, names in passed.items():
            if names:
                self.findings.notices.append(printable(f"{folder}: passed over {', '.join(names)}: {reason}."))
        return used

    def _open_in_folder(self, path: Path) -> list[Table]:
        try:
            return self._open(path) if path.stat().st_size >= _SMALLEST_TABLE else []
        except InputError as error:
            if path.suffix.lower() in _MAYBE_NOTES:
                self.findings.notices.append(printable(str(error)))
            else:
                self.findings.problems.append(Problem.fatal(str(error)))
            return []


def _described(tables: list[Table]) -> list[Table]:
    """The tables less any REDCap dictionary, with the facts that it states."""
    layouts = {table.sheet.load: table.layout for table in tables}
    return [Table(sheet, layouts[sheet.load]) for sheet in with_redcap_dictionary([each.sheet for each in tables])]


def _one_source_of_adni_visits(tables: list[Table]) -> list[Table]:
    """A whole download has ADNIMERGE beside the tables that it was made from, which are newer if they are complete."""
    merged = [table for table in tables if table.layout and table.layout.name in (ADNIMERGE.name, TADPOLE.name)]
    forms = [table for table in tables if table.layout and table.layout.combine is ADNI_FORMS.combine]
    keys = {name_key(column) for table in forms for column in table.sheet.header}
    if not merged or not forms:
        return tables
    complete = keys & {"diagnosis", "dxchange", "dxcurren"} and "mmscore" in keys
    spare, kept = (merged, "ADNI's separate tables give") if complete else (forms, "ADNIMERGE gives")
    passed = Layout("", {}, unread=f"{kept} the visits")
    return [replace(table, layout=passed) if any(table is each for each in spare) else table for table in tables]


def _is_table(path: Path) -> bool:
    is_image_or_archive = path.name.lower().endswith((".nii.gz", ".tar.gz"))
    return path.suffix.lower() in _SUFFIXES | _MAYBE_NOTES and not is_image_or_archive and path.is_file()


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
