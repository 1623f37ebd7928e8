"""Group commit: the requests that arrive during one write to disk share the next."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import groupby
from typing import Any

import numpy as np

from driftkeel.connectors import payloads
from driftkeel.connectors.limits import MIB
from driftkeel.connectors.source import Batch, Reject, Role
from driftkeel.core.errors import InputError
from driftkeel.monitor.daemon.errors import unavailable
from driftkeel.monitor.daemon.health import start_thread
from driftkeel.monitor.daemon.semaphore import ExpiringSemaphore
from driftkeel.monitor.pipeline.windows.row_times import RowTimes
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.journal_writer import Item, Receipt
from driftkeel.monitor.store.stream import DurableStream

SMALL_BYTES = 16_384  # JSON bodies up to this size are decoded together
JOINED_BODIES = 256
COMMIT_BYTES = 32 * MIB
REJECTS_SHOWN = 5

# A body may decode to hundreds of times its size, so only a few at a time do, across all streams.
_decoding = ExpiringSemaphore(places=3, seconds=30)

Commit = Callable[[Role, list[Item]], list[Receipt]]


@dataclass(eq=False)
class PushRequest:
    """A POST of rows or labels that waits to be stored. `answer` gets its receipt."""

    role: Role
    body: bytes
    content_type: str
    encoding: str | None
    key: str | None
    answer: asyncio.Future[dict[str, Any]] = field(default_factory=asyncio.Future)

    @property
    def joinable(self) -> bool:
        small = len(self.body) <= SMALL_BYTES and self.encoding is None
        return small and self.role == "rows" and payloads.is_json(self.content_type)


@dataclass(frozen=True)
class _Decoded:
    batch: Batch
    pushes: list[PushRequest]
    rows: list[int]


class GroupCommitter:
    """Decodes and stores one stream's requests in the order of their arrival, on a thread of its own."""

    def __init__(self, stream: DurableStream, settings: StreamSettings, commit: Commit) -> None:
        self._stream, self._settings, self._commit = stream, settings, commit
        self._waiting: deque[PushRequest] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._outcomes: dict[PushRequest, dict[str, Any] | Exception] = {}
        self._thread = start_thread("commit", self._run)

    async def submit(self, push: PushRequest) -> dict[str, Any]:
        """The request's receipt, once its rows are durable."""
        with self._changed:
            if self._closed:
                raise unavailable("The stream is being reloaded or stopped.")
            self._waiting.append(push)
            self._changed.notify()
        return await push.answer

    def close(self) -> None:
        """Store what is waiting, and take no more."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while self._store_next_group():
            pass

    def _store_next_group(self) -> bool:
        if not (group := self._take()):
            return False
        try:
            self._store(group)
        except Exception as error:
            self._outcomes = dict.fromkeys(group, error) | self._outcomes
        outcomes, self._outcomes = self._outcomes, {}
        if not (loop := group[0].answer.get_loop()).is_closed():
            loop.call_soon_threadsafe(_answer, outcomes)
        return True

    def _take(self) -> list[PushRequest]:
        """The next waiting requests of one role. A repeated idempotency key waits for the following group."""
        group: list[PushRequest] = []
        keys: set[str | None] = set()
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            while self._waiting:
                push = self._waiting[0]
                if group and (push.role != group[0].role or (push.key and push.key in keys)):
                    break
                keys.add(push.key)
                group.append(self._waiting.popleft())
        return group

    def _store(self, group: list[PushRequest]) -> None:
        keys = _keys(group)
        known = self._stream.known_keys(keys, group[0].role) if keys else set()
        self._outcomes = {push: _receipt(0, 0, duplicate=True) for push in group if push.key in known}
        parts: list[_Decoded] = []
        size = 0
        for part in self._decode([push for push in group if push.key not in known]):
            parts.append(part)
            size += part.batch.table.get_total_buffer_size()
            if size >= COMMIT_BYTES:
                self._write(parts)
                parts, size = [], 0
        self._write(parts)

    def _decode(self, pushes: list[PushRequest]) -> Iterator[_Decoded]:
        for content_type, alike in groupby(pushes, lambda push: push.joinable and push.content_type):
            run = list(alike)
            for first in range(0, len(run), JOINED_BODIES):
                some = run[first : first + JOINED_BODIES]
                joined = self._join(some) if content_type and len(some) > 1 else None
                yield from [joined] if joined else self._decode_each(some)

    def _join(self, pushes: list[PushRequest]) -> _Decoded | None:
        """Decode small requests as one batch. None if any is faulty, so that each is decoded and answered
        alone."""
        settings = self._settings
        try:
            batch, rows = payloads.decode_many(
                [push.body for push in pushes], pushes[0].content_type, self._stream.read_options
            )
            timed = isinstance(settings.window, timedelta)
            if timed and np.isnan(RowTimes(settings).read(batch.table)).any():
                return None
        except Exception:
            return None
        return _Decoded(batch, pushes, rows)

    def _decode_each(self, pushes: list[PushRequest]) -> Iterator[_Decoded]:
        for push in pushes:
            try:
                with nullcontext() if push.joinable else _decoding.take():
                    batch = payloads.decode(
                        push.body, push.content_type, self._stream.read_options, push.encoding
                    )
            except Exception as error:
                self._outcomes[push] = error.with_traceback(None) if isinstance(error, InputError) else error
            else:
                yield _Decoded(batch, [push], [batch.table.num_rows])

    def _write(self, parts: list[_Decoded]) -> None:
        if not parts:
            return
        receipts = self._commit(parts[0].pushes[0].role, [(part.batch, _keys(part.pushes)) for part in parts])
        for part, receipt in zip(parts, receipts, strict=True):
            if len(part.pushes) == 1:
                self._outcomes[part.pushes[0]] = _outcome(receipt, part.batch.rejects)
            elif receipt.refused:
                self._write(list(self._decode_each(part.pushes)))
            else:
                self._outcomes |= {
                    push: _receipt(rows, 0) for push, rows in zip(part.pushes, part.rows, strict=True)
                }


def _keys(pushes: list[PushRequest]) -> list[str]:
    return [push.key for push in pushes if push.key]


def _receipt(rows: int, rejected: int, *, duplicate: bool = False) -> dict[str, Any]:
    return {"rows": rows, "rejected_rows": rejected, "duplicate": duplicate}


def _outcome(receipt: Receipt, rejects: list[Reject]) -> dict[str, Any] | Exception:
    if receipt.refused:
        return receipt.refused
    reasons = [f"{reject.origin}: {reject.reason}" for reject in rejects[:REJECTS_SHOWN]]
    unmatched = {} if receipt.unmatched is None else {"unmatched": receipt.unmatched}
    return _receipt(receipt.rows, receipt.rejected) | unmatched | ({"reasons": reasons} if reasons else {})


def _answer(outcomes: dict[PushRequest, dict[str, Any] | Exception]) -> None:
    for push, outcome in outcomes.items():
        push.body = b""  # an error's traceback keeps the push alive until a collection
        if push.answer.done():
            continue
        if isinstance(outcome, Exception):
            push.answer.set_exception(outcome)
        else:
            push.answer.set_result(outcome)
