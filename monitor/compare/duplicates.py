"""Rows that repeat anywhere in a batch, against as many rows of the reference.

A larger table has more equal rows by chance, so both are brought to one size by rarefaction (Hurlbert 1971).
"""

import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Ints
from driftkeel.core.checks.check import Precedence
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.window import Moment
from driftkeel.core.wording import percent
from driftkeel.monitor.compare.two_sample import share_deviates

THRESHOLD = 6.0  # a normal score. It is high because copies come in groups
STRETCHES = 16
LEAST_IN_BLOCKS = 3  # times `min_effect`


def find_duplicates(
    reference: pa.Table, batch: pa.Table, what: str, min_effect: float, in_blocks: bool
) -> list[Finding]:
    """The tables hold the columns in which rows must be equal. `what` is what then repeats."""
    reference, batch = _filled(reference), _filled(batch)
    copies = _copies(batch)
    if len(copies) == len(batch) or not len(reference):
        return []
    size = min(len(batch), len(reference))
    before, after = _repeated(_copies(reference), size), _repeated(copies, size)
    if in_blocks:  # neighbours are more often equal, so the batch must outdo any stretch
        starts = np.unique(
            np.linspace(0, len(reference) - size, min(len(reference) // size, STRETCHES)).astype(int)
        )
        before = max(before, *(1 - len(_copies(reference.slice(start, size))) / size for start in starts))
    effect = 2 * float(np.arcsin(after**0.5) - np.arcsin(before**0.5)) / max(min_effect, 0.01)
    if (
        effect < (LEAST_IN_BLOCKS if in_blocks else 1)
        or share_deviates(*np.array([before, size, after, size])) < THRESHOLD
    ):
        return []
    usual = f"{percent(before)} in {size:,} rows of the reference"
    summary = f"more rows repeat {what} ({percent(1 - len(copies) / len(batch))} of rows; {usual})"
    return [
        Finding(
            "duplicates",
            [],
            [],
            Moment(0, 0, None),
            0,
            0,
            True,
            effect,
            summary=summary,
            precedence=Precedence.DUPLICATES,
        )
    ]


def _filled(table: pa.Table) -> pa.Table:
    """The table without its empty rows, which count as missing and not as repeated."""
    if not all(column.null_count for column in table.columns):
        return table
    return table.filter(np.any([np.asarray(column.is_valid()) for column in table.columns], axis=0))


def _copies(table: pa.Table) -> Ints:
    """How often each distinct row occurs."""
    keys = list(map(str, range(table.num_columns)))
    groups = table.rename_columns(keys).group_by(keys, use_threads=False)
    return np.asarray(groups.aggregate([([], "count_all")])["count_all"].to_numpy())


def _repeated(copies: Ints, size: int) -> float:
    """The expected share of `size` rows, drawn at random, that repeat another."""
    return max(1 - float((1 - (1 - size / copies.sum()) ** copies).sum()) / size, 0.0)
