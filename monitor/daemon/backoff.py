"""How long to wait before trying again."""

import random

FIRST_SECONDS = 0.25
LONGEST_SECONDS = 30.0


class Backoff:
    """Doubles with each failure in a row, with jitter so that many streams do not retry in step."""

    def __init__(self) -> None:
        self.failures = 0
        self._random = random.Random()

    def fail(self) -> float:
        """Count a failure, and return the seconds to wait."""
        self.failures += 1
        ceiling = min(FIRST_SECONDS * 2 ** min(self.failures - 1, 16), LONGEST_SECONDS)
        return self._random.uniform(ceiling / 2, ceiling)

    @property
    def worth_logging(self) -> bool:
        """True for failures 1, 2, 4, 8 and so on, so that a long outage leaves a short log."""
        return self.failures.bit_count() == 1
