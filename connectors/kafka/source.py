"""Reads every partition of a topic from the offsets stored with the rows.

A stream needs all partitions, so they are assigned, not shared out by the group. A rebalance can therefore
neither take one away nor replay it. Offsets are committed only so that Kafka's tools show the lag.
"""

import time
from dataclasses import replace

import pyarrow as pa
from confluent_kafka import Message

from driftkeel.connectors.kafka.client import KafkaClient, reveal
from driftkeel.connectors.kafka.decoding import (
    Decoder,
    SchemaPendingError,
    json_records,
    read_messages,
    reject,
)
from driftkeel.connectors.kafka.fetcher import Fetcher
from driftkeel.connectors.kafka.fingerprint import RECREATED, PartitionFingerprint, PartitionLog
from driftkeel.connectors.kafka.settings import KafkaSettings
from driftkeel.connectors.source import Batch, Position, Reject, SourceContext
from driftkeel.core.errors import LimitError

TIMEOUT = 5.0
METADATA_SECONDS = 10.0
VERIFY_SECONDS = 1.0
COMMIT_SECONDS = 5.0
SCHEMA_RETRY_SECONDS = 0.5


class KafkaSource:
    """A `Source` whose position is each partition's next offset and fingerprint, and whose lag is in
    messages."""

    def __init__(self, settings: KafkaSettings, context: SourceContext) -> None:
        self._settings = settings
        self._options = context.options
        # The sources of rows and of labels must not share a group.
        suffix, position = ".labels" if context.role == "labels" else "", context.position
        self._group = settings.group or f"driftkeel-{context.stream}{suffix}"
        stored = position if position and position.get("topic") == settings.topic else {}
        self._next = _offsets(stored)
        self._marks = {
            int(number): PartitionFingerprint(*marks) for number, marks in stored.get("marks", {}).items()
        }
        self._reported = self._position()
        self._gaps: list[Reject] = []
        self._committed = 0.0
        self._uncommitted: Position | None = None
        self._decode = self._decoder()
        self._connect()

    def _decoder(self) -> Decoder:
        if self._settings.schema_registry is None:
            return json_records
        from driftkeel.connectors.kafka.schemas import RegistryDecoder

        return RegistryDecoder(reveal(self._settings.schema_registry))

    def _connect(self) -> None:
        self._client = KafkaClient(self._settings, self._group, TIMEOUT)
        self._fetcher = Fetcher(self._client)
        try:
            with self._client.errors_as_outages():
                self._add_new_partitions()
        except BaseException:
            self._client.close()
            raise
        self._verified = time.monotonic()

    def _log(self, number: int) -> PartitionLog:
        return PartitionLog(self._client, number, *self._client.watermarks(number))

    def _add_new_partitions(self) -> None:
        """Start reading any new partitions. This is also the heartbeat that tells hung brokers from idle
        ones."""
        numbers = self._client.partitions()
        self._listed = time.monotonic()
        skip_history = self._settings.start == "latest" and not self._next
        logs = [self._log(number) for number in numbers if number not in self._fetcher.fetched]
        for log in logs:
            self._next.setdefault(log.number, log.high if skip_history else log.low)
        for log, (offset, reason) in zip(logs, self._locate(logs), strict=True):
            if reason:
                self._note_gap(log.number, self._next[log.number], reason)
                self._next[log.number] = offset
                self._marks.pop(log.number, None)
        self._mark([log for log in logs if log.number not in self._marks])
        self._fetcher.add({log.number: self._next[log.number] for log in logs}, _ends(logs))

    def _locate(self, logs: list[PartitionLog]) -> list[tuple[int, str | None]]:
        marks = [self._marks.get(log.number) for log in logs]
        found = self._client.probe(
            {log.number: mark.last_offset for log, mark in zip(logs, marks, strict=True) if mark}
        )
        places = [
            log.resume(self._next[log.number], mark, found.get(log.number))
            for log, mark in zip(logs, marks, strict=True)
        ]
        if not any(reason == RECREATED for _, reason in places):
            return places
        return [  # a partition without a fingerprint has gone the way of the others
            (log.low, RECREATED) if not mark and self._next[log.number] > log.low else place
            for log, mark, place in zip(logs, marks, places, strict=True)
        ]

    def _mark(self, logs: list[PartitionLog]) -> None:
        """Fingerprints the partitions that go on from their middle."""
        firsts = self._client.probe({log.number: log.low for log in logs if log.low < self._next[log.number]})
        for back in (1, 2):  # the last offset may be a transaction's marker
            unmarked = [n for n in firsts if n not in self._marks and self._next[n] >= back]
            for number, last in self._client.probe({n: self._next[n] - back for n in unmarked}).items():
                first = firsts[number]
                if first is not None and last is not None and (last.offset() or 0) < self._next[number]:
                    self._marks[number] = PartitionFingerprint.of(first).with_last(last, last.timestamp()[1])

    def _note_gap(self, number: int, offset: int, reason: str) -> None:
        self._gaps.append(Reject(f"{self._settings.topic}, partition {number}, offset {offset}", reason, ""))

    def poll(self) -> Batch | None:
        self._commit(after=COMMIT_SECONDS)
        messages = self._gather()
        try:
            batch, messages = self._read(messages)
        except SchemaPendingError:
            time.sleep(SCHEMA_RETRY_SECONDS)
            return None
        self._pass(messages)
        position = self._position()
        if not self._gaps and position == self._reported:
            return None
        gaps, self._gaps, self._reported = self._gaps, [], position
        return replace(
            batch, rejects=gaps + batch.rejects, position=position, origin=f"topic {self._settings.topic}"
        )

    def _gather(self) -> list[Message]:
        with self._client.errors_as_outages():
            is_heartbeat = time.monotonic() - self._listed > METADATA_SECONDS
            if is_heartbeat:
                self._add_new_partitions()
            messages = self._fetcher.gather()
            if self._is_same_log(messages, is_heartbeat) and self._skip_expired():
                return messages
        # New clients, because librdkafka holds on to the id of a topic that was deleted.
        self._client.close()
        self._connect()
        return []

    def _is_same_log(self, messages: list[Message], is_heartbeat: bool) -> bool:
        """A recreated and refilled topic gives no error, so one partition's fingerprint is checked."""
        is_due = self._fetcher.out_of_range or (
            messages and time.monotonic() - self._verified > VERIFY_SECONDS
        )
        marked = self._marks.keys() & self._fetcher.fetched.keys()
        if not marked or not (is_due or is_heartbeat):
            return True
        self._verified = time.monotonic()
        latest = max(marked, key=lambda number: self._marks[number].newest)
        ((_, reason),) = self._locate([self._log(latest)])
        return reason is None

    def _skip_expired(self) -> bool:
        """Goes on from the oldest message that is left. False if an offset is out of range otherwise."""
        for log in [self._log(number) for number in self._fetcher.out_of_range]:
            wanted = self._fetcher.fetched[log.number]
            if wanted >= log.low:
                return False
            self._note_gap(log.number, wanted, f"{log.low - wanted:,} messages expired before they were read")
            self._fetcher.add({log.number: log.low}, _ends([log]))
        return True

    def _read(self, messages: list[Message]) -> tuple[Batch, list[Message]]:
        """The rows of as many of the messages as fit in one batch, and those messages."""
        if not messages:
            return Batch(pa.table({})), messages
        try:
            return read_messages(messages, self._decode, self._options), messages
        except LimitError as error:
            if len(messages) > 1:
                return self._read(messages[: len(messages) // 2])
            return Batch(pa.table({}), [reject(messages[0], error)]), messages

    def _pass(self, messages: list[Message]) -> None:
        backlog = self._fetcher.backlog
        for number, (first, last, newest) in backlog.remove(messages).items():
            self._next[number] = (last.offset() or 0) + 1
            self._marks[number] = (self._marks.get(number) or PartitionFingerprint.of(first)).with_last(
                last, newest
            )
        # Offsets that hold no message, such as a transaction's markers, are passed too.
        self._next |= {n: offset for n, offset in self._fetcher.fetched.items() if not backlog.holds(n)}

    def _position(self) -> Position:
        return {
            "topic": self._settings.topic,
            "offsets": {str(number): offset for number, offset in self._next.items()},
            "marks": {str(number): list(marks) for number, marks in self._marks.items()},
        }

    def acknowledge(self, position: Position) -> None:
        self._uncommitted = position
        self._commit(after=COMMIT_SECONDS)

    def _commit(self, after: float) -> None:
        if self._uncommitted and time.monotonic() - self._committed >= after:
            self._client.commit(_offsets(self._uncommitted))
            self._uncommitted, self._committed = None, time.monotonic()

    def lag(self) -> float:
        return self._fetcher.lag()

    def close(self) -> None:
        self._commit(after=0)
        self._client.close()


def _offsets(position: Position) -> dict[int, int]:
    return {int(number): offset for number, offset in position.get("offsets", {}).items()}


def _ends(logs: list[PartitionLog]) -> dict[int, int]:
    return {log.number: log.high for log in logs}
