"""Limits how many threads work at once. A hundred would mostly wait for the GIL, and so would a scrape."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class ExpiringSemaphore:
    """A semaphore whose holders stop counting after `seconds`, so one that hangs delays the others only
    once."""

    def __init__(self, places: int, seconds: float) -> None:
        self._places, self._seconds = places, seconds
        self._line = threading.Lock()  # keeps a thread that has just had a turn from taking the next
        self._changed = threading.Condition()
        self._ends: dict[int, float] = {}

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._line, self._changed:
            while len(ends := [end for end in self._ends.values() if end > time.monotonic()]) >= self._places:
                self._changed.wait(min(ends) - time.monotonic())
            self._ends[threading.get_ident()] = time.monotonic() + self._seconds
        try:
            yield
        finally:
            with self._changed:
                del self._ends[threading.get_ident()]
                self._changed.notify()
