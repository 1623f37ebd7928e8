"""Validates incoming batches and appends them to the journal.

A batch, its source's position and its idempotency keys become durable in one transaction.
"""

import hashlib
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from driftkeel.connectors.limits import check_columns
from driftkeel.connectors.options import ProvenMarks
from driftkeel.connectors.source import Batch, Position, Reject, Role
from driftkeel.connectors.values.cells import reject_rows
from driftkeel.core.errors import InputError
from driftkeel.core.names import fold
from driftkeel.monitor.pipeline.dropping import drop_columns, drop_from_reject, keeping_codes
from driftkeel.monitor.pipeline.rare_columns import RARE, gather_rare
from driftkeel.monitor.pipeline.windows.row_queue import merge_alike
from driftkeel.monitor.pipeline.windows.row_times import RowTimes
from driftkeel.monitor.settings import StreamSettings, is_within
from driftkeel.monitor.store import journal
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.label_validation import KnownIds, screen_labels
from driftkeel.monitor.store.parquet import check_storable
from driftkeel.monitor.store.quarantine import quarantine
from driftkeel.monitor.store.retention_clock import RetentionClock
from driftkeel.monitor.store.row_ids import proven_spelling

Item = tuple[Batch, Sequence[str]]  # with its idempotency keys

WINDOWS_PER_ENTRY = 128
ROWS_PER_TIMED_ENTRY = 65_536
KEYS_PER_QUERY = 500
KNOWN_SCHEMAS = 64


@dataclass(frozen=True)
class Receipt:
    """What became of one batch."""

    rows: int = 0
    rejected: int = 0
    duplicate: bool = False  # its keys were all known, so nothing was stored
    refused: InputError | None = None  # why nothing was stored
    unmatched: int | None = None  # of labels, those whose id no row has yet


class JournalWriter:
    """Thread-safe. Rows that cannot be used go to the quarantine."""

    def __init__(self, catalogue: Catalogue, settings: StreamSettings, age: RetentionClock) -> None:
        self._catalogue, self._settings, self._age = catalogue, settings, age
        self._lock = threading.Lock()
        self._times = RowTimes(settings, catalogue.get("proven", dict[str, Any]))
        self._saved_proof = self._times.proven
        self._names = {name for (name,) in catalogue.run("SELECT name FROM column_names")}
        self._folded_names = {fold(name) for name in self._names if not is_within(name, settings.drop)}
        self._named = set(map(fold, settings.named_columns))
        self._unsaved_names: set[str] = set()
        self._schemas: list[pa.Schema] = []
        self._known_ids = KnownIds(catalogue, settings)
        self._saved_marks: ProvenMarks = catalogue.get("decimal marks", ProvenMarks) or {}
        self._marks = dict(self._saved_marks)
        self.read_options = keeping_codes(settings).remembering(self._marks)

    @property
    def has_rare_columns(self) -> bool:
        return RARE in self._names

    def append(self, items: Sequence[Item], role: Role) -> list[Receipt]:
        with self._lock:
            known = self.known_keys((key for _, keys in items for key in keys), role)
            receipts, batches, new_keys = [], [], list[str]()
            for batch, keys in items:
                if keys and known.issuperset(keys):
                    receipts.append(Receipt(duplicate=True))
                    continue
                try:
                    batch = self._screen(batch, role)
                except InputError as error:
                    if batch.position is not None:
                        raise
                    receipts.append(Receipt(refused=error))
                    continue
                known.update(keys)
                new_keys += keys
                batches.append(batch)
                receipts.append(_receipt(batch, role))
            if batches:
                self._store(batches, new_keys, role)
            return receipts

    def known_keys(self, keys: Iterable[str], role: Role) -> set[str]:
        by_digest = {_digest(key, role): key for key in keys}
        digests, known = list(by_digest), set()
        for start in range(0, len(digests), KEYS_PER_QUERY):
            asked = digests[start : start + KEYS_PER_QUERY]
            query = f"SELECT digest FROM idempotency_keys WHERE digest IN ({','.join('?' * len(asked))})"
            known.update([by_digest[digest] for (digest,) in self._catalogue.run(query, *asked)])
        return known

    def position(self, role: Role) -> Position | None:
        return self._catalogue.get(self._position_name(role), dict[str, Any])

    def _position_name(self, role: Role) -> str:
        """The position's key in the catalogue. It names the kind of source, as each kind has its own
        format."""
        source = self._settings.source if role == "rows" else self._settings.labels
        return f"position of {role} in {source.kind if source else 'http'}"

    def _screen(self, batch: Batch, role: Role) -> Batch:
        if drop := self._settings.drop:
            kept = [drop_from_reject(reject, drop) for reject in batch.rejects]
            batch = replace(batch, table=drop_columns(batch.table, drop), rejects=kept)
        table, rejects = batch.table, list[Reject]()
        if not table.num_rows:
            return batch
        try:
            if role == "labels":
                table, rejects = screen_labels(table, self._settings, proven_spelling(self._catalogue))
                table = self._known_ids.mark(table)
            else:
                table = self._admit_columns(table)
        except InputError as error:
            if batch.position is None:
                raise
            # A source cannot mend its batch, and must get past it.
            table, rejects = table.slice(0, 0), reject_rows(table, np.ones(len(table), bool), str(error))
        if role == "rows" and table.num_rows and isinstance(self._settings.window, timedelta):
            table, rejects = self._screen_times(table, batch)
        origin = batch.origin or f"pushed {role}"
        rejects = [replace(reject, origin=f"{origin}, {reject.origin}") for reject in rejects]
        return Batch(table, batch.rejects + rejects, batch.position)

    def _admit_columns(self, table: pa.Table) -> pa.Table:
        if table.schema in self._schemas:
            return table
        if not table.num_columns:
            raise InputError("The rows have no column besides those that are dropped.")
        table = gather_rare(table, self._folded_names, self._named)
        new = set(table.column_names) - self._names
        check_columns(len(self._names) + len(new))
        check_storable(table)
        self._names |= new
        self._folded_names.update(map(fold, new))
        self._unsaved_names |= new
        self._schemas = [table.schema, *self._schemas[:KNOWN_SCHEMAS]]
        return table

    def _screen_times(self, table: pa.Table, batch: Batch) -> tuple[pa.Table, list[Reject]]:
        """Reject the rows that have no usable time.

        If no row has ever had the `time` column, a source's batch raises instead: a typo would otherwise
        quarantine all of its rows.
        """
        if batch.position is not None:
            for name in self._settings.time:
                if fold(name) not in self._folded_names:
                    raise InputError(
                        f"time: no row has had a column {name!r}. Correct it: the source waits meanwhile."
                    )
        table, _, rejects = self._times.screen(table)
        return table, rejects

    def _store(self, batches: list[Batch], keys: list[str], role: Role) -> None:
        catalogue, age = self._catalogue, self._age()
        entries = self._entries([batch.table for batch in batches if batch.table.num_rows], role)
        positions = [batch.position for batch in batches if batch.position is not None]
        marks = dict(self._marks)
        with catalogue.transaction():
            journal.append(catalogue, entries)
            catalogue.count(role, sum(entry.row_count for entry in entries))
            quarantine(catalogue, [reject for batch in batches for reject in batch.rejects], age)
            catalogue.run_many(
                "INSERT OR IGNORE INTO idempotency_keys (digest, age) VALUES (?, ?)",
                ((_digest(key, role), age) for key in keys),
            )
            catalogue.run_many("REPLACE INTO column_names VALUES (?)", zip(self._unsaved_names))
            if positions:
                catalogue.put(self._position_name(role), positions[-1])
            if marks != self._saved_marks:
                catalogue.put("decimal marks", marks)
            if self._times.proven != self._saved_proof:
                catalogue.put("proven", self._times.proven)
        for batch in batches if role == "rows" else ():
            self._known_ids.add(batch.table)
        self._unsaved_names.clear()
        self._saved_proof, self._saved_marks = self._times.proven, marks

    def _entries(self, tables: list[pa.Table], role: Role) -> list[journal.Entry]:
        if role == "labels":  # Windows are released between batches, so grouping must not join them.
            return [entry for table in tables for entry in journal.table_entries(role, table)]
        window = self._settings.window
        most = WINDOWS_PER_ENTRY * window if isinstance(window, int) else ROWS_PER_TIMED_ENTRY
        return [entry for table in merge_alike(tables) for entry in journal.table_entries(role, table, most)]


def _receipt(batch: Batch, role: Role) -> Receipt:
    rows, unmatched = batch.table.num_rows, None
    if role == "labels":
        unmatched = batch.table["known"].combine_chunks().false_count if rows else 0
    return Receipt(rows, len(batch.rejects), unmatched=unmatched)


def _digest(key: str, role: Role) -> bytes:
    return hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=16, person=role.encode()).digest()
