"""Turns Kafka messages into rows."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any

from confluent_kafka import Message

from driftkeel.connectors.formats.columns import read_typed
from driftkeel.connectors.formats.flat_json import parse_flat
from driftkeel.connectors.formats.json import rows_of
from driftkeel.connectors.formats.json_value import parse
from driftkeel.connectors.formats.records import read_records
from driftkeel.connectors.kafka.connect import inserted_rows, payload
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Reject
from driftkeel.core.errors import InputError

GUID_HEADER = "__value_schema_id"
ID_BYTES = {0: 4, 1: 16}  # after the byte that says which follows: a number or a GUID

# Gives a message's records. InputError means that the message is at fault, and OSError that the network is.
Decoder = Callable[[Message, bytes], list[Any]]


class SchemaPendingError(Exception):
    """The registry does not have a message's schema, but may have it soon."""


def split_schema_id(message: Message, value: bytes) -> tuple[bytes | None, bytes]:
    """A schema registry's id, with the byte that gives its kind, and the rest of the message."""
    header = dict(message.headers() or ()).get(GUID_HEADER)
    framing = header if isinstance(header, bytes) and header else value
    if framing[0] not in ID_BYTES or len(framing) <= ID_BYTES[framing[0]]:
        return None, value
    key = framing[: 1 + ID_BYTES[framing[0]]]
    return key, value if header else value[len(key) :]


def json_rows(body: bytes) -> list[Any]:
    document = payload(parse(body))
    rows = inserted_rows(document)
    return rows_of(document) if rows is None else rows


def json_records(message: Message, value: bytes) -> list[Any]:
    """JSON after a schema's id can be read without the schema."""
    if value[0] in ID_BYTES:
        _, value = split_schema_id(message, value)
        if not value.startswith((b"{", b"[")):
            raise InputError("the message is not JSON; for Avro, set schema_registry")
    return json_rows(value)


def read_messages(messages: Sequence[Message], decode: Decoder, options: ReadOptions) -> Batch:
    """The messages' rows. A tombstone, which asks for a key to be deleted, has none."""
    if decode is json_records and (batch := _read_flat(list(filter(len, messages)), options)):
        return batch
    records: list[Any] = []
    senders: list[Message] = []
    rejects = []
    for message in messages:
        if value := message.value():
            try:
                rows = decode(message, value)
            except InputError as error:
                rejects.append(reject(message, error))
            else:
                records += rows
                senders += [message] * len(rows)
    batch = read_records(records, options, lambda row: _origin(senders[row]))
    return Batch(batch.table, rejects + batch.rejects)


def _read_flat(messages: Sequence[Message], options: ReadOptions) -> Batch | None:
    values = [message.value() or b"" for message in messages]
    table = parse_flat(values) if all(value[0] == ord("{") for value in values) else None
    return None if table is None else read_typed(table, options, lambda row: _origin(messages[row]))


def reject(message: Message, error: InputError) -> Reject:
    value = message.value() or b""
    try:
        text = value.decode()
    except UnicodeDecodeError:
        text = f"base64:{b64encode(value).decode()}"
    return Reject(_origin(message), str(error), text)


def _origin(message: Message) -> str:
    return f"{message.topic()}, partition {message.partition()}, offset {message.offset()}"
