"""The HTTP client through which commands reach a running daemon."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident
from driftkeel.core.report import MutedPeriod, StreamReport
from driftkeel.monitor.daemon.status import DaemonStatus
from driftkeel.monitor.defaults import READ_TOKEN_VARIABLE, TOKEN_VARIABLE
from driftkeel.monitor.export_files import MEDIA_TYPES, Format
from driftkeel.monitor.receipts import Erased, Rebaselined

if TYPE_CHECKING:
    import pyarrow as pa

Answer = TypeVar("Answer")

TIMEOUT_SECONDS = 60


class DaemonClient:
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

    def rebaseline(self, stream: str, reference: "pa.Table | None", start: str | None) -> Rebaselined:
        body = None if reference is None else _as_parquet(reference)
        headers = {"Content-Type": MEDIA_TYPES["parquet"]}
        path = f"/{quote(stream, safe='')}/rebaseline"
        return self._ask(
            "POST", path, Rebaselined, params=_given({"from": start}), content=body, headers=headers
        )

    def mute(self, stream: str, column: str | None, until: str | None, duration: str | None) -> MutedPeriod:
        asked = _given({"column": column, "until": until, "for": duration})
        return self._ask("POST", f"/{quote(stream, safe='')}/mute", MutedPeriod, json=asked)

    def erase(self, stream: str, ids: list[str]) -> Erased:
        return self._ask("POST", f"/{quote(stream, safe='')}/erase", Erased, json={"ids": ids})

    def export(
        self,
        stream: str,
        incident: int | None,
        start: str | None,
        end: str | None,
        sink: IO[bytes],
        form: Format,
    ) -> int:
        asked = _given({"incident": incident, "from": start, "to": end, "format": form})
        with self._answer("GET", f"/{quote(stream, safe='')}/export", params=asked) as response:
            rows = int(response.headers["Driftkeel-Rows"])
            sink.writelines(response.iter_bytes())
            return rows

    def _ask(self, method: str, path: str, shape: type[Answer], **request: Any) -> Answer:
        with self._answer(method, path, **request) as response:
            return msgspec.json.decode(response.read(), type=shape)

    @contextmanager
    def _answer(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        """A successful response, whose body is yet to be read."""
        with self._send(method, path, request) as response:
            if response.status_code == httpx.codes.UNAUTHORIZED:
                raise InputError(f"The daemon wants its token. Put it in {TOKEN_VARIABLE}.")
            try:
                if not response.is_success:
                    raise InputError(msgspec.json.decode(response.read(), type=dict)["error"])
                yield response
            except (msgspec.DecodeError, KeyError):
                raise InputError(
                    f"--url: what answers there is not Driftkeel (HTTP {response.status_code})."
                ) from None

    @contextmanager
    def _send(self, method: str, path: str, request: dict[str, Any]) -> Iterator[httpx.Response]:
        token = (os.environ.get(TOKEN_VARIABLE) or os.environ.get(READ_TOKEN_VARIABLE) or "").strip()
        try:
            with httpx.stream(
                method,
                f"{self._url}/v1/streams{path}",
                auth=("", token) if token else None,
                # A command with arguments may have to go through all stored rows.
                timeout=httpx.Timeout(TIMEOUT_SECONDS, read=None if request else TIMEOUT_SECONDS),
                trust_env=self._url.startswith("https:"),  # a proxy would see a token sent over plain HTTP
                **request,
            ) as response:
                yield response
        except (httpx.TransportError, httpx.InvalidURL) as error:
            where = self._url.rpartition("@")[2]
            raise InputError(f"No daemon answers at {where} ({error}). Start one, or give --url.") from None


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _as_parquet(table: "pa.Table") -> bytes:
    import pyarrow.parquet as pq

    from driftkeel.connectors.limits import BODY_BYTES, CELLS, MIB

    pq.write_table(table, sink := io.BytesIO(), compression="zstd")
    if sink.tell() > BODY_BYTES or table.num_rows * table.num_columns > CELLS:
        raise InputError(
            f"--reference: a request takes at most {BODY_BYTES // MIB} MiB and {CELLS:,} cells. "
            "Give a sample, or set `reference` in the config and reload."
        )
    return sink.getvalue()
