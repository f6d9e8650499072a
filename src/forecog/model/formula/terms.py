"""The terms of a formula, such as `age - 75`, `sex == M` or `log(ptau) * apoe4`.

A term is parsed into a tree of the few operations below, and that tree is evaluated. It is never run as code.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import reduce
from itertools import pairwise
from keyword import iskeyword
from typing import Any, TypeAlias

import numpy as np

from forecog.stats.splines import spline_weights

Tree: TypeAlias = float | tuple[Any, ...]
"""A number; `("input", name)`; `("is", name, category)`; `("missing", name)`; or an operation and its operands."""

Categories: TypeAlias = Mapping[str, Sequence[str]]
"""The categories of each input, by its name. An input that is a number has none."""

MAX_CHARACTERS = 500

OPERATIONS: Mapping[str, Callable[..., np.ndarray]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "min": np.minimum,
    "max": np.maximum,
}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_OPERANDS = {"log": 1, "log2": 1, "log10": 1, "sqrt": 1, "min": 2, "max": 2}
_EXAMPLES = 'Write a term such as "age - 75", "sex == M", "60 <= age < 70", "log(ptau)" or "age * apoe4".'

# Papers write signs that Python's parser reads otherwise or not at all. Quoted categories are left as they are.
_SIGNS = {"^": "**", "=": "==", "≤": "<=", "≥": ">=", "\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": "*"}
_TOKEN = re.compile(r"""(?P<kept>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[<>=!]=)|`(?P<name>[^`]*)`|(?P<sign>\W)""")


class TermError(ValueError):
    """A mistake in a term, with its remedy. Whoever reads the file adds the line."""


def parse(text: str, inputs: Categories) -> list[Tree]:
    """The columns that a term stands for: one, or for a restricted cubic spline one fewer than its knots.

    Parameters
    ----------
    text
        The term as it is written.
    inputs
        The inputs that it may name, each with its categories.
    """
    if len(text) > MAX_CHARACTERS:
        raise TermError(f"This term is over {MAX_CHARACTERS} characters long. Split it into several.")
    try:
        with warnings.catch_warnings(action="error", category=SyntaxWarning):
            node = ast.parse(_TOKEN.sub(_respelt, text).strip(), mode="eval").body
        parser = _Parser(inputs)
        return parser.spline(node.args) if isinstance(node, ast.Call) and _callee(node) == "rcs" else [parser(node)]
    except TermError:
        raise
    except (SyntaxError, ValueError, RecursionError, OverflowError):
        raise TermError(f'"{text}" cannot be read as a term. {_EXAMPLES}') from None


def evaluate(tree: Tree, values: Mapping[str, np.ndarray], absent: Mapping[str, np.ndarray]) -> np.ndarray:
    """The value of a term for each person. A comparison is 1 where it holds and 0 where it does not.

    Parameters
    ----------
    tree
        From `parse`.
    values
        Each input, with the formula's own value wherever it has one for a gap.
    absent
        Where each input was not given.
    """
    match tree:
        case ("input", name):
            return values[name]
        case ("is", name, category):
            return (values[name] == category).astype(float)
        case ("missing", name):
            return absent[name].astype(float)
        case (operation, *operands):
            arrays = [evaluate(operand, values, absent) for operand in operands]
            with np.errstate(all="ignore"):
                result = OPERATIONS[operation](*arrays).astype(float)
            # A comparison with the logarithm of a negative number is undefined too, and not merely false.
            return np.where(np.isnan(sum(arrays)), np.nan, result)
    return np.asarray(tree)


def inputs_of(tree: Tree) -> Iterator[str]:
    """The names of the inputs in a term, once for each time that they appear."""
    match tree:
        case ("input" | "is" | "missing", name, *_):
            yield name
        case (_, *operands):
            for operand in operands:
                yield from inputs_of(operand)


def written_name(name: str) -> str:
    """An input's name as a term must write it: between backticks, unless it is a plain word."""
    return name if _is_plain_word(name) else f"`{name}`"


def written_category(category: str) -> str:
    """A category as a term must write it: between quotes, unless it is a plain word."""
    return category if _is_plain_word(category) else repr(category)


def _is_plain_word(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not iskeyword(text)


def _respelt(token: re.Match[str]) -> str:
    if token["name"] is not None:
        return f"input({token['name']!r})"
    return token["kept"] or _SIGNS.get(token["sign"], token["sign"])


def _callee(node: ast.Call) -> str:
    return node.func.id if isinstance(node.func, ast.Name) and not node.keywords else ""


def _product(factors: Sequence[Tree]) -> Tree:
    return reduce(lambda left, right: ("*", left, right), factors)


class _Parser:
    """Turns Python's syntax tree into ours, and refuses every kind of node that it does not know."""

    def __init__(self, inputs: Categories) -> None:
        self.inputs = inputs

    def __call__(self, node: ast.expr) -> Tree:
        if name := self._input(node):
            if categories := self.inputs[name]:
                example = f"{written_name(name)} == {written_category(categories[-1])}"
                raise TermError(f'{name} is a category, so it is no number. Compare it, as in "{example}".')
            return ("input", name)
        match node:
            case ast.Constant(value=int() | float() as number) if np.isfinite(float(number)):
                return float(number)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -inner if isinstance(inner := self(operand), float) else ("-", 0.0, inner)
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _ARITHMETIC:
                return (_ARITHMETIC[type(operator)], self(left), self(right))
            case ast.BoolOp(op=ast.And(), values=conditions):
                return _product([self(each) for each in conditions])
            case ast.BoolOp(op=ast.Or(), values=conditions):
                return reduce(lambda left, right: ("max", left, right), map(self, conditions))
            case ast.Compare(left=left, ops=operators, comparators=others):
                links = zip(operators, pairwise([left, *others]), strict=True)
                return _product([self._comparison(operator, *sides) for operator, sides in links])
            case ast.Call():
                return self._function(node)
        raise TermError(f'"{ast.unparse(node)}" cannot be part of a term. {_EXAMPLES}')

    def spline(self, arguments: Sequence[ast.expr]) -> list[Tree]:
        """The columns of a restricted cubic spline: x, and then sums of the truncated cubes max(x - knot, 0)^3."""
        x, *given = [self(each) for each in arguments] or [0.0]
        knots = [knot for knot in given if isinstance(knot, float)]
        if len(knots) < max(len(given), 3) or knots != sorted(set(knots)):
            raise TermError('A spline needs an input and three or more rising knots, as in "rcs(age, 65, 75, 85)".')

        cubes: list[Tree] = [("^", ("max", ("-", x, knot), 0.0), 3.0) for knot in knots]
        columns: list[Tree] = [x]
        for term, weights in enumerate(spline_weights(np.array(knots)).tolist()):
            own, next_to_last, last = (("*", weights[knot], cubes[knot]) for knot in (term, -2, -1))
            columns.append(("+", ("+", own, next_to_last), last))
        return columns

    def _input(self, node: ast.expr) -> str | None:
        """The input that `node` names, in any case of letters, or None if it is not a name."""
        match node:
            case ast.Name(id=written) | ast.Call(func=ast.Name(id="input"), args=[ast.Constant(value=str(written))]):
                by_key = {name.lower(): name for name in self.inputs}
                if written.lower() in by_key:
                    return by_key[written.lower()]
                guesses = get_close_matches(written.lower(), by_key, n=1)
                guess = f'Did you mean "{by_key[guesses[0]]}"? If not, a' if guesses else "A"
                raise TermError(f'There is no input called "{written}". {guess}dd it as [inputs.{written}].')
        return None

    def _comparison(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Tree:
        match operator:
            case ast.Lt() | ast.LtE():
                return ("<" if isinstance(operator, ast.Lt) else "<=", self(left), self(right))
            case ast.Gt() | ast.GtE():
                return ("<" if isinstance(operator, ast.Gt) else "<=", self(right), self(left))
            case ast.NotEq():
                return ("-", 1.0, self._comparison(ast.Eq(), left, right))
            case ast.Eq() if (name := self._input(left)) and self.inputs[name]:
                return ("is", name, self._category(name, right))
            case ast.Eq():
                return ("==", self(left), self(right))
        raise TermError('A comparison uses <, <=, >, >=, == or !=. Join several with "and" or "or".')

    def _category(self, name: str, node: ast.expr) -> str:
        written = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
        categories = self.inputs[name]
        for category in (written, *categories):
            if category in categories and category.lower() == written.lower():
                return category
        choices = ", ".join(map(written_category, categories))
        raise TermError(f'{name} has no category "{written}". Choose from {choices}.')

    def _function(self, node: ast.Call) -> Tree:
        function = "log" if _callee(node) == "ln" else _callee(node)
        if function == "missing" and len(node.args) == 1 and (name := self._input(node.args[0])):
            return ("missing", name)
        if len(node.args) == _OPERANDS.get(function):
            return (function, *map(self, node.args))
        raise TermError(
            f'"{ast.unparse(node)}" cannot be part of a term. The functions are log(x), log2(x), log10(x), sqrt(x), '
            "min(x, y), max(x, y) and missing(input). A spline, rcs(x, knots...), must be a whole term."
        )
