import random
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest

from driftkeel.core.errors import InputError
from tests.connectors.rigs import PostgresRig

pytestmark = pytest.mark.slow

CURSORS = {
    "serial": "c bigserial PRIMARY KEY",
    "identity": "c int GENERATED ALWAYS AS IDENTITY",
    "xid8": "c xid8 NOT NULL DEFAULT pg_current_xact_id(), k serial PRIMARY KEY",
    "now": "c timestamptz NOT NULL DEFAULT now()",
}


@pytest.fixture
def table(postgres_server, tmp_path):
    return lambda columns: PostgresRig(postgres_server, tmp_path, columns)


def write_slowly(rig, writer):
    chance, committed = random.Random(writer), []
    with rig.server.connect() as connection, connection.cursor() as cursor:
        for transaction in range(25):
            numbers = [writer * 1000 + transaction * 10 + n for n in range(chance.randint(1, 4))]
            cursor.execute("BEGIN")
            for n in numbers:
                time.sleep(chance.random() * 0.02)
                cursor.execute(f"INSERT INTO {rig.table} (n) VALUES ({n})")
            time.sleep(chance.random() * 0.03)
            keep = chance.random() < 0.9
            cursor.execute("COMMIT" if keep else "ROLLBACK")
            committed += numbers * keep
    return committed


@pytest.mark.parametrize("kind", CURSORS)
def test_four_overlapping_writers_lose_no_row(table, reader, monkeypatch, kind):
    monkeypatch.setattr("driftkeel.connectors.postgres.source.IDLE_SECONDS", 0.01)
    monkeypatch.setattr("driftkeel.connectors.postgres.source.PAGE_ROWS", 3)
    rig = table(f"{CURSORS[kind]}, n int")
    settings = rig.settings | {"cursor": "c"}
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write_slowly, rig, writer) for writer in range(4)]
        while not all(writer.done() for writer in writers):
            reader.open(settings).idle(0.4)
    committed = sorted(n for writer in writers for n in writer.result())
    reader.read(len(committed))
    reader.idle(0.1)
    assert sorted(reader.column()) == committed


@pytest.mark.parametrize(
    ("kind", "first", "last"),
    [
        ("serial", "INSERT INTO {0} (n) VALUES (1)", "SELECT 1"),
        ("xid8", "INSERT INTO {0} (n) VALUES (1)", "SELECT 1"),
        ("serial", "SELECT nextval('{0}_c_seq')", "INSERT INTO {0} VALUES (currval('{0}_c_seq'), 1)"),
        ("now", "SELECT 1", "INSERT INTO {0} (n) VALUES (1)"),
    ],
)
def test_a_slow_transaction_is_waited_for(table, reader, kind, first, last):
    rig = table(f"{CURSORS[kind]}, n int")
    with rig.server.connect() as connection, connection.cursor() as slow:
        slow.execute("BEGIN")
        slow.execute(first.format(rig.table))
        rig.execute("INSERT INTO TABLE_NAME (n) VALUES (2)")
        reader.open(rig.settings | {"cursor": "c"}).idle(0.6)
        assert (reader.count, reader.source.lag()) == (0, 1)
        slow.execute(last.format(rig.table))
        slow.execute("COMMIT")
    assert reader.read(2)["n"].to_pylist() == [1, 2]


def test_a_slow_write_straight_into_a_partition_is_waited_for(postgres, reader):
    postgres.execute(
        "DROP TABLE TABLE_NAME",
        "CREATE TABLE TABLE_NAME (n int) PARTITION BY RANGE (n)",
        "CREATE TABLE TABLE_NAME_rest PARTITION OF TABLE_NAME DEFAULT",
    )
    with postgres.server.connect() as connection, connection.cursor() as slow:
        slow.execute("BEGIN")
        slow.execute(f"INSERT INTO {postgres.table}_rest VALUES (1)")
        postgres.execute("INSERT INTO TABLE_NAME VALUES (2)")
        reader.open(postgres.settings | {"cursor": "n"}).idle(0.6)
        slow.execute("COMMIT")
    assert reader.read(2)["n"].to_pylist() == [1, 2]


def test_types_arrive_as_their_values(table, reader):
    rig = table(
        "id serial, price numeric, big numeric, cash money, ip inet, doc jsonb, tags text[], day date,"
        " at timestamptz, wait interval, code char(5), ok boolean"
    )
    rig.execute(
        "INSERT INTO TABLE_NAME VALUES (1, 1.50, 123456789012345678901, 2.25, '10.0.0.1',"
        ' \'{"a": {"b": 2}}\','
        " '{x,y}', 'infinity', '2024-01-01 13:00+01', '90 s', '007', true)",
        "INSERT INTO TABLE_NAME (id, day) VALUES (2, '2024-02-29')",
    )
    first, second = reader.open(rig.settings).read(2).to_pylist()
    assert first == {
        **{
            "id": 1,
            "price": 1.5,
            "big": "123456789012345678901",
            "cash": 2.25,
            "ip": "10.0.0.1/32",
            "doc.a.b": 2,
        },
        **{"tags": '["x","y"]', "day": None, "at": datetime(2024, 1, 1, 12, tzinfo=UTC), "wait": 90.0},
        **{"code": "007", "ok": True},
    }
    assert second["day"] == date(2024, 2, 29)


def test_json_past_a_limit_costs_its_row_only(table, reader):
    rig = table("n serial, doc json")
    deep = "[" * 50 + "]" * 50
    rig.execute(f"INSERT INTO TABLE_NAME (doc) VALUES ('1'), ('{deep}'), ('3')")
    assert reader.open(rig.settings).read(2)["n"].to_pylist() == [1, 3]
    assert "nested" in reader.rejects[0].reason


def test_names_and_keys_stay_text(postgres, reader):
    name, quoted = "a\"; DROP TABLE x; -- '{}' $1", '"a""; DROP TABLE x; -- \'{}\' $1"'
    postgres.execute(
        f"CREATE TABLE {quoted} ({quoted} serial, k text PRIMARY KEY)",
        f"INSERT INTO {quoted} (k) VALUES ('it''s \\')",
    )
    reader.open(postgres.settings | {"table": name}).read(1)
    postgres.execute(f"INSERT INTO {quoted} (k) VALUES ('b')")
    assert reader.read(2).to_pydict() == {name: [1, 2], "k": ["it's \\", "b"]}


def test_a_rewrite_repeats_nothing_and_a_truncation_starts_again(table, reader):
    rig = table("id serial, n int")
    rig.execute("INSERT INTO TABLE_NAME (n) VALUES (0), (1), (2)")
    reader.open(rig.settings).read(3)
    rig.execute("ALTER TABLE TABLE_NAME ALTER n TYPE float8", "INSERT INTO TABLE_NAME (n) VALUES (3)")
    reader.read(4)
    rig.execute("TRUNCATE TABLE_NAME RESTART IDENTITY", "INSERT INTO TABLE_NAME (n) VALUES (4)")
    assert reader.read(5)["n"].to_pylist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ("n int", {}, "no serial, identity or xid8"),
        ("id int GENERATED ALWAYS AS IDENTITY (CACHE 10)", {}, "cached"),
        ("id uuid", {"cursor": "id"}, "its type is uuid"),
        ("order_id serial", {"cursor": "ordr_id"}, "Did you mean 'order_id'"),
        ("id serial", {"table": "nowhere"}, "no table 'nowhere'"),
    ],
)
def test_a_table_that_cannot_be_followed_safely_is_refused(table, reader, columns, settings, message):
    with pytest.raises(InputError, match=message):
        reader.open(table(columns).settings | settings)


@pytest.mark.parametrize(
    ("dsn", "message"),
    [
        ("postgresql://reader:sesame@127.0.0.1:{}/postgres", "password authentication failed"),
        ("postgresql://reader:sesame%zz@127.0.0.1:{}/postgres", "check the connection string"),
        ("host=127.0.0.1 port={} password=open sesame", "check the connection string"),
    ],
)
def test_a_password_appears_in_no_error(postgres, reader, monkeypatch, dsn, message):
    monkeypatch.setenv("DSN", dsn.format(postgres.server.port))
    with pytest.raises(ConnectionError, match=message) as raised:
        reader.open(postgres.settings | {"dsn": {"env": "DSN"}})
    assert "sesame" not in "".join(traceback.format_exception(raised.value))
