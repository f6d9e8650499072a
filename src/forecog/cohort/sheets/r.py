"""The data frames of an R file. Nothing else in a workspace is converted, and no code in it is run."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from forecog.cohort.sheets.sheet import Facts, Sheet, code_text, from_frame
from forecog.errors import InputError

if TYPE_CHECKING:
    from rdata.parser import RObject

_VECTORS = ("LGL", "INT", "REAL", "STR")
_INTEGER64_NA = np.iinfo(np.int64).min


@dataclass(frozen=True)
class _Object:
    """One R object, as the parser found it."""

    parsed: RObject
    encoding: str

    @property
    def type(self) -> str:
        return self.parsed.info.type.name

    @property
    def values(self) -> Any:
        """The elements of a vector without its attributes, or the text of a symbol."""
        import rdata

        bare = replace(self.parsed, attributes=None)
        return rdata.conversion.convert(bare, default_encoding=self.encoding)

    @property
    def attributes(self) -> dict[str, _Object]:
        return dict(self._at(self.parsed.attributes).members()) if self.parsed.attributes else {}

    def attribute(self, name: str) -> list[Any]:
        """The elements of an attribute, or none if it is absent or no vector."""
        found = self.attributes.get(name)
        return found.values.tolist() if found and found.type in _VECTORS else []

    def members(self) -> Iterator[tuple[str, _Object]]:
        """The names and members of a list, or of the chain of pairs that holds a workspace or attributes."""
        if self.type == "VEC":
            names = self.attribute("names") or range(1, len(self.parsed.value) + 1)
            yield from zip(map(str, names), map(self._at, self.parsed.value), strict=True)
        link = self
        while link.type == "LIST":
            member, rest = link.parsed.value
            yield self._at(link.parsed.tag).values, self._at(member)
            link = self._at(rest)

    def _at(self, parsed: Any) -> _Object:
        return _Object(parsed.referenced_object or parsed, self.encoding)


def open_r(name: str, content: pa.NativeFile, encoding: str | None) -> list[Sheet]:
    """The data frame of an .rds file, or those of a workspace or of a list."""
    import rdata

    with warnings.catch_warnings(action="ignore"):
        try:
            parsed = rdata.parser.parse_data(content.read())
        except (NotImplementedError, ValueError) as error:
            raise InputError(
                f"{name} is cut short, or holds an R object that cannot be read, such as a fitted glm or a column of "
                "raw bytes. Save the table alone, with saveRDS() or write.csv()."
            ) from error
        whole = _Object(parsed.object, encoding or parsed.extra.encoding or "utf-8")
        objects = {"": whole} if _is_table(whole) else dict(whole.members())
        sheets = [replace(_sheet(name, each), part=title) for title, each in objects.items() if _is_table(each)]
    if not sheets:
        raise InputError(f"{name} holds no data frame. Save the table with saveRDS(as.data.frame(x), file).")
    return sheets


def _is_table(held: _Object) -> bool:
    return "data.frame" in held.attribute("class")


def _sheet(name: str, table: _Object) -> Sheet:
    columns = [column for title, member in table.members() for column in _columns(title, member)]
    frame = pd.DataFrame({at: values for at, (_, values, _) in enumerate(columns)})
    facts = {title: facts for title, _, facts in columns}
    return from_frame(name, frame.set_axis([title for title, _, _ in columns], axis=1), facts)


def _columns(title: str, column: _Object) -> Iterator[tuple[str, pd.Series, Facts]]:
    """A vector is one column. A matrix or a data frame within a table gives several, named as R prints them."""
    if _is_table(column):
        for inner, member in column.members():
            yield from _columns(f"{title}.{inner}", member)
    elif "POSIXlt" in column.attribute("class"):
        parts = {name: _series(member) for name, member in column.members() if name in ("year", "mon", "mday")}
        calendar = {"year": parts["year"] + 1900, "month": parts["mon"] + 1, "day": parts["mday"]}
        yield title, pd.to_datetime(pd.DataFrame(calendar, dtype=float)), Facts()
    elif column.type not in _VECTORS:
        yield title, pd.Series(), Facts(unreadable="its cells are R objects, not numbers or text")
    elif (shape := column.attribute("dim"))[1:] in ([], [1]):
        yield title, *_vector(column)
    else:
        dimnames = column.attributes.get("dimnames")
        names = [each for _, each in dimnames.members()][-1] if dimnames and len(shape) == 2 else None
        values, height, facts = _series(column), shape[0], Facts(outcome="Surv" in column.attribute("class"))
        for at, heading in enumerate(
            names.values if names and names.type == "STR" else range(1, np.prod(shape[1:]) + 1)
        ):
            yield f"{title}.{heading}", values[at * height : (at + 1) * height].reset_index(drop=True), facts


def _series(vector: _Object) -> pd.Series:
    values = vector.values
    if vector.type in ("STR", "REAL"):
        return pd.Series(values)
    return pd.Series(np.ma.getdata(values), dtype="Int64").mask(np.ma.getmaskarray(values))


def _vector(column: _Object) -> tuple[pd.Series, Facts]:
    """The cells as the column's class defines them, with the labels and missing codes of haven and Hmisc."""
    values, classes = _series(column), column.attribute("class")
    if "factor" in classes:
        values = values.map(dict(enumerate(column.attribute("levels"), 1)))
    elif "Date" in classes:
        values = pd.to_datetime(values.astype(float).replace([np.inf, -np.inf], np.nan), unit="D")
    elif "POSIXct" in classes:
        zone = "".join(column.attribute("tzone")[:1]) or "UTC"
        values = pd.to_datetime(values.astype(float), unit="s", utc=True).dt.tz_convert(zone).dt.tz_localize(None)
    elif "integer64" in classes:
        # The package bit64 keeps each integer in the bits of a double.
        integers = column.values.astype(np.float64).view(np.int64)
        values = pd.Series(integers, dtype="Int64").mask(integers == _INTEGER64_NA)

    missing = column.attribute("na_values")
    if bounds := column.attribute("na_range"):
        missing += values[values.between(*bounds)].unique().tolist()
    codes = column.attributes.get("labels")
    levels = zip(column.attribute("labels"), codes.attribute("names"), strict=False) if codes else ()
    return values, Facts(
        label="".join(map(str, column.attribute("label")[:1])),
        levels={code_text(code): label for code, label in levels},
        missing=frozenset(map(code_text, missing)),
        unit="".join(map(str, column.attribute("units")[:1])),
    )
