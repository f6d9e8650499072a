"""REDCap's data dictionary, which explains the codes of a raw export."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from forecog.cohort.sheets.cells import name_key
from forecog.cohort.sheets.sheet import Facts, Sheet, code_text

# Each column of the dictionary, as the web page names it and as the API does.
_COLUMNS = {
    "name": ("variablefieldname", "fieldname"),
    "choices": ("choicescalculationsorsliderlabels", "selectchoicesorcalculations"),
    "form": ("formname",),
    "type": ("fieldtype",),
    "label": ("fieldlabel",),
}
DICTIONARY_KEYS = frozenset(key for keys in _COLUMNS.values() for key in keys)
"""These tell a dictionary's header from its rows, which are full of the names of columns."""
_CHOICE = re.compile(r"(?:^|\|)\s*([\w.-]+)\s*,\s*([^|]*[^|\s])")
_MARKUP = re.compile(r"</?[a-z][^<>]*>")


def with_redcap_dictionary(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Take any REDCap data dictionary out of these sheets, and give its facts to the columns of the others."""
    facts: dict[str, Facts] = {}
    tables = []
    for sheet in sheets:
        keys = list(map(name_key, sheet.header))
        found = {role: keys.index(key) for role, names in _COLUMNS.items() for key in names if key in keys}
        if {"name", "choices"} <= found.keys():
            facts |= _read_dictionary(sheet, found)
        else:
            tables.append(sheet)
    return [replace(table, facts={**facts, **table.facts}) if facts else table for table in tables]


def _read_dictionary(sheet: Sheet, positions: Mapping[str, int]) -> dict[str, Facts]:
    cells = sheet.load(sorted(positions.values())).columns
    facts = {}
    for row in zip(*(cells[at].to_pylist() for at in positions.values()), strict=True):
        texts = (_MARKUP.sub("", code_text(cell or "")).strip() for cell in row)
        field = dict.fromkeys(_COLUMNS, "") | dict(zip(positions, texts, strict=True))
        # The same column holds the formula of a calculated field and the captions of a slider.
        levels = dict(_CHOICE.findall(field["choices"])) if field["type"] not in ("calc", "slider", "sql") else {}
        if field["type"] != "checkbox":
            facts[field["name"]] = Facts(field["label"], levels, form=field["form"])
            continue
        for code, choice in levels.items():
            column = f"{field['name']}___{re.sub(r'[.-]', '_', code.lower())}"
            facts[column] = Facts(f"{field['label']}: {choice}", form=field["form"], checkbox=True)
    return facts
