"""The incident log. It owns the ids, reuses none, and never changes a closed incident.

An analysis numbers its own incidents, and is replaced when the detector, the settings or the baseline change.
So after each start, once the analysis has caught up with the log, their open incidents are paired again.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import msgspec

from driftkeel.core.incident import Incident, Severity, State, is_at_least
from driftkeel.monitor.pipeline.baselines import StreamProgress
from driftkeel.monitor.pipeline.incidents import closed, in_stream
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.errors import log
from driftkeel.monitor.store.outbox import Change, add_events

GRACE_WINDOWS = 16  # for a new analysis to agree that a resolved incident is over


@dataclass(frozen=True)
class AnalysisLink:
    """Identifies the analysis's incident from which a logged incident is updated."""

    id: int
    opened_at_row: int
    # Set if another analysis wrote the entry's text. The text stays, and it escalates only past this.
    carried_at: Severity | None = None
    missed_at_row: int | None = None  # where an analysis caught up without finding it

    def leads_to(self, found: Incident) -> bool:
        return (self.id, self.opened_at_row) == (found.id, found.opened_at_row)


@dataclass(frozen=True)
class LoggedIncident:
    """An incident in the log, with the wall-clock time at which it opened."""

    incident: Incident
    noticed_at: float
    link: AnalysisLink | None = None


def read_entries(catalogue: Catalogue) -> list[LoggedIncident]:
    link = "link" if catalogue.format > 1 else "NULL"
    rows = catalogue.run(f"SELECT incident, noticed_at, {link} FROM incidents ORDER BY id")
    return [
        LoggedIncident(
            msgspec.msgpack.decode(data, type=Incident),
            at,
            link and msgspec.json.decode(link, type=AnalysisLink),
        )
        for data, at, link in rows
    ]


def write_entries(catalogue: Catalogue, entries: Iterable[LoggedIncident]) -> None:
    encode = msgspec.msgpack.encode
    catalogue.run_many(
        "REPLACE INTO incidents VALUES (?, ?, ?, ?)",
        (
            (e.incident.id, encode(e.incident), e.noticed_at, e.link and msgspec.json.encode(e.link))
            for e in entries
        ),
    )


def subject(incident: Incident) -> str:
    """An incident's first column, or else its kind. The column comes first, as detectors differ on kinds."""
    return f"column {incident.features[0]}" if incident.features else incident.kind


class IncidentLog:
    """Records an analysis's incidents under the stream's ids, and queues their events.

    Not thread-safe. After an error, call `reload`.
    """

    def __init__(self, catalogue: Catalogue, is_watched: Callable[[str], bool]) -> None:
        self._catalogue, self._is_watched = catalogue, is_watched
        self.reload()

    def reload(self) -> None:
        """Read the stored log again. The next `record` pairs it with a new analysis."""
        catalogue = self._catalogue
        self.entries = {entry.incident.id: entry for entry in read_entries(catalogue)}
        self._step = catalogue.get("announced", int) or 0  # the last that the log has recorded
        self._rebuilding = catalogue.get("rebuilding", str)
        self._rebaselined = bool(catalogue.get("rebaselined", bool))
        self._paired = False
        self._followed: dict[int, int] = {}  # the log's id, by the analysis's
        self._past: set[int] = set()  # the analysis's incidents that are of no more interest
        self._unsaved: set[int] = set()
        self._events: list[tuple[Change, Incident]] = []

    @property
    def incidents(self) -> list[Incident]:
        return [entry.incident for entry in self.entries.values()]

    @property
    def noticed_at(self) -> dict[int, float]:
        return {number: entry.noticed_at for number, entry in self.entries.items()}

    def is_ahead_of(self, step: int) -> bool:
        """Whether an analysis at `step` is still repeating steps that the log has recorded."""
        return self._rebuilding is not None or step < self._step

    def end_rebuild(self, generation: str) -> bool:
        """Note that the rebuild `generation` has finished. Returns False if a later one has replaced it."""
        if ended := generation == self._rebuilding:
            self._rebuilding, self._step = None, 0
        return ended

    def record(self, step: int, found: Sequence[Incident], now: StreamProgress, offset: int) -> list[int]:
        """Take the incidents of an analysis that has taken `step`, and that began after `offset` windows.

        Returns the ids of those that it is to accept, because they were accepted before it found them.
        """
        if self.is_ahead_of(step):
            return []
        if first := not self._paired:
            self._pair(found, now)
        accepted = []
        for each in found:
            if each.id in self._followed:
                self._follow(each, now, offset)
            elif (each.id not in self._past or each.state == "open") and self._admit(
                each, found, now, offset
            ):
                accepted.append(each.id)
        if first or self._events:
            self.save(step)
        return accepted

    def preview(self, found: Sequence[Incident], offset: int) -> list[Incident]:
        """An analysis's incidents under the ids that they have, or would get next. Nothing is recorded."""
        free = count(max(self.entries, default=0) + 1)
        return [in_stream(each, self._followed.get(each.id) or next(free), offset) for each in found]

    def followed(self, incident_id: int) -> int | None:
        """The analysis's id for an open incident, unless it has not found that one again."""
        return next((own for own, number in self._followed.items() if number == incident_id), None)

    def close(self, incident_id: int, state: State, now: StreamProgress) -> None:
        incident = self.entries[incident_id].incident
        self._update(closed(incident, state, now))

    def save(self, step: int) -> None:
        """Store the changed incidents and their events in one transaction."""
        news = step != self._step or self._unsaved or self._rebaselined
        if self.is_ahead_of(step) or not (self._paired and news):
            return
        with self._catalogue.transaction():
            write_entries(self._catalogue, (self.entries[number] for number in self._unsaved))
            add_events(self._catalogue, self._events)
            self._catalogue.put("announced", step)
            for name in "rebuilding", "rebaselined":
                self._catalogue.put(name, None)
        self._step, self._unsaved, self._events, self._rebaselined = step, set(), [], False

    def _pair(self, found: Sequence[Incident], now: StreamProgress) -> None:
        """Pair each open entry with the incident that is most like it. One that has none stays open."""
        pairs = [
            (likeness, -entry.incident.id, -each.id, entry, each)
            for entry in self._unfollowed()
            for each in found
            if any(likeness := _likeness(entry, each))
        ]
        for *_, entry, each in sorted(pairs, key=lambda pair: pair[:3], reverse=True):
            if each.id not in self._followed and self.followed(entry.incident.id) is None:
                self._link(entry, each)
        self._past = {each.id for each in found if each.state != "open"}
        self._paired = True
        for entry in self._unfollowed():
            incident = entry.incident
            if self._rebaselined or (incident.features and not self._is_watched(incident.features[0])):
                self.close(incident.id, "accepted", now)
            elif not (entry.link and entry.link.missed_at_row):
                self._put(replace(entry, link=AnalysisLink(0, 0, incident.severity, now.row)))
                log.warning(
                    "%s: incident %d was not found again. It stays open until it is accepted",
                    self._catalogue.folder,
                    incident.id,
                )

    def _unfollowed(self) -> list[LoggedIncident]:
        followed = set(self._followed.values())
        return [
            e for number, e in self.entries.items() if e.incident.state == "open" and number not in followed
        ]

    def _link(self, entry: LoggedIncident, found: Incident) -> None:
        logged, link = entry.incident, entry.link
        if not (link and link.leads_to(found) and (link.carried_at or _outline(logged) == _outline(found))):
            same = link is not None and link.carried_at is None and _outline(logged) == _outline(found)
            gravest = found.severity if is_at_least(found.severity, logged.severity) else logged.severity
            self._put(
                replace(entry, link=AnalysisLink(found.id, found.opened_at_row, None if same else gravest))
            )
        self._followed[found.id] = logged.id

    def _follow(self, found: Incident, now: StreamProgress, offset: int) -> None:
        entry = self.entries[self._followed[found.id]]
        logged, carried_at = entry.incident, entry.link.carried_at if entry.link else None
        if carried_at is None:
            self._update(in_stream(found, logged.id, offset))
        elif found.state != "open":
            self.close(logged.id, found.state, now)
        elif not is_at_least(carried_at, found.severity):
            self._put(replace(entry, link=AnalysisLink(found.id, found.opened_at_row, found.severity)))
            self._update(replace(logged, severity=found.severity, impact=found.impact))
        if found.state != "open":
            del self._followed[found.id]
            self._past.add(found.id)

    def _admit(self, new: Incident, found: Sequence[Incident], now: StreamProgress, offset: int) -> bool:
        """Log a newly found incident under the next id, unless the log has the same fault already.

        Returns True if that fault was accepted, so that the analysis must accept it too.
        """
        carried = [e for e in self._unfollowed() if _same_fault(e, new) and _can_follow(e.incident, new)]
        earlier = [
            entry.incident
            for entry in self.entries.values()
            if entry.incident.state != "open"
            and _same_fault(entry, new)
            and not any(entry.link and entry.link.leads_to(own) for own in found if own is not new)
        ]
        grace = GRACE_WINDOWS * now.row / max(now.window, 1)
        if carried:
            self._link(carried[0], new)
        elif earlier and new.state != "open":
            self._past.add(new.id)
            return False
        elif earlier and earlier[-1].state != "resolved":
            self._past.add(new.id)
            return True
        elif earlier and now.row < (earlier[-1].closed_at_row or 0) + grace:
            return False
        else:
            number = max(self.entries, default=0) + 1
            incident = in_stream(new, number, offset)
            self._put(LoggedIncident(incident, time.time(), AnalysisLink(new.id, new.opened_at_row)))
            self._events += [(change, incident) for change in _changes(None, incident)]
            self._followed[new.id] = number
        self._follow(new, now, offset)
        return False

    def _update(self, incident: Incident) -> None:
        entry = self.entries[incident.id]
        if entry.incident.state == "open":
            self._events += [(change, incident) for change in _changes(entry.incident, incident)]
            self._put(replace(entry, incident=incident))

    def _put(self, entry: LoggedIncident) -> None:
        self.entries[entry.incident.id] = entry
        self._unsaved.add(entry.incident.id)


def _outline(incident: Incident) -> tuple[object, ...]:
    return incident.kind, incident.features[:1], incident.severity, incident.onset_row, incident.opened_at_row


def _same_fault(entry: LoggedIncident, found: Incident) -> bool:
    """Whether they share a column, and `found` began before the entry opened or opened before it closed."""
    logged, missed_at = entry.incident, entry.link.missed_at_row if entry.link else None
    related = subject(logged) == subject(found) or not {*logged.features}.isdisjoint(found.features)
    began_by_then = found.onset_row <= logged.opened_at_row or found.onset_row < (missed_at or 0)
    return related and (began_by_then or found.opened_at_row <= (logged.closed_at_row or -1))


def _can_follow(logged: Incident, found: Incident) -> bool:
    """A change of the selection only echoes a fault of another kind, and can end while that fault lasts."""
    return found.kind != "stability" or logged.kind == "stability"


def _likeness(entry: LoggedIncident, found: Incident) -> tuple[bool, ...]:
    """A sort key for how well `found` matches an open entry. It is empty if they do not match."""
    logged, is_open = entry.incident, found.state == "open"
    about, same_fault = subject(logged) == subject(found), _same_fault(entry, found)
    linked = entry.link is not None and entry.link.leads_to(found) and (about or bool(entry.link.carried_at))
    # One that is over can end the entry only if it was the same fault, and has run its course.
    ended = (
        about
        and same_fault
        and found.state != "accepted"
        and (found.closed_at_row or 0) > logged.opened_at_row
    )
    matches = (linked or about or same_fault) if is_open else ended
    if not (matches and (linked or _can_follow(logged, found))):
        return ()
    return True, is_open, linked, about, same_fault, logged.kind == found.kind


def _changes(before: Incident | None, now: Incident) -> Iterator[Change]:
    if before is None:
        yield "opened"
    elif now.state == "open" and not is_at_least(before.severity, now.severity):
        yield "escalated"
    if now.state != "open":
        yield now.state
