"""Streams a Parquet file."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from driftkeel.connectors import limits

BATCH_CELLS = 2_000_000
BATCH_BYTES = 32 * limits.MIB
BATCH_ROWS = 131_072


def read_parquet(stream: pa.NativeFile, row_group: int | None) -> Iterator[pa.Table]:
    metadata = pq.read_metadata(stream)
    limits.check_columns(metadata.num_columns)
    if not metadata.num_rows or not metadata.num_columns:
        return
    group = metadata.row_group(row_group or 0)
    row_bytes = max(group.total_byte_size // max(group.num_rows, 1), 1)
    rows = max(min(BATCH_CELLS // metadata.num_columns, BATCH_BYTES // row_bytes, BATCH_ROWS), 1)
    file = pq.ParquetFile(
        stream,
        metadata=metadata,
        read_dictionary=_repetitive_text(group),
        buffer_size=limits.MIB // 4,
        pre_buffer=False,
    )
    groups = None if row_group is None else [row_group]
    for batch in file.iter_batches(rows, groups):
        yield pa.Table.from_batches([batch])


def _repetitive_text(group: pq.RowGroupMetaData) -> list[str]:
    """Columns of few distinct texts. Read as dictionaries, each text is cleaned once."""
    chunks = map(group.column, range(group.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.physical_type == "BYTE_ARRAY"
        and chunk.has_dictionary_page
        and chunk.total_uncompressed_size < 4 * chunk.num_values + limits.MIB
    ]


def check_size(stream: pa.NativeFile, name: str) -> None:
    """Refuses a file that is too large to hold whole, before decoding any of it."""
    metadata = pq.read_metadata(stream)
    limits.check_columns(metadata.num_columns)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    values = sum(group.column(n).num_values for group in groups for n in range(metadata.num_columns))
    limits.check_shape(max(metadata.num_rows, values // max(metadata.num_columns, 1)), metadata.num_columns)
    size = sum(group.total_byte_size for group in groups)
    limits.check_bytes(size, limits.DECODED_BYTES, f"{name}, decompressed,")
