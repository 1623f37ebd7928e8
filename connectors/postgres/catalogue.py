"""What the database says about the followed table, and how to select its columns."""

from dataclasses import dataclass

from driftkeel.connectors.postgres.database import Database, identifier, literal
from driftkeel.core.errors import InputError
from driftkeel.core.names import require

INTEGERS = ("int2", "int4", "int8")
TIMES = ("timestamp", "timestamptz")
NATIVE = (*INTEGERS, "float4", "float8", "bool", "text", "time")
DECIMALS = ("numeric", "money")
JSON = ("json", "jsonb")

TABLES = """
SELECT n.nspname::text AS schema, c.relname::text AS name, pg_table_is_visible(c.oid) AS visible
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
ORDER BY 2, 3
"""
COLUMNS = """
SELECT a.attname::text AS name, coalesce(base.typname, t.typname)::text AS type,
       EXISTS (SELECT FROM pg_index i
               WHERE i.indrelid = c.oid AND i.indisprimary AND a.attnum = ANY (i.indkey)) AS in_key,
       coalesce(pg_get_serial_sequence(c.oid::regclass::text, a.attname)::regclass::oid, (
           SELECT min(d.refobjid) FROM pg_attrdef e JOIN pg_depend d ON d.objid = e.oid
           JOIN pg_sequence s ON s.seqrelid = d.refobjid
           WHERE d.classid = 'pg_attrdef'::regclass AND e.adrelid = c.oid AND e.adnum = a.attnum
       ), 0)::int8 AS sequence,
       c.relfilenode::int8 AS storage
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_type base ON base.oid = t.typbasetype
WHERE c.oid = {table}::regclass AND a.attnum > 0 AND NOT a.attisdropped
      AND has_column_privilege(c.oid, a.attnum, 'SELECT')
ORDER BY a.attnum
"""
ADD_CURSOR = "ALTER TABLE {table} ADD COLUMN tx xid8 NOT NULL DEFAULT pg_current_xact_id();"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    in_key: bool
    sequence: int  # the object id of the sequence that numbers it, or 0
    storage: int  # the table's file, which changes when it is truncated or made anew

    @property
    def sql(self) -> str:
        return identifier(self.name)

    @property
    def selection(self) -> str:
        """The driver gives infinite dates as garbage, and types that it does not know as opaque bytes."""
        if self.type in NATIVE:
            return f"{self.sql}::pg_catalog.{self.type}"
        if self.type in (*TIMES, "date"):
            return f"CASE WHEN isfinite({self.sql}) THEN {self.sql}::pg_catalog.{self.type} END"
        if self.type == "interval":
            return f"extract(epoch FROM {self.sql})::float8"
        if self.type.startswith("_"):
            return f"to_json({self.sql})::text"
        return f"{self.sql}::numeric::text" if self.type in DECIMALS else f"{self.sql}::text"


def find_table(database: Database, wanted: str) -> str:
    """The table's quoted name. It comes from the catalogue, so a setting never becomes SQL."""
    tables = database.rows(TABLES)
    names = {row["name"]: row for row in tables if row["visible"]}
    names |= {f"{row['schema']}.{row['name']}": row for row in tables if "." in wanted or not row["visible"]}
    row = names[require(wanted, names, "table", "table")]
    return identifier(row["schema"], row["name"])


def read_columns(database: Database, table: str) -> list[Column]:
    columns = [Column(**row) for row in database.rows(COLUMNS.format(table=literal(table)))]
    if not columns:
        raise InputError(f"This role may not read {table}. Grant it SELECT.")
    return columns


def choose_cursor(database: Database, table: str, columns: list[Column], wanted: str | None) -> Column:
    """The column that orders the rows, if following it can miss none."""
    advice = f"Name a suitable cursor, or add one: {ADD_CURSOR.format(table=table)}"
    if wanted is None:
        candidates = [column for column in columns if column.type == "xid8"]
        candidates += [column for column in columns if column.sequence and column.type in INTEGERS]
        if not candidates:
            raise InputError(f"{table} has no serial, identity or xid8 column to follow. {advice}")
        cursor = candidates[0]
    else:
        by_name = {column.name: column for column in columns}
        cursor = by_name[require(wanted, by_name, "cursor")]
    if fault := _fault(database, table, cursor):
        raise InputError(f"Following {cursor.name!r} could miss rows, because {fault}. {advice}")
    return cursor


def _fault(database: Database, table: str, cursor: Column) -> str | None:
    if cursor.type not in (*INTEGERS, *TIMES, "xid8"):
        return f"its type is {cursor.type}, not an integer or a timestamp"
    (facts,) = database.rows(
        f"SELECT pg_is_in_recovery() AS standby,"
        f" EXISTS (SELECT FROM {table} WHERE {cursor.sql} IS NULL) AS nulls,"
        f" EXISTS (SELECT FROM pg_sequence WHERE seqrelid = {cursor.sequence}"
        " AND (seqcache > 1 OR seqincrement < 0 OR seqcycle)) AS unordered"
    )
    if facts["nulls"]:
        return "it is null in some rows"
    if facts["unordered"]:
        return "its sequence is cached, cycles or counts down"
    return (
        "a standby does not show the open transactions"
        if facts["standby"] and cursor.type != "xid8"
        else None
    )
