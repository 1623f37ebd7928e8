"""Runs a monitor on a stream as it was recorded, and then with each fault planted in it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd

from trial.faults import FAULTS
from trial.stream import Stream

EARLIEST_ONSET = 25  # windows: after every monitor's reference period
DEADLINE = 8  # windows in which a fault has to be found


@dataclass(frozen=True)
class Page:
    """An alert that would wake someone, from the window that opened it to the one that ended it."""

    opened: int
    closed: int | None
    columns: tuple[str, ...]  # the likeliest culprit first
    text: str = ""

    def __str__(self) -> str:
        return self.text or ", ".join(self.columns)


Monitor = Callable[[Stream], list[Page]]


@dataclass(frozen=True)
class Case:
    fault: str
    stream: Stream
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
    fault: str
    columns: tuple[str, ...]
    onset: int
    delay: int | None  # 1 if the first broken window paged, and None if the fault was missed
    pages: list[Page]  # those that the fault added


@dataclass(frozen=True)
class Score:
    windows: int
    pages: list[Page]
    outcomes: list[Outcome]

    @property
    def paged_windows(self) -> int:
        ends = (self.windows if page.closed is None else page.closed for page in self.pages)
        return len({n for page, end in zip(self.pages, ends, strict=True) for n in range(page.opened, end)})


def cases(stream: Stream, onsets: int, seed: int) -> Iterator[Case]:
    """Each fault at each of `onsets` random windows, in order. A case ends soon after its deadline."""
    possible = np.arange(EARLIEST_ONSET, stream.windows - DEADLINE - 1)
    for onset in sorted(np.random.default_rng(seed).choice(possible, onsets, replace=False).tolist()):
        start, end = stream.first_row(onset), stream.first_row(onset + DEADLINE + 2)
        for name, fault in FAULTS.items():
            rng = np.random.default_rng([seed, onset, crc32(name.encode())])
            if broken := fault(stream.table[start:end], rng):
                table = pd.concat([stream.table[:start], broken.rows], ignore_index=True)
                yield Case(name, Stream(table, stream.window, onset), broken.columns)


def outcome(case: Case, pages: list[Page], untouched: list[Page]) -> Outcome:
    """A fault is found by a new page that names a broken column first, or none if whole rows are at fault."""
    onset, anyway = case.stream.onset, {(page.opened, page.columns[:1]) for page in untouched}
    timely = [page for page in pages if onset <= page.opened < onset + DEADLINE]
    added = [page for page in timely if (page.opened, page.columns[:1]) not in anyway]
    right = [(name,) for name in case.columns] or [()]
    delays = [page.opened - onset + 1 for page in added if page.columns[:1] in right]
    return Outcome(case.fault, case.columns, onset, min(delays, default=None), added)


def score(monitor: Monitor, stream: Stream, onsets: int, seed: int) -> Score:
    untouched = [page for page in monitor(stream) if page.opened < stream.windows]
    outcomes = [outcome(case, monitor(case.stream), untouched) for case in cases(stream, onsets, seed)]
    return Score(stream.windows, untouched, outcomes)
