"""The write-ahead journal: rows, labels and commands that have arrived and are in no window yet, in order."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import pyarrow as pa

from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.disk import encode_table

# A rebuild queues the last three: a file of old windows, an accept among them, and its own end.
Kind = Literal["rows", "labels", "flush", "file", "accept", "rebuilt"]

START = -(2**62)
ENTRY_BYTES = 8 * 2**20
ENTRIES_PER_READ = 256


class Entry(NamedTuple):
    """One record of the journal. Rows and labels are held as Arrow IPC bytes."""

    kind: Kind
    row_count: int = 0
    data: bytes = b""


def table_entries(kind: Kind, table: pa.Table, most_rows: int | None = None) -> list[Entry]:
    """Encode `table` as entries that are each small enough to process quickly."""
    rows = len(table)
    if table.get_total_buffer_size() > ENTRY_BYTES:
        rows = min(rows, rows * ENTRY_BYTES // max(table.nbytes, 1))
    rows = max(min(rows, most_rows or rows), 1)
    pieces = (table.slice(start, rows) for start in range(0, len(table), rows))
    return [Entry(kind, len(piece), encode_table(piece)) for piece in pieces]


def append(catalogue: Catalogue, entries: Sequence[Entry]) -> None:
    _insert(catalogue, entries, catalogue.count("journal_entries", len(entries)) - len(entries) + 1)


def prepend(catalogue: Catalogue, entries: Sequence[Entry]) -> None:
    first = min(catalogue.value("SELECT min(number) FROM journal") or 0, 0)
    _insert(catalogue, entries, first - len(entries))


def read(catalogue: Catalogue, after: int) -> Iterator[tuple[int, Entry]]:
    """The entries past number `after`, fetched a few megabytes at a time."""
    sizes = "SELECT number, length(data) FROM journal WHERE number > ? ORDER BY number LIMIT ?"
    while upcoming := catalogue.run(sizes, after, ENTRIES_PER_READ):
        last, total = after, 0
        for number, size in upcoming:
            if total < ENTRY_BYTES // 4:
                last, total = number, total + size
        for number, *entry in catalogue.run(
            "SELECT * FROM journal WHERE number > ? AND number <= ?", after, last
        ):
            yield number, Entry(*entry)
        after = last


def count_rows(catalogue: Catalogue) -> int:
    return int(catalogue.value("SELECT total(row_count) FROM journal WHERE kind = 'rows'"))


def arrived_rows(catalogue: Catalogue) -> int:
    """The row number that the next row will get. One that was erased before it was sealed has none."""
    counters = catalogue.counters
    return counters["rows"] - counters["unnumbered_rows"]


def _insert(catalogue: Catalogue, entries: Sequence[Entry], first: int) -> None:
    numbered = ((number, *entry) for number, entry in enumerate(entries, first))
    catalogue.run_many("INSERT INTO journal VALUES (?, ?, ?, ?)", numbered)
