"""The TOML file of `--columns`, which describes any table or amends a known study's."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from forecog.cohort.catalogue import CATALOGUE, Kind, Measure, Modality
from forecog.cohort.findings import UNANSWERED, printable, some
from forecog.cohort.maps.table_map import IGNORE, MAP_ROLES, TIMES, Entry, TableMap, visit_key
from forecog.cohort.sheets import name_key, text_encoding
from forecog.errors import InputError
from forecog.files import PathLike

MAX_MAP_BYTES = 2**20
_DESCRIBING = {"label", "modality", "kind", "low", "high", "worse"}


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Cells(_Section):
    codes: dict[str, str | float] = {}
    missing_codes: list[str | float] | None = None

    def entry(self, column: str, role: str) -> Entry:
        return Entry(column, role, self.codes, None if self.missing_codes is None else tuple(self.missing_codes))


class _Coded(_Cells):
    column: str = ""


class _Measured(_Coded):
    unit: str = ""
    source: str = ""
    label: str = ""
    modality: Modality | None = None
    kind: Kind | None = None
    low: float | None = None
    high: float | None = None
    worse: Literal["low", "high"] | None = None


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _shorthand_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda entry: {key: entry} if isinstance(entry, str | list) else entry)


Names = Annotated[list[str], BeforeValidator(_listed)]
Coded = Annotated[_Coded, _shorthand_for("column")]


class _Column(_Cells):
    role: Names = []
    unit: str = ""


class _Time(_Section):
    date: str = ""
    age: str = ""
    years: str = ""
    months: str = ""
    weeks: str = ""
    days: str = ""

    @model_validator(mode="after")
    def _one_clock(self) -> _Time:
        clocks = sum(bool(getattr(self, clock)) for clock in _Time.model_fields)
        if clocks > 1 or not (clocks or getattr(self, "event", None)):
            raise ValueError(f"name exactly one of {', '.join(_Time.model_fields)}")
        return self

    def entries(self, prefix: str) -> list[Entry]:
        return [Entry(column, prefix + unit) for unit in _Time.model_fields if (column := getattr(self, unit))]


class _Outcome(_Time):
    event: Coded | None = None


class _Tests(_Section):
    name: str
    result: str
    unit: str = ""


class _Allow(_Section):
    lost_dementias: bool = False
    lost_deaths: bool = False


class _Map(_Section):
    participant: Names = []
    visit: str = ""
    missing_codes: list[str | float] = []
    ignore: list[str] = []
    visits: dict[str, float] = {}
    repeated: dict[str, list[str]] = {}
    readings: Literal["mean", "first", "last"] | None = None
    carry_forward: bool = False
    tests: _Tests | None = None
    time: _Time | None = None
    diagnosis: Coded | None = None
    cause: Coded | None = None
    onset: _Outcome | None = None
    free: _Time | None = None
    death: _Outcome | None = None
    alive: _Time | None = None
    allow: _Allow = _Allow()
    measures: dict[str, Annotated[_Measured, _shorthand_for("column")]] = {}
    columns: dict[str, Annotated[_Column, _shorthand_for("role")]] = {}

    def entries(self) -> Iterator[Entry]:
        yield from (Entry(column, "participant") for column in self.participant if column)
        yield from (Entry(column, IGNORE) for column in self.ignore)
        yield from (Entry(column) for columns in self.repeated.values() for column in columns if column)
        named = {"visit": self.visit}
        if self.tests:
            named |= {"test": self.tests.name, "result": self.tests.result, "result_unit": self.tests.unit}
        yield from (Entry(column, role) for role, column in named.items() if column)
        times = {"": self.time, "onset_": self.onset, "free_": self.free, "death_": self.death, "alive_": self.alive}
        yield from (entry for prefix, time in times.items() if time for entry in time.entries(prefix))
        coded = {"diagnosis": self.diagnosis, "cause": self.cause}
        coded |= {role: each.event for role, each in (("event", self.onset), ("died", self.death)) if each}
        yield from (each.entry(each.column, role) for role, each in coded.items() if each)
        yield from (_measure_entry(name, each) for name, each in self.measures.items())
        for column, each in self.columns.items():
            yield replace(each.entry(column, ""), unit=each.unit)
            yield from (Entry(column, _known_role(column, role)) for role in each.role)


def load_map(source: PathLike | Mapping[str, Any]) -> TableMap:
    """Read a map from its TOML file or from the same as a dict, or raise an `InputError` that names each fault."""
    name = "the map of columns" if isinstance(source, Mapping) else str(source)
    try:
        written = source if isinstance(source, Mapping) else _read_toml(Path(source))
        if questions := list(_unanswered(written)):
            raise InputError(
                printable(f'questions are unanswered. Replace each "?" with its answer: {some(questions)}.')
            )
        stated = _Map.model_validate(written)
        entries = tuple(stated.entries())
    except ValidationError as error:
        faults = (f"{name}, {'.'.join(map(str, each['loc']))}: {_plainly(each)}." for each in error.errors())
        raise InputError("\n".join(map(printable, faults))) from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    clock = stated.time.entries("")[0].role if stated.time else ""
    return TableMap(
        entries,
        missing=tuple(stated.missing_codes),
        visits={visit_key(label): years for label, years in stated.visits.items()},
        repeated=_repeated(stated.repeated, name),
        clock="years" if clock in TIMES else clock,
        readings=stated.readings or "",
        carry_forward=stated.carry_forward,
        allowed=frozenset(key.removeprefix("lost_") for key, allowed in stated.allow if allowed),
        written=written,
    )


def _repeated(stated: Mapping[str, list[str]], name: str) -> dict[str, list[str]]:
    keys = {stem: list(map(name_key, columns)) for stem, columns in stated.items()}
    every = [key for row in keys.values() for key in row if key]
    if len(set(map(len, keys.values()))) > 1 or len(set(every)) < len(every):
        raise InputError(
            f'{name}, repeated: give each list one column for each visit, or "" where the visit has none, '
            "and name no column twice."
        )
    return keys


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_MAP_BYTES + 1)
        if len(content) > MAX_MAP_BYTES:
            raise InputError("it is larger than 1 MB, which is the limit. Give a TOML map of columns.")
        return tomllib.loads(content.decode(text_encoding(content)).lstrip("\ufeff"))
    except OSError as error:
        raise InputError(f"it cannot be opened: {error.strerror}. Check the name and the folder.") from None
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"it is not TOML: {error}. `forecog check TABLE` drafts a map.") from None


def _unanswered(section: Mapping[str, Any], path: str = "") -> Iterator[str]:
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _unanswered(value, f"{path}{key}.")
        elif value == UNANSWERED:
            yield f"{path}{key}"


def _plainly(fault: Mapping[str, Any]) -> str:
    return "no such key is known" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")


def _known_role(column: str, role: str) -> str:
    if role not in MAP_ROLES and role not in CATALOGUE:
        raise InputError(
            printable(
                f'the column "{column}" cannot have the role "{role}". Use "input", "ignore", a measure that forecog '
                'knows, or a role such as "date", "diagnosis", "event", "onset_age", "died" or "death_date".'
            )
        )
    return role


def _measure_entry(name: str, stated: _Measured) -> Entry:
    entry = replace(stated.entry(stated.column, name), unit=stated.unit, source=stated.source)
    if name in ("baseline_age", "birth_date"):
        return entry
    if name in MAP_ROLES or not re.fullmatch(r"[^\W_]\w*", name):
        raise InputError(
            printable(f'"{name}" cannot name a measure. Use another name, of letters, digits and underscores.')
        )
    described = stated.model_fields_set & _DESCRIBING
    if name in CATALOGUE and described:
        raise InputError(f"{name} is in the catalogue, which fixes its {min(described)}. Remove that, or rename it.")
    if name in CATALOGUE:
        return entry
    is_described = described or stated.unit or stated.source
    return replace(entry, column=stated.column or name, measure=_own_measure(name, stated) if is_described else None)


def _own_measure(name: str, stated: _Measured) -> Measure:
    worded = any(isinstance(meaning, str) and meaning for meaning in stated.codes.values())
    return Measure(
        name,
        stated.label or name,
        stated.modality or "other",
        stated.kind or ("category" if worded else "continuous"),
        stated.unit,
        stated.low,
        stated.high,
        score=stated.modality == "cognitive" and stated.low is not None and stated.high is not None,
        worse=stated.worse,
        tests=(name,) if stated.modality == "cognitive" else (),
    )
