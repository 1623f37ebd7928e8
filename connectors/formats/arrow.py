"""Reads Arrow's IPC stream and file (Feather) formats."""

import struct
from collections.abc import Iterator

import pyarrow as pa

from driftkeel.connectors import limits
from driftkeel.core.errors import InputError

FILE_MAGIC = b"ARROW1"
BATCH_ROWS = 131_072


def read_arrow(stream: pa.NativeFile) -> Iterator[pa.Table]:
    if _is_file(stream):
        file = pa.ipc.open_file(stream)
        batches = map(file.get_batch, range(file.num_record_batches))
    else:
        batches = pa.ipc.open_stream(stream)
    for batch in batches:
        batch.validate(full=True)  # damaged offsets would otherwise be followed out of the buffers
        for start in range(0, batch.num_rows, BATCH_ROWS):
            yield pa.Table.from_batches([batch.slice(start, BATCH_ROWS)])


def _is_file(stream: pa.NativeFile) -> bool:
    stream.seek(0)
    magic = stream.read(len(FILE_MAGIC))
    stream.seek(0)
    return bool(magic == FILE_MAGIC)


def check_size(stream: pa.NativeFile, name: str) -> None:
    """Refuses data that is too large to hold whole, from the sizes that its compressed buffers declare."""
    stream.seek(8 if _is_file(stream) else 0)
    try:
        size = sum(
            map(_decompressed_size, pa.ipc.MessageReader.open_stream(pa.BufferReader(stream.read_buffer())))
        )
    except struct.error:
        raise InputError(f"{name} is damaged Arrow data.") from None
    limits.check_bytes(size, limits.DECODED_BYTES, f"{name}, decompressed,")


def _decompressed_size(message: pa.ipc.Message) -> int:
    # pyarrow does not expose a message's header, so this follows the field numbers of Arrow's Message.fbs.
    if message.type not in ("record batch", "dictionary"):
        return 0
    header = message.metadata.to_pybytes()
    batch = _field(header, _follow(header, 0), 2)
    if message.type == "dictionary":
        batch = _field(header, batch, 1)
    if not _field(header, batch, 3):
        return 0
    buffers = _field(header, batch, 2)
    (count,) = struct.unpack_from("<I", header, buffers)
    places = struct.iter_unpack("<qq", header[buffers + 4 : buffers + 4 + 16 * count])
    return sum(max(struct.unpack_from("<q", message.body, start)[0], 0) for start, length in places if length)


def _follow(flatbuffer: bytes, pointer: int) -> int:
    return pointer + int(struct.unpack_from("<I", flatbuffer, pointer)[0])


def _field(flatbuffer: bytes, table: int, number: int) -> int:
    """Where a table's field points to, or 0 if it is absent."""
    fields = table - struct.unpack_from("<i", flatbuffer, table)[0]
    if 4 + 2 * number >= struct.unpack_from("<H", flatbuffer, fields)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", flatbuffer, fields + 4 + 2 * number)
    return _follow(flatbuffer, table + offset) if offset else 0
