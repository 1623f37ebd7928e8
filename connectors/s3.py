"""Lists and reads S3 objects with few requests, and with no permission outside the prefix."""

import errno
import os
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from posixpath import dirname

from pyarrow import fs

from driftkeel.connectors.limits import MIB
from driftkeel.connectors.ranges import FileChangedError
from driftkeel.core.errors import InputError

BLOCK_BYTES = 8 * MIB
SMALLEST_BLOCK_BYTES = MIB // 4
CACHE_BYTES = 128 * MIB

PAGE = 1_000  # keys in the answer to one request
SECONDS_PER_PAGE = 2.0
FULL_SECONDS_PER_PAGE = 10.0
ACTIVE_FOLDERS = 4


def endpoint_url() -> str | None:
    """The address of an S3-compatible service, if the environment names one."""
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def connect(address: str) -> tuple[fs.FileSystem, str]:
    scheme, _, rest = address.partition("://")
    if scheme != "s3":
        raise InputError(f"Only local paths and s3:// addresses can be read, not {scheme}://.")
    if "@" in rest.partition("/")[0]:
        raise InputError(
            "An s3:// address must not hold credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    filesystem = fs.S3FileSystem(
        region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"),
        endpoint_override=endpoint_url(),
        connect_timeout=5,
        request_timeout=30,
    )
    return filesystem, rest


@contextmanager
def _errors(path: str) -> Iterator[None]:
    """Translate S3's errors, which Arrow tells apart only by their text."""
    try:
        yield
    except OSError as error:
        if "NO_SUCH_BUCKET" in str(error):
            raise InputError(f"There is no bucket {path.partition('/')[0]}.") from None
        if any(code in str(error) for code in ("ACCESS_DENIED", "INVALID_OBJECT_STATE", "KMS.")):
            raise PermissionError(errno.EACCES, f"Cannot read s3://{path}: {error}") from None
        raise


class Listing:
    """The objects below a prefix, or the one object that it names, kept up to date.

    Objects mostly arrive beside the last ones, or in a new folder beside theirs. Of a prefix that takes many
    requests to list, only those folders are listed often.
    """

    def __init__(self, filesystem: fs.FileSystem, root: str) -> None:
        self._filesystem = filesystem
        self._root = root
        self._objects: dict[str, fs.FileInfo] = {}
        self._due = self._all_due = 0.0
        self._pages = 0

    def objects(self) -> dict[str, fs.FileInfo]:
        """The objects by path. The last listing is returned again if it is too soon for a new one."""
        if time.monotonic() < self._due:
            return self._objects
        self._pages = 0
        if len(self._objects) <= PAGE or time.monotonic() >= self._all_due:
            self._objects = self._list_all()
            self._all_due = time.monotonic() + self._pages * FULL_SECONDS_PER_PAGE
            self._pages = min(self._pages, self._pages_of(self._active_folders()))
        else:
            self._objects = self._list_active()
        self._due = time.monotonic() + max(self._pages, 1) * SECONDS_PER_PAGE
        return self._objects

    def _list_all(self) -> dict[str, fs.FileInfo]:
        # Listing comes first, since a policy for prefix/* forbids asking whether the prefix is an object.
        try:
            found = self._list(self._root, recursive=True)
        except PermissionError:
            if single := self._single_object():
                return single
            raise
        return {info.path: info for info in found if info.is_file} or self._single_object()

    def _single_object(self) -> dict[str, fs.FileInfo]:
        try:
            with _errors(self._root):
                info = self._filesystem.get_file_info(self._root)
        except PermissionError:
            return {}
        return {info.path: info} if info.is_file else {}

    def _list_active(self) -> dict[str, fs.FileInfo]:
        active = self._active_folders()
        known = {above for folder in set(map(dirname, self._objects)) for above in self._upwards(folder)}
        found = [info for folder in active for info in self._list(folder, recursive=False)]
        subfolders = {info.path for info in found if not info.is_file}
        for folder in subfolders - known:
            found += self._list(folder, recursive=True)
        kept = {path: info for path, info in self._objects.items() if dirname(path) not in active}
        return kept | {info.path: info for info in found if info.is_file}

    def _active_folders(self) -> set[str]:
        """The folders with the newest objects, and all folders above them."""
        newest: dict[str, int] = {}
        for path, info in self._objects.items():
            newest[dirname(path)] = max(newest.get(dirname(path), 0), info.mtime_ns)
        folders = sorted(newest, key=newest.__getitem__)[-ACTIVE_FOLDERS:]
        return {above for folder in folders for above in self._upwards(folder)}

    def _upwards(self, folder: str) -> Iterator[str]:
        while len(folder) >= len(self._root):
            yield folder
            folder = dirname(folder)

    def _pages_of(self, folders: set[str]) -> int:
        return sum(dirname(path) in folders for path in self._objects) // PAGE + 1

    def _list(self, folder: str, *, recursive: bool) -> list[fs.FileInfo]:
        try:
            with _errors(folder):
                found: list[fs.FileInfo] = self._filesystem.get_file_info(
                    fs.FileSelector(folder, recursive=recursive)
                )
        except FileNotFoundError:  # allow_not_found would also hide a missing bucket
            return []
        self._pages += len(found) // PAGE + recursive
        return found


class ObjectReader:
    """Reads one version of an object in large blocks, and keeps the latest ones.

    Arrow cannot make a request conditional, so the ETag is compared after each one.
    """

    def __init__(self, filesystem: fs.FileSystem, path: str, size: int, *, partly: bool = False) -> None:
        self._filesystem = filesystem
        self._path = path
        self._size = size
        self._block_bytes = SMALLEST_BLOCK_BYTES if partly else BLOCK_BYTES
        self._blocks: OrderedDict[int, bytes] = OrderedDict()
        self._evicted: set[int] = set()
        with _errors(path):
            self._object = filesystem.open_input_file(path)
        if self._object.size() != size:
            raise FileChangedError(f"s3://{path}")

    def read(self, length: int, offset: int) -> bytes:
        pieces, end = [], offset + length
        while offset < end:
            number, start = divmod(offset, self._block_bytes)
            if number in self._evicted and self._shrink_blocks():
                continue
            pieces.append(self._block(number)[start : start + end - offset])
            offset += len(pieces[-1])
        return b"".join(pieces)

    def rewind(self) -> None:
        """Say that a new pass begins, in which fetching a block again is to be expected."""
        self._evicted.clear()

    def _shrink_blocks(self) -> bool:
        """Halve the block size if possible. A wide Parquet file is read at more places than the cache has
        blocks."""
        if self._block_bytes == SMALLEST_BLOCK_BYTES:
            return False
        self._block_bytes //= 2
        self._blocks.clear()
        self._evicted.clear()
        return True

    def _block(self, number: int) -> bytes:
        if number not in self._blocks:
            self._blocks[number] = self._fetch(number * self._block_bytes)
            if len(self._blocks) * self._block_bytes > CACHE_BYTES:
                self._evicted.add(self._blocks.popitem(last=False)[0])
        self._blocks.move_to_end(number)
        return self._blocks[number]

    def _fetch(self, offset: int) -> bytes:
        length = min(self._block_bytes, self._size - offset)
        try:
            with _errors(self._path):
                data: bytes = self._object.read_at(length, offset)
        finally:  # a range that fails may be past the end of a shorter version
            self._check_version()
        if len(data) != length:
            raise FileChangedError(f"s3://{self._path}")
        return data

    def _check_version(self) -> None:
        with _errors(self._path), self._filesystem.open_input_file(self._path) as now:
            if now.metadata().get("ETag") != self._object.metadata().get("ETag"):
                raise FileChangedError(f"s3://{self._path}")
