"""Holds fetched messages, and releases them in the order of their timestamps across partitions.

A consumer that is catching up gets each partition in long runs, which would make most rows late.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

import numpy as np
from confluent_kafka import Message
from numpy.typing import NDArray

from driftkeel.connectors import limits

HELD_MESSAGES = 200_000
HELD_BYTES = 128 * limits.MIB
BATCH_MESSAGES = 10_000
BATCH_BYTES = 16 * limits.MIB
LOOKAHEAD = 8  # so many messages in a row with a wrong clock do not hold their partition back


class Backlog:
    """A bounded buffer of messages for each partition."""

    def __init__(self) -> None:
        self._messages: dict[int, list[Message]] = defaultdict(list)
        self._times: dict[int, list[int]] = defaultdict(list)
        self._bytes: Counter[int] = Counter()

    def __len__(self) -> int:
        return sum(map(len, self._messages.values()))

    def add(self, partition: int, messages: list[Message]) -> None:
        self._messages[partition] += messages
        self._times[partition] += [message.timestamp()[1] for message in messages]
        self._bytes[partition] += _size(messages)

    def holds(self, partition: int) -> bool:
        return bool(self._messages.get(partition))

    def _fill(self, partition: int, partitions: int) -> float:
        """How full a partition's buffer is, as a multiple of its equal share of the limits."""
        return partitions * max(
            len(self._messages[partition]) / HELD_MESSAGES, self._bytes[partition] / HELD_BYTES
        )

    def has_room(self, partition: int, partitions: int) -> bool:
        return self._fill(partition, partitions) < 0.5

    def trim(self, partitions: int) -> dict[int, int]:
        """If full, cuts each partition back to its share. Gives the first offset that each one lost."""
        if len(self) <= HELD_MESSAGES and self._bytes.total() <= HELD_BYTES:
            return {}
        dropped = {}
        for partition, messages in self._messages.items():
            kept = max(int(len(messages) / max(self._fill(partition, partitions), 1)), 1)
            if kept < len(messages):
                dropped[partition] = messages[kept].offset() or 0
                self._bytes[partition] -= _size(messages[kept:])
                del messages[kept:], self._times[partition][kept:]
        return dropped

    def peek(self, behind: Collection[int]) -> list[Message]:
        """The oldest messages that nothing still to come from the partitions in `behind` can precede."""
        if not len(self) or not all(map(self.holds, behind)):
            return []
        held = [partition for partition in sorted(self._messages) if self.holds(partition)]
        times = {partition: _ascending(self._times[partition][:BATCH_MESSAGES]) for partition in held}
        horizon = min((times[partition][-1] for partition in behind), default=np.inf)
        merged = np.concatenate(list(times.values()))
        messages = [message for partition in held for message in self._messages[partition][:BATCH_MESSAGES]]
        order = np.argsort(merged, kind="stable")[: min(int((merged <= horizon).sum()), BATCH_MESSAGES)]
        oldest = [messages[index] for index in order.tolist()]
        while len(oldest) > 1 and _size(oldest) > BATCH_BYTES:
            del oldest[len(oldest) // 2 :]
        return oldest

    def remove(self, messages: list[Message]) -> dict[int, tuple[Message, Message, int]]:
        """Drops messages that `peek` gave. Gives each partition's first, last and highest timestamp."""
        removed = {}
        for partition, count in Counter(message.partition() or 0 for message in messages).items():
            held, times = self._messages[partition], self._times[partition]
            removed[partition] = held[0], held[count - 1], max(times[:count])
            self._bytes[partition] -= _size(held[:count])
            del held[:count], times[:count]
        return removed


def _ascending(times: list[int]) -> NDArray[np.int64]:
    """The timestamps made non-decreasing, so that sorting by them keeps a partition in offset order."""
    lowest = np.array(times, np.int64)
    for _ in range(LOOKAHEAD):
        lowest[:-1] = np.minimum(lowest[:-1], lowest[1:])
    return np.maximum.accumulate(lowest)


def _size(messages: Iterable[Message]) -> int:
    return sum(map(len, messages))
