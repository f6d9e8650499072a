"""The page's routes."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from flask import Flask, Response, request

from forecog.model import Model
from forecog.web import forecasts, uploads
from forecog.web.description import describe
from forecog.web.form import Visit
from forecog.web.guards import Refusal, guard
from forecog.web.limits import MAX_JSON_BYTES


def create_app(
    model: Model, *, reading: Mapping[str, Any] | None = None, example: Sequence[Visit] | None = None
) -> Flask:
    """`reading` holds the options of `read_cohort` for uploaded tables. The page opens on `example`, if given."""
    app = Flask(__name__)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    description: dict[str, Any] = describe(model, example) | {"opens_on_example": example is not None}
    guard(app, description["id"])
    # A network compiles for each size of batch, which the first visitor should not wait for.
    with suppress(Refusal):
        forecasts.forecast(model, json.dumps({"visits": description["example"]}).encode())
    one_table, one_scan = threading.Lock(), threading.Lock()  # Each may take much of a laptop's memory.

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/model")
    def model_description() -> dict[str, Any]:
        return description

    @app.post("/api/forecast")
    def forecast() -> dict[str, Any]:
        request.max_content_length = MAX_JSON_BYTES
        return forecasts.forecast(model, request.get_data())

    @app.post("/api/table")
    def table() -> dict[str, Any]:
        with one_table:
            return uploads.read_table(model, request.files.getlist("file"), request.form, reading or {})

    @app.post("/api/scan")
    def scan() -> dict[str, Any]:
        with one_scan:
            return uploads.measure_scan(model, request.files.getlist("file"))

    return app
