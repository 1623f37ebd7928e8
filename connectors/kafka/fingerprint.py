"""Finds where to resume in a partition whose offsets may no longer mean what they did.

A recreated topic, a truncated log and a copy on another cluster all put other messages at the same offsets.
So the position also has the checksums of two messages, which are verified before reading resumes.
"""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple, Self
from zlib import crc32

from confluent_kafka import Message

from driftkeel.connectors.kafka.client import KafkaClient

DISORDER_MILLISECONDS = 60_000  # how far from its timestamp a copied message is looked for

RECREATED = "the partition was emptied or recreated, and is read from its start"
TRUNCATED = "the log was truncated or copied, and is read from its first message that was not read before"


def checksum(message: Message) -> int:
    return crc32(b"%d %b %b" % (message.timestamp()[1], message.key() or b"", message.value() or b""))


class PartitionFingerprint(NamedTuple):
    """The offsets and checksums of a partition's oldest message when first read, and of the last one read."""

    first_offset: int
    first_checksum: int
    last_offset: int
    last_checksum: int
    epoch: int  # of the leader that wrote the last one, or -1
    newest: int  # the highest timestamp read

    @classmethod
    def of(cls, first: Message) -> Self:
        return cls(first.offset() or 0, checksum(first), 0, 0, -1, -1).with_last(first, first.timestamp()[1])

    def with_last(self, last: Message, newest: int) -> Self:
        epoch = last.leader_epoch()
        return self._replace(
            last_offset=last.offset() or 0,
            last_checksum=checksum(last),
            epoch=-1 if epoch is None else epoch,
            newest=max(self.newest, newest),
        )


@dataclass(frozen=True)
class PartitionLog:
    """One partition as it is now."""

    client: KafkaClient
    number: int
    low: int
    high: int

    def resume(
        self, wanted: int, marks: PartitionFingerprint | None, last: Message | None
    ) -> tuple[int, str | None]:
        """The offset to read next, and the reason if it is not `wanted`. `last` is what its offset holds."""
        if marks is None:
            if wanted <= self.high:
                return wanted, None
            # A log that has lost its start to retention is not a new one.
            return (self.high, TRUNCATED) if self.low else (self.low, RECREATED)
        if _is_same(last, marks.last_offset, marks.last_checksum):
            return (wanted, None) if wanted <= self.high else (marks.last_offset + 1, TRUNCATED)
        if marks.last_offset < self.low and wanted <= self.high:
            return wanted, None
        if self._is_another(marks):
            copied = self._find_copy(marks)
            return (self.low, RECREATED) if copied is None else (copied, TRUNCATED)
        if last is not None and last.offset() != marks.last_offset and wanted <= self.high:
            return wanted, None  # it was compacted away
        return self._divergence(marks), TRUNCATED

    def _at(self, offset: int) -> Message | None:
        return self.client.probe({self.number: offset})[self.number]

    def _is_another(self, marks: PartitionFingerprint) -> bool:
        if marks.first_offset < self.low:
            return False
        first = self._at(marks.first_offset)
        return first is None or (
            first.offset() == marks.first_offset and checksum(first) != marks.first_checksum
        )

    def _search(self, is_past: Callable[[Message], bool], stop: int) -> int:
        def key(offset: int) -> bool:
            message = self._at(offset)
            return message is None or is_past(message)

        return self.low + bisect_left(range(self.low, stop), True, key=key)

    def _divergence(self, marks: PartitionFingerprint) -> int:
        """The first offset written since a truncation, found by its higher leader epoch or later
        timestamp."""

        def is_new(message: Message) -> bool:
            return 0 <= marks.epoch < (message.leader_epoch() or 0) or message.timestamp()[1] > marks.newest

        return self._search(is_new, min(self.high, marks.last_offset))

    def _find_copy(self, marks: PartitionFingerprint) -> int | None:
        """The offset after the last message read, if this log has it elsewhere."""
        earliest, latest = marks.newest - DISORDER_MILLISECONDS, marks.newest + DISORDER_MILLISECONDS
        oldest = self._at(self.low)
        if oldest is None or oldest.timestamp()[1] > marks.newest:
            return None
        start = self._search(lambda message: message.timestamp()[1] >= earliest, self.high)
        with closing(self.client.scan(self.number, start)) as messages:
            for message in messages:
                offset = message.offset() or 0
                if checksum(message) == marks.last_checksum:
                    return offset + 1
                if message.timestamp()[1] > latest or offset + 1 >= self.high:
                    break
        return None


def _is_same(message: Message | None, offset: int, expected: int) -> bool:
    return message is not None and message.offset() == offset and checksum(message) == expected
