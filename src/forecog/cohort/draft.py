"""A first draft of the `--columns` map, for a table that no layout matches."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import printable
from forecog.cohort.layouts.layout import known
from forecog.cohort.layouts.tidy import YEARS_IN
from forecog.cohort.reading.inference import measure_name
from forecog.cohort.reading.visit_columns import names_a_visit
from forecog.cohort.resemblance import resemblance
from forecog.cohort.sheets import Sheet, decimal_mark, distinct, label_key, name_key, to_days, to_numbers
from forecog.cohort.vocabulary import SPELLINGS, YES_NO
from forecog.errors import InputError

_MOST_COLUMNS = 2000
_MOST_CODES = 12
_NAMES = {name_key(alias): name for name in CATALOGUE for alias in known(name)}
_OUTCOME = "dem|event|onset|conver|progress"


def draft_map(sheet: Sheet) -> str:
    """TOML in which every line is a guess from the names and cells, for the user to check; or nothing."""
    try:
        draft = _Draft(sheet)
    except InputError:
        return ""
    return "\n".join(map(printable, draft.lines())) + "\n"


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class _Draft:
    def __init__(self, sheet: Sheet) -> None:
        named = [at for at, column in enumerate(sheet.header) if name_key(column)][:_MOST_COLUMNS]
        self.cells = (
            {sheet.header[at].strip(): column for at, column in sheet.load(named).columns.items()} if named else {}
        )
        # A wide table's columns need no line, once its IDs are named.
        self.free = [column for column in self.cells if not names_a_visit(column)]
        self.mark = decimal_mark(self.cells.values())

    def lines(self) -> Iterator[str]:
        yield "# A draft: check every line, save it as MAP.toml, and pass --columns MAP.toml."
        person = self._claim(r"(.*_)?(r?id|ptid|pid)|.*(subj|patient|particip|person).*|.*id")
        yield f"participant = {_text(person)}" + "  # the column of IDs" * (not person)
        yield "missing_codes = []  # such as -4 or 999"
        yield "ignore = []  # above all, columns that hold anything learnt after the visit"
        event = self._claim(
            f".*({_OUTCOME}).*", lambda column: self._is_flag(column) and self._is_fixed(column, person)
        )
        onset = self._claim(f".*({_OUTCOME}).*", lambda column: self._is_fixed(column, person)) if event else ""
        death = self._claim(r".*(date|age|time|year).*(death|died).*|.*death.*(date|age|time|year).*|dod")
        personal = {"birth_date": self._claim(r".*(birth|dob).*", self._is_date)}
        personal["baseline_age"] = self._claim(r"age_?(at_)?(bl|init.*|base.*|entry)|(baseline|entry)_?age")
        yield from self._time(person)
        if diagnosis := self._claim(r".*(diag|dx|status|stage).*"):
            yield from ("", "[diagnosis]", f"column = {_text(diagnosis)}")
            if codes := self._codes(diagnosis, "diagnosis"):
                yield f"codes = {codes}  # CN, MCI, nondemented, dementia or dead"
        if onset:
            yield from ("", "[onset]", f"event = {_text(event)}", self._clock(onset))
        if death:
            yield from ("", "[death]", self._clock(death))
        yield from ("", "[measures]", *(f"{name} = {_text(column)}" for name, column in personal.items() if column))
        yield from self._measures()

    def _time(self, person: str) -> Iterator[str]:
        def varies(column: str) -> bool:
            return not self._is_fixed(column, person)

        column = (
            self._claim(".*", lambda column: self._is_date(column) and varies(column))
            or self._claim(r".*(year|yrs|month|week|day|time).*", varies)
            or self._claim(r"(.*_)?age(_.*)?", varies)
        )
        yield ""
        yield from (
            ("[time]", self._clock(column)) if column else ("# [time]", '# date = ""  # or age, years, months, days')
        )

    def _clock(self, column: str) -> str:
        name = measure_name(column)
        stated = next((unit for unit in (*YEARS_IN, "age") if unit.rstrip("s") in name), "")
        clock = "date" if self._is_date(column) else stated or "years"
        return f"{clock} = {_text(column)}" + "  # or months, weeks or days" * (clock == "years" and not stated)

    def _measures(self) -> Iterator[str]:
        matches: dict[str, str] = {}
        for find in (lambda column: _NAMES.get(name_key(column)), _near_name):
            for column in list(self.free):
                if (name := find(column)) and name not in matches:
                    matches[name] = column
                    self.free.remove(column)
        for name, column in matches.items():
            details = [f"column = {_text(column)}"]
            if CATALOGUE[name].categories and (codes := self._codes(column, name)):
                details.append(f"codes = {codes}")
            numbers = to_numbers(self.cells[column], self.mark)
            if CATALOGUE[name].is_volume and np.mean(numbers > CATALOGUE[name].high) > np.mean(
                numbers <= CATALOGUE[name].high
            ):
                details.append('unit = "mm3"')
            entry = f"{{ {', '.join(details)} }}" if len(details) > 1 else _text(column)
            yield f"{name} = {entry}" + f"  # a near match: is it {CATALOGUE[name].label}?" * (
                name_key(column) not in _NAMES
            )
        if self.free:
            yield f"# Unless they are IDs, dates or free text, these become predictors: {', '.join(self.free)}"

    def _codes(self, column: str, name: str) -> str:
        """An inline table of the labels that are not understood, with a question mark where the user must say."""
        labels = sorted(
            {text for text in distinct(self.cells[column])[0] if text and label_key(text) not in SPELLINGS[name]}
        )
        flagged = {"male": {"1": "M", "0": "F"}, "female": {"1": "F", "0": "M"}}.get(
            measure_name(column).removeprefix("is_"), {}
        )
        pairs = [f"{_text(label)} = {_text(flagged.get(label, '?'))}" for label in labels[:_MOST_CODES]]
        return f"{{ {', '.join(pairs)} }}" if pairs else ""

    def _claim(self, pattern: str, suits: Callable[[str], bool] = bool) -> str:
        column = next((each for each in self.free if re.fullmatch(pattern, measure_name(each)) and suits(each)), "")
        if column:
            self.free.remove(column)
        return column

    def _is_flag(self, column: str) -> bool:
        return {label_key(text) for text in distinct(self.cells[column])[0] if text} <= YES_NO.keys()

    def _is_fixed(self, column: str, person: str) -> bool:
        """The same on all of a person's rows."""
        if not person:
            return False
        values = pd.Series(distinct(self.cells[column])[1])
        return bool(values.groupby(distinct(self.cells[person])[1]).nunique().max() <= 1)

    def _is_date(self, column: str) -> bool:
        cells = self.cells[column].drop_null()[:200]
        days, ambiguous = to_days(cells)
        numeric = np.isfinite(to_numbers(cells)).all() and "date" not in measure_name(column)
        return bool(len(cells) and not numeric and np.mean(np.isfinite(days) | ambiguous) > 0.5)


def _near_name(column: str) -> str | None:
    scores = {name: resemblance(column, measure) for name, measure in CATALOGUE.items()}
    nearest = max(scores, key=lambda name: scores[name])
    return nearest if scores[nearest] >= 0.8 else None
