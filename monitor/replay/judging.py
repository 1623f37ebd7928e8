"""Judges windows in order, while workers summarise those that come next."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from itertools import takewhile
from typing import Generic, TypeVar

from driftkeel.core.checks.summariser import Summariser
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.cluster import cores

FEWEST_ROWS = 4000  # of a window, for compiled code to outweigh what holds the interpreter's lock
FIRST_NEEDED = 16  # windows handed over whole before trying summaries again. It doubles while they fail
CELLS_AHEAD = 6_000_000

Part = TypeVar("Part")  # a window, or what says where its rows are


@dataclass(frozen=True)
class Route(Generic[Part]):
    """What to do with a stretch: the consecutive windows of one task."""

    load: Callable[[Sequence[Part]], Iterable[Window]]
    summarise: Callable[[Summariser, Sequence[Part]], Iterable[WindowSummary]]
    ahead: Callable[[Sequence[Part]], int]  # how many tasks like this one may be under way


def judge(
    analysis: Analysis, stretches: Iterator[Sequence[Part]], route: Route[Part], pool: Executor
) -> None:
    judging = _Judging(analysis, stretches, route, pool)
    while judging.start_tasks():
        judging.finish_task()


class _Judging(Generic[Part]):
    def __init__(
        self, analysis: Analysis, stretches: Iterator[Sequence[Part]], route: Route[Part], pool: Executor
    ) -> None:
        self._analysis, self._stretches, self._route, self._pool = analysis, stretches, route, pool
        self._tasks: deque[tuple[Sequence[Part], Future[Iterable[WindowSummary]] | None]] = deque()
        self._again: deque[Sequence[Part]] = deque()
        self._needed = FIRST_NEEDED

    def start_tasks(self) -> bool:
        """False when there is nothing left."""
        summariser, tasks = self._analysis.summariser(), self._tasks
        while not tasks or (summariser and len(tasks) < self._route.ahead(tasks[-1][0])):
            if not (stretch := self._again.popleft() if self._again else next(self._stretches, None)):
                break
            summaries = self._pool.submit(self._route.summarise, summariser, stretch) if summariser else None
            tasks.append((stretch, summaries))
        return bool(tasks)

    def finish_task(self) -> None:
        stretch, summaries = self._tasks.popleft()
        absorbed = sum(takewhile(bool, map(self._analysis.absorb, summaries.result() if summaries else ())))
        if absorbed:
            self._needed = FIRST_NEEDED
        if absorbed < len(stretch):
            self._hand_over(stretch[absorbed:])

    def _hand_over(self, stretch: Sequence[Part]) -> None:
        """The analysis needs rows, so what was summarised ahead is void."""
        while self._tasks:
            later, summaries = self._tasks.pop()
            self._again.appendleft(later)
            if summaries:
                summaries.cancel()
        for window in self._route.load(stretch[: self._needed]):
            self._analysis.observe(window)
        if rest := stretch[self._needed :]:
            self._again.appendleft(rest)
            self._needed *= 2


def _summarise_here(summariser: Summariser, windows: Sequence[Window]) -> Iterable[WindowSummary]:
    """Threads would only contend over the many small steps of small windows, so the judge takes those."""
    if max(window.table.num_rows for window in windows) < FEWEST_ROWS:
        return summariser.ahead(windows)
    return list(map(summariser, windows))


def _ahead_here(windows: Sequence[Window]) -> int:
    cells = sum(window.table.num_rows for window in windows) * windows[0].table.num_columns
    return min(cores(), CELLS_AHEAD // cells)


HERE = Route[Window](iter, _summarise_here, _ahead_here)
