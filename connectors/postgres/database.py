"""A connection that reads in read-only transactions, and whose errors hold no secret.

Nothing is set for the session: behind a pooler, the next transaction of that session is another client's.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
from adbc_driver_manager import Error
from adbc_driver_postgresql import dbapi  # type: ignore[import-untyped]

from driftkeel.connectors.secrets import Secret

# Without these, a server that vanishes would leave a call waiting for hours.
TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 30, "keepalives_interval": 5, "tcp_user_timeout": 60_000}
# Each statement must see what was committed before it, whatever the role's default isolation.
BEGIN = """
BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY;
SET LOCAL lock_timeout = '10s'; SET LOCAL DateStyle = 'ISO'; SET LOCAL TimeZone = 'UTC';
SET LOCAL standard_conforming_strings = on; SET LOCAL client_encoding = 'UTF8'; SET LOCAL jit = off
"""
KNOWN_FAILURES = re.compile(
    r"connection refused|timeout expired|could not translate host name|password authentication failed"
    r"|no password supplied|no pg_hba\.conf entry|(database|role) \S+ does not exist|too many clients"
    r"|the database system is [a-z ]+|no such file or directory|certificate verify failed"
    r"|server does not support SSL|(network is|host is) unreachable|no route to host|permission denied",
    re.IGNORECASE,
)


def identifier(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Database:
    def __init__(self, dsn: Secret) -> None:
        try:
            self._connection = dbapi.connect(_with_timeouts(dsn.reveal()), autocommit=True)
        except Error as error:
            # libpq quotes the parts of a connection string that it cannot use, and one may be the password.
            known = KNOWN_FAILURES.search(str(error))
            reason = re.sub(r' ".*"', "", known[0]) if known else "check the connection string in dsn"
            raise ConnectionError(f"Cannot connect to PostgreSQL: {reason}.") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A read-only transaction. Every query needs one, which also keeps a pooler on one server
        connection."""
        self._run(BEGIN)
        try:
            yield
        except BaseException:
            with suppress(ConnectionError):
                self._run("ROLLBACK")
            raise
        self._run("COMMIT")

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            with self._connection.cursor() as cursor:
                yield cursor
        except (Error, pa.ArrowException, OSError) as error:
            # The driver appends the query, which holds the cursor's value.
            reason = re.split(r"\n|Query was", str(error))[0]
            raise ConnectionError(f"A PostgreSQL query failed: {reason}") from None

    def _run(self, script: str) -> None:
        """Run several statements as one message, without preparing them."""
        with self._cursor() as cursor:
            cursor.adbc_statement.set_sql_query(script)
            cursor.adbc_statement.execute_update()

    def table(self, query: str) -> pa.Table:
        with self._cursor() as cursor:
            cursor.execute(query)
            return cursor.fetch_arrow_table()

    def exists(self, query: str) -> bool:
        return bool(self.rows(f"SELECT EXISTS ({query}) AS found")[0]["found"])

    def rows(self, query: str) -> list[dict[str, Any]]:
        return list(self.table(query).to_pylist())

    def close(self) -> None:
        self._connection.close()


def _with_timeouts(dsn: str) -> str:
    defaults = [f"{key}={value}" for key, value in TIMEOUTS.items() if key not in dsn]
    if not dsn.startswith(("postgresql://", "postgres://")):
        return " ".join([*defaults, dsn])
    return dsn + ("&" if "?" in dsn else "?") + "&".join(defaults) if defaults else dsn
