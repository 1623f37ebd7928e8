"""Matches a batch of late labels to rows, and stores it. docs/labels.md states the rule.

An id may come again for other rows. Each such occurrence is a numbered `use`, and a label belongs to one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import pyarrow as pa

from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.row_ids import RowIdIndex, as_json

NEWEST_LABEL = "SELECT number FROM labels WHERE id = j.value ORDER BY use DESC, number DESC"
LABELLED_USE = "coalesce((SELECT max(use) FROM labels WHERE id = j.value), 0)"

Row = tuple[int, int | None, float | None]  # its use, its window unless that is still open, and its time


class LabelBatch(NamedTuple):
    labels: pa.Table
    open_rows: Sequence[pa.Table]  # those that came before it and were in no window yet


class _Label(NamedTuple):
    use: int
    value: str
    time: float | None


class LabelMatcher:
    """Matches and stores one batch, inside the caller's transaction."""

    def __init__(self, catalogue: Catalogue, row_ids: RowIdIndex, first_waiting: int) -> None:
        self._catalogue, self._row_ids, self._first_waiting = catalogue, row_ids, first_waiting
        self.labelled = Counter[int]()  # by window, the rows that got their first label
        self._counts = Counter[str]()
        self._newest: dict[str, _Label] = {}  # for each id, the label of its last use that has one
        self._rows = defaultdict[str, list[Row]](list)  # from that use on
        self._stored: dict[tuple[str, int], _Label] = {}  # by this batch
        self._repeated: set[str] = set()

    def store(self, batch: LabelBatch, rows_sealed: int, age: float) -> None:
        catalogue, given = self._catalogue, batch.labels.to_pydict()
        ids, values = given["id"], given["value"]
        # Labels that release 0.1.0 left in the journal have only an id and a value.
        times, known = (given.get(name, [None] * len(ids)) for name in ("time", "known"))
        rows = self._look_up(ids)
        entries: Iterable[tuple[object, ...]]
        if self._is_plain(rows, ids, times if batch.open_rows else ()):
            entries = zip(ids, repeat(0), values, times, self._count_plain(rows, ids, known), strict=False)
        else:
            for row in rows:
                self._rows[row[0]].append(row[1:])
            entries = self._match_each(list(zip(ids, values, times, known, strict=True)), batch, rows_sealed)
        number, before = catalogue.count("label_batches", 1), rows_sealed + sum(map(len, batch.open_rows))
        catalogue.run_many(
            f"INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, {number}, {before}, {age})", entries
        )
        self._counts["received_labels"] = len(ids)
        for name, count in (+self._counts).items():
            catalogue.count(name, count)

    def _look_up(self, ids: list[str]) -> list[Any]:
        """Returns the id, use, window and time of each row, from its id's last labelled use on."""
        counts, run = Counter(ids), self._catalogue.run
        wanted, each = as_json(counts), "FROM json_each(?) j CROSS JOIN"
        self._repeated = {key for key, count in counts.items() if count > 1}
        newest = f"SELECT l.id, use, l.value, time {each} labels l ON number = ({NEWEST_LABEL})"
        self._newest = {key: _Label(*rest) for key, *rest in run(newest, wanted)}
        since = f"AND use >= {LABELLED_USE}" if self._newest else ""
        return run(
            f"SELECT r.id, use, window_number, time {each} row_ids r ON r.id = j.value {since}", wanted
        )

    def _is_plain(self, rows: list[Any], ids: list[str], times: Sequence[float | None]) -> bool:
        """Whether each label is its id's first, and can only be for that id's first use."""
        if self._newest or self._repeated or any(row[1] for row in rows):
            return False
        timed = {pair for pair in zip(ids, times, strict=False) if pair[1] is not None}
        return not timed or timed <= {(row[0], row[3]) for row in rows}

    def _count_plain(self, rows: list[Any], ids: list[str], known: list[bool | None]) -> list[bool]:
        """Returns whether each label has a row."""
        windows = {row[0]: row[2] for row in reversed(rows)}
        matched = [bool(has_row) or key in windows for key, has_row in zip(ids, known, strict=True)]
        self.labelled.update(row[2] for row in rows)
        self._counts["unmatched_labels"] = matched.count(False)
        self._counts["late_labels"] = sum(window < self._first_waiting for window in windows.values())
        return matched

    def _match_each(
        self, labels: list[tuple[Any, ...]], batch: LabelBatch, rows_sealed: int
    ) -> list[tuple[object, ...]]:
        if batch.open_rows:
            self._add_open_rows(labels, batch.open_rows, rows_sealed)
        # Ids with several uses go last, when the others have shown which windows the batch is for.
        reused = {key for key, rows in self._rows.items() if len(rows) > 1 and self._is_in_doubt(key)}
        return [self._match(*label) for label in sorted(labels, key=lambda label: label[0] in reused)]

    def _add_open_rows(
        self, labels: list[tuple[Any, ...]], tables: Sequence[pa.Table], first_row: int
    ) -> None:
        """Include the rows that are in no window yet, which tell a correction from a label for an id's next
        use."""
        timed = {
            key
            for key, _, time, _ in labels
            if time is not None and all(row[2] != time for row in self._rows.get(key, ()))
        }
        if wanted := timed | self._repeated | self._newest.keys():
            rows = self._row_ids.among_open(tables, first_row, pa.array(list(wanted)))
            for key, use, time in zip(rows.ids, self._row_ids.uses(rows), rows.times, strict=True):
                self._rows[key].append((use, None, time))

    def _is_in_doubt(self, key: str) -> bool:
        return len(self._unlabelled_uses(key)) > 1

    def _unlabelled_uses(self, key: str) -> dict[int, int | None]:
        """The id's uses after its last labelled one, the oldest first, each with a window that has its
        rows."""
        last = self._newest[key].use if key in self._newest else -1
        return {use: window for use, window, _ in self._rows.get(key, ()) if use > last}

    def _match(self, key: str, value: str, time: float | None, known: bool | None) -> tuple[object, ...]:
        rows, newest = self._rows.get(key, []), self._newest.get(key)
        if newest is None and len(rows) < 2:
            use, before = rows[0][0] if rows else 0, None
        else:
            use = self._choose(key, time)
            before = self._label_of(key, use)
            rows = [row for row in rows if row[0] == use] or self._earlier_rows(key, use)
        label = self._stored[key, use] = _Label(use, value, before.time if before and time is None else time)
        if newest is None or use >= newest.use:
            self._newest[key] = label
        if before is None or before.value != value:
            self._count(rows, corrects=before is not None)
        if not (matched := bool(rows or known)):
            self._counts["unmatched_labels"] += 1
        return key, *label, matched

    def _count(self, rows: list[Row], corrects: bool) -> None:
        if corrects:
            self._counts["corrected_labels"] += 1
        else:
            for _, window, _ in rows:
                if window is not None:
                    self.labelled[window] += 1
        if rows and (window := rows[0][1]) is not None and window < self._first_waiting:
            self._counts["unanalysed_corrections" if corrects else "late_labels"] += 1

    def _choose(self, key: str, time: float | None) -> int:
        if time is not None and (use := self._use_at(key, time)) is not None:
            return use
        uses = list(self._unlabelled_uses(key).items())
        while len(uses) > 1 and key not in self._repeated and self._was_passed_over(uses[0][1], uses[1][1]):
            del uses[0]
        return uses[0][0] if uses else self._newest[key].use

    def _use_at(self, key: str, time: float) -> int | None:
        for use, _, own in self._rows.get(key, ()):
            if own == time:
                return use
        query = "SELECT use FROM row_ids WHERE id = ? AND time = ? ORDER BY use DESC LIMIT 1"
        earlier: int | None = self._catalogue.value(query, key, time)
        return earlier

    def _was_passed_over(self, window: int | None, following: int | None) -> bool:
        """Whether labels have moved on from a window to that of the id's next use."""
        if window is None or following in (None, window) or window >= self._first_waiting:
            return False
        begun = "SELECT 1 FROM coverage WHERE window_number = ? AND labelled"
        return (
            following < self._first_waiting
            or following in self.labelled
            or bool(self._catalogue.value(begun, following))
        )

    def _label_of(self, key: str, use: int) -> _Label | None:
        newest = self._newest.get(key)
        if newest is None or use >= newest.use:
            return newest if newest and use == newest.use else None
        query = "SELECT use, value, time FROM labels WHERE id = ? AND use = ? ORDER BY number DESC LIMIT 1"
        stored = [_Label(*row) for row in self._catalogue.run(query, key, use)]
        return self._stored.get((key, use)) or next(iter(stored), None)

    def _earlier_rows(self, key: str, use: int) -> list[Row]:
        query = "SELECT use, window_number, time FROM row_ids WHERE id = ? AND use = ?"
        return self._catalogue.run(query, key, use)
