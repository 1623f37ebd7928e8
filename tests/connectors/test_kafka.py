import io
import json
import os
import threading
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from driftkeel.core.errors import InputError
from tests.connectors.rigs import numbered

confluent_kafka = pytest.importorskip("confluent_kafka")
fastavro = pytest.importorskip("fastavro")

GUID = uuid.UUID(int=7)
PLACE = {"type": "record", "name": "Place", "fields": [{"name": "city", "type": "string"}]}
ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "n", "type": "long"},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "place", "type": ["null", "Place"]},
    ],
}
NOON = datetime(2024, 1, 1, 12, tzinfo=UTC)


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        order = {
            "schema": json.dumps(ORDER),
            "references": [{"name": "Place", "subject": "place", "version": 1}],
        }
        place = {"schema": json.dumps(PLACE), "subject": "place", "version": 1, "id": 2}
        known = {
            "/schemas/ids/1": order,
            f"/schemas/guids/{GUID}": order,
            "/subjects/place/versions/1": place,
        }
        answer = known.get(self.path.partition("?")[0])
        status = 503 if self.server.down else 200 if answer else 404
        self.send_response(status)
        self.end_headers()
        error = {"error_code": status * 100 + 3, "message": "no"}
        self.wfile.write(json.dumps(answer if status == 200 else error).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(kafka):
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.down = False
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        kafka.settings["schema_registry"] = {"url": f"http://127.0.0.1:{server.server_port}"}
        yield server
        server.shutdown()


def avro(n, framing=b"\0\0\0\0\1"):
    named, body = {}, io.BytesIO()
    fastavro.parse_schema(PLACE, named)
    order = {"n": n, "at": NOON, "price": Decimal("1.50"), "place": {"city": "Oslo"}}
    fastavro.schemaless_writer(body, fastavro.parse_schema(ORDER, named), order)
    return framing + body.getvalue()


def consumer(kafka, group):
    config = {"group.id": group, "enable.metrics.push": False, "log_level": 0, "enable.auto.commit": False}
    return confluent_kafka.Consumer({"bootstrap.servers": kafka.cluster.address, **config})


def test_tombstones_are_skipped_and_bad_messages_quarantined(kafka, reader):
    deep = '{"a":' * 40 + "1" + "}" * 40
    long_name = json.dumps({"k" * 2000: 1})
    kafka.send(
        '{"n": 0}',
        None,
        "{oops",
        b"\0\xff",
        '[{"n": 1}, {"n": 2}]',
        deep,
        long_name,
        '{"n": 3, "a": {"b": 1}}',
    )
    assert reader.open(kafka.settings).read(4).to_pydict() == {
        "n": [0, 1, 2, 3],
        "a.b": [None, None, None, 1],
    }
    rejects = {reject.origin.rpartition(" ")[2]: reject for reject in reader.rejects}
    assert sorted(rejects) == ["2", "3", "5", "6"]
    assert (rejects["2"].text, rejects["3"].text) == ("{oops", "base64:AP8=")
    assert "schema_registry" in rejects["3"].reason


def test_a_backlog_is_merged_by_timestamp_across_partitions(kafka, reader):
    for partition in range(4):
        for n in range(partition, 24_000, 4):
            kafka.producer.produce(kafka.topic, json.dumps({"n": n}), partition=partition, timestamp=1 + n)
            if n % 2000 < 4:
                kafka.send()
    kafka.send()
    settings = kafka.settings | {"config": {"max.partition.fetch.bytes": 1000}}
    reader.open(settings).read(5_000)
    reader.open(settings).read(24_000)
    assert reader.column() == list(range(24_000))


def test_expired_offsets_are_reported_and_reading_goes_on(kafka, reader):
    kafka.write(numbered(0, 3))
    reader.open(kafka.settings).read(3)
    reader.close()
    for n in range(3, 23):
        kafka.send(json.dumps({"n": n, "filler": os.urandom(400_000).hex()}))
    reader.open(kafka.settings).until(lambda: reader.column()[-1] == 22)
    oldest = reader.column()[3]
    assert reader.column() == [0, 1, 2, *range(oldest, 23)]
    assert [reject.reason for reject in reader.rejects] == [
        f"{oldest - 3} messages expired before they were read"
    ]


def test_a_recreated_topic_is_read_from_its_start(kafka, reader):
    kafka.write(numbered(0, 3))
    reader.position = {"topic": kafka.topic, "offsets": {"0": 500}}
    assert reader.open(kafka.settings).read(3)["n"].to_pylist() == [0, 1, 2]
    assert "recreated" in reader.rejects[0].reason


def test_starting_at_the_latest_misses_nothing_across_a_restart(kafka, reader):
    kafka.write(numbered(0, 3))
    reader.open(kafka.settings | {"start": "latest"}).step()
    reader.close()
    kafka.write(numbered(3, 5))
    assert reader.open(kafka.settings | {"start": "latest"}).read(2)["n"].to_pylist() == [3, 4]


def test_a_rebalance_of_the_group_takes_no_partition_away(kafka, reader):
    reader.open(kafka.settings | {"group": kafka.topic})
    other = consumer(kafka, kafka.topic)
    other.subscribe([kafka.topic])
    written = 0
    while not other.assignment() or written < 8:
        assert written < 300
        kafka.send(json.dumps({"n": written}), partition=written % 4)
        written += 1
        reader.read(written)
        other.poll(0.2)
    other.close()
    kafka.send(json.dumps({"n": written}), partition=3)
    assert reader.read(written + 1)["n"].to_pylist() == list(range(written + 1))


def test_stored_offsets_are_committed_for_kafkas_own_tools(kafka, reader):
    kafka.write(numbered(0, 5))
    reader.open(kafka.settings).read(5)
    observer = consumer(kafka, "driftkeel-test")
    partition = confluent_kafka.TopicPartition(kafka.topic, 0)
    reader.until(lambda: observer.committed([partition], 10)[0].offset == 5)
    observer.close()


def test_avro_with_ids_guids_references_and_logical_types(kafka, registry, reader):
    kafka.send(avro(0), avro(9, b"\0\0\0\0\x09"), avro(9)[:-3], '{"n": 9}', avro(1, b"\1" + GUID.bytes))
    kafka.send(avro(2, b""), headers={"__value_schema_id": b"\1" + GUID.bytes})
    rows = reader.open(kafka.settings).read(3).to_pylist()
    assert rows == [{"n": n, "at": NOON, "price": 1.5, "place.city": "Oslo"} for n in range(3)]
    assert len(reader.rejects) == 3


def test_a_registry_outage_costs_no_message(kafka, registry, reader):
    kafka.send(avro(0))
    registry.down = True
    with pytest.raises(ConnectionError, match="503"):
        reader.open(kafka.settings).read(1)
    registry.down = False
    assert (reader.open(kafka.settings).read(1)["n"].to_pylist(), reader.rejects) == ([0], [])


@pytest.mark.parametrize(
    ("protocol", "cause"), [("SASL_PLAINTEXT", "(?i)sasl"), ("SSL", "(?i)ssl|transport")]
)
def test_security_settings_reach_the_client_and_secrets_reach_no_error(
    kafka, reader, monkeypatch, capfd, protocol, cause
):
    monkeypatch.setenv("PASSWORD", "hunter2")
    monkeypatch.setattr("driftkeel.connectors.kafka.source.TIMEOUT", 1)
    config = {"sasl.mechanism": "PLAIN", "sasl.username": "me", "sasl.password": {"env": "PASSWORD"}}
    with pytest.raises(ConnectionError, match=cause) as raised:  # the built-in cluster speaks only plain text
        reader.open(kafka.settings | {"config": config | {"security.protocol": protocol}})
    assert "hunter2" not in str(raised.value) + "".join(capfd.readouterr())


def test_a_wrong_client_setting_is_named(kafka, reader, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2")
    with pytest.raises(InputError, match=r"security\.protocol") as raised:
        reader.open(kafka.settings | {"config": {"security.protocol": {"env": "PASSWORD"}}})
    assert "hunter2" not in str(raised.value)
