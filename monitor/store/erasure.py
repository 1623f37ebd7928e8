"""Removes rows by id, or dropped columns, from everything in a stream's folder.

Each step can be repeated, and the rows themselves go last. So after a crash it can be run again.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Mask
from driftkeel.core.columns.values import as_numbers, as_text
from driftkeel.core.errors import InputError
from driftkeel.core.names import find, fold
from driftkeel.core.window import Window
from driftkeel.monitor.pipeline.dropping import drop_columns, drop_from_text, read_record
from driftkeel.monitor.pipeline.rare_columns import RARE
from driftkeel.monitor.receipts import Erased
from driftkeel.monitor.settings import StreamSettings, is_within
from driftkeel.monitor.store.analysis_runner import AnalysisRunner
from driftkeel.monitor.store.archive import DAMAGED, REFERENCES, UNKNOWN, Archive, list_files
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.disk import decode_table, encode_table, read_file, replace_file
from driftkeel.monitor.store.errors import DamageError, log
from driftkeel.monitor.store.labels import LabelStore
from driftkeel.monitor.store.parquet import decode_windows, encode_windows
from driftkeel.monitor.store.redaction import phrases, redact_log
from driftkeel.monitor.store.row_ids import as_json
from driftkeel.monitor.store.window_writer import WindowWriter

MOST_IDS = 100_000

Edit = Callable[[pa.Table], pa.Table]


def canonical_ids(ids: Iterable[object]) -> list[str]:
    """The ids as given and in their stored spelling, since 7, 7.0 and "7" are one id."""
    given = [str(each) for each in ids]
    if not 0 < len(given) <= MOST_IDS:
        raise InputError(f"id: give from 1 to {MOST_IDS:,} ids, not {len(given):,}.")
    try:
        texts = as_text(pa.array(given, pa.string()))
    except UnicodeError:
        raise InputError("id: one of them is not valid text.") from None
    if texts.null_count or not all(map(str.strip, given)):
        raise InputError("id: one of them is empty.")
    return sorted({*given, *texts.to_pylist()})


class Eraser:
    """Deletes data from a stream's folder. The journal must have been processed before it is called."""

    def __init__(
        self, archive: Archive, settings: StreamSettings, window_writer: WindowWriter, runner: AnalysisRunner
    ) -> None:
        self._archive, self._catalogue, self._settings = archive, archive.catalogue, settings
        self._window_writer, self._runner = window_writer, runner

    def erase(self, ids: list[str]) -> Erased:
        catalogue, wanted, before = self._catalogue, pa.array(ids), self._catalogue.counters["erased_rows"]

        def chosen(table: pa.Table) -> Mask:
            name = find(self._settings.id or "", table.column_names)
            found = np.zeros(len(table)) if name is None else pc.is_in(as_text(table[name]), wanted)
            return np.asarray(found, np.bool_)

        values = self._own_values(chosen)
        # The summaries hold sampled rows, which may be of windows that retention has deleted.
        if values or catalogue.counters["expired_windows"]:
            self._forget(values)
        with catalogue.transaction():
            labels = LabelStore(catalogue, self._settings).erase(ids)
            rejected = _erase_rejects(catalogue, self._settings.id or "", ids)
        self._window_writer.remove(chosen)
        self._rewrite(lambda table: table.filter(~chosen(table)))
        if unread := self._unreadable():
            raise InputError(
                f"All else is erased, but {unread} cannot be read, and may hold those rows. "
                "Restore or delete it, and erase again."
            )
        return Erased(catalogue.counters["erased_rows"] - before, labels, rejected)

    def note_drop(self) -> bool:
        """Whether `drop` names a column that stored rows may still have, so that `drop_stored` is needed."""
        drop, done = self._settings.drop, self._catalogue.get("dropped", list[str]) or []
        if (still := [name for name in done if name in drop]) != done:
            self._catalogue.put("dropped", still)
        return not set(still).issuperset(drop)

    def drop_stored(self) -> None:
        """Remove the dropped columns from what was stored before they were dropped."""
        catalogue, drop = self._catalogue, self._settings.drop
        names = [name for (name,) in catalogue.run("SELECT name FROM column_names") if is_within(name, drop)]
        names += [
            name for _, table in self._references() for name in table.column_names if is_within(name, drop)
        ]
        if names:
            self._forget(dict.fromkeys(map(fold, names)))
        with catalogue.transaction():
            texts = catalogue.run("SELECT text, number FROM quarantine")
            rows = ((drop_from_text(text, drop), number) for text, number in texts)
            catalogue.run_many("UPDATE quarantine SET text = ? WHERE number = ?", rows)
        self._window_writer.remove(
            lambda table: np.zeros(len(table), np.bool_)
        )  # it holds them without those columns
        self._rewrite(lambda table: drop_columns(table, drop))
        self._archive.schema.renew()
        if unread := self._unreadable():
            log.warning("%s cannot be read, and may hold a dropped column. Delete it", unread)
        with catalogue.transaction():
            catalogue.run_many("DELETE FROM column_names WHERE name = ?", zip(names))
            catalogue.put("dropped", drop)

    def _forget(self, values: Mapping[str, Collection[str] | None]) -> None:
        self._runner.forget(values)
        redact_log(self._catalogue, values)

    def _own_values(self, chosen: Callable[[pa.Table], Mask]) -> dict[str, set[str]]:
        """By folded column name, the values that only the chosen rows have. They may name a category."""
        values = defaultdict[str, set[str]](set)
        for table in self._tables():
            if (rows := chosen(table)).any():
                for name, column in zip(table.column_names, table.filter(rows).columns, strict=True):
                    values[fold(name)].update(as_text(column).drop_null().to_pylist())
        for table in self._tables() if values else ():
            others = table.filter(~chosen(table))
            for name, column in zip(others.column_names, others.columns, strict=True):
                if (own := values.get(fold(name))) and (shared := _among(column, own)):
                    own -= shared
        return values

    def _tables(self) -> Iterator[pa.Table]:
        for file in list_files(self._catalogue):
            yield from (window.table for window in self._archive.read(file))
        yield from self._window_writer.open_tables()
        yield from (table for _, table in self._references())

    def _references(self) -> Iterator[tuple[Path, pa.Table]]:
        for path in (self._archive.folder / REFERENCES).glob("*"):
            try:
                yield path, decode_table(read_file(path))
            except DamageError:
                path.unlink()

    def _rewrite(self, edit: Edit) -> None:
        for path, table in list(self._references()):
            if (edited := edit(table)).shape != table.shape:
                replace_file(path, encode_table(edited))
        for file in list_files(self._catalogue):
            if windows := _edited(self._archive.read(file), edit):
                self._archive.rewrite(file, windows)
        for path in (self._archive.folder / UNKNOWN).glob("*"):
            if windows := _edited(_windows_in(path), edit):
                replace_file(path, encode_windows(windows))
        self._catalogue.vacuum()

    def _unreadable(self) -> str:
        folder = self._archive.folder
        paths = [path for path in (folder / DAMAGED).glob("*") if path.stat().st_size]
        paths += [path for path in (folder / UNKNOWN).glob("*") if not _windows_in(path)]
        return ", ".join(map(str, sorted(paths)[:3]))


def _among(column: pa.ChunkedArray, values: set[str]) -> set[str]:
    """Those of `values` that the column has. Floats are compared as such: making text of them is slow."""
    if len(values) > len(column):
        return values.intersection(as_text(column).unique().to_pylist())
    if pa.types.is_floating(column.type):
        spellings = list(values)
        numbers = as_numbers(pa.array(spellings))
        return {
            text for text, found in zip(spellings, np.isin(numbers, as_numbers(column)), strict=True) if found
        }
    texts = as_text(column)
    return set(texts.filter(pc.is_in(texts, pa.array(list(values)))).unique().to_pylist())


def _windows_in(path: Path) -> list[Window]:
    try:
        return decode_windows(read_file(path))
    except DamageError:
        return []


def _edited(windows: list[Window], edit: Edit) -> list[Window]:
    """A file's windows after `edit`, or none if it changes nothing. An emptied window keeps its number."""
    tables = [edit(window.table) for window in windows]
    if all(_is_unchanged(table, window.table) for table, window in zip(tables, windows, strict=True)):
        return []
    filled = [table for table in tables if all(table.shape)]
    empty = (filled or tables)[0].slice(0, 0)
    return [
        replace(window, table=table if all(table.shape) else empty)
        for window, table in zip(windows, tables, strict=True)
    ]


def _is_unchanged(edited: pa.Table, table: pa.Table) -> bool:
    return edited.shape == table.shape and (RARE not in table.column_names or edited[RARE] == table[RARE])


def _erase_rejects(catalogue: Catalogue, column: str, ids: list[str]) -> int:
    """Delete the quarantined rows with these ids. One that is not JSON goes if an id is a word in it."""
    known, longest = set(ids), max(map(len, ids))

    def names_one(text: str) -> bool:
        record = read_record(text) or {}
        if (name := find(column, record)) is None or isinstance(record[name], dict | list):
            return any(text[start:end] in known for start, end in phrases(text, longest))
        return as_text(pa.array([str(record[name]).encode(errors="replace").decode()]))[0].as_py() in known

    numbers = [
        number for number, text in catalogue.run("SELECT number, text FROM quarantine") if names_one(text)
    ]
    catalogue.run(
        "DELETE FROM quarantine WHERE number IN (SELECT value FROM json_each(?))",
        as_json(numbers),
    )
    return len(numbers)
