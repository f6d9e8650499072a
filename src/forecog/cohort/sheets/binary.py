"""Tables whose cells have types of their own: Parquet, workbooks, and the files of SPSS, Stata and SAS."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from forecog.cohort.sheets.sheet import (
    DURATION,
    HEADER_WITHIN,
    Cells,
    Facts,
    Sheet,
    check_size,
    code_text,
    find_header,
    from_frame,
    header_at,
    plain_cells,
)
from forecog.errors import InputError

MAX_WORKBOOK_BYTES = 512 * 2**20

_STATA_EPOCH = pd.Timestamp("1960-01-01")
# Stata counts each of these from the start of 1960, with so many to a year.
_STATA_PERIODS = {"w": ("week", 52), "m": ("month", 12), "q": ("quarter", 4), "h": ("half-year", 2)}
# Formats of dates that pyreadstat leaves as numbers. SAS counts days as Stata does, and SPSS counts seconds.
_SAS_DATE = re.compile(r"MONYY|MMYY|YYMM|YYMON|YYQ|WORDDAT|WEEKDAT|DDMMYY|MMDDYY|JULIAN|NLDATE|EURDFD[DE]")
_SPSS_DATE = re.compile(r"MOYR|QYR|WKYR")
_SPSS_DAYS_BEFORE_1960 = 137_775


def open_parquet(name: str, content: pa.NativeFile) -> list[Sheet]:
    """The table of a Parquet file."""
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(content)
    header = tuple(file.schema_arrow.names)
    size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))

    def load(wanted: Sequence[int]) -> Cells:
        check_size(name, rows=file.metadata.num_rows, columns=len(wanted), size=size)
        table = file.read([header[at] for at in wanted], use_threads=False)
        columns = {at: plain_cells(table[header[at]].to_pandas(types_mapper=pd.ArrowDtype)) for at in wanted}
        return Cells(columns, np.arange(len(table)) + 1)

    durations = {column.name: DURATION for column in file.schema_arrow if pa.types.is_duration(column.type)}
    return [Sheet(name, header, load, durations)]


def open_workbook(name: str, content: pa.NativeFile, known: Container[str]) -> list[Sheet]:
    """Every worksheet that is not empty. A cell with an error holds its text, such as `#REF!`, as it would in a CSV."""
    from python_calamine import CalamineWorkbook, CellError

    members = zipfile.ZipFile(content).infolist() if zipfile.is_zipfile(content) else []
    check_size(name, size=sum(member.file_size for member in members), max_size=MAX_WORKBOOK_BYTES)
    # The library cannot tell which cells an OpenDocument workbook merges.
    knows_merges = all(member.filename != "content.xml" for member in members)
    content.seek(0)
    book = CalamineWorkbook.from_filelike(content)

    sheets = []
    for title in book.sheet_names:
        page = book.get_sheet_by_name(title, load_merged_cells=knows_merges)
        rows: list[list[Any]] = [
            [cell.value if type(cell) is CellError else cell for cell in row]
            for row in page.to_python(skip_empty_area=False, preserve_errors=True)
        ]
        if not rows:
            continue
        # A cell that is merged down a column, as a person's ID often is, holds for each of its rows.
        for (top, left), (bottom, _) in page.merged_cell_ranges if knows_merges else ():
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        _, position = find_header([list(map(str, row)) for row in rows[:HEADER_WITHIN]], known)
        header = header_at([list(map(code_text, row)) for row in rows[: position + 1]], position)
        frame = pd.DataFrame(rows[position + 1 :], columns=header, dtype=object)
        sheets.append(replace(from_frame(name, frame.where(frame != ""), first_row=position + 2), part=title))
    return sheets


def open_statistical(name: str, content: pa.NativeFile, reader: str, encoding: str | None) -> list[Sheet]:
    """The table of an SPSS, Stata or SAS file, which pyreadstat's function of the name `reader` reads."""
    import pyreadstat

    declared_missing = {} if reader == "read_xport" else {"user_missing": True}
    try:
        frame, about = getattr(pyreadstat, reader)(content, encoding=encoding, **declared_missing)
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        if not re.search("encoding|codec|character set", str(error)):
            raise
        raise InputError(
            f"{name} holds text that is not {encoding or 'UTF-8'}. Name its encoding, as in --encoding cp1252."
        ) from error

    # Stata and SAS tell kinds of missing value by a letter, and show them as `.a`. In a column that has such letters,
    # pyreadstat 1.3.9 gives a stray number for a plain gap, so that column's numbers are read again without them.
    letters = {
        column: frame[column].where(frame[column].isin(each)) for column, each in about.missing_user_values.items()
    }
    if letters:
        content.seek(0)
        numbers, _ = getattr(pyreadstat, reader)(content, encoding=encoding, usecols=list(letters))
        frame[list(numbers)] = numbers

    formats = about.value_labels
    # SAS keeps its value labels in a catalogue beside the table.
    for catalogue in (Path(name).with_suffix(".sas7bcat"), Path(name).with_name("formats.sas7bcat")):
        if reader == "read_sas7bdat" and not formats and catalogue.is_file():
            formats = pyreadstat.read_sas7bcat(catalogue, encoding=encoding)[1].value_labels

    columns, facts = {}, {}
    for column, values in frame.items():
        levels = formats.get(about.variable_to_label.get(column), {})
        columns[column], facts[column] = _statistical_column(values, letters.get(column), levels, about)
    return [from_frame(name, pd.DataFrame(columns, copy=False), facts)]


def _statistical_column(
    values: pd.Series, letters: pd.Series | None, levels: Mapping[Any, str], about: Any
) -> tuple[pd.Series, Facts]:
    column = values.name
    conversion, is_number = "", values.dtype.kind in "if"
    display = about.original_variable_types.get(column) or ""
    if is_number and (period := re.match(r"%-?t?([dwmqhcC])", display)):
        values, conversion = _stata_dates(values, period[1].lower())
    elif is_number and _SAS_DATE.match(display):
        values, conversion = _stata_dates(values, "d")
    elif is_number and _SPSS_DATE.match(display):
        values, conversion = _stata_dates(values / 86_400 - _SPSS_DAYS_BEFORE_1960, "d")
    elif about.readstat_variable_types[column] == "float" and values.dtype.kind == "f":
        # Stata's usual single precision would otherwise give 5.0999999 for 5.1.
        values = values.astype("float32")

    lettered = {letter: f".{letter}" for letter in about.missing_user_values.get(column, ())}
    missing = set(lettered.values())
    for bounds in about.missing_ranges.get(column, ()):
        missing.update(map(code_text, _declared(values, bounds)))
    if letters is not None:
        values = values.astype("str").mask(letters.notna(), letters.map(lettered))

    return values, Facts(
        label=about.column_names_to_labels.get(column) or "",
        levels={lettered.get(code) or code_text(code): label for code, label in levels.items()},
        missing=frozenset(missing),
        conversion=conversion,
    )


def _declared(values: pd.Series, bounds: Any) -> list[Any]:
    """The values of an SPSS column that lie in one of its missing ranges."""
    if not isinstance(bounds, Mapping):
        return [bounds]
    present = values.dropna().drop_duplicates()
    return present[present.between(bounds["lo"], bounds["hi"])].tolist()


def _stata_dates(counts: pd.Series, period: str) -> tuple[pd.Series, str]:
    """Dates in the formats that pyreadstat leaves as counts since 1960, and the rule that placed them."""
    if period not in _STATA_PERIODS:
        return _STATA_EPOCH + pd.to_timedelta(counts, unit="D" if period == "d" else "ms"), ""
    word, per_year = _STATA_PERIODS[period]
    years, within = divmod(counts, per_year)
    new_year = pd.to_datetime({"year": years + _STATA_EPOCH.year, "month": 1, "day": 1}, errors="coerce")
    days = np.floor((within + 0.5) * 365 / per_year)
    return new_year + pd.to_timedelta(days, unit="D"), f"dates that give only the {word} are placed in its middle"
