"""Runs the examples of the pages on sources, with only their addresses changed."""

import json
import re
import sys
import tomllib

import pytest

from driftkeel.connectors import limits
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.validation import parse
from tests.manual import examples, execute, read
from tests.monitor.daemon.harness import Daemon
from tests.support import require_program

PAGE, FORMATS = "docs/sources.md", "docs/formats.md"


@pytest.mark.slow
def test_each_source_delivers_its_example(tmp_path, kafka_cluster, postgres_server, s3):
    require_program("curl")
    headings = ["HTTP", "Folder", "S3", "Kafka", "PostgreSQL"]
    config = "".join(
        examples(PAGE, "toml", name)[0].replace("streams.orders", f"streams.{name.lower()}")
        for name in headings
    )
    (tmp_path / "inbox").mkdir()
    execute(examples(PAGE, "sh", "Folder")[0], tmp_path)
    s3.put("orders/monday.csv", (tmp_path / "inbox/monday.csv").read_bytes(), "exports")
    execute(
        examples(PAGE, "python", "Kafka")[0].replace("localhost:9092", kafka_cluster.address),
        tmp_path,
        sys.executable,
    )
    create, add_cursor = (
        examples(PAGE, "sql", heading)[0].strip().splitlines() for heading in ("PostgreSQL", "The cursor")
    )
    postgres_server.execute(*create)
    config = config.replace("localhost:9092", kafka_cluster.address)
    with Daemon(tmp_path, config, env={"ORDERS_DSN": postgres_server.dsn}) as daemon:
        request = (
            examples(PAGE, "sh", "HTTP")[0]
            .replace("127.0.0.1:9464", daemon.listen)
            .replace("/orders/", "/http/")
        )
        execute(request, tmp_path)
        for name in headings:
            document = daemon.settled(name.lower(), 2)
            assert (document["rows"], document["rejected_rows"]) == (2, 0), name
        postgres_server.execute(*add_cursor, create[1])
        assert daemon.settled("postgresql", 4)["rows"] == 4


def test_the_secure_kafka_example_is_valid():
    stream = tomllib.loads(examples(PAGE, "toml", "Avro, SASL and TLS")[0])["streams"]["orders"]
    assert parse(StreamSettings, stream).source.config["sasl.password"].env == "KAFKA_PASSWORD"


def test_the_example_of_resuming_is_valid():
    stream = tomllib.loads(examples(PAGE, "toml", "When the table changes")[0])["streams"]["orders"]
    assert parse(StreamSettings, stream).source.resume_after == 184220


@pytest.mark.slow
def test_the_files_example(tmp_path):
    document = json.loads(execute(examples(FORMATS, "sh", "Files")[0], tmp_path))
    assert (document["rows"], document["rejected_rows"]) == (2, 0)


def test_the_python_example():
    results = []
    exec(examples(FORMATS, "python", "Python")[0], {"print": results.append})
    assert [result.report.rows for result in results] == [2, 1250]


def test_the_stated_limits_are_the_real_ones():
    stated = re.findall(
        r"\| ([\d,]+)( MiB)?[a-z ]* \|$", read(FORMATS).partition("## Limits")[2], re.MULTILINE
    )
    real = [
        value
        for name, value in vars(limits).items()
        if name.isupper() and isinstance(value, int) and name != "MIB"
    ]
    assert sorted(
        int(number.replace(",", "")) * (limits.MIB if unit else 1) for number, unit in stated
    ) == sorted(real)
