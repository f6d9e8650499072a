"""One column's cells as the values of a measure or role, with the fate of each cell entered in the account."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from forecog.cohort.account import EMPTY, INVALID, USED
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import UNANSWERED, Fix, Problem, column_fix, count, printable, quoted, some
from forecog.cohort.layouts import Field
from forecog.cohort.layouts.tidy import UNITS
from forecog.cohort.observations import OUTCOME_ROLES, ROLES
from forecog.cohort.reading.stand_ins import missing_code_spikes, placeholder_days
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import DateOrder, date_margins, label_key, to_days, to_numbers
from forecog.cohort.table import Column, number_in
from forecog.cohort.vocabulary import SPELLINGS, YES_NO, is_no_answer, understood
from forecog.errors import InputError

# More than this share of a column is no slip, but a code or a unit.
_MOST_OUTLIERS = 0.05
_MOST_CODES = 60
_UNBOUNDED = Measure("", "", "context")
_UNIT_SPELLINGS = {"y": "years", "yr": "years", "yrs": "years", "min": "minutes", "mins": "minutes", "secs": "s"}
_UNIT_SPELLINGS |= {"sec": "s", "second": "seconds", "d": "days"} | {unit[:-1]: unit for unit in UNITS["years"]}
_CHOICES = {"diagnosis": ("CN", "MCI", "nondemented", "dementia", "dead"), "event": (0, 1), "died": (0, 1)}
_MISSING_CODE = "a missing code"
Meaning = str | float | None


class Decoder:
    """Reads a column as the role or measure `name`. A cell that is reported as a problem becomes a gap."""

    def __init__(self, column: Column, name: str, field: Field, roles: Roles) -> None:
        self.column, self.name, self.field = column, name, field
        self.layout, self.findings, self.table = roles.layout, roles.findings, roles.table
        self.stated = roles.table_map.about(column.keys, name)
        is_age = name in ROLES and name.endswith("age")
        self.measure = field.measure or CATALOGUE.get("age" if is_age else name)
        self.own_missing = field.missing if self.stated.missing is None else self.stated.missing
        self.missing = (
            (*self.layout.missing, *roles.table_map.missing) if self.own_missing is None else self.own_missing
        )
        self.fates = np.full(len(column.cells), USED, np.uint16)

    def decode(self, dates: DateOrder | None) -> np.ndarray:
        is_category = self.measure is not None and self.measure.kind == "category"
        cells = self.field.cells or ROLES.get(self.name) or ("text" if is_category else "number")
        if self.column.facts.conversion:
            self.fates[:] = self._rule("converted", self.column.facts.conversion)
        if cells.endswith("date"):
            values = self._days(dates, cells)
        elif cells == "number" and not (self.name in ("event", "died") or self.field.codes):
            values = self._numbers()
        else:
            values = self._labels(float if cells == "number" else object)
        for rule, emptied in self.column.blanked.items():
            self.fates[emptied] = self._rule("blanked", rule)
        return values

    def _rule(self, action: str, words: str) -> int:
        return self.findings.ledger.rule("converted" if action == "converted" else "blanked", printable(words))

    def _blank(self, values: np.ndarray, cells: np.ndarray, rule: str) -> None:
        if cells.any():
            values[cells], self.fates[cells] = np.nan, self._rule("blanked", rule)

    @cached_property
    def _codes(self) -> Mapping[str, Meaning]:
        """What a study's layout, and over it the user's map, says that the codes mean."""
        is_numeric = self.measure is not None and self.measure.kind != "category"
        is_closed = self.name in ROLES or bool(self.measure and self.name in CATALOGUE and self.measure.categories)
        codes = dict(self.field.codes)
        for code, meaning in self.stated.codes.items():
            key, spellings = label_key(str(meaning)), understood(self.name, [str(meaning)])
            if key and key not in spellings and (is_closed or (is_numeric and isinstance(meaning, str))):
                allowed = "a number" if is_numeric else some(self._choices(spellings))
                fault = (
                    f'The map\'s code {code} of {self.name} cannot mean "{meaning}". Use {allowed}, or "" for missing.'
                )
                raise InputError(printable(fault))
            own = meaning if is_numeric else spellings.get(key, str(meaning))
            codes[label_key(code)] = (spellings.get(key, own) if isinstance(meaning, str) else own) if key else None
        return codes

    def _choices(self, spellings: Mapping[str, Meaning]) -> Sequence[Meaning]:
        return _CHOICES.get(self.name) or [each for each in dict.fromkeys(spellings.values()) if each is not None]

    def _explain(self, text: str, missing: Iterable[str]) -> tuple[Meaning, int] | None:
        """What the map or the file states that a text means, and the fate of its cells; or None if neither does."""
        if not text:
            return None, EMPTY
        label = self.column.facts.levels.get(text, "")
        key = label_key(text)
        coded = label_key(label) if label[:1].isalpha() and label_key(label) in self._codes else key
        if coded in self._codes:
            meaning = self._codes[coded]
            return meaning, self._rule("blanked", _MISSING_CODE) if meaning is None else self._rule(
                "converted", "a code"
            )
        if key in missing:
            return None, self._rule("blanked", _MISSING_CODE)
        # SPSS users declare "Deceased" missing to keep it out of their tables.
        is_outcome = self.name in ("diagnosis", "died") and understood(self.name, [label]).get(label_key(label))
        if text in self.column.facts.missing and not is_outcome:
            return None, self._rule("blanked", f"the file declares {quoted([label or text])} missing")
        if label and is_no_answer(label):
            return None, self._rule("blanked", f"the file labels it {quoted([label])}")
        return None

    def _labels(self, dtype: type) -> np.ndarray:
        """Cells as words. Unless the set of words is closed, one that nobody explains stands for itself."""
        texts, places = self.column.distinct
        is_plain = not (self.measure or self.field.codes or self.column.facts.levels)
        if self.name in ("participant", "synthetic", "sources") or (self.name not in SPELLINGS and is_plain):
            self.fates[np.array([not text for text in texts], bool)[places]] = EMPTY
            return np.array([_ungrouped(text, self.column.mark) or None for text in texts], object)[places]
        levels = self.column.facts.levels
        spellings = self._spellings([levels.get(text, text) for text in texts] + texts)
        is_closed = bool(self.measure.categories if self.measure and dtype is object else spellings or self.field.codes)
        missing = {label_key(str(code)) for code in self.missing} - (
            spellings.keys() if self.own_missing is None else set()
        )
        # A code in letters, such as `L`, is a shorter name for its category than a description is.
        names = [text if any(map(str.isalpha, text)) else levels.get(text, text) for text in texts]
        own = _one_spelling(names, np.bincount(places, minlength=len(texts)))
        read, unknown = [], np.zeros(len(texts), bool)
        for at, text in enumerate(texts):
            explained = self._explain(text, missing) or self._spelt(text, spellings, is_closed)
            unknown[at] = explained is None and is_closed
            fallback = (None, self._rule("blanked", f"{INVALID}not understood")) if unknown[at] else (own[at], USED)
            read.append(explained or fallback)
        if unknown.any():
            self._ask_for_codes(unknown, spellings)
        self.fates = np.array([fate for _, fate in read], np.uint16)[places]
        return np.array([meaning for meaning, _ in read], dtype)[places]

    def _spellings(self, labels: list[str]) -> Mapping[str, Meaning]:
        spellings = understood(self.name, labels)
        if self.name in ("event", "died") and self._codes:
            # A map that explains a flag's numbers explains them all: where 2 is the event, 1 is not.
            return {key: meaning for key, meaning in spellings.items() if not key.isdigit()}
        categories = self.measure.categories if self.measure else ()
        return {**{label_key(category): category for category in categories}, **spellings}

    def _spelt(self, text: str, spellings: Mapping[str, Meaning], is_closed: bool) -> tuple[Meaning, int] | None:
        """A text as its label, or else as itself, is usually understood. A labelled number is only a code."""
        label = self.column.facts.levels.get(text, "")
        for word in filter(None, [label, text if not label or any(map(str.isalpha, text)) else ""]):
            meaning = spellings.get(label_key(word), math.nan)
            if meaning is None or (meaning != meaning and (is_closed or spellings) and is_no_answer(word)):
                if label_key(word) in ("o", "other"):
                    self.findings.notes.append(printable(f"In {self.column.name}, {quoted([word])} counts as missing."))
                return None, self._rule("blanked", f"{quoted([word.lower()])} is no answer")
            if meaning == meaning:
                rule = "the file's label" if label else "a usual spelling"
                return meaning, USED if label_key(str(meaning)) == label_key(text) else self._rule("converted", rule)
        return None

    def _ask_for_codes(self, unknown: np.ndarray, spellings: Mapping[str, Meaning]) -> None:
        texts, places = self.column.distinct
        levels = self.column.facts.levels
        # One unknown code puts the others of a yes or no in doubt: beside H for hombre, M is mujer.
        asked = unknown | (self.name in ("event", "died", "sex"))
        names = sorted({levels.get(text, text) for text, ask in zip(texts, asked, strict=True) if text and ask})
        choices = self._choices({**spellings, **self.field.codes})
        codes = dict.fromkeys(names[:_MOST_CODES], UNANSWERED)
        fixes = [column_fix(self.column.name, "codes", codes, "To say what they mean", (*choices, ""))]
        if len(self.column.labels) <= unknown.sum() and self.name not in ("diagnosis", *OUTCOME_ROLES):
            fixes.append(column_fix(self.column.name, "role", "input", f"If the column is not {self.name}"))
        what = f"{self._shown(unknown[places])} cannot be understood"
        self._report(unknown[places], what, f"Use {some(choices)}.", fixes)

    def _numbers(self) -> np.ndarray:
        measure = self.measure or _UNBOUNDED
        values = to_numbers(self.column.cells, self.column.mark)
        self.fates[np.isnan(values)] = EMPTY
        facts = self.column.facts
        if self.stated.codes or facts.levels or facts.missing or np.isinf(values).any():
            values = self._with_words(values, measure)
        scale = self._scale(measure, values)
        low, high = -np.inf if measure.low is None else measure.low, np.inf if measure.high is None else measure.high
        for code in (code for code in self.missing if not isinstance(code, str)):
            is_possible = low <= code * scale <= high and np.isfinite([low, high]).any()
            if self.own_missing is not None or not is_possible:
                self._blank(values, values == code, _MISSING_CODE)
            elif not self.layout.missing and (values == code).any():
                self._ask_if_missing(values == code, [code], f"{code:g} is a missing code and also a possible value")
        if (unreadable := np.isinf(values)).any():
            self._report_unreadable(unreadable)
            self._blank(values, unreadable, f"{INVALID}not a number")
        written = values.copy()
        if scale != 1:
            # Dividing gives 7.1 for 7100 mm3, where multiplying gives 7.1000000000000005.
            values = values / (1 / scale)
            self.fates[~np.isnan(values)] = self._rule("converted", f"to {measure.unit or 'years'}")
        if (impossible := (values < low) | (values > high)).any():
            self._blank(values, impossible, self._report_impossible(impossible, written, measure))
        if self.name == "apoe4" and self.layout.is_general and not self.stated.codes:
            self._doubt_alleles(values)
        is_screened = measure.modality not in ("context", "radiomics") and not self.layout.has_outliers
        if self.own_missing is None and is_screened and (codes := missing_code_spikes(values, measure)):
            cells = np.isin(values, codes)
            listed = ", ".join(f"{code:g}" for code in codes)
            what = f"{listed} stands apart from the other values, and is a usual code for a missing one"
            self._ask_if_missing(cells, np.unique(written[cells]).tolist(), what, skippable=True)
            self._blank(values, cells, f"{INVALID}probably a missing code")
        return values

    def _doubt_alleles(self, values: np.ndarray) -> None:
        """Most people have no ε4 allele, so a column that only has 1 and 2 is likely to be a no and a yes."""
        if (
            np.isfinite(values).sum() >= _MOST_CODES
            and not (values == 0).any()
            and (values == 1).any()
            and (values == 2).any()
        ):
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
            read = self._explain(text, missing) or (self._spelt(text, spellings, False) if spellings else None)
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
            return None, self._rule("blanked", f"{quoted([text.lower()])} is no answer")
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
            what, remedy = (
                f"{self.name} cannot be converted from {quoted([written])}",
                f"Use {some(list(filter(None, units))) or 'no unit'}.",
            )
            self._report(np.zeros(len(values), bool), what, remedy, fixes * (not self.stated.unit), skippable=False)
        if measure.is_volume and self.field.scale == 1 and self.layout.is_general and measure.high:
            known = values[np.isfinite(values) & (values > 0)]
            if len(known) and ((known > measure.high) & (known >= 1000 * (measure.low or 0))).mean() > 0.95:
                self.findings.notes.append(printable(f"Going by its values, {self.column.name} is in mm3."))
                return 1e-3
        return self.field.scale

    def _days(self, order: DateOrder | None, kind: str) -> np.ndarray:
        cells = self.column.cells
        days, ambiguous = to_days(cells, order, rough=kind == "rough date", birth=kind == "birth date")
        if kind == "date" and np.isinf(days).any() and not np.isfinite(days).any():
            # Shared data may give every visit's month or year alone.
            days, ambiguous = to_days(cells, order, rough=True)
        days = days.astype(float)
        self.fates[np.isnan(days) & ~ambiguous] = EMPTY
        has_words = any(isinstance(code, str) for code in self.missing)
        if np.isinf(days).any() or has_words or self.column.facts.missing or self.own_missing:
            texts, places = self.column.distinct
            missing = {label_key(str(code)) for code in self.missing}
            gaps = [bool(text and (self._explain(text, missing) or is_no_answer(text))) for text in texts]
            self._blank(days, np.array(gaps, bool)[places], _MISSING_CODE)
            ambiguous = ambiguous & ~np.array(gaps, bool)[places]
        if ambiguous.any():
            what = f"nothing settles whether the day or the month comes first in {self._shown(ambiguous)}"
            self._report(ambiguous, what, "Pass --dates day-first or --dates month-first.", skippable=False)
            self._blank(days, ambiguous, f"{INVALID}an ambiguous date")
        if (unreadable := np.isinf(days)).any():
            first = f" with the {order.removesuffix('-first')} first" if order else ""
            are_counts = np.isfinite(to_numbers(cells.filter(unreadable))).all()
            cause = "SAS, Stata, R and spreadsheets each count days from a different one. " if are_counts else ""
            what, remedy = (
                f"{self._shown(unreadable)} cannot be read as a date{first}",
                f"{cause}Write dates as 2024-03-31.",
            )
            self._report(unreadable, what, remedy, self._missing_fix(unreadable), skippable=not are_counts)
            self._blank(days, unreadable, f"{INVALID}not a date")
        if self.own_missing is None and self.layout.is_general and (stand_ins := placeholder_days(days)).any():
            what = f"{self._shown(stand_ins)} is far from the other dates, and is what programs write for none"
            self._ask_if_missing(stand_ins, [*self._texts(stand_ins)], what)
            self._blank(days, stand_ins, f"{INVALID}a placeholder for a date")
        return days

    def margins(self) -> np.ndarray:
        """By how many days each date may be off, as when only its month is given."""
        return date_margins(self.column.cells)

    def _texts(self, cells: np.ndarray) -> list[str]:
        texts, places = self.column.distinct
        return [texts[place] for place in pd.unique(places[cells])]

    def _shown(self, cells: np.ndarray) -> str:
        return quoted(self.column.facts.levels.get(text, text) for text in self._texts(cells)[:1000])

    def _missing_fix(self, cells: np.ndarray) -> list[Fix]:
        codes = [float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else text for text in self._texts(cells)]
        if len(codes) > _MOST_CODES / 5 or (
            2 * cells.sum() > self.column.filled.sum() > _MOST_CODES / 5 and len(codes) > 3
        ):
            return []
        listed = list(dict.fromkeys([*self.missing, *codes]))
        return [column_fix(self.column.name, "missing_codes", listed, "If they mean that there is no value")]

    def _ask_if_missing(self, cells: np.ndarray, codes: list[float | str], what: str, skippable: bool = False) -> None:
        others = [code for code in self.missing if code not in codes]
        fixes = [
            column_fix(
                self.column.name, "missing_codes", list(dict.fromkeys([*self.missing, *codes])), "If it means missing"
            ),
            column_fix(self.column.name, "missing_codes", others, "If it is real"),
        ]
        self._report(cells, what, "", fixes, skippable=skippable)

    def _report_unreadable(self, cells: np.ndarray) -> None:
        remedy, fixes = "Correct the cells.", self._missing_fix(cells)
        texts = self._texts(cells)
        if np.isfinite(to_numbers(self.column.cells.filter(cells), ",")).all():
            remedy, fixes = "The comma could mark decimals or thousands: write a point, and no thousands mark.", []
        elif any(re.search(r"\d", text) for text in texts) and len(texts) <= _MOST_CODES:
            codes = dict.fromkeys(texts, UNANSWERED)
            fixes = [column_fix(self.column.name, "codes", codes, 'To give each its number, or "" for none'), *fixes]
        self._report(cells, f"{self._shown(cells)} cannot be read as a number", remedy, fixes + self._own_fix(cells))

    def _own_fix(self, cells: np.ndarray) -> list[Fix]:
        is_mostly_wrong = self.name in CATALOGUE and bool(2 * cells.sum() > self.column.filled.sum())
        return [column_fix(self.column.name, "role", "input", f"If the column is not {self.name}")] * bool(
            is_mostly_wrong
        )

    def _report_impossible(self, cells: np.ndarray, written: np.ndarray, measure: Measure) -> str:
        """Report values outside a measure's range, and return the rule that blanks them."""
        unit = "" if measure.unit in ("", "points") else f" {measure.unit}"
        low, high = -np.inf if measure.low is None else measure.low, np.inf if measure.high is None else measure.high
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
            self._report(cells, what, "Correct the cells.", self._missing_fix(cells) + self._own_fix(cells))
        return f"{INVALID}outside its range"

    def _report(
        self, cells: np.ndarray, what: str, remedy: str, fixes: Sequence[Fix] = (), *, skippable: bool = True
    ) -> None:
        # Without some of its cells, a column of outcomes would say that people were spared.
        skippable = skippable and self.name not in ("diagnosis", *OUTCOME_ROLES)
        problem = self._problem(cells, what, remedy, skippable, tuple(fixes))
        place = problem.file, problem.column, problem.rows
        if all((each.file, each.column, each.rows) != place for each in self.findings.problems):
            self.findings.problems.append(problem)

    def _problem(
        self, cells: np.ndarray, what: str, remedy: str, skippable: bool = True, fixes: tuple[Fix, ...] = ()
    ) -> Problem:
        parts = cells.reshape(len(self.column.origins), -1).any(axis=1)
        columns = [
            origin.column for origin, part in zip(self.column.origins, np.atleast_1d(parts), strict=True) if part
        ]
        name = some(list(filter(None, columns)), 3) or self.column.name
        rows = tuple(np.unique(self.table.rows[cells]).tolist())
        return Problem(self.table.name, what, remedy, printable(name), rows, skippable, fixes)


def _can_stray(measure: Measure) -> bool:
    """A measurement can fail and a timed test can overrun, but a score that no test gives is an unknown code."""
    return measure.unit == "s" or (measure.kind == "continuous" and not measure.score and measure.modality != "context")


def _ungrouped(text: str, decimal_mark: str) -> str:
    """A spreadsheet gives numeric IDs its thousands mark too."""
    mark = "." if decimal_mark == "," else ","
    return text.replace(mark, "") if mark in text and re.fullmatch(rf"[1-9]\d?\d?([{mark}]\d{{3}})+", text) else text


def _one_spelling(texts: list[str], counts: np.ndarray) -> list[str]:
    """Labels that differ only in capitals take the commonest form. Site `002` is `2`, as a spreadsheet saves it."""
    commonest = {texts[at].casefold(): texts[at] for at in np.lexsort((-np.arange(len(counts)), counts))}
    return [label_key(text) if text.isdecimal() and len(text) < 12 else commonest[text.casefold()] for text in texts]
