"""Decodes Avro messages whose schemas are in a schema registry."""

import io
import json
from typing import Any
from uuid import UUID

import fastavro
from confluent_kafka import Message
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from driftkeel.core.errors import InputError

GUID_HEADER = "__value_schema_id"
ID_BYTES = {0: 4, 1: 16}  # after the byte that says which follows: a number or a GUID
NOT_FOUND = (40401, 40402, 40403)


class AvroDecoder:
    def __init__(self, config: dict[str, Any]) -> None:
        try:
            self._registry = SchemaRegistryClient.new_client({"max.retries": 0, "timeout": 5} | config)
        except (ValueError, TypeError, OSError):  # whose message may quote a secret
            raise InputError(
                f"schema_registry: the client does not accept these settings: {', '.join(config)}"
            ) from None
        self._schemas: dict[bytes, Any] = {}

    def __call__(self, message: Message, value: bytes) -> list[Any]:
        header = dict(message.headers() or ()).get(GUID_HEADER)
        framing = header if isinstance(header, bytes) and header else value
        if framing[0] not in ID_BYTES or len(framing) <= ID_BYTES[framing[0]]:
            raise InputError("the message is not Avro with a schema registry's id")
        key = framing[: 1 + ID_BYTES[framing[0]]]
        if key not in self._schemas:
            self._schemas[key] = self._fetch(key)
        if self._schemas[key] is None:
            raise InputError("the registry has no Avro schema with the message's id")
        body = io.BytesIO(value if header else value[len(key) :])
        try:
            return [fastavro.schemaless_reader(body, self._schemas[key])]
        except Exception:  # damaged bytes raise errors of many kinds
            raise InputError("the message does not follow its Avro schema") from None

    def _fetch(self, key: bytes) -> Any:
        """The parsed schema, or None if there is none. An outage must not cost a message, so it raises."""
        try:
            if key[0] == 0:
                schema = self._registry.get_schema(int.from_bytes(key[1:]))
            else:
                schema = self._registry.get_schema_by_guid(str(UUID(bytes=key[1:])))
            return self._parse(schema, {}) if schema.schema_type in (None, "AVRO") else None
        except SchemaRegistryError as error:
            if error.error_code in NOT_FOUND:
                return None
            raise ConnectionError(
                f"The schema registry answered with status {error.http_status_code}."
            ) from None
        except Exception as error:  # its HTTP client's errors, whose messages hold the URL
            raise ConnectionError(f"Cannot get a schema from the registry: {type(error).__name__}.") from None

    def _parse(self, schema: Schema, named: dict[str, Any]) -> Any:
        for reference in schema.references or ():
            if reference.name not in named:
                version = self._registry.get_version(reference.subject or "", reference.version or "latest")
                self._parse(version.schema, named)
        return fastavro.parse_schema(json.loads(schema.schema_str or ""), named)
