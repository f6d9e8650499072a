"""A table in memory, on its way to one row for each occasion: its columns, and what their names and cells look like."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecog.cohort.account import Origin
from forecog.cohort.arrays import only
from forecog.cohort.layouts.features import RADIOMICS
from forecog.cohort.sheets import DecimalMark, Facts, Sheet, decimal_mark, distinct, name_key, to_days, to_numbers
from forecog.cohort.vocabulary import is_no_answer
from forecog.workers import by_columns

_SIGNS = str.maketrans({"%": " percent", "#": " count", "+": " plus", "<": " under ", ">": " over "})
_LEADING_NUMBER = re.compile(r"(-?\d+(?:[.,]\d+)?)(?:\s*[-=:(,.]?\s*[^\W\d][^\d]*)?")
_SAMPLE = 50
_EIGHT_DIGITS = (19_000_000, 21_000_000)
_SHORT_LABEL = 6


@lru_cache(maxsize=8192)
def measure_name(column: str) -> str:
    """`School certificate` is `school_certificate`. Radiomics keep their names."""
    text = unicodedata.normalize("NFKC", column).strip()
    return text if RADIOMICS.fullmatch(text) else re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def spelt_out(column: str) -> str:
    """A name with words for the signs that `measure_name` would drop."""
    return column.translate(_SIGNS)


def number_in(label: str) -> float | None:
    """The number that a value label such as "0.5" or "0.5 (questionable)" stands for."""
    match = _LEADING_NUMBER.fullmatch(label.strip())
    return float(match[1].replace(",", ".")) if match else None


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: pa.Array
    facts: Facts
    """What the file itself says of the column."""
    origins: tuple[Origin, ...]
    """Where each equal part of the cells was in the file. A wide table's visits are such parts."""
    mark: DecimalMark = ""
    blanked: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By rule, the cells that were emptied because they are no observations, such as a row of totals."""

    @cached_property
    def key(self) -> str:
        return name_key(self.name)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The names by which a map may speak of it."""
        return tuple(dict.fromkeys([self.key, *(name_key(each.column) for each in self.origins if each.column)]))

    @cached_property
    def titles(self) -> tuple[str, ...]:
        """Its name and any short label, each in lower case with underscores between the words and numbers."""
        titles = [self.name, *[self.facts.label] * (0 < len(self.facts.label.split()) <= _SHORT_LABEL)]
        spaced = (re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)", " ", title) for title in titles)
        plain = (re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", title)) for title in spaced)
        return tuple(re.sub(r"[\W_]+", "_", title.casefold()).strip("_")[:60] for title in plain)

    def mentions(self, pattern: str) -> bool:
        """Whether a title holds `pattern`, in which `<` and `>` mark where a word begins and ends."""
        return any(map(_in_words(pattern).search, self.titles))

    def is_called(self, pattern: str, beside: str) -> bool:
        """Whether a title is `pattern` and, before or after it, nothing but the words `beside`."""
        whole = _made_of(pattern, beside)
        return any(whole.fullmatch(title.replace("_", "")) for title in self.titles)

    @cached_property
    def distinct(self) -> tuple[list[str], np.ndarray]:
        """Each distinct text, and every cell's place among them."""
        return distinct(self.cells)

    @cached_property
    def meanings(self) -> list[str]:
        """For each distinct text, the file's label for it or else itself; or nothing, if it stands for a gap."""
        levels, declared = self.facts.levels, self.facts.missing
        labels = ("" if text in declared else levels.get(text) or text for text in self.distinct[0])
        return ["" if label[:1].isalpha() and is_no_answer(label) else label for label in labels]

    @cached_property
    def labels(self) -> list[str]:
        """The distinct answers."""
        return list(dict.fromkeys(filter(None, self.meanings)))

    @cached_property
    def as_written(self) -> np.ndarray:
        """NaN for a blank, and infinity for any cell but a plain number. `numbers` and `values` may share it."""
        numbers = to_numbers(self.cells, self.mark)
        numbers.setflags(write=False)
        return numbers

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN for a gap, and infinity for a cell that is no number."""
        has_words = np.isinf(self.as_written).any()
        numbers = to_numbers(self.cells, self.mark, limits=True) if has_words else self.as_written
        return only(self.filled, numbers) if has_words or self.facts.levels or self.facts.missing else numbers

    @cached_property
    def filled(self) -> np.ndarray:
        return np.fromiter(map(bool, self.meanings), bool, len(self.meanings))[self.distinct[1]]

    @cached_property
    def is_numeric(self) -> bool:
        """Most of its cells are numbers, and they are not all codes for words."""
        levels = self.facts.levels
        if not levels and pa.types.is_float64(self.cells.type):
            return True
        if levels and self.labels and not any(number_in(label) is not None for label in self.labels):
            return False
        return self._is_mostly_numbers

    @cached_property
    def _is_mostly_numbers(self) -> bool:
        return bool(np.count_nonzero(np.isfinite(self.numbers)) >= np.count_nonzero(np.isinf(self.numbers)))

    @cached_property
    def is_date(self) -> bool:
        if self._is_mostly_numbers:
            # Spreadsheets count days, and some programs write 20240331.
            highest = np.fmax.reduce(self.numbers, initial=0)
            if not _EIGHT_DIGITS[0] < highest < _EIGHT_DIGITS[1]:
                return bool(highest > 9000) and self.mentions(r"date|datum|dt>|<do[bd]>")
        sample = self.cells.drop_null()[: 20 * _SAMPLE].unique()[:_SAMPLE]
        days, ambiguous = to_days(sample, rough=True)
        return bool(2 * (np.isfinite(days) | ambiguous).sum() > (~np.isnan(days) | ambiguous).sum())

    @cached_property
    def values(self) -> np.ndarray:
        """Numbers that are equal where the cells are, and in order for numbers and dates. NaN for a gap."""
        if self.is_date:
            days, ambiguous = to_days(self.cells, rough=True, birth=self.mentions("birth|dob|born|geb"))
            values = to_days(self.cells, "day-first", rough=True)[0] if ambiguous.any() else days
        elif self.is_numeric:
            values = self.numbers
        else:
            values = np.where(self.filled, self.distinct[1], np.nan)
        return only(np.isfinite(values), values) if np.isinf(values).any() else values

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        """The cells whose answer passes a test."""
        return np.array([bool(label and test(label)) for label in self.meanings], bool)[self.distinct[1]]

    def without(self, chosen: np.ndarray, rule: str) -> Column:
        """The same column with the `chosen` cells emptied by `rule`."""
        emptied = chosen & ~np.isnan(to_numbers(self.cells))
        if not emptied.any():
            return self
        blanked = {**self.blanked, rule: emptied | self.blanked.get(rule, False)}
        return replace(self, cells=pc.if_else(emptied, None, self.cells), blanked=blanked)


@lru_cache(maxsize=256)
def _in_words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("<", "(?<![a-z])").replace(">", "(?![a-z])"))


@lru_cache(maxsize=256)
def _made_of(pattern: str, beside: str) -> re.Pattern[str]:
    return re.compile(f"(?:{beside}){{0,4}}(?:{pattern})(?:{pattern}|{beside}){{0,4}}")


@dataclass
class Table:
    name: str
    columns: list[Column]
    rows: np.ndarray
    """The number that each row has in the file."""
    unread: dict[Origin, str] = field(default_factory=dict)
    """Why the file's other columns are not read."""
    ragged: tuple[int, ...] = ()
    ids: Column | None = None
    """The participants, once they are found. They are then no longer among the `columns`."""
    visit: Column | None = None
    """The labels of the visits, where the names of columns or of a worksheet gave them."""
    wave: np.ndarray | None = None
    """For a wide table, the place of each row's visit among the visits."""
    by_test: bool = False
    """It had a row for each test."""

    def blank_rows(self, chosen: np.ndarray, rule: str) -> None:
        self.columns = [column.without(chosen, rule) for column in self.columns]
        self.ids = self.ids and self.ids.without(chosen, rule)

    def leave_unread(self, column: Column, reason: str) -> None:
        self.columns = [each for each in self.columns if each is not column]
        self.unread |= dict.fromkeys(column.origins, reason)


def load_table(sheet: Sheet, why_unread: Callable[[str], str]) -> Table:
    """The sheet's columns, less those for which `why_unread` gives a reason. These are never loaded."""
    # `neutrophils_%` is told from `neutrophils` by spelling out its sign.
    repeated = {key for key, columns in Counter(map(name_key, sheet.header)).items() if columns > 1}
    names = [(spelt_out(title) if name_key(title) in repeated else title).strip() for title in sheet.header]
    facts = [sheet.about(title) for title in sheet.header]
    reasons = [about.unreadable or why_unread(name) for name, about in zip(names, facts, strict=True)]
    cells = sheet.load([at for at, reason in enumerate(reasons) if not reason])
    mark, size = decimal_mark(cells.columns.values()), len(cells.rows)

    seen: Counter[str] = Counter()
    table = Table(sheet.name, [], cells.rows, ragged=cells.ragged)
    for at, name in enumerate(names):
        seen[name] += 1
        origin = Origin(f"{name} ({seen[name]})" if name and seen[name] > 1 else name, size)
        if reasons[at]:
            table.unread[origin] = reasons[at]
        else:
            table.columns.append(Column(name, cells.columns[at], facts[at], (origin,), mark))
    # Every column's numbers are wanted sooner or later, and here all the cores can parse them.
    by_columns(attrgetter("as_written"), table.columns, size)
    return table
