"""Finds the files that a path, folder, glob or S3 address names."""

import glob
import os
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from driftkeel.connectors import s3
from driftkeel.connectors.formats.reading import Format
from driftkeel.connectors.ranges import as_file
from driftkeel.core.errors import InputError

SUFFIXES: dict[str, Format] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt", ".dat"], "CSV"),
    **dict.fromkeys([".jsonl", ".ndjson"], "JSON Lines"),
    ".json": "JSON",
    **dict.fromkeys([".parquet", ".parq", ".pq"], "Parquet"),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "Arrow"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "Excel"),
}
COMPRESSED = (".gz", ".bz2", ".zst")
# Hidden files, Spark's and Excel's own, and notes
NOT_DATA = re.compile(r"[._]|~\$|(readme|licen[cs]e|manifest)$|(readme|licen[cs]e)\.txt$", re.IGNORECASE)
# How Firehose, Hadoop and Hive name their data, with no suffix
BARE_DATA = re.compile(r".*-\d{4}(-\d\d){5}-[0-9a-f-]{36}|part-([mr]-)?\d{5}|\d{6}_\d+")
ROTATED = re.compile(r"(.*[^/]\.[A-Za-z]+)[._-]\d[\d._:T-]*")  # app.csv.1, app.csv-20240131
WILDCARD = re.compile(r"[*?\[]")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    filesystem: fs.FileSystem = field(compare=False)
    path: str
    name: str  # as shown to the user
    size: int
    modified: int  # nanoseconds since the epoch
    inode: int = 0  # 0 where there is none
    row_group: int | None = None  # stands for that part of a Parquet file alone

    @property
    def format(self) -> Format | None:
        """What the name says that it holds."""
        return format_of(self.path)

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns spelled by the folders directly above it, as in year=2024/month=1."""
        pairs = []
        for folder in reversed(self.path.split("/")[:-1]):
            key, equals, value = folder.partition("=")
            if not (key and equals):
                break
            pairs.append((unquote(key), None if value == HIVE_NULL else unquote(value)))
        return dict(reversed(pairs))

    def open(self) -> pa.NativeFile:
        if self.is_local:
            return pa.OSFile(os.fsencode(self.path))  # whatever the locale and the name's encoding
        reader = s3.ObjectReader(self.filesystem, self.path, self.size, partly=self.row_group is not None)
        return as_file(reader.read, self.size)


def format_of(path: str) -> Format | None:
    return SUFFIXES.get("." + original_name(path).lower().rpartition(".")[2])


def without_compression(path: str) -> str:
    return path.rpartition(".")[0] if path.lower().endswith(COMPRESSED) else path


def original_name(path: str) -> str:
    """What a file was called before it was rotated or compressed."""
    path = without_compression(path)
    return rotated[1] if (rotated := ROTATED.fullmatch(path)) else path


def is_rotated(path: str) -> bool:
    return bool(ROTATED.fullmatch(without_compression(path)))


def natural_order(name: str) -> list[str]:
    """A sort key that puts part-2 before part-10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(24), name), name]


class FileLocation:
    """A file, a folder with all below it, or a glob, here or in S3.

    With `rotations`, it also holds what its files are rotated to, such as app.csv.1.gz.
    """

    def __init__(self, address: str, excluded: Sequence[Path] = (), *, rotations: bool = False) -> None:
        self.address = address
        self.skipped: set[str] = set()  # files that were passed over for their suffix alone
        self._rotations = rotations
        self._is_single_file = False
        self._remote = "://" in address
        self._base = str(Path.cwd())
        if self._remote:
            self._filesystem, path = s3.connect(address)
        else:
            self._filesystem, path = fs.LocalFileSystem(), str(Path(address).expanduser())
        parts = path.split("/")
        fixed = len(parts)
        while fixed and WILDCARD.search("/".join(parts[:fixed])) and not self._is_local_path(parts[:fixed]):
            fixed -= 1
        self._root = "/".join(parts[:fixed]) or ("/" if path.startswith("/") else ".")
        self._pattern = parts[fixed:]
        self._excluded = {os.path.realpath(folder) for folder in excluded}
        self._listing = s3.Listing(self._filesystem, self._root.rstrip("/"))

    def _is_local_path(self, parts: list[str]) -> bool:
        return not self._remote and os.path.lexists("/".join(parts))

    def files(self, followed: Container[int] = ()) -> dict[str, File]:
        """The files there now, by their paths below the location, in no order.

        A file with one of the `followed` inodes is among them whatever it has been renamed to.
        """
        self.skipped = set()
        found = self._remote_files() if self._remote else self._local_files()
        return {below: file for below, file in found if file.inode in followed or self.holds(below)}

    def holds(self, below: str) -> bool:
        """Whether a file of this name is one of the location's."""
        if not below:
            return True
        if is_rotated(below):
            return self._is_named(below, None) or (self._rotations and self.holds(original_name(below)))
        return self._is_named(below, format_of(below))

    def _is_named(self, below: str, form: Format | None) -> bool:
        if self._is_single_file:
            return below == Path(self._root).name
        parts = below.split("/")
        if any(map(_is_hidden, parts)) or not _matches(parts, self._pattern):
            return False
        named = bool(self._pattern) and not self._pattern[-1].endswith("*")  # then any suffix will do
        if named or form or self._is_bare_data(without_compression(parts[-1])):
            return True
        if not is_rotated(below):
            self.skipped.add(below)
        return False

    def _is_bare_data(self, name: str) -> bool:
        """On a disk, most files without a suffix are programs' temporary ones. In S3 they are data."""
        return bool(BARE_DATA.fullmatch(name)) or (self._remote and "." not in name)

    def _local_files(self) -> Iterator[tuple[str, File]]:
        root = Path(self._root)
        self._is_single_file = not root.is_dir()
        if root.is_dir():
            yield from self._walk(self._root, "")
            return
        rotated = list(self._rotations_of(root)) if self._rotations else []
        yield from rotated
        if root.is_file():
            yield "", self._local_file(self._root, root.stat())
        elif root.exists():
            raise InputError(f"{self.address} is not a regular file. Save its contents to a file first.")
        elif not any(is_rotated(name) for name, _ in rotated):
            raise InputError(f"There is no file or folder {self._root}.")

    def _rotations_of(self, root: Path) -> Iterator[tuple[str, File]]:
        for path in root.parent.glob(glob.escape(root.name) + "?*"):
            with suppress(FileNotFoundError):
                if path.is_file():
                    yield path.name, self._local_file(str(path), path.stat())

    def _walk(self, folder: str, prefix: str) -> Iterator[tuple[str, File]]:
        depth = prefix.count("/")
        wanted = self._pattern[depth] if depth < len(self._pattern) and "**" not in self._pattern else "*"
        with os.scandir(folder) as entries:
            listed = [
                entry
                for entry in entries
                if not _is_hidden(entry.name) and _matches([entry.name], [wanted + "*" * entry.is_file()])
            ]
        for entry in listed:
            try:
                if entry.is_file():
                    yield prefix + entry.name, self._local_file(entry.path, entry.stat())
                elif entry.is_dir() and not _loops(entry) and os.path.realpath(entry) not in self._excluded:
                    yield from self._walk(entry.path, f"{prefix}{entry.name}/")
            except FileNotFoundError:  # removed since it was listed
                continue

    def _local_file(self, path: str, status: os.stat_result) -> File:
        name = os.fsencode(path.removeprefix("./")).decode(errors="backslashreplace")
        return File(
            self._filesystem,
            path if path.startswith("/") else f"{self._base}/{path}",
            name,
            status.st_size,
            status.st_mtime_ns,
            status.st_ino,
        )

    def _remote_files(self) -> Iterator[tuple[str, File]]:
        for path, info in self._listing.objects().items():
            file = File(self._filesystem, path, f"s3://{path}", info.size, info.mtime_ns)
            yield path[len(self._root.rstrip("/")) + 1 :], file


def _is_hidden(name: str) -> bool:
    return (bool(NOT_DATA.match(name)) and not (name.startswith("_") and "=" in name)) or name == "lost+found"


def _loops(folder: os.DirEntry[str]) -> bool:
    return folder.is_symlink() and Path(folder.path).parent.resolve().is_relative_to(
        Path(folder.path).resolve()
    )


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether the pattern matches the path, or a folder above it."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts) + 1))
    return fnmatchcase(parts[0].lower(), pattern[0].lower()) and _matches(parts[1:], pattern[1:])
