"""`--where`: a condition on the facts known at a visit. It is parsed into comparisons and never run as code."""

from __future__ import annotations

import ast
import operator
import re
from functools import reduce
from itertools import pairwise

import pandas as pd

from forecog.errors import InputError

_MAX_LENGTH = 1000
_EXAMPLE = 'Write comparisons joined by "and", "or" and "not", such as: age >= 65 and diagnosis in (CN, MCI)'
_COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def satisfies(facts: pd.DataFrame, condition: str) -> pd.Series:
    """Which rows meet `condition`. A row whose missing values leave it undecided does not."""
    try:
        if len(condition) > _MAX_LENGTH:
            raise _Unusable(f"it is over {_MAX_LENGTH} characters long.")
        tree = ast.parse(re.sub(r"(?<![<>=!])=(?!=)", "==", condition.strip()), mode="eval")
        return _truth(tree.body, facts).fillna(False).astype(bool)
    except (SyntaxError, RecursionError):
        raise InputError(f'--where "{condition}" cannot be read. {_EXAMPLE}') from None
    except _Unusable as problem:
        raise InputError(f'--where "{condition[:_MAX_LENGTH]}": {problem}') from None


class _Unusable(Exception):
    pass


def _truth(node: ast.expr, facts: pd.DataFrame) -> pd.Series:
    match node:
        case ast.BoolOp(op=ast.And(), values=parts):
            return reduce(operator.and_, (_truth(part, facts) for part in parts))
        case ast.BoolOp(op=ast.Or(), values=parts):
            return reduce(operator.or_, (_truth(part, facts) for part in parts))
        case ast.UnaryOp(op=ast.Not(), operand=part):
            return ~_truth(part, facts)
        case ast.Compare(left=left, ops=signs, comparators=rights):
            sides = pairwise([left, *rights])
            tests = (_compare(one, sign, other, facts) for sign, (one, other) in zip(signs, sides, strict=True))
            return reduce(operator.and_, tests)
    raise SyntaxError


def _compare(left: ast.expr, sign: ast.cmpop, right: ast.expr, facts: pd.DataFrame) -> pd.Series:
    number_first = not isinstance(_literal(left), str)
    column = _column(right if number_first else left, facts)
    if isinstance(sign, ast.In | ast.NotIn):
        options = right.elts if isinstance(right, ast.Tuple | ast.List | ast.Set) else [right]
        found = column.isin([_value(option, column) for option in options])
        result = found if isinstance(sign, ast.In) else ~found
    elif type(sign) not in _COMPARISONS:
        raise SyntaxError
    elif not (pd.api.types.is_numeric_dtype(column) or isinstance(sign, ast.Eq | ast.NotEq)):
        raise _Unusable(f'"{column.name}" is a category, so compare it with ==, != or in.')
    else:
        sides = (_value(left, column), column) if number_first else (column, _value(right, column))
        result = _COMPARISONS[type(sign)](*sides)
    return result.astype("boolean").mask(column.isna())


def _column(node: ast.expr, facts: pd.DataFrame) -> pd.Series:
    name = str(_literal(node))
    by_lower_case = {str(column).lower(): column for column in facts}
    if name.lower() not in by_lower_case:
        raise _Unusable(f'the table has no "{name}". It has: {", ".join(facts.columns[:60])}.')
    return facts[by_lower_case[name.lower()]]


def _value(node: ast.expr, column: pd.Series) -> float | str:
    value = _literal(node)
    if pd.api.types.is_numeric_dtype(column):
        if isinstance(value, str):
            raise _Unusable(f'"{column.name}" holds numbers, and "{value}" is not one.')
        return value
    categories = {str(category).lower(): category for category in column.dropna().unique()}
    text = value.lower() if isinstance(value, str) else f"{value:.15g}"
    if text not in categories:
        raise _Unusable(f'"{column.name}" is never "{value}". It is: {", ".join(sorted(categories.values())[:20])}.')
    return categories[text]


def _literal(node: ast.expr) -> float | str:
    match node:
        case ast.Name(id=text) | ast.Constant(value=str(text)):
            return text
        case ast.Constant(value=int(number) | float(number)):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number) | float(number))):
            return -number
    raise SyntaxError
