"""Takes rows out of the envelopes of Kafka Connect and Debezium."""

from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from driftkeel.connectors.formats.json_value import parse
from driftkeel.core.errors import InputError

INSERTS = ("c", "r")  # created, and read in a snapshot
OTHER_CHANGES = ("u", "d", "t", "m")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DECIMAL = "org.apache.kafka.connect.data.Decimal"
# Counts since 1970, with the nanoseconds in their unit. Debezium's are of columns without a zone.
TIMESTAMPS = {
    "org.apache.kafka.connect.data.Timestamp": 1_000_000,
    "io.debezium.time.Timestamp": 1_000_000,
    "io.debezium.time.MicroTimestamp": 1_000,
    "io.debezium.time.NanoTimestamp": 1,
}
DATES = ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date")
# The same in Avro, where the converter gives only Connect's own a logical type
LOGICAL_TYPES = {
    "io.debezium.time.Date": "date",
    "io.debezium.time.Timestamp": "local-timestamp-millis",
    "io.debezium.time.MicroTimestamp": "local-timestamp-micros",
}


def payload(document: Any) -> Any:
    """What the JSON converter wrapped with its schema, with decimals and times decoded. Else the document."""
    if not (isinstance(document, dict) and len(document) == 2 and "payload" in document):
        return document
    schema = document.get("schema")
    if not (isinstance(schema, dict) and schema.get("type") == "struct"):
        return document
    try:
        return _decoded(document["payload"], schema)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        raise InputError("the message does not follow its Kafka Connect schema") from None


def inserted_rows(event: Any) -> list[Any] | None:
    """The row that a change event inserts, if any. None if this is no change event."""
    if not (isinstance(event, dict) and "op" in event and isinstance(event.get("source"), dict)):
        return None
    if event["op"] in OTHER_CHANGES and ("before" in event or "connector" in event["source"]):
        return []
    if event["op"] not in INSERTS or "after" not in event:
        return None
    row = event["after"]
    if isinstance(row, str):  # MongoDB's documents come as JSON text
        row = parse(row.encode(errors="replace"))
    return [{name: _scaled(value) for name, value in row.items()} if isinstance(row, dict) else row]


def _decoded(value: Any, schema: dict[str, Any]) -> Any:
    name = schema.get("name")
    if value is None or (name is None and schema["type"] != "struct"):
        return value
    if schema["type"] == "struct":
        fields = {field["field"]: field for field in schema["fields"]}
        return _scaled(
            {key: _decoded(item, fields[key]) if key in fields else item for key, item in value.items()}
        )
    if name == DECIMAL and isinstance(value, str):
        return _decimal(value, int(schema["parameters"]["scale"]))
    try:
        if name in TIMESTAMPS:
            moment = EPOCH + timedelta(microseconds=value * TIMESTAMPS[name] // 1000)
            return moment.replace(tzinfo=None) if name.startswith("io.debezium") else moment
        return (EPOCH + timedelta(days=value)).date() if name in DATES else value
    except OverflowError:  # PostgreSQL's infinity
        return None


def _scaled(value: Any) -> Any:
    """A decimal column without a fixed scale gives one with each value."""
    if (
        isinstance(value, dict)
        and value.keys() == {"scale", "value"}
        and isinstance(value["value"], str | bytes)
    ):
        with suppress(ValueError, TypeError, ArithmeticError):
            return _decimal(value["value"], value["scale"])
    return value


def _decimal(digits: str | bytes, scale: int) -> Decimal:
    data = b64decode(digits, validate=True) if isinstance(digits, str) else digits
    return Decimal(f"{int.from_bytes(data, signed=True)}E{-scale}")
