"""Fills the backlog from every partition, and pauses those that run ahead of the others."""

import time
from collections.abc import Mapping
from itertools import groupby

from confluent_kafka import KafkaError, Message

from driftkeel.connectors.kafka.backlog import BATCH_MESSAGES, Backlog
from driftkeel.connectors.kafka.client import KafkaClient, raise_unless_about_group

GATHER_SECONDS = 0.1
POLL_SECONDS = 1.0
STALL_SECONDS = 10.0


class Fetcher:
    def __init__(self, client: KafkaClient) -> None:
        self.backlog = Backlog()
        self.fetched: dict[int, int] = {}  # the next offset to come from the broker
        self.out_of_range: set[int] = set()  # partitions that give nothing more until they are added again
        self._client = client
        self._ends: dict[int, int] = {}
        self._paused: set[int] = set()
        self._awaited: dict[int, float] = {}  # seconds for which a partition has owed a message

    def add(self, offsets: Mapping[int, int], ends: Mapping[int, int]) -> None:
        self.fetched |= offsets
        self._ends |= ends
        self.out_of_range -= offsets.keys()
        self._client.start(offsets)

    def lag(self) -> int:
        return len(self.backlog) + sum(max(self._ends[n] - offset, 0) for n, offset in self.fetched.items())

    def gather(self) -> list[Message]:
        """The oldest messages, once every partition that is behind has shown what it holds."""
        deadline = time.monotonic() + POLL_SECONDS
        while not (messages := self.backlog.peek(self._behind())):
            if self.out_of_range or time.monotonic() > deadline:
                break
            self._resume()
            self._fetch()
            self._pause()
        return messages

    def _behind(self) -> list[int]:
        """The partitions with unfetched messages, less those that have stalled and are no longer waited
        for."""
        behind = [number for number, offset in self.fetched.items() if offset < self._ends[number]]
        return [number for number in behind if self._awaited.get(number, 0) < STALL_SECONDS]

    def _fetch(self) -> None:
        started = time.monotonic()
        events = self._client.consume(BATCH_MESSAGES, GATHER_SECONDS)
        if len(events) < BATCH_MESSAGES:  # or else what they owe may be in the client's queue
            for number in self._behind():
                if not self.backlog.holds(number):
                    self._awaited[number] = self._awaited.get(number, 0) + time.monotonic() - started
        for (number, failed), run in groupby(
            events, lambda event: (event.partition(), event.error() is not None)
        ):
            messages = list(run)
            if failed:
                for event in messages:
                    self._handle(event.error(), number, event.offset())
            else:
                self.backlog.add(number, messages)
                self.fetched[number] = messages[-1].offset() + 1
                self._awaited.pop(number, None)
        for number in self.fetched.keys() - self._paused - self.out_of_range:
            self._ends[number] = self._client.last_known_end(number) or self._ends[number]

    def _handle(self, error: KafkaError, number: int, offset: int) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            self.fetched[number] = max(self.fetched[number], offset)
        elif error.code() not in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
            raise_unless_about_group(error)
        elif number not in self.out_of_range:
            self.out_of_range.add(number)
            self._client.stop([number])

    def _pause(self) -> None:
        """Unassign the partitions that overfill the backlog. They resume at the first message dropped."""
        dropped = self.backlog.trim(len(self.fetched))
        self.fetched |= dropped
        ahead = dropped.keys() - self._paused - self.out_of_range
        self._client.stop(list(ahead))
        self._paused |= ahead

    def _resume(self) -> None:
        drained = {number for number in self._paused if self.backlog.has_room(number, len(self.fetched))}
        self._paused -= drained
        self._client.start({number: self.fetched[number] for number in drained})
