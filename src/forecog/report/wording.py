"""How numbers, times and names are written, the same way throughout."""

from __future__ import annotations

from collections.abc import Iterable
from math import isnan

from forecog.evaluation import Metric
from forecog.report.content import Content
from forecog.report.document import Cell

MINUS, DASH = "\N{MINUS SIGN}", "\N{EN DASH}"
WITHHELD = "withheld"
_READINGS = {"higher": "higher is better", "lower": "lower is better"}
_MODALITIES = {"mri": "MRI", "pet": "PET", "csf": "CSF"}


def origin(content: Content, *, first: bool = False) -> str:
    """Where time is counted from: every landmark, or only each person's `first`."""
    return "baseline" if content.task.baseline_only else "the first landmark" if first else "the landmark"


def cases(content: Content) -> str:
    """What a forecast is made for, in the plural."""
    return "people" if content.task.baseline_only else "landmarks"


def horizon(content: Content, years: float) -> str:
    """In months if the task has months of its own, and otherwise in years."""
    return when(years, months=bool(content.question.horizons))


def modality_label(modality: str) -> str:
    return _MODALITIES.get(modality, modality.capitalize())


def reading(metric: Metric) -> str:
    """Which way is better."""
    return "ideally 1" if metric.ideal == 1 else _READINGS.get(metric.better, "")


def with_unit(label: str, unit: str) -> str:
    return f"{label} ({unit})" if unit else label


def number(value: float, spec: str) -> str:
    """With a true minus sign, and none on a value that rounds to zero."""
    if isnan(value):
        return DASH
    sign, spec = ("+", spec[1:]) if spec.startswith("+") else ("", spec)
    return format(value, f"{sign}z,{spec}").replace("-", MINUS)


def estimate(value: float, low: float, high: float, spec: str) -> Cell:
    lower, upper = number(low, spec), number(high, spec)
    wide = lower != upper and not isnan(value + low + high)
    return Cell(number(value, spec), f"{lower.removesuffix('%')} to {upper}" if wide else "")


def quoted(cell: Cell) -> str:
    """An estimate as a sentence gives it, with its interval in brackets."""
    return f"{cell.text} ({cell.detail})" if cell.detail else cell.text


def three_figures(size: float) -> str:
    """A format for numbers of about this size."""
    size = abs(size)
    return ".0f" if size >= 200 else ".1f" if size >= 10 else ".2f" if size >= 0.1 else ".2g"


def mean_and_sd(mean: float, sd: float, *, like: float) -> str:
    """With about three figures of `like`, so that the cells of a row have the same decimals."""
    if isnan(mean):
        return WITHHELD
    size = abs(mean if isnan(like) else like)
    spec = three_figures(max(size, min(sd, 1)))
    return f"{number(mean, spec)} ({number(sd, spec)})"


def count(people: float) -> str:
    return WITHHELD if isnan(people) else f"{people:,.0f}"


def share(value: float) -> str:
    """Never 0% or 100% unless it is so."""
    if isnan(value):
        return WITHHELD
    return "<1%" if 0 < value < 0.005 else ">99%" if 0.995 <= value < 1 else f"{value:.0%}"


def percent(value: float) -> str:
    """Exactly, as for a threshold that someone chose."""
    return f"{100 * value:g}%"


def count_and_share(people: float, part: float) -> str:
    return WITHHELD if isnan(people) else f"{count(people)} ({share(part)})" if people else "0"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, ".3f" if p < 0.1 else ".2f")


def when(years: float, *, months: bool = False) -> str:
    return plural(round(12 * years, 2), "month") if months else plural(round(years, 2), "year")


def plural(amount: float, noun: str) -> str:
    return f"{amount:,.10g} {noun}{'' if amount == 1 else 's'}"


def listed(items: Iterable[str], *, most: int = 12) -> str:
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def capital(text: str) -> str:
    """Except for a word such as mAUC."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]
