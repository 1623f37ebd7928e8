"""Judges windows in order, while workers summarise those that come next."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from itertools import chain, islice, takewhile
from typing import Any, TypeVar

from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.cluster import cores, in_background

FEWEST_ROWS = 4000  # of a window, for compiled code to outweigh what holds the interpreter's lock

Part = TypeVar("Part")  # a window, or what says where its rows are
Load = Callable[[Sequence[Part]], Iterable[Window]]


def judge_here(analysis: Analysis, sealed: Iterable[list[Window]], pool: Executor) -> None:
    """One thread reads and cuts. Others summarise, unless windows are too small for that to pay."""
    with in_background(sealed) as stretches:
        for stretch in stretches:
            if max(window.table.num_rows for window in stretch) >= FEWEST_ROWS:
                judge(analysis, chain([stretch], stretches), iter, pool, cores())
                return
            for window in stretch:
                analysis.observe(window)


def judge(
    analysis: Analysis, stretches: Iterator[Sequence[Part]], load: Load[Part], pool: Executor, ahead: int
) -> None:
    """A stretch is the consecutive windows of one task. At most `ahead` tasks are under way."""

    def start(stretch: Sequence[Part]) -> tuple[Sequence[Part], Future[list[Any]] | None]:
        return stretch, summariser and pool.submit(_summarise, summariser, load, stretch)

    summariser = analysis.summariser()
    queue = deque(map(start, islice(stretches, ahead)))
    while queue:
        stretch, digests = queue.popleft()
        absorbed = sum(takewhile(bool, map(analysis.absorb, digests.result() if digests else ())))
        if absorbed < len(stretch):  # the analysis needs rows, and what was summarised ahead is void
            for _, void in queue:
                if void:
                    void.cancel()
            for window in load(stretch[absorbed:]):
                analysis.observe(window)
            summariser = analysis.summariser()
            queue = deque(start(later) for later, _ in queue)
        queue.extend(map(start, islice(stretches, 1)))


def _summarise(summariser: Callable[[Window], Any], load: Load[Part], stretch: Sequence[Part]) -> list[Any]:
    return [summariser(window) for window in load(stretch)]
