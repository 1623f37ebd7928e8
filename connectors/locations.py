"""Finds the files that a path, folder, glob or S3 address names."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from driftkeel.connectors.formats.reading import TEXT_FORMATS, Format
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
NOT_DATA = re.compile(r"[._]|~\$|(readme|licen[cs]e)\.txt$", re.IGNORECASE)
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
        stem, _, suffix = self.path.lower().rpartition(".")
        return SUFFIXES.get("." + (stem.rpartition(".")[2] if f".{suffix}" in COMPRESSED else suffix))

    @property
    def is_appendable(self) -> bool:
        """Whether it is plain text, which can be read a line at a time while it grows."""
        return self.format in TEXT_FORMATS and not self.path.lower().endswith(COMPRESSED)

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

    def is_current(self) -> bool:
        """Whether it is still as it was when it was listed."""
        if isinstance(self.filesystem, fs.LocalFileSystem):
            status = Path(self.path).stat()
            return (status.st_size, status.st_mtime_ns) == (self.size, self.modified)
        info = self.filesystem.get_file_info(self.path)
        return bool(info.size == self.size and info.mtime_ns // 10**9 == self.modified // 10**9)

    def open(self) -> pa.NativeFile:
        if isinstance(self.filesystem, fs.LocalFileSystem):
            return pa.OSFile(os.fsencode(self.path))  # whatever the locale and the name's encoding
        return self.filesystem.open_input_file(self.path)


def natural_order(name: str) -> list[str]:
    """A sort key that puts part-2 before part-10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(24), name), name]


class Location:
    """A file, a folder with all below it, or a glob, here or in S3."""

    def __init__(self, address: str, excluded: Sequence[Path] = ()) -> None:
        self.address = address
        self._remote = "://" in address
        self._base = str(Path.cwd())
        if self._remote:
            self._filesystem, path = _connect(address)
        else:
            self._filesystem, path = fs.LocalFileSystem(), str(Path(address).expanduser())
        parts = path.split("/")
        fixed = len(parts)
        while fixed and WILDCARD.search("/".join(parts[:fixed])) and not self._is_local_path(parts[:fixed]):
            fixed -= 1
        self._root = "/".join(parts[:fixed]) or ("/" if path.startswith("/") else ".")
        self._pattern = parts[fixed:]
        self._excluded = {os.path.realpath(folder) for folder in excluded}

    def _is_local_path(self, parts: list[str]) -> bool:
        return not self._remote and os.path.lexists("/".join(parts))

    def files(self) -> dict[str, File]:
        """The files there now, by their paths below the location, in no order."""
        found = self._remote_files() if self._remote else self._local_files()
        return {below: file for below, file in found if not below or self._is_wanted(below.split("/"), file)}

    def _is_wanted(self, parts: list[str], file: File) -> bool:
        named = bool(self._pattern) and not self._pattern[-1].endswith("*")  # then any suffix will do
        if any(map(_is_hidden, parts)) or not (named or file.format):
            return False
        return not self._pattern or _matches(parts, self._pattern)

    def _local_files(self) -> Iterator[tuple[str, File]]:
        root = Path(self._root)
        if root.is_dir():
            yield from self._walk(self._root, "")
        elif root.is_file():
            yield "", self._local_file(self._root, root.stat())
        elif root.exists():
            raise InputError(f"{self.address} is not a regular file. Save its contents to a file first.")
        else:
            raise InputError(f"There is no file or folder {self._root}.")

    def _walk(self, folder: str, prefix: str) -> Iterator[tuple[str, File]]:
        depth = prefix.count("/")
        wanted = self._pattern[depth] if depth < len(self._pattern) and "**" not in self._pattern else "*"
        with os.scandir(folder) as entries:
            listed = [
                entry for entry in entries if not _is_hidden(entry.name) and _matches([entry.name], [wanted])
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
        root = self._root.rstrip("/")
        infos = [self._filesystem.get_file_info(root)]
        if not infos[0].is_file:
            infos = self._filesystem.get_file_info(
                fs.FileSelector(root, recursive=True, allow_not_found="/" in root)
            )
        for info in infos:
            if info.is_file:
                file = File(self._filesystem, info.path, f"s3://{info.path}", info.size, info.mtime_ns)
                yield info.path[len(root) + 1 :], file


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


def _connect(address: str) -> tuple[fs.FileSystem, str]:
    scheme, _, rest = address.partition("://")
    if scheme != "s3":
        raise InputError(f"Only local paths and s3:// addresses can be read, not {scheme}://.")
    if "@" in rest.partition("/")[0]:
        raise InputError(
            "An s3:// address must not hold credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    filesystem = fs.S3FileSystem(
        region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"),
        endpoint_override=os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"),
        connect_timeout=5,
        request_timeout=30,
    )
    return filesystem, rest
