"""Runs the examples in docs/sources.md, with only their addresses changed."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from driftkeel.connectors import limits
from driftkeel.monitor.settings import StreamSettings, parse
from tests.monitor.daemon.harness import Daemon
from tests.support import require_program

PAGE = (Path(__file__).parents[2] / "docs/sources.md").read_text()


def examples(heading, language):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL)[1]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def execute(program, script, folder):
    script = script.replace("\ndriftkeel ", f"\n{sys.executable} -m driftkeel ")
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    return subprocess.check_output(
        [program, "-c", script], cwd=folder, env=environment, text=True, timeout=180
    )


def test_each_source_delivers_its_example(tmp_path, kafka_cluster, postgres_server, s3):
    require_program("curl")
    headings = ["HTTP", "Folder", "S3", "Kafka", "PostgreSQL"]
    config = "".join(
        examples(name, "toml")[0].replace("streams.orders", f"streams.{name.lower()}") for name in headings
    )
    (tmp_path / "inbox").mkdir()
    execute("sh", examples("Folder", "sh")[0], tmp_path)
    s3.objects["exports/orders/monday.csv"] = (tmp_path / "inbox/monday.csv").read_bytes()
    execute(
        sys.executable,
        examples("Kafka", "python")[0].replace("localhost:9092", kafka_cluster.address),
        tmp_path,
    )
    create, add_cursor = (script.strip().splitlines() for script in examples("PostgreSQL", "sql"))
    postgres_server.execute(*create)
    config = config.replace("localhost:9092", kafka_cluster.address)
    with Daemon(tmp_path, config, env={"ORDERS_DSN": postgres_server.dsn}) as daemon:
        request = (
            examples("HTTP", "sh")[0].replace("127.0.0.1:9464", daemon.listen).replace("/orders/", "/http/")
        )
        execute("sh", request, tmp_path)
        for name in headings:
            document = daemon.settled(name.lower(), 2)
            assert (document["rows"], document["rejected_rows"]) == (2, 0), name
        postgres_server.execute(*add_cursor, create[1])
        assert daemon.settled("postgresql", 4)["rows"] == 4


def test_the_secure_kafka_example_is_valid():
    stream = tomllib.loads(examples("Avro, SASL and TLS", "toml")[0])["streams"]["orders"]
    assert parse(StreamSettings, stream).source.config["sasl.password"].env == "KAFKA_PASSWORD"


def test_the_files_example(tmp_path):
    document = json.loads(execute("sh", examples("Files", "sh")[0], tmp_path))
    assert (document["rows"], document["rejected_rows"]) == (2, 0)


def test_the_python_example():
    results = []
    exec(examples("Python", "python")[0], {"print": results.append})
    assert [result.report.rows for result in results] == [2, 1250]


def test_the_stated_limits_are_the_real_ones():
    stated = re.findall(r"\| ([\d,]+)( MiB)?[a-z ]* \|$", PAGE.partition("## Limits")[2], re.MULTILINE)
    real = [
        value
        for name, value in vars(limits).items()
        if name.isupper() and isinstance(value, int) and name != "MIB"
    ]
    assert sorted(
        int(number.replace(",", "")) * (limits.MIB if unit else 1) for number, unit in stated
    ) == sorted(real)
