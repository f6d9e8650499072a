"""Which sheets the user's paths stand for, and the layout of each."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forecog.cohort.findings import Findings, Problem, printable
from forecog.cohort.layouts import Layout
from forecog.cohort.layouts.adni_tables import ADNI_FORMS
from forecog.cohort.layouts.adnimerge import ADNIMERGE, TADPOLE
from forecog.cohort.sheets import (
    Sheet,
    Source,
    Sources,
    as_sources,
    name_key,
    open_bids,
    open_sheet,
    with_redcap_dictionary,
)
from forecog.errors import InputError

MAX_TABLES_IN_A_FOLDER = 1000
_SMALLEST_TABLE = 8
_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet", ".xls", ".ods"}
_SUFFIXES |= {".sav", ".zsav", ".dta", ".sas7bdat", ".xpt", ".rda", ".rdata", ".rds"}


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    layout: Layout | None


@dataclass(frozen=True)
class Gatherer:
    recognise: Callable[[Sequence[str], str], Layout | None]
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
        layouts = {table.sheet.load: table.layout for table in tables}
        described = with_redcap_dictionary([table.sheet for table in tables])
        return [Table(sheet, layouts[sheet.load]) for sheet in described]

    def _tables_of(self, source: Source) -> list[Table]:
        if not isinstance(source, Path):
            return [self._open(source)]
        if source.name == "participants.tsv" and source.is_file():
            return list(map(self._table, open_bids(source.parent, self.known, self.encoding)))
        if not source.is_dir():
            return [self._open(source)]
        for name in ("features.csv", "participants.tsv"):
            if (source / name).is_file():
                return self._tables_of(source / name)
        return self._folder(source)

    def _open(self, source: Source) -> Table:
        return self._table(open_sheet(source, self.known, self.encoding))

    def _table(self, sheet: Sheet) -> Table:
        return Table(sheet, self.recognise(sheet.header, Path(sheet.name).name))

    def _folder(self, folder: Path) -> list[Table]:
        """A download holds dictionaries and other tables too, which are passed over and named."""
        paths = sorted(path for path in folder.rglob("[!.~]*") if _is_table(path))
        if len(paths) > MAX_TABLES_IN_A_FOLDER:
            raise InputError(f"{folder} holds more than {MAX_TABLES_IN_A_FOLDER:,} tables. Name those that you need.")
        # A note to the reader, or an empty export, must not keep the rest from being read.
        notes = [path for path in paths if path.stat().st_size < _SMALLEST_TABLE or not self._opens(path)]
        tables = _one_source_of_adni_visits(self.tables(path for path in paths if path not in notes))
        used = [table for table in tables if table.layout and not table.layout.unread]
        if not used:
            raise InputError(f"{folder} holds no table that forecog recognises. Give `forecog check` one of its files.")

        passed = {"it is no table that forecog reads": [path.name for path in notes]}
        for table in (table for table in tables if not table.layout or table.layout.unread):
            reason = table.layout.unread if table.layout else next(iter(passed))
            passed.setdefault(reason, []).append(Path(table.sheet.name).name)
        for reason, names in ((reason, names) for reason, names in passed.items() if names):
            self.findings.notices.append(printable(f"{folder}: passed over {', '.join(names)}: {reason}."))
        return used

    def _opens(self, path: Path) -> bool:
        """A file that is surely meant as a table counts as opening, so that its damage is reported."""
        try:
            return path.suffix.lower() not in (".txt", ".xlsx", ".xls", ".rda", ".rdata") or bool(self._open(path))
        except InputError as error:
            self.findings.notices.append(printable(str(error)))
            return False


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
    return (
        path.suffix.lower() in _SUFFIXES and not path.name.lower().endswith((".nii.gz", ".tar.gz")) and path.is_file()
    )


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
