"""Dates that a program has exported as counts, such as SAS's days since 1960."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecog.cohort.findings import printable, quoted
from forecog.cohort.maps.table_map import TableMap
from forecog.cohort.sheets import counted_days
from forecog.cohort.table import Column
from forecog.errors import InputError


def as_dates(column: Column, table_map: TableMap) -> Column:
    """A column whose unit is like "days since 1960-01-01", with dates for its counts. Missing codes and words stay."""
    stated = table_map.about(column.keys, next(iter(table_map.roles_of(column.keys)), ""))
    unit = stated.unit or column.facts.unit
    if " since " not in unit:
        return column
    days = counted_days(column.as_written, unit)
    if days is None and stated.unit:
        fault = f"The map's unit of {quoted([column.name])} cannot be {quoted([unit])}"
        raise InputError(f'{fault}. Write days, seconds or milliseconds since a date, as in "days since 1960-01-01".')
    if days is None:
        return column
    missing = table_map.missing if stated.missing is None else stated.missing
    codes = [code for code in missing if not isinstance(code, str)]
    is_date = column.filled & ~np.isnan(days) & ~np.isin(column.as_written, codes)
    dates = pa.array(np.nan_to_num(days).astype("datetime64[D]")).cast(pa.string())
    cells = pc.if_else(is_date, dates, column.cells.cast(pa.string()))
    return replace(column, cells=cells, facts=replace(column.facts, unit="", conversion=printable(f"{unit} as a date")))
