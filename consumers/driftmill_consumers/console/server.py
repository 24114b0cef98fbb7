"""The web application, and the server that runs it."""

import contextlib
import logging
import mimetypes
import socket
from collections.abc import AsyncIterator, Callable
from importlib.metadata import version
from pathlib import Path

import uvicorn
from confluent_kafka import KafkaException
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from driftmill.config import Config
from driftmill.errors import UserError
from driftmill_consumers.console.access import Access
from driftmill_consumers.console.api import (
    alerts,
    clusters,
    dead_letters,
    label,
    models,
    overview,
    predict,
    records,
    rules,
)
from driftmill_consumers.console.gate import Gate
from driftmill_consumers.console.pipeline import Pipeline
from driftmill_consumers.console.replies import failure, reply

_STATIC = Path(__file__).with_name("static")
_SCREENS = (overview, label, alerts, clusters, rules, models, dead_letters, records)
_STOP_SECONDS = 3


def listen(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        # With its protocol named, asyncio sends small replies at once.
        return socket.socket(family, kind, protocol, socket.create_server(address, family=family).detach())
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"cannot listen on {host}, port {port}: {error}; choose another with --port"
        ) from error


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def run_server(config: Config, access: Access, listener: socket.socket, announce: Callable[[], None]) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    settings = uvicorn.Config(
        Gate(_create_app(config, announce), access),
        ws="none",
        lifespan="on",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    uvicorn.Server(settings).run([listener])


def _create_app(config: Config, announce: Callable[[], None]) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with contextlib.closing(Pipeline(config)) as app.state.pipeline:
            announce()
            yield

    # FastAPI's own pages of documentation load their scripts from a CDN.
    app = FastAPI(
        title="driftmill",
        version=version("driftmill"),
        description='A failure is a 4xx or 503 status with the body `{"error": CAUSE}`.',
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )

    @app.get("/healthz", summary="Whether the server runs")
    async def healthz() -> Response:
        return reply({})

    @app.get("/api/", include_in_schema=False)
    async def description() -> Response:
        return reply(app.openapi())

    app.add_api_route("/api/predict", predict.predict, methods=["POST"], openapi_extra=predict.DESCRIPTION)
    for screen in _SCREENS:
        app.include_router(screen.router, prefix="/api")
    for kind in HTTPException, RequestValidationError, UserError, KafkaException:
        app.add_exception_handler(kind, _explain)

    files = StaticFiles(directory=_STATIC)
    # A system's own table may say otherwise, and browsers run modules of this type only.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", files)

    @app.get("/", include_in_schema=False)
    async def page(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    return app


async def _explain(request: Request, error: Exception) -> Response:
    """A route raises `HTTPException` for a fault of the request. Any other is Kafka's or the workers'."""
    if isinstance(error, HTTPException):
        return failure(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return failure(422, f"{'.'.join(map(str, first['loc'][1:] or first['loc']))[:200]}: {first['msg']}")
    return failure(503, f"Kafka: {error.args[0].str()}" if isinstance(error, KafkaException) else str(error))
