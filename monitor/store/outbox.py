"""The transactional outbox: incident events, stored with the change itself and kept for each webhook."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec

from driftkeel.core.incident import Incident, State
from driftkeel.monitor.store.catalogue import Catalogue

Change = Literal["opened", "escalated"] | State  # a state is the one in which the incident was closed

EVENTS_PER_READ = 100


@dataclass(frozen=True)
class OutboxEvent:
    id: int
    change: Change
    incident: Incident


def add_events(catalogue: Catalogue, events: Iterable[tuple[Change, Incident]]) -> None:
    """Append events. Call it inside the transaction that changes the incidents."""
    rows = ((change, msgspec.msgpack.encode(incident)) for change, incident in events)
    catalogue.run_many("INSERT INTO events VALUES (NULL, ?, ?)", rows)


def read_events(catalogue: Catalogue, after: int = 0, limit: int = -1) -> list[OutboxEvent]:
    rows = catalogue.run("SELECT * FROM events WHERE id > ? ORDER BY id LIMIT ?", after, limit)
    return [
        OutboxEvent(number, change, msgspec.msgpack.decode(data, type=Incident))
        for number, change, data in rows
    ]


def last_event(catalogue: Catalogue) -> int:
    return int(catalogue.value("SELECT seq FROM sqlite_sequence WHERE name = 'events'") or 0)


class Outbox:
    """Remembers the last event delivered to each consumer. Thread-safe."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._last_before_opening = catalogue, last_event(catalogue)

    def events(self, consumer: str) -> list[OutboxEvent]:
        delivered = self._catalogue.value("SELECT delivered FROM consumers WHERE name = ?", consumer)
        if delivered is None:
            self.mark_delivered(consumer, delivered := self._last_before_opening)
        return read_events(self._catalogue, delivered, EVENTS_PER_READ)

    def mark_delivered(self, consumer: str, event: int) -> None:
        self._catalogue.run("REPLACE INTO consumers VALUES (?, ?)", consumer, event)
