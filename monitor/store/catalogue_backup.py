"""Copies the incident log, baseline, mutes and notes into each checkpoint.

If the catalogue is lost, these are what cannot be rebuilt from the windows.
"""

import msgspec

from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.checkpoints import readable_checkpoints
from driftkeel.monitor.store.outbox import last_event

# The events since the checkpoint are not known, and a receiver drops an event whose id it has had.
EVENT_MARGIN = 100_000


class _Backup(msgspec.Struct):
    incidents: list[tuple[int, bytes, float, bytes | None]]
    state: list[tuple[str, bytes]]
    last_event: int


def back_up(catalogue: Catalogue) -> bytes:
    names = "baseline", "mutes", "notes", "configured reference"
    state = catalogue.run("SELECT * FROM state WHERE name IN (?, ?, ?, ?)", *names)
    return msgspec.msgpack.encode(
        _Backup(catalogue.run("SELECT * FROM incidents"), state, last_event(catalogue))
    )


def restore(catalogue: Catalogue) -> None:
    """Fill a new catalogue from the newest checkpoint, if there is one. Call it inside a transaction."""
    for checkpoint in [each for each in readable_checkpoints(catalogue.folder) if each.backup][:1]:
        backup = msgspec.msgpack.decode(checkpoint.backup, type=_Backup)
        catalogue.run_many("REPLACE INTO incidents VALUES (?, ?, ?, ?)", backup.incidents)
        catalogue.run_many("REPLACE INTO state VALUES (?, ?)", backup.state)
        catalogue.run("INSERT INTO sqlite_sequence VALUES ('events', ?)", backup.last_event + EVENT_MARGIN)
