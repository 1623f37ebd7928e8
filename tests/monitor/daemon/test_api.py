import gzip
import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
import pytest

from tests.monitor.daemon.harness import Daemon
from tests.monitor.daemon.rows import ENCODERS, make_rows, stored_rows

JSON, NDJSON = "application/json", "application/x-ndjson"
STREAMS = ["formats", "keys", "crowd", "mistakes", "untidy", "settling", "java"]
CONFIG = "".join(f'[streams.{name}]\ntarget = "y"\nwindow = 100\n' for name in STREAMS)
CONFIG += """
[streams.late]
target = "y"
id = "row_id"
window = 100
[streams.timed]
time = "at"
window = "1h"
[schedule]
stability = 3600
profile = 0
"""


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("api"), CONFIG) as daemon:
        yield daemon
        # Some tests push rows without the target, which the log points out.
        assert [line["event"] for line in daemon.log if line.get("part") != "settings"] == ["started"]


def at_once(send, items):
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(send, items))


@pytest.mark.slow
def test_every_format_stores_the_same_rows(daemon):
    table = make_rows(100)
    for content_type, encode in ENCODERS.items():
        receipt = daemon.post("formats", encode(table), content_type).json()
        assert receipt == {"rows": 100, "rejected_rows": 0, "duplicate": False}
    headers = {"Content-Type": "text/csv; charset=utf-8", "Content-Encoding": "gzip"}
    body = gzip.compress(ENCODERS["text/csv"](table))
    daemon.http.post("/v1/streams/formats/rows", content=iter([body[:99], body[99:]]), headers=headers)
    assert daemon.settled("formats")["windows"] == 6
    assert stored_rows(daemon, "formats").to_pylist() == 6 * table.to_pylist()


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_to_upgrade_to_http2_loses_no_rows(daemon, chunked):
    headers = {"Content-Type": JSON, "Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c"}
    body = ENCODERS[JSON](make_rows(50))
    for _ in range(2):
        content = iter([body]) if chunked else body
        assert (
            daemon.http.post("/v1/streams/java/rows", content=content, headers=headers).json()["rows"] == 50
        )


def test_a_client_that_closes_its_connections_still_reads_its_refusal(daemon):
    with closing(http.client.HTTPConnection(*daemon.address)) as client:
        client.request("POST", "/v1/streams/mistakes/rows", bytes(2**26 + 1), {"Connection": "close"})
        assert client.getresponse().status == 413


def test_a_key_is_stored_once_even_when_its_retries_overlap(daemon):
    answers = at_once(lambda n: daemon.post("keys", f'[{{"x": {n // 8}}}]', JSON, f"k{n // 8}"), range(160))
    assert sum(not answer.json()["duplicate"] for answer in answers) == daemon.document("keys")["rows"] == 20


def test_a_refused_request_does_not_use_up_its_key(daemon):
    assert daemon.post("mistakes", b"[{", JSON, "again").status_code == 400
    assert daemon.post("mistakes", b'[{"x": 1}]', JSON, "again").json()["rows"] == 1


@pytest.mark.slow
def test_a_bad_request_in_a_crowd_fails_alone(daemon):
    bodies = [json.dumps([{"n": n}] * (1 + n % 2))[: -1 if n % 4 == 3 else None] for n in range(400)]
    answers = at_once(lambda body: daemon.post("crowd", body, JSON), bodies)
    assert [answer.json().get("rows", answer.status_code) for answer in answers] == [1, 2, 1, 400] * 100
    daemon.settled("crowd")
    expected = [n for n in range(400) if n % 4 != 3 for _ in range(1 + n % 2)]
    assert sorted(stored_rows(daemon, "crowd")["n"].to_pylist()) == expected


def test_a_row_without_a_time_is_reported_to_its_own_sender(daemon):
    bodies = [json.dumps([{"at": "2025-01-01T00:00:00Z" if n % 5 else None, "x": n}]) for n in range(100)]
    answers = at_once(lambda body: daemon.post("timed", body, JSON), bodies)
    assert [answer.status_code for answer in answers] == [422, 200, 200, 200, 200] * 20
    assert daemon.document("timed")["rejected_rows"] == 20


def test_an_unusable_line_is_quarantined_and_the_rest_is_stored(daemon):
    receipt = daemon.post("untidy", b'{"x": 1}\n{"x": oops}\n{"x": 3}\n', NDJSON).json()
    assert (receipt["rows"], receipt["rejected_rows"]) == (2, 1)
    assert "line 2" in receipt["reasons"][0]


@pytest.mark.parametrize(
    ("method", "path", "content_type", "status", "hint"),
    [
        ("POST", "/v1/streams/formts/rows", JSON, 404, "Did you mean 'formats'"),
        ("GET", "/v1/streams/..%2Fformats", JSON, 404, "/v1/streams"),
        ("GET", "/streams/nothing", JSON, 404, "no stream"),
        ("GET", "/v1/streams/mistakes/rows", JSON, 405, "Not Allowed"),
        ("POST", "/v1/streams/mistakes/rows", "application/x-www-form-urlencoded", 415, "text/csv"),
        ("POST", "/v1/streams/mistakes/rows", "application/vnd.apache.parquet", 400, "Parquet"),
        ("POST", "/v1/streams/mistakes/labels", JSON, 400, "id"),
        ("POST", "/v1/streams/mistakes/incidents/7/accept", JSON, 400, "JSON object"),
    ],
)
def test_a_mistake_gets_its_status_and_a_reason(daemon, method, path, content_type, status, hint):
    answer = daemon.http.request(method, path, content=b'[{"x": 1}]', headers={"Content-Type": content_type})
    assert answer.status_code == status
    assert hint in answer.json()["error"]


def test_the_document_does_not_wait_for_the_schedule(daemon):
    daemon.push("settling", make_rows(2050))
    assert (
        daemon.document("settling")["rows"]
        == daemon.metric("driftkeel_rows_total", stream="settling")
        == 2050
    )
    document = daemon.settled("settling")
    assert document["windows"] == 20
    for definition, score in document["stability"].items():
        exported = daemon.metric("driftkeel_stability_ratio", stream="settling", definition=definition)
        assert 0 < score == exported


def test_late_labels_are_joined(daemon):
    table = make_rows(300)
    daemon.push("late", table.drop_columns("y"))
    assert daemon.settled("late")["label_coverage"] == 0
    labels = make_rows(310).select(["row_id", "y"]).take(pa.array(range(309, -1, -1)))
    assert daemon.push("late", labels, route="labels")["unmatched"] == 10
    document = daemon.settled("late")
    assert (document["label_coverage"], document["labels"]["unmatched"]) == (1, 10)


@pytest.mark.parametrize("path", ["/", "/streams/formats"])
def test_pages_are_served_and_cannot_be_framed(daemon, path):
    answer = daemon.http.get(path)
    assert "formats" in answer.text
    assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
