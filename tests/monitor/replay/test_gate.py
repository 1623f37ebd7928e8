import json

import numpy as np
import pandas as pd
import pytest

import driftkeel
from tests.monitor.replay.orders import cli, orders

TRAINING, BATCH = orders(8000, seed=1), orders(3000, seed=2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAINING.to_parquet("train.parquet")


def gate(rows, *options, reference=("--reference", "train.parquet")):
    rows.to_parquet("batch.parquet")
    return cli("replay", "batch.parquet", *reference, "--fail-on", "warning", "--window", 1000, *options)


@pytest.mark.parametrize("store", [(), ("--store", "data")])
def test_a_broken_batch_that_fills_no_window_fails(store):
    result = gate(BATCH[:933].assign(amount=BATCH.amount * 1000, age=np.nan), "--json", *store)
    named = {name for incident in json.loads(result.stdout)["incidents"] for name in incident["features"]}
    assert (result.exit_code, named) == (1, {"amount", "age"})


@pytest.mark.parametrize("rows", [40, 933, 1000, 2001, 2500])
def test_a_healthy_batch_without_labels_passes(rows):
    result = gate(BATCH[:rows].drop(columns="fraud"), "--target", "fraud", "--json")
    assert (result.exit_code, json.loads(result.stdout)["incidents"]) == (0, [])


def test_a_target_that_the_stream_had_is_still_missed():
    monitor = driftkeel.Monitor("fraud", window=1000, reference=TRAINING)
    monitor.update(BATCH[:1000])
    assert [each.summary for each in monitor.update(BATCH[1000:].drop(columns="fraud"))] == [
        "fraud was dropped"
    ]


def test_the_very_last_rows_are_judged():
    rows = BATCH[:2003].copy()
    rows.loc[2000:, "amount"] = 1e6
    assert gate(rows).exit_code == 1


@pytest.mark.parametrize("store", [None, "data"])
def test_an_unfinished_time_window_is_judged_and_is_no_loss_of_rows(store):
    rows = orders(4040)
    rows.loc[4000:, "age"] = np.nan
    result = driftkeel.replay(rows, time="ts", window="1h", flush=True, store=store)
    assert [each.features for each in result.incidents] == [["age"]]


def test_a_healthy_unfinished_time_window_passes():
    result = driftkeel.replay(orders(10_040), "fraud", time="ts", window="1h", flush=True)
    assert (result.report.windows, result.incidents) == (51, [])


@pytest.mark.parametrize(
    ("rows", "reference", "reason"),
    [
        (BATCH, (), "no row was judged"),
        (pd.DataFrame({"key": [f"k{n:x}z" for n in range(20_000)]}), (), "no column is watched (key: an id"),
        (BATCH[:3], ("--reference", "train.parquet"), "only 3 rows"),
    ],
)
def test_rows_that_were_not_judged_fail_and_say_why(rows, reference, reason):
    result = gate(rows, reference=reference)
    assert result.exit_code == 1
    assert reason in result.stderr


def test_rejected_rows_fail():
    rows = BATCH.assign(ts=BATCH.ts.mask(BATCH.index == 5))
    result = gate(rows, "--time", "ts", "--window", "1h")
    assert (result.exit_code, "1 row could not be read" in result.stderr) == (1, True)


@pytest.mark.parametrize("store", [None, "data"])
def test_a_monitor_judges_its_open_window_on_flush(store):
    with driftkeel.Monitor("fraud", window=1000, reference=TRAINING, store=store) as monitor:
        assert monitor.update(BATCH[:3].assign(age=np.nan)) == []
        with pytest.raises(driftkeel.InputError, match="too few"):
            monitor.flush()
        assert monitor.update(BATCH[3:300].assign(age=np.nan)) == []
        assert [incident.features for incident in monitor.flush()] == [["age"]]
        assert monitor.flush() == []


@pytest.mark.parametrize("store", [None, "data"])
def test_a_missing_code_in_the_open_window_is_no_value(store):
    settings = {"time": "ts", "window": "30d", "missing": [-200], "store": store}
    with driftkeel.Monitor("fraud", reference=TRAINING, **settings) as monitor:
        monitor.update(BATCH[:300].assign(age=BATCH.age.mask(BATCH.index % 2 == 0, -200)))
        assert [(each.kind, each.features) for each in monitor.flush()] == [("missing", ["age"])]


@pytest.mark.parametrize("store", [None, "data"])
def test_an_incident_of_the_open_window_is_numbered_after_those_of_earlier_baselines(store):
    rows = orders(3500, seed=2)
    rows["ts"] = pd.Timestamp("2026-12-01") + pd.to_timedelta(rows.index * 86.4, "s")
    rows.loc[:999, "age"] = rows.loc[3000:, "amount"] = np.nan
    with driftkeel.Monitor("fraud", time="ts", window="1d", reference=TRAINING, store=store) as monitor:
        monitor.update(rows[:2001])
        monitor.rebaseline(TRAINING)
        monitor.update(rows[2001:])
        assert [each.id for each in monitor.incidents] == [1]
        (found,) = monitor.flush()
    assert (found.id, found.features, found.opened_at_window) == (2, ["amount"], 4)
