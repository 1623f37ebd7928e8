"""Decodes Avro and JSON Schema messages whose schemas are in a schema registry."""

import io
import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

import fastavro
from confluent_kafka import Message
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from driftkeel.connectors.kafka.connect import LOGICAL_TYPES, inserted_rows
from driftkeel.connectors.kafka.decoding import SchemaPendingError, json_rows, split_schema_id
from driftkeel.core.errors import InputError

NOT_FOUND = (40401, 40402, 40403)
# A replica of the registry may not have a new schema yet, so its first 404 is not believed.
WAIT_SECONDS = 10.0
ASK_AGAIN_SECONDS = 0.4
QUIET_SECONDS = 60.0  # after a wait in vain, so that damaged messages cannot keep the stream waiting

Reader = Callable[[bytes], list[Any]]


class RegistryDecoder:
    def __init__(self, config: dict[str, Any]) -> None:
        try:
            self._registry = SchemaRegistryClient.new_client({"max.retries": 0, "timeout": 5} | config)
        except (ValueError, TypeError, OSError):  # whose message may quote a secret
            raise InputError(
                f"schema_registry: the client does not accept these settings: {', '.join(config)}"
            ) from None
        self._readers: dict[bytes, Reader] = {}
        self._missed: dict[bytes, float] = {}  # when an id last gave a 404
        self._awaited, self._awaited_since = b"", -float("inf")

    def __call__(self, message: Message, value: bytes) -> list[Any]:
        key, body = split_schema_id(message, value)
        if key is None:
            raise InputError("the message has no schema registry's id")
        return (self._readers.get(key) or self._look_up(key))(body)

    def _look_up(self, key: bytes) -> Reader:
        now = time.monotonic()
        self._missed = {each: at for each, at in self._missed.items() if now - at < ASK_AGAIN_SECONDS}
        if key not in self._missed:
            if reader := self._fetch(key):
                self._readers[key] = reader
                if key == self._awaited:
                    self._awaited_since = -float("inf")
                return reader
            self._missed[key] = now
        if now - self._awaited_since > WAIT_SECONDS + QUIET_SECONDS:
            self._awaited, self._awaited_since = key, now
        if now - self._awaited_since < WAIT_SECONDS:
            raise SchemaPendingError
        raise InputError("the registry has no schema with the message's id")

    def _fetch(self, key: bytes) -> Reader | None:
        """A reader for the schema, or None if there is none. An outage raises, so that no message is
        rejected."""
        try:
            if key[0] == 0:
                schema = self._registry.get_schema(int.from_bytes(key[1:]))
            else:
                schema = self._registry.get_schema_by_guid(str(UUID(bytes=key[1:])))
            if schema.schema_type not in (None, "AVRO"):
                return json_rows if schema.schema_type == "JSON" else partial(_refuse, "is not Avro or JSON")
            texts = self._texts(schema, set())
        except SchemaRegistryError as error:
            if error.error_code in NOT_FOUND:
                return None
            raise ConnectionError(
                f"The schema registry answered with status {error.http_status_code}."
            ) from None
        except Exception as error:  # its HTTP client's errors, whose messages hold the URL
            raise ConnectionError(f"Cannot get a schema from the registry: {type(error).__name__}.") from None
        return _avro_reader(texts)

    def _texts(self, schema: Schema, seen: set[str | None]) -> list[str]:
        """The schema, after those that it refers to."""
        texts = []
        for reference in schema.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                version = self._registry.get_version(reference.subject or "", reference.version or "latest")
                texts += self._texts(version.schema, seen)
        return [*texts, schema.schema_str or ""]


def _avro_reader(texts: list[str]) -> Reader:
    named: dict[str, Any] = {}
    try:
        schemas = [fastavro.parse_schema(json.loads(text, object_hook=_amend), named) for text in texts]
    except Exception:  # fastavro raises errors of many kinds
        return partial(_refuse, "is not valid Avro")
    return partial(_read_avro, schemas[-1])


def _amend(part: dict[str, Any]) -> dict[str, Any]:
    """Prepare part of a schema for fastavro: drop its default, which may be invalid, and add a logical
    type."""
    part.pop("default", None)
    if logical_type := LOGICAL_TYPES.get(str(part.get("connect.name"))):
        part.setdefault("logicalType", logical_type)
    return part


def _read_avro(schema: Any, body: bytes) -> list[Any]:
    try:
        record = fastavro.schemaless_reader(io.BytesIO(body), schema)
    except Exception:  # damaged bytes raise errors of many kinds
        raise InputError("the message does not follow its Avro schema") from None
    rows = inserted_rows(record)
    return [record] if rows is None else rows


def _refuse(fault: str, _body: bytes) -> list[Any]:
    raise InputError(f"the message's schema {fault}")
