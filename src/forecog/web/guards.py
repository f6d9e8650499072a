"""What keeps confidential values on this machine, and off its disk and its logs."""

from __future__ import annotations

import io
import traceback
from typing import IO, Any

from flask import Flask, Request, Response, abort, current_app, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, SecurityError

from forecog.errors import ForecogError
from forecog.web.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Reply = tuple[dict[str, Any], int]


class Refusal(ForecogError):
    """Input to put right, with `details` that let the page say where."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class _InMemoryRequest(Request):
    def _get_file_stream(self, *args: Any, **kwargs: Any) -> IO[bytes]:
        return io.BytesIO()


def guard(app: Flask, model_id: str) -> None:
    """Put the guards on `app`, which serves the model that `/api/model` calls `model_id`."""
    app.request_class = _InMemoryRequest
    app.config.update(
        # Any port is trusted, so that an SSH tunnel works. Another name would be a site's own, pointed at loopback.
        TRUSTED_HOSTS=["127.0.0.1", "localhost"],
        MAX_CONTENT_LENGTH=MAX_UPLOAD_BYTES,
        MAX_FORM_PARTS=MAX_UPLOAD_FILES,
    )
    app.before_request(_require_own_origin)
    app.before_request(lambda: _require_same_model(model_id))
    app.after_request(_add_headers)
    app.register_error_handler(ForecogError, _refused)
    app.register_error_handler(HTTPException, _not_allowed)
    app.register_error_handler(Exception, _failed)


def _require_own_origin() -> None:
    own = request.host_url.removesuffix("/")
    if request.headers.get("Origin", own) != own:
        abort(403, "Only forecog's own page may call it from a browser.")


def _require_same_model(model_id: str) -> None:
    """A page may outlast its server, and find another on the same port."""
    if request.headers.get("Forecog-Model", model_id) != model_id:
        abort(409, "forecog now serves another model than the one on this page.")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _refused(error: ForecogError) -> Reply:
    return {"error": str(error), **(error.details if isinstance(error, Refusal) else {})}, 422


def _not_allowed(error: HTTPException) -> Reply:
    message = error.description
    if isinstance(error, SecurityError):
        message = "forecog answers only at 127.0.0.1 and localhost."
    if isinstance(error, RequestEntityTooLarge):
        megabytes = (request.max_content_length or 0) // 2**20
        message = f"The request is over the limit of {megabytes} MB and {MAX_UPLOAD_FILES:,} files. Send less."
    return {"error": message}, error.code or 500


def _failed(error: Exception) -> Reply:
    """The log gets where it happened, and not the message, which may quote a person's values."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    current_app.logger.error("%s\n%s", type(error).__name__, frames)
    return {"error": f"forecog failed with {type(error).__name__}. Its terminal shows where; please report it."}, 500
