"""Judges windows in order, while workers summarise those that come next."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from itertools import islice, takewhile
from typing import Any, TypeVar

from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis

Part = TypeVar("Part")  # a window, or what says where its rows are
Load = Callable[[Sequence[Part]], Iterable[Window]]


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
