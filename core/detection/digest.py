"""Reads a window's rows, once, into all that is ever needed of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Codes, Floats, kernel
from driftkeel.core.coding import MISSING, NEW, RARE, Coding
from driftkeel.core.detection.encoding import encode
from driftkeel.core.detection.layout import Layout
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.statistic import Binned, Names, Tail
from driftkeel.core.names import fold
from driftkeel.core.summary import BINS, LARGEST, Summary, summarise
from driftkeel.core.values import Column, as_numbers, as_text, holds_numbers
from driftkeel.core.window import Window

SAMPLED_ROWS, SAMPLED_CELLS = 256, 64_000
TAIL_ROWS = 1000
LOSS_PARTS = 32
FEWEST_TO_RETYPE = 5


@dataclass(frozen=True)
class Moment:
    """A point in a stream: the windows and rows before it, and its event time."""

    window: int
    row: int
    time: float | None


@dataclass(frozen=True)
class Glimpse:
    """What one lane keeps of a window."""

    start: Moment
    summary: Summary
    measured: Floats  # the panel's values, and the rows behind each
    names: dict[int, Names]  # by column
    losses: Floats  # means over consecutive parts of the window


@dataclass(frozen=True)
class Digest:
    version: int  # of the layout
    start: Moment
    end: Moment
    names: list[str]  # the window's columns, in order
    strangers: dict[str, float]  # those that have values and are not known, with the share of rows filled
    dropped: list[int]
    retyped: list[int]
    constants: Floats  # by column: its only value, infinity if it has none, or else NaN
    glimpses: dict[bool, Glimpse]  # by whether the lane needs labels
    sample: Floats  # columns by rows


@dataclass
class Summariser:
    """Picklable, and safe to call from several threads."""

    layout: Layout
    panels: dict[bool, Panel]
    left_out: frozenset[str]
    seed: int
    _last: tuple[list[str], dict[int, int], list[int]] = field(default_factory=lambda: ([], {}, []))

    def __call__(self, window: Window, lanes: tuple[bool, ...] = (False, True)) -> Digest:
        return self._digest(window, *self._encode([window.table])[0], lanes)

    def ahead(self, windows: Sequence[Window]) -> Iterator[Digest]:
        """The windows' digests. Their rows are binned now and together, mostly outside the interpreter's
        lock. The many small steps that remain are taken by the thread that iterates."""
        runs = groupby((window.table for window in windows), lambda table: table.schema)
        parts = [part for _, run in runs for part in self._encode(list(run))]
        return (
            self._digest(window, *part, (False, True)) for window, part in zip(windows, parts, strict=True)
        )

    def _encode(self, tables: list[pa.Table]) -> list[tuple[Floats, Codes]]:
        table = pa.concat_tables(tables) if len(tables) > 1 else tables[0]
        return encode(self.layout, table, self._arrangement(table)[1], [len(each) for each in tables])

    def _digest(self, window: Window, values: Floats, codes: Codes, lanes: tuple[bool, ...]) -> Digest:
        table, layout = window.table, self.layout
        names, positions, unknown = self._arrangement(table)
        start = Moment(window.number, window.first_row, window.start)
        summaries = self._summaries(values, codes, [lane for lane in lanes if lane in self.panels])
        first = next(iter(summaries.values()))
        counts = first.counts @ np.ones(first.counts.shape[2])
        dropped = [i for i in range(len(codes)) if i not in positions and self._missed(i, table.num_rows)]
        suspects = np.flatnonzero(counts[:, MISSING] + counts[:, NEW] > table.num_rows / 2).tolist()
        retyped = [
            i
            for i in suspects
            if i in positions and _retyped(layout.codings[i], table[positions[i]], counts[i])
        ]
        pooled = (
            i
            for i in np.flatnonzero(counts[:, RARE] + counts[:, NEW]).tolist()
            if layout.codings[i].categorical
        )
        tails = {index: _tail(table[positions[index]], codes[index]) for index in pooled}
        named = {index: tail.names for index, tail in tails.items()}
        muted = [index for index, coding in enumerate(layout.codings) if window.is_muted(coding.name)]
        constants = _constants(values, counts)
        constants[muted] = np.nan
        glimpses = {}
        for labelled, summary in summaries.items():
            measured = self.panels[labelled].measure(Binned(codes, counts, summary, tails))
            if dropped or retyped:
                measured[1, self.panels[labelled].touching(dropped + retyped)] = 0
            if muted:
                measured[:, self.panels[labelled].touching(muted)] = 0
            losses = _in_parts(values[layout.loss]) if labelled and layout.loss is not None else np.empty(0)
            glimpses[labelled] = Glimpse(start, summary, measured, named, losses)
        filled = {names[at]: _filled(table[at]) for at in unknown}
        return Digest(
            layout.version,
            start,
            Moment(window.number + 1, window.first_row + table.num_rows, window.end),
            names,
            {name: share for name, share in filled.items() if share},
            dropped,
            retyped,
            constants,
            glimpses,
            self._sample(values, window.number),
        )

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

    def _summaries(self, values: Floats, codes: Codes, lanes: list[bool]) -> dict[bool, Summary]:
        summaries: dict[bool, Summary] = {}
        for labelled in sorted(lanes, reverse=True):
            outcome = self.layout.outcome(labelled)
            if outcome is None and summaries:
                summaries[labelled] = summaries[True].unlabelled()
                continue
            target, classes, count = np.zeros(codes.shape[1]), np.zeros(codes.shape[1], np.uint8), 0
            if outcome is not None:
                target = np.clip(values[outcome.index] - outcome.coding.origin, -LARGEST, LARGEST)
                classes, count = outcome.class_of_bin[codes[outcome.index]], outcome.class_count
            summaries[labelled] = summarise(values, self.layout.origins, codes, BINS, target, classes, count)
        return summaries

    def _missed(self, index: int, rows: int) -> bool:
        """Whether a column's absence is news. JSON omits a sparse one from many a window."""
        counts = self.layout.codings[index].counts
        return index != self.layout.loss and ((counts[MISSING] + 1) / (counts.sum() + 2)) ** rows < 1e-6

    def _sample(self, values: Floats, number: int) -> Floats:
        size = min(values.shape[1], SAMPLED_ROWS, max(SAMPLED_CELLS // len(values), 32))
        return _draw_rows(values, size, self.seed % 2**31 << 32 | abs(number))


@kernel
def _draw_rows(values: Floats, size: int, seed: int) -> Floats:
    """The start of a Fisher-Yates shuffle, on SplitMix64. Seeding a numpy generator would cost far more."""
    rows, state = np.arange(values.shape[1]), np.uint64(seed)
    for place in range(size):
        state += np.uint64(0x9E3779B97F4A7C15)
        z = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        other = place + np.int64(z >> np.uint64(11)) % (len(rows) - place)
        rows[place], rows[other] = rows[other], rows[place]
    sample = np.empty((len(values), size))
    for column in range(len(values)):
        for place in range(size):
            value = values[column, rows[place]]
            sample[column, place] = min(max(value, -LARGEST), LARGEST) if abs(value) < np.inf else np.nan
    return sample


def _tail(column: Column, codes: Codes) -> Tail:
    stride = -(-len(codes) // TAIL_ROWS)
    codes = codes[::stride]
    rows = np.flatnonzero((codes >= RARE) & (codes != MISSING))
    coded = as_text(column.take(rows * stride)).dictionary_encode()
    values = coded.indices.to_numpy()

    def commonest(among: np.ndarray, most: int) -> list[str]:
        counts = np.bincount(among, minlength=1)
        return [
            coded.dictionary[at].as_py() for at in np.argsort(-counts, kind="stable")[:most] if counts[at]
        ]

    names = Names(commonest(values[codes[rows] == NEW], 3), commonest(values, 1))
    return Tail(int(np.count_nonzero(codes != MISSING)), np.bincount(values).astype(np.float64), names)


def _retyped(coding: Coding, column: Column, counts: Floats) -> bool:
    """Whether text has replaced numbers, or numbers text."""
    if not coding.categorical:
        if holds_numbers(column.type) or pa.types.is_boolean(column.type):
            return False
        unreadable = np.count_nonzero(np.isnan(coding.read(column))) - as_text(column).null_count
        unusual = counts[MISSING] - len(column) * coding.counts[MISSING] / coding.counts.sum()
        return bool(min(unreadable, unusual) >= max(FEWEST_TO_RETYPE, counts[:MISSING].sum()))
    if not np.isfinite(as_numbers(column[:64])).any():
        return False
    numbers = np.count_nonzero(np.isfinite(as_numbers(column, bare=True)))
    return bool(coding.has_only_words and numbers >= max(FEWEST_TO_RETYPE, 0.9 * counts[:MISSING].sum()))


def _filled(column: Column) -> float:
    return 1 - int(pc.sum(column.is_null(nan_is_null=True)).as_py()) / len(column)


def _constants(values: Floats, counts: Floats) -> Floats:
    constants = np.full(len(values), np.nan)
    present = values.shape[1] - counts[:, MISSING]
    alike = np.flatnonzero(counts[:, :MISSING].max(axis=1) == present)
    if len(alike):
        finite = np.isfinite(values[alike])
        lowest = values[alike].min(axis=1, where=finite, initial=np.inf)
        constants[alike] = np.where(
            lowest < values[alike].max(axis=1, where=finite, initial=-np.inf), np.nan, lowest
        )
    return constants


def _in_parts(losses: Floats) -> Floats:
    losses = np.minimum(losses[np.isfinite(losses)], LARGEST)
    parts = np.arange(len(losses)) * min(LOSS_PARTS, len(losses)) // max(len(losses), 1)
    return np.bincount(parts, losses) / np.bincount(parts)
