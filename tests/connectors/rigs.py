"""Real places for rows to come from, each with the same few controls."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pytest
from pydantic import TypeAdapter

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.registry import AnySourceSettings, open_source
from driftkeel.connectors.source import SourceContext
from driftkeel.connectors.tables import concat
from tests.monitor.daemon.harness import wait_until
from tests.support import free_port, require_program

KAFKA_HOST = Path(__file__).with_name("kafka_host.py")
SQL_TYPES = {int: "bigint", float: "float8", str: "text", bool: "boolean"}


class KafkaCluster:
    """librdkafka's built-in cluster, in a process of its own. Its topics have four partitions."""

    def __init__(self):
        pytest.importorskip("confluent_kafka")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([sys.executable, "-P", KAFKA_HOST], text=True, **pipes)
        self.address = self.process.stdout.readline().strip()

    def call(self, *command):
        """One of the rd_kafka_mock_ functions, with its arguments."""
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def close(self):
        self.process.kill()
        self.process.communicate()


class PostgresServer:
    def __init__(self):
        pytest.importorskip("adbc_driver_postgresql")
        folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))), os.environ["PATH"]]
        self.programs = Path(require_program("initdb", os.pathsep.join(folders))).parent
        self.user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        self.folder = Path(tempfile.mkdtemp(prefix="driftkeel-postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port = free_port()
        self._run("initdb", "--username=admin", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
        rules = "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.folder / "data/pg_hba.conf").write_text(rules)
        self.start()
        self.execute(
            "CREATE ROLE reader LOGIN PASSWORD 'hunter2'",
            "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader",
        )
        self.dsn = f"postgresql://reader:hunter2@127.0.0.1:{self.port}/postgres"

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -F"
        options += " -c wal_level=logical -c wal_retrieve_retry_interval=50"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def connect(self):
        from adbc_driver_postgresql import dbapi

        return dbapi.connect(f"postgresql://admin@127.0.0.1:{self.port}/postgres", autocommit=True)

    def execute(self, *statements):
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)

    def restore(self, other, table):
        """Copies a table from another cluster with pg_dump."""
        login = ["-h", "127.0.0.1", "-U", "admin", "-d", "postgres", "-p"]
        dump = subprocess.check_output([self.programs / "pg_dump", *login, str(other.port), "-t", table])
        psql = [self.programs / "psql", "-v", "ON_ERROR_STOP=1", *login, str(self.port)]
        subprocess.run(psql, input=dump, check=True, stdout=subprocess.DEVNULL)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)


class PgBouncer:
    """Transaction pooling. All its clients log in to the server as admin, and share its connections."""

    def __init__(self, server, connections):
        program = require_program("pgbouncer", os.pathsep.join(["/usr/sbin", os.environ["PATH"]]))
        port = free_port()
        self.dsn = f"postgresql://admin@127.0.0.1:{port}/postgres"
        self.psql = [server.programs / "psql", "-At", "-v", "ON_ERROR_STOP=1", self.dsn, "-c"]
        config = server.folder / f"pgbouncer-{port}.ini"
        config.write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={server.port} user=admin\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {connections}\n"
            "server_round_robin = 1\n"
        )
        self.process = subprocess.Popen([program, "--quiet", config], user=server.user, cwd=server.folder)
        wait_until(lambda: subprocess.run([*self.psql, "SELECT 1"], capture_output=True).returncode == 0)

    def execute(self, script):
        return subprocess.check_output([*self.psql, script], text=True).strip()

    def close(self):
        self.process.kill()
        self.process.wait()


class FolderRig:
    def __init__(self, folder):
        self.inbox = folder / "inbox"
        self.inbox.mkdir()
        self.settings = {"kind": "folder", "path": str(self.inbox), "settle": 0.1}
        self.files = 0

    def write(self, rows):
        self.files += 1
        (self.inbox / f"part-{self.files}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    @contextmanager
    def outage(self):
        away = self.inbox.rename(self.inbox.with_name("unmounted"))
        yield
        away.rename(self.inbox)


class KafkaRig:
    def __init__(self, cluster):
        self.cluster = cluster
        self.topic = f"topic-{uuid.uuid4().hex}"
        self.settings = {"kind": "kafka", "brokers": cluster.address, "topic": self.topic}
        self._connect()

    def _connect(self):
        from confluent_kafka import Producer

        # The built-in cluster keeps 5 MiB of each partition.
        config = {"compression.type": "zstd", "enable.idempotence": True, "enable.metrics.push": False}
        self.producer = Producer({"bootstrap.servers": self.cluster.address, "log_level": 0, **config})
        self.producer.list_topics(self.topic, timeout=20)

    def recreate(self, partitions=4):
        assert self.cluster.call("topic_delete", self.topic) == 0
        assert self.cluster.call("topic_create", self.topic, partitions, 1) == 0
        self._connect()

    def send(self, *values, partition=0, **details):
        for value in values:
            self.producer.produce(self.topic, value, partition=partition, **details)
        assert self.producer.flush(30) == 0

    def write(self, rows):
        self.send(*map(json.dumps, rows))

    @contextmanager
    def outage(self):
        self.cluster.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.cluster.process.send_signal(signal.SIGCONT)


class PostgresRig:
    def __init__(self, server, folder, columns="row_id bigserial PRIMARY KEY"):
        self.server = server
        self.table = f"table_{uuid.uuid4().hex}"
        server.execute(f"CREATE TABLE {self.table} ({columns})")
        (folder / "dsn").write_text(server.dsn)
        self.settings = {"kind": "postgres", "dsn": {"file": str(folder / "dsn")}, "table": self.table}

    def execute(self, *statements):
        self.server.execute(*(statement.replace("TABLE_NAME", self.table) for statement in statements))

    def write(self, rows):
        kinds = {
            name: SQL_TYPES[type(value)] for row in rows for name, value in row.items() if value is not None
        }
        self.execute(
            *(f'ALTER TABLE TABLE_NAME ADD IF NOT EXISTS "{name}" {kind}' for name, kind in kinds.items())
        )
        with self.server.connect() as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(self.table, pa.Table.from_pylist(rows).select(list(kinds)), "append")

    @contextmanager
    def outage(self):
        self.server.stop()
        try:
            yield
        finally:
            self.server.start()


class Reader:
    """Plays the store: keeps rows and their position together, and reopens the source from that position."""

    def __init__(self, state):
        self.state = state
        self.source = self.position = None
        self.tables, self.rejects = [], []

    def open(self, settings, **options):
        self.close()
        parsed = TypeAdapter(AnySourceSettings).validate_python(settings)
        self.source = open_source(
            parsed, SourceContext("test", "rows", ReadOptions(**options), self.position, self.state)
        )
        return self

    def step(self):
        if (batch := self.source.poll()) is not None:
            self.tables.append(batch.table)
            self.rejects += batch.rejects
            self.position = json.loads(json.dumps(batch.position))
            self.source.acknowledge(self.position)
        return batch

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, f"{self.count} rows and {self.rejects} came"
            self.step()

    def read(self, rows):
        self.until(lambda: self.count >= rows)
        return concat(self.tables)

    def idle(self, seconds):
        deadline = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > deadline)

    @property
    def count(self):
        return sum(table.num_rows for table in self.tables)

    def column(self, name="n"):
        return concat(self.tables)[name].to_pylist() if self.count else []

    def close(self):
        if self.source is not None:
            self.source.close()
            self.source = None


def numbered(start, stop):
    return [{"n": n, "amount": n / 4, "channel": f"shop {n % 3}"} for n in range(start, stop)]
