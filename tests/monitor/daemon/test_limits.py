"""Each limit, on a daemon whose memory and processor time are capped."""

import gzip
import io
import json
import resource
import socket
from contextlib import ExitStack

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet
import pytest

from driftkeel.connectors import limits
from tests.monitor.daemon.harness import ARROW, Daemon, arrow_body, wait_until
from tests.monitor.daemon.rows import make_rows

JSON, NDJSON, PARQUET = "application/json", "application/x-ndjson", "application/vnd.apache.parquet"
MIB = 2**20
SPARE_MEMORY = 1024 * MIB
SPARE_SECONDS = 10  # of processor time, which a busy machine does not stretch
CONFIG = """
[limits]
queue_mib = 128
queue_requests = 4
[schedule]
profile = 0
[streams.s]
[streams.other]
[streams.wide]
window = 20000
columns = { code = "categorical" }
"""


@pytest.fixture(scope="module")
def uncapped(tmp_path_factory):
    # The default allocator reserves address space by the gigabyte, which a cap would count.
    env = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "1"}
    with Daemon(tmp_path_factory.mktemp("limits"), CONFIG, env=env) as daemon:
        daemon.push("other", make_rows(30_000))
        daemon.settled("other")
        yield daemon


@pytest.fixture
def daemon(uncapped):
    process = psutil.Process(uncapped.process.pid)
    memory, seconds = (
        process.memory_info().vms + SPARE_MEMORY,
        int(sum(process.cpu_times()[:2])) + SPARE_SECONDS,
    )
    process.rlimit(resource.RLIMIT_AS, (memory, resource.RLIM_INFINITY))
    process.rlimit(resource.RLIMIT_CPU, (seconds, resource.RLIM_INFINITY))
    yield uncapped
    assert uncapped.document("s")["rows"] == 0
    assert uncapped.push("other", make_rows(1))["rows"] == 1
    assert [line["event"] for line in uncapped.log] == ["started"]


def zeros_as_parquet():
    sink, table = io.BytesIO(), pa.table({"x": np.zeros(2**22, np.int8)})
    with pyarrow.parquet.ParquetWriter(sink, table.schema) as writer:
        for _ in range(limits.CELLS // len(table) + 1):
            writer.write_table(table)
    return sink.getvalue()


def one_long_cell_repeated():
    """A megabyte on the wire, and a hundred gigabytes once each row has its own copy."""
    column = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int8), ["x" * (limits.CELL_BYTES - 1)])
    return arrow_body(pa.table({"x": column}))


PAST_A_LIMIT = {
    "body": (NDJSON, None, lambda: b" " * (limits.BODY_BYTES + 1)),
    "body of no stated length": (
        NDJSON,
        None,
        lambda: (b" " * MIB for _ in range(limits.BODY_BYTES // MIB + 1)),
    ),
    "decompressed size": (NDJSON, "gzip", lambda: gzip.compress(b" " * MIB) * 4096),
    "cells": (PARQUET, None, zeros_as_parquet),
    "repeated cell": (ARROW, None, one_long_cell_repeated),
    "nesting": (JSON, None, lambda: "[" + '{"x":' * 100_000 + "1" + "}" * 100_000 + "]"),
    "columns": (JSON, None, lambda: json.dumps([{f"c{n}": 1 for n in range(limits.COLUMNS + 1)}])),
    "columns, one to a row": (JSON, None, lambda: json.dumps([{f"c{n}": 1} for n in range(200_000)])),
    "cell length": ("text/csv", None, lambda: "x,y\n1," + "a" * (limits.CELL_BYTES + 1)),
    "name length": (JSON, None, lambda: json.dumps([{"n" * (limits.NAME_LENGTH + 1): 1}])),
    "unusable rows": (NDJSON, None, lambda: b"?\n" * (limits.BODY_BYTES // 2)),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_past_a_limit_the_refusal_names_it(daemon, case):
    content_type, encoding, body = PAST_A_LIMIT[case]
    headers = {"Content-Type": content_type} | ({"Content-Encoding": encoding} if encoding else {})
    answer = daemon.http.post("/v1/streams/s/rows", content=body(), headers=headers)
    assert answer.status_code == 413, answer.text
    assert "limit" in answer.json()["error"]


def test_a_long_key_is_refused(daemon):
    assert "limit of 256" in daemon.post("s", "[]", JSON, "k" * 257).json()["error"]


def test_endless_headers_are_cut_off(daemon):
    def send_two_gigabytes(client):
        client.sendall(b"GET / HTTP/1.1\r\nX-Filler: ")
        for _ in range(2048):
            client.sendall(b"x" * MIB)

    with socket.create_connection(daemon.address) as client, pytest.raises(ConnectionError):
        send_two_gigabytes(client)


def test_ever_new_categories_are_taken_within_the_caps(daemon):
    daemon.push("wide", pa.table({"code": np.arange(600_000).astype(str), "x": np.sin(np.arange(600_000))}))
    assert daemon.settled("wide")["windows"] == 30


def unfinished_upload(daemon, sent):
    client = socket.create_connection(daemon.address, timeout=60)
    head = f"POST /v1/streams/s/rows HTTP/1.1\r\nHost: localhost\r\nContent-Length: {sent + 1}\r\n\r\n"
    client.sendall(head.encode() + b" " * sent)
    return client


@pytest.mark.parametrize(
    ("clients", "size"), [(4, 10), (1, limits.BODY_BYTES - 1)], ids=["requests", "bytes"]
)
def test_a_full_queue_says_when_to_retry_and_spares_other_streams(daemon, clients, size):
    with ExitStack() as uploads:
        for _ in range(clients):
            uploads.enter_context(unfinished_upload(daemon, size))
        wait_until(lambda: daemon.metric("driftkeel_ingest_queued_bytes") == clients * size)
        answer = daemon.post("s", "[]", JSON)
        assert (answer.status_code, answer.headers["Retry-After"]) == (429, "1")
        assert daemon.push("other", make_rows(1))["rows"] == 1
    wait_until(lambda: daemon.metric("driftkeel_ingest_queued_bytes") == 0)
    assert daemon.post("s", "[]", JSON).status_code == 200


@pytest.mark.slow
def test_idle_connections_leave_files_for_storage(tmp_path):
    limit = "sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"
    with Daemon(tmp_path, "[streams.s]\nwindow = 100", wrapper=limit) as daemon, ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(daemon.address))
        assert daemon.push("s", pa.table({"x": range(500)}))["rows"] == 500
        assert daemon.settled("s")["windows"] == 5
        assert [line for line in daemon.log if line["level"] == "error"] == []
