import bz2
import gzip
import io
import pickle
import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftkeel.connectors import files
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.tables import join
from driftkeel.core.columns.values import as_text
from driftkeel.core.errors import InputError

TABLE = pa.table({"n": [1, 2, 3], "shop": ["a", "b", None]})
CSV = b"n,shop\n1,a\n2,b\n3,\n"
OPTIONS = ReadOptions()


def written(write, table=TABLE):
    buffer = io.BytesIO()
    write(table, buffer)
    return buffer.getvalue()


def ipc(new):
    def write(table, buffer):
        with new(buffer, table.schema) as writer:
            writer.write(table)

    return write


FILES = {
    "a.parquet": written(pq.write_table),
    "a.feather": written(ipc(pa.ipc.new_file)),
    "a.arrows": written(ipc(pa.ipc.new_stream)),
    "a.csv.gz": gzip.compress(CSV[:9]) + gzip.compress(CSV[9:]),
    "a.csv.bz2": bz2.compress(CSV, 1),
    "a.csv.zst": pa.compress(CSV, "zstd", asbytes=True),
    "a.parquet.gz": gzip.compress(written(pq.write_table)),
    "really-parquet.csv": written(pq.write_table),
    "really-text.xls": CSV,
    "no-suffix": CSV,
    "[odd] ünï *.csv": CSV,
}


def numbers(*paths):
    return files.read_table(list(map(str, paths)), OPTIONS).table["n"].to_pylist()


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(read, name):
    assert read(FILES[name], name).table.equals(TABLE)


@pytest.mark.parametrize("name", list(FILES)[:7])
def test_a_file_cut_short_is_refused_by_name(read, name):
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read(FILES[name][:-12], name)


def test_folders_and_globs_are_read_in_natural_order_and_each_file_once(tmp_path):
    for n, name in enumerate(["a/2.csv", "a/10.csv", "a/b/1.csv", "c.txt", "a/.hidden.csv", "a/notes.md"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"n\n{n}\n")
    (tmp_path / "a/b/loop").symlink_to(tmp_path)
    assert numbers(tmp_path) == [0, 1, 2, 3]
    assert numbers(tmp_path / "a/*.csv") == [0, 1]
    assert numbers(tmp_path / "**/*.csv") == [0, 1, 2]
    assert numbers(tmp_path / "*/*.md") == [5]
    assert numbers(tmp_path / "c.txt", tmp_path) == [3, 0, 1, 2]
    with pytest.raises(InputError, match="no data files"):
        numbers(tmp_path / "*.parquet")
    with pytest.raises(InputError, match="no file or folder"):
        numbers(tmp_path / "absent.csv")


def test_partitioned_parquet_regains_its_columns(tmp_path):
    table = pa.table({"n": [1, 2, 3], "month": [2, 10, 10], "shop": ["a b/c", "a b/c", None]})
    pq.write_to_dataset(table, tmp_path, ["month", "shop"])
    assert files.read_table([str(tmp_path)], OPTIONS).table.sort_by("n").equals(table)
    assert files.count_rows([str(tmp_path)]) == 3


def test_the_parts_of_a_file_travel_and_add_up_to_it(tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet", row_group_size=2)
    parts = pickle.loads(pickle.dumps(files.split(*files.locate([str(tmp_path)]))))
    assert len(parts) == 2
    assert join(batch for part in parts for batch in files.read_file(part, OPTIONS)).table.equals(TABLE)


def test_arrow_types_become_numbers_times_or_text(read):
    table = pa.table(
        {
            "kind": pa.array([" web", "NA"]).dictionary_encode(),
            "long": pa.array(["x", ""], pa.large_string()),
            "price": [Decimal("1.50"), None],
            "wait": [timedelta(seconds=90), None],
            "bytes": [b"ok", b"\xff"],
            "user": [{"age": 3, "tags": [1]}, None],
            "code": pa.array([-99.9, 1], pa.float32()),
            "__index_level_0__": [5, 9],
        }
    )
    assert read(written(pq.write_table, table), "a.parquet", missing=[-99.9]).table.to_pydict() == {
        **{"kind": ["web", None], "long": ["x", None], "price": [1.5, None], "wait": [90, None]},
        **{"bytes": ["ok", "\\xff"], "user.age": [3, None], "user.tags": [[1], None], "code": [None, 1]},
    }


def test_times_that_python_cannot_hold_survive_in_lists(read):
    table = pa.table({"at": pa.array([[1]], pa.list_(pa.timestamp("ns")))})
    assert (
        read(written(pq.write_table, table), "a.parquet").table["at"][0].as_py()
        == '["1970-01-01 00:00:00.000000001"]'
    )


@pytest.mark.slow
def test_s3(s3):
    s3.put("d/day=1/a.parquet", FILES["a.parquet"], "bucket")
    s3.put("d/day=2/a.csv.gz", FILES["a.csv.gz"], "bucket")
    assert files.read_table(["s3://bucket/d"], OPTIONS).table["day"].to_pylist() == [1, 1, 1, 2, 2, 2]
    assert numbers("s3://bucket/d/*/*.gz") == numbers("s3://bucket/d/day=1/a.parquet") == [1, 2, 3]
    with pytest.raises(InputError, match="no data files"):
        numbers("s3://bucket/absent")


@pytest.mark.slow
def test_parquet_streams_in_bounded_memory_without_heavy_imports(tmp_path):
    rows = 3_000_000
    columns = {"x": np.random.default_rng(0).random(rows), "shop": pa.repeat("web", rows)}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=rows, compression="none")
    script = """
import sys, pyarrow
from driftkeel.connectors import files, options
rows = sum(batch.table.num_rows for batch in files.read_batches(sys.argv[1:], options.ReadOptions()))
peak = pyarrow.default_memory_pool().max_memory()
print(rows, peak < 16e6, sorted({"pandas", "scipy.stats"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == f"{rows} True []\n"


@pytest.mark.parametrize(
    ("raw", "clean", "rows"),
    [
        ("AirQualityUCI.csv", "air_quality_uci", 9357),
        ("bike_sharing_hour.csv", "bike_sharing_hourly", 17379),
        ("occupancy_datatest.txt", "occupancy", 2665),
    ],
)
def test_real_raw_files_equal_their_clean_copies(shared, raw, clean, rows):
    batch = files.read_table([str(shared / "data/raw" / raw)], OPTIONS)
    expected = pq.read_table(shared / f"data/streams/{clean}.parquet").slice(0, rows)
    assert (batch.table.column_names, batch.rejects) == (expected.column_names, [])
    for name in expected.column_names:
        assert as_text(batch.table[name]).equals(as_text(expected[name])), name


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
def test_parquet_text_in_any_encoding(read, monkeypatch, encoding):
    monkeypatch.setattr("driftkeel.connectors.formats.parquet.BATCH_ROWS", 600)
    table = pa.table({"shop": [f"shop {n % 7}" if n % 5 else None for n in range(2000)]})
    pq.write_table(table, sink := io.BytesIO(), use_dictionary=False, column_encoding=encoding)
    assert read(sink.getvalue(), "a.parquet").table.equals(table)


@pytest.mark.parametrize("store_schema", [False, True])
def test_far_dates_as_spark_writes_them(read, store_schema):
    times = [datetime(9999, 12, 31), datetime(1600, 1, 1), datetime(2026, 1, 1, 0, 0, 0, 5)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    pq.write_table(pa.table({"until": times}), sink := io.BytesIO(), **options)
    assert read(sink.getvalue(), "a.parquet").table["until"].to_pylist() == times


def test_parquet_that_turns_to_a_delta_encoding_midway_gives_each_row_once(read, monkeypatch):
    """pyarrow writes no such file, so its refusal of the second batch is played."""
    batches = pq.ParquetFile.iter_batches

    def refusing(file, *args, **options):
        for number, batch in enumerate(batches(file, *args, **options)):
            if number and pa.types.is_dictionary(batch[0].type):
                raise OSError("Not yet implemented: DecodeArrow of DictAccumulator")
            yield batch

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", refusing)
    monkeypatch.setattr("driftkeel.connectors.formats.parquet.BATCH_ROWS", 600)
    table = pa.table({"shop": [f"shop {n}" for n in range(2000)]})
    assert read(written(pq.write_table, table), "a.parquet").table.equals(table)
