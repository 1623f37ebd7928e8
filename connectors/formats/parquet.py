"""Streams a Parquet file.

The metadata of single column chunks is never touched: on a damaged file, pyarrow aborts the process there.
"""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from driftkeel.connectors import limits

BATCH_CELLS = 1_000_000
WIDE = 1_000  # columns, from which the cost of each in each batch outweighs that of its rows
WIDE_BATCH_CELLS = 8_000_000
BATCH_BYTES = 64 * limits.MIB
BATCH_ROWS = 131_072
PROBE_ROWS = 8_192
STEP_ROWS = 256  # of text whose size is not known until it is decoded


def read_parquet(stream: pa.NativeFile, row_group: int | None) -> Iterator[pa.Table]:
    metadata = pq.read_metadata(stream)
    limits.check_columns(metadata.num_columns)
    if not (metadata.num_row_groups and metadata.num_columns):
        return
    group = metadata.row_group(row_group or 0)
    row_bytes = max(group.total_byte_size // max(group.num_rows, 1), 1)
    cells = BATCH_CELLS if metadata.num_columns < WIDE else WIDE_BATCH_CELLS
    rows = max(min(cells // metadata.num_columns, BATCH_BYTES // row_bytes, BATCH_ROWS), 1)
    for table in _tables(stream, metadata, rows, None if row_group is None else [row_group]):
        for column in table.columns:
            if not pa.types.is_primitive(column.type):
                column.validate(full=True)
        yield table


def _tables(
    stream: pa.NativeFile, metadata: pq.FileMetaData, rows: int, groups: list[int] | None
) -> Iterator[pa.Table]:
    """Arrow cannot read text in the DELTA encodings as a dictionary, and they may begin on any page."""
    done = 0
    try:
        file = _open(stream, metadata, _repetitive_text(stream, metadata, min(rows, PROBE_ROWS)))
        for batch in file.iter_batches(rows, groups, use_threads=False):
            yield pa.Table.from_batches([batch])
            done += batch.num_rows
    except (OSError, pa.ArrowNotImplementedError) as error:
        if "implemented" not in str(error):
            raise
        steps = _open(stream, metadata, []).iter_batches(min(rows, STEP_ROWS), groups, use_threads=False)
        yield from _gathered(steps, done, rows)


def _gathered(batches: Iterable[pa.RecordBatch], skipped: int, rows: int) -> Iterator[pa.Table]:
    """The batches after the first `skipped` rows, joined into tables of about `rows` rows or BATCH_BYTES."""
    held, count, size = [], 0, 0
    for batch in batches:
        if skipped < batch.num_rows:
            held.append(batch.slice(skipped))
            count, size = count + batch.num_rows, size + batch.get_total_buffer_size()
        skipped = max(skipped - batch.num_rows, 0)
        if count >= rows or size >= BATCH_BYTES:
            yield pa.Table.from_batches(held).combine_chunks()
            held, count, size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


def _open(stream: pa.NativeFile, metadata: pq.FileMetaData, dictionaries: list[str]) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream,
        metadata=metadata,
        read_dictionary=dictionaries,
        buffer_size=limits.MIB // 4,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # nanoseconds wrap around outside 1677 to 2262
    )


def _repetitive_text(stream: pa.NativeFile, metadata: pq.FileMetaData, probe_rows: int) -> list[str]:
    """The columns to read as dictionaries: each text is then cleaned once, and sized before it repeats."""
    schema = metadata.schema.to_arrow_schema()
    kinds = pa.string(), pa.large_string(), pa.binary(), pa.large_binary()
    texts = [name for name, kind in zip(schema.names, schema.types, strict=True) if kind in kinds]
    if not texts or stream.size() <= limits.BODY_BYTES:
        return texts
    probe = next(_open(stream, metadata, texts).iter_batches(probe_rows, columns=texts))
    columns = zip(probe.column_names, probe.columns, strict=True)
    return [name for name, column in columns if 2 * len(column.dictionary) < len(column)]


def check_size(stream: pa.NativeFile, name: str) -> None:
    """Refuses a file that is too large to hold whole, before decoding any of it."""
    metadata = pq.read_metadata(stream)
    limits.check_shape(metadata.num_rows, metadata.num_columns)
    size = sum(metadata.row_group(number).total_byte_size for number in range(metadata.num_row_groups))
    limits.check_bytes(size, limits.DECODED_BYTES, f"{name}, decompressed,")
