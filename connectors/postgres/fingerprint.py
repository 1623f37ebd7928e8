"""What is noted of a table with each position, to tell later whether it still holds the same rows."""

from dataclasses import astuple, dataclass, replace
from hashlib import blake2b
from typing import Self

import pyarrow as pa

from driftkeel.connectors.postgres.catalogue import parts
from driftkeel.connectors.postgres.keyset import Key, Keyset

FIRST_ROWS = 1
LAST_ROWS = 4
XID_RANGE = 2**32

# A table's dependency on its row type is written when it is created, and never again.
FACTS = """
SELECT (SELECT system_identifier FROM pg_control_system()) AS cluster,
       (SELECT string_agg(relfilenode::text, ' ' ORDER BY oid) FROM pg_class WHERE oid IN ({parts})) AS files,
       (SELECT relfilenode::int8 FROM pg_class WHERE oid = {sequence}) AS sequence,
       (SELECT d.xmin::text::int8 FROM pg_class c JOIN pg_depend d ON d.objid = c.reltype
        WHERE c.oid = {origin} AND d.classid = 'pg_type'::regclass AND d.deptype = 'i') AS created,
       pg_snapshot_xmin(pg_current_snapshot())::text::int8 AS oldest,
       pg_snapshot_xmax(pg_current_snapshot())::text::int8 AS next
"""


@dataclass(frozen=True)
class StorageDigest:
    """Digests of a table's identity, files, sequence and columns."""

    table: str  # the cluster and the object id: after DROP and CREATE, a restore or pg_upgrade
    files: str  # after TRUNCATE, a rewrite or a change of partitions
    sequence: str  # the sequence's file: after RESTART and most other ALTER SEQUENCE
    columns: str


@dataclass(frozen=True)
class TableState:
    """The table now. The numbers are transaction ids."""

    storage: StorageDigest
    files: list[str]
    created: int
    oldest: int  # all before it have ended
    next: int


@dataclass(frozen=True)
class TableFingerprint:
    storage: StorageDigest
    xid: int  # rows written by earlier transactions were already in the table
    rows: tuple[str, ...] = ()  # digests of the first and the last rows read

    def __str__(self) -> str:
        return " ".join([*astuple(self.storage), str(self.xid), *self.rows])

    @classmethod
    def parse(cls, text: str) -> Self:
        table, files, sequence, columns, xid, *rows = text.split()
        return cls(StorageDigest(table, files, sequence, columns), int(xid), tuple(rows))

    @classmethod
    def take(cls, keyset: Keyset, now: TableState, last: Key) -> Self:
        read = keyset.through(last)
        pages = keyset.page(read, FIRST_ROWS), keyset.page(read, LAST_ROWS, last=True)[::-1]
        return cls(now.storage, now.oldest, tuple(row for page in pages for row in row_digests(page, keyset)))

    def with_page(self, page: pa.Table, keyset: Keyset) -> Self:
        first = self.rows[:FIRST_ROWS] or row_digests(page[:FIRST_ROWS], keyset)
        last = [*self.rows[FIRST_ROWS:], *row_digests(page[max(len(page) - LAST_ROWS, 0) :], keyset)]
        return replace(self, rows=(*first, *last[-LAST_ROWS:]))


def observe(keyset: Keyset) -> TableState:
    cursor = keyset.cursor
    query = FACTS.format(parts=parts(cursor.origin), sequence=cursor.sequence, origin=cursor.origin)
    (facts,) = keyset.database.rows(query)
    subjects = [
        (facts["cluster"], cursor.origin),
        facts["files"],
        facts["sequence"],
        [(column.name, column.type) for column in keyset.columns],
    ]
    created = facts["next"] - (facts["next"] - facts["created"]) % XID_RANGE
    storage = StorageDigest(*(_digest(subject, 3) for subject in subjects))
    return TableState(storage, facts["files"].split(), created, facts["oldest"], facts["next"])


def row_digests(page: pa.Table, keyset: Keyset) -> list[str]:
    """A short hash of each row. Nulls are left out, so that a new empty column changes none."""
    columns = [_texts(column) for column in page.columns[: len(keyset.values) + 1]]
    return [_digest([cell for cell in row if cell is not None], 4) for row in zip(*columns, strict=True)]


def _texts(column: pa.ChunkedArray) -> list[str | None]:
    """A column's cells as text. Times are spelt as numbers, which works for any year."""
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return list(column.cast(pa.string()).to_pylist())


def _digest(subject: object, size: int) -> str:
    return blake2b(ascii(subject).encode(), digest_size=size).hexdigest()
