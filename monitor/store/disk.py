"""Writes that survive a power cut, and reads that notice damage."""

import errno
import os
import zlib
from pathlib import Path

import pyarrow as pa

from driftkeel.monitor.store.errors import DamageError

Bytes = bytes | memoryview
CHECKSUM_BYTES = 4


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(path: Path, data: Bytes) -> None:
    """After a crash, `path` holds all of the old bytes or all of the new."""
    draft = path.with_suffix(".draft")
    try:
        draft.write_bytes(data)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def read_file(path: Path, checksum: int | None = None) -> bytes:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise DamageError("it is missing") from None
    except OSError as error:
        if error.errno == errno.EIO:
            raise DamageError("the disk cannot read it") from None
        raise
    if checksum is not None:
        _check(data, checksum)
    return data


def add_checksum(data: Bytes) -> bytes:
    return b"".join([data, zlib.crc32(data).to_bytes(CHECKSUM_BYTES)])


def strip_checksum(data: bytes) -> memoryview:
    if len(data) <= CHECKSUM_BYTES:
        raise DamageError("it is empty")
    content = memoryview(data)[:-CHECKSUM_BYTES]
    _check(content, int.from_bytes(data[-CHECKSUM_BYTES:]))
    return content


def encode_table(table: pa.Table) -> bytes:
    """An Arrow IPC stream and its checksum."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return add_checksum(sink.getvalue())


def decode_table(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(strip_checksum(data)).read_all()


def _check(data: Bytes, checksum: int) -> None:
    if zlib.crc32(data) != checksum:
        raise DamageError("its checksum is wrong")
