"""Finds the name that a user meant, whatever its case and spacing."""

from collections.abc import Collection
from difflib import get_close_matches

from driftkeel.core.errors import InputError

LISTED = 40


def fold(name: str) -> str:
    """The form in which two spellings of one name are equal."""
    return " ".join(name.replace("_", " ").split()).casefold()


def find(name: str, names: Collection[str]) -> str | None:
    """The entry of `names` that `name` spells, an exact match first."""
    if name in names:
        return name
    folded = fold(name)
    return next((candidate for candidate in names if fold(candidate) == folded), None)


def require(name: str, names: Collection[str], setting: str, noun: str = "column") -> str:
    """Like `find`, but a miss is an error that names `setting` and suggests the nearest name."""
    if (found := find(name, names)) is not None:
        return found
    spellings = {fold(candidate): candidate for candidate in names}
    nearest = get_close_matches(fold(name), spellings, n=1)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    if "," in name and all(find(part, names) for part in name.split(",")):
        hint = " Give each name by itself: repeat the option, or write a list."
    listed = ", ".join(list(names)[:LISTED]) + (", ..." if len(names) > LISTED else "")
    raise InputError(f"{setting}: there is no {noun} {name!r}.{hint} Choose from: {listed}")
