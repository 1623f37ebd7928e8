"""Decodes the bodies of HTTP requests."""

from collections.abc import Iterable, Iterator, Sequence
from email.message import Message
from functools import lru_cache

import pyarrow as pa
from pydantic import ValidationError

from driftkeel.connectors import limits
from driftkeel.connectors.formats import arrow, json, parquet
from driftkeel.connectors.formats.json_value import parse
from driftkeel.connectors.formats.reading import TEXT_FORMATS, Format, ReadScope, damaged, read
from driftkeel.connectors.formats.records import read_rows, rows_of_record
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch
from driftkeel.connectors.tables import join
from driftkeel.core.errors import InputError, LimitError

NAME = "The request"
MEDIA_TYPES: dict[str, Format] = {
    "application/json": "JSON",
    "application/x-ndjson": "JSON Lines",
    "text/csv": "CSV",
    "application/vnd.apache.arrow.stream": "Arrow",
    "application/vnd.apache.parquet": "Parquet",
}
ALIASES: dict[str, Format] = {
    **dict.fromkeys(["application/ndjson", "application/jsonl", "application/jsonlines"], "JSON Lines"),
    **dict.fromkeys(["application/x-jsonlines", "application/x-jsonl"], "JSON Lines"),
    **dict.fromkeys(["application/cloudevents+json", "application/cloudevents-batch+json"], "JSON"),
    **dict.fromkeys(["application/csv", "text/tab-separated-values"], "CSV"),
    **dict.fromkeys(["application/vnd.apache.arrow.file", "application/x-arrow"], "Arrow"),
    **dict.fromkeys(["application/x-parquet", "application/parquet"], "Parquet"),
}


class UnsupportedMediaError(InputError):
    """A Content-Type or Content-Encoding that is not read."""


@lru_cache(maxsize=64)
def _parse_type(content_type: str) -> tuple[Format | None, str | None]:
    header = Message()
    header["Content-Type"] = content_type
    return (MEDIA_TYPES | ALIASES).get(header.get_content_type()), header.get_content_charset()


def is_json(content_type: str) -> bool:
    """Whether `decode_many` takes bodies of this type."""
    form, charset = _parse_type(content_type)
    return form in ("JSON", "JSON Lines") and charset in (None, "utf-8")


def decode(
    body: bytes, content_type: str, options: ReadOptions, content_encoding: str | None = None
) -> Batch:
    """The rows of one request. A body that cannot be read at all, or is past a limit, is refused whole."""
    form, charset = _parse_type(content_type)
    if form is None:
        raise UnsupportedMediaError(
            f"Content-Type {content_type[:100]!r} is not read. Choose from: {', '.join(MEDIA_TYPES)}"
        )
    limits.check_bytes(len(body), limits.BODY_BYTES, NAME)
    body = _decompress(body, (content_encoding or "identity").strip().lower())
    if form not in TEXT_FORMATS:
        _check_size(body, form)
    elif charset not in (None, "utf-8"):
        options = _with_charset(options, charset)
    return join(_within_limits(read(pa.BufferReader(body), form, "the request", options, ReadScope())))


def decode_many(bodies: Sequence[bytes], content_type: str, options: ReadOptions) -> tuple[Batch, list[int]]:
    """The rows of many small JSON bodies as one batch, and how many each gave, at the cost of one `decode`.

    Raises InputError unless all are clean. `decode` then tells which is not.
    """
    if _parse_type(content_type)[0] == "JSON":
        groups = [json.rows_of(parse(body)) for body in bodies]
    else:
        groups = [list(map(parse, body.splitlines())) for body in bodies]
    groups = [[row for record in group for row in rows_of_record(record, options)] for group in groups]
    batch = read_rows([row for group in groups for row in group], options, str)
    if batch.rejects:
        raise InputError(batch.rejects[0].reason)
    return batch, list(map(len, groups))


def _with_charset(options: ReadOptions, charset: str | None) -> ReadOptions:
    try:
        return options.model_copy(update={"encoding": ReadOptions(encoding=charset).encoding})
    except ValidationError:
        raise UnsupportedMediaError(f"The charset {charset!r} is not known. Send UTF-8.") from None


def _decompress(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    if encoding not in ("gzip", "x-gzip", "deflate", "zstd"):
        raise UnsupportedMediaError(
            f"Content-Encoding {encoding[:100]!r} is not read. Choose from: gzip, deflate, zstd"
        )
    data = bytearray()
    try:
        # Arrow's gzip codec also reads zlib's framing, which HTTP calls deflate.
        stream = pa.CompressedInputStream(pa.BufferReader(body), "zstd" if encoding == "zstd" else "gzip")
        while chunk := stream.read(4 * limits.MIB):
            limits.check_bytes(len(data) + len(chunk), limits.DECODED_BYTES, f"{NAME}, decompressed,")
            data += chunk
    except OSError as error:
        raise damaged(NAME, encoding, error) from None
    return bytes(data)


def _check_size(body: bytes, form: Format) -> None:
    try:
        (arrow if form == "Arrow" else parquet).check_size(pa.BufferReader(body), NAME)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise damaged(NAME, form, error) from None


def _within_limits(batches: Iterable[Batch]) -> Iterator[Batch]:
    rows = size = rejected = 0
    names: set[str] = set()
    for batch in batches:
        for reject in batch.rejects:
            if reject.reason in limits.ROW_LIMITS:
                raise LimitError(f"In {reject.origin}, {reject.reason}.")
        rows, size = rows + batch.table.num_rows, size + batch.table.nbytes
        rejected += len(batch.rejects)
        names.update(batch.table.column_names)
        limits.check_shape(rows, len(names))
        limits.check_bytes(size, 2 * limits.DECODED_BYTES, f"{NAME}, as a table,")
        if rejected > limits.REJECTS:
            first = batch.rejects[0]
            raise LimitError(
                f"More than the limit of {limits.REJECTS:,} rows cannot be used. "
                f"In {first.origin}: {first.reason}."
            )
        yield batch
