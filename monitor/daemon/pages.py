"""Renders the daemon's HTML pages from its workers' reports, off the event loop."""

from starlette.requests import Request

from driftkeel.dashboards.web import pages
from driftkeel.dashboards.web.view import View
from driftkeel.monitor.daemon.daemon import Daemon, problems
from driftkeel.monitor.daemon.errors import HttpError
from driftkeel.monitor.daemon.worker import StreamWorker


def overview(daemon: Daemon, request: Request) -> str:
    views = [_view(daemon, worker, request) for worker in list(daemon.workers.values())]
    return pages.render_overview(views, daemon.unopened, "bare" in request.query_params)


def stream(daemon: Daemon, worker: StreamWorker, request: Request) -> str:
    view, asked = _view(daemon, worker, request), request.query_params
    if "column" in asked:
        return pages.render_column(view, asked["column"])
    number = asked.get("incident", "")
    return pages.render_stream(
        view, int(number) if number.isdecimal() and len(number) < 19 else None, "bare" in asked
    )


def is_for_a_person(request: Request) -> bool:
    """Whether a browser is opening a page, so that an error should be HTML and not JSON."""
    path = request.scope["path"]
    return (
        request.method == "GET"
        and "text/html" in request.headers.get("accept", "")
        and not path.startswith("/v1/")
    )


def refused(http_error: HttpError, request: Request) -> str:
    home = "../" * (request.scope["path"].count("/") - 1) or "./"
    return pages.render_refusal(http_error.status, str(http_error), home)


def _view(daemon: Daemon, worker: StreamWorker, request: Request) -> View:
    url = daemon.config.public_url or f"http://{request.headers.get('host', daemon.config.listen)}"
    return View(worker.stream.report(), worker.stream.history(), url.rstrip("/"), problems(worker))
