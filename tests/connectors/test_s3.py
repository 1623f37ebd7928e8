import gzip
import io
import json
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftkeel.connectors.files import read_table
from driftkeel.connectors.options import ReadOptions
from driftkeel.core.errors import InputError
from tests.connectors.folders import drain, encode, hurry, orders

pytestmark = pytest.mark.slow

FIREHOSE = "inbox/2024/01/31/{:02}/orders.v2-1-2024-01-31-09-00-00-0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f"


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    hurry(monkeypatch)


def put(s3, name, rows):
    s3.put(f"inbox/{name}", encode(rows, name))


def scoped(s3):
    """The policy that AWS's guide gives for one folder."""
    bucket, prefix = f"arn:aws:s3:::{s3.bucket}", {"StringLike": {"s3:prefix": ["inbox/*"]}}
    return [
        {"Effect": "Allow", "Action": ["s3:ListBucket"], "Resource": [bucket], "Condition": prefix},
        {"Effect": "Allow", "Action": ["s3:GetObject"], "Resource": [f"{bucket}/inbox/*"]},
    ]


def test_keys_scoped_to_the_prefix_are_enough(s3, reader):
    s3.restrict(*scoped(s3))
    assert drain(reader.open(s3.settings)).count == 0
    put(s3, "a.parquet", orders(0, 3))
    put(s3, "b.csv", orders(3, 5))
    assert drain(reader).column() == list(range(5))
    for below, rows in ("", 5), ("/", 5), ("/*.csv", 2), ("/a.parquet", 3):
        assert read_table([s3.settings["path"] + below], ReadOptions()).table.num_rows == rows
    with pytest.raises(PermissionError, match="ACCESS_DENIED"):
        drain(reader.open(s3.settings | {"path": f"s3://{s3.bucket}/other"}))


@pytest.mark.parametrize("path", ["s3://absent", "s3://absent/inbox", "s3://absent/inbox/*.csv"])
def test_a_missing_bucket_is_an_error(s3, reader, path):
    with pytest.raises(InputError, match="no bucket absent"):
        drain(reader.open(s3.settings | {"path": path}))


def test_objects_without_a_suffix_are_read_and_other_suffixes_are_logged(s3, reader, caplog):
    s3.put(FIREHOSE.format(1), encode(orders(0, 3), "jsonl"))
    s3.put(FIREHOSE.format(2), "".join(map(json.dumps, orders(3, 6))))
    s3.put(FIREHOSE.format(3) + ".gz", gzip.compress("".join(map(json.dumps, orders(6, 9))).encode()))
    s3.put("inbox/export", encode(orders(9, 12), "parquet"))
    s3.put("inbox/more", encode(orders(12, 15), "csv").rstrip())
    for other in "_SUCCESS", "README", "a.avro", "b.avro":
        s3.put(f"inbox/{other}", "n\n100\n")
    with caplog.at_level(logging.WARNING):
        assert (drain(reader.open(s3.settings)).column(), reader.rejects) == (list(range(15)), [])
    assert [record.fields["example"][1:] for record in caplog.records] == [".avro"]


def test_a_denied_object_is_reported_once_and_read_when_it_is_allowed(s3, reader, monkeypatch):
    monkeypatch.setattr("driftkeel.connectors.folder.source.RETRY_SECONDS", (0, 0))
    for number in range(3):
        put(s3, f"{number}.csv", orders(3 * number, 3 * number + 3))
    denied = {
        "Effect": "Deny",
        "Action": ["s3:GetObject"],
        "Resource": [f"arn:aws:s3:::{s3.bucket}/inbox/1.csv"],
    }
    s3.restrict(*scoped(s3), denied)
    for _ in range(2):
        assert drain(reader.open(s3.settings), lag=1).column() == [0, 1, 2, 6, 7, 8]
    s3.restrict(*scoped(s3))
    assert drain(reader.open(s3.settings)).column()[6:] == [3, 4, 5]
    assert [(reject.origin[-5:], "denied" in reject.reason) for reject in reader.rejects] == [("1.csv", True)]


def test_an_object_that_is_renamed_or_saved_again_repeats_no_row(s3, reader):
    put(s3, "a.csv", orders(0, 30))
    put(s3, "b.parquet", orders(30, 60))
    drain(reader.open(s3.settings))
    s3.filesystem.move(f"{s3.bucket}/inbox/a.csv", f"{s3.bucket}/inbox/done/1.csv")
    put(s3, "b.parquet", orders(30, 70))
    assert drain(reader).column() == list(range(70))


@pytest.mark.parametrize("rows", [3000, 100], ids=["same size", "shorter"])
def test_an_object_overwritten_during_a_read_gives_no_mix(s3, reader, monkeypatch, rows):
    monkeypatch.setattr("driftkeel.connectors.s3.BLOCK_BYTES", 4000)

    def overwrite(kind):
        if kind == "GET" and len(s3.sizes("GET")) == 2:
            put(s3, "a.csv", [{"n": n} for n in range(5000, 5000 + rows)])

    s3.after = overwrite
    put(s3, "a.csv", [{"n": n} for n in range(1000, 4000)])
    with pytest.raises(OSError, match="changed while it was being read"):
        read_table([s3.settings["path"]], ReadOptions())
    s3.requests.clear()
    put(s3, "a.csv", [{"n": n} for n in range(1000, 4000)])
    assert (drain(reader.open(s3.settings)).column(), reader.rejects) == (list(range(5000, 5000 + rows)), [])


def put_wide(s3, rows):
    values, buffer = np.random.default_rng(0).random((100, rows)), io.BytesIO()
    pq.write_table(table := pa.table({f"x{n}": column for n, column in enumerate(values)}), buffer)
    s3.put("inbox/wide.parquet", buffer.getvalue())
    return table, buffer.tell()


def test_a_wide_parquet_file_takes_one_get(s3, reader):
    table, size = put_wide(s3, 2000)
    assert read_table([s3.settings["path"]], ReadOptions()).table.equals(table)
    assert drain(reader.open(s3.settings)).read(2000).equals(table)
    assert s3.sizes("GET") == [size, size]


def test_a_wide_file_larger_than_the_cache_is_not_fetched_over_and_over(s3, monkeypatch):
    for name, value in ("BLOCK_BYTES", 2**19), ("SMALLEST_BLOCK_BYTES", 2**12), ("CACHE_BYTES", 2**20):
        monkeypatch.setattr(f"driftkeel.connectors.s3.{name}", value)
    table, size = put_wide(s3, 2000)
    assert read_table([s3.settings["path"]], ReadOptions()).table.equals(table)
    assert sum(s3.sizes("GET")) < 3 * size


def test_a_poll_lists_only_the_folders_in_use_until_a_full_listing_is_due(s3, reader, monkeypatch):
    monkeypatch.setattr("driftkeel.connectors.s3.PAGE", 20)
    monkeypatch.setattr("driftkeel.connectors.s3.FULL_SECONDS_PER_PAGE", 1000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: s3.put(f"inbox/0/{n}.csv", ""), range(60)))
    for day in range(1, 5):
        put(s3, f"1/{day}/a.csv", orders(10 * day - 10, 10 * day))
    drain(reader.open(s3.settings))
    s3.requests.clear()
    for number, name in enumerate(["1/4/b.csv", "1/5/a.csv", "2/1/a.csv", "0/late.csv"], 4):
        put(s3, name, orders(10 * number, 10 * number + 10))
        drain(reader)
    assert reader.column() == list(range(70))
    assert max(s3.sizes("LIST")) <= 2
    reader.source._scanner.location._listing._all_due = 0
    assert drain(reader).column() == list(range(80))
