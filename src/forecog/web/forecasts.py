"""One person's forecast as JSON: `POST /api/forecast`."""

from __future__ import annotations

from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError

from forecog.model import Model, Prognosis
from forecog.web.form import read_visits
from forecog.web.guards import Refusal
from forecog.web.limits import MAX_VISITS


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    visits: list[dict[str, float | str | None]] = Field(min_length=1, max_length=MAX_VISITS)
    horizons: list[float] | None = None
    explain_at: NonNegativeFloat | None = None
    scan: dict[str, float | str | bool | None] | None = None


def forecast(model: Model, body: bytes) -> dict[str, Any]:
    asked = _parsed(body)
    person = read_visits(model.card, asked.visits)
    if person.visits.empty:
        raise Refusal("No forecast: none of the inputs is given. Enter at least one value.")
    if asked.scan:
        person = person.with_latest_scan(pd.DataFrame([asked.scan]))
    prognosis = model.prognosis(person)
    for reason in prognosis.refusals.values():
        raise Refusal(f"No forecast: {reason}.")
    table = prognosis.table(asked.horizons)
    explained_at = float(table["horizon"].iloc[-1]) if asked.explain_at is None else asked.explain_at
    known = prognosis.landmarks.known.iloc[0][model.card.question.input_names]
    return {
        "forecast": records(table.drop(columns="participant")),
        "explanation": records(prognosis.explanation(explained_at).drop(columns="participant")),
        "explained_at": explained_at,
        "history": records(_history(prognosis)),
        "values": known.dropna().to_dict(),
        "missing": list(known.index[known.isna()]),
        "unusual": [name for name, flags in prognosis.unusual.items() if flags[0]],
        "warnings": [warning for warning in prognosis.warnings[0].split("; ") if warning],
        "notes": [*person.notes, *person.notices],
        "synthetic": model.card.training.synthetic or person.synthetic,
    }


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, which has null in place of NaN."""
    names, rows = list(table.columns), table.to_numpy(dtype=object, na_value=None).tolist()
    return [dict(zip(names, row, strict=True)) for row in rows]


def _parsed(body: bytes) -> _Request:
    try:
        return _Request.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][:3]))[:80] or "The request"
        raise Refusal(f'{place}: {fault["msg"]}. Send JSON like {{"visits": [{{"years": 0, "mmse": 27}}]}}.') from None


def _history(prognosis: Prognosis) -> pd.DataFrame:
    """The scores at each visit, on the forecast's clock."""
    visits = prognosis.landmarks.visits
    scores = {score.name: visits[score.name] for score in prognosis.card.question.scores}
    return pd.DataFrame({"horizon": visits["years"] - visits["origin"].iloc[-1], **scores})
