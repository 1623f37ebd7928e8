"""Holds the rows that wait for their window, and joins them into its table."""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import groupby

import numpy as np
import pyarrow as pa

from driftkeel.connectors.tables import concat
from driftkeel.connectors.values.omissions import drop_omitted, marked
from driftkeel.core.arrays import Mask

LOOSE_PIECES = 256  # a table costs kilobytes however few its rows, so this many are merged


def merge_alike(tables: list[pa.Table]) -> list[pa.Table]:
    """The same rows, with each run of tables that share a schema as one table."""
    runs = (list(run) for _, run in groupby(tables, lambda table: (table.schema, marked(table))))
    return [run[0] if len(run) == 1 else pa.concat_tables(run).combine_chunks() for run in runs]


def window_table(pieces: Iterable[pa.Table]) -> pa.Table:
    """One window's rows, without the columns that only the other rows of their batches had."""
    return drop_omitted(concat(pieces))


class RowQueue:
    """A queue of rows. Each keeps the schema that it came with."""

    def __init__(self) -> None:
        self.pieces: deque[pa.Table] = deque()
        self.count = 0
        self._loose = 0

    def append(self, table: pa.Table) -> None:
        self.pieces.append(table)
        self.count += table.num_rows
        self._loose = min(self._loose + 1, len(self.pieces)) if table.num_rows < LOOSE_PIECES else 0
        if self._loose == LOOSE_PIECES:
            loose = [self.pieces.pop() for _ in range(LOOSE_PIECES)]
            self.pieces.extend(merge_alike(loose[::-1]))
            self._loose = 0

    def remove(self, chosen: Callable[[pa.Table], Mask]) -> Mask:
        """Drop the rows that `chosen` picks, and return which they were."""
        masks = [chosen(piece) for piece in self.pieces]
        kept = (piece.filter(~mask) for piece, mask in zip(self.pieces, masks, strict=True))
        self.pieces = deque(filter(len, kept))
        self.count, self._loose = sum(map(len, self.pieces)), 0
        return np.concatenate([np.empty(0, np.bool_), *masks])

    def take(self, count: int) -> list[pa.Table]:
        self.count -= count
        taken = []
        while count:
            piece = self.pieces.popleft()
            if piece.num_rows > count:
                self.pieces.appendleft(piece.slice(count))
                piece = piece.slice(0, count)
            taken.append(piece)
            count -= piece.num_rows
        return taken
