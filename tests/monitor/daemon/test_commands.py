import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from driftkeel.monitor.cli.main import application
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


@pytest.mark.parametrize("arguments", [[], ["c.toml", "--watch", "."], ["c.toml", "--target", "y"]])
def test_serve_takes_a_config_or_options_but_not_both(arguments):
    result = invoke("serve", *arguments)
    assert (result.exit_code, "config file" in result.stderr) == (2, True)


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
