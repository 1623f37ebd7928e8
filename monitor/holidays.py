"""Tells which holiday a window falls on."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from driftkeel.core.window import Window

LEAST_SHARE = 0.1  # of a window's time. So a holiday mutes its week, and not its month
DAY = 86_400
LATEST = 250e9  # seconds since the epoch, within the years that datetime has


def check_holiday(entry: object) -> str:
    """Validate one entry of the `holidays` setting, a date or a country. Raises ValueError."""
    text = str(entry).strip()
    try:
        _calendar(text)
    except (ValueError, NotImplementedError):
        raise ValueError(
            'it should be a date such as "2027-12-24", or a country such as "US" or "DE-BY"'
        ) from None
    return text


class Holidays:
    def __init__(self, entries: Sequence[str], timezone: str) -> None:
        self._calendars, self._zone = [_calendar(entry) for entry in entries], ZoneInfo(timezone)

    def of(self, window: Window) -> str | None:
        """The date and name of the first holiday that takes up a fair share of the window."""
        start, end = window.start, window.end
        if not self._calendars or start is None or end is None:
            return None
        start, end = sorted((start, end))
        if start < 0 or end > LATEST or end - start > 366 * DAY:
            return None
        first, last = (datetime.fromtimestamp(time, self._zone).date() for time in (start, end))
        days = (first + timedelta(count) for count in range((last - first).days + 1))
        found = [(day, name) for day in days if (name := self._name(day))]
        covered = [min(end, self._midnight(day, 1)) - max(start, self._midnight(day)) for day, _ in found]
        return found[0][1] if found and sum(covered) >= LEAST_SHARE * (end - start) else None

    def _name(self, day: date) -> str | None:
        return next((f"{day} {each[day]}".strip() for each in self._calendars if day in each), None)

    def _midnight(self, day: date, days_later: int = 0) -> float:
        return datetime.combine(day + timedelta(days_later), datetime.min.time(), self._zone).timestamp()


def _calendar(entry: str) -> Mapping[date, str]:
    if not re.fullmatch(r"[A-Za-z]{2,3}(-\w+)?", entry):
        return {date.fromisoformat(entry): ""}
    from holidays import country_holidays

    country, _, subdivision = entry.upper().partition("-")
    return country_holidays(country, subdivision or None, language="en_US")
