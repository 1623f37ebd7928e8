"""How numbers, lists, times and incidents are written in incident text, pages, alerts and the terminal."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, TypeVar

from driftkeel.core.incident import SEVERITIES, Incident, IncidentSegment, RowRange

if TYPE_CHECKING:  # it imports numba, which `--help` must do without
    from driftkeel.core.report import StreamReport

Name = TypeVar("Name", bound=str)

LONGEST_NAME = 60
UNKNOWN = "\N{EN DASH}"
UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


# Numbers


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def number(value: float, resolution: float = 0.0) -> str:
    """Three significant digits, or more where they are needed to show a difference of `resolution`."""
    if value == 0 or not 1e-6 <= abs(value) < 1e15:
        return f"{value:.3g}"
    places = 2 - math.floor(math.log10(abs(value)))
    if resolution > 0:
        places = max(places, min(1 - math.floor(math.log10(resolution)), places + 12))
    text = f"{value:,.{max(places, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def numbers(was: float, now: float) -> str:
    """Both to the places that the larger and their difference need."""
    largest = max(abs(was), abs(now))
    if not 1e-4 <= largest < 1e15 or was == now:
        return f"{number(was)} -> {number(now)}"
    places = max(2 - math.floor(math.log10(largest)), 1 - math.floor(math.log10(abs(now - was))), 0)
    return " -> ".join(f"{round(value, places) + 0.0:,.{places}f}" for value in (was, now))


def decimal(value: float | None, places: int = 2) -> str:
    return UNKNOWN if value is None or value != value else f"{value:z,.{places}f}"


def percent(share: float) -> str:
    near_an_end = 0 < min(share, 1 - share) < 0.095
    return f"{share:.2%}" if 0 < min(share, 1 - share) < 0.001 else f"{share:.{int(near_an_end)}%}"


def percents(was: float, now: float) -> str:
    return f"{percent(was)} -> {percent(now)}"


def whole_percent(share: float | None) -> str:
    """Whole percents, but a share near either end is never rounded to none or all."""
    if share is None or share != share:
        return UNKNOWN
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:,.0%}"


def correlations(was: float, now: float) -> str:
    return f"correlation {round(was, 2) + 0.0:.2f} -> {round(now, 2) + 0.0:.2f}"


# Names and lists


def quoted(level: str) -> str:
    return f'"{level[:LONGEST_NAME]}..."' if len(level) > LONGEST_NAME else f'"{level}"'


def listed(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def first_few(names: Sequence[str], most: int) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def first_upper(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the names in the rest of the text alone."""
    return text[:1].upper() + text[1:]


def measure(name: str) -> str:
    """A measure of performance as a heading: "AUC", "Log loss"."""
    return name.upper() if len(name) <= 4 and name != "loss" else first_upper(name.replace("_", " "))


def arrows(sentence: str) -> str:
    return sentence.replace(" -> ", " \N{RIGHTWARDS ARROW} ")


def grouped(groups: Mapping[Name, str]) -> dict[str, list[Name]]:
    """From each name's group, such as the reason why it is left out, to each group's names."""
    members: dict[str, list[Name]] = {}
    for name, group in groups.items():
        members.setdefault(group, []).append(name)
    return members


# Times and rows


def to_datetime(time: float) -> datetime:
    return _EPOCH + timedelta(seconds=time)


def moment(time: float) -> str:
    at = to_datetime(time)
    return f"{at.day} {at:%b %Y, %H:%M:%S}".removesuffix(":00") + " UTC"


def position(time: float | None, row: int) -> str:
    """A point in a stream: its event time if it has one."""
    return f"row {row:,}" if time is None else moment(time)


def duration(seconds: float) -> str:
    unit = next(
        (unit for unit, length in UNITS.items() if seconds >= 2 * length or seconds == length), "second"
    )
    return count(round(seconds / UNITS[unit]), unit)


def unit_of(seconds: float) -> str:
    """The longest unit of time that about fits."""
    return next((unit for unit, length in UNITS.items() if seconds >= 0.9 * length), "second")


def period(span: RowRange) -> str:
    if span.from_time is None or span.to_time is None or span.to_time < span.from_time:
        return f"rows {span.from_row:,} to {span.to_row:,}"
    return f"{moment(span.from_time).removesuffix(' UTC')} to {moment(span.to_time)}"


def rows_of(span: RowRange) -> str:
    rows = count(span.to_row - span.from_row, "row")
    return f"{rows} of the reference" if span.reference else f"{period(span)} ({rows})"


# Incidents


def noticed(incident: Incident, report: "StreamReport") -> float | None:
    """When an incident opened: in event time or, in a live stream without one, by the daemon's clock."""
    return report.noticed_at.get(incident.id) if incident.opened_at_time is None else incident.opened_at_time


def extent(incident: Incident, last_row: int, last_time: float | None) -> str:
    """How long an incident lasted, or has lasted so far: in event time if there is one, and in rows."""
    if incident.closed_at_row is None:
        end_time, end_row, suffix = last_time, last_row, "so far"
    else:
        end_time, end_row, suffix = incident.closed_at_time, incident.closed_at_row, "in all"
    rows = count(end_row - incident.onset_row, "row")
    if incident.onset_time is None or end_time is None or end_time <= incident.onset_time:
        return f"{rows} {suffix}"
    return f"{duration(end_time - incident.onset_time)} and {rows} {suffix}"


def segment_name(incident: Incident) -> str:
    """Such as "carrier = UA", or nothing if the incident has no segment."""
    conditions = filter(None, [incident.segment, incident.segment and incident.segment.also])
    return " and ".join(f"{each.column} = {each.value}" for each in conditions)


def segment_words(segment: IncidentSegment) -> str:
    return " and ".join(f"{each.column} is {each.value}" for each in (segment, segment.also) if each)


def worst_first(incidents: Iterable[Incident]) -> list[Incident]:
    """By severity, and the newest first within one."""
    return sorted(incidents, key=lambda one: (SEVERITIES.index(one.severity), one.id), reverse=True)


def still_open(incidents: Iterable[Incident]) -> list[Incident]:
    return worst_first(incident for incident in incidents if incident.state == "open")
