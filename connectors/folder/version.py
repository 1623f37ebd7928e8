"""The ledger's record of a file."""

import msgspec

from driftkeel.connectors.locations import File, original_name
from driftkeel.connectors.source import Position


class FileVersion(msgspec.Struct, frozen=True, omit_defaults=True):
    """Bytes that are only ever added to, under whichever name, and how far they have been read.

    A file that is overwritten has a new version. Nothing here holds the value of a cell.
    """

    id: int
    path: bytes  # its present or last name, below the location
    suffix: str  # says what it holds, whatever it is renamed to
    size: int = 0
    modified: int = 0
    inode: int = 0
    fingerprint: str = ""  # of the first `size` bytes
    resume: Position = {}
    finished: bool = False  # nothing is left to read until the file changes
    fault: str | None = None  # why the rest cannot be read
    began: float = 0  # seconds since the epoch
    ended: float = 0  # when it was found overwritten or gone

    header: bytes = b""  # the line that names a CSV file's columns
    headless: bool = False  # the header is that of the log which it continues
    padding: int = 0  # null bytes before the text

    hashing: int = 0  # identifies how its rows were hashed, or is 0 if they were not
    rows: int = 0
    head: bytes = b""  # the hashes of the first rows
    tail: bytes = b""
    replaces: tuple[int, ...] = ()  # versions whose rows it may repeat in any order
    shifts: dict[int, int | None] = {}  # by version whose rows it repeats; None unless they are aligned

    @property
    def key(self) -> str:
        return self.path.decode(errors="surrogateescape")

    @property
    def log(self) -> str:
        return original_name(self.key)

    def describes(self, file: File) -> bool:
        return (file.size, file.modified, file.inode) == (self.size, self.modified, self.inode)


def as_path(key: str) -> bytes:
    """A file's name need not be valid text."""
    return key.encode(errors="surrogateescape")


def suffix_of(key: str) -> str:
    name = original_name(key).rpartition("/")[2]
    return "." + as_path(name.rpartition(".")[2]).decode(errors="replace") if "." in name else ""
