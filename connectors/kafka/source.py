"""Reads every partition of a topic from the offsets stored with the rows.

A stream needs all partitions, so they are assigned, not shared out by the group. A rebalance can therefore
neither take one away nor replay it. Offsets are committed only so that Kafka's tools show the lag.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

import pyarrow as pa
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from driftkeel.connectors.kafka.backlog import BATCH_MESSAGES, Backlog
from driftkeel.connectors.kafka.decoding import Decoder, json_records, read_messages, reject
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.registry import FIXED_KAFKA_CONFIG, ClientConfig, KafkaSettings
from driftkeel.connectors.secrets import Secret
from driftkeel.connectors.source import Batch, Position, Reject
from driftkeel.core.errors import InputError, LimitError

TIMEOUT = 5.0
GATHER_SECONDS = 0.1
POLL_SECONDS = 1.0
STALL_SECONDS = 3.0
METADATA_SECONDS = 10.0
COMMIT_SECONDS = 5.0
CLOSE_SECONDS = 2.0
OUTAGES = (KafkaError._ALL_BROKERS_DOWN, KafkaError._AUTHENTICATION, KafkaError._SSL)
DEFAULTS = {
    "client.id": "driftkeel",
    "enable.metrics.push": False,
    "fetch.queue.backoff.ms": 20,  # the default sleeps for a second whenever the local queue has filled
    "socket.timeout.ms": 10_000,
}

# The client logs each failed attempt. Failures are raised instead, once.
_client_log = logging.getLogger("driftkeel.librdkafka")
_client_log.propagate = False
_client_log.addHandler(logging.NullHandler())


class KafkaSource:
    """Its position is the next offset of each partition. Its lag is in messages."""

    def __init__(
        self, settings: KafkaSettings, options: ReadOptions, position: Position | None, stream_name: str
    ) -> None:
        self._settings = settings
        self._options = options
        stored = position["offsets"] if position and position.get("topic") == settings.topic else {}
        self._next = {int(partition): offset for partition, offset in stored.items()}
        self._fetched: dict[int, int] = {}  # the next offset to come from the broker
        self._ends: dict[int, int] = {}
        self._backlog = Backlog()
        self._gaps: list[Reject] = []
        self._position_is_new = self._failed = False
        self._errors: dict[int, str] = {}
        self._committed = self._checked = 0.0
        self._uncommitted: Position | None = None
        self._secrets: list[str] = []
        self._decode = self._decoder()
        self._consumer = self._connect(settings.group or f"driftkeel-{stream_name}")
        try:
            with self._errors_as_outages():
                self._assign_new_partitions()
        except BaseException:
            self.close()
            raise

    def _reveal(self, config: ClientConfig) -> dict[str, Any]:
        secrets = {key: value.reveal() for key, value in config.items() if isinstance(value, Secret)}
        self._secrets += secrets.values()
        return {**config, **secrets}

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def _decoder(self) -> Decoder:
        if self._settings.schema_registry is None:
            return json_records
        from driftkeel.connectors.kafka.avro import AvroDecoder

        return AvroDecoder(self._reveal(self._settings.schema_registry))

    def _connect(self, group: str) -> Consumer:
        errors = self._errors
        ours = {
            "bootstrap.servers": self._settings.brokers,
            "group.id": group,
            "error_cb": lambda error: errors.update({error.code(): error.str()}),
            "logger": _client_log,
        }
        try:
            return Consumer(DEFAULTS | self._reveal(self._settings.config) | FIXED_KAFKA_CONFIG | ours)
        except KafkaException as error:
            raise InputError(f"Kafka config: {self._redact(error.args[0].str())}") from None

    @contextmanager
    def _errors_as_outages(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            self._failed = True
            with suppress(KafkaException):
                self._consumer.poll(0)  # delivers the cause to error_cb
            causes = [text for code, text in self._errors.items() if code != KafkaError._ALL_BROKERS_DOWN]
            reason = self._redact("; ".join(dict.fromkeys([error.args[0].str(), *causes[-1:]])))
            raise ConnectionError(f"Cannot read the Kafka topic {self._settings.topic}: {reason}") from None

    def _partition(self, number: int, offset: int = 0) -> TopicPartition:
        return TopicPartition(self._settings.topic, number, offset)

    def _assign_new_partitions(self) -> None:
        """Also the heartbeat: a consumer whose brokers hang would otherwise just look idle."""
        topic = self._consumer.list_topics(self._settings.topic, TIMEOUT).topics[self._settings.topic]
        if topic.error is not None:
            raise KafkaException(topic.error)
        self._checked = time.monotonic()
        skip_history = self._settings.start == "latest" and not self._next
        new = sorted(topic.partitions.keys() - self._fetched.keys())
        for number in new:
            low, high = self._watermarks(number)
            if number not in self._next:
                self._next[number] = high if skip_history else low
                self._position_is_new = True
            self._fetched[number] = self._next[number]
        if new:
            self._consumer.incremental_assign([self._partition(number, self._next[number]) for number in new])

    def _watermarks(self, number: int) -> tuple[int, int]:
        marks = self._consumer.get_watermark_offsets(self._partition(number), TIMEOUT)
        if marks is None:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        self._ends[number] = marks[1]
        return marks

    def poll(self) -> Batch | None:
        with self._errors_as_outages():
            if time.monotonic() - self._checked > METADATA_SECONDS:
                self._assign_new_partitions()
            self._commit(after=COMMIT_SECONDS)
            messages = self._gather()
        if not (messages or self._gaps or self._position_is_new):
            return None
        batch, messages = self._read(messages)
        self._next |= self._backlog.remove(messages)
        # Offsets that hold no message, such as a transaction's markers, are passed too.
        self._next |= {
            number: offset for number, offset in self._fetched.items() if not self._backlog.holds(number)
        }
        gaps, self._gaps, self._position_is_new = self._gaps, [], False
        position = {
            "topic": self._settings.topic,
            "offsets": {str(n): offset for n, offset in self._next.items()},
        }
        return replace(
            batch, rejects=gaps + batch.rejects, position=position, origin=f"topic {self._settings.topic}"
        )

    def _gather(self) -> list[Message]:
        """Waits a while for partitions that are behind, but one that is stalled must not hold up the rest."""
        started = time.monotonic()
        while not (messages := self._backlog.peek(self._behind())):
            if time.monotonic() - started > (STALL_SECONDS if len(self._backlog) else POLL_SECONDS):
                return self._backlog.peek(behind=())
            self._fetch()
        return messages

    def _behind(self) -> list[int]:
        return [number for number, offset in self._fetched.items() if offset < self._ends[number]]

    def _fetch(self) -> None:
        self._errors.clear()
        events: list[Any] = self._consumer.consume(BATCH_MESSAGES, GATHER_SECONDS)
        for (number, failed), run in groupby(
            events, lambda event: (event.partition(), event.error() is not None)
        ):
            messages = list(run)
            if not failed:
                self._backlog.add(number, messages)
                self._fetched[number] = messages[-1].offset() + 1
            else:
                for event in messages:
                    self._handle(event.error(), number, event.offset())
        if code := next((code for code in OUTAGES if code in self._errors), None):
            raise KafkaException(KafkaError(code, self._errors[code]))
        for number in self._fetched:
            _, high = self._consumer.get_watermark_offsets(self._partition(number), cached=True)
            self._ends[number] = high if high >= 0 else self._ends[number]

    def _handle(self, error: KafkaError, number: int, offset: int) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            self._fetched[number] = max(self._fetched[number], offset)
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._skip_gap(number)
        else:
            raise KafkaException(error)

    def _skip_gap(self, number: int) -> None:
        """Goes on from the oldest message that is left, and records what was missed."""
        low, high = self._watermarks(number)
        wanted = self._fetched[number]
        origin = f"{self._settings.topic}, partition {number}, offset {wanted}"
        if wanted < low:
            self._gaps.append(Reject(origin, f"{low - wanted:,} messages expired before they were read", ""))
        elif wanted > high:
            self._gaps.append(
                Reject(origin, "the partition was emptied or recreated, and is read from its start", "")
            )
        self._fetched[number] = wanted if low <= wanted <= high else low
        self._consumer.incremental_unassign([self._partition(number)])
        self._consumer.incremental_assign([self._partition(number, self._fetched[number])])

    def _read(self, messages: list[Message]) -> tuple[Batch, list[Message]]:
        """The rows of as many of the messages as fit in one batch, and those messages."""
        try:
            return read_messages(messages, self._decode, self._options), messages
        except LimitError as error:
            if len(messages) > 1:
                return self._read(messages[: len(messages) // 2])
            return Batch(pa.table({}), [reject(messages[0], error)]), messages

    def acknowledge(self, position: Position) -> None:
        self._uncommitted = position
        self._commit(after=COMMIT_SECONDS)

    def _commit(self, after: float) -> None:
        if self._uncommitted and time.monotonic() - self._committed >= after:
            offsets = [self._partition(int(n), offset) for n, offset in self._uncommitted["offsets"].items()]
            self._uncommitted, self._committed = None, time.monotonic()
            with suppress(KafkaException):
                self._consumer.commit(offsets=offsets, asynchronous=True)

    def lag(self) -> float:
        return len(self._backlog) + sum(max(self._ends[n] - offset, 0) for n, offset in self._fetched.items())

    def close(self) -> None:
        if not self._failed:
            self._commit(after=0)
        # Closing waits for the answer to any commit under way, which a broker that hangs never gives.
        closer = threading.Thread(target=self._consumer.close, name="kafka-close", daemon=True)
        closer.start()
        closer.join(CLOSE_SECONDS)
