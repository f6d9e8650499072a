"""One column's cells as the values of a measure or role, with every cell that cannot be one reported by row."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecog.cohort.catalogue import Measure
from forecog.cohort.findings import Findings, Problem, count, printable, quoted, some
from forecog.cohort.layouts import Field, Layout
from forecog.cohort.sheets import DateOrder, DecimalMark, distinct, label_key, to_days, to_numbers
from forecog.cohort.vocabulary import MISSING_CODES, NO_ANSWER, Codes

_USE_A_MAP = "in a --columns map"
_CORRECT_THEM = f"Correct the cells, or if they mean missing, list them under missing_codes {_USE_A_MAP}."
# More than this share of a column is no slip, but a code or a unit.
_MOST_OUTLIERS = 0.05
_FEWEST_BESIDE_A_SPIKE = 10


@dataclass(frozen=True)
class Column:
    """Each reading gives a gap for a cell that it reports."""

    file: str
    name: str
    cells: pa.Array
    rows: np.ndarray
    findings: Findings
    skippable: bool = True
    """False for an outcome, whose meaning would change if some of its cells were left out."""

    def labelled(self, labels: Mapping[Any, str], field: Field, measure: Measure | None, numeric: bool) -> Column:
        """The cells as the file's own value labels explain them. A map's or a study's codes come first."""
        texts, places = distinct(self.cells)
        stated = {label_key(str(code)): label for code, label in labels.items()}
        meanings = [None if label_key(text) in field.codes else stated.get(label_key(text)) for text in texts]
        meanings = ["" if each and NO_ANSWER.search(each) else each for each in meanings]
        # Words beside a score only describe it, but in a column of years or millilitres they mean that it holds none.
        described = numeric and not (measure and measure.unit not in ("", "points"))
        all_labelled = all(meaning is not None for text, meaning in zip(texts, meanings, strict=True) if text)
        if described or not (all_labelled or field.codes or field.cells == "text"):
            gaps = np.array([meaning == "" for meaning in meanings], bool)[places]
            return replace(self, cells=pc.if_else(gaps, None, self.cells))
        cells = [text if meaning is None else meaning for text, meaning in zip(texts, meanings, strict=True)]
        return replace(self, cells=pa.array(cells, pa.string()).take(places))

    def numbers(self, field: Field, measure: Measure, layout: Layout, mark: DecimalMark) -> np.ndarray:
        values = to_numbers(
            self.cells, mark, limits=measure.modality in ("csf", "plasma", "other") or measure.name == "age"
        )
        low = -np.inf if measure.low is None else measure.low
        high = np.inf if measure.high is None else measure.high
        for code in layout.missing if field.missing is None else field.missing:
            coded = self._is(code) if isinstance(code, str) else values == code
            possible = (
                not isinstance(code, str) and low <= code * field.scale <= high and np.isfinite([low, high]).any()
            )
            if field.missing is not None or not possible:
                values[coded] = np.nan
            elif layout.queries_missing_codes and coded.any():
                remedy = f"Give {measure.name} its own missing_codes in the map, empty if {code:g} is real."
                self.report(coded, f"{code:g} is a missing code and also a possible value", remedy, skippable=False)
        unreadable = np.isinf(values)
        if unreadable.any():
            self._report_unreadable(unreadable)
        # Dividing gives 7.1 for 7100 mm3, where multiplying gives 7.1000000000000005.
        values = values if field.scale == 1 else values / (1 / field.scale)
        impossible = ((values < low) | (values > high)) & ~unreadable
        if impossible.any():
            self._report_impossible(impossible, values, measure, layout)
        values[unreadable | impossible] = np.nan
        if field.missing is None and not layout.has_outliers and measure.modality not in ("context", "radiomics"):
            self._set_aside_spikes(values, measure)
        return values

    def labels(self, codes: Codes, missing: Sequence[float | str], *, closed: bool, dtype: type = object) -> np.ndarray:
        """Cells looked up in `codes`. Unless the set is `closed`, any other label stands for itself."""
        texts, places = distinct(self.cells)
        meanings = {**dict.fromkeys(label_key(str(code)) for code in missing), **codes, "": None}
        keys = [label_key(text) for text in texts]
        unknown = np.array([key not in meanings for key in keys], bool)[places]
        if closed and unknown.any():
            expected = some([meaning for meaning in dict.fromkeys(codes.values()) if meaning is not None])
            what = f"{self._shown(unknown)} cannot be understood"
            line = _codes_line(self, unknown | (not self.skippable))
            remedy = f"Use {expected}, or say what the codes mean {_USE_A_MAP}: {line}."
            # A slip happens once. A diagnosis that recurs is a code, without which people lose their outcome.
            recurs = "dementia" in codes.values() and np.bincount(places[unknown]).max() > 1
            self.report(unknown, what, remedy, skippable=not recurs)
        for text in (text for text, key in zip(texts, keys, strict=True) if key in ("o", "other")):
            if meanings.get(label_key(text), text) is None:
                self.findings.notes.append(f"In {printable(self.name)}, {quoted([text])} counts as missing.")
        own = [None] * len(texts) if closed else _one_spelling(texts, np.bincount(places, minlength=len(texts)))
        return np.array([meanings.get(key, label) for key, label in zip(keys, own, strict=True)], dtype)[places]

    def texts(self, mark: DecimalMark) -> np.ndarray:
        texts, places = distinct(self.cells)
        return np.array([_ungrouped(text, "." if mark == "," else ",") or None for text in texts], object)[places]

    def days(self, order: DateOrder | None, missing: Sequence[float | str], kind: str) -> np.ndarray:
        days, ambiguous = to_days(self.cells, order, rough=kind == "rough date", birth=kind == "birth date")
        for code in missing if np.isinf(days).any() or any(isinstance(code, str) for code in missing) else ():
            days[self._is(str(code))] = np.nan
        if ambiguous.any():
            what = f"nothing settles whether the day or the month comes first in {self._shown(ambiguous)}"
            self.report(ambiguous, what, "Pass --dates day-first or --dates month-first.", skippable=False)
        if (unreadable := np.isinf(days)).any():
            what = (
                f"{self._shown(unreadable)} cannot be read as a date{f' with the {order[:-6]} first' if order else ''}"
            )
            counts = np.isfinite(to_numbers(self.cells.filter(unreadable))).all()
            cause = "SAS, Stata, R and spreadsheets each count days from a different one. " if counts else ""
            self.report(unreadable, what, f"{cause}Write dates as 2024-03-31.", skippable=not counts)
        return np.where(unreadable, np.nan, days)

    def report(self, cells: np.ndarray, what: str, remedy: str, *, skippable: bool = True) -> None:
        problem = self._problem(cells, what, remedy, skippable and self.skippable)
        if all(
            (each.file, each.column, each.rows) != (self.file, problem.column, problem.rows)
            for each in self.findings.problems
        ):
            self.findings.problems.append(problem)

    def _problem(self, cells: np.ndarray, what: str, remedy: str, skippable: bool = True) -> Problem:
        return Problem(
            self.file, what, remedy, printable(self.name), tuple(np.unique(self.rows[cells]).tolist()), skippable
        )

    def _is(self, code: str) -> np.ndarray:
        texts, places = distinct(self.cells)
        return np.array([label_key(text) == label_key(code) for text in texts], bool)[places]

    def _shown(self, cells: np.ndarray) -> str:
        texts, places = distinct(self.cells.filter(cells))
        return quoted(texts[place] for place in places[:1000])

    def _set_aside_spikes(self, values: np.ndarray, measure: Measure) -> None:
        if codes := missing_code_spikes(values, measure):
            listed, cells = ", ".join(f"{code:g}" for code in codes), np.isin(values, codes)
            what = f"{listed} is far from the other values, and is a usual code for a missing one"
            real = f'measures.{measure.name} = {{ column = "{printable(self.name)}", missing_codes = [] }}'
            self.report(cells, what, f"Add missing_codes = [{listed}] to a --columns map, or if it is real, {real}.")
            values[cells] = np.nan

    def _report_unreadable(self, cells: np.ndarray) -> None:
        shown = self._shown(cells)
        remedy = _CORRECT_THEM
        if np.isfinite(to_numbers(self.cells.filter(cells), ",")).all():
            remedy = "The comma could mark decimals or thousands: write a decimal point, and no thousands mark."
        self.report(cells, f"{shown} cannot be read as a number", remedy)

    def _report_impossible(self, cells: np.ndarray, values: np.ndarray, measure: Measure, layout: Layout) -> None:
        unit = "" if measure.unit in ("", "points") else f" {measure.unit}"
        low, high = -np.inf if measure.low is None else measure.low, np.inf if measure.high is None else measure.high
        bounds = f"{low:g}{'-' if low >= 0 else ' to '}{high:g}{unit}"
        what = f"{count(cells.sum(), 'value lies', 'values lie')} outside {bounds}: {self._shown(cells)}"
        factors = {"large": 1e-3, "small": 1e3} if measure.unit in ("ml", "pg/ml") else {}
        sizes = [size for size, factor in factors.items() if 0 < low <= np.median(values[cells]) * factor <= high]
        if sizes:
            self.report(
                cells, what, f"They are 1,000 times too {sizes[0]}: convert them, or give their unit {_USE_A_MAP}."
            )
        elif layout.has_outliers and _can_stray(measure) and cells[np.isfinite(values)].mean() <= _MOST_OUTLIERS:
            self.findings.oddities.append(self._problem(cells, what, "They were left out."))
            self.findings.notes.append(f"Implausible values of {measure.name} were left out.")
        else:
            self.report(cells, what, _CORRECT_THEM)


def missing_code_spikes(values: np.ndarray, measure: Measure) -> list[float]:
    """The usual codes for a gap that a column holds, where they stand apart from all its other values."""
    bounded = measure.high is not None
    usual = [code for code in MISSING_CODES if not bounded or (abs(code) > 77 and measure.name != "age")]
    present, counts = np.unique(values[np.isin(values, usual)], return_counts=True)
    if not len(present):
        return []
    # The smallest codes are ordinary values wherever others come near them, so the rest grows until none does.
    rest = values[~np.isin(values, present) & ~np.isnan(values)]
    apart = np.ones(len(present), bool)
    while len(rest) >= _FEWEST_BESIDE_A_SPIKE and apart.any():
        low, high = rest.min(), rest.max()
        gap, span = np.maximum(present - high, low - present), max(high - low, 1)
        far = (gap > span * np.where(counts > 1, 0.5, 3)) & (gap > 2)
        negative = (present < 0) & (low >= 0) & ((present < -1) | (span >= 10) | (low > 0))
        if (far | negative)[apart].all():
            return present[apart].tolist()
        near = apart & ~(far | negative)
        rest, apart = np.append(rest, present[near]), apart & ~near
    return []


def _codes_line(column: Column, cells: np.ndarray) -> str:
    texts = sorted(filter(None, distinct(column.cells.filter(cells))[0]))[:4]
    return f"codes = {{ {', '.join(f'{quoted([text])} = ?' for text in texts)} }}"


def _can_stray(measure: Measure) -> bool:
    """A measurement can fail and a timed test can overrun, but a score that no test gives is an unknown code."""
    return measure.unit == "s" or (measure.kind == "continuous" and not measure.score and measure.modality != "context")


def _ungrouped(text: str, mark: str) -> str:
    """A spreadsheet gives numeric IDs its thousands mark too."""
    return text.replace(mark, "") if mark in text and re.fullmatch(rf"[1-9]\d?\d?([{mark}]\d{{3}})+", text) else text


def _one_spelling(texts: list[str], counts: np.ndarray) -> list[str]:
    """Labels that differ only in capitals take the commonest form. Site `002` is `2`, as a spreadsheet saves it."""
    commonest = {texts[at].casefold(): texts[at] for at in np.lexsort((-np.arange(len(counts)), counts))}
    return [label_key(text) if text.isdecimal() and len(text) < 12 else commonest[text.casefold()] for text in texts]
