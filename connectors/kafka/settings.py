"""The settings of a Kafka source. Importing them does not import the driver."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from driftkeel.connectors.secrets import Secret
from driftkeel.connectors.source_settings import SourceSettings

SECRET_KEYS = re.compile(r"password|secret|passphrase|user\.info|\.key\.pem|token$|oauthbearer\.config|jaas")
# Exactly-once reading rests on these.
FIXED_KAFKA_CONFIG: dict[str, str | bool] = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
}


def _dotted_keys(config: object) -> object:
    """TOML reads an unquoted security.protocol as a table within a table."""
    if not isinstance(config, dict):
        return config
    for key, value in config.items():
        if isinstance(value, dict) and not value.keys() <= Secret.model_fields.keys():
            others = {name: item for name, item in config.items() if name != key}
            return _dotted_keys(others | {f"{key}.{name}": item for name, item in value.items()})
    return config


def _comma_separated(given: object) -> object:
    return ",".join(map(str, given)) if isinstance(given, list) else given


ClientConfig = Annotated[dict[str, str | bool | int | float | Secret], BeforeValidator(_dotted_keys)]


class KafkaSettings(SourceSettings):
    source_class = "driftkeel.connectors.kafka.source:KafkaSource"
    driver = "confluent_kafka"

    kind: Literal["kafka"] = "kafka"
    brokers: Annotated[str, BeforeValidator(_comma_separated), Field(min_length=1)]
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    group: str | None = None
    start: Literal["earliest", "latest"] = "earliest"
    config: ClientConfig = Field(default_factory=dict)
    schema_registry: ClientConfig | None = None  # with one, messages are Avro or JSON Schema

    @model_validator(mode="after")
    def _check_config(self) -> Self:
        for key, value in [*self.config.items(), *(self.schema_registry or {}).items()]:
            if key in FIXED_KAFKA_CONFIG:
                raise ValueError(f"{key} cannot be set, because offsets are stored with the rows")
            holds_secret = SECRET_KEYS.search(key) or (key == "url" and "@" in str(value))
            if holds_secret and not isinstance(value, Secret):
                raise ValueError(f'{key} is a secret: give it as {{ env = "NAME" }} or {{ file = "PATH" }}')
        if self.schema_registry is not None and "url" not in self.schema_registry:
            raise ValueError("schema_registry needs a url")
        return self
