"""One person's forecast as JSON: `POST /api/forecast`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError

from forecog.cohort import Cohort
from forecog.cohort.sheets import parse_date
from forecog.model import Card, Model
from forecog.model.cautions import require_same_sources
from forecog.web.checks import Remark
from forecog.web.contradictions import contradictions
from forecog.web.form import Form, Visit, records, write_visits
from forecog.web.guards import Refusal
from forecog.web.limits import MAX_VISITS

_Scan = dict[str, float | str | bool | None]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    visits: list[dict[str, float | str | None]] = Field(min_length=1, max_length=MAX_VISITS)
    horizons: list[float] | None = None
    explain_at: NonNegativeFloat | None = None
    scan: _Scan | None = None
    scans: list[_Scan | None] = []


def forecast(model: Model, body: bytes) -> dict[str, Any]:
    """The answer of `model` to the JSON in `body`."""
    asked, card = _parsed(body), model.card
    visits, scan_notes = _with_scans(card, asked)
    form = Form(model, visits)
    person = form.read()
    if asked.scan and not person.visits.empty:
        person = person.with_latest_scan(pd.DataFrame([asked.scan]))
    if not _gives_an_input(card, person):
        raise form.refusal("No forecast: none of the inputs is given. Enter at least one value.", incomplete=True)

    prognosis = model.prognosis(person)
    for reason in prognosis.refusals.values():
        raise form.refusal(
            f"No forecast: {reason}.", _at_its_fields(card, visits, reason), missing=_missing(card, visits)
        )
    rows = _without_id(prognosis.table(asked.horizons))
    explained_at = rows[-1]["horizon"] if asked.explain_at is None else asked.explain_at
    landmark = prognosis.landmarks
    used = records(landmark.visits)[: landmark.rows[0] + 1]
    known = {name: value for visit in used for name, value in visit.items() if value is not None}
    return {
        "forecast": rows,
        "explanation": _without_id(prognosis.explanation(explained_at)),
        "explained_at": explained_at,
        "visits": write_visits(model, used),
        "history": _history(card, used),
        "values": {name: known[name] for name in card.question.input_names if name in known},
        "missing": [name for name in card.question.input_names if name not in known],
        "unusual": [name for name, flags in prognosis.unusual.items() if flags[0]],
        "doubts": form.doubts(start=used[-1]["years"]),
        "contradicted": contradictions(model, landmark, known, rows[0]),
        "warnings": [warning for warning in prognosis.warnings[0].split("; ") if warning],
        "notes": [*person.notes, *person.notices, *scan_notes, *_dating(card)],
        "synthetic": card.synthetic or person.synthetic,
    }


def _gives_an_input(card: Card, person: Cohort) -> bool:
    given = (name for name in card.question.input_names if name in person.visits)
    return any(not person.visits[name].array.isna().all() for name in given)


def _at_its_fields(card: Card, visits: Sequence[Visit], reason: str) -> list[Remark]:
    """A formula's `reason` for giving no risk, at the last given value of each input that it names."""
    remarks = []
    for measure in card.question.inputs if card.is_formula else ():
        given = [number for number, visit in enumerate(visits, start=1) if visit.get(measure.name) not in (None, "")]
        if given and re.search(rf"\b{re.escape(measure.name)}\b", reason):
            remarks.append(Remark((given[-1],), measure.name, f"{reason[0].upper()}{reason[1:]}."))
    return remarks


def _missing(card: Card, visits: Sequence[Visit]) -> list[str]:
    """The inputs that no visit gives."""
    return [name for name in card.question.input_names if all(visit.get(name) in (None, "") for visit in visits)]


def _without_id(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [{name: value for name, value in row.items() if name != "participant"} for row in records(table)]


def _parsed(body: bytes) -> _Request:
    try:
        asked = _Request.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][:3]))[:80] or "The request"
        raise Refusal(f'{place}: {fault["msg"]}. Send JSON like {{"visits": [{{"years": 0, "mmse": 27}}]}}.') from None
    if len(asked.scans) not in (0, len(asked.visits)):
        raise Refusal("scans: Give one for each visit, with null where a visit has none.")
    return asked


def _with_scans(card: Card, asked: _Request) -> tuple[list[Visit], list[str]]:
    """The visits with each one's scan among its values, and what is to be said of the scans."""
    visits: list[Visit] = []
    notes: list[str] = []
    for visit, scan in zip_longest(asked.visits, asked.scans):
        if scan:
            scanned = _empty_visit(visit.get("date")).with_latest_scan(pd.DataFrame([scan]))
            require_same_sources(card, scanned)
            visit = visit | _scan_values(card, scanned, visit.get("years"))
            notes += scanned.notices
        visits.append(visit)
    return visits, notes


def _empty_visit(date: float | str | None) -> Cohort:
    day = pd.Timestamp(parse_date(date))
    row = {"participant": "person", "years": 0.0, "origin": 0.0, "date": day, "diagnosis": None}
    return Cohort(pd.DataFrame([row]), {})


def _scan_values(card: Card, scanned: Cohort, years: float | str | None) -> dict[str, Any]:
    """A scan taken after its visit delays the moment from which all is known."""
    (row,) = records(scanned.visits)
    values = {name: row[name] for name in scanned.measures if name in card.question.measures}
    if row["origin"] and isinstance(years, float):
        values["origin"] = years + row["origin"]
    return values | ({"synthetic": "synthetic"} if scanned.synthetic else {})


def _dating(card: Card) -> list[str]:
    return [f"This model was {card.dating_caveat}."] if card.dating_caveat else []


def _history(card: Card, visits: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The scores at each visit, on the forecast's clock."""
    start, scores = visits[-1]["origin"], [score.name for score in card.question.scores]
    return [{"horizon": visit["years"] - start} | {name: visit[name] for name in scores} for visit in visits]
