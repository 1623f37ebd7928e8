"""Compares the rows just read from a file with the earlier files that may hold them."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pyarrow as pa

from driftkeel.connectors.folder.hashing import RUN, Rows, digit_bits, hash_runs, without_column
from driftkeel.connectors.folder.history import FileHistory
from driftkeel.connectors.folder.matching import FileRelation, HashedRows, in_any_order, in_order, in_step
from driftkeel.connectors.folder.replaced_rows import ReplacedRowsCache
from driftkeel.connectors.folder.version import FileVersion
from driftkeel.connectors.locations import is_rotated
from driftkeel.core.arrays import Codes

SHARING = 4  # of the versions that share a boundary hash, so many of the latest are compared
COINCIDENCES = 64  # are counted at most
ONE_BY_ONE = 16  # more replaced versions than this are compared only together
RECENT_SECONDS = 600
TABLE_PART = re.compile(r"=[^/]*/[^/]*$|(^|/)(part[-_.]|data_\d|\d{6}_\d)[^/]*$")


@dataclass
class UnreadHashes:
    """The hashes of a file's rows that are not in the ledger yet."""

    hashed: HashedRows
    first_rows: pa.Table
    narrowed: Rows | None  # hashed on the columns of the version that it overwrote, if those differ
    cut_short: bool  # the last row has no line end


@dataclass
class RowVerdicts:
    """Whether each unread row is new, corrected or repeated, and which versions it repeats."""

    verdicts: Codes  # one for each unread row
    shifts: dict[int, int | None] = field(default_factory=dict)
    parted: list[int] = field(default_factory=list)  # versions that were aligned until within these rows

    def add(self, verdicts: Codes, shifts: Mapping[int, int | None]) -> None:
        """`verdicts` may begin with rows that were read before."""
        np.maximum(self.verdicts, verdicts[len(verdicts) - len(self.verdicts) :], out=self.verdicts)
        self.shifts |= shifts


class DuplicateFinder:
    """Picks the earlier versions to compare a file with, and combines the verdicts of `matching`."""

    def __init__(self, history: FileHistory) -> None:
        self._history = history
        self._ledger = history.ledger
        self._compared: dict[int, set[int]] = {}  # so that a log is not compared again with each line
        self.replaced_rows = ReplacedRowsCache(self._ledger)

    def overwritten(self, version: FileVersion) -> FileVersion | None:
        """The version whose name this one took, if its rows may still be repeated."""
        same_name = (old for old in self._known(version.replaces) if old.path == version.path)
        old = max(same_name, key=lambda old: old.id, default=None)
        return old if old and (not version.rows or old.id in version.shifts) else None

    def still_replaced(self, version: FileVersion) -> tuple[int, ...]:
        """The replaced versions that later rows may repeat, now that the first rows have been compared."""
        unordered = [number for number, shift in version.shifts.items() if shift is None]
        known = self._known(version.replaces)
        related = [old.id for old in known if old.path == version.path or old.id in version.shifts]
        return tuple(sorted({*related, *unordered}))

    def may_repeat(self, version: FileVersion, unread: HashedRows) -> bool:
        """Whether the first unread rows give reason to compare them all."""
        return bool(
            self.overwritten(version)
            or self._ahead(version)
            or self._replaced(version, unread)
            or self._overlapping(version, unread)
        )

    def compare(self, version: FileVersion, unread: UnreadHashes) -> RowVerdicts:
        result = RowVerdicts(np.zeros(len(unread.hashed), np.uint8))
        self._follow_aligned(version, unread, result)
        replaced, overlapping = (
            self._replaced(version, unread.hashed),
            self._overlapping(version, unread.hashed),
        )
        if replaced or overlapping:
            self._compare_whole(version, self._whole(version, unread), replaced, overlapping, result)
        if unread.narrowed is not None and (old := self.overwritten(version)):
            self._compare_shared_columns(version, old, unread, result)
        if version.rows:
            self._compared.setdefault(version.id, set()).update(
                {old.id for old in overlapping} - result.shifts.keys()
            )
        return result

    def _known(self, numbers: Iterable[int]) -> list[FileVersion]:
        return [old for old in map(self._history.versions.get, dict.fromkeys(numbers)) if old and old.rows]

    def _ahead(self, version: FileVersion) -> list[tuple[FileVersion, int]]:
        aligned = self._history.aligned_with(version)
        return [(other, shift) for other, shift in aligned if other.rows > version.rows + shift]

    def _follow_aligned(self, version: FileVersion, unread: UnreadHashes, result: RowVerdicts) -> None:
        """Compare the rows with those at the same places in known copies, which may have been read
        further."""
        for other, shift in self._ahead(version):
            offset = version.rows + shift
            start, stop = max(-offset, 0), min(len(unread.hashed), other.rows - offset)
            if start < stop:
                verdicts = in_step(
                    unread.hashed.rows[start:stop],
                    self._ledger.rows(other, start + offset, stop + offset),
                    list(unread.hashed.columns),
                    cut_short=unread.cut_short,
                )
                if len(verdicts):
                    after = len(unread.hashed) - start - len(verdicts)
                    result.add(np.pad(verdicts, (start, after)), {other.id: shift})
                result.parted += [other.id] * (len(verdicts) < stop - start)

    def _replaced(self, version: FileVersion, unread: HashedRows) -> list[FileVersion]:
        """What the version took the place of, if that may hold some of the unread rows."""
        if not (replaced := self._known(version.replaces)):
            return []
        sample = self.replaced_rows.sample(replaced)
        sharing = sample.sharing_with(unread)
        is_cheap = sample.step == 1 and len(replaced) <= ONE_BY_ONE
        if self._is_continued(version) or (sharing and (is_cheap or sample.recurs_in(unread))):
            return replaced
        return [old for old in replaced if old.id in sharing and old.path == version.path]

    def _is_continued(self, version: FileVersion) -> bool:
        """Whether it has repeated replaced rows, so that its last ones may be corrections."""
        return any(
            old.rows > version.rows for old in self._known(version.replaces) if old.id in version.shifts
        )

    def _overlapping(self, version: FileVersion, unread: HashedRows) -> list[FileVersion]:
        boundaries = self._history.boundaries
        found = self._latest(boundaries.find(hash_runs(unread.hashes, RUN)))
        if not version.rows:
            found += self._latest(boundaries.find(unread.hashes[[0, -1]]))
        numbers = {version.id, *(old.id for old in found)}
        within = [old for old in self._latest(boundaries.find(unread.hashes)) if old.id not in numbers]
        if within and 2 * len(unread.runs().values) > len(unread):
            found += [old for old in within if unread.holds(np.frombuffer(old.head, "<u8")).all()]
        found += [other for old in found for other, _ in self._history.aligned_with(old) if not other.ended]
        settled = {version.id, *version.shifts, *self._compared.get(version.id, ())}
        settled.update(other.id for other, _ in self._history.aligned_with(version))
        return self._known(old.id for old in found if old.id not in settled)

    def _latest(self, sharing: list[dict[int, None]]) -> list[FileVersion]:
        return self._known(number for numbers in sharing for number in islice(reversed(numbers), SHARING))

    def _whole(self, version: FileVersion, unread: UnreadHashes) -> HashedRows:
        if version.rows:
            return HashedRows(
                np.concatenate([self._ledger.rows(version), unread.hashed.rows]), unread.hashed.columns
            )
        unread.hashed.digit_bits = digit_bits(unread.first_rows)
        return unread.hashed

    def _compare_whole(
        self,
        version: FileVersion,
        new: HashedRows,
        replaced: list[FileVersion],
        overlapping: list[FileVersion],
        result: RowVerdicts,
    ) -> None:
        coincidences, combined, unaligned = (
            self._coincidences(version, new),
            self.replaced_rows.whole(replaced),
            {},
        )
        sharing = combined.sharing_with(new)
        singly = sharing if len(sharing) <= ONE_BY_ONE else ()
        overwritten = [old.id for old in replaced if old.path == version.path][-1:]
        for old in self._known([*singly, *overwritten, *(old.id for old in overlapping)]):
            rows = combined.hashed if replaced == [old] else HashedRows(self._ledger.rows(old))
            relation = _relation(version, old, coincidences)
            if found := in_order(new, rows, relation):
                result.add(found[1], {old.id: found[0]})
            else:
                unaligned[old.id] = rows, relation
        if len(replaced) > 1 and (rest := sharing - result.shifts.keys()):
            relation = FileRelation(replaced=True, is_part=_is_part(version), coincidences=coincidences)
            if (verdicts := in_any_order(new, combined.hashed, relation)) is not None:
                result.add(verdicts, dict.fromkeys(rest))
        for number, (rows, relation) in unaligned.items():
            if number not in result.shifts and (verdicts := in_any_order(new, rows, relation)) is not None:
                result.add(verdicts, {number: None})

    def _coincidences(self, version: FileVersion, new: HashedRows) -> int:
        """How often unrelated files have held equal rows. A small file cannot show that rate by itself."""
        head = new.hashes[:RUN].astype("<u8").tobytes()
        others = self._known(self._sharing_first_row(new))
        count = sum(
            old.head[:8] == head[:8] and not (head.startswith(old.head) or old.head.startswith(head))
            for old in others
        )
        if replaced := self._known(version.replaces):
            sample = self.replaced_rows.sample(replaced).hashed
            count += len(sample) - len(sample.runs().values)
        return min(count, COINCIDENCES)

    def _sharing_first_row(self, new: HashedRows) -> Iterator[int]:
        for numbers in self._history.boundaries.find(new.hashes[:1]):
            yield from islice(reversed(numbers), COINCIDENCES)

    def _compare_shared_columns(
        self, version: FileVersion, old: FileVersion, unread: UnreadHashes, result: RowVerdicts
    ) -> None:
        """Compare on the columns that both files have, for an export that gained columns or lost one."""
        assert unread.narrowed is not None
        ours, theirs = unread.narrowed, self._ledger.rows(old)
        for key in islice(self._ledger.columns(old) - set(unread.hashed.columns), 1):
            ours, theirs = without_column(ours, key), without_column(theirs, key)
        if version.rows:  # the rows in the ledger are hashed on all columns, so only the rest can be compared
            theirs = theirs[max(version.rows + (version.shifts.get(old.id) or 0), 0) :]
        if len(theirs) and (
            found := in_order(HashedRows(ours), HashedRows(theirs), FileRelation(replaced=True))
        ):
            result.add(found[1], {old.id: result.shifts.get(old.id)})


def _relation(version: FileVersion, old: FileVersion, coincidences: int) -> FileRelation:
    derived = version.key != version.log and (bool(old.ended) or old.key == version.log)
    return FileRelation(
        replaced=old.id in version.replaces or time.time() - old.ended < RECENT_SECONDS,
        same_log=old.log == version.log and (old.key == version.key or derived),
        rotated=is_rotated(version.key),
        is_part=_is_part(version),
        coincidences=coincidences,
    )


def _is_part(version: FileVersion) -> bool:
    return bool(TABLE_PART.search(version.key))
