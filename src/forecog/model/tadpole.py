"""Forecasts in the submission layout of the TADPOLE challenge."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from forecog.cohort.arrays import DAYS_A_YEAR
from forecog.errors import InputError, InputWarning
from forecog.learners import interpolate
from forecog.model.prognosis import Prognosis

MONTHS = 60
CHALLENGE_YEAR = 2018
_STAGES = {"CN": "CN", "MCI": "MCI", "dementia": "AD"}
_SCORES = {"adas13": "ADAS13", "ventricles": "Ventricles_ICV"}
# The challenge weights an error by one over its interval's width, so none may be empty.
_NARROWEST = 1e-3


def tadpole_submission(
    prognosis: Prognosis, *, first_month: str | None = None, tell: Callable[[str], None] | None = None
) -> pd.DataFrame:
    """Forecasts as the challenge's scorer takes them: sixty monthly rows a person.

    An outcome that the model does not forecast is left blank, as the challenge allows. The scorer cannot take a gap in
    an outcome, so a month beyond the training follow-up repeats the last forecast within it.

    Parameters
    ----------
    prognosis
        The people, as a model sees them.
    first_month
        Such as `2018-01`. By default the January after the table's last visit, and 2018 at the earliest. Where visits
        have no dates, month 1 is a month after each person's latest visit.
    tell
        Called with a note if any month is beyond the follow-up. By default the note is an `InputWarning`.
    """
    known = prognosis.landmarks.known
    origin = known["date"] + pd.to_timedelta((known["origin"] - known["years"]) * DAYS_A_YEAR, unit="D")
    months = _months(origin, first_month)
    ahead = (months.to_numpy() - origin.to_numpy()[:, None]) / np.timedelta64(1, "D") / DAYS_A_YEAR
    ahead = np.where(np.isnan(ahead), np.arange(1, MONTHS + 1) / 12, ahead)
    if (ahead < 0).any():
        raise InputError(f"--first-month {first_month} lies before some people's latest visit. Choose a later month.")
    follow_up = prognosis.card.training.follow_up
    grid = np.append(np.arange(0, follow_up, 0.25), follow_up)
    forecast = prognosis.forecast(grid)
    if not (forecast.stages or forecast.scores.keys() & _SCORES):
        raise InputError(
            "TADPOLE asks for CN, MCI and dementia, ADAS13 or ventricles, and this model forecasts none of them. "
            "Train the ensemble on a cohort that has them."
        )

    reach = [follow_up]

    def monthly(curves: np.ndarray | None) -> np.ndarray:
        if curves is None or not (given := ~np.isnan(curves).all(axis=0)).any():
            return np.full(ahead.shape, np.nan)
        reach.append(grid[given][-1])
        return interpolate(grid[given], curves[:, given], ahead)

    columns = {f"{label} relative probability": monthly(forecast.stages.get(stage)) for stage, label in _STAGES.items()}
    for name, label in _SCORES.items():
        central, low, high = (
            monthly(part.get(name)) for part in (forecast.scores, forecast.lows_50, forecast.highs_50)
        )
        parts = {
            label: central,
            f"{label} 50% CI lower": low,
            f"{label} 50% CI upper": np.maximum(high, low + _NARROWEST),
        }
        divisor = _icv(prognosis)[:, None] if name == "ventricles" else 1
        columns |= {column: values / divisor for column, values in parts.items()}
    if beyond := int((ahead > min(reach)).sum()):
        note = (
            f"{beyond:,} of the {ahead.size:,} rows lie beyond the training follow-up of {min(reach):g} years. They "
            "repeat the last forecast within it, since the challenge's scorer cannot take a blank, and so they "
            "understate decline. Train on longer follow-up, or give an earlier --first-month."
        )
        (tell or partial(warnings.warn, category=InputWarning, stacklevel=2))(note)
    return pd.DataFrame(
        {
            "RID": np.repeat(known["participant"].str.replace(r"^\d{3}_S_0*", "", regex=True).to_numpy(), MONTHS),
            "Forecast Month": np.tile(np.arange(1, MONTHS + 1), len(known)),
            "Forecast Date": np.tile(months.strftime("%Y-%m"), len(known)),
            **{column: values.ravel().round(8) for column, values in columns.items()},
        }
    )


def _months(origin: pd.Series, first_month: str | None) -> pd.DatetimeIndex:
    year = max(CHALLENGE_YEAR, origin.max().year + 1) if origin.notna().any() else CHALLENGE_YEAR
    first = pd.to_datetime(first_month or f"{year}-01", format="%Y-%m", errors="coerce")
    if pd.isna(first):
        raise InputError(f'--first-month "{first_month}" is not a year and month. Write, say, 2018-01.')
    return pd.date_range(first, periods=MONTHS, freq="MS")


def _icv(prognosis: Prognosis) -> np.ndarray:
    typical = next((each.typical for each in prognosis.card.training.inputs if each.measure.name == "icv"), np.nan)
    return prognosis.landmarks.known.reindex(columns=["icv"])["icv"].fillna(typical).to_numpy(dtype=float)
