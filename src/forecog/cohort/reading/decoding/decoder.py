"""What the decoders of words, numbers and dates share: the map's codes, the file's labels, and reports."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from forecog.cohort.account import EMPTY, USED, Action
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import Fix, Problem, column_fix, printable, quoted, some, toml_value
from forecog.cohort.layouts import Field
from forecog.cohort.observations import OUTCOME_ROLES, ROLES, CellType
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import label_key
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import is_no_answer, understood
from forecog.errors import InputError

MOST_CODES = 60
MISSING_CODE = "a missing code"
Meaning = str | float | None
_FEW_CODES = 12
_CHOICES = {"diagnosis": ("CN", "MCI", "nondemented", "dementia", "dead"), "event": (0, 1), "died": (0, 1)}


class Decoder:
    """Reads a column as the role or measure `name`, and keeps the fate of each cell for the account.

    A cell that is reported as a problem becomes a gap.
    """

    def __init__(self, column: Column, name: str, field: Field, roles: Roles) -> None:
        self.column, self.name, self.field = column, name, field
        self.measure, self.cells = measure_of(name, field), cell_type(name, field)
        self.layout, self.findings, self.table = roles.layout, roles.findings, roles.table
        self.stated = roles.table_map.about(column.keys, name)
        self.own_missing = field.missing if self.stated.missing is None else self.stated.missing
        general = (*self.layout.missing, *roles.table_map.missing)
        self.missing = general if self.own_missing is None else self.own_missing
        self.fates = np.full(len(column.cells), USED, np.uint16)
        self._problems: list[tuple[Problem, Sequence[float | str], bool]] = []

    def decode(self) -> np.ndarray:
        if self.column.facts.conversion:
            self.fates[:] = self._rule("converted", self.column.facts.conversion)
        values = self._read()
        for rule, emptied in self.column.blanked.items():
            self.fates[emptied] = self._rule("blanked", rule)
        # A column that has two roles is reported once.
        reported = {(each.file, each.column, each.rows) for each in self.findings.problems} if self._problems else ()
        problems = (self._with_missing_codes(*each) for each in self._problems)
        self.findings.problems += [each for each in problems if (each.file, each.column, each.rows) not in reported]
        return values

    def _read(self) -> np.ndarray:
        raise NotImplementedError

    def _rule(self, action: Action, words: str) -> int:
        return self.findings.ledger.rule(action, printable(words))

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
        coded = label_key(label) if any(map(str.isalpha, label)) and label_key(label) in self._codes else key
        if coded in self._codes:
            meaning = self._codes[coded]
            return meaning, self._rule("blanked", MISSING_CODE) if meaning is None else self._rule(
                "converted", "a code"
            )
        if key in missing:
            return None, self._rule("blanked", MISSING_CODE)
        # SPSS users declare "Deceased" missing to keep it out of their tables.
        is_outcome = self.name in ("diagnosis", "died") and understood(self.name, [label]).get(label_key(label))
        if text in self.column.facts.missing and not is_outcome:
            return None, self._rule("blanked", f"the file declares {quoted([label or text])} missing")
        if label and is_no_answer(label):
            return None, self._rule("blanked", f"the file labels it {quoted([label])}")
        return None

    def _spelt(self, text: str, spellings: Mapping[str, Meaning]) -> tuple[Meaning, int] | None:
        """What a text's label, or else the text, usually means. A number that has a label is only a code."""
        label = self.column.facts.levels.get(text, "")
        # Some files begin each label with its code, as in "1. Male".
        label = re.sub(rf"^{re.escape(text)}\s*[.:=)-]\s*(?=[^\W\d])", "", label)
        words = [label, text] if label and any(map(str.isalpha, text)) else [label or text]
        for word in words:
            key = label_key(word)
            if spellings.get(key) is not None:
                meaning, rule = spellings[key], "the file's label" if label else "a usual spelling"
                return meaning, USED if label_key(str(meaning)) == label_key(text) else self._rule("converted", rule)
            if key in ("o", "other") and key in spellings:
                self.findings.notes.append(printable(f"In {self.column.name}, {quoted([word])} counts as missing."))
            if key in spellings or is_no_answer(word):
                return self._no_answer(word)
        return None

    def _no_answer(self, word: str) -> tuple[None, int]:
        return None, self._rule("blanked", f"{quoted([word.lower()])} is no answer")

    def _texts(self, cells: np.ndarray) -> list[str]:
        texts, places = self.column.distinct
        return [texts[place] for place in pd.unique(places[cells])]

    def _shown(self, cells: np.ndarray) -> str:
        return quoted(self.column.facts.levels.get(text, text) for text in self._texts(cells)[:1000])

    def _possible_codes(self, cells: np.ndarray) -> list[float | str]:
        """The values of some cells, if they are few enough to be codes for a gap."""
        texts = self._texts(cells)
        is_most = 2 * cells.sum() > self.column.filled.sum() > _FEW_CODES
        if len(texts) > (3 if is_most else _FEW_CODES):
            return []
        return [float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else text for text in texts]

    def _report(
        self,
        cells: np.ndarray,
        what: str,
        remedy: str = "",
        fixes: Sequence[Fix] = (),
        *,
        codes: Sequence[float | str] = (),
        may_be_real: bool = False,
        skippable: bool = True,
    ) -> None:
        """Report some cells. `codes` are their values if these may mean missing, and may else be real or wrong."""
        # Without some of its cells, a column of outcomes would say that people were spared.
        skippable = skippable and self.name not in ("diagnosis", *OUTCOME_ROLES)
        problem = replace(self._problem(cells, what, remedy), skippable=skippable, fixes=tuple(fixes))
        self._problems.append((problem, codes, may_be_real))

    def _with_missing_codes(self, problem: Problem, codes: Sequence[float | str], may_be_real: bool) -> Problem:
        """A column's list of missing codes settles all its doubts at once, so each fix lists every doubtful code."""
        if not codes:
            return problem
        every = list(dict.fromkeys([*self.missing, *(code for _, each, _ in self._problems for code in each)]))
        fixes = [
            column_fix(
                self.column.name, "missing_codes", every, f"If {some(list(map(toml_value, every)))} means missing"
            )
        ]
        if may_be_real:
            others = [code for code in every if code not in codes]
            fixes.append(column_fix(self.column.name, "missing_codes", others, "If it is real"))
        own = [fix for fix in problem.fixes if fix.key[-1] == "codes"]
        return replace(problem, fixes=(*own, *fixes, *(fix for fix in problem.fixes if fix not in own)))

    def _problem(self, cells: np.ndarray, what: str, remedy: str) -> Problem:
        parts = np.split(cells, len(self.column.origins))
        columns = [origin.column for origin, part in zip(self.column.origins, parts, strict=True) if part.any()]
        name = some(list(filter(None, columns)), 3) or self.column.name
        return Problem(
            self.table.name, what, remedy, printable(name), tuple(np.unique(self.table.rows[cells]).tolist())
        )


def measure_of(name: str, field: Field) -> Measure | None:
    """What gives a role or a measure its range and its unit."""
    return field.measure or CATALOGUE.get("age" if name in ROLES and name.endswith("age") else name)


def cell_type(name: str, field: Field) -> CellType:
    measure = measure_of(name, field)
    return field.cells or ROLES.get(name) or ("text" if measure and measure.kind == "category" else "number")
