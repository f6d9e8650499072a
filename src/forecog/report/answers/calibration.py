"""Whether the first model's risks match what happened, and whether its intervals hold."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

from forecog.report import wording
from forecog.report.document import Note, Tone
from forecog.report.estimates import Estimates

TOLERANCE = 0.2
"""How far observed/expected and the calibration slope may lie from 1."""
_NEGLIGIBLE, _WIDEST_INTERVAL = 0.1, 0.25
_LEAST_COVERAGE = 0.88

_FAULTS = {
    "observed_expected": ("too high", "too low"),
    "calibration_slope": ("too extreme", "too close to the average"),
}
"""What a value below 1, and one above it, says of the risks."""


class Calibration(IntEnum):
    GOOD = 0
    NEAR = 1
    UNKNOWN = 2
    POOR = 3

    @classmethod
    def of(cls, value: float, low: float, high: float) -> Calibration:
        """Of a figure that should be 1. An interval that merely includes 1 does not show that it is."""
        error = abs(value - 1) if low > 1 or high < 1 else 0
        if error > _NEGLIGIBLE:
            return cls.POOR if error > TOLERANCE else cls.NEAR
        return cls.GOOD if low >= 1 - _WIDEST_INTERVAL and high <= 1 + _WIDEST_INTERVAL else cls.UNKNOWN


_ANSWERS: dict[Calibration, tuple[str, Tone]] = {
    Calibration.GOOD: ("Yes", "good"),
    Calibration.NEAR: ("Roughly", "neutral"),
    Calibration.UNKNOWN: ("This cohort cannot tell", "neutral"),
    Calibration.POOR: ("No", "caution"),
}


def calibration(estimates: Estimates) -> Calibration:
    """The worst of what is known about the first model's risks."""
    if any(_other_faults(estimates)):
        return Calibration.POOR
    return max(_main_standings(estimates))


def calibration_answer(estimates: Estimates) -> Note:
    if not estimates.has(estimates.first, "c_index"):
        return _interval_answer(estimates)
    answer, tone = _ANSWERS[calibration(estimates)]
    if _wrong_only_elsewhere(estimates):
        answer = "Not all of them"
    return Note(f"Are its risks calibrated? {answer}.", _evidence(estimates), tone)


def calibration_in_brief(estimates: Estimates) -> str:
    standing, faults = calibration(estimates), wording.listed(_main_faults(estimates))
    if _wrong_only_elsewhere(estimates):
        return " ".join(_other_faults(estimates))
    if faults:
        return f"Its risks are {faults}."
    if standing is Calibration.UNKNOWN:
        return "This cohort is too small to show that its risks are right."
    return "Its risks match those observed."


def narrow_intervals(estimates: Estimates) -> str:
    """A sentence on the 90% intervals that clearly held too few scores. Blank if there are none."""
    narrow = [
        f"{estimates.cell(estimates.first, metric).text} for {label}"
        for label, metric in _coverage_metrics(estimates).items()
        if estimates.get(estimates.first, metric)[2] < _LEAST_COVERAGE
    ]
    return f"Its 90% intervals are too narrow: they held {wording.listed(narrow)}." if narrow else ""


def _evidence(estimates: Estimates) -> str:
    first, years = estimates.first, estimates.assessment.main_horizon
    if not years or not estimates.has(first, "observed_expected"):
        return "No horizon has enough people and events to check the risks."

    figures = f"the observed risk was {estimates.quote(first, 'observed_expected', 'times the forecast one')}"
    if estimates.has(first, "calibration_slope"):
        figures += f" and the calibration slope was {estimates.quote(first, 'calibration_slope')}"
    sentences = [f"By {wording.when(years)}, {figures}, where 1 is ideal."]
    if faults := list(_main_faults(estimates)):
        sentences.append(f"So the risks are {wording.listed(faults)}.")
    elif calibration(estimates) is Calibration.UNKNOWN:
        sentences.append(f"The intervals leave room for an error of over {_WIDEST_INTERVAL:.0%}.")
    return " ".join([*sentences, *_other_faults(estimates)])


def _main_standings(estimates: Estimates) -> list[Calibration]:
    return [Calibration.of(*estimates.get(estimates.first, metric)) for metric in _FAULTS]


def _wrong_only_elsewhere(estimates: Estimates) -> bool:
    return any(_other_faults(estimates)) and Calibration.POOR not in _main_standings(estimates)


def _main_faults(estimates: Estimates) -> Iterator[str]:
    for (metric, faults), standing in zip(_FAULTS.items(), _main_standings(estimates), strict=True):
        value = estimates.get(estimates.first, metric)[0]
        if standing in (Calibration.NEAR, Calibration.POOR):
            yield f"{'a little ' if standing is Calibration.NEAR else ''}{faults[int(value > 1)]}"


def _other_faults(estimates: Estimates) -> Iterator[str]:
    """At other horizons, and of the competing event. Among so many figures, only a gross error is named."""
    first, assessment = estimates.first, estimates.assessment

    def fault(metric: str, years: float | None) -> str:
        value, low, high = estimates.get(first, metric, horizon=years)
        gross = abs(value - 1) > TOLERANCE and (low > 1 + _NEGLIGIBLE or high < 1 - _NEGLIGIBLE)
        return _FAULTS["observed_expected"][int(value > 1)] if gross else ""

    others = [years for years in estimates.horizons("risk") if years != assessment.main_horizon]
    for direction in _FAULTS["observed_expected"]:
        if wrong := [years for years in others if fault("observed_expected", years) == direction]:
            ratios = wording.listed(estimates.cell(first, "observed_expected", horizon=each).text for each in wrong)
            times = wording.listed(map(wording.when, wrong))
            yield f"By {times}, its risks are {direction} (observed/expected {ratios})."
    if (endpoint := assessment.question.endpoint) and (direction := fault("competing_observed_expected", None)):
        ratio = estimates.cell(first, "competing_observed_expected").text
        yield f"Its risks of {endpoint.competing_label} are {direction} (observed/expected {ratio})."


def _interval_answer(estimates: Estimates) -> Note:
    metrics = _coverage_metrics(estimates)
    if not metrics:
        return Note("Is it calibrated? Not checked.", "It gives no risk over time and no interval.")
    if narrow := narrow_intervals(estimates):
        return Note("Are its intervals calibrated? No.", narrow, "caution")
    held = (f"{estimates.quote(estimates.first, metric)} for {label}" for label, metric in metrics.items())
    sure = all(estimates.get(estimates.first, metric)[1] >= 0.9 - _NEGLIGIBLE / 2 for metric in metrics.values())
    answer, tone = _ANSWERS[Calibration.GOOD if sure else Calibration.UNKNOWN]
    return Note(f"Are its intervals calibrated? {answer}.", f"Its 90% intervals held {wording.listed(held)}.", tone)


def _coverage_metrics(estimates: Estimates) -> dict[str, str]:
    metrics = {target.label: target.metric_named("coverage") for target in estimates.of_kind("score")}
    return {label: metric for label, metric in metrics.items() if estimates.has(estimates.first, metric)}
