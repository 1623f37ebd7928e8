"""The combined row hashes of all the file versions that a new file has replaced."""

from collections.abc import Sequence

import numpy as np

from driftkeel.connectors.folder.hashing import NO_ROWS, Rows
from driftkeel.connectors.folder.ledger import Ledger
from driftkeel.connectors.folder.matching import HashedRows, recur
from driftkeel.connectors.folder.version import FileVersion

SAMPLE_ROWS = 200_000
LOADED_ROWS = 1_000_000  # at a time, while sampling


class ReplacedRows:
    """A sample of the versions' rows, in which rows that a later version repeats count once.

    It holds one row in `step`, chosen by hash, so that equal rows are all in the sample or all out of it.
    """

    def __init__(self, versions: Sequence[FileVersion], ledger: Ledger, step: int) -> None:
        self.identity = _identity(versions)
        self.step = step
        whole = {version.id: self._load(version, ledger) for version in versions}
        parts = dict(whole)
        for version in versions:
            later = HashedRows(whole[version.id])
            for number in version.shifts.keys() & whole.keys():
                if number < version.id:
                    parts[number] = parts[number][~later.holds(parts[number]["hash"])]
        self.hashed = HashedRows(np.concatenate([NO_ROWS, *parts.values()]))
        self._numbers = np.array(list(parts), np.int64)
        self._ends = np.cumsum([len(rows) for rows in parts.values()])

    def _load(self, version: FileVersion, ledger: Ledger) -> Rows:
        spans = (
            (start, min(start + LOADED_ROWS, version.rows)) for start in range(0, version.rows, LOADED_ROWS)
        )
        return np.concatenate([NO_ROWS, *(self._sample(ledger.rows(version, *span)) for span in spans)])

    def _sample(self, rows: Rows) -> Rows:
        return rows if self.step == 1 else rows[rows["hash"] % self.step == 0]

    def _sampled(self, new: HashedRows) -> HashedRows:
        return new if self.step == 1 else HashedRows(self._sample(new.rows))

    def sharing_with(self, new: HashedRows) -> set[int]:
        """For each of the new rows that it holds, the first version with that row."""
        runs = self.hashed.runs()
        at, found = runs.find(self._sampled(new).runs().values)
        return set(self._numbers[np.unique(self._ends.searchsorted(runs.first[at[found]], "right"))].tolist())

    def recurs_in(self, new: HashedRows) -> bool:
        return recur(self._sampled(new), self.hashed, 1)


class ReplacedRowsCache:
    """Caches the last sample and the last whole set, since consecutive files often replace the same ones."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._sample: ReplacedRows | None = None
        self._whole: ReplacedRows | None = None

    def sample(self, versions: Sequence[FileVersion]) -> ReplacedRows:
        if self._sample is None or self._sample.identity != _identity(versions):
            self._sample = ReplacedRows(
                versions, self._ledger, 1 + sum(each.rows for each in versions) // SAMPLE_ROWS
            )
        return self._sample

    def whole(self, versions: Sequence[FileVersion]) -> ReplacedRows:
        if self._sample and self._sample.step == 1 and self._sample.identity == _identity(versions):
            return self._sample
        if self._whole is None or self._whole.identity != _identity(versions):
            self._whole = ReplacedRows(versions, self._ledger, 1)
        return self._whole

    def release(self) -> None:
        """Free the whole set. Only the sample is small enough to keep while nothing is read."""
        self._whole = None


def _identity(versions: Sequence[FileVersion]) -> list[tuple[int, int]]:
    return [(version.id, version.rows) for version in versions]
