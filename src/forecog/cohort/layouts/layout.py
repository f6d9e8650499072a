"""A layout says, as data, what the columns of one kind of table mean."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import Findings
from forecog.cohort.records import Records
from forecog.cohort.sheets import name_key
from forecog.cohort.vocabulary import Codes

CellType = Literal["number", "text", "date", "birth date"]

# What a column can be other than a measure. Times that are numbers are in years.
ROLES: Mapping[str, CellType] = {
    "participant": "text",
    "visit": "text",
    "years": "number",
    "origin": "number",
    "date": "date",
    "diagnosis": "text",
    "mci_stage": "text",
    "cause": "text",
    "baseline_age": "number",
    "birth_date": "birth date",
    "event": "number",
    "onset_years": "number",
    "onset_age": "number",
    "onset_date": "date",
    "died": "number",
    "death_years": "number",
    "death_age": "number",
    "death_date": "date",
    "synthetic": "text",
    "sources": "text",
}

FUTURE = "it is worked out from later visits"
IDENTIFIER = "it is an identifier"
BOOKKEEPING = "it is bookkeeping"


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


def known(name: str) -> tuple[str, ...]:
    """Every name of a measure of the catalogue."""
    return (name, *CATALOGUE[name].aliases)


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    fields: Mapping[str, Field | Sequence[Field]]
    """Of several fields under one name, the first that the table has is read."""
    signature: Sequence[str] = ()
    """A table has this layout if it has one column from each of these `"A|B"`."""
    ignored: Mapping[str, str] = field(default_factory=dict)
    """Why columns are not read, by a pattern that their keys match."""
    others: str = ""
    """Why any other column is not read. Without a reason, it becomes a predictor."""
    unusual: Collection[str] = ()
    """Measures that are read if they are there, though the study's own tables lack them."""
    missing: tuple[float | str, ...] = ()
    """Codes for a gap in any column where they are not possible values."""
    queries_missing_codes: bool = False
    """Where such a code is a possible value, ask which it is instead of keeping it."""
    has_outliers: bool = False
    """A study or a program makes the table, so a few implausible values are to be expected, and are left out."""
    holds_samples: bool = False
    """Rows are scans or fluid samples, which join the nearest visit."""
    clock: Literal["years", "date", "age"] = "years"
    """What times a visit, where a row has more than one of these."""
    converts_moca: bool = True
    notes: Mapping[str, str] = field(default_factory=dict)
    """Choices to tell the reader of, by the measure or role that each is about."""
    derive: Callable[[Records, Findings], Records] | None = None
    """What a map cannot say, applied to each table."""
    combine: Callable[[Records, Findings], Records] | None = None
    """The same, applied to the rows of all the tables together."""

    def matches(self, keys: Collection[str]) -> bool:
        return all(any(name_key(name) in keys for name in names.split("|")) for names in self.signature)

    @cached_property
    def choices(self) -> Sequence[tuple[str, Field]]:
        nested = ((name, [each] if isinstance(each, Field) else each) for name, each in self.fields.items())
        return [(name, each) for name, several in nested for each in several]

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(key for _, each in self.choices for key in each.keys)
