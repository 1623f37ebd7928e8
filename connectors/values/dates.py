"""Parses one date or one time of day, as people spell them.

The words are dateutil's, but not the order of the fields. Its `parse` swaps a day and a month that do not
fit, which hides the evidence for a column's order, and it reads a two-digit year by today's date.
"""

import re
from datetime import date
from functools import cache, lru_cache
from math import nan
from typing import Any

DAY = 86_400_000_000  # microseconds
MINUTE = 60_000_000
EPOCH = date(1970, 1, 1).toordinal()

# Abbreviations with two meanings, such as CST and IST, are left out.
ZONE_HOURS = {
    **dict.fromkeys(["z", "utc", "gmt", "wet"], 0),
    **{"west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9},
    **{"edt": -4, "est": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8},
}

TOKEN = re.compile(r"\d+|[^\W\d_]+")
CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>[a-z]{1,4})?"
    r"\s*(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?(?:\s*[a-z]{3,4}|\s*\(.*\))?)?(?:\[.*\])?",
    re.ASCII,
)


@lru_cache(maxsize=4096)
def read_date(text: str) -> tuple[float, float]:
    """Days since the epoch if the day is written before the month, and if after. NaN where there is none."""
    tokens = [token for token in TOKEN.findall(text.lower()) if token.isdecimal() or not _is_filler(token)]
    numbers = [token for token in tokens if token.isdecimal()]
    words = [token for token in tokens if not token.isdecimal()]
    match words, numbers:
        case [], [digits] if len(digits) == 8:
            days = _days(digits[:4], digits[4:6], digits[6:])
        case [], [year, month, *day] if len(year) == 4 and len(day) < 2:
            days = _days(year, month, day[0] if day else "1")
        case [], [first, second, year]:
            return _days(year, second, first), _days(year, first, second)
        case [name], [year] if len(year) == 4 and (number := _month(name)):
            days = _days(year, number, "1")
        case [name], [first, second] if number := _month(name):
            year, day_of_month = (first, second) if len(first) == 4 else (second, first)
            days = _days(year, number, day_of_month)
        case _:
            days = nan
    return days, days


@cache
def _words() -> Any:
    from dateutil.parser import parserinfo  # slow to import, and most dates have no words

    return parserinfo()


def _month(word: str) -> int | None:
    """The number of the month that `word` names in full, or by its first three or four letters."""
    number: int | None = _words().month(word[:3])
    name = _words().MONTHS[number - 1][-1].lower() if number else ""
    return number if word in (name, name[:3], name[:4]) else None


def _is_filler(word: str) -> bool:
    """Such as "Tuesday", "Tues", the "th" of "4th", "of" and "at"."""
    return bool(_words().jump(word)) or _words().weekday(word[:3]) is not None


def _days(year: str, month: str | int, day: str) -> float:
    if len(year) not in (2, 4):
        return nan
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return date(century + int(year), int(month), int(day)).toordinal() - EPOCH
    except (ValueError, OverflowError):
        return nan


@lru_cache(maxsize=4096)
def read_clock(text: str) -> tuple[float, float]:
    """Microseconds since midnight, and the offset from UTC in microseconds. Each is NaN if not given."""
    if not text:
        return 0, nan
    found = CLOCK.fullmatch(text.lower())
    if found is None or (found["zone"] and found["zone"] not in ZONE_HOURS):
        return nan, nan
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"] and hour <= 12:
        hour = hour % 12 + 12 * (found["half"] == "p")
    if (hour, minute, second) > (24, 0, 0) or minute > 59 or second > 60:
        return nan, nan
    fraction = int((found["fraction"] or "").ljust(6, "0")[:6])
    return (hour * 60 + minute) * MINUTE + second * 1_000_000 + fraction, _offset(found)


def _offset(clock: re.Match[str]) -> float:
    if clock["sign"]:
        minutes = int(clock["zone_hour"]) * 60 + int(clock["zone_minute"] or 0)
        return minutes * MINUTE * (-1 if clock["sign"] == "-" else 1)
    return ZONE_HOURS.get(clock["zone"], nan) * 60 * MINUTE
