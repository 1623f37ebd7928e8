"""Reads request bodies within the limits on their size, their number and their time."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message, Receive

from driftkeel.connectors.limits import BODY_BYTES, MIB, check_bytes
from driftkeel.core.errors import InputError
from driftkeel.monitor.config import Limits
from driftkeel.monitor.daemon.errors import HttpError, overloaded

KEY_LENGTH = 256
DISCARD_SECONDS = 5


@dataclass
class UploadQueue:
    """Counts the requests and bytes that are being received or wait to be stored. Used only on the event
    loop."""

    requests: Counter[str] = field(default_factory=Counter)
    sizes: Counter[str] = field(default_factory=Counter)
    size: int = 0

    def check_room(self, stream: str, size: int, limits: Limits) -> None:
        """Raise 429 if `size` more bytes do not fit. One stream may take half, so a stuck one blocks no
        other."""
        limit = limits.queue_mib * MIB
        if self.size + size > limit or self.sizes[stream] + size > limit // 2:
            raise overloaded("Too many bytes are waiting to be stored.")

    def add(self, stream: str, size: int) -> None:
        self.sizes[stream] += size
        self.size += size


class BodyReader:
    """Follows how much of a request's body has been read."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._more = receive, True

    async def receive(self) -> Message:
        message = await self._receive()
        self._more = message.get("more_body", False)
        return message

    async def discard(self) -> None:
        """Read and drop the rest of the body, so that a client sees the error response and not a broken
        pipe."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DISCARD_SECONDS):
                while self._more:
                    await self.receive()


def idempotency_key(headers: Headers) -> str | None:
    key = headers.get("idempotency-key")
    if key and len(key) > KEY_LENGTH:
        raise InputError(f"The Idempotency-Key is longer than the limit of {KEY_LENGTH} characters.")
    return key or None


@asynccontextmanager
async def upload(request: Request, stream: str, queue: UploadQueue, limits: Limits) -> AsyncIterator[bytes]:
    """The body, which counts against the queue from its first byte until the block ends."""
    announced = int(request.headers.get("content-length", 0))
    check_bytes(announced, BODY_BYTES, "The request")
    queue.check_room(stream, announced, limits)
    if queue.requests[stream] >= limits.queue_requests:
        raise overloaded("Too many requests are waiting to be stored.")
    queue.requests[stream] += 1
    chunks: list[bytes] = []
    size = 0
    try:
        async with _deadline(limits.upload_seconds):
            async for chunk in request.stream():
                check_bytes(size + len(chunk), BODY_BYTES, "The request")
                queue.check_room(stream, len(chunk), limits)
                queue.add(stream, len(chunk))
                size += len(chunk)
                chunks.append(chunk)
        chunks = [b"".join(chunks)]
        yield chunks[0]
    finally:
        queue.requests[stream] -= 1
        queue.add(stream, -size)


@asynccontextmanager
async def _deadline(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        message = f"The body did not arrive within {seconds:g} seconds."
        raise HttpError(408, message, {"Connection": "close"}) from None
