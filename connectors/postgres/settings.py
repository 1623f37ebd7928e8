"""The settings of a PostgreSQL source. Importing them does not import the driver."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from driftkeel.connectors.secrets import Secret
from driftkeel.connectors.source_settings import SourceSettings


class PostgresSettings(SourceSettings):
    source_class = "driftkeel.connectors.postgres.source:PostgresSource"
    driver = "adbc_driver_postgresql"

    kind: Literal["postgres"] = "postgres"
    dsn: Secret
    table: str = Field(min_length=1)  # a table or view: "orders" or "sales.orders"
    cursor: str | None = None  # by default the xid8, serial or identity column
    # A value of the cursor, which replaces the stored position once
    resume_after: int | str | datetime | None = None
