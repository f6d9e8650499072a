"""The conditions that `--where` and `--endpoint` take. They are parsed into comparisons and never run as code."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Literal

import pandas as pd

from forecog.cohort import Measure
from forecog.cohort.vocabulary import YES_NO
from forecog.errors import InputError

_MAX_LENGTH = 1000
_HUGE = 1e30
_EXAMPLE = 'Write comparisons joined by "and", "or" and "not", such as: age >= 65 and diagnosis in (CN, MCI)'
_MISSING = ("missing", "na", "none", "null")
_YES_NO = {word: float(bool(code)) for word, code in YES_NO.items()}
_COMPARISONS: dict[type, Callable] = {
    ast.Eq: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPPOSITES: dict[type, type] = {ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.IsNot: ast.Is}
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE, ast.Eq: ast.Eq}

Value = float | str
_Change = Literal["", "change", "rise", "fall"]
"""How a column is tested: as it stands, or by its change since the landmark. A fall is minus a rise."""


def satisfies(facts: pd.DataFrame, where: str) -> pd.Series:
    """Which rows meet a condition. A row whose missing values leave it undecided does not.

    Parameters
    ----------
    facts
        A row for each landmark.
    where
        As `--where` takes it.
    """
    condition = Condition.parse(where, "--where")
    if condition.changes:
        raise condition.error("a change looks past the landmark, so it is only for --endpoint.")
    condition.require(facts)
    return condition.truth(facts).fillna(False).astype(bool)


def change_column(name: str) -> str:
    """The column in which a condition looks for the change in `name` since the landmark."""
    return f"change({name.lower()})"


@dataclass(frozen=True)
class Condition:
    """Tests of columns, joined in three-valued logic: true, false, or undecided for want of a value."""

    text: str
    option: str
    """The option that it was given to, which errors name."""
    root: _Node

    @classmethod
    def parse(cls, text: str, option: str) -> Condition:
        """Read `text`, which was given to `option`."""
        if len(text) > _MAX_LENGTH:
            raise InputError(f'{option} "{text[:40]}...": it is over {_MAX_LENGTH} characters long. Shorten it.')
        try:
            tree = ast.parse(re.sub(r"(?<![<>=!])=(?!=)", "==", text.strip()), mode="eval")
            return cls(text, option, _node(tree.body))
        except (SyntaxError, RecursionError, OverflowError):
            raise InputError(f'{option} "{text}" cannot be read. {_EXAMPLE}') from None

    @property
    def tests(self) -> list[_Test]:
        return list(self.root.tests())

    @property
    def changes(self) -> tuple[str, ...]:
        """The columns whose change since the landmark is tested."""
        return tuple(dict.fromkeys(test.name.lower() for test in self.tests if test.of_change))

    def truth(self, facts: pd.DataFrame) -> pd.Series:
        """True, False or NA for each row of `facts`. A column that they lack counts as missing."""
        return self.root.truth(facts)

    def require(self, facts: pd.DataFrame) -> None:
        """Raise `InputError` for a column or a category that `facts` lack, since it is probably a slip."""
        for test in self.tests:
            if problem := test.problem(facts):
                raise self.error(problem)

    def require_worsening(self, measures: Mapping[str, Measure]) -> None:
        """Raise `InputError` if a `change()` is met by getting better, since its sign is probably a slip."""
        for test in (test for test in self.tests if test.of_change == "change"):
            measure = next((each for name, each in measures.items() if name.lower() == test.name.lower()), None)
            if measure is None or measure.worse is None:
                continue
            worse, better = ("rise", "fall") if measure.worse == "high" else ("fall", "rise")
            improvement = _HUGE if better == "rise" else -_HUGE
            outcomes = self.truth(pd.DataFrame({change_column(test.name): [improvement, 0.0, -improvement]}))
            improved, unchanged, worsened = outcomes.astype("Float64").fillna(0.5)
            if improved > max(unchanged, worsened):
                size = _text(abs(_number(test.values[0]))) if test.values else "1"
                sign = ">" if size == "0" else ">="
                raise self.error(
                    f"{measure.label} {worse}s as people get worse, so this is met by getting better. For a decline, "
                    f"write {worse}({test.name}) {sign} {size}. If you mean an improvement, write "
                    f"{better}({test.name}) {sign} {size}."
                )

    def error(self, problem: str) -> InputError:
        return InputError(f'{self.option} "{self.text}": {problem}')


def find_column(facts: pd.DataFrame, name: str) -> pd.Series | None:
    """The column of `facts` called `name`, in any case."""
    return next((facts[column] for column in facts if str(column).lower() == name.lower()), None)


@dataclass(frozen=True)
class _Test:
    """Whether a column compares so with any of some values. With no comparison, whether it is missing."""

    name: str
    of_change: _Change
    compare: Callable | None
    values: tuple[Value, ...] = ()

    def tests(self) -> Iterator[_Test]:
        yield self

    def truth(self, facts: pd.DataFrame) -> pd.Series:
        column = find_column(facts, change_column(self.name) if self.of_change else self.name)
        if column is None:
            column = pd.Series(float("nan"), facts.index)
        if self.of_change == "fall":
            column = -column
        if self.compare is None:
            return column.isna().astype("boolean")
        if self.compare is operator.eq:
            met = column.isin([match for value in self.values for match in _matches(value, column)])
        else:
            met = self.compare(pd.to_numeric(column, errors="coerce"), _number(self.values[0]))
        return met.astype("boolean").mask(column.isna())

    def problem(self, facts: pd.DataFrame) -> str:
        column = find_column(facts, self.name)
        if column is None:
            return f'the table has no "{self.name}". It has: {", ".join(facts.columns[:60])}.'
        numeric = pd.api.types.is_numeric_dtype(column)
        if not numeric and (self.of_change or self.compare not in (None, operator.eq)):
            return f'"{column.name}" is a category, so compare it with ==, != or in.'
        for value in self.values:
            if value == "yes" and numeric and not column.dropna().isin([0, 1]).all():
                return f'"{column.name}" is not yes or no. Compare it with a number, as in: {column.name} >= 1'
            if numeric and not _matches(value, column):
                return f'"{column.name}" holds numbers, and "{value}" is not one.{_missing_hint(column, value)}'
            if not _matches(value, column):
                categories = ", ".join(sorted(column.dropna().unique())[:20])
                return f'"{column.name}" is never "{_text(value)}". It is: {categories}.{_missing_hint(column, value)}'
        return ""


@dataclass(frozen=True)
class _Joined:
    """`and` or `or` of several parts, or `not` of one."""

    join: Callable
    parts: tuple[_Node, ...]

    def tests(self) -> Iterator[_Test]:
        for part in self.parts:
            yield from part.tests()

    def truth(self, facts: pd.DataFrame) -> pd.Series:
        truths = [part.truth(facts) for part in self.parts]
        return ~truths[0] if self.join is operator.invert else reduce(self.join, truths)


_Node = _Test | _Joined


def _node(node: ast.expr) -> _Node:
    match node:
        case ast.BoolOp(op=word, values=parts):
            return _Joined(operator.and_ if isinstance(word, ast.And) else operator.or_, tuple(map(_node, parts)))
        case ast.UnaryOp(op=ast.Not(), operand=part):
            return _Joined(operator.invert, (_node(part),))
        case ast.Compare(left=first, ops=signs, comparators=others):
            sides = zip(signs, pairwise([first, *others]), strict=True)
            return _Joined(operator.and_, tuple(_comparison(left, sign, right) for sign, (left, right) in sides))
        case ast.Name(id=name) | ast.Constant(value=str(name)):
            return _Test(name, "", operator.eq, ("yes",))
    raise SyntaxError


def _comparison(left: ast.expr, sign: ast.cmpop, right: ast.expr) -> _Node:
    if type(sign) in _OPPOSITES:
        return _Joined(operator.invert, (_comparison(left, _OPPOSITES[type(sign)](), right),))
    if isinstance(sign, ast.Is):
        if ast.unparse(right).lower() not in _MISSING:
            raise SyntaxError
        return _Test(*_subject(left), None)
    if isinstance(sign, ast.In):
        options = right.elts if isinstance(right, ast.Tuple | ast.List | ast.Set) else [right]
        return _Test(*_subject(left), operator.eq, tuple(map(_literal, options)))
    if isinstance(left, ast.Call) or isinstance(_literal(left), str):
        return _Test(*_subject(left), _COMPARISONS[type(sign)], (_literal(right),))
    return _Test(*_subject(right), _COMPARISONS[_MIRRORED[type(sign)]], (_literal(left),))


def _subject(node: ast.expr) -> tuple[str, _Change]:
    """The column that is tested, and whether its change is meant."""
    match node:
        case ast.Call(func=ast.Name(id="change" | "rise" | "fall" as change), args=[column], keywords=[]):
            return _text(_literal(column)), change
    return _text(_literal(node)), ""


def _literal(node: ast.expr) -> Value:
    match node:
        case ast.Name(id=text) | ast.Constant(value=str(text)):
            return text
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=ast.Constant(value=int(number) | float(number))):
            return float(-number if isinstance(sign, ast.USub) else number)
    raise SyntaxError


def _matches(value: Value, column: pd.Series) -> list[Value]:
    """`value` as `column` would hold it, if it can."""
    if pd.api.types.is_numeric_dtype(column):
        return [] if pd.isna(_number(value)) else [_number(value)]
    categories = column.dropna().unique()
    spelled_alike = [each for each in categories if str(each).lower() == _text(value).lower()]
    return spelled_alike or [each for each in categories if _number(str(each)) == _number(value)]


def _number(value: Value) -> float:
    return _YES_NO.get(value.lower(), float("nan")) if isinstance(value, str) else value


def _text(value: Value) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"


def _missing_hint(column: pd.Series, value: Value) -> str:
    return f" For a blank, write: {column.name} is missing" if _text(value).lower() in _MISSING else ""
