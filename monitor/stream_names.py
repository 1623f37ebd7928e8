"""What a stream or a webhook may be called, and the name of a stream that was given none."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from driftkeel.core.errors import InputError

# A name becomes a folder, a part of a URL and a metric label. The data folder's own lock has one.
NAME = re.compile(r"(?!(?i:lock)$)[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def check_names(section: str, entries: Iterable[str]) -> None:
    folded: dict[str, str] = {}
    for name in entries:
        if not NAME.fullmatch(name):
            raise InputError(
                f"{section}: {name!r} cannot be a name. Use 1 to 64 ASCII letters, digits, _ and -, "
                "beginning with a letter or digit, other than 'lock'."
            )
        if (other := folded.setdefault(name.lower(), name)) != name:
            raise InputError(f"{section}: {other!r} and {name!r} differ only in case. Rename one.")


def stream_name(paths: Sequence[str], given: str | None) -> str:
    """`given`, or else a name made from the first path."""
    if given is not None:
        check_names("streams", [given])
        return given
    stem = PurePath(paths[0]).name.partition(".")[0] if paths else ""
    return "_".join(re.findall(r"[A-Za-z0-9]+", stem))[:64] or "stream"
