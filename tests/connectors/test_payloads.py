import gzip
import io
import json
import random
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftkeel.connectors import limits
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.payloads import UnsupportedMediaError, decode, decode_many
from driftkeel.connectors.tables import concat
from driftkeel.core.columns.values import as_finite, as_text
from driftkeel.core.errors import InputError, LimitError

OPTIONS = ReadOptions()
TABLE = pa.table({"n": [1, 2], "shop": ["é", None]})
JSON, NDJSON, CSV = "application/json", "application/x-ndjson", "text/csv"
ARROW, PARQUET = "application/vnd.apache.arrow.stream", "application/vnd.apache.parquet"


def arrow(table, compression=None, new=pa.ipc.new_stream):
    buffer = io.BytesIO()
    with new(buffer, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write(table)
    return buffer.getvalue()


def parquet(table):
    buffer = io.BytesIO()
    pq.write_table(table, buffer)
    return buffer.getvalue()


def ndjson(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


BODIES = {
    JSON: json.dumps(TABLE.to_pylist()).encode(),
    NDJSON: ndjson(TABLE.to_pylist()),
    "Text/CSV; charset=ISO-8859-1": "n,shop\n1,é\n2,\n".encode("latin-1"),
    ARROW: arrow(TABLE),
    "application/vnd.apache.arrow.file": arrow(TABLE, "lz4", pa.ipc.new_file),
    PARQUET: parquet(TABLE),
}
ENCODINGS = {
    None: bytes,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "zstd": lambda body: pa.compress(body, "zstd", asbytes=True),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("media_type", BODIES)
def test_every_type_and_encoding(media_type, encoding):
    batch = decode(ENCODINGS[encoding](BODIES[media_type]), media_type, OPTIONS, encoding)
    assert (batch.table.to_pylist(), batch.position) == (TABLE.to_pylist(), None)


@pytest.mark.parametrize(
    ("media_type", "encoding"),
    [("text/plain", None), ("", None), (JSON, "br"), (f"{CSV}; charset=hex", None)],
)
def test_what_is_not_read_says_so(media_type, encoding):
    with pytest.raises(UnsupportedMediaError):
        decode(b"a", media_type, OPTIONS, encoding)


@pytest.mark.parametrize("media_type", [*BODIES, CSV])
def test_damaged_bodies_raise_only_input_errors(media_type):
    chance, refused = random.Random(0), 0
    for _ in range(300):
        body = bytearray(BODIES.get(media_type, b'n,shop\n1.5,"a"\n2,\n'))
        for _ in range(3):
            body[chance.randrange(len(body))] = chance.choice([*b'\0\xff",\n', chance.randrange(256)])
        try:
            batch = decode(bytes(body), media_type, OPTIONS)
            batch.table.validate(full=True)
            refused += len(batch.rejects)
        except InputError:
            refused += 1
    assert refused > 30


ZEROS = pa.table({"x": np.zeros(1_000_000)})
REPEATED = pa.table({"x": pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 100_000])})
PAST_LIMITS = {
    "gzip": (lambda: gzip.compress(b" " * 5_000_000, 1), JSON, "gzip"),
    "arrow": (lambda: arrow(ZEROS, "zstd"), ARROW, None),
    "arrow file": (lambda: arrow(ZEROS, "lz4", pa.ipc.new_file), ARROW, None),
    "dictionary": (lambda: arrow(REPEATED), ARROW, None),
    "parquet dictionary": (lambda: parquet(REPEATED), PARQUET, None),
    "parquet cells": (lambda: parquet(pa.table({"x": pa.nulls(3_000_000, pa.int8())})), PARQUET, None),
    "sparse keys": (lambda: ndjson({f"k{n}": 1} for n in range(10_000)), NDJSON, None),
    "json columns": (lambda: ndjson([dict.fromkeys(range(100_001), 1)]), NDJSON, None),
    "csv columns": (lambda: b"a," * 100_001 + b"\n1", CSV, None),
    "nesting": (lambda: b"[" * 100_000, JSON, None),
    "cell": (lambda: ndjson([{"a": "x" * 1_100_000}]), NDJSON, None),
    "name": (lambda: ndjson([{"a" * 1001: 1}]), NDJSON, None),
    "unusable rows": (lambda: b"a,b\n1,2\n" + b"1\n" * 100_001, CSV, None),
}


@pytest.mark.parametrize("what", PAST_LIMITS)
def test_input_past_a_limit_is_refused_before_it_is_expanded(what, monkeypatch):
    make, media_type, encoding = PAST_LIMITS[what]
    monkeypatch.setattr(limits, "DECODED_BYTES", 2 * limits.MIB)
    monkeypatch.setattr(limits, "CELLS", 2_000_000)
    with pytest.raises(LimitError, match="limit"):
        decode(make(), media_type, OPTIONS, encoding)


def test_many_bodies_decode_as_each_would():
    bodies = [b'{"a": 1}', b'[{"a": 2.5}, {"b": {"c": "x"}}]', b"[]", b'{"rows": [{"a": null}]}']
    batch, counts = decode_many(bodies, JSON, OPTIONS)
    assert counts == [1, 2, 0, 1]
    assert batch.table.to_pylist() == concat(decode(body, JSON, OPTIONS).table for body in bodies).to_pylist()
    with pytest.raises(InputError):
        decode_many([b'{"a": 1}\n', b"7\n"], NDJSON, OPTIONS)


def meanings(table):
    if "x" not in table.column_names:
        return None
    return as_text(table["x"]).to_pylist(), list(map(str, as_finite(table["x"]) + 0))


WORDS = [
    "7",
    "7.0",
    "-0",
    "+7",
    "007",
    "-07",
    "1e5",
    "1e-05",
    "0.10",
    "1e400",
    "12e45678",
    "9007199254740993",
]
WORDS += ["NA", "", " a ", "True", "false", "inf", "nan", "-200", "12,5", "$5", "1.", "2024-01-01", "é"]
VALUES = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.sampled_from(WORDS))


def assert_batching_does_not_matter(cells, encode, media_type):
    options = ReadOptions(missing=[-200])
    whole = decode(encode(cells), media_type, options).table
    singly = [decode(encode([cell]), media_type, options).table for cell in cells]
    assert meanings(concat(singly)) == meanings(whole)
    assert [meanings(row) for row in singly] == [meanings(whole.slice(n, 1)) for n in range(len(cells))]


@pytest.mark.slow
@settings(max_examples=150)
@given(st.lists(VALUES, min_size=2, max_size=4))
def test_a_json_cell_means_the_same_in_any_batch(cells):
    assert_batching_does_not_matter(cells, lambda some: ndjson({"x": cell} for cell in some), NDJSON)


@pytest.mark.slow
@settings(max_examples=150)
@given(st.lists(VALUES, min_size=2, max_size=4))
def test_a_csv_cell_means_the_same_in_any_batch(cells):
    def encode(some):
        return ("k,x\n" + "".join(f'row,"{cell}"\n' for cell in some)).encode()

    assert_batching_does_not_matter(cells, encode, CSV)
