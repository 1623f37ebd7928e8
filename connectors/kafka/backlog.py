"""Holds fetched messages, and releases them in the order of their timestamps across partitions.

A consumer that is catching up gets each partition in long runs, which would make most rows late.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

import numpy as np
from confluent_kafka import Message

from driftkeel.connectors import limits

HELD_MESSAGES = 200_000
HELD_BYTES = 128 * limits.MIB
BATCH_MESSAGES = 10_000
BATCH_BYTES = 16 * limits.MIB


class Backlog:
    def __init__(self) -> None:
        self._messages: dict[int, list[Message]] = defaultdict(list)
        self._times: dict[int, list[int]] = defaultdict(list)
        self._bytes = 0

    def __len__(self) -> int:
        return sum(map(len, self._messages.values()))

    @property
    def is_full(self) -> bool:
        return len(self) >= HELD_MESSAGES or self._bytes >= HELD_BYTES

    def add(self, partition: int, messages: list[Message]) -> None:
        self._messages[partition] += messages
        self._times[partition] += [message.timestamp()[1] for message in messages]
        self._bytes += _size(messages)

    def holds(self, partition: int) -> bool:
        return bool(self._messages.get(partition))

    def peek(self, behind: Collection[int]) -> list[Message]:
        """The oldest messages that nothing still to come from the partitions in `behind` can precede."""
        if not len(self) or (not self.is_full and not all(map(self.holds, behind))):
            return []
        held = [partition for partition in sorted(self._messages) if self.holds(partition)]
        # A running maximum keeps each partition in the order of its offsets.
        times = {
            partition: np.maximum.accumulate(self._times[partition][:BATCH_MESSAGES]) for partition in held
        }
        horizon = min((times[partition][-1] for partition in behind if partition in times), default=np.inf)
        merged = np.concatenate(list(times.values()))
        messages = [message for partition in held for message in self._messages[partition][:BATCH_MESSAGES]]
        order = np.argsort(merged, kind="stable")[: min(int((merged <= horizon).sum()), BATCH_MESSAGES)]
        oldest = [messages[index] for index in order.tolist()]
        while len(oldest) > 1 and _size(oldest) > BATCH_BYTES:
            del oldest[len(oldest) // 2 :]
        return oldest

    def remove(self, messages: list[Message]) -> dict[int, int]:
        """Drops messages that `peek` gave, and tells the next offset of each of their partitions."""
        following = {}
        for partition, count in Counter(message.partition() or 0 for message in messages).items():
            following[partition] = (self._messages[partition][count - 1].offset() or 0) + 1
            del self._messages[partition][:count], self._times[partition][:count]
        self._bytes -= _size(messages)
        return following


def _size(messages: Iterable[Message]) -> int:
    return sum(map(len, messages))
