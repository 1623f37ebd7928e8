"""What the database says about the followed table or view, and how to select its columns."""

import re
from dataclasses import dataclass, replace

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
WHERE c.relkind IN ('r', 'p', 'v') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
ORDER BY 2, 3
"""
COLUMNS = """
SELECT a.attname::text AS name, coalesce(base.typname, t.typname)::text AS type,
       a.attnum::int8 AS number, c.oid::int8 AS origin,
       EXISTS (SELECT FROM pg_index i
               WHERE i.indrelid = c.oid AND i.indisprimary AND a.attnum = ANY (i.indkey)) AS in_key,
       coalesce((
           SELECT min(d.objid) FROM pg_depend d JOIN pg_sequence s ON s.seqrelid = d.objid
           WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass
                 AND d.refobjid = c.oid AND d.refobjsubid = a.attnum
       ), (
           SELECT min(d.refobjid) FROM pg_attrdef e JOIN pg_depend d ON d.objid = e.oid
           JOIN pg_sequence s ON s.seqrelid = d.refobjid
           WHERE d.classid = 'pg_attrdef'::regclass AND e.adrelid = c.oid AND e.adnum = a.attnum
       ), 0)::int8 AS sequence,
       has_column_privilege(c.oid, a.attnum, 'SELECT') AS readable
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_type base ON base.oid = t.typbasetype
WHERE c.oid = {relation}::regclass AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum
"""
# A relation, and all that its rows come from: partitions, children, and what a view selects from.
PARTS = """
WITH RECURSIVE parts (oid) AS (
    SELECT {relation}::regclass::oid
    UNION
    SELECT below.oid FROM parts, LATERAL (
        SELECT inhrelid FROM pg_inherits WHERE inhparent = parts.oid
        UNION ALL
        SELECT d.refobjid FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid
        WHERE r.ev_class = parts.oid AND r.rulename = '_RETURN'
              AND d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass
    ) below (oid)
) SELECT oid FROM parts
"""
VIEW_TREE = "SELECT ev_action::text AS tree FROM pg_rewrite WHERE ev_class = {} AND rulename = '_RETURN'"
TREE_TOKENS = re.compile(
    r"\\.|[{}]|:resno (\d+) :resname (?:\\.|\S)+ :ressortgroupref \d+ :resorigtbl (\d+) :resorigcol (\d+)"
)


@dataclass(frozen=True)
class Column:
    """Of a view's column, `origin`, `in_key` and `sequence` are those of the table's column that it shows."""

    name: str
    type: str
    number: int
    origin: int  # the object id of its table
    in_key: bool
    sequence: int  # the object id of the sequence that numbers it, or 0
    readable: bool

    @property
    def sql(self) -> str:
        return identifier(self.name)

    @property
    def selection(self) -> str:
        """The SQL that selects it, cast so that the driver gives no garbage for infinite dates or unknown
        types."""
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


def parts(relation: str | int) -> str:
    """A query for the object ids of a relation, given by its name or id, and of all beneath it."""
    return PARTS.format(relation=literal(str(relation)))


def is_view(database: Database, table: str) -> bool:
    return database.exists(f"SELECT FROM pg_class WHERE oid = {literal(table)}::regclass AND relkind = 'v'")


def shows_xmin(database: Database, table: str) -> bool:
    """Whether this role can see which transaction wrote each row. A view does not show it."""
    may_read = f"SELECT WHERE has_table_privilege({literal(table)}::regclass, 'SELECT')"
    return not is_view(database, table) and database.exists(may_read)


def read_columns(database: Database, table: str) -> list[Column]:
    columns = [column for column in _all_columns(database, table) if column.readable]
    if not columns:
        raise InputError(f"This role may not read {table}. Grant it SELECT.")
    return columns


def _all_columns(database: Database, relation: str | int) -> list[Column]:
    columns = [Column(**row) for row in database.rows(COLUMNS.format(relation=literal(str(relation))))]
    views = database.rows(VIEW_TREE.format(columns[0].origin)) if columns else []
    if not views:
        return columns
    shown = _shown_columns(views[0]["tree"])
    beneath = {
        (relation, column.number): column
        for relation in {relation for relation, _ in shown.values()}
        for column in _all_columns(database, relation)
    }
    bases = [beneath.get(shown.get(column.number, (0, 0)), column) for column in columns]
    return [
        replace(column, origin=base.origin, in_key=base.in_key, sequence=base.sequence)
        for column, base in zip(columns, bases, strict=True)
    ]


def _shown_columns(tree: str) -> dict[int, tuple[int, int]]:
    """The relation and column number behind each plain column of a view. Only its parse tree has these."""
    shown, depth = {}, 0
    for token in TREE_TOKENS.finditer(tree):
        depth += (token[0] == "{") - (token[0] == "}")
        if token[1] and depth == 2 and int(token[2]):  # the deeper ones are of subqueries
            shown[int(token[1])] = int(token[2]), int(token[3])
    return shown
