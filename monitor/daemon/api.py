"""The HTTP routes."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

import msgspec
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from driftkeel.connectors.limits import MIB, check_bytes
from driftkeel.connectors.source import Role
from driftkeel.core.errors import InputError
from driftkeel.core.names import require
from driftkeel.dashboards.web.pages import CONTENT_SECURITY_POLICY
from driftkeel.monitor.daemon import commands, logs, metrics, pages
from driftkeel.monitor.daemon.daemon import Daemon
from driftkeel.monitor.daemon.errors import HttpError, to_http_error
from driftkeel.monitor.daemon.examples import examples
from driftkeel.monitor.daemon.group_commit import PushRequest
from driftkeel.monitor.daemon.notes import noted
from driftkeel.monitor.daemon.uploads import BodyReader, idempotency_key, upload
from driftkeel.monitor.daemon.worker import StreamWorker

SETTLE_SECONDS = 2
ARGUMENT_BYTES = 8 * MIB
PRIVATE = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
PAGE = PRIVATE | {"Content-Security-Policy": f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'none'"}


def application(daemon: Daemon) -> ASGIApp:
    def route(path: str, endpoint: Callable[..., Awaitable[Response]], method: str = "GET") -> Route:
        return Route(path, partial(endpoint, daemon), methods=[method])

    routes = [
        route("/v1/streams/{stream}/rows", partial(_push, role="rows"), "POST"),
        route("/v1/streams/{stream}/labels", partial(_push, role="labels"), "POST"),
        route("/metrics", _metrics),
        route("/healthz", _alive),
        route("/readyz", _ready),
        route("/v1/streams", _status),
        route("/v1/streams/{stream}", _document),
        route("/v1/streams/{stream}/accept", _accept, "POST"),
        route("/v1/streams/{stream}/incidents/{incident:int}/accept", _accept, "POST"),
        route("/v1/streams/{stream}/rebaseline", _rebaseline, "POST"),
        route("/v1/streams/{stream}/mute", _mute, "POST"),
        route("/v1/streams/{stream}/erase", _erase, "POST"),
        route("/v1/streams/{stream}/export", _export),
        route("/v1/streams/{stream}/incidents/{incident:int}/examples", _examples),
        route("/", _overview),
        route("/streams/{stream}", _page),
    ]
    router = Router(routes)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = app  # makes the router raise its 404 and 405, which then get a body like all others
        headers, body = Headers(scope=scope), BodyReader(receive)
        try:
            daemon.access.check(scope["method"], scope["path"], headers)
            await router(scope, body.receive, send)
        except Exception as error:
            http_error = _explain(error)
            if headers.get("connection", "").lower() == "close":
                await body.discard()
            await _refuse(http_error, Request(scope))(scope, receive, send)

    return app


def _refuse(http_error: HttpError, request: Request) -> Response:
    if pages.is_for_a_person(request):
        return HTMLResponse(
            pages.refused(http_error, request), http_error.status, {**PAGE, **http_error.headers}
        )
    return _json({"error": str(http_error)}, http_error.status, http_error.headers)


def _explain(error: Exception) -> HttpError:
    if isinstance(error, HTTPException):
        return HttpError(
            error.status_code, f"{error.detail}. Streams are under /v1/streams.", error.headers or {}
        )
    if isinstance(error, ClientDisconnect):
        return HttpError(400, "The request was cut short.")
    if (http_error := to_http_error(error)).status == 500:
        logs.error("request failed", error)
    return http_error


def _json(document: object, status: int = 200, headers: Mapping[str, str] = {}) -> Response:
    return Response(msgspec.json.encode(document), status, {**PRIVATE, **headers}, "application/json")


def _worker(daemon: Daemon, request: Request) -> StreamWorker:
    workers, unopened = daemon.workers, daemon.unopened
    try:
        name = require(request.path_params["stream"][:100], [*workers, *unopened], "stream", "stream")
    except InputError as error:
        raise HttpError(404, str(error)) from None
    if name not in workers:
        raise HttpError(503, f"The stream cannot be opened: {unopened[name]}", {"Retry-After": "30"})
    return workers[name]


async def _push(daemon: Daemon, request: Request, role: Role) -> Response:
    worker, started, status = _worker(daemon, request), time.monotonic(), 200
    headers = request.headers
    try:
        key = idempotency_key(headers)
        async with upload(request, worker.name, daemon.queue, daemon.config.limits) as body:
            await worker.wait_for_room()
            push = PushRequest(
                role, body, headers.get("content-type", ""), headers.get("content-encoding"), key
            )
            receipt = await worker.committer.submit(push)
        if receipt["rejected_rows"] and not receipt["rows"]:
            status = 422
            receipt["error"] = "No row could be used. `driftkeel quarantine` shows them, and why."
        return _json(receipt, status)
    except Exception as error:
        http_error = _explain(error)
        status = http_error.status
        raise http_error from None
    finally:
        daemon.metrics.request_answered(worker.name, status, time.monotonic() - started)


async def _document(daemon: Daemon, request: Request) -> Response:
    worker = _worker(daemon, request)
    settled = await daemon.scheduler.settle(worker, SETTLE_SECONDS)
    return _json(worker.stream.report(), headers={"Driftkeel-Settled": str(settled).lower()})


async def _status(daemon: Daemon, _: Request) -> Response:
    return _json(daemon.status())


async def _accept(daemon: Daemon, request: Request) -> Response:
    worker, incident = _worker(daemon, request), request.path_params.get("incident")
    note = (await _arguments(daemon, request, worker, "note")).get("note")
    return _json(await worker.command(noted("accept", note, lambda stream: stream.accept(incident))))


async def _rebaseline(daemon: Daemon, request: Request) -> Response:
    """Begin a new baseline. Any training data is the body: the daemon opens no path that a request names."""
    worker, asked, headers = _worker(daemon, request), _query(request, "from", "note"), request.headers
    async with upload(request, worker.name, daemon.queue, daemon.config.limits) as body:
        work = partial(
            commands.rebaseline,
            body,
            headers.get("content-type", ""),
            headers.get("content-encoding"),
            asked.get("from"),
        )
        return _json(await worker.command(noted("rebaseline", asked.get("note"), work)))


async def _mute(daemon: Daemon, request: Request) -> Response:
    worker = _worker(daemon, request)
    asked = await _arguments(daemon, request, worker, "column", "until", "for", "note")
    column, until, duration = (
        None if asked.get(name) is None else str(asked[name]) for name in ("column", "until", "for")
    )
    work = noted("mute", asked.get("note"), lambda stream: stream.mute(column, until, duration))
    return _json(await worker.command(work))


async def _erase(daemon: Daemon, request: Request) -> Response:
    worker = _worker(daemon, request)
    _query(request)  # an id in a URL would stay in proxies' logs
    ids = (await _arguments(daemon, request, worker, "ids")).get("ids")
    if not isinstance(ids, list) or not all(type(each) in (str, int, float) for each in ids):
        raise InputError('Send the ids as JSON, such as {"ids": ["a17", 18]}.')
    return _json(await worker.command(lambda stream: stream.erase(ids)))


async def _export(daemon: Daemon, request: Request) -> Response:
    worker, asked = _worker(daemon, request), _query(request, "incident", "from", "to", "format")
    export = await asyncio.to_thread(commands.export, worker, asked)
    return StreamingResponse(export.chunks(), headers=PRIVATE | export.headers)


async def _examples(daemon: Daemon, request: Request) -> Response:
    return _json(await asyncio.to_thread(examples, _worker(daemon, request), request.path_params["incident"]))


def _query(request: Request, *allowed: str) -> dict[str, str]:
    return _only(dict(request.query_params), allowed)


async def _arguments(daemon: Daemon, request: Request, worker: StreamWorker, *allowed: str) -> dict[str, Any]:
    """A command's arguments, from the query string and from the body if that is a JSON object."""
    async with upload(request, worker.name, daemon.queue, daemon.config.limits) as body:
        check_bytes(len(body), ARGUMENT_BYTES, "The request")
        try:
            given = msgspec.json.decode(body or b"{}", type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise InputError(f"The body should be a JSON object, with: {', '.join(allowed)}.") from None
    return _only(dict(request.query_params) | given, allowed)


def _only(given: dict[str, Any], allowed: tuple[str, ...]) -> dict[str, Any]:
    """Refuse unknown parameters, so that a misspelt one cannot widen a command to the whole stream."""
    for name in given.keys() - allowed:
        raise InputError(
            f"There is no parameter {name[:100]!r} here. Choose from: {', '.join(allowed) or 'none'}."
        )
    return given


async def _metrics(daemon: Daemon, _: Request) -> Response:
    body = daemon.ready_exposition() or await asyncio.to_thread(daemon.exposition)
    return Response(body, headers=PRIVATE, media_type=metrics.CONTENT_TYPE)


async def _alive(_: Daemon, __: Request) -> Response:
    return _json({"alive": True})


async def _ready(daemon: Daemon, _: Request) -> Response:
    reason = daemon.not_ready()
    return _json({"ready": True}) if reason is None else _json({"ready": False, "error": reason}, 503)


async def _overview(daemon: Daemon, request: Request) -> Response:
    return HTMLResponse(await asyncio.to_thread(pages.overview, daemon, request), headers=PAGE)


async def _page(daemon: Daemon, request: Request) -> Response:
    worker = _worker(daemon, request)
    return HTMLResponse(await asyncio.to_thread(pages.stream, daemon, worker, request), headers=PAGE)
