"""What is done to a database in ordinary operation loses and repeats no row, or stops with an error."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from driftkeel.core.errors import InputError
from tests.connectors.rigs import PgBouncer, PostgresRig, PostgresServer

pytestmark = pytest.mark.slow

SERIAL = "id bigserial PRIMARY KEY, n int, note text"
XID8 = f"{SERIAL}, tx xid8 NOT NULL DEFAULT pg_current_xact_id()"
ADD_XID8 = "ALTER TABLE TABLE_NAME ADD COLUMN tx xid8 NOT NULL DEFAULT pg_current_xact_id()"
PARTITIONED = [
    "DROP TABLE TABLE_NAME",
    f"CREATE TABLE TABLE_NAME ({SERIAL}) PARTITION BY HASH (id)",
    "CREATE TABLE TABLE_NAME_0 PARTITION OF TABLE_NAME FOR VALUES WITH (MODULUS 2, REMAINDER 0)",
    "CREATE TABLE TABLE_NAME_1 PARTITION OF TABLE_NAME FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
]
DELETE_NEWEST = "DELETE FROM TABLE_NAME WHERE n >= 14"
UPDATE_ALL = "UPDATE TABLE_NAME SET note = 'labelled'"


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("driftkeel.connectors.postgres.source.IDLE_SECONDS", 0.001)
    monkeypatch.setattr("driftkeel.connectors.postgres.source.RECOUNT_SECONDS", 0)
    monkeypatch.setattr("driftkeel.connectors.postgres.source.RECOUNT_REST", 0)


@pytest.fixture(scope="module")
def second_server():
    with closing(PostgresServer()) as server:
        yield server


@pytest.fixture
def rig(postgres_server, tmp_path):
    return PostgresRig(postgres_server, tmp_path, SERIAL)


def insert(start, stop, table="TABLE_NAME"):
    return f"INSERT INTO {table} (n) SELECT generate_series({start}, {stop - 1})"


def drain(reader):
    while reader.step() is not None or reader.step() is not None:
        pass
    return reader.column()


def view(rig, query="SELECT id AS order_id, n, note FROM TABLE_NAME"):
    rig.execute(f"CREATE VIEW TABLE_NAME_view AS {query}")
    return rig.settings | {"table": f"{rig.table}_view"}


def move(rig, server, tmp_path):
    server.restore(rig.server, rig.table)
    rig.server = server
    (tmp_path / "dsn").write_text(server.dsn)


def use_transaction_ids(server, count):
    server.execute(
        f"DO $$BEGIN FOR i IN 1..{count} LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END$$"
    )


@pytest.mark.parametrize("connections", [1, 3])
def test_behind_pgbouncer_the_application_keeps_writing(rig, reader, tmp_path, connections):
    with closing(PgBouncer(rig.server, connections)) as pooler, ThreadPoolExecutor(3) as pool:
        (tmp_path / "dsn").write_text(pooler.dsn)
        settings = "SELECT string_agg(setting, ' ' ORDER BY name) FROM pg_settings"
        before = pooler.execute(settings)
        reader.open(rig.settings).step()
        writes = [pool.submit(pooler.execute, insert(n, n + 5, rig.table)) for n in range(0, 100, 5)]
        reader.until(lambda: all(write.done() for write in writes))
        assert [write.result() for write in writes] == ["INSERT 0 5"] * 20
        assert sorted(drain(reader)) == list(range(100))
        assert {pooler.execute(settings) for _ in range(connections)} == {before}


KEEP_THE_ROWS = {
    "vacuum": [DELETE_NEWEST, "VACUUM FULL TABLE_NAME"],
    "update and vacuum": [UPDATE_ALL, DELETE_NEWEST, "VACUUM FULL TABLE_NAME"],
    "update": [UPDATE_ALL],
    "retype": [DELETE_NEWEST, "ALTER TABLE TABLE_NAME ALTER n TYPE numeric(9, 0)"],
    "new column": ["ALTER TABLE TABLE_NAME ADD COLUMN u uuid DEFAULT gen_random_uuid()"],
    "sequence": [DELETE_NEWEST, "ALTER SEQUENCE TABLE_NAME_id_seq RESTART WITH 500"],
    "truncate": ["TRUNCATE TABLE_NAME"],
    "reload": [
        "CREATE TEMP TABLE kept AS TABLE TABLE_NAME",
        "TRUNCATE TABLE_NAME",
        "INSERT INTO TABLE_NAME TABLE kept",
    ],
}


@pytest.mark.parametrize(
    ("change", "through"),
    [(change, "table") for change in KEEP_THE_ROWS]
    + [(change, "view") for change in ("vacuum", "update", "sequence", "reload")]
    + [(change, "partitions") for change in ("vacuum", "update and vacuum", "truncate")],
)
def test_maintenance_repeats_nothing(rig, reader, change, through):
    rig.execute(*PARTITIONED * (through == "partitions"), insert(0, 20))
    settings = view(rig) if through == "view" else rig.settings
    reader.open(settings).read(20)
    rig.execute(*KEEP_THE_ROWS[change])
    assert drain(reader) == list(range(20))
    rig.execute(insert(20, 25))
    assert drain(reader.open(settings)) == list(range(25))


@pytest.mark.parametrize("through", ["table", "partitions", "view"])
@pytest.mark.parametrize("refilled", [5, 20, 50])
def test_a_table_that_is_numbered_anew_is_read_from_its_start(rig, reader, through, refilled):
    rig.execute(*PARTITIONED * (through != "table"), insert(0, 20))
    settings = view(rig) if through == "view" else rig.settings
    reader.open(settings).read(20)
    rig.execute("TRUNCATE TABLE_NAME RESTART IDENTITY", insert(20, 20 + refilled))
    assert drain(reader.open(settings) if refilled == 20 else reader) == list(range(20 + refilled))


@pytest.mark.parametrize(
    "change",
    [
        ["DELETE FROM TABLE_NAME", "ALTER SEQUENCE TABLE_NAME_id_seq RESTART"],
        ["TRUNCATE TABLE_NAME", "SELECT setval('TABLE_NAME_id_seq', 1, false)"],
        ["DROP TABLE TABLE_NAME", f"CREATE TABLE TABLE_NAME ({SERIAL})"],
    ],
)
def test_other_ways_to_start_again(rig, reader, change):
    rig.execute(insert(0, 20))
    reader.open(rig.settings).read(20)
    rig.execute(*change, insert(20, 25))
    assert drain(reader) == list(range(25))


@pytest.mark.parametrize(
    "change",
    [
        ["DELETE FROM TABLE_NAME", "SELECT setval('TABLE_NAME_id_seq', 1, false)", insert(20, 25)],
        ["TRUNCATE TABLE_NAME", "SELECT setval('TABLE_NAME_id_seq', 1, false)", insert(20, 50)],
        ["DELETE FROM TABLE_NAME WHERE n < 10", "ALTER SEQUENCE TABLE_NAME_id_seq RESTART", insert(20, 25)],
    ],
)
def test_what_cannot_be_known_stops_until_resume_after_says(rig, reader, change):
    rig.execute(insert(0, 20))
    reader.open(rig.settings).read(20)
    rig.execute(*change)
    for _ in range(2):
        with pytest.raises(InputError, match=r"Cannot tell which rows .* resume_after .* had id 20"):
            drain(reader.open(rig.settings))
    rig.execute("DELETE FROM TABLE_NAME WHERE n NOT BETWEEN 20 AND 24")
    for _ in range(2):  # obeyed once
        assert drain(reader.open(rig.settings | {"resume_after": 0})) == list(range(25))


def test_a_serial_cursor_goes_on_after_a_dump_into_a_new_cluster(rig, reader, second_server, tmp_path):
    rig.execute(insert(0, 20))
    reader.open(rig.settings).read(20)
    rig.execute(insert(20, 25), "DELETE FROM TABLE_NAME WHERE n IN (0, 19)")
    move(rig, second_server, tmp_path)
    rig.execute(insert(25, 30))
    assert drain(reader.open(rig.settings)) == list(range(30))


def test_an_older_dump_is_not_taken_for_the_table(rig, reader, second_server, tmp_path):
    rig.execute(insert(0, 10))
    second_server.restore(rig.server, rig.table)
    rig.execute(insert(10, 20))
    reader.open(rig.settings).read(20)
    second_server.execute(insert(20, 40, rig.table))
    (tmp_path / "dsn").write_text(second_server.dsn)
    with pytest.raises(InputError, match="restored"):
        drain(reader.open(rig.settings))


def test_transaction_ids_after_a_dump_into_a_new_cluster(postgres_server, second_server, reader, tmp_path):
    rig = PostgresRig(postgres_server, tmp_path, XID8)
    use_transaction_ids(postgres_server, 2000)
    rig.execute(insert(0, 20))
    reader.open(rig.settings).read(20)
    move(rig, second_server, tmp_path)
    rig.execute(insert(20, 25))
    position = reader.position
    for reader.position in (None, position):  # a new stream would never reach the restored rows
        with pytest.raises(InputError, match="another cluster"):
            drain(reader.open(rig.settings))
    use_transaction_ids(second_server, int(position["after"][0][1]) + 500)  # it is not healed by catching up
    with pytest.raises(InputError, match=r"another cluster.* id 20"):
        drain(reader.open(rig.settings))
    assert drain(reader.open(rig.settings | {"cursor": "id", "resume_after": 20})) == list(range(25))

    # A cluster that is ahead goes on with higher ids, so nothing is in doubt.
    rig, reader.position, reader.tables = PostgresRig(postgres_server, tmp_path, XID8), None, []
    rig.execute(insert(0, 20))
    reader.open(rig.settings).read(20)
    rig.execute(insert(20, 25))
    move(rig, second_server, tmp_path)
    rig.execute(insert(25, 30))
    reader.open(rig.settings).read(30)
    assert drain(reader) == list(range(30))


@pytest.fixture
def replicate(second_server, tmp_path):
    names = []

    def replicate(rig, columns):
        names.append(rig.table)
        rig.execute("CREATE PUBLICATION TABLE_NAME FOR TABLE TABLE_NAME")
        publisher = f"host=127.0.0.1 port={rig.server.port} user=admin dbname=postgres"
        second_server.execute(
            f"CREATE TABLE {rig.table} ({columns})",
            f"CREATE SUBSCRIPTION {rig.table} CONNECTION '{publisher}' PUBLICATION {rig.table}",
        )
        (tmp_path / "dsn").write_text(second_server.dsn)

    yield replicate
    second_server.execute(*(f"DROP SUBSCRIPTION {name}" for name in names))


def test_a_logical_replica_is_followed_by_its_own_transaction_ids(rig, reader, second_server, replicate):
    replicate(rig, SERIAL)
    with pytest.raises(InputError, match=r"logical replica.* \(tx, \"id\"\)"):
        reader.open(rig.settings)
    second_server.execute(ADD_XID8.replace("TABLE_NAME", rig.table))
    rig.execute(insert(0, 1))
    reader.open(rig.settings).read(1)
    with rig.server.connect() as connection, connection.cursor() as slow:
        slow.execute("BEGIN")
        slow.execute(insert(1, 2, rig.table))
        rig.execute(insert(2, 3))
        reader.read(2)
        slow.execute("COMMIT")
    assert reader.read(3)["n"].to_pylist() == [0, 2, 1]
    rig.execute(UPDATE_ALL, insert(3, 4), UPDATE_ALL)
    reader.read(4)
    assert drain(reader.open(rig.settings)) == [0, 2, 1, 3]


def test_the_publishers_transaction_ids_are_refused(postgres_server, reader, replicate, tmp_path):
    rig = PostgresRig(postgres_server, tmp_path, XID8)
    replicate(rig, XID8)
    reader.open(rig.settings)
    rig.execute(insert(0, 5))
    with pytest.raises(InputError, match="publisher's transaction ids"):
        reader.read(1)


def test_the_cursor_can_be_changed_while_the_order_is_the_same(rig, reader):
    rig.execute(insert(0, 20))
    reader.open(rig.settings).read(20)
    rig.execute(insert(20, 25), ADD_XID8, insert(25, 30))
    reader.open(rig.settings | {"cursor": "tx"}).read(30)
    assert drain(reader.open(rig.settings)) == list(range(30))
    rig.execute("INSERT INTO TABLE_NAME (id, n) VALUES (-1, 30)")
    with pytest.raises(InputError, match="read and unread rows are mixed"):
        reader.open(rig.settings | {"cursor": "id"})


def test_a_view_waits_for_writers_of_the_table_beneath(rig, reader):
    rig.execute(
        "CREATE TABLE TABLE_NAME_shops (id serial PRIMARY KEY, name text)",
        "INSERT INTO TABLE_NAME_shops (name) VALUES ('north')",
        'CREATE VIEW TABLE_NAME_inner AS SELECT id AS "a {b", n,'
        " (SELECT id FROM TABLE_NAME_shops LIMIT 1) AS shop FROM TABLE_NAME",
    )
    query = 'SELECT name, n, "a {b" AS k FROM TABLE_NAME_inner JOIN TABLE_NAME_shops s ON s.id = shop'
    settings = view(rig, query)
    rig.execute("REVOKE ALL ON TABLE_NAME, TABLE_NAME_shops, TABLE_NAME_inner FROM reader")
    with rig.server.connect() as connection, connection.cursor() as slow:
        slow.execute("BEGIN")
        slow.execute(insert(0, 1, rig.table))
        rig.execute(insert(1, 2))
        assert drain(reader.open(settings)) == []
        slow.execute("COMMIT")
    assert reader.read(2).to_pydict() == {"name": ["north"] * 2, "n": [0, 1], "k": [1, 2]}


@pytest.mark.parametrize("counted", [8, 1000])
def test_rows_that_appear_late_in_a_view_are_an_error(rig, reader, monkeypatch, counted):
    monkeypatch.setattr("driftkeel.connectors.postgres.position.COUNTED_ROWS", counted)
    settings = view(rig, "SELECT * FROM TABLE_NAME WHERE note IS NULL")
    rig.execute(insert(0, 10))
    reader.open(settings).read(10)
    rig.execute(insert(10, 20), "UPDATE TABLE_NAME SET note = 'hidden' WHERE n IN (3, 17, 18)")
    assert len(drain(reader)) == 18
    rig.execute("UPDATE TABLE_NAME SET note = NULL WHERE n > 10")
    with pytest.raises(InputError, match="2 appeared behind"):
        drain(reader.open(settings))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ([], range(20, 23)),
        ([DELETE_NEWEST, "VACUUM FULL TABLE_NAME"], range(20, 23)),
        (["TRUNCATE TABLE_NAME RESTART IDENTITY", insert(50, 52)], [50, 51, 20, 21, 22]),
    ],
)
def test_a_position_of_release_0_1_0_resumes(rig, reader, change, expected):
    rig.execute(insert(0, 20))
    with rig.server.connect() as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_relation_filenode('{rig.table}')::int8")
        (file,) = cursor.fetchone()
    reader.position = {"table": f'"public"."{rig.table}"', "storage": file, "after": [["id", "20"]]}
    rig.execute(*change)
    drain(reader.open(rig.settings))
    rig.execute(insert(20, 23))
    assert drain(reader.open(rig.settings)) == list(expected)


def test_a_terminated_connection_is_an_outage(rig, reader):
    rig.execute(insert(0, 5))
    reader.open(rig.settings).read(5)
    rig.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'reader'", insert(5, 8)
    )
    with pytest.raises(ConnectionError):
        reader.idle(30)
    assert drain(reader.open(rig.settings)) == list(range(8))
