"""What every request passes through: the access check, the limit on its size, and the security headers."""

import asyncio
import contextlib

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftmill_consumers.console.access import Access
from driftmill_consumers.console.replies import failure

MOST_BODY_BYTES = 4 * 1024 * 1024
_DISCARD_SECONDS = 2.0
_TOO_LARGE = f"a request may have {MOST_BODY_BYTES:,} bytes at most"
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


class Gate:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers, received = dict(scope["headers"]), 0
        caching = b"no-store" if scope["path"].startswith("/api") else b"no-cache"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS, (b"cache-control", caching)]
            await send(message)

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_BODY_BYTES:
                if message.get("more_body"):
                    await _discard_body(receive)
                raise HTTPException(413, _TOO_LARGE)
            return message

        refusal = self._access.refusal(scope["path"], headers)
        if refusal is None and int(headers.get(b"content-length", 0)) > MOST_BODY_BYTES:
            refusal = 413, _TOO_LARGE
            if b"expect" not in headers:
                await _discard_body(receive)
        app = failure(*refusal) if refusal else self._app
        await app(scope, receive_within_limit, send_with_headers)


async def _discard_body(receive: Receive) -> None:
    """A client that is cut off while it sends would see a broken pipe, and never the reason."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_DISCARD_SECONDS):
            while (await receive()).get("more_body"):
                pass
