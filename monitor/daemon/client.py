"""Asks a running daemon."""

import os
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident
from driftkeel.core.report import StreamReport
from driftkeel.monitor.daemon.defaults import READ_TOKEN_VARIABLE, TOKEN_VARIABLE
from driftkeel.monitor.daemon.status import DaemonStatus

Answer = TypeVar("Answer")

TIMEOUT_SECONDS = 60


class Client:
    """The token comes from the environment, because a command line is visible to other users."""

    def __init__(self, url: str) -> None:
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")

    def status(self) -> DaemonStatus:
        return self._ask("GET", "", DaemonStatus)

    def report(self, stream: str) -> StreamReport:
        return self._ask("GET", f"/{quote(stream, safe='')}", StreamReport)

    def accept(self, stream: str, incident: int | None) -> list[Incident]:
        which = "" if incident is None else f"/incidents/{incident}"
        return self._ask("POST", f"/{quote(stream, safe='')}{which}/accept", list[Incident])

    def _ask(self, method: str, path: str, shape: type[Answer]) -> Answer:
        response = self._send(method, path)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise InputError(f"The daemon wants its token. Put it in {TOKEN_VARIABLE}.")
        try:
            if response.is_success:
                return msgspec.json.decode(response.content, type=shape)
            refusal: dict[str, Any] = msgspec.json.decode(response.content, type=dict)
            raise InputError(refusal["error"])
        except (msgspec.DecodeError, KeyError):
            raise InputError(
                f"--url: what answers there is not Driftkeel (HTTP {response.status_code})."
            ) from None

    def _send(self, method: str, path: str) -> httpx.Response:
        token = (os.environ.get(TOKEN_VARIABLE) or os.environ.get(READ_TOKEN_VARIABLE) or "").strip()
        try:
            return httpx.request(
                method,
                f"{self._url}/v1/streams{path}",
                auth=("", token) if token else None,
                timeout=TIMEOUT_SECONDS,
                trust_env=self._url.startswith("https:"),  # a proxy would see a token sent over plain HTTP
            )
        except (httpx.TransportError, httpx.InvalidURL) as error:
            where = self._url.rpartition("@")[2]
            raise InputError(f"No daemon answers at {where} ({error}). Start one, or give --url.") from None
