"""The clock that retention uses. It is monotonic, so that a step of the wall clock deletes nothing."""

import time

from driftkeel.monitor.store.catalogue import Catalogue

MOST_DOWNTIME = 86_400


class RetentionClock:
    """Seconds for which the folder has been open, plus at most a day for each time it was closed."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        age, saved_at = catalogue.get("age", tuple[float, float]) or (0.0, time.time())
        self._origin = time.monotonic() - age - min(max(time.time() - saved_at, 0), MOST_DOWNTIME)

    def __call__(self) -> float:
        return time.monotonic() - self._origin

    def save(self) -> None:
        self._catalogue.put("age", (self(), time.time()))
