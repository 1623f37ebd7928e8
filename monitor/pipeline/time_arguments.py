"""Reads the times and durations that commands are given."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from driftkeel.core.errors import InputError
from driftkeel.monitor.settings import StreamSettings, read_duration

Moment = str | date  # a datetime is a date
Period = str | timedelta


def to_epoch(moment: Moment, settings: StreamSettings, name: str) -> float:
    """Seconds since the epoch. A time that states no zone is in the stream's."""
    try:
        parsed = datetime.fromisoformat(str(moment).strip())
        seconds = (
            parsed if parsed.tzinfo else parsed.replace(tzinfo=ZoneInfo(settings.timezone))
        ).timestamp()
        datetime.fromtimestamp(seconds, ZoneInfo("UTC"))
    except (ValueError, OverflowError):
        raise InputError(
            f"{name} = {str(moment)[:100]!r}: it should be a date or a time, such as 2027-03-01 or "
            "2027-03-01T14:00+01:00."
        ) from None
    return seconds


def to_event_time(moment: Moment, settings: StreamSettings, name: str) -> float:
    if not settings.time:
        raise InputError(f"{name}: this stream has no event time. Set `time` to name its column.")
    return to_epoch(moment, settings, name)


def to_seconds(duration: Period | None, name: str) -> float:
    try:
        return read_duration(duration).total_seconds()
    except ValueError as error:
        raise InputError(f"{name} = {str(duration)[:100]!r}: {error}.") from None
