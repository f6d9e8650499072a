"""Reading and writing `formula.toml`. Every mistake in one is told by its line, with a remedy."""

from __future__ import annotations

import re
import tomllib
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, get_args

import tomli_w
from pydantic import ValidationError

from forecog.errors import InputError
from forecog.files import PathLike
from forecog.model.formula.formula import Formula
from forecog.model.formula.schema import VERSION, Document, Mistake, Place, Table

MAX_BYTES = 4 * 2**20
_MOST_MISTAKES_SHOWN = 10


def read_formula(path: PathLike) -> Formula:
    """The formula in a file, or an `InputError` that gives the line of each mistake."""
    if Path(path).stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 2**20} MB, the limit for a formula. Check the path.")
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        content = tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again in that encoding.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put each text and each term between double quotes, "
            'and write numbers with a point and a leading digit, as in "age - 75" = 0.12.'
        ) from None

    if isinstance(version := content.get("format"), int) and version > VERSION:
        raise InputError(f"{path} is a formula of format {version}, from a later forecog. Upgrade forecog to open it.")
    try:
        return Formula(Document.model_validate(content))
    except ValidationError as error:
        mistakes = [_mistake(fault, content) for fault in error.errors()]
    except Mistake as mistake:
        mistakes = [mistake]
    lines = text.split("\n")
    told = (f"{path}, line {_line_of(each.place, lines)}: {each}" for each in mistakes[:_MOST_MISTAKES_SHOWN])
    raise InputError("\n".join(told))


def _mistake(fault: Mapping[str, Any], content: Mapping[str, Any]) -> Mistake:
    """One of pydantic's faults in plain words. Its location also names the members of unions, which the file lacks."""
    place: Place = ()
    for part in fault["loc"]:
        place += (part,) if _holds(content, (*place, part)) else ()
    table = ".".join(part for part in place if isinstance(part, str))
    if fault["type"] == "missing":
        return Mistake(place, f"{f'[{table}]' if table else 'The top of the file'} has no {fault['loc'][-1]}. Add it.")
    if fault["type"] == "extra_forbidden":
        return Mistake(place, f'"{table}" is not a key of a formula. {_remedy_for_key(place)}')
    problem = fault["msg"].replace("Input should", "It should").replace("a valid ", "a ")
    problem = re.sub(r"a dictionary.*", "a table", problem)
    percent = " Write a percentage as a fraction, such as 0.12." if fault["type"].startswith("less_than") else ""
    return Mistake(place, f"{table} cannot be {str(fault['input'])[:80]!r}. {problem}.{percent}")


def _remedy_for_key(place: Place) -> str:
    key, table = str(place[-1]), Document
    if len(place) > 1 and key in Document.model_fields:
        return "Move it to the top of the file, above every line in square brackets."
    for part in place[:-1]:
        if part in table.model_fields:
            annotation = table.model_fields[str(part)].annotation
            kinds = (each for each in (annotation, *get_args(annotation)) if isinstance(each, type))
            table = next((kind for kind in kinds if issubclass(kind, Table)), table)  # type: ignore[assignment]
    guesses = get_close_matches(key.lower(), table.model_fields, n=1)
    return f'Did you mean "{guesses[0]}"?' if guesses else f"Choose from {', '.join(table.model_fields)}."


def _holds(content: Mapping[str, Any], place: Place) -> bool:
    try:
        reduce(getitem, place, content)  # type: ignore[arg-type]
    except (LookupError, TypeError):
        return False
    return True


def _line_of(place: Place, lines: Sequence[str]) -> int:
    """The line on which the value at `place` begins. `tomllib` keeps no positions, so shorter beginnings are parsed."""

    def parsed_before(count: int) -> tuple[int, Mapping[str, Any]]:
        """The most lines, up to `count`, that do not end in the middle of a value, and what they hold."""
        for whole in range(count, 0, -1):
            with suppress(tomllib.TOMLDecodeError):
                return whole, tomllib.loads("\n".join(lines[:whole]))
        return 0, {}

    while not _holds(parsed_before(len(lines))[1], place):
        place = place[:-1]
    last = bisect_left(range(len(lines) + 1), True, key=lambda count: _holds(parsed_before(count)[1], place))
    return parsed_before(last - 1)[0] + 1


_COMMENTS = {
    "format": "A risk formula for forecog. It is for research only, and is not a medical device.",
    "inputs": "Values from low to high are possible. Those in the range called usual were usual in training.",
    "means": "The baseline is that of a person whose terms have these values.",
    "risk": "The endpoint. Its log-hazard is the baseline's, plus each coefficient times (term - mean).",
    "death": "The event that competes with the endpoint, likewise.",
    "imputation": "The terms of an absent input are estimated from the others. Delete this to leave such people blank.",
    "uncertainty": "This gives the intervals. A risk can be worked out without it.",
}


def formula_text(document: Document) -> str:
    """A formula's file, with a comment on each part and a line for each input and term."""
    content = document.model_dump(exclude_defaults=True)
    tables = {name: content.pop(name) for name in list(content) if isinstance(content[name], dict)}
    lines = [f"# {_COMMENTS['format']}", *_assignments({"format": VERSION, **content})]
    for name, table in tables.items():
        lines += ["", f"# {_COMMENTS[name]}", f"[{name}]"]
        nested = {} if name == "inputs" else {key: each for key, each in table.items() if isinstance(each, dict)}
        lines += _assignments({key: value for key, value in table.items() if key not in nested})
        for key, terms in nested.items():
            lines += ["", f"[{name}.{key}]", *_assignments(terms)]
    return "\n".join(lines) + "\n"


def _assignments(table: Mapping[str, Any]) -> list[str]:
    return [f"{tomli_w.dumps({key: 0}).rpartition(' = ')[0]} = {_inline(value)}" for key, value in table.items()]


def _inline(value: Any) -> str:
    """`tomli_w` would give every number of a list a line of its own, so it writes only the single values."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_assignments(value))} }}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + "".join(f"    {_inline(row)},\n" for row in value) + "]"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return tomli_w.dumps({"value": int(value) if is_whole else value}).partition(" = ")[2].rstrip("\n")
