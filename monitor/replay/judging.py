"""Judges windows in order, while workers summarise those that come next."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from itertools import islice, takewhile
from typing import TypeVar

from driftkeel.core.detection.digest import Digest, Summariser
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis

FEWEST_ROWS = 4000  # of a window, for compiled code to outweigh what holds the interpreter's lock
FIRST_NEEDED = 16  # windows handed over whole before trying summaries again. It doubles while they fail

Part = TypeVar("Part")  # a window, or what says where its rows are


def judge(
    analysis: Analysis,
    stretches: Iterator[Sequence[Part]],
    load: Callable[[Sequence[Part]], Iterable[Window]],
    summarise: Callable[[Summariser, Sequence[Part]], Iterable[Digest]],
    pool: Executor,
    ahead: int,
) -> None:
    """A stretch is the consecutive windows of one task. At most `ahead` tasks are under way."""

    def start(stretch: Sequence[Part]) -> tuple[Sequence[Part], Future[Iterable[Digest]] | None]:
        return stretch, None if summariser is None else pool.submit(summarise, summariser, stretch)

    summariser, needed = analysis.summariser(), FIRST_NEEDED
    queue = deque(map(start, islice(stretches, ahead)))
    while queue:
        stretch, digests = queue.popleft()
        absorbed = sum(takewhile(bool, map(analysis.absorb, digests.result() if digests else ())))
        needed = FIRST_NEEDED if absorbed else needed
        if rest := stretch[absorbed:]:  # the analysis needs rows, and what was summarised ahead is void
            for void in filter(None, (future for _, future in queue)):
                void.cancel()
            for window in load(rest[:needed]):
                analysis.observe(window)
            later = filter(None, [rest[needed:], *(each for each, _ in queue)])
            summariser, needed = analysis.summariser(), min(2 * needed, sys.maxsize)
            queue = deque(map(start, later))
        queue.extend(map(start, islice(stretches, max(ahead - len(queue), 0))))


def summarise_here(summariser: Summariser, windows: Sequence[Window]) -> Iterable[Digest]:
    """Threads would only contend over the many small steps of small windows, so the judge takes those."""
    if max(window.table.num_rows for window in windows) < FEWEST_ROWS:
        return summariser.ahead(windows)
    return list(map(summariser, windows))
