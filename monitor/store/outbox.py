"""Changes of incidents, kept until each webhook has had them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from driftkeel.core.incident import Incident, is_at_least
from driftkeel.monitor.store.catalogue import Catalogue

Change = Literal["opened", "escalated", "resolved", "accepted"]

EVENTS_PER_READ = 100


@dataclass(frozen=True)
class Event:
    id: int
    change: Change
    incident: Incident


def subject(incident: Incident) -> tuple[str, str]:
    """What an incident is about. Unlike its id, this outlasts a rebuild under other settings."""
    return incident.kind, "".join(incident.features[:1])


def stored_incidents(catalogue: Catalogue) -> list[Incident]:
    """Each incident as it was at its last change of state or severity."""
    return [_decode(data) for (data,) in catalogue.run("SELECT incident FROM incidents ORDER BY id")]


class Outbox:
    """One thread records, and any may read."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._known = {incident.id: incident for incident in stored_incidents(catalogue)}
        self.noticed_at: dict[int, float] = dict(catalogue.run("SELECT id, noticed_at FROM incidents"))
        self._announced = catalogue.get("announced", int) or 0
        self._rebuilding = catalogue.get("rebuilding", str)
        self._last_before_opening = catalogue.value("SELECT coalesce(max(id), 0) FROM events")

    def incidents_ahead_of(self, step: int) -> list[Incident] | None:
        """The incidents as last announced, if an analysis at `step` has yet to catch up with them."""
        return list(self._known.values()) if self._rebuilding or step < self._announced else None

    def record(self, step: int, incidents: Sequence[Incident]) -> None:
        """Store what `step` changed. A step that is repeated after a restart changes nothing."""
        if self._rebuilding or step <= self._announced:
            return
        changed = [each for each in incidents if _status(each) != _status(self._known.get(each.id))]
        if changed:
            events = [
                (change, each) for each in changed for change in _changes(self._known.get(each.id), each)
            ]
            noticed_at = {each.id: time.time() for each in changed} | self.noticed_at
            with self._catalogue.transaction():
                self._write(step, changed, noticed_at, events)
            self._known |= {incident.id: incident for incident in changed}
            self._announced, self.noticed_at = step, noticed_at

    def end_rebuild(self, step: int, generation: str, incidents: Sequence[Incident]) -> None:
        """Announce only how the open incidents differ from those before the rebuild."""
        if generation != self._rebuilding:
            return
        before = {subject(each): each for each in self._known.values() if each.state == "open"}
        now = {subject(each): each for each in incidents if each.state == "open"}
        events: list[tuple[Change, Incident]] = [("opened", now[key]) for key in now if key not in before]
        events += [("resolved", replace(before[key], state="resolved")) for key in before if key not in now]
        noticed_at = {each.id: time.time() for each in incidents}
        noticed_at |= {now[key].id: self.noticed_at[before[key].id] for key in now.keys() & before.keys()}
        with self._catalogue.transaction():
            self._catalogue.run("DELETE FROM incidents")
            self._catalogue.put("rebuilding", None)
            self._write(step, incidents, noticed_at, events)
        self._known = {incident.id: incident for incident in incidents}
        self._announced, self._rebuilding, self.noticed_at = step, None, noticed_at

    def events(self, consumer: str) -> list[Event]:
        delivered = self._catalogue.value("SELECT delivered FROM consumers WHERE name = ?", consumer)
        if delivered is None:
            self.mark_delivered(consumer, delivered := self._last_before_opening)
        rows = self._catalogue.run(
            "SELECT * FROM events WHERE id > ? ORDER BY id LIMIT ?", delivered, EVENTS_PER_READ
        )
        return [Event(number, change, _decode(data)) for number, change, data in rows]

    def mark_delivered(self, consumer: str, event: int) -> None:
        self._catalogue.run("REPLACE INTO consumers VALUES (?, ?)", consumer, event)

    def _write(
        self,
        step: int,
        incidents: Sequence[Incident],
        noticed_at: dict[int, float],
        events: list[tuple[Change, Incident]],
    ) -> None:
        encode = msgspec.msgpack.encode
        self._catalogue.run_many(
            "REPLACE INTO incidents VALUES (?, ?, ?)",
            ((each.id, encode(each), noticed_at[each.id]) for each in incidents),
        )
        self._catalogue.run_many(
            "INSERT INTO events VALUES (NULL, ?, ?)", ((change, encode(each)) for change, each in events)
        )
        self._catalogue.put("announced", step)


def _decode(data: bytes) -> Incident:
    return msgspec.msgpack.decode(data, type=Incident)


def _status(incident: Incident | None) -> tuple[str, str] | None:
    return None if incident is None else (incident.state, incident.severity)


def _changes(before: Incident | None, now: Incident) -> Iterator[Change]:
    if before is None or (before.state != "open" and now.state == "open"):
        yield "opened"
    elif now.state == "open" and not is_at_least(before.severity, now.severity):
        yield "escalated"
    if now.state != "open" and (before is None or before.state != now.state):
        yield now.state
