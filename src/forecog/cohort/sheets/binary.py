"""Tables whose cells have types of their own: Parquet, workbooks, and the files of SPSS, Stata, SAS and R."""

from __future__ import annotations

import warnings
import zipfile
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from forecog.cohort.findings import quoted
from forecog.cohort.sheets.cells import name_key
from forecog.cohort.sheets.sheet import (
    HEADER_WITHIN,
    Cells,
    Sheet,
    check_size,
    find_header,
    from_frame,
    header_score,
    plain_cells,
)
from forecog.errors import InputError

MAX_WORKBOOK_BYTES = 512 * 2**20


def open_parquet(name: str, content: pa.NativeFile) -> Sheet:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(content)
    header = tuple(file.schema_arrow.names)
    size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))

    def load(wanted: Sequence[int]) -> Cells:
        check_size(name, rows=file.metadata.num_rows, columns=len(wanted), size=size)
        table = file.read([header[at] for at in wanted], use_threads=False)
        columns = {at: plain_cells(table[header[at]].to_pandas(types_mapper=pd.ArrowDtype)) for at in wanted}
        return Cells(columns, np.arange(len(table)) + 1)

    return Sheet(name, header, load)


def open_workbook(name: str, content: pa.NativeFile, known: Container[str]) -> Sheet:
    """The worksheet that looks most like a cohort table. Others may hold notes, but not more of the cohort."""
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(content):
        size = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
        check_size(name, size=size, max_size=MAX_WORKBOOK_BYTES)
    content.seek(0)
    book = CalamineWorkbook.from_filelike(content)
    pages = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in book.sheet_names}
    heads = {title: [list(map(str, row)) for row in rows[:HEADER_WITHIN]] or [[]] for title, rows in pages.items()}
    found = {title: find_header(head, known) for title, head in heads.items()}
    headers = {title: heads[title][position] for title, (_, position) in found.items()}

    best = max(found, key=lambda title: found[title][0])
    lead = next((key for key in map(name_key, headers[best]) if key in known), "")
    tables = [title for title, each in headers.items() if lead in map(name_key, each) and header_score(each, known)[0]]
    _require_one(name, tables or [best], "worksheets")
    position = found[best][1]
    frame = pd.DataFrame(pages[best][position + 1 :], columns=headers[best], dtype=object)
    return from_frame(name, frame.where(frame != ""), first_row=position + 2)


def open_statistical(name: str, content: pa.NativeFile, reader: str) -> Sheet:
    """Values that the file declares missing are gaps. SAS keeps its labels in a catalogue beside the table."""
    import pyreadstat

    frame, about = getattr(pyreadstat, reader)(content)
    # Stata's usual single precision would otherwise give 5.0999999 for 5.1.
    frame = frame.astype({name: "float32" for name, kind in about.readstat_variable_types.items() if kind == "float"})
    formats = about.value_labels
    for catalogue in (Path(name).with_suffix(".sas7bcat"), Path(name).with_name("formats.sas7bcat")):
        if reader == "read_sas7bdat" and not formats and catalogue.is_file():
            formats = pyreadstat.read_sas7bcat(catalogue)[1].value_labels
    labels = {column: formats[each] for column, each in about.variable_to_label.items() if each in formats}
    return from_frame(name, frame, labels)


def open_r(name: str, content: pa.NativeFile) -> Sheet:
    import rdata

    labels = {}

    def dates(days: np.ndarray, attributes: Mapping[str, Any]) -> Any:
        return pd.to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D").array

    def moments(seconds: np.ndarray, attributes: Mapping[str, Any]) -> Any:
        zone = str(attributes.get("tzone", [""])[0]) or "UTC"
        return pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone).tz_localize(None).array

    def labelled(values: Any, attributes: Mapping[str, Any]) -> pd.Series:
        column, (low, high) = pd.Series(values), attributes.get("na_range", (None, None))
        declared = column.isin(attributes.get("na_values", ())) | (low is not None and column.between(low, high))
        codes: Any = attributes.get("labels")
        column = column.mask(declared)
        column.attrs = codes.to_series().to_dict() if hasattr(codes, "to_series") else {}
        return column

    def table(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
        for column, values in columns.items():
            if isinstance(values, pd.Series):
                labels[str(column)] = {code: str(label) for label, code in values.attrs.items()}
        return pd.DataFrame({str(column): pd.Series(values) for column, values in columns.items()})

    classes: Any = {"Date": dates, "POSIXct": moments, "haven_labelled": labelled, "data.frame": table}
    with warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(content.read())
        held = rdata.conversion.convert(parsed, constructor_dict={**rdata.conversion.DEFAULT_CLASS_MAP, **classes})
    objects = held if isinstance(held, dict) else {name: held}
    frames = {title: each for title, each in objects.items() if isinstance(each, pd.DataFrame)}
    _require_one(name, list(frames), "data frames")
    return from_frame(name, frames.popitem()[1], labels)


def _require_one(name: str, tables: list[str], kind: str) -> None:
    if len(tables) != 1:
        raise InputError(f"{name} has {len(tables)} {kind} of rows ({quoted(tables)}). Save each table as a file.")
