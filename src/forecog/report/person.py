"""One person's history and forecast as a figure. Unlike a report, it shows a participant's own values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from forecog.cohort import Cohort, CohortLike, Roster, as_cohort
from forecog.errors import InputError, warn_of
from forecog.files import PathLike
from forecog.learners import Forecast, risk_interval
from forecog.model import Model, Prognosis, as_model
from forecog.report.charts import GUIDE, Panel, Pen, Scale, Series, curves, key, panel_width, pen
from forecog.report.charts.marks import INK, QUIET, Line
from forecog.report.document import Figure

if TYPE_CHECKING:
    import matplotlib.figure

_POINTS = 61
_SEEN, _FORECAST, _COMPETING = Pen(INK, marker="o", width=0.8), pen(0), pen(1)
_DIAGNOSES = {"CN": "^", "nondemented": "s", "MCI": "D", "dementia": "v"}


def plot_forecast(
    model: Model | PathLike, cohort: CohortLike, participant: str | None = None, *, years: float = 5
) -> matplotlib.figure.Figure:
    """Draw one person's history and forecast.

    Parameters
    ----------
    model
        A fitted `Model`, or the path of its file.
    cohort
        The participants' visits: a `Cohort`, or anything that `read_cohort` reads, such as a path or a DataFrame.
    participant
        The ID of the person to draw. It may be left out if the cohort is one person.
    years
        How many years ahead to draw. The curves stop sooner if the training follow-up was shorter.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for the risk and one for each score. It shows the person's own values.

    Examples
    --------
    >>> forecog.plot_forecast("model.forecog", "visits.csv", "P017").savefig("P017.png")
    """
    if not 0 < years < float("inf"):
        raise InputError(f"A forecast cannot be drawn {years} years ahead. Give a positive number.")
    prognosis = as_model(model).prognosis(_one_person(as_cohort(cohort), participant))
    for reason in prognosis.refusals.values():
        raise InputError(f"There is no forecast to plot: {reason}. Choose another participant.")
    warn_of(prognosis.notes)
    return person_figure(prognosis, years)


def person_figure(prognosis: Prognosis, years: float) -> matplotlib.figure.Figure:
    """A panel for the risk and one for each score, for the one person of `prognosis`, up to `years` ahead."""
    from forecog.report.plotting import matplotlib_figure

    card, visits = prognosis.card, prognosis.landmarks.visits
    forecast = prognosis.forecast(np.linspace(0, min(years, card.training.follow_up), _POINTS))
    history = visits.assign(years=visits["years"] - visits["origin"].iloc[-1])
    has_risk = forecast.risk is not None and bool(np.isfinite(forecast.risk).any())
    if not (has_risk or forecast.scores):
        reason = prognosis.warnings[0] if forecast.risk is not None else f"{card.name} gives only classes"
        raise InputError(f"There is no risk or score to plot for this person: {reason}. Use predict.")

    start, end = history["years"].iloc[0], forecast.horizons[-1]
    time = Scale("Years from the latest visit", (start - 0.04 * (end - start), end))
    width = panel_width(has_risk + len(forecast.scores))
    entries = {"Measured": _SEEN} if forecast.scores else {}
    has_band = bool(forecast.lows) or forecast.risk_error is not None
    entries["Forecast, with its 90% interval" if has_band else "Forecast"] = _FORECAST
    panels = list(_score_panels(prognosis, forecast, history, time, width))
    if has_risk:
        assert card.question.endpoint
        series = _risk_series(forecast, history, card.question.endpoint.competing_label)
        entries |= {name: each.pen for name, each in series.items() if name}
        title, risk = f"Risk of {card.question.endpoint.label}", Scale("Risk", (-0.04, 1), percent=True)
        panels.insert(0, curves(list(series.values()), title=title, x=time, y=risk, width=width))

    panels = [replace(each, marks=[Line([0, 0], each.y.limits, GUIDE), *each.marks]) for each in panels]
    stamp = "Synthetic data. " * (card.synthetic or prognosis.cohort.synthetic) + "For research only."
    return matplotlib_figure(Figure("person", "History and forecast", panels=panels, key=key(entries)), stamp)


def _risk_series(forecast: Forecast, history: pd.DataFrame, competing: str) -> dict[str, Series]:
    """By what the key calls each. Past diagnoses lie along the foot."""
    assert forecast.risk is not None
    band = () if forecast.risk_error is None else risk_interval(forecast.risk[0], forecast.risk_error[0])
    series = {"": Series(forecast.horizons, forecast.risk[0], _FORECAST, *band)}
    if forecast.competing_risk is not None:
        series[f"Risk of {competing} first"] = Series(forecast.horizons, forecast.competing_risk[0], _COMPETING)
    for diagnosis, marker in _DIAGNOSES.items():
        if len(times := history.loc[history["diagnosis"].eq(diagnosis), "years"]):
            series[f"Diagnosed {diagnosis}"] = Series(times, 0 * times, Pen(QUIET, marker=marker, width=0))
    return series


def _score_panels(
    prognosis: Prognosis, forecast: Forecast, history: pd.DataFrame, time: Scale, width: float
) -> Iterator[Panel]:
    for name, central in forecast.scores.items():
        score, seen = prognosis.card.question.measures[name], history[history[name].notna()]
        band = (forecast.lows[name][0], forecast.highs[name][0]) if name in forecast.lows else (None, None)
        series = [Series(seen["years"], seen[name], _SEEN), Series(forecast.horizons, central[0], _FORECAST, *band)]
        yield curves(series, title=score.label, x=time, y=Scale(score.unit or score.label), width=width)


def _one_person(cohort: Cohort, participant: str | None) -> Cohort:
    people = list(cohort.visits["participant"].unique())
    found = people if participant is None else Roster(people).candidates(str(participant))
    if len(found) != 1:
        problem = f"has {len(people):,} people" if participant is None else f'has no one participant "{participant}"'
        raise InputError(f"The table {problem}. Name one of its participants: {', '.join(people[:3])}, and so on.")
    visits = cohort.visits[cohort.visits["participant"].eq(found[0])]
    return replace(cohort, visits=visits.reset_index(drop=True), empty_participants=())
