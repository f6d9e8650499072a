"""Which sheets the user's paths stand for, and the layout of each."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from forecog.cohort.findings import Findings, Problem, printable
from forecog.cohort.layouts import Layout
from forecog.cohort.layouts.adni_tables import ADNI_FORMS
from forecog.cohort.layouts.adnimerge import ADNIMERGE, TADPOLE
from forecog.cohort.sheets import Sheet, Source, Sources, as_sources, name_key, open_sheet
from forecog.cohort.sheets.sheet import check_size
from forecog.errors import InputError

MAX_TABLES_IN_A_FOLDER = 1000
_SMALLEST_TABLE = 8
_REDCAP_DICTIONARY = ("variablefieldname", "choicescalculationsorsliderlabels")
_CHOICE = re.compile(r"(?:^|\|)\s*([\w.-]+)\s*,\s*([^|]*[^|\s])")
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
        return _with_redcap_dictionary(tables)

    def _tables_of(self, source: Source) -> list[Table]:
        if not isinstance(source, Path):
            return [self._open(source)]
        if source.name == "participants.tsv" and source.is_file():
            return self._bids(source.parent)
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

    def _bids(self, root: Path) -> list[Table]:
        """The participants, their sessions and their phenotypes, with the codes that each one's JSON file explains."""
        paths = [root / "participants.tsv", *sorted(root.glob("phenotype/*.tsv"))]
        people, *phenotypes = (_with_levels(self._open(path), path.with_suffix(".json")) for path in paths)
        sessions = [_with_levels(table, root / "sessions.json") for table in self._sessions(root)]
        return [people, *sessions, *phenotypes]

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


def _with_levels(table: Table, sidecar: Path) -> Table:
    if not sidecar.is_file():
        return table
    try:
        columns = json.loads(sidecar.read_bytes())
        levels = {name: each["Levels"] for name, each in columns.items() if isinstance(each, dict) and "Levels" in each}
        labels = {name: {code: _described(level) for code, level in each.items()} for name, each in levels.items()}
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"{sidecar} does not describe columns as BIDS asks: {error}. Correct or remove it.") from None
    return replace(table, sheet=replace(table.sheet, labels=labels))


def _described(level: object) -> str:
    return str(level.get("Description", "") if isinstance(level, dict) else level)


def _with_redcap_dictionary(tables: list[Table]) -> list[Table]:
    """REDCap's data dictionary, given beside a raw export, explains its codes: `1, Female | 2, Male`."""
    for dictionary in tables:
        keys = list(map(name_key, dictionary.sheet.header))
        if set(_REDCAP_DICTIONARY) <= set(keys):
            wanted = [keys.index(key) for key in _REDCAP_DICTIONARY]
            names, choices = (dictionary.sheet.load(wanted).columns[at].to_pylist() for at in wanted)
            labels = {name: dict(_CHOICE.findall(each or "")) for name, each in zip(names, choices, strict=True)}
            others = (table for table in tables if table is not dictionary)
            return [replace(table, sheet=replace(table.sheet, labels=labels)) for table in others]
    return tables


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
