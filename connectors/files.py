"""Reads files, folders and globs as batches."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from driftkeel.connectors import limits
from driftkeel.connectors.formats.columns import may_be_log
from driftkeel.connectors.formats.reading import TEXT_FORMATS, Format, ReadScope, damaged, read
from driftkeel.connectors.locations import SUFFIXES, File, FileLocation, natural_order
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Position, Reject
from driftkeel.connectors.table_formats import DeltaFile, current_files
from driftkeel.connectors.tables import join
from driftkeel.connectors.values.cells import tidy
from driftkeel.connectors.values.numerals import plain_numbers
from driftkeel.core.errors import InputError
from driftkeel.core.names import find

CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
CODECS |= {b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)}
SIGNATURES: dict[bytes, Format] = {
    b"PAR1\x15": "Parquet",
    b"ARROW1\0\0": "Arrow",
    b"\xff\xff\xff\xff": "Arrow",
    b"PK\x03\x04": "Excel",
    b"\xd0\xcf\x11\xe0": "Excel",
}


def locate(paths: Sequence[str]) -> list[File]:
    """The files that `paths` name, each once: in the order given, and by name within a folder or glob."""
    files: dict[str, File] = {}
    for path in map(str, paths):
        found = FileLocation(path).files()
        if not found:
            raise InputError(f"There are no data files in {path}. These are read: {' '.join(SUFFIXES)}")
        listed = [found[below] for below in sorted(found, key=natural_order)]
        for file in listed if "" in found else current_files(listed):  # a file that is named is read as it is
            files.setdefault(file.path, file)
    return list(files.values())


def read_batches(paths: Sequence[str], options: ReadOptions) -> Iterator[Batch]:
    """All rows of all files, in bounded memory. Batches may differ in their columns and types."""
    empty = True
    for file in locate(paths):
        for batch in read_file(file, options):
            if batch.table.num_rows or batch.rejects:
                empty = False
                yield replace(batch, position=None)
    if empty:
        raise InputError(f"There are no rows in {', '.join(map(str, paths))}.")


def read_table(paths: Sequence[str], options: ReadOptions) -> Batch:
    """All rows of all files as one batch."""
    batch = join(read_batches(paths, options))
    if not batch.table.num_rows:
        raise no_usable_row(batch.rejects)
    return batch


def no_usable_row(rejects: list[Reject]) -> InputError:
    example = f" One is {rejects[0].origin}: {rejects[0].reason}." if rejects else ""
    return InputError(f"No row can be used.{example}")


def read_file(
    file: File,
    options: ReadOptions,
    resume: Position | None = None,
    *,
    growing: bool = False,
) -> Iterator[Batch]:
    """One file's batches. Given one's position as `resume`, it yields those after it.

    With `growing`, a last line that has no line end is left unread.
    """
    with file.open() as raw:
        if not raw.size():
            return
        stream, form = _identify(raw, file)
        name = file.name if file.row_group is None else f"{file.name}, row group {file.row_group}"
        part = ReadScope(
            resume or {}, growing, file.row_group, file.current if isinstance(file, DeltaFile) else None
        )
        for batch in read(stream, form, name, options, part):
            yield replace(batch, table=_with_partition(batch.table, file.partition, options), origin=name)


def split(file: File) -> list[File]:
    """Parts that can be read apart, and whose rows in order are the file's."""
    metadata = _parquet_metadata(file)
    return [replace(file, row_group=n) for n in range(metadata.num_row_groups)] if metadata else [file]


def _parquet_metadata(file: File) -> Any:
    """None for another format, for a file with deleted rows, and for a damaged one: reading it says why."""
    if file.format == "Parquet" and not (isinstance(file, DeltaFile) and file.deleted):
        from pyarrow.parquet import read_metadata

        with file.open() as stream, suppress(pa.ArrowException, OSError):
            return read_metadata(stream)
    return None


def codec_of(start: bytes) -> str | None:
    """The compression that a file's first bytes show."""
    return next((codec for magic, codec in CODECS.items() if start.startswith(magic)), None)


def _identify(raw: pa.NativeFile, file: File) -> tuple[pa.NativeFile, Format]:
    """The decompressed stream and its format. What the first bytes say wins over the name."""
    start = raw.read_at(16, 0)
    codec = codec_of(start)
    if codec and file.format is None:  # such as Firehose's bare .gz
        start = _decompressed_start(raw, codec)
    form = next((form for magic, form in SIGNATURES.items() if start.startswith(magic)), file.format)
    if form == "Excel" and codec is None and not start.startswith(tuple(SIGNATURES)):  # text exported as .xls
        form = "CSV"
    if form is None:
        form = "JSON" if start.lstrip().startswith((b"{", b"[")) else "CSV"
    raw.seek(0)
    if codec is None:
        return raw, form
    stream = pa.CompressedInputStream(raw, codec)
    return (stream if form in TEXT_FORMATS else _in_memory(stream, file.name)), form


def _decompressed_start(raw: pa.NativeFile, codec: str) -> bytes:
    """Empty if the file is damaged: reading it will say so."""
    packed = pa.BufferReader(raw.read_at(min(raw.size(), limits.MIB), 0))
    with suppress(OSError):
        return bytes(pa.CompressedInputStream(packed, codec).read(16))
    return b""


def _in_memory(stream: pa.NativeFile, name: str) -> pa.NativeFile:
    try:
        data = stream.read_buffer(limits.DECODED_BYTES + 1)
    except OSError as error:
        raise damaged(name, "compressed", error) from None
    limits.check_bytes(data.size, limits.DECODED_BYTES, f"{name}, decompressed,")
    return pa.BufferReader(data)


def _with_partition(table: pa.Table, partition: dict[str, str | None], options: ReadOptions) -> pa.Table:
    for key, value in partition.items():
        if table.num_rows and find(key, table.column_names) is None:
            text = pa.chunked_array([[value]], pa.string())
            cell = tidy(pa.table({key: plain_numbers(text) or text}), options)
            table = table.append_column(cell.column_names[0], pa.repeat(cell[0][0], table.num_rows))
    return table


def count_rows(paths: Sequence[str]) -> int | None:
    """How many rows there are, if that is known without reading them."""
    rows = 0
    for metadata in map(_parquet_metadata, locate(paths)):
        if metadata is None or may_be_log(metadata.schema.to_arrow_schema().names):
            return None
        rows += metadata.num_rows
    return rows
