"""A layout says, as data, what the columns of one kind of table mean."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal

import numpy as np

from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import Findings, count
from forecog.cohort.observations import CellType, Observations
from forecog.cohort.sheets import name_key
from forecog.cohort.vocabulary import Codes

FUTURE = "it is worked out from later visits"
IDENTIFIER = "it is an identifier"
IGNORED_BY_MAP = "the map says to ignore it"
UNREADABLE = "it is free text or an identifier"
BOOKKEEPING = "it is bookkeeping"

# By education-adjusted MoCA, from 0 to 30. Monsell et al. 2016, Results from the NACC Uniform Data Set
# Neuropsychological Battery Crosswalk Study, Table 3. doi:10.1097/WAD.0000000000000111
MMSE_BY_MOCA = (6, 9, 10, 11, 12, 12, 13, 14, 15, 15, *range(16, 28), 28, 28, 29, 29, 29, 30, 30, 30, 30)


class Field:
    """Where a measure or role is found, and how its cells are coded.

    Of several `columns`, the first that the table has is read; or with `total`, the sum of them all. Its own
    `missing` codes replace the layout's. A field whose name begins with an underscore serves only the layout's code.
    """

    def __init__(
        self,
        *columns: str,
        total: bool = False,
        scale: float = 1,
        missing: Collection[float | str] | None = None,
        codes: Codes | None = None,
        source: str = "",
        cells: CellType | None = None,
        measure: Measure | None = None,
    ) -> None:
        self.columns = columns
        self.keys = tuple(map(name_key, columns))
        self.scale = scale
        self.missing = None if missing is None else tuple(missing)
        self.total = total
        self.codes = codes or {}
        self.source = source
        self.cells = cells
        self.measure = measure


@cache
def known(name: str) -> tuple[str, ...]:
    """Every name of a measure of the catalogue."""
    measure = CATALOGUE[name]
    names = (name, *measure.aliases, *[measure.label] * (name_key(measure.label) != name_key(name)))
    endings = ("total", "score", "total score") if measure.score else ("volume", "vol") if measure.is_volume else ()
    return (*names, *(f"{each} {ending}" for each in names for ending in endings))


def convert_moca(visits: Observations, findings: Findings) -> None:
    """Fill gaps in MMSE from the same visit's MoCA, unless the table already says which scores are converted."""
    if "moca" in visits and "mmse_converted" not in visits:
        mmse = visits.numbers("mmse")
        converted = np.isnan(mmse) & ~np.isnan(visits["moca"])
        mmse = np.where(converted, np.interp(np.round(visits["moca"]), range(31), MMSE_BY_MOCA), mmse)
        visits.add(visits.measures.get("mmse", CATALOGUE["mmse"]), mmse)
        visits.add(CATALOGUE["mmse_converted"], np.where(np.isnan(mmse), np.nan, converted))
    if total := int(np.nansum(visits.numbers("mmse_converted"))):
        findings.notes.append(f"MMSE at {count(total, 'visit')} is converted from MoCA (Monsell et al. 2016).")


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    fields: Mapping[str, Field | Sequence[Field]]
    """Of several fields under one name, the first that the table has is read."""
    signature: Sequence[str] = ()
    """A table has this layout if it has one column from each of these `"A|B"`, and none from any `"!A|B"`."""
    file_names: str = ""
    """A table whose file's name has this pattern needs only the first of the signature."""
    unread: str = ""
    """Why the whole table is passed over."""
    ignored: Mapping[str, str] = field(default_factory=dict)
    """Why columns are not read, by a pattern that their keys match."""
    others: str = ""
    """Why any other column is not read. Without a reason, it becomes a predictor."""
    by_pattern: Callable[[str], Field | None] | None = None
    """How to read a column that is one of too many to list. The field has its measure."""
    unusual: Collection[str] = ()
    """Measures that are read if they are there, though the study's own tables lack them."""
    missing: tuple[float | str, ...] = ()
    """Codes for a gap in any column where they are not possible values."""
    has_outliers: bool = False
    """A study or a program makes the table, so a few implausible values are to be expected, and are left out."""
    holds_samples: bool = False
    """Rows are scans or fluid samples, which join the nearest visit."""
    clock: Literal["years", "date", "age"] = "years"
    """What times a visit, where a row has more than one of these."""
    is_general: bool = False
    """The table is the user's own and not a study's, so it may have any shape, and hints may find its roles."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """Choices to tell the reader of, by the measure or role that each is about."""
    derive: Callable[[Observations, Findings], Observations] | None = None
    """What a map cannot say, applied to each table."""
    combine: Callable[[Observations, Findings], Observations] | None = None
    """The same, applied to the rows of all the tables together."""
    complete: Callable[[Observations, Findings], None] | None = convert_moca
    """Scores to add from the others of their visit, once its rows are merged."""

    def matches(self, keys: Collection[str], file_name: str = "") -> bool:
        named = self.file_names and re.search(self.file_names, file_name, re.IGNORECASE)
        return all(
            any(name_key(name) in keys for name in names.split("|")) != names.startswith("!")
            for names in (self.signature[:1] if named else self.signature)
        )

    def why_ignored(self, column: str) -> str:
        key = name_key(column)
        return next((reason for pattern, reason in self.ignored.items() if re.fullmatch(pattern, key)), "")

    @cached_property
    def choices(self) -> Sequence[tuple[str, Field]]:
        nested = ((name, [each] if isinstance(each, Field) else each) for name, each in self.fields.items())
        return [(name, each) for name, several in nested for each in several]

    @cached_property
    def roles(self) -> Mapping[str, str]:
        """By key, the measure or role that a column of that name is read as."""
        return {key: name for name, each in reversed(self.choices) for key in each.keys}

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(self.roles)
