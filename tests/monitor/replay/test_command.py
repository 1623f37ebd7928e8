import json
import re
import tomllib

import pyarrow as pa
import pytest

import driftkeel
from driftkeel.monitor.config import load_config
from tests.monitor.daemon.harness import Daemon
from tests.monitor.replay.orders import WINDOW, cli, findings, orders

ROWS = orders()
OPTIONS = ["--target", "fraud", "--time", "ts", "--window", WINDOW]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_parquet("orders.parquet")
    ROWS[:9050].to_csv("calm orders.csv", index=False)


def test_json_is_one_strict_document_and_equals_the_python_result():
    result = cli("replay", "orders.parquet", *OPTIONS, "--json")
    document = json.loads(result.stdout, parse_constant=pytest.fail)
    assert findings(document) == findings(driftkeel.replay(ROWS, "fraud", time="ts", window=WINDOW))
    assert (result.exit_code, document["columns"]["ts"], document["rejected_rows"]) == (0, "ignored", 0)


def test_fail_on_sets_the_exit_status_and_still_prints():
    failed = cli("replay", "orders.parquet", *OPTIONS, "--fail-on", "warning")
    assert failed.exit_code == 1
    assert "amount stopped predicting" in failed.stdout
    assert "1 incident, 1 still open." in failed.stdout
    assert cli("replay", "calm orders.csv", *OPTIONS, "--fail-on", "info").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "no file or folder nowhere.csv"),
        (["orders.parquet", "--target", "frud"], "Did you mean 'fraud'"),
        (["orders.parquet", "--numeric", "agee"], "Did you mean 'age'"),
        (["orders.parquet", "--window", "soon"], "window = 'soon'"),
        (["orders.parquet", "--window", "1h"], "`time` must name a column"),
        (["orders.parquet", "--timezone", "Mars"], "timezone = 'Mars'"),
        (["orders.parquet", "--selector", "pearsen"], "Did you mean 'pearson'"),
        (["orders.parquet", "--fail-on", "loud"], "critical"),
        (["orders.parquet", "--report", "no/report.html"], "no folder no"),
        (["orders.parquet", "--report", "calm orders.csv"], "is not a page"),
        (["orders.parquet", "--store", "data", "--stream", "../up"], "cannot be a name"),
        (["orders.parquet", "--store", "orders.parquet/data"], "Not a directory"),
        (["orders.parquet", "--numeric", "age", "--categorical", "age"], "Choose one"),
    ],
)
def test_a_mistake_is_explained(arguments, message):
    result = cli("replay", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_what_was_chosen_sorted_and_rejected_is_said(tmp_path):
    text = ROWS[::-1].to_csv(index=False).splitlines()
    (tmp_path / "untidy.csv").write_text("\n".join([*text[:50], text[50] + ",1,2", *text[51:]]))
    notes = cli("replay", "untidy.csv", "--time", "ts").stderr
    assert "Chose windows of 15m" in notes
    assert "were sorted" in notes
    assert "Rejected untidy.csv, line 51" in notes


def test_names_cannot_steer_the_terminal():
    ROWS.rename(columns={"amount": "[red]\x1b[2Jx"}).to_parquet("odd.parquet")
    printed = cli("replay", "odd.parquet", *OPTIONS).stdout
    assert "[red]\\x1b[2Jx" in printed
    assert "\x1b" not in printed


def test_the_report_has_the_incident_and_the_profile(tmp_path):
    document = json.loads(cli("replay", "orders.parquet", *OPTIONS, "--report", "r.html", "--json").stdout)
    assert {profile["sample"] for profile in document["profiles"]} == {"history", "recent"}
    assert "amount stopped predicting" in (tmp_path / "r.html").read_text()


def test_options_override_the_chosen_stream_of_a_config(tmp_path):
    (tmp_path / "c.toml").write_text(
        '[streams.a]\ntarget = "fraud"\nignore = ["age", "live only"]\n[streams.b]\n'
    )
    assert "--stream: a, b" in cli("replay", "orders.parquet", "--config", "c.toml").stderr
    printed = cli(
        "replay", "orders.parquet", "--config", "c.toml", "--stream", "a", "--ignore", "noise", "--json"
    )
    document = json.loads(printed.stdout)
    assert (document["name"], document["target"], document["window"]) == ("a", "fraud", 1000)
    assert (document["columns"]["noise"], document["columns"]["age"]) == ("ignored", "numeric")
    assert cli("replay", "orders.parquet", "--config", "c.toml", "--stream", "a").exit_code == 0


@pytest.mark.slow
def test_the_daemon_carries_on_from_a_stored_replay(tmp_path):
    stored = cli("replay", "calm orders.csv", "--target", "fraud", "--time", "ts", "--store", "kept")
    config = re.search(r"driftkeel serve (\S+)", stored.stderr)[1]
    whole = driftkeel.replay(ROWS, config=config)
    with Daemon(tmp_path, arguments=["serve", str(tmp_path / config)]) as daemon:
        daemon.push("calm_orders", pa.Table.from_pandas(ROWS[9050:]))
        live = daemon.settled("calm_orders", rows=len(ROWS))
    assert whole.incidents
    assert live["incidents"] == findings(whole)["incidents"]


def test_init_writes_a_config_that_shows_each_column(tmp_path):
    (tmp_path / "conf").mkdir()
    arguments = ["init", "calm orders.csv", "--target", "fraud", "--watch", "in", "--out", "conf/d.toml"]
    assert cli(*arguments).exit_code == 0
    settings = load_config("conf/d.toml").streams["calm_orders"]
    assert (settings.target, settings.window) == ("fraud", 50)
    assert (tmp_path / settings.source.path).resolve() == tmp_path / "in"
    text = (tmp_path / "conf" / "d.toml").read_text()
    assert re.search(r'# ts = "ignored" +# a timestamp: is this `time`\?', text)
    assert re.search(r'# channel = "categorical" +# 3 values', text)
    assert "exists already" in cli(*arguments).stderr


def test_the_prediction_is_not_listed_as_a_feature(tmp_path):
    ROWS.assign(score=ROWS.amount.rank(pct=True)).to_parquet("scored.parquet")
    shown = cli("replay", "scored.parquet", *OPTIONS, "--prediction", "score", "--report", "r.html").stdout
    assert re.search(r"Prediction +score", shown)
    assert not re.search(r"Numeric .*score", shown)
    assert "The prediction</span>" in (tmp_path / "r.html").read_text("utf-8")


def test_every_prediction_option_is_kept_and_the_estimate_is_shown():
    chance = ROWS.amount.rank(pct=True)
    known = ROWS.fraud.where(ROWS.index < 0.8 * len(ROWS))
    ROWS.assign(p_0=1 - chance, p_1=chance, fraud=known).to_parquet("scored.parquet")
    shown = cli("replay", "scored.parquet", *OPTIONS, "--prediction", "p_0", "--prediction", "p_1").stdout
    assert re.search(r"Estimated +For [\d,]+ rows without labels: brier", shown)
    assert not re.search(r"Numeric .*p_0", shown)


def test_any_column_line_of_init_can_be_uncommented(tmp_path):
    names = ['a "b"', "c.d", "e\\f", "größe", "x = 1 # y"]
    ROWS[:30].set_axis([*names, "fraud"], axis=1).to_parquet("odd.parquet")
    assert cli("init", "odd.parquet", "--window", 500, "--categorical", "größe").exit_code == 0
    text = re.sub(
        r'(?m)^# (.* = "(numeric|categorical|ignored)")',
        r"\1",
        (tmp_path / "driftkeel.toml").read_text("utf-8"),
    )
    assert set(tomllib.loads(text)["streams"]["odd"]["columns"]) == {*names, "fraud"}
