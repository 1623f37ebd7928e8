"""The kinds of source and their settings. A driver is imported only when its source is opened."""

import re
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.secrets import ConfigPath, Secret
from driftkeel.connectors.source import Position, Source
from driftkeel.core.errors import MissingExtraError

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


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    driver: ClassVar[str | None] = None  # the module that comes with the extra named after the kind


class HttpSettings(_Settings):
    kind: Literal["http"] = "http"

    def open(self, options: ReadOptions, position: Position | None, stream: str, state: Path) -> None:
        """Rows are pushed to the daemon."""


class FolderSettings(_Settings):
    kind: Literal["folder"] = "folder"
    path: ConfigPath  # a folder, a glob or an s3:// address
    settle: float = Field(2.0, ge=0, le=86_400)  # seconds for which a file must not have changed

    def open(self, options: ReadOptions, position: Position | None, stream: str, state: Path) -> Source:
        from driftkeel.connectors.folder.source import FolderSource

        return FolderSource(self, options, position, state, labels=stream.endswith(".labels"))


class KafkaSettings(_Settings):
    driver = "confluent_kafka"

    kind: Literal["kafka"] = "kafka"
    brokers: Annotated[str, BeforeValidator(_comma_separated), Field(min_length=1)]
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    group: str | None = None
    start: Literal["earliest", "latest"] = "earliest"
    config: ClientConfig = {}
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

    def open(self, options: ReadOptions, position: Position | None, stream: str, state: Path) -> Source:
        from driftkeel.connectors.kafka.source import KafkaSource

        return KafkaSource(self, options, position, stream)


class PostgresSettings(_Settings):
    driver = "adbc_driver_postgresql"

    kind: Literal["postgres"] = "postgres"
    dsn: Secret
    table: str = Field(min_length=1)  # a table or view: "orders" or "sales.orders"
    cursor: str | None = None  # by default the xid8, serial or identity column
    # A value of the cursor, which replaces the stored position once
    resume_after: int | str | datetime | None = None

    def open(self, options: ReadOptions, position: Position | None, stream: str, state: Path) -> Source:
        from driftkeel.connectors.postgres.source import PostgresSource

        return PostgresSource(self, options, position)


SourceSettings = Annotated[
    HttpSettings | FolderSettings | KafkaSettings | PostgresSettings, Field(discriminator="kind")
]


def open_source(
    settings: SourceSettings, options: ReadOptions, position: Position | None, stream_name: str, state: Path
) -> Source | None:
    """The source, ready to read from `position`, or None where rows are pushed to us.

    `state` is a folder of the source's own, kept and backed up with the stream's data.
    """
    try:
        return settings.open(options, position, stream_name, state)
    except ModuleNotFoundError as error:
        raise _missing_extra(settings) from error


def check_driver(settings: SourceSettings) -> None:
    """Raise what opening the source would for want of its driver, without importing that."""
    if settings.driver and find_spec(settings.driver) is None:
        raise _missing_extra(settings)


def _missing_extra(settings: SourceSettings) -> MissingExtraError:
    return MissingExtraError(f"A {settings.kind} source", settings.kind)
