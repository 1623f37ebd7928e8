"""One file's bytes as they were listed, however it is renamed, removed or added to while it is read."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property

import pyarrow as pa

from driftkeel.connectors import limits, s3
from driftkeel.connectors.files import SIGNATURES, codec_of
from driftkeel.connectors.folder.version import FileVersion
from driftkeel.connectors.formats.reading import TEXT_FORMATS, Format, damaged
from driftkeel.connectors.locations import COMPRESSED, File, format_of
from driftkeel.connectors.ranges import FileChangedError, ReadRange, as_file

FINGERPRINT_BYTES = 64 * 1024


class ByteReader:
    """Random access to the first `size` bytes of a file."""

    def __init__(self, read: ReadRange, size: int) -> None:
        self._read = read
        self.size = size

    def read(self, length: int, offset: int) -> bytes:
        length = min(length, self.size - offset)
        return self._read(length, offset) if length > 0 else b""

    def fingerprint(self, size: int) -> str:
        """A hash of both ends of the first `size` bytes."""
        length = min(size, FINGERPRINT_BYTES)
        ends = self.read(length, 0) + self.read(length, size - length)
        return hashlib.blake2b(ends, digest_size=16).hexdigest()

    def continues(self, version: FileVersion) -> bool:
        return self.size >= version.size and self.fingerprint(version.size) == version.fingerprint


class FileSnapshot(ByteReader):
    """An open file at the size that it was listed with. Given a `descriptor`, it reads that and not the
    path."""

    def __init__(self, file: File, descriptor: int | None = None) -> None:
        self.file = file
        self.descriptor: int | None = None
        self._object: s3.ObjectReader | None = None
        if file.is_local:
            self.descriptor = os.open(file.path, os.O_RDONLY) if descriptor is None else os.dup(descriptor)
        else:
            self._object = s3.ObjectReader(file.filesystem, file.path, file.size)
        super().__init__(self._object.read if self._object else self._read_local, file.size)

    def _read_local(self, length: int, offset: int) -> bytes:
        assert self.descriptor is not None
        data = os.pread(self.descriptor, length, offset)
        if len(data) < length:
            raise FileChangedError(self.file.name)
        return data

    @cached_property
    def own_fingerprint(self) -> str:
        return self.fingerprint(self.size)

    def is_unchanged(self) -> bool:
        """Whether a local file is still as listed. For an S3 object, its reader checks that."""
        if self.descriptor is None:
            return True
        status = os.fstat(self.descriptor)
        return (status.st_ino, status.st_size, status.st_mtime_ns) == (
            self.file.inode,
            self.file.size,
            self.file.modified,
        )

    def check(self, *, appendable: bool) -> None:
        """Raise unless all that has been read is of the file that was listed."""
        expected = self.own_fingerprint
        if self.descriptor is None or self.is_unchanged():
            return
        same_file = os.fstat(self.descriptor).st_ino == self.file.inode
        if not (appendable and same_file and self.fingerprint(self.size) == expected):
            raise FileChangedError(self.file.name)

    @cached_property
    def codec(self) -> str | None:
        return codec_of(self.read(16, 0))

    def is_appendable(self, suffix: str) -> bool:
        """Whether it is plain text on a disk, which can be read a line at a time while it grows."""
        is_text = format_of(suffix) in (*TEXT_FORMATS, None) and not self.read(16, 0).startswith(
            tuple(SIGNATURES)
        )
        is_compressed = self.codec or self.file.path.lower().endswith(COMPRESSED)
        return self.file.is_local and is_text and not is_compressed

    def start(self, length: int) -> bytes:
        """The first bytes, decompressed."""
        return _Decompressor(self).read(length, 0) if self.codec else self.read(length, 0)

    @cached_property
    def decompressed(self) -> ByteReader:
        """The file's text. For a compressed file this costs one pass, to learn its size."""
        if not self.codec:
            return self
        source, size = _Decompressor(self), 0
        while block := source.read(limits.MIB, size):
            size += len(block)
        return ByteReader(source.read, size)

    def as_version(self, version: FileVersion) -> File:
        """The file for a reader: of the version's format, without its padding, and with its header."""
        text = self.decompressed if version.headless or version.padding else self
        header = version.header if version.headless else b""

        def read(length: int, offset: int) -> bytes:
            lent = header[offset : offset + length]
            return lent + text.read(length - len(lent), max(offset - len(header), 0) + version.padding)

        def open_file() -> pa.NativeFile:
            if self._object:
                self._object.rewind()
            return as_file(read, len(header) + text.size - version.padding)

        given = {each.name: getattr(self.file, each.name) for each in fields(File)}
        return _OpenFile(**given, form=format_of(version.suffix), opener=open_file)

    def close(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)


@dataclass(frozen=True, kw_only=True)
class _OpenFile(File):
    form: Format | None
    opener: Callable[[], pa.NativeFile] = field(compare=False)

    @property
    def format(self) -> Format | None:
        return self.form

    def open(self) -> pa.NativeFile:
        return self.opener()


class _Decompressor:
    """Reads ranges of a compressed file's text, starting over to go back."""

    def __init__(self, snapshot: FileSnapshot) -> None:
        self._snapshot = snapshot
        self._restart()

    def _restart(self) -> None:
        raw = as_file(self._snapshot.read, self._snapshot.size)
        self._stream = pa.CompressedInputStream(raw, self._snapshot.codec)
        self._offset = 0

    def read(self, length: int, offset: int) -> bytes:
        if offset < self._offset:
            self._restart()
        while self._offset < offset and self._next(min(offset - self._offset, limits.MIB)):
            pass
        return self._next(length)

    def _next(self, length: int) -> bytes:
        try:
            data: bytes = self._stream.read(length)
        except OSError as error:
            if error.errno or "AWS Error" in str(error):
                raise
            raise damaged(self._snapshot.file.name, "compressed", error) from None
        self._offset += len(data)
        return data
