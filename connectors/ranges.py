"""Presents bytes that are fetched by range as a file that Arrow can read."""

import errno
import io
from collections.abc import Callable

import pyarrow as pa

ReadRange = Callable[[int, int], bytes]  # takes a length and an offset, as os.pread does


class FileChangedError(OSError):
    """What has been read of a file may be a mix of two versions."""

    def __init__(self, name: str) -> None:
        super().__init__(errno.ESTALE, f"{name} changed while it was being read")


def as_file(read: ReadRange, size: int) -> pa.NativeFile:
    """`read` is asked only for bytes below `size`, and must give them all."""
    return pa.PythonFile(_Cursor(read, size), "r")


class _Cursor(io.RawIOBase):
    def __init__(self, read: ReadRange, size: int) -> None:
        self._read = read
        self._size = size
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._offset
        length = left if size < 0 else min(size, left)
        data = self._read(length, self._offset) if length > 0 else b""
        self._offset += len(data)
        return data
