"""Reads a window's rows, once, into its summary."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Codes, Floats
from driftkeel.core.checks.check import Rows
from driftkeel.core.checks.model_reader import ModelReader
from driftkeel.core.checks.panel import Panel
from driftkeel.core.columns import sketches
from driftkeel.core.columns.coding import MISSING, NEW, RARE, Coding
from driftkeel.core.columns.encoding import encode, with_parts
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.sample import SAMPLED_ROWS, Sample
from driftkeel.core.columns.summary import BINS, LARGEST, Summary, summarise
from driftkeel.core.columns.values import Column, as_numbers, as_text, holds_numbers, is_text
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.names import find, fold
from driftkeel.core.window import Moment, Window

SAMPLED_CELLS = 256_000  # that checks work on
KEPT_ROWS, KEPT_CELLS, FEWEST_KEPT = 512, 16_000, 32  # of those, in the summary
KEPT_HASHES = 64
AT_A_TIME = 16  # windows
FEWEST_TO_RETYPE = 5
MAY_BE_NUMBER = re.compile(r"\d|true|false", re.IGNORECASE)  # far quicker to test than to parse


@dataclass
class Summariser:
    """Picklable, and safe to call from several threads."""

    layout: Layout
    panels: dict[bool, Panel]  # by whether their checks need labels
    left_out: frozenset[str]
    id: str | None
    seed: int
    model: ModelReader
    _last: tuple[list[str], dict[int, int], list[int]] = field(default_factory=lambda: ([], {}, []))

    def __call__(self, window: Window, labelled: tuple[bool, ...] = (False, True)) -> WindowSummary:
        window = self._with_parts(window)
        return self._summarise(window, *self._encode([window.table])[0], labelled)

    def ahead(self, windows: Sequence[Window]) -> Iterator[WindowSummary]:
        """The windows' summaries. Their rows are binned now and together, mostly outside the interpreter's
        lock. The many small steps that remain are taken by the thread that iterates."""
        windows = list(map(self._with_parts, windows))
        runs = groupby((window.table for window in windows), lambda table: table.schema)
        parts = [part for _, run in runs for part in self._encode(list(run))]
        return self._in_turns(list(zip(windows, parts, strict=True)))

    def _in_turns(self, encoded: list[tuple[Window, tuple[Floats, Codes]]]) -> Iterator[WindowSummary]:
        """A few at a time. Taken singly, summarising and judging would evict each other from the caches."""
        for first in range(0, len(encoded), AT_A_TIME):
            turn = encoded[first : first + AT_A_TIME]
            yield from [self._summarise(window, *part, (False, True)) for window, part in turn]

    def _with_parts(self, window: Window) -> Window:
        return (
            replace(window, table=with_parts(self.layout, window.table))
            if self.layout.derivations
            else window
        )

    def _encode(self, tables: list[pa.Table]) -> list[tuple[Floats, Codes]]:
        table = pa.concat_tables(tables) if len(tables) > 1 else tables[0]
        return encode(self.layout, table, self._arrangement(table)[1], [len(each) for each in tables])

    def _summarise(
        self, window: Window, values: Floats, codes: Codes, labelled: tuple[bool, ...]
    ) -> WindowSummary:
        table, layout, rows = window.table, self.layout, window.table.num_rows
        names, positions, unknown = self._arrangement(table)
        model, masked = None, np.zeros(len(values))
        if self.model.target or self.model.version:
            model, masked[layout.predictions] = self.model.read(table, values, codes, True in labelled)
        tables = self._tables(values, codes, [each for each in labelled if each in self.panels])
        first = next(iter(tables.values()))
        counts = first.counts @ np.ones(first.counts.shape[2])
        absent = () if len(positions) == len(codes) else (i for i in range(len(codes)) if i not in positions)
        dropped = [i for i in absent if self._missed(i, rows)]
        unreadable = np.where(layout.is_categorical, counts[:, RARE] + counts[:, NEW], counts[:, MISSING])
        strange = (counts[:, MISSING] + counts[:, NEW] > rows / 2) & (unreadable >= FEWEST_TO_RETYPE)
        suspects = np.flatnonzero(strange).tolist()
        retyped = [
            i
            for i in suspects
            if i in positions and _retyped(layout.codings[i], table[positions[i]], counts[i])
        ]

        hashes, ignored = sketches.hash_rows(values, layout.features), np.zeros(rows, np.uint64)
        rare = {
            i: sketches.rare_values(
                layout.codings[i],
                table[positions[i]],
                codes[i],
                ignored if i == layout.target or i in layout.parts else hashes,
            )
            for i in np.flatnonzero(layout.is_categorical & (counts[:, RARE] + counts[:, NEW] > 0)).tolist()
        }
        distinct = np.sort(hashes)
        distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])]
        size = min(rows, SAMPLED_ROWS, max(SAMPLED_CELLS // len(values), FEWEST_KEPT))
        sampled = sketches.draw_rows(rows, size, self.seed % 2**31 << 32 | abs(window.number))
        if layout.unique_rows and len(distinct) < rows:  # a group booking is one observation, not fifty
            sampled = sampled[np.sort(np.unique(hashes[sampled], return_index=True)[1])]
        sample, numbers = (
            Sample(layout, sketches.take_rows(values, sampled)),
            np.zeros(len(values), sketches.NUMBERS),
        )
        sketches.sketch_numbers(values, sample.ordered, layout.is_categorical, numbers)
        ids, scored = self._count_ids(table), model.scored if model else None
        measured = {
            each: self.panels[each].measure(
                Rows(
                    values,
                    codes,
                    counts,
                    own,
                    numbers,
                    hashes,
                    distinct,
                    ids,
                    sampled,
                    sample,
                    masked,
                    scored,
                )
            )
            for each, own in tables.items()
        }
        filled = {names[at]: _filled(table[at]) for at in unknown}
        return WindowSummary(
            layout.version,
            Moment(window.number, window.first_row, window.start),
            Moment(window.number + 1, window.first_row + rows, window.end),
            names[: len(names) - sum(part in positions for part in layout.parts)],
            {name: share for name, share in filled.items() if share},
            dropped,
            retyped,
            dropped + retyped + self._muted(window),
            tables,
            measured,
            numbers,
            rare,
            layout.segment_key,
            sketches.sum_by_segment(
                values, codes, layout.segment_table, np.array(layout.segmented, np.int64)
            ),
            distinct[:KEPT_HASHES].copy(),
            sample.values[:, : min(KEPT_ROWS, max(KEPT_CELLS // len(values), FEWEST_KEPT))].copy(),
            unfinished=window.unfinished,
            model=model,
        )

    def _muted(self, window: Window) -> list[int]:
        if not (window.muted or window.muted_columns):
            return []
        return [-1] * window.muted + [
            i for i, coding in enumerate(self.layout.codings) if window.is_muted(coding.column)
        ]

    def _count_ids(self, table: pa.Table) -> tuple[int, int]:
        if not (name := self.id and find(self.id, table.schema.names)) or table[name].null_count == len(
            table
        ):
            return 0, 0
        return len(table[name].drop_null().unique()), len(table) - table[name].null_count

    def _arrangement(self, table: pa.Table) -> tuple[list[str], dict[int, int], list[int]]:
        names, last = table.schema.names, self._last
        if names != last[0]:
            positions = self.layout.locate(names)
            known = set(positions.values())
            unknown = [
                at for at, name in enumerate(names) if at not in known and fold(name) not in self.left_out
            ]
            unknown = [at for at in unknown if self.layout.aliases.get(names[at]) is None]
            self._last = last = (names, positions, unknown)
        return last

    def _tables(self, values: Floats, codes: Codes, sides: list[bool]) -> dict[bool, Summary]:
        tables: dict[bool, Summary] = {}
        for labelled in sorted(sides, reverse=True):
            outcome = self.layout.outcome(labelled)
            if outcome is None and tables:
                tables[labelled] = tables[True].unlabelled()
                continue
            target, classes, count = np.zeros(codes.shape[1]), np.zeros(codes.shape[1], np.uint8), 0
            if outcome is not None:
                target = np.clip(values[outcome.index] - outcome.coding.origin, -LARGEST, LARGEST)
                classes, count = outcome.class_of_bin[codes[outcome.index]], outcome.class_count
            tables[labelled] = summarise(values, self.layout.origins, codes, BINS, target, classes, count)
        return tables

    def _missed(self, index: int, rows: int) -> bool:
        """Whether a column's absence is news. JSON omits a sparse one from many a window."""
        if self.layout.codings[index].part:
            return False
        counts = self.layout.codings[index].counts
        return index != self.layout.loss and ((counts[MISSING] + 1) / (counts.sum() + 2)) ** rows < 1e-6


def _retyped(coding: Coding, column: Column, counts: Floats) -> bool:
    """Whether text has replaced numbers, or numbers text."""
    if not coding.categorical:
        if holds_numbers(column.type) or pa.types.is_boolean(column.type):
            return False
        unreadable = np.count_nonzero(np.isnan(coding.read(column))) - as_text(column).null_count
        unusual = counts[MISSING] - len(column) * coding.counts[MISSING] / coding.counts.sum()
        return bool(min(unreadable, unusual) >= max(FEWEST_TO_RETYPE, counts[:MISSING].sum()))
    head = column[:64]
    if not coding.has_only_words or (
        is_text(head.type) and not any(MAY_BE_NUMBER.search(cell or "") for cell in head.unique().to_pylist())
    ):
        return False
    if not np.isfinite(as_numbers(head)).any():
        return False
    numbers = np.count_nonzero(np.isfinite(as_numbers(column, bare=True)))
    return bool(numbers >= max(FEWEST_TO_RETYPE, 0.9 * counts[:MISSING].sum()))


def _filled(column: Column) -> float:
    return 1 - int(pc.sum(column.is_null(nan_is_null=True)).as_py()) / len(column)
