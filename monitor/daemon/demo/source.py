"""Feeds the payments to the daemon: some history at once, and then one window every few seconds."""

import time

from driftkeel.connectors.source import Batch, Position
from driftkeel.monitor.daemon.demo.payments import CALM_AT_FIRST, payments

WINDOW_SECONDS = 3
HISTORY = CALM_AT_FIRST + 3  # so that the first fault has only just begun


class PaymentsSource:
    def __init__(self, position: Position | None) -> None:
        self._window: int = position["window"] if position else 0
        self._due = time.monotonic()

    def poll(self) -> Batch | None:
        if (wait := self._due - time.monotonic()) > 0:
            time.sleep(min(wait, 0.25))
            return None
        self._window += 1
        history_left = max(HISTORY - self._window, 0)
        self._due = time.monotonic() + (0 if history_left else WINDOW_SECONDS)
        end = time.time() - history_left * WINDOW_SECONDS
        return Batch(payments(self._window - 1, end - WINDOW_SECONDS, end), position={"window": self._window})

    def acknowledge(self, position: Position) -> None:
        """Each window is made afresh from its number, so there is nothing to release."""

    def lag(self) -> float | None:
        return max(HISTORY - self._window, 0)

    def close(self) -> None:
        """It holds nothing open."""
