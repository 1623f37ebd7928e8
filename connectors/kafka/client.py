"""Wraps the Kafka clients for one topic, and keeps secrets out of their errors."""

import logging
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from driftkeel.connectors.kafka.settings import FIXED_KAFKA_CONFIG, ClientConfig, KafkaSettings
from driftkeel.connectors.secrets import Secret
from driftkeel.core.errors import InputError

CLOSE_SECONDS = 2.0
PROBE_SECONDS = 0.02
OUTAGES = (KafkaError._ALL_BROKERS_DOWN, KafkaError._AUTHENTICATION, KafkaError._SSL)
DEFAULTS = {
    "client.id": "driftkeel",
    "enable.metrics.push": False,
    "fetch.queue.backoff.ms": 20,  # the default sleeps for a second whenever the local queue has filled
    "fetch.wait.max.ms": 100,  # a partition that is resumed waits for the fetch under way
    "socket.timeout.ms": 10_000,
}
PROBING = {
    "fetch.min.bytes": 1,
    "fetch.wait.max.ms": 10,
    "max.partition.fetch.bytes": 16_384,
    "queued.min.messages": 1,
}

# The client logs each failed attempt. Failures are raised instead, once.
_client_log = logging.getLogger("driftkeel.librdkafka")
_client_log.propagate = False
_client_log.addHandler(logging.NullHandler())


def reveal(config: ClientConfig) -> dict[str, Any]:
    return {key: value.reveal() if isinstance(value, Secret) else value for key, value in config.items()}


class KafkaClient:
    """One consumer follows the topic, and another looks up single messages without disturbing it."""

    def __init__(self, settings: KafkaSettings, group: str, timeout: float) -> None:
        self._topic, self._group, self._timeout = settings.topic, group, timeout
        given = reveal(settings.config)
        self._secrets = [given[key] for key, value in settings.config.items() if isinstance(value, Secret)]
        errors = self._errors = dict[int, str]()
        config: dict[str, Any] = DEFAULTS | given | {"bootstrap.servers": settings.brokers}
        ours = {"group.id": group, "logger": _client_log, **FIXED_KAFKA_CONFIG}
        try:
            on_error = {"error_cb": lambda error: errors.update({error.code(): error.str()})}
            self._consumer = Consumer(config | ours | on_error)
            self._prober = Consumer(config | ours | PROBING)
            # A consumer's own commit would hold up its assignments for as long as no coordinator answers.
            self._committer: AdminClient | None = AdminClient(config | {"log_level": 0})
        except KafkaException as error:
            raise InputError(f"Kafka config: {self._redact(error.args[0].str())}") from None
        self._commits: list[Any] = []

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    @contextmanager
    def errors_as_outages(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            with suppress(KafkaException):
                self._consumer.poll(0)  # delivers the cause to error_cb
            causes = [text for code, text in self._errors.items() if code != KafkaError._ALL_BROKERS_DOWN]
            reason = self._redact("; ".join(dict.fromkeys([error.args[0].str(), *causes[-1:]])))
            raise ConnectionError(f"Cannot read the Kafka topic {self._topic}: {reason}") from None

    def _at(self, offsets: Mapping[int, int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, number, offset) for number, offset in offsets.items()]

    def partitions(self) -> list[int]:
        topic = self._consumer.list_topics(self._topic, self._timeout).topics[self._topic]
        if topic.error is not None:
            raise KafkaException(topic.error)
        return sorted(topic.partitions)

    def watermarks(self, number: int) -> tuple[int, int]:
        """The partition's oldest offset, and the one that its next message will have."""
        marks = self._prober.get_watermark_offsets(TopicPartition(self._topic, number), self._timeout)
        if marks is None:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        return marks

    def last_known_end(self, number: int) -> int | None:
        _, high = self._consumer.get_watermark_offsets(TopicPartition(self._topic, number), cached=True)
        return high if high >= 0 else None

    def start(self, offsets: Mapping[int, int]) -> None:
        if offsets:
            self._consumer.incremental_assign(self._at(offsets))

    def stop(self, numbers: list[int]) -> None:
        """Unassign these partitions. What was fetched of them and not yet consumed is discarded."""
        if numbers:
            self._consumer.incremental_unassign(self._at(dict.fromkeys(numbers, 0)))

    def consume(self, most: int, seconds: float) -> list[Any]:
        """Messages, and the events that are about partitions."""
        self._errors.clear()
        events = self._consumer.consume(most, seconds)
        if code := next((code for code in OUTAGES if code in self._errors), None):
            raise KafkaException(KafkaError(code, self._errors[code]))
        return events

    def probe(self, offsets: Mapping[int, int]) -> dict[int, Message | None]:
        """Each partition's first message at or after an offset, or None if that is not in its log."""
        found: dict[int, Message | None] = {}
        with self._probing(offsets):
            while len(found) < len(offsets):
                event = self._next_probed()
                if (number := event.partition()) not in found:
                    found[number] = None if event.error() else event
                    self._prober.incremental_unassign(self._at({number: 0}))
        return found

    def scan(self, number: int, offset: int) -> Generator[Message]:
        with self._probing({number: offset}):
            while not (event := self._next_probed()).error():
                yield event

    @contextmanager
    def _probing(self, offsets: Mapping[int, int]) -> Iterator[None]:
        self._prober.assign(self._at(offsets))
        try:
            yield
        finally:
            self._prober.unassign()

    def _next_probed(self) -> Any:
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            if (event := self._prober.poll(PROBE_SECONDS)) is not None:
                error = event.error()
                if error is None or error.code() in (
                    KafkaError._PARTITION_EOF,
                    KafkaError._AUTO_OFFSET_RESET,
                ):
                    return event
                raise_unless_about_group(error)
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Commit offsets to the group, only so that Kafka's tools show the lag. Failures are ignored."""
        if self._committer is not None and offsets:
            request = [ConsumerGroupTopicPartitions(self._group, self._at(offsets))]
            with suppress(KafkaException):
                self._committer.poll(0)  # empties its queue of events
                answers = self._committer.alter_consumer_group_offsets(request, request_timeout=self._timeout)
                self._commits = list(answers.values())

    def close(self) -> None:
        # Closing waits for answers, which a broker that hangs never gives.
        closer = threading.Thread(target=self._close, name="kafka-close", daemon=True)
        closer.start()
        closer.join(CLOSE_SECONDS)

    def _close(self) -> None:
        self._consumer.close()
        self._prober.close()
        wait(self._commits, CLOSE_SECONDS / 4)
        self._committer = None


def raise_unless_about_group(error: KafkaError) -> None:
    """Raise the error, unless it is a denial of the consumer group, which reading does not need."""
    if error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
        raise KafkaException(error)
