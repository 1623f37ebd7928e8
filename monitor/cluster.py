"""Where work runs: on this machine's cores, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain, islice, repeat, takewhile
from typing import TypeVar

from driftkeel.core.errors import InputError, MissingExtraError

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def executor(address: str | None = None) -> Iterator[Executor]:
    """Threads on this machine or, given a scheduler's address, Dask workers.

    Dask runs a task again elsewhere if its worker dies, so tasks must be picklable and repeatable.
    """
    if address is not None:
        with _cluster(address) as remote:
            yield remote
        return
    threads = ThreadPoolExecutor(cores(), "driftkeel")
    try:
        yield threads
    finally:
        threads.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtraError("--cluster", "dask") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError):
        raise InputError(
            f"--cluster: no Dask scheduler answers at {address!r}. An address looks like tcp://host:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"--cluster: the scheduler at {address!r} has no workers.") from None
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]


@contextmanager
def in_background(items: Iterable[Item], ahead: int = 2) -> Iterator[Iterator[Item]]:
    """The same items, made on a thread of their own, a few ahead of their use."""
    source = iter(items)
    with ThreadPoolExecutor(1, "driftkeel-ahead") as thread:
        boxes = map_ahead(thread, lambda _: list(islice(source, 1)), repeat(None), ahead)
        with closing(boxes):
            yield chain.from_iterable(takewhile(bool, boxes))


def map_ahead(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Generator[Result]:
    """Like `pool.map`, but with at most `ahead` results under way, so that memory stays bounded."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
