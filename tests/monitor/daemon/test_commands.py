import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from driftkeel.monitor.cli.main import application
from tests.monitor.daemon.harness import Daemon, run
from tests.monitor.daemon.receiver import Receiver
from tests.support import free_port, require_program

UNIT = Path(__file__).parents[3] / "deploy" / "driftkeel.service"


def invoke(*arguments):
    return CliRunner().invoke(application(), [str(argument) for argument in arguments])


def test_check_shows_the_streams_and_creates_nothing(tmp_path):
    config = tmp_path / "c.toml"
    config.write_text(
        '[webhooks.w]\nurl = "http://localhost/hunter2"\n[streams.s]\ntime = "ts"\nwindow = "1h"'
    )
    shown, document = invoke("check", config), invoke("check", config, "--json")
    assert (shown.exit_code, "is valid" in shown.stdout, "1h" in shown.stdout) == (0, True, True)
    assert json.loads(document.stdout)["streams"]["s"]["window"] == "1h"
    assert "hunter2" not in shown.stdout + document.stdout
    assert list(tmp_path.iterdir()) == [config]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[streams.s]\nwindwo = 5", "Did you mean 'window'"),
        ('[streams.s]\nreference = "absent.csv"', "absent.csv"),
        (
            '[streams.s]\nsource = { kind = "postgres", table = "t", dsn = { env = "UNSET_DSN" } }',
            "UNSET_DSN",
        ),
        ('[streams.s]\n[webhooks.w]\nurl = "ftp://localhost"', "webhooks.w: url must begin"),
    ],
)
def test_check_refuses_what_serve_would(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    result = invoke("check", tmp_path / "c.toml")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("arguments", [[], ["c.toml", "--name", "s"], ["c.toml", "--target", "y"]])
def test_serve_takes_a_config_or_options_but_not_both(arguments):
    result = invoke("serve", *arguments)
    assert (result.exit_code, "config file" in result.stderr) == (2, True)


def test_check_remarks_on_a_watched_folder_that_is_absent(tmp_path):
    (tmp_path / "c.toml").write_text('[streams.s]\nsource = { kind = "folder", path = "in/*.csv" }')
    result = invoke("check", tmp_path / "c.toml")
    assert (result.exit_code, "there is no folder" in result.stderr) == (0, True)
    (tmp_path / "in").mkdir()
    assert invoke("check", tmp_path / "c.toml").stderr == ""


@pytest.mark.slow
def test_watching_carries_on_from_a_backtest_or_says_that_it_does_not(tmp_path):
    (tmp_path / "incoming").mkdir()
    for name in "past.csv", "incoming/new.csv":
        (tmp_path / name).write_text("x,y\n" + "0.5,1\n1.5,0\n" * 50)
    assert run("replay", tmp_path / "past.csv", "--store", tmp_path / "data").returncode == 0
    with Daemon(tmp_path, arguments=["serve", "data/past.toml", "--watch", "incoming"]) as daemon:
        assert daemon.settled("past", 200)["rows"] == 200
        assert "not served" not in daemon.stderr
    with Daemon(tmp_path, arguments=["serve", "--watch", "incoming", "--data-dir", "data"]) as daemon:
        assert daemon.settled("incoming", 100)["rows"] == 100
        assert [line["streams"] for line in daemon.log if "not served" in line["event"]] == [["past"]]


def test_status_says_when_there_is_no_daemon():
    assert "No daemon answers" in invoke("status", "--url", f"127.0.0.1:{free_port()}").stderr
    with Receiver() as other:
        assert "not Driftkeel" in invoke("status", "--url", other.url).stderr


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/driftkeel/bin/driftkeel", sys.executable))
    result = subprocess.run(
        [require_program("systemd-analyze"), "verify", unit], capture_output=True, text=True
    )
    assert (result.returncode, UNIT.name in result.stderr) == (0, False), result.stderr


def test_output_that_is_not_a_terminal_is_never_wrapped(tmp_path):
    (config := tmp_path / ("a b" * 60)).write_text("[streams.s]")
    assert f"{config} is valid.\n" in run("check", config, env={"COLUMNS": "20"}).stdout
