"""The TOML file of `--columns`, which describes any other layout or amends a known one."""

from __future__ import annotations

import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from forecog.cohort.catalogue import CATALOGUE, Kind, Measure, Modality
from forecog.cohort.findings import Findings, Problem, printable, some
from forecog.cohort.layouts import ROLES, TIDY, Field, Layout, recognise
from forecog.cohort.layouts.layout import IGNORED_BY_MAP
from forecog.cohort.layouts.tidy import UNITS, YEARS_IN
from forecog.cohort.sheets import label_key, name_key, text_encoding
from forecog.cohort.vocabulary import SPELLINGS
from forecog.errors import InputError
from forecog.files import PathLike

MAX_MAP_BYTES = 2**20
_PERSONAL = ("baseline_age", "birth_date")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Coded(_Section):
    column: str
    codes: dict[str, str | float] = {}
    missing_codes: list[str | float] | None = None


class _Measured(_Coded):
    unit: str = ""
    source: str = ""
    label: str = ""
    modality: Modality | None = None
    kind: Kind | None = None
    low: float | None = None
    high: float | None = None
    worse: Literal["low", "high"] | None = None


_or_column = BeforeValidator(lambda entry: {"column": entry} if isinstance(entry, str) else entry)
Coded = Annotated[_Coded, _or_column]


class _Time(_Section):
    date: str = ""
    age: str = ""
    years: str = ""
    months: str = ""
    weeks: str = ""
    days: str = ""

    @model_validator(mode="after")
    def _one_clock(self) -> _Time:
        if sum(bool(getattr(self, clock)) for clock in _Time.model_fields) != 1:
            raise ValueError(f"name exactly one of {', '.join(_Time.model_fields)}")
        return self

    @property
    def clock(self) -> Literal["date", "age", "years"]:
        return "date" if self.date else "age" if self.age else "years"

    def field(self, prefix: str = "") -> tuple[str, Field]:
        key = next(key for key in _Time.model_fields if getattr(self, key))
        return prefix + self.clock, Field(getattr(self, key), scale=YEARS_IN.get(key, 1))


class _EventTime(_Time):
    event: Coded | None = None


class ColumnMap(_Section):
    participant: str = ""
    visit: str = ""
    missing_codes: list[str | float] = []
    ignore: list[str] = []
    time: _Time | None = None
    diagnosis: Coded | None = None
    cause: Coded | None = None
    onset: _EventTime | None = None
    death: _EventTime | None = None
    alive: _Time | None = None
    visits: dict[str, float] = {}
    measures: dict[str, Annotated[_Measured, _or_column]] = {}

    @classmethod
    def load(cls, source: PathLike | Mapping[str, Any]) -> ColumnMap:
        name = "the map of columns" if isinstance(source, Mapping) else str(source)
        try:
            loaded = cls.model_validate(source if isinstance(source, Mapping) else _read_toml(Path(source)))
            loaded.fields()
        except ValidationError as error:
            faults = (f"{name}, {'.'.join(map(str, each['loc']))}: {_plainly(each)}." for each in error.errors())
            raise InputError("\n".join(map(printable, faults))) from None
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        return loaded

    def fields(self) -> dict[str, Field]:
        return dict(self._roles()) | {name: _measure_field(name, entry) for name, entry in self.measures.items()}

    def layout_for(self, header: Sequence[str], file_name: str = "") -> Layout | None:
        """The map over the table's own layout; or, if the table has the map's `participant`, over the tidy one."""
        own = name_key(self.participant) in {name_key(column) for column in header} - {""}
        base = replace(TIDY, name="mapped") if own else recognise(header, file_name)
        if base is None or base.holds_samples or base.unread:
            return base
        fields = self.fields() if own else {name: each for name, each in self.fields().items() if name != "participant"}
        ignored = set(map(name_key, self.ignore))
        claimed = ignored | {key for field in fields.values() for key in field.keys}
        inherited: dict[str, list[Field]] = {}
        for name, field in base.choices:
            if name == "participant" or not (claimed.intersection(field.keys) or (self.time and name == "years")):
                inherited.setdefault(name, []).append(field)
        return replace(
            base,
            fields={**inherited, **fields},
            ignored={"|".join(map(re.escape, ignored)): IGNORED_BY_MAP, **base.ignored},
            notes={name: note for name, note in base.notes.items() if name not in fields},
            missing=(*base.missing, *self.missing_codes),
            queries_missing_codes=bool(self.missing_codes) and not base.missing,
            visit_years={name_key(label): years for label, years in self.visits.items()},
            clock=self.time.clock if self.time else base.clock,
        )

    def check_against(self, columns: Sequence[str], findings: Findings) -> None:
        """A column may be absent, as outcomes are from a table to forecast. One that is misspelt is a problem."""
        named = [*self.ignore, *(column for field in self.fields().values() for column in field.columns)]
        present = {name_key(column): column for column in columns}
        spare = present.keys() - set(map(name_key, named))
        for column in dict.fromkeys(column for column in named if name_key(column) not in present):
            absent = printable(f'The map names a column "{column}", which no table has.')
            if near := difflib.get_close_matches(name_key(column), spare, 1, 0.75):
                findings.problems.append(Problem.fatal(printable(f'{absent} Did you mean "{present[near[0]]}"?')))
            else:
                findings.notices.append(absent)

    def _roles(self) -> Iterator[tuple[str, Field]]:
        yield from ((name, Field(column)) for name in ("participant", "visit") if (column := getattr(self, name)))
        yield from (
            (name, _coded_field(name, entry)) for name in ("diagnosis", "cause") if (entry := getattr(self, name))
        )
        if self.time:
            yield self.time.field()
        if self.alive:
            yield self.alive.field("alive_")
        for prefix, flag, outcome in (("onset_", "event", self.onset), ("death_", "died", self.death)):
            if outcome:
                yield outcome.field(prefix)
            if outcome and outcome.event:
                yield flag, _coded_field(flag, outcome.event)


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


def _plainly(fault: Mapping[str, Any]) -> str:
    return "no such key is known" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")


def _coded_field(name: str, entry: _Coded, numeric: bool = False, **options: Any) -> Field:
    """The meanings of codes may be spelt in any way that the cells themselves could be."""
    spellings = SPELLINGS.get(name, {})
    closed = name in ROLES or bool(name in CATALOGUE and CATALOGUE[name].categories)
    meanings: dict[str, str | float | None] = {}
    for code, meaning in entry.codes.items():
        key = label_key(str(meaning))
        if (closed and key and key not in spellings) or (numeric and key and isinstance(meaning, str)):
            allowed = (
                "a number"
                if numeric
                else some([each for each in dict.fromkeys(spellings.values()) if each is not None])
            )
            raise InputError(
                printable(f'the code {code} of {name} cannot mean "{meaning}". Use {allowed}, or "" for missing.')
            )
        meanings[label_key(code)] = spellings.get(key, meaning if numeric else str(meaning)) if key else None
    return Field(entry.column, codes=meanings, missing=entry.missing_codes, **options)


def _measure_field(name: str, entry: _Measured) -> Field:
    if name in _PERSONAL:
        return Field(entry.column, missing=entry.missing_codes)
    if name in ROLES or not re.fullmatch(r"[^\W_]\w*", name):
        raise InputError(
            printable(f'"{name}" cannot name a measure. Use another name, of letters, digits and underscores.')
        )
    measure = CATALOGUE.get(name) or _own_measure(name, entry)
    if name in CATALOGUE and (fixed := entry.model_fields_set & {"label", "modality", "kind", "low", "high", "worse"}):
        raise InputError(f"{name} is in the catalogue, which fixes its {min(fixed)}. Remove that, or use another name.")
    units = UNITS.get(measure.unit, {}) | {"": 1, measure.unit.lower(): 1}
    unit = entry.unit.lower().replace("³", "3")
    if unit not in units:
        raise InputError(
            printable(
                f'{name} cannot be converted from "{entry.unit}". Use {some(list(filter(None, units))) or "no unit"}.'
            )
        )
    described = name in CATALOGUE or bool(entry.model_fields_set - {"column", "missing_codes"})
    return _coded_field(
        name,
        entry,
        measure.kind != "category",
        scale=units[unit],
        source=entry.source,
        measure=measure if described else None,
    )


def _own_measure(name: str, entry: _Measured) -> Measure:
    worded = any(isinstance(meaning, str) and meaning for meaning in entry.codes.values())
    return Measure(
        name,
        entry.label or name,
        entry.modality or "other",
        entry.kind or ("category" if worded else "continuous"),
        entry.unit,
        entry.low,
        entry.high,
        score=entry.modality == "cognitive" and entry.low is not None and entry.high is not None,
        worse=entry.worse,
        tests=(name,) if entry.modality == "cognitive" else (),
    )
