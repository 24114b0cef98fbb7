"""The API's answers, as JSON."""

from typing import Any

import msgspec
from starlette.responses import Response

_ENCODER = msgspec.json.Encoder()
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


def reply(content: Any, status: int = 200) -> Response:
    return Response(_ENCODER.encode(content), status, _HEADERS_BY_STATUS.get(status), "application/json")


def failure(status: int, cause: str) -> Response:
    # The cause may quote broken text.
    return reply({"error": cause.encode(errors="replace").decode()}, status)
