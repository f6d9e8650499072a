"""Cells that are numbers, with their units, their ranges, and the codes and words that stand among them."""

from __future__ import annotations

import math
import re

import numpy as np
import pyarrow as pa

from forecog.cohort.account import EMPTY, INVALID, USED
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import UNANSWERED, Fix, column_fix, count, printable, quoted, some
from forecog.cohort.layouts.tidy import UNITS
from forecog.cohort.observations import ROLES
from forecog.cohort.reading.decoding.decoder import MISSING_CODE, MOST_CODES, Decoder, Meaning
from forecog.cohort.reading.decoding.stand_ins import missing_code_spikes
from forecog.cohort.sheets import label_key, to_numbers
from forecog.cohort.table import number_in
from forecog.cohort.vocabulary import SPELLINGS, YES_NO, is_no_answer

# More than this share of a column is no slip, but a code or a unit.
_MOST_OUTLIERS = 0.05
_ENOUGH_PEOPLE = 60
_UNBOUNDED = Measure("", "", "context")
_UNIT_SPELLINGS = {"y": "years", "yr": "years", "yrs": "years", "min": "minutes", "mins": "minutes", "secs": "s"}
_UNIT_SPELLINGS |= {"sec": "s", "second": "seconds", "d": "days"} | {unit[:-1]: unit for unit in UNITS["years"]}


class NumberDecoder(Decoder):
    def _read(self) -> np.ndarray:
        measure, facts = self.measure or _UNBOUNDED, self.column.facts
        values = self.column.as_written.copy()
        self.fates[np.isnan(values)] = EMPTY
        if self.stated.codes or facts.levels or facts.missing or np.isinf(values).any():
            values = self._with_words(values, measure)
        scale = self._scale(measure, values)
        self._blank_missing_codes(values, measure, scale)
        if (unreadable := np.isinf(values)).any():
            self._report_unreadable(unreadable)
            self._blank(values, unreadable, f"{INVALID}not a number")

        written = values
        if scale != 1:
            # Dividing gives 7.1 for 7100 mm3, where multiplying gives 7.1000000000000005.
            values = written / (1 / scale)
            self.fates[~np.isnan(values)] = self._rule("converted", f"to {measure.unit or 'years'}")
        low, high = _range_of(measure)
        if (impossible := (values < low) | (values > high)).any():
            self._blank(values, impossible, self._report_impossible(impossible, written, measure))
        if (
            self.own_missing is None
            and measure.modality not in ("context", "radiomics")
            and not self.layout.has_outliers
        ):
            self._ask_about_spikes(values, written, measure)
        if self.name == "apoe4" and self.layout.is_general and not self.stated.codes:
            self._ask_about_alleles(values)
        return values

    def _blank_missing_codes(self, values: np.ndarray, measure: Measure, scale: float) -> None:
        """A general code is no gap where it is a possible value. A study means it so, and a user is asked."""
        low, high = _range_of(measure)
        for code in (code for code in self.missing if not isinstance(code, str)):
            is_possible = low <= code * scale <= high and np.isfinite([low, high]).any()
            if self.own_missing is not None or not is_possible:
                self._blank(values, values == code, MISSING_CODE)
            elif not self.layout.missing and (values == code).any():
                what = f"{code:g} is a missing code and also a possible value"
                self._report(values == code, what, codes=[code], may_be_real=True, skippable=False)

    def _ask_about_spikes(self, values: np.ndarray, written: np.ndarray, measure: Measure) -> None:
        if spikes := missing_code_spikes(values, measure):
            cells = np.isin(values, spikes)
            listed = ", ".join(f"{code:g}" for code in spikes)
            what = f"{listed} stands apart from the other values, and may be a code for a missing one"
            self._report(cells, what, codes=np.unique(written[cells]).tolist(), may_be_real=True)
            self._blank(values, cells, f"{INVALID}probably a missing code")

    def _ask_about_alleles(self, values: np.ndarray) -> None:
        """Most people have no ε4 allele, so a column that only has 1 and 2 is likely to be a no and a yes."""
        known = values[~np.isnan(values)]
        if len(known) >= _ENOUGH_PEOPLE and np.unique(known).tolist() == [1, 2]:
            fixes = [
                column_fix(self.column.name, "role", "input", "If they are codes for carrying it or not"),
                column_fix(self.column.name, "codes", {"1": 1, "2": 2}, "If all these people are carriers"),
            ]
            what = "nobody has 0 alleles, so 1 and 2 may be codes"
            self._report(np.zeros(len(values), bool), what, "", fixes, skippable=False)

    def _with_words(self, values: np.ndarray, measure: Measure) -> np.ndarray:
        """Numbers where the cells, or their labels, are words: "0.5" for code 1, ">300", "ND", "27/30"."""
        texts, places = self.column.distinct
        numbers = np.empty(len(texts))
        numbers[places] = values
        limits = to_numbers(pa.array(texts, pa.string()), self.column.mark, limits=True)
        fates = np.full(len(texts), USED, np.uint16)
        missing = {label_key(code) for code in self.missing if isinstance(code, str)}
        is_flag = (measure.kind, measure.high) == ("whole", 1)
        spellings = YES_NO if is_flag else SPELLINGS.get(self.name, {}) if not self.column.is_numeric else {}
        has_limits = measure.modality in ("csf", "plasma", "other", "demographics") or measure.unit == "s"
        facts = self.column.facts
        may_be_codes = bool(self._codes or missing or spellings or facts.levels or facts.missing)
        for at in np.flatnonzero(~np.isfinite(numbers) | may_be_codes):
            text = texts[at]
            label = facts.levels.get(text, "")
            read = self._explain(text, missing) or (self._spelt(text, spellings) if spellings else None)
            if read is None and label and (stated := number_in(label)) not in (None, numbers[at]):
                read = stated, self._rule("converted", "the file's label")
            if read is None and np.isinf(numbers[at]):
                read = self._worded_number(text, limits[at] if has_limits else math.inf, measure)
            if read:
                numbers[at], fates[at] = math.nan if read[0] is None else read[0], read[1]
        self.fates = np.where(fates[places] == USED, self.fates, fates[places])
        return numbers[places]

    def _worded_number(self, text: str, limit: float, measure: Measure) -> tuple[Meaning, int] | None:
        if is_no_answer(text):
            return self._no_answer(text)
        if math.isfinite(limit):
            return limit, self._rule("converted", "a limit, such as >300, stands for its number")
        if measure.score and (out_of := re.fullmatch(rf"(\d+) ?/ ?{measure.high:g}", text)):
            return float(out_of[1]), self._rule("converted", "a score without its maximum")
        return None

    def _scale(self, measure: Measure, values: np.ndarray) -> float:
        """The factor to the measure's own unit, from the map, else the file, else the layout."""
        wanted = "years" if self.name in ROLES else measure.unit
        units = UNITS.get(wanted, {}) | {wanted.lower(): 1}
        written = self.stated.unit or (self.column.facts.unit if wanted in UNITS else "")
        unit = written.lower().replace("³", "3").replace("^", "").replace("µ", "u")
        if written and (self.name in CATALOGUE or self.name in ROLES):
            if _UNIT_SPELLINGS.get(unit, unit) in units:
                return units[_UNIT_SPELLINGS.get(unit, unit)]
            fixes = [column_fix(self.column.name, "role", "input", "To use it as a measure of its own")]
            what = f"{self.name} cannot be converted from {quoted([written])}"
            remedy = f"Use {some(list(filter(None, units))) or 'no unit'}."
            self._report(np.zeros(len(values), bool), what, remedy, fixes * (not self.stated.unit), skippable=False)
        if measure.is_volume and self.field.scale == 1 and self.layout.is_general and measure.high:
            known = values[np.isfinite(values) & (values > 0)]
            if len(known) and ((known > measure.high) & (known >= 1000 * (measure.low or 0))).mean() > 0.95:
                self.findings.notes.append(printable(f"Going by its values, {self.column.name} is in mm3."))
                return 1e-3
        return self.field.scale

    def _report_unreadable(self, cells: np.ndarray) -> None:
        what, texts = f"{self._shown(cells)} cannot be read as a number", self._texts(cells)
        if np.isfinite(to_numbers(self.column.cells.filter(cells), ",")).all():
            self._report(
                cells, what, "The comma could mark decimals or thousands: write a point, and no thousands mark."
            )
            return
        fixes = self._own_fix(cells)
        if any(re.search(r"\d", text) for text in texts) and len(texts) <= MOST_CODES:
            codes = dict.fromkeys(texts, UNANSWERED)
            fixes.insert(0, column_fix(self.column.name, "codes", codes, 'To give each its number, or "" for none'))
        self._report(cells, what, "Correct the cells.", fixes, codes=self._possible_codes(cells))

    def _own_fix(self, cells: np.ndarray) -> list[Fix]:
        is_mostly_wrong = self.name in CATALOGUE and bool(2 * cells.sum() > self.column.filled.sum())
        return [column_fix(self.column.name, "role", "input", f"If the column is not {self.name}")] * bool(
            is_mostly_wrong
        )

    def _report_impossible(self, cells: np.ndarray, written: np.ndarray, measure: Measure) -> str:
        """Report values outside a measure's range, and return the rule that blanks them."""
        unit = "" if measure.unit in ("", "points") else f" {measure.unit}"
        low, high = _range_of(measure)
        bounds = f"{low:g}{'-' if low >= 0 else ' to '}{high:g}{unit}"
        what = f"{count(cells.sum(), 'value lies', 'values lie')} outside {bounds}: {self._shown(cells)}"
        typical = np.median(written[cells])
        units = {name: size for name, size in UNITS.get(measure.unit, {}).items() if 0 < low <= typical * size <= high}
        fitting = [(name, size) for name, size in units.items() if size in (1e-3, 1e3) and self.field.scale == 1]
        if fitting:
            (name, size), *_ = fitting
            remedy = f"They are 1,000 times too {'large' if size < 1 else 'small'}."
            is_whole_column = cells.sum() == np.isfinite(written).sum()
            fixes = [column_fix(self.column.name, "unit", name, f"If they are in {name}")] * bool(is_whole_column)
            self._report(cells, what, remedy, fixes + self._own_fix(cells))
        elif self.field.scale != 1 and 0 < low <= typical <= high:
            self._report(cells, what, f"They seem to be in{unit}, unlike the rest of the column. Convert them.")
        elif self.layout.has_outliers and _can_stray(measure) and cells[np.isfinite(written)].mean() <= _MOST_OUTLIERS:
            self.findings.oddities.append(self._problem(cells, what, "They were left out."))
            self.findings.notes.append(f"Implausible values of {measure.name} were left out.")
            return "implausible"
        else:
            self._report(cells, what, "Correct the cells.", self._own_fix(cells), codes=self._possible_codes(cells))
        return f"{INVALID}outside its range"


def _range_of(measure: Measure) -> tuple[float, float]:
    return -np.inf if measure.low is None else measure.low, np.inf if measure.high is None else measure.high


def _can_stray(measure: Measure) -> bool:
    """A measurement can fail and a timed test can overrun, but a score that no test gives is an unknown code."""
    return measure.unit == "s" or (measure.kind == "continuous" and not measure.score and measure.modality != "context")
