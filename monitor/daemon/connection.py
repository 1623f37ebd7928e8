"""uvicorn's quickest HTTP protocol, with the limits on a request's head that it lacks."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEAD_BYTES = 65_536
HEAD_SECONDS = 30


class Connection(HttpToolsProtocol):
    _head_bytes: int | None = None  # None outside a head

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_if_silent()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is None or self.transport.is_closing():
            return
        # The read in which a head begins may be mostly the last request's body, so it counts as one byte.
        self._head_bytes += len(data) if self._head_bytes else 1
        if self._head_bytes > HEAD_BYTES:
            self.send_400_response(
                f"The request's headers are longer than the limit of {HEAD_BYTES:,} bytes."
            )
        else:
            self._close_if_silent()

    def _close_if_silent(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(HEAD_SECONDS, self.timeout_keep_alive_handler)
