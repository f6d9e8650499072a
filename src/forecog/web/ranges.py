"""The values that a field may take, as numbers and in words."""

from __future__ import annotations

from forecog.cohort import DIAGNOSES, Measure

_MOST_LISTED = 5


def choices(measure: Measure) -> list[str]:
    """The categories that a form offers for `measure`."""
    if measure.name == "diagnosis":
        return [name for name in DIAGNOSES if name in (*measure.categories, "dementia") and name != "dead"]
    return list(measure.categories)


def allowed(measure: Measure) -> str:
    """The numbers that `measure` can be, in words; or nothing if it is open at either end."""
    if measure.low is None or measure.high is None:
        return ""
    possible = [f"{number:g}" for number in measure.possible_values]
    if 0 < len(possible) <= _MOST_LISTED:
        return f"{', '.join(possible[:-1])} or {possible[-1]}"
    return f"{measure.low:g} to {measure.high:g}" + (f", in steps of {possible[1]}" if possible else "")


def wanted(measure: Measure) -> str:
    """What to tell someone who gave `measure` a value that it cannot take."""
    if measure.kind == "category":
        return f"Choose one of {', '.join(choices(measure))}."
    if measure.possible_values:
        return f"Enter {allowed(measure)}."
    if allowed(measure):
        unit = "" if measure.unit in ("", "points") else f" {measure.unit}"
        return f"Enter a number from {allowed(measure)}{unit}."
    bounds = (("least", measure.low), ("most", measure.high))
    limit = "".join(f" of at {word} {bound:g}" for word, bound in bounds if bound is not None)
    return f"Enter a number{limit}, written like 1250.5."
