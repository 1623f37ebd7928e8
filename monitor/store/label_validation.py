"""Validates late labels as they arrive, and marks those whose id belongs to a stored row."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors.source import Reject
from driftkeel.connectors.values.cells import reject_rows
from driftkeel.core.columns.values import as_text
from driftkeel.core.names import find, require
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store import journal
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.disk import decode_table
from driftkeel.monitor.store.errors import DamageError
from driftkeel.monitor.store.row_ids import RowIdIndex, read_times, text_column

POSITIVE = {"0": "1", "false": "true", "no": "yes"}  # for each usual spelling of the negative class
SPARE_IDS = 100_000


def screen_labels(
    table: pa.Table, settings: StreamSettings, proven: dict[str, Any]
) -> tuple[pa.Table, list[Reject]]:
    """The ids and labels as canonical text with any times, and the rows that lack an id or a label."""
    key, target = require(settings.id or "", table.column_names, "id"), settings.target or ""
    if settings.label_default in POSITIVE and not find(target, table.column_names):
        values = pa.repeat(POSITIVE[settings.label_default], len(table))
    else:
        values = text_column(table, target := require(target, table.column_names, "target"), settings)
    ids = text_column(table, key, settings)
    times = pa.array(read_times(table, settings, proven), pa.float64())
    labels, lacking = (
        pa.table({"id": ids, "value": values, "time": times}),
        pc.or_(ids.is_null(), values.is_null()),
    )
    if not lacking.true_count:
        return labels, []
    reason = f"a label needs both {key!r} and {target!r}"
    return labels.filter(pc.invert(lacking)), reject_rows(table, lacking.to_numpy(False), reason)


class KnownIds:
    """The ids of the rows that have arrived. Used by one thread at a time, while another seals."""

    def __init__(self, catalogue: Catalogue, settings: StreamSettings) -> None:
        self._catalogue, self._settings, self._sealed = catalogue, settings, RowIdIndex(catalogue, settings)
        self._unsealed: set[int] | None = None  # hashes, read when a label first needs them
        self._most = 0

    def add(self, table: pa.Table) -> None:
        """Note the ids of rows that have just been stored."""
        if self._unsealed is not None:
            self._unsealed.update(self._hashes(table))
            if len(self._unsealed) > self._most:  # most have been sealed since
                self._unsealed = None

    def mark(self, labels: pa.Table) -> pa.Table:
        """The labels, with a column `known` that says whether a row has each one's id."""
        ids = labels["id"].to_pylist()
        unknown = set(ids) - self._sealed.known(set(ids))
        if unknown and self._unsealed is None:
            self._unsealed = self._read_unsealed()
            self._most = 2 * len(self._unsealed) + SPARE_IDS
            unknown -= self._sealed.known(unknown)  # sealed meanwhile
        unknown = {key for key in unknown if hash(key) not in (self._unsealed or ())}
        return labels.append_column("known", pa.array([key not in unknown for key in ids], pa.bool_()))

    def _read_unsealed(self) -> set[int]:
        """Hash the ids in the journal and then in the open rows. Rows move in that order, so none is
        missed."""
        hashes = set[int]()
        for _, entry in journal.read(self._catalogue, journal.START):
            if entry.kind == "rows":
                hashes.update(self._stored_hashes(entry.data))
        for (data,) in self._catalogue.run("SELECT data FROM open_rows"):
            hashes.update(self._stored_hashes(data))
        return hashes

    def _stored_hashes(self, data: bytes) -> list[int]:
        try:
            return self._hashes(decode_table(data))
        except DamageError:  # sealing reports it
            return []

    def _hashes(self, table: pa.Table) -> list[int]:
        name = find(self._settings.id or "", table.column_names)
        return [] if name is None else list(map(hash, as_text(table[name]).to_pylist()))
