"""Cells that are words or codes: IDs, diagnoses, flags and categories."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from forecog.cohort.account import EMPTY, INVALID, USED
from forecog.cohort.findings import UNANSWERED, column_fix, some
from forecog.cohort.observations import OUTCOME_ROLES
from forecog.cohort.reading.decoding.decoder import MOST_CODES, Decoder, Meaning
from forecog.cohort.sheets import label_key
from forecog.cohort.vocabulary import SPELLINGS, understood


class WordDecoder(Decoder):
    """Unless the set of words is closed, as diagnoses are, a word that nobody explains stands for itself."""

    def _read(self) -> np.ndarray:
        texts, places = self.column.distinct
        is_plain = not (self.measure or self.field.codes or self.column.facts.levels)
        if self.name in ("participant", "synthetic", "sources") or (self.name not in SPELLINGS and is_plain):
            self.fates[np.array([not text for text in texts], bool)[places]] = EMPTY
            return np.array([_ungrouped(text, self.column.mark) or None for text in texts], object)[places]
        levels = self.column.facts.levels
        spellings = self._spellings([levels.get(text, text) for text in texts] + texts)
        is_category = self.measure is not None and self.measure.kind == "category"
        is_closed = bool(self.measure.categories if self.measure and is_category else spellings or self.field.codes)
        # A general missing code gives way to a usual meaning, as 1 does in a flag.
        missing = {label_key(str(code)) for code in self.missing}
        missing -= spellings.keys() if self.own_missing is None else set()
        # A code in letters, such as `L`, is a shorter name for its category than a description is.
        names = [text if any(map(str.isalpha, text)) else levels.get(text, text) for text in texts]
        own = _one_spelling(names, np.bincount(places, minlength=len(texts)))
        read, unknown = [], np.zeros(len(texts), bool)
        for at, text in enumerate(texts):
            explained = self._explain(text, missing) or (
                self._spelt(text, spellings) if spellings or is_closed else None
            )
            unknown[at] = explained is None and is_closed
            fallback = (None, self._rule("blanked", f"{INVALID}not understood")) if unknown[at] else (own[at], USED)
            read.append(explained or fallback)
        if unknown.any():
            self._ask_for_codes(unknown, spellings)
        self.fates = np.array([fate for _, fate in read], np.uint16)[places]
        return np.array([meaning for meaning, _ in read], float if self.cells == "number" else object)[places]

    def _spellings(self, labels: list[str]) -> Mapping[str, Meaning]:
        spellings = understood(self.name, labels)
        if self.name in ("event", "died") and self._codes:
            # A map that explains a flag's numbers explains them all: where 2 is the event, 1 is not.
            return {key: meaning for key, meaning in spellings.items() if not key.isdigit()}
        categories = self.measure.categories if self.measure else ()
        return {**{label_key(category): category for category in categories}, **spellings}

    def _ask_for_codes(self, unknown: np.ndarray, spellings: Mapping[str, Meaning]) -> None:
        texts, places = self.column.distinct
        levels = self.column.facts.levels
        # One unknown code puts the others of a yes or no in doubt: beside H for hombre, M is mujer.
        asked = unknown | (self.name in ("event", "died", "sex"))
        names = sorted({levels.get(text, text) for text, ask in zip(texts, asked, strict=True) if text and ask})
        choices = self._choices({**spellings, **self.field.codes})
        codes = dict.fromkeys(names[:MOST_CODES], UNANSWERED)
        fixes = [column_fix(self.column.name, "codes", codes, "To say what they mean", (*choices, ""))]
        if len(self.column.labels) <= unknown.sum() and self.name not in ("diagnosis", *OUTCOME_ROLES):
            fixes.append(column_fix(self.column.name, "role", "input", f"If the column is not {self.name}"))
        what = f"{self._shown(unknown[places])} cannot be understood"
        self._report(unknown[places], what, f"Use {some(choices)}.", fixes)


def _ungrouped(text: str, decimal_mark: str) -> str:
    """A spreadsheet gives numeric IDs its thousands mark too."""
    mark = "." if decimal_mark == "," else ","
    return text.replace(mark, "") if mark in text and re.fullmatch(rf"[1-9]\d?\d?([{mark}]\d{{3}})+", text) else text


def _one_spelling(texts: list[str], counts: np.ndarray) -> list[str]:
    """Labels that differ only in capitals take the commonest form. Site `002` is `2`, as a spreadsheet saves it."""
    commonest = {texts[at].casefold(): texts[at] for at in np.lexsort((-np.arange(len(counts)), counts))}
    return [label_key(text) if text.isdecimal() and len(text) < 12 else commonest[text.casefold()] for text in texts]
