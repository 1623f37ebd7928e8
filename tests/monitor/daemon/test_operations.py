"""Rebaseline, mute, export and erase through the command line and HTTP, and a stream that cannot open."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from driftkeel import Monitor
from driftkeel.monitor.cli.main import application
from tests.monitor.daemon.harness import Daemon, wait_until
from tests.monitor.store.support import faulty, steady

TOKEN, READ_TOKEN = "w" * 20, "r" * 20
STREAM = 'target = "y"\ntime = "ts"\nid = "order_id"\nwindow = 100\n'
CONFIG = f"""
[streams.s]
{STREAM}drop = "wieght"
[streams.retrained]
{STREAM}reference = "train.parquet"
[streams.broken]
"""
TABLE = faulty(faulty(steady(80), "amount", 25), "fee", 50, 60)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operations")
    pq.write_table(steady(20, seed=1), folder / "train.parquet")
    (folder / "data" / "broken").mkdir(parents=True)
    (folder / "data" / "broken" / "catalogue.sqlite").write_bytes(b"x" * 50_000)
    env = {"DRIFTKEEL_TOKEN": TOKEN, "DRIFTKEEL_READ_TOKEN": READ_TOKEN}
    with Daemon(folder, CONFIG, env=env, token=TOKEN) as daemon:
        yield daemon


def command(*arguments, url=""):
    env = {"DRIFTKEEL_TOKEN": TOKEN} | ({"DRIFTKEEL_URL": url} if url else {})
    result = CliRunner().invoke(application(), [*map(str, arguments), "--json"], env=env)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def states(document):
    return [(each["features"][0], each["state"]) for each in document["incidents"]]


def test_the_commands_reach_a_running_daemon(daemon, tmp_path):
    pq.write_table(faulty(steady(20, seed=2), "amount", 0), tmp_path / "new.parquet")
    daemon.push("s", TABLE[:4000])
    mark = command("rebaseline", "s", "--reference", tmp_path / "new.parquet", url=daemon.url)["rebaseline"]
    assert command("mute", "s", "fee", "--for", "1h", url=daemon.url)["from_row"] == mark["row"] == 4000
    daemon.push("s", TABLE[4000:])
    assert command("erase", "s", "--id", 7, 8, "--id", 9, url=daemon.url)["rows"] == 3
    document = daemon.settled("s")
    assert (states(document), document["rebaselines"]) == ([("amount", "accepted")], [mark])
    assert "'weight' is being stored" in command("status", url=daemon.url)["streams"][0]["problems"]["drop"]
    command("export", "s", "--to", "2026-01-05T01:00", "-o", tmp_path / "rows.parquet", url=daemon.url)
    assert pq.read_table(tmp_path / "rows.parquet")["order_id"].to_pylist() == [*range(7), *range(10, 100)]
    assert len(daemon.http.get("/v1/streams/s/export?incident=1&format=csv").text.splitlines()) == 1 + 1500


def test_the_commands_work_on_a_stopped_daemons_folder(tmp_path):
    config = tmp_path / "driftkeel.toml"
    config.write_text(f"[streams.s]\n{STREAM}")
    with Monitor(config=config, store=tmp_path / "data") as monitor:
        monitor.update(TABLE[:4000])
    assert (
        command("rebaseline", "s", "--from", "2026-01-06T02:00", "--config", config)["rebaseline"]["row"]
        == 2600
    )
    assert command("erase", "s", "--id", 7, "--config", config)["rows"] == 1
    assert command("export", "s", "-o", tmp_path / "rows.csv", "--config", config)["rows"] == 3999


@pytest.mark.parametrize(
    ("method", "path", "body", "words"),
    [
        ("POST", "mute", {"colum": "fee", "for": "1h"}, "no parameter 'colum'"),
        ("POST", "mute", [], "JSON object"),
        ("POST", "erase", {"ids": "7"}, "Send the ids"),
        ("POST", "erase?id=7", None, "no parameter 'id'"),
        ("POST", "rebaseline?reference=train.parquet", None, "no parameter 'reference'"),
        ("POST", "rebaseline", [{"a": 1}], "needs at least 80"),
        ("GET", "export?format=xlsx", None, "parquet, csv"),
        ("GET", "export?incident=x", None, "number"),
    ],
)
def test_a_wrong_request_is_refused(daemon, method, path, body, words):
    response = daemon.http.request(method, f"/v1/streams/s/{path}", json=body)
    assert (response.status_code, words in response.json()["error"]) == (400, True)


def test_the_read_token_gets_no_rows(daemon):
    reader = {"Authorization": f"Bearer {READ_TOKEN}"}
    assert daemon.http.get("/v1/streams/s/export", headers=reader).status_code == 403


def test_a_reload_notices_a_reference_that_was_replaced(daemon):
    daemon.push("retrained", TABLE[:4000])
    assert states(daemon.settled("retrained")) == [("amount", "open")]
    pq.write_table(faulty(steady(20, seed=2), "amount", 0), daemon.folder / "train.parquet")
    assert daemon.reload(CONFIG)
    daemon.push("retrained", TABLE[4000:4900])
    assert states(daemon.settled("retrained")) == [("amount", "accepted")]


@pytest.mark.slow
def test_a_stream_that_cannot_open_is_reported_until_it_is_mended(daemon):
    status = daemon.http.get("/v1/streams").json()
    assert (status["ready"], status["streams"][-1]["state"]) == (True, "failed")
    assert "not a database" in status["streams"][-1]["problems"]["open"]
    assert "Cannot be opened" in daemon.http.get("/").text
    assert daemon.metric("driftkeel_job_success", stream="broken", task="open") == 0
    assert daemon.post("broken", b"[]", "application/json").status_code == 503
    shutil.move(daemon.data / "broken", daemon.folder)
    wait_until(lambda: daemon.http.get("/v1/streams/broken").is_success)
    assert daemon.metric("driftkeel_job_success", stream="broken", task="open") is None


@pytest.mark.slow
def test_a_folder_source_keeps_no_erased_or_dropped_value(tmp_path):
    (tmp_path / "incoming").mkdir()
    lines = [f"{'planted-id' if row in (0, 249) else row},planted-mail,{row}" for row in range(250)]
    (tmp_path / "incoming" / "a.csv").write_text("\n".join(["id,mail,x", "1,planted-mail,2,3", *lines, ""]))
    source = 'source = { kind = "folder", path = "incoming" }'
    config = f'[streams.s]\nid = "id"\ndrop = "mail"\nwindow = 100\n{source}'

    def found(value):
        return [path.name for path in daemon.data.rglob("*") if path.is_file() and value in path.read_bytes()]

    with Daemon(tmp_path, config) as daemon:
        daemon.settled("s", rows=250)
        assert (bool(found(b"planted-id")), found(b"planted-mail")) == (True, [])
        assert command("erase", "s", "--id", "planted-id", url=daemon.url)["rows"] == 2
        assert found(b"planted") == []
