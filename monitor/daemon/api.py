"""The HTTP routes."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import msgspec
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from driftkeel.core.errors import InputError
from driftkeel.core.names import require
from driftkeel.dashboards.web import pages
from driftkeel.monitor.daemon import logs, metrics
from driftkeel.monitor.daemon.daemon import Daemon
from driftkeel.monitor.daemon.intake import Push
from driftkeel.monitor.daemon.refusal import Refusal, refusal_for
from driftkeel.monitor.daemon.uploads import Body, idempotency_key, upload
from driftkeel.monitor.daemon.worker import Worker

SETTLE_SECONDS = 2
PRIVATE = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
PAGE = PRIVATE | {"Content-Security-Policy": f"{pages.CONTENT_SECURITY_POLICY}; frame-ancestors 'none'"}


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
        route("/", _overview),
        route("/streams/{stream}", _page),
    ]
    router = Router(routes)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = app  # makes the router raise its 404 and 405, which then get a body like all others
        headers, body = Headers(scope=scope), Body(receive)
        try:
            daemon.access.check(scope["method"], scope["path"], headers)
            await router(scope, body.receive, send)
        except Exception as error:
            refusal = _explain(error)
            if headers.get("connection", "").lower() == "close":
                await body.discard()
            await _json({"error": str(refusal)}, refusal.status, refusal.headers)(scope, receive, send)

    return app


def _explain(error: Exception) -> Refusal:
    if isinstance(error, HTTPException):
        return Refusal(
            error.status_code, f"{error.detail}. Streams are under /v1/streams.", error.headers or {}
        )
    if isinstance(error, ClientDisconnect):
        return Refusal(400, "The request was cut short.")
    if (refusal := refusal_for(error)).status == 500:
        logs.error("request failed", error)
    return refusal


def _json(document: object, status: int = 200, headers: Mapping[str, str] = {}) -> Response:
    return Response(msgspec.json.encode(document), status, {**PRIVATE, **headers}, "application/json")


def _worker(daemon: Daemon, request: Request) -> Worker:
    workers = daemon.workers
    try:
        return workers[require(request.path_params["stream"][:100], workers, "stream", "stream")]
    except InputError as error:
        raise Refusal(404, str(error)) from None


async def _push(daemon: Daemon, request: Request, role: metrics.SourceRole) -> Response:
    worker, started, status = _worker(daemon, request), time.monotonic(), 200
    headers = request.headers
    try:
        key = idempotency_key(headers)
        async with upload(request, worker.name, daemon.queue, daemon.config.limits) as body:
            await worker.wait_for_room()
            push = Push(role, body, headers.get("content-type", ""), headers.get("content-encoding"), key)
            receipt = await worker.intake.submit(push)
        if receipt["rejected_rows"] and not receipt["rows"]:
            status = 422
            receipt["error"] = "No row could be used. `driftkeel quarantine` shows them, and why."
        return _json(receipt, status)
    except Exception as error:
        refusal = _explain(error)
        status = refusal.status
        raise refusal from None
    finally:
        daemon.metrics.request_answered(worker.name, status, time.monotonic() - started)


async def _document(daemon: Daemon, request: Request) -> Response:
    worker = _worker(daemon, request)
    settled = await daemon.jobs.settle(worker, SETTLE_SECONDS)
    return _json(worker.stream.report(), headers={"Driftkeel-Settled": str(settled).lower()})


async def _status(daemon: Daemon, _: Request) -> Response:
    return _json(daemon.status())


async def _accept(daemon: Daemon, request: Request) -> Response:
    return _json(await _worker(daemon, request).accept(request.path_params.get("incident")))


async def _metrics(daemon: Daemon, _: Request) -> Response:
    return Response(
        await asyncio.to_thread(daemon.exposition), headers=PRIVATE, media_type=metrics.CONTENT_TYPE
    )


async def _alive(_: Daemon, __: Request) -> Response:
    return _json({"alive": True})


async def _ready(daemon: Daemon, _: Request) -> Response:
    reason = daemon.not_ready()
    return _json({"ready": True}) if reason is None else _json({"ready": False, "error": reason}, 503)


async def _overview(daemon: Daemon, _: Request) -> Response:
    reports = [worker.stream.report() for worker in daemon.workers.values()]
    return HTMLResponse(await asyncio.to_thread(pages.render_overview, reports), headers=PAGE)


async def _page(daemon: Daemon, request: Request) -> Response:
    report = _worker(daemon, request).stream.report()
    return HTMLResponse(await asyncio.to_thread(pages.render_stream, report), headers=PAGE)
