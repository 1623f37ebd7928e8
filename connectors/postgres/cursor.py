"""Chooses the column that orders the rows, and refuses one that could miss some."""

from driftkeel.connectors.postgres.catalogue import INTEGERS, TIMES, Column, parts, shows_xmin
from driftkeel.connectors.postgres.database import Database
from driftkeel.core.errors import InputError
from driftkeel.core.names import require

ADVICE = (
    "Name a suitable cursor, or add one (for a view, to its table): "
    "ALTER TABLE {table} ADD COLUMN tx xid8 NOT NULL DEFAULT pg_current_xact_id(); "
    "CREATE INDEX ON {table} ({keys});"
)
FACTS = """
SELECT pg_is_in_recovery() AS standby,
       EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid IN ({parts})) AS subscribed,
       EXISTS (SELECT FROM pg_class WHERE oid IN ({parts}) AND relkind IN ('f', 'm')) AS copied,
       EXISTS (SELECT FROM pg_sequence
               WHERE seqrelid = {sequence} AND (seqcache > 1 OR seqincrement < 0 OR seqcycle)) AS unordered
"""
# A row's xmin is the transaction that wrote it here, and is the lower half of an xid8.
FILLED_HERE = """
SELECT coalesce(bool_or(drawn = written) AND bool_and(age(drawn) >= age(written)), true) AS here
FROM (SELECT {cursor}::xid AS drawn, xmin AS written FROM {table} ORDER BY {cursor} DESC LIMIT 1000) newest
"""


def choose_cursor(database: Database, table: str, columns: list[Column], wanted: str | None) -> Column:
    cursor = _default(table, columns) if wanted is None else named_cursor(columns, wanted)
    if cursor.type not in (*INTEGERS, *TIMES, "xid8"):
        raise _refusal(table, columns, cursor, f"its type is {cursor.type}, not an integer or a timestamp")
    if database.exists(f"SELECT FROM {table} WHERE {cursor.sql} IS NULL"):
        raise _refusal(table, columns, cursor, "it is null in some rows")
    check_cursor(database, table, columns, cursor, was_read=True)
    return cursor


def check_cursor(
    database: Database, table: str, columns: list[Column], cursor: Column, *, was_read: bool
) -> None:
    """The checks that are cheap enough to repeat, since a table may become a replica while it is followed.

    Updates hide who filled an xid8 column, so that is not asked once this very table `was_read`.
    """
    if fault := _fault(database, table, cursor, was_read):
        raise _refusal(table, columns, cursor, fault)


def named_cursor(columns: list[Column], wanted: str) -> Column:
    by_name = {column.name: column for column in columns}
    return by_name[require(wanted, by_name, "cursor")]


def _default(table: str, columns: list[Column]) -> Column:
    candidates = [column for column in columns if column.type == "xid8"]
    candidates += [column for column in columns if column.sequence and column.type in INTEGERS]
    if not candidates:
        raise InputError(
            f"{table} has no serial, identity or xid8 column to follow. {_advice(table, columns)}"
        )
    if len({column.origin for column in candidates}) > 1:
        names = ", ".join(repr(column.name) for column in candidates)
        raise InputError(f"{table} joins several tables. Set cursor to the one that orders its rows: {names}")
    return candidates[0]


def _fault(database: Database, table: str, cursor: Column, was_read: bool) -> str | None:
    query = FACTS.format(parts=parts(cursor.origin), sequence=cursor.sequence)
    (facts,) = database.rows(query)
    if facts["copied"]:
        return "a foreign table or a materialized view does not show the open transactions"
    if facts["unordered"]:
        return "its sequence is cached, cycles or counts down"
    if cursor.type != "xid8":
        if facts["subscribed"]:
            return "a logical replica does not show the publisher's open transactions"
        return "a standby does not show the open transactions" if facts["standby"] else None
    if facts["subscribed"] and not was_read and not _filled_here(database, table, cursor):
        return "on this logical replica it holds the publisher's transaction ids, not the replica's own"
    return None


def _filled_here(database: Database, table: str, cursor: Column) -> bool:
    if not shows_xmin(database, table):
        return database.exists(
            f"SELECT FROM pg_attribute WHERE attrelid = {cursor.origin}"
            " AND atttypid = 'xid8'::regtype AND atthasdef"
        )
    return bool(database.rows(FILLED_HERE.format(table=table, cursor=cursor.sql))[0]["here"])


def _advice(table: str, columns: list[Column]) -> str:
    keys = ["tx", *(column.sql for column in columns if column.in_key)]
    return ADVICE.format(table=table, keys=", ".join(keys))


def _refusal(table: str, columns: list[Column], cursor: Column, fault: str) -> InputError:
    return InputError(
        f"Following {cursor.name!r} could miss rows, because {fault}. {_advice(table, columns)}"
    )
