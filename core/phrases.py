"""Numbers and names as they stand in an incident's sentence."""

import math
from collections.abc import Sequence

LONGEST_NAME = 60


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


def percent(share: float) -> str:
    near_an_end = 0 < min(share, 1 - share) < 0.095
    return f"{share:.2%}" if 0 < min(share, 1 - share) < 0.001 else f"{share:.{int(near_an_end)}%}"


def percents(was: float, now: float) -> str:
    return f"{percent(was)} -> {percent(now)}"


def correlations(was: float, now: float) -> str:
    return f"correlation {round(was, 2) + 0.0:.2f} -> {round(now, 2) + 0.0:.2f}"


def quoted(level: str) -> str:
    return f'"{level[:LONGEST_NAME]}..."' if len(level) > LONGEST_NAME else f'"{level}"'


def listed(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
