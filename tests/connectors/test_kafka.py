import io
import json
import os
import threading
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from driftkeel.core.errors import InputError
from tests.connectors.rigs import numbered

pytestmark = pytest.mark.slow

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
            **self.server.schemas,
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
def registry(kafka, monkeypatch):
    monkeypatch.setattr("driftkeel.connectors.kafka.schemas.WAIT_SECONDS", 0.3)
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.down, server.schemas = False, {}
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


def register(registry, schema, **details):
    """Returns a function that encodes a record of that Avro schema."""
    number = 100 + len(registry.schemas)
    registry.schemas[f"/schemas/ids/{number}"] = {"schema": json.dumps(schema), **details}

    def encode(record, writer_schema=schema):
        body = io.BytesIO()
        fastavro.schemaless_writer(body, writer_schema, record)
        return encode.framing + body.getvalue()

    encode.framing = b"\0" + number.to_bytes(4)
    return encode


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def change(op, row):
    source = {"connector": "postgresql", "table": "orders"}
    return {
        "before": None if op in "cr" else row,
        "after": None if op in "dt" else row,
        "source": source,
        "op": op,
    }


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


def test_a_schema_that_the_registry_does_not_have_yet_costs_no_message(kafka, registry, reader, monkeypatch):
    monkeypatch.setattr("driftkeel.connectors.kafka.schemas.WAIT_SECONDS", 60)
    encode = register(registry, record("Row", n="long"))
    schemas, registry.schemas = registry.schemas, {}
    kafka.send(encode({"n": 0}))
    reader.open(kafka.settings).idle(1)
    registry.schemas = schemas
    assert (reader.read(1)["n"].to_pylist(), reader.rejects) == ([0], [])


def test_a_schema_that_was_given_up_on_is_asked_for_again(kafka, registry, reader):
    encode = register(registry, record("Row", n="long"))
    schemas, registry.schemas = registry.schemas, {}
    kafka.send(encode({"n": 0}))
    reader.open(kafka.settings).until(lambda: reader.rejects)
    registry.schemas = schemas
    reader.idle(0.5)
    kafka.send(encode({"n": 1}))
    assert (reader.read(1)["n"].to_pylist(), len(reader.rejects)) == ([1], 1)


def test_no_schema_blocks_the_stream(kafka, registry, reader):
    plain = record("Row", n="long", default="string")
    fields = [field | {"default": None} for field in plain["fields"]]
    with_null_defaults = register(registry, plain | {"fields": fields})
    invalid = register(registry, record("Row", n="no such type"))
    protobuf = register(registry, "message Row {}", schemaType="PROTOBUF")
    kafka.send(invalid.framing + b"\2", protobuf.framing + b"\2")
    kafka.send(with_null_defaults({"n": 0, "default": "x"}, plain))
    assert reader.open(kafka.settings).read(1).to_pylist() == [{"n": 0, "default": "x"}]
    assert [reject.reason[21:] for reject in reader.rejects] == ["is not valid Avro", "is not Avro or JSON"]


@pytest.mark.parametrize("has_registry", [True, False])
def test_json_schema_messages(kafka, registry, reader, has_registry):
    framing = register(registry, {"type": "object"}, schemaType="JSON").framing
    kafka.send(framing + b'{"n": 0}', framing + json.dumps(change("c", {"n": 1})).encode())
    kafka.send(b'{"n": 2}', headers={"__value_schema_id": framing})
    if not has_registry:
        del kafka.settings["schema_registry"]
    assert reader.open(kafka.settings).read(3).to_pydict() == {"n": [0, 1, 2]}


def test_debezium_gives_its_inserts_and_nothing_else(kafka, reader):
    kafka.write([change(op, {"n": n}) for n, op in enumerate("rcudt")] + [change("c", '{"n": 5}')])
    kafka.send(None, json.dumps({"n": 6, "op": "u", "source": {"app": "shop"}}))  # no change event
    assert reader.open(kafka.settings).read(4)["n"].to_pylist() == [0, 1, 5, 6]
    assert reader.rejects == []


DEBEZIUM_ROW = {"price": -1.5, "rate": 2.57, "day": date(2024, 1, 1), "at": NOON.replace(tzinfo=None)}


def test_debezium_json_with_its_schema(kafka, reader):
    fields = [
        {"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
        | {"parameters": {"scale": "2"}},
        {"field": "rate", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"}
        | {"fields": [{"field": "scale", "type": "int32"}, {"field": "value", "type": "bytes"}]},
        {"field": "day", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "at", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
    ]
    row = {"price": "/2o=", "rate": {"scale": 2, "value": "AQE="}, "day": 19723, "at": 1704110400_000000}
    value = {"type": "struct", "fields": fields}
    envelope = {"type": "struct", "fields": [value | {"field": "before"}, value | {"field": "after"}]}
    kafka.write([{"schema": envelope, "payload": change(op, row)} for op in "cd"])
    kafka.write([{"schema": value, "payload": each} for each in (row | {"price": "?"}, row)])  # unwrapped
    assert reader.open(kafka.settings).read(2).to_pylist() == [DEBEZIUM_ROW] * 2
    assert [reject.reason for reject in reader.rejects] == [
        "the message does not follow its Kafka Connect schema"
    ]


def test_debezium_avro(kafka, registry, reader):
    value = record(
        "Value",
        price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        rate=record("VariableScaleDecimal", scale="int", value="bytes"),
        day={"type": "int", "connect.name": "io.debezium.time.Date"},
        at={"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"},
    )
    source = record("Source", connector="string", table="string")
    encode = register(
        registry,
        record("Envelope", before=["null", value], after=["null", "Value"], source=source, op="string"),
    )
    row = {
        "price": Decimal("-1.5"),
        "rate": {"scale": 2, "value": b"\1\1"},
        "day": 19723,
        "at": 1704110400_000000,
    }
    kafka.send(*(encode(change(op, row)) for op in "udc"))
    assert reader.open(kafka.settings).read(1).to_pylist() == [DEBEZIUM_ROW]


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
