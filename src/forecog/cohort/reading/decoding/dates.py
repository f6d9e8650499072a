"""Cells that are dates, as days since 1970."""

from __future__ import annotations

import numpy as np

from forecog.cohort.account import EMPTY, INVALID
from forecog.cohort.hints.clocks import count_fixes
from forecog.cohort.reading.decoding.decoder import MISSING_CODE, Decoder
from forecog.cohort.reading.decoding.stand_ins import placeholder_days
from forecog.cohort.sheets import DateOrder, label_key, to_days, to_numbers
from forecog.cohort.vocabulary import is_no_answer


class DateDecoder(Decoder):
    order: DateOrder | None = None

    def _read(self) -> np.ndarray:
        cells, kind, order = self.column.cells, self.cells, self.order
        days, ambiguous = to_days(cells, order, rough=kind == "rough date", birth=kind == "birth date")
        if kind == "date" and np.isinf(days).any() and not np.isfinite(days).any():
            # Shared data may give every visit's month, quarter or year alone.
            days, ambiguous = to_days(cells, order, rough=True)
            self.fates[np.isfinite(days)] = self._rule(
                "converted", "a month, a quarter or a year stands for its middle"
            )
        days = days.astype(float)
        self.fates[np.isnan(days) & ~ambiguous] = EMPTY
        has_words = any(isinstance(code, str) for code in self.missing)
        if np.isinf(days).any() or has_words or self.column.facts.missing or self.own_missing:
            texts, places = self.column.distinct
            missing = {label_key(str(code)) for code in self.missing}
            gaps = [bool(text and (self._explain(text, missing) or is_no_answer(text))) for text in texts]
            self._blank(days, np.array(gaps, bool)[places], MISSING_CODE)
            ambiguous = ambiguous & ~np.array(gaps, bool)[places]
        if ambiguous.any():
            what = f"nothing settles whether the day or the month comes first in {self._shown(ambiguous)}"
            self._report(ambiguous, what, "Pass --dates day-first or --dates month-first.", skippable=False)
            self._blank(days, ambiguous, f"{INVALID}an ambiguous date")
        if (unreadable := np.isinf(days)).any():
            first = f" with the {order.removesuffix('-first')} first" if order else ""
            counts = to_numbers(cells.filter(unreadable), self.column.mark)
            are_counts, codes = np.isfinite(counts).all(), self._possible_codes(unreadable)
            fixes = count_fixes(self.column) if are_counts and not (codes or self.stated.unit) else []
            cause = "SAS, Stata, R and spreadsheets each count days from a different one. " if are_counts else ""
            what = f"{self._shown(unreadable)} cannot be read as a date{first}"
            remedy = f"{cause}Write dates as 2024-03-31."
            self._report(unreadable, what, remedy, fixes, codes=codes, skippable=not are_counts)
            self._blank(days, unreadable, f"{INVALID}not a date")
        if self.own_missing is None and self.layout.is_general and (stand_ins := placeholder_days(days)).any():
            what = f"{self._shown(stand_ins)} is far from the other dates, and is what programs write for none"
            self._report(stand_ins, what, codes=self._texts(stand_ins), may_be_real=True, skippable=False)
            self._blank(days, stand_ins, f"{INVALID}a placeholder for a date")
        return days
