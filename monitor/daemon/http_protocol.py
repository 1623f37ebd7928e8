"""Extends uvicorn's httptools protocol with limits on headers and connections.

It also keeps the body of a request that offers a protocol upgrade, which uvicorn would lose.
"""

import asyncio
import resource
from collections import OrderedDict

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEAD_BYTES = 65_536
HEAD_SECONDS = 30

_open: OrderedDict["HttpProtocol", None] = OrderedDict()  # the longest silent first


class HttpProtocol(HttpToolsProtocol):
    _head_bytes: int | None = None  # None outside a head

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_if_silent()
        _open[self] = None
        # Half of the process's files are kept for storage and sources.
        if len(_open) > resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2 > 0:
            quietest = next(each for each in _open if not each._is_being_answered)
            del _open[quietest]
            quietest.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        _open.pop(self, None)
        super().connection_lost(exc)

    @property
    def _is_being_answered(self) -> bool:
        return self.cycle is not None and not (self.cycle.more_body or self.cycle.response_complete)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        if self.timeout_keep_alive_task is not None:
            self.timeout_keep_alive_task.cancel()
        if self in _open:
            _open.move_to_end(self)
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("This is not valid HTTP/1.1.")
            return
        if self._head_bytes is not None:
            # The read in which a head begins may be mostly the last request's body, so it counts as one byte.
            self._head_bytes += len(data) if self._head_bytes else 1
            if self._head_bytes > HEAD_BYTES:
                self.send_400_response(f"The headers are longer than the limit of {HEAD_BYTES:,} bytes.")
            else:
                self._close_if_silent()

    def _parse(self, data: bytes) -> None:
        """Feed the parser. If it stops at an upgrade offer, parse the request again without that header.

        Java's client and `curl --http2` make such offers.
        """
        while True:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                data = self._head_without_upgrade() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)

    def _head_without_upgrade(self) -> bytes:
        if (method := self.parser.get_method()) == b"CONNECT":
            raise httptools.HttpParserError("CONNECT is an upgrade by itself")
        headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([b"%s %s HTTP/1.1" % (method, self.url), *headers, b"", b""])

    def _close_if_silent(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(HEAD_SECONDS, self.timeout_keep_alive_handler)
