"""The draft of a map: what the user has said, what the data confirm, and a question for all that they do not."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from forecog.cohort.findings import UNANSWERED, Fix, Problem, printable, toml_line, toml_value
from forecog.cohort.observations import OUTCOMES

_WIDTH = 118
Key = tuple[str, ...]


def draft_map(written: Mapping[str, Any], hints: Sequence[Fix], problems: Sequence[Problem]) -> str:
    """TOML that reads the tables rightly as it stands, or else has a "?" for which it is refused.

    Parameters
    ----------
    written
        The user's own map, which the draft keeps.
    hints
        The roles that names suggested and the data confirmed.
    problems
        Those that have fixes become questions.
    """
    settings = dict(_flattened(written))
    found = {}
    for hint in hints:
        if _has_room(hint.key, settings):
            settings[hint.key] = found[hint.key] = hint.value

    questions: dict[Key, list[str]] = {}
    for problem in (problem for problem in problems if problem.fixes):
        fix = problem.fixes[0]
        asked = _flattened(fix.value, fix.key) if isinstance(fix.value, Mapping) else [(fix.key, UNANSWERED)]
        fresh = {key: value for key, value in asked if key not in questions}
        if not fresh and fix.key in questions:
            questions[fix.key][-1:-1] = _explained(problem)
        # A change that leaves nothing to fill in must still be agreed to, and one code's answer is not another's.
        if fresh and UNANSWERED not in fresh.values():
            fresh |= dict.fromkeys(list(fresh)[: None if fix.key[-1] == "codes" else 1], UNANSWERED)
        for at, (key, value) in enumerate(fresh.items()):
            _make_room(key, settings)
            questions[key] = [*([] if at else ["", *_explained(problem)]), toml_line(key, value)]

    lines = ["# A map for --columns. Save it as MAP.toml, and pass --columns MAP.toml to any command."]
    lines += [toml_line(key, value) for key, value in settings.items() if key not in found]
    if confirmed := [toml_line(key, value) for key, value in settings.items() if key in found]:
        lines += ["", "# Found from the columns' names and values.", *confirmed]
    lines += [line for question in questions.values() for line in question]
    return "\n".join(lines) + "\n"


def as_comment(text: str) -> list[str]:
    wrapped = textwrap.wrap(printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return [f"# {line}" for line in wrapped]


def _explained(problem: Problem) -> Iterator[str]:
    yield from as_comment(f"QUESTION. {problem.statement} {problem.remedy}")
    for fix in problem.fixes:
        if toml_value(UNANSWERED) in fix.line:
            choices = f": {', '.join(map(toml_value, fix.choices))}" if fix.choices else ""
            yield from as_comment(f'{fix.when}, replace each "?"{choices}')
        elif fix.key == problem.fixes[0].key and not isinstance(fix.value, Mapping):
            yield printable(f"# {fix.when}: {toml_value(fix.value)}")
        else:
            first, *others = _lines_of(fix)
            yield printable(f"# {fix.when}, replace this question's lines with: {first}")
            yield from (printable(f"#   and with: {line}") for line in others)


def _lines_of(fix: Fix) -> list[str]:
    """TOML sets `columns` whole only once, so beside a draft's other columns each needs a line of its own."""
    if fix.key == ("columns",) and isinstance(fix.value, Mapping):
        return [toml_line(("columns", name), stated) for name, stated in fix.value.items()]
    return [fix.line]


def _flattened(section: Mapping[str, Any], path: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in section.items():
        key = (*path, str(name))
        if isinstance(value, Mapping):
            yield from _flattened(value, key)
        elif len(key) == 2 and key[0] == "columns":
            yield (*key, "role"), value
        elif value is not None:
            yield key, value


def _has_room(key: Key, settings: Mapping[Key, Any]) -> bool:
    """TOML gives a key one value, and a section of the map has one clock."""
    is_clock = key[0] in ("time", *OUTCOMES) and key[1] != "event"
    rivals = (other for other in settings if other[0] == key[0])
    return not any(
        other[: len(key)] == key[: len(other)] or (is_clock and other[1:2] != ("event",)) for other in rivals
    )


def _make_room(key: Key, settings: dict[Key, Any]) -> None:
    for other in [other for other in settings if other[: len(key)] == key[: len(other)]]:
        del settings[other]
