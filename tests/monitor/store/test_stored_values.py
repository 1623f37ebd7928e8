"""No change of settings, types or keys loses a stored row or value."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

from driftkeel.connectors import payloads
from driftkeel.connectors.source import Batch
from driftkeel.core.errors import InputError
from driftkeel.monitor.pipeline.memory import MemoryStream
from driftkeel.monitor.pipeline.rare_columns import RARE
from driftkeel.monitor.store import maintenance
from driftkeel.monitor.store.parquet import decode_windows
from driftkeel.monitor.store.verify import verify
from tests.monitor.store.support import (
    configure,
    fill,
    opened,
    orders,
    planted,
    push,
    reopen,
    replayed,
    settled,
    stored_ids,
    window_files,
)
from tests.monitor.store.test_rebuilds import assert_refused

TABLE = orders()


def post(stream, body, content_type="text/csv"):
    batch = payloads.decode(body.encode(), content_type, stream.read_options)
    return stream.append([(batch, ())])[0]


def column(stream, name):
    return [cell for table in filter(len, stream.export()) for cell in table[name].to_pylist()]


@pytest.mark.parametrize("untimed", [range(1000, 1250), range(0, 4000, 7)])
def test_time_windows_and_back_keep_the_rows_that_have_no_time(tmp_path, untimed):
    fill(tmp_path, planted(TABLE, "ts", dict.fromkeys(untimed)))
    report = reopen(tmp_path, window="1h")
    assert (report.rows, report.rejected_rows, report.misplaced_rows) == (4000, 0, len(untimed))
    assert reopen(tmp_path).windows == 40
    assert (stored_ids(tmp_path), verify(tmp_path).problems) == (list(range(4000)), [])


def test_cutting_anew_remembers_which_way_round_the_dates_are(tmp_path):
    days = [f"{day:02d}/03/2026" for day in range(1, 21) for _ in range(30)]
    fill(tmp_path, pa.table({"ts": days, "y": np.arange(600) % 2}), window="1d")
    report = reopen(tmp_path, window="2d")
    assert (report.rows, report.misplaced_rows, report.windows >= 9) == (600, 0, True)


@pytest.mark.parametrize("taken_up", [False, True])
def test_a_mistyped_time_is_refused_while_the_first_window_is_open(tmp_path, taken_up):
    with opened(tmp_path, window="1h") as stream:
        push(stream, TABLE[:50])
        if taken_up:
            stream._window_writer.advance()
            stream._window_writer.remove(
                lambda table: np.zeros(len(table), bool)
            )  # moves them out of the journal
    assert_refused(tmp_path, "there is no column 'tss'", window="1h", time="tss")
    assert reopen(tmp_path, window="1h").rows == 50


def test_a_source_does_not_get_past_its_rows_under_a_mistyped_time(tmp_path):
    with opened(tmp_path, window="1h", time="tss") as stream:
        with pytest.raises(InputError, match="no row has had a column 'tss'"):
            push(stream, TABLE, position={"line": 4000})
        assert (stream.position(), stream.report().rejected_rows) == (None, 0)


@pytest.mark.parametrize("code", [-200, "unknown"])
def test_removing_a_missing_code_brings_its_values_back(tmp_path, code):
    frame = TABLE.to_pandas().astype({"age": object})
    frame.loc[::3, "age"] = code
    text = frame.to_csv(index=False)
    with opened(tmp_path, missing=code) as stream:
        post(stream, text)
        assert column(stream, "age").count(None) == 1334
        clean = payloads.decode(text.encode(), "text/csv", configure(missing=code)).table
        assert settled(stream).relevance == replayed(clean).relevance
    with opened(tmp_path) as stream:
        assert column(stream, "age").count(code) == 1334


def test_a_missing_code_still_holds_for_the_time_and_the_target(tmp_path):
    with opened(tmp_path, missing=-1, id="order_id", window="1h") as stream:
        receipt = post(stream, "order_id,ts,y\n1,1767571200,-1\n2,-1,0\n")
        stream.append_labels([(Batch(pa.table({"order_id": [1], "y": [1]})), ())])
        assert (receipt.rejected, column(stream, "y")) == (1, [1])


def test_rows_in_another_window_than_their_own_are_counted(tmp_path):
    ahead, behind = np.arange(200, 4000), np.arange(3800)
    table = TABLE.take(np.column_stack([ahead, behind]).ravel())
    report = fill(tmp_path, table, window="1h")
    with opened(tmp_path, window="1h") as stream:
        stream.request_seal()
        counted = settled(stream).misplaced_rows
    windows = [window for path in window_files(tmp_path) for window in decode_windows(path.read_bytes())]
    hours = [
        (window.table["ts"].cast(pa.int64()).to_numpy() // 3_600_000 * 3600, window.start)
        for window in windows
    ]
    assert counted == sum(np.count_nonzero(own != start) for own, start in hours) > 3000
    memory = MemoryStream("orders", configure(window="1h"), None)
    memory.add(Batch(table))
    assert memory.report().misplaced_rows == report.misplaced_rows
    assert fill(tmp_path / "ordered", TABLE, window="1h").misplaced_rows == 0


@pytest.mark.parametrize(("proof", "meant"), [("12,5", 1234), ("12.5", 1.234)])
def test_a_stream_keeps_its_decimal_mark_across_pushes_and_restarts(tmp_path, proof, meant):
    other = "0.5" if meant == 1234 else "0,5"
    with opened(tmp_path, time=None) as stream:
        with pytest.raises(InputError, match="fractions or thousands"):
            post(stream, "amount;y\n1.234;1\n")
        post(stream, f"amount;y\n{proof};1\n")
        post(stream, "amount;y\n1.234;1\n")
    with opened(tmp_path, time=None) as stream:
        post(stream, f"Amount;y;rate\n1.234;1;{other}\n")
        post(stream, "amount,y\n1.234,1\n")
        assert column(stream, "amount") == [12.5, meant, meant, 1.234]


def test_a_column_that_has_shown_both_marks_is_not_guessed_at(tmp_path):
    with opened(tmp_path, time=None) as stream:
        post(stream, "amount;y\n12,5;1\n")
        post(stream, "amount;y\n12.5;1\n")
        with pytest.raises(InputError, match="fractions or thousands"):
            post(stream, "amount;y\n1.234;1\n")


@pytest.mark.parametrize(
    ("values", "read"),
    [
        ([10, 10.5, 3], [10, 10.5, 3]),
        ([None, 1, "a"], [None, "1", "a"]),
        ([2**60 + 1, 0.5], [str(2**60 + 1), "0.5"]),
        ([1, 0.5, 2**60 + 1], ["1", "0.5", str(2**60 + 1)]),
        ([True, 2], ["true", "2"]),
    ],
)
def test_pandas_reads_windows_whose_types_differ(tmp_path, values, read):
    for number, value in enumerate(values):
        fill(tmp_path, pa.table({"a": [value], f"new{number}": [1]}), window=1, time=None)
    frame = pd.read_parquet(tmp_path / "windows")
    assert [None if pd.isna(cell) else cell for cell in frame["a"]] == read
    assert frame["new1"].count() == 1
    reopen(tmp_path, window=1, time=None, drop="new1")
    assert "new1" not in pd.read_parquet(tmp_path / "windows")
    assert verify(tmp_path).problems == []


def test_windows_that_are_alike_have_no_other_file_beside_them(tmp_path):
    table = TABLE[:200]
    for kind, value in (pa.time32("s"), 1), (pa.date64(), 0), (pa.list_(pa.int64()), [1]), (pa.null(), None):
        table = table.append_column(str(kind), pa.array([value] * 200, kind))
    fill(tmp_path, table)
    fill(tmp_path, table)
    assert sorted((tmp_path / "windows").iterdir()) == window_files(tmp_path)


def keyed(start, count=1000):
    rows = [{"order_id": n, "items": {f"sku{n}": n}} for n in range(start, start + count)]
    return json.dumps(rows)


def test_ever_new_keys_are_kept_in_one_column_and_can_be_dropped(tmp_path):
    options = {"window": 500, "time": None}
    with opened(tmp_path, **options) as stream:
        for start in range(0, 3000, 1000):
            assert post(stream, keyed(start), "application/json").rows == 1000
        post(stream, json.dumps([{"order_id": 0, "common": 1}] * 20), "application/json")
        assert RARE in settled(stream).ignored
        *_, full, last = stream.export()
    assert full.column_names == ["order_id", RARE]
    assert [json.loads(text) for text in full[RARE].to_pylist()] == [
        {f"items.sku{n}": n} for n in range(2500, 3000)
    ]
    assert last.column_names == ["order_id", "common"]
    reopen(tmp_path, **options, drop="items")
    assert not any(b"sku" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_merged_files_stay_small_in_memory(tmp_path, monkeypatch):
    for name, value in {"RECENT_WINDOWS": 0, "PACK_WINDOWS": 8, "PACK_CELLS": 3 * 600}.items():
        monkeypatch.setattr(maintenance, name, value)
    fill(tmp_path, TABLE[:1600])
    assert max(len(pd.read_parquet(path)) for path in window_files(tmp_path)) == 300
    assert stored_ids(tmp_path) == list(range(1600))


def test_a_source_whose_position_was_lost_does_not_start_again(tmp_path):
    source = {"kind": "folder", "path": "inbox"}
    fill(tmp_path, TABLE[:200], source=source)
    for path in tmp_path.glob("catalogue.sqlite*"):
        path.unlink()
    with opened(tmp_path, source=source) as stream:
        with pytest.raises(InputError, match="would store its rows again"):
            stream.position()
        (tmp_path / "position-lost").unlink()
        assert (stream.position(), settled(stream).rows) == (None, 200)


def test_rows_that_have_only_rare_columns_are_judged(tmp_path):
    with opened(tmp_path, window=500, time=None, target=None) as stream:
        post(stream, json.dumps([{f"k{n}": 1} for n in range(1000)]), "application/json")
        for start in range(1000, 6000, 1000):
            post(stream, json.dumps([{f"k{start + n}": 1} for n in range(1000)]), "application/json")
        assert (settled(stream).rows, stream.report().windows) == (6000, 12)
