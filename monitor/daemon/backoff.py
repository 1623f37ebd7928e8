"""Exponential backoff, and the Retry-After header."""

import random
import time
from datetime import UTC
from email.utils import parsedate_to_datetime

FIRST_SECONDS = 0.25
LONGEST_SECONDS = 30.0
LONGEST_RETRY_AFTER = 3600.0


def retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for, as a number or a date. 0 if it is neither."""
    try:
        seconds = float(header) if header.replace(".", "", 1).isdecimal() else _until(header)
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), LONGEST_RETRY_AFTER)


def _until(date: str) -> float:
    moment = parsedate_to_datetime(date)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()


class Backoff:
    """A delay that doubles with each failure in a row, with jitter so that streams do not retry in step."""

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
