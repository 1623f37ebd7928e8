import numpy as np
import pandas as pd
import pytest

import driftkeel
from driftkeel.connectors.formats import parquet
from driftkeel.connectors.frames import to_table
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.pipeline.windows.windower import Windower
from driftkeel.monitor.replay import inputs, judging
from tests.monitor.replay.orders import BREAK, WINDOW, findings, orders

ROWS = orders()


def replay(data, **options):
    return driftkeel.replay(data, **{"target": "fraud", "time": "ts", "window": WINDOW} | options)


@pytest.fixture(scope="module")
def expected():
    return replay(ROWS)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(inputs, "BATCH_CELLS", 5000)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 5000)


def test_the_fault_is_named_and_the_last_window_stays_open(expected):
    (incident,) = expected.incidents
    assert incident.features[0] == "amount"
    assert BREAK < incident.opened_at_row <= BREAK + 4 * WINDOW
    assert (expected.report.rows, expected.report.windows, expected.reordered) == (16_050, 80, False)


@pytest.mark.parametrize("fewest", [0, 10_000])
def test_summarising_ahead_equals_judging_window_by_window(small_batches, monkeypatch, fewest):
    monkeypatch.setattr(judging, "FEWEST_ROWS", fewest)
    rows = ROWS.assign(late=np.where(ROWS.index > 7000, ROWS.noise[::-1], np.nan))  # voids the digests ahead
    result = replay(rows)
    analysis = Analysis(result.settings)
    for window in Windower(result.settings).add(to_table(rows, result.settings))[0]:
        analysis.observe(window)
    analysis.recompute()
    assert result.report.columns["late"] == "numeric"
    assert (result.incidents, result.report.timeline) == (analysis.incidents, analysis.report().timeline)


def test_every_kind_of_input_gives_the_same_report(expected, tmp_path, small_batches):
    ROWS.to_parquet(tmp_path / "all.parquet")
    (tmp_path / "parts").mkdir()
    ROWS[:5003].to_csv(tmp_path / "parts" / "2.csv", index=False)
    ROWS[5003:].to_json(tmp_path / "parts" / "10.jsonl", orient="records", lines=True, date_format="iso")
    river = ((row, row.pop("fraud")) for row in ROWS.to_dict("records"))
    for data in tmp_path / "all.parquet", [tmp_path / "parts"], river, ROWS.to_dict("records"):
        assert findings(replay(data)) == findings(expected)
    assert findings(replay(ROWS.drop(columns="fraud"), target=ROWS.fraud)) == findings(expected)


@pytest.mark.parametrize("window", [WINDOW, "1h"])
def test_rows_are_taken_in_time_order(tmp_path, small_batches, window):
    ordered = replay(ROWS, window=window)
    for rows in ROWS.sample(frac=1, random_state=0), pd.concat([ROWS.drop(index=5), ROWS[5:6]]):
        rows.to_parquet(tmp_path / "rows.parquet", index=False)
        result = replay(tmp_path / "rows.parquet", window=window)
        assert result.reordered
        assert findings(result) == findings(ordered)


def test_the_order_of_the_file_can_be_kept():
    result = replay(ROWS[::-1], keep_order=True)
    assert not result.reordered
    assert "started predicting" in result.incidents[0].summary


def test_day_and_month_are_settled_by_the_whole_input(small_batches):
    rows = orders(4000).assign(ts=pd.date_range("2026-03-01", periods=4000, freq="5min", tz="UTC"))
    spelt = rows.assign(ts=rows.ts.dt.strftime("%d/%m/%Y"), hour=rows.ts.dt.hour)
    result = replay(spelt, time=["ts", "hour"], window="1d")
    assert (result.settings.day_first, result.report.windows) == (True, 13)
    with pytest.raises(driftkeel.InputError, match="--day-first"):
        replay(spelt[:3000], time=["ts", "hour"], window="1d")


@pytest.mark.parametrize(
    ("options", "meant"),
    [
        ({"target": "frud"}, "fraud"),
        ({"time": "tss"}, "ts"),
        ({"ignore": ["nois"]}, "noise"),
        ({"id": "ag"}, "age"),
    ],
)
def test_a_misspelt_column_suggests_the_nearest(options, meant):
    with pytest.raises(driftkeel.InputError, match=f"{next(iter(options))}: .* Did you mean '{meant}'"):
        replay(ROWS[:500], **options)


@pytest.mark.parametrize(
    ("rows", "step", "window"),
    [
        (40_000, "18s", "1h"),
        (20_000, "15min", "1d"),
        (9000, "30D", 50),
        (4000, None, 20),
        (900_000, None, 1000),
    ],
)
def test_a_window_is_chosen_to_suit_the_input(rows, step, window, monkeypatch):
    monkeypatch.setattr("driftkeel.monitor.replay.job.judge", lambda _, stretches, *__: list(stretches))
    times = {"ts": pd.date_range("1500-01-01", periods=rows, freq=step, unit="s")} if step else {}
    assert driftkeel.replay({"x": np.zeros(rows)} | times, time=step and "ts").window == window


def test_the_chosen_window_does_not_depend_on_the_order(monkeypatch, small_batches):
    monkeypatch.setattr("driftkeel.monitor.replay.sizing.ENOUGH_ROWS", 16_000)
    assert {replay(rows, window=None).window for rows in (ROWS, ROWS.sample(frac=1, random_state=0))} == {
        "15m"
    }


def test_rows_without_a_time_are_counted_as_rejected():
    result = replay(ROWS.assign(ts=ROWS.ts.where(ROWS.index % 100 > 0)), window="1h")
    assert (result.report.rows, result.report.rejected_rows) == (16_050 - 161, 161)
    with pytest.raises(driftkeel.InputError, match="no row has a usable time in 'channel'"):
        replay(ROWS[:100], time="channel")
    with pytest.raises(driftkeel.InputError, match=r"No row can be used.*no usable time in 'channel'"):
        replay(ROWS[:100], time="channel", window="1h", keep_order=True)


def test_a_reference_lets_the_first_windows_be_judged():
    broken = ROWS[BREAK : BREAK + 5 * WINDOW]
    assert not replay(broken).incidents
    assert replay(broken, reference=orders(8000, seed=1)).incidents[0].features[0] == "amount"


def test_a_store_holds_the_same_and_is_never_written_twice(expected, tmp_path, small_batches):
    late = pd.concat([ROWS.drop(index=5), ROWS[5:6]]).reset_index(drop=True)
    assert replay(late, store=tmp_path, stream="orders").incidents == expected.incidents
    assert sorted(path.name for path in tmp_path.iterdir()) == ["orders", "orders.toml"]
    assert len(pd.read_parquet(tmp_path / "orders" / "windows")) == 16_000
    with pytest.raises(driftkeel.InputError, match="exists already"):
        replay(ROWS, store=tmp_path, stream="orders")


def test_a_store_never_replaces_a_config(tmp_path):
    (tmp_path / "orders.toml").write_text("# mine")
    with pytest.raises(driftkeel.InputError, match=r"orders\.toml exists already"):
        replay(ROWS, store=tmp_path, stream="orders")


def test_a_failed_replay_leaves_no_store(tmp_path):
    with pytest.raises(driftkeel.InputError, match="Did you mean"):
        replay(ROWS[:1000], target="frud", store=tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_result_as_a_frame_a_figure_and_a_notebook_view(expected):
    frame = expected.to_frame()
    assert frame.loc[1, "features"][0] == "amount"
    assert abs(frame.loc[1, "onset_time"] - ROWS.ts[BREAK]) <= pd.Timedelta("1h")
    assert "amount" in [label.get_text() for label in expected.plot().axes[0].get_yticklabels()]
    assert "amount stopped predicting" in expected._repr_html_()
    young = replay(ROWS[:10])
    assert list(young.to_frame().dtypes)[-1] == frame.dtypes.iloc[-1]
    assert young.plot().axes[0].texts[0].get_text() == "Not known yet"
