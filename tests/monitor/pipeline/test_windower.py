from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftkeel.connectors.payloads import decode
from driftkeel.core.errors import InputError
from driftkeel.monitor.pipeline.windows.windower import Windower, WindowerState
from driftkeel.monitor.settings import StreamSettings

HOUR, YEAR = 3600, 365 * 86_400
START = 1_767_571_200  # Monday 2026-01-05, 00:00 UTC


def timed(seconds):
    stamps = [None if second is None else int(START + second) for second in seconds]
    return pa.table({"ts": pa.array(stamps, pa.timestamp("s", "UTC")), "row": np.arange(len(stamps))})


def steady(hours, rows=50, since=0):
    return [(since + hour) * HOUR + row * HOUR // rows for hour in range(hours) for row in range(rows)]


def cut(table, sizes=None, restart=False, flush=True, **options):
    config = StreamSettings(**{"time": "ts", "window": "1h"} | options)
    windower, windows, offset = Windower(config), [], 0
    for size in [*(sizes or []), len(table)]:
        windows += windower.add(table[offset : offset + size])[0]
        offset = min(offset + size, len(table))
        if restart:
            state, rows = windower.dump()
            windower = Windower(config)
            windower.restore(msgspec.json.decode(msgspec.json.encode(state), type=WindowerState), rows)
    return windows + (windower.flush() if flush else [])


def hours(windows):
    return [((window.start - START) / HOUR, len(window.table)) for window in windows]


def test_counted_windows_carry_their_place_and_times():
    windows = cut(timed(range(25)), [3, 9, 1], window=10)
    assert [(each.number, each.first_row, each.start - START, each.end - START) for each in windows] == [
        (0, 0, 0, 9),
        (1, 10, 10, 19),
        (2, 20, 20, 24),
    ]


def test_counted_windows_keep_rows_without_a_believable_time():
    first, second = cut(timed([80 * YEAR, 1, 2, 3, None, *[None] * 5]), window=5)
    assert (len(first.table), first.start - START, first.end - START) == (5, 1, 3)
    assert (len(second.table), second.start, second.end) == (5, None, None)


def test_a_time_window_closes_at_the_first_row_of_the_next():
    assert hours(cut(timed([*steady(2), 2 * HOUR]), flush=False)) == [(0, 50), (1, 50)]


def test_a_late_row_joins_the_newest_window():
    assert hours(cut(timed([*steady(2), 5, *steady(1, since=1)[-5:]]))) == [(0, 50), (1, 56)]


def test_lateness_keeps_a_window_open_for_rows_out_of_order():
    rng = np.random.default_rng(0)
    seconds = np.array(steady(30))
    seconds = seconds[np.argsort(seconds + rng.uniform(0, 2 * HOUR, len(seconds)))]
    windows = cut(timed(seconds), [7] * 200, lateness="2h")
    for hour, window in enumerate(windows):
        assert window.table["row"].to_pylist() == np.flatnonzero(seconds // HOUR == hour).tolist()
    assert len(windows) == 30


@pytest.mark.parametrize("wild", [70 * YEAR, -50 * YEAR, 30 * HOUR])
@pytest.mark.parametrize("place", [0, 1, 75, 299])
def test_a_wild_timestamp_moves_no_window(wild, place):
    seconds = steady(6)
    seconds[place] = wild
    if (wild, place) == (30 * HOUR, 299):  # the last row of all, after a gap that may be real
        assert hours(cut(timed(seconds))) == [*((hour, 50) for hour in range(5)), (5, 49), (30, 1)]
    else:
        assert hours(cut(timed(seconds))) == [(hour, 50) for hour in range(6)]


def test_a_whole_batch_from_the_far_future_moves_no_window():
    windows = cut(timed([*steady(3), *[70 * YEAR] * 120, *steady(3, since=3)]))
    assert hours(windows) == [(0, 50), (1, 50), (2, 50), (3, 170), (4, 50), (5, 50)]


@pytest.mark.parametrize("gap", [2, 48, 5 * YEAR // HOUR, -1000])
def test_a_real_jump_is_followed_and_every_row_is_in_its_own_hour(gap):
    windows = cut(timed([*steady(3), *steady(6, since=3 + gap)]), flush=False)
    assert hours(windows) == [(hour, 50) for hour in [0, 1, 2, *range(3 + gap, 8 + gap)]]


def test_the_clock_comes_back_from_a_long_spell_in_the_future():
    windows = cut(timed([*steady(3), *[70 * YEAR] * 400, *steady(20, since=3)]))
    assert hours(windows)[4:] == [(hour, 50) for hour in range(3, 23)]


def test_sparse_rows_each_get_their_own_window():
    assert hours(cut(timed(range(0, 500 * HOUR, 5 * HOUR)))) == [(hour, 1) for hour in range(0, 500, 5)]


def test_a_stuck_clock_cannot_fill_memory():
    assert hours(cut(timed([0] * 250), max_window_rows=100)) == [(0, 100), (0, 100), (0, 50)]


def test_rows_after_a_flush_form_a_second_part_of_their_window():
    windower = Windower(StreamSettings(time="ts", window="1h"))
    table = timed(steady(3))
    windows = windower.add(table[:70])[0] + windower.flush() + windower.add(table[70:])[0]
    assert hours(windows) == [(0, 50), (1, 20), (1, 30)]


def test_days_start_at_local_midnight_across_daylight_saving():
    rome = ZoneInfo("Europe/Rome")
    first = datetime(2026, 3, 28, tzinfo=rome).timestamp()
    windows = cut(timed(first - START + HOUR * np.arange(71)), window="1d", timezone="Europe/Rome")
    assert [len(window.table) for window in windows] == [24, 23, 24]
    assert [window.end for window in windows] == [
        datetime(2026, 3, day, tzinfo=rome).timestamp() for day in (29, 30, 31)
    ]


def test_weeks_start_on_monday():
    assert hours(cut(timed(86_400 * np.arange(2, 14)), window="1w")) == [(0, 5), (168, 7)]


def test_time_windows_reject_rows_without_a_time():
    windower = Windower(StreamSettings(time="ts", window="1h"))
    _, (reject,) = windower.add(pa.table({"ts": ["2026-01-05 10:00", "soon"], "x": [1, 2]}))
    assert (reject.reason, reject.text) == ("no usable time in 'ts'", '{"ts":"soon","x":2}')
    _, (reject,) = windower.add(pa.table({"x": [3]}))
    assert reject.reason == "there is no column 'ts'"
    assert windower.open_rows == 1


def test_day_and_month_are_never_guessed_but_are_remembered():
    windower = Windower(StreamSettings(time="ts", window="1d"))
    with pytest.raises(InputError, match="day_first"):
        windower.add(pa.table({"ts": ["01/02/2026"]}))
    windower.add(pa.table({"ts": ["31/01/2026"]}))
    windower.add(pa.table({"ts": ["01/02/2026"]}))
    first, second = windower.flush()
    assert second.start == first.end


def test_a_column_does_not_spill_into_the_window_before():
    windower = Windower(StreamSettings(time="ts", window="1h"))
    windower.add(timed(steady(1)))
    (window,), _ = windower.add(timed([HOUR]).append_column("new", [[1]]))
    assert window.table.column_names == ["ts", "row"]


@pytest.mark.parametrize("batch", [1, 70, 1000])
@pytest.mark.parametrize("nested", [False, True])
def test_a_json_key_that_stops_is_gone_and_one_set_to_null_stays_however_it_is_batched(batch, nested):
    records = [
        {"kept": row if row < 450 else None} | ({"gone": row if row % 9 else None} if row < 450 else {})
        for row in range(1000)
    ]
    lines = [msgspec.json.encode({"row": 1} | ({"in": each} if nested else each)) for each in records]
    config = StreamSettings(window=100)
    windower, prefix = Windower(config), "in." if nested else ""
    bodies = [b"\n".join(lines[start : start + batch]) for start in range(0, 1000, batch)]
    windows = [
        each
        for body in bodies
        for each in windower.add(decode(body, "application/x-ndjson", config).table)[0]
    ]
    before = ["row", f"{prefix}kept", f"{prefix}gone"]
    assert [window.table.column_names for window in windows] == [before] * 5 + [before[:2]] * 5


stretches = st.lists(
    st.tuples(
        st.sampled_from([0, 0, 0, 1, 3, 50, -1, -50, 70 * YEAR // HOUR, -70 * YEAR // HOUR]),  # hours jumped
        st.sampled_from([1, 2, 19, 20, 21, 130]),  # rows
        st.sampled_from([0, 60, 2000, 9000, -500]),  # seconds between rows
        st.booleans(),  # whether the jump lasts
    ),
    max_size=10,
)


@settings(max_examples=150)
@given(
    stretches,
    st.lists(st.integers(0, 60), max_size=25),
    st.sampled_from([{}, {"lateness": "90m"}, {"max_window_rows": 100}, {"window": 7}]),
)
def test_batches_and_restarts_change_nothing_and_no_row_is_lost(stretches, sizes, options):
    seconds, now = [], 0
    for jump, rows, step, lasts in stretches:
        seconds += [now + jump * HOUR + row * step for row in range(rows)]
        now = seconds[-1] if lasts else now
    table = timed(seconds)
    whole = cut(table, **options)
    assert cut(table, sizes, restart=True, **options) == whole
    assert sorted(row for window in whole for row in window.table["row"].to_pylist()) == list(
        range(len(table))
    )
    assert [window.number for window in whole] == list(range(len(whole)))


def test_many_single_rows_are_merged_as_they_wait():
    windower = Windower(StreamSettings(window=10_000))
    table = timed(range(2000))
    for row in range(2000):
        windower.add(table[row : row + 1])
    assert len(windower.dump()[1]) < 300
    assert windower.flush()[0].table == table
