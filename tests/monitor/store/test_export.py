import csv
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftkeel import InputError, Monitor
from driftkeel.monitor.store import export_writer
from tests.monitor.store.support import START, WINDOW, faulty, steady

TABLE = faulty(steady(50), "amount", 25, 32)[:4950]


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    with Monitor(
        "y", time="ts", window=WINDOW, id="order_id", store=tmp_path_factory.mktemp("data")
    ) as monitor:
        monitor.update(TABLE.drop(["y"]))
        monitor.add_labels(TABLE[:4920].select(["order_id", "y"]))
        yield monitor


def test_all_rows_come_with_their_late_labels(monitor, tmp_path):
    assert monitor.export(tmp_path / "all.parquet") == 4950
    rows = pq.read_table(tmp_path / "all.parquet").to_pydict()
    assert rows == TABLE.to_pydict() | {"y": TABLE["y"].to_pylist()[:4920] + [None] * 30}


def test_an_incident_or_a_period_chooses_the_rows(monitor):
    (incident,) = monitor.incidents
    assert monitor.export(incident=1)["order_id"].tolist() == [
        *range(incident.onset_row, incident.closed_at_row)
    ]
    start = datetime.fromtimestamp(START + 1800, UTC)
    assert monitor.export(start=start, end="2026-01-05T03:00+01:00")["order_id"].tolist() == [*range(50, 200)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"incident": 9}, "does not exist"),
        ({"incident": 1, "start": "2026-01-05"}, "either"),
        ({"start": "2026-01-06", "end": "2026-01-05"}, "must come before"),
        ({"start": "2030-01-01"}, "No stored row"),
    ],
)
def test_a_wrong_export_leaves_no_file(monitor, tmp_path, arguments, words):
    with pytest.raises(InputError, match=words):
        monitor.export(tmp_path / "rows.csv", **arguments)
    assert list(tmp_path.iterdir()) == []


def test_columns_that_come_go_and_change_type_lose_no_value(tmp_path, monkeypatch):
    monkeypatch.setattr(export_writer, "GROUP_BYTES", 1)
    with Monitor(window=2, store=tmp_path) as monitor:
        for columns in (
            {"a": [1, 2**60 + 1], "b": [1, 2]},
            {"a": [0.5, 1.5], "b": [0.5, 1]},
            {"c": ["x", "y"]},
        ):
            monitor.update(pa.table(columns))
        monitor.export(tmp_path / "rows.parquet", end=5)
    assert pq.read_table(tmp_path / "rows.parquet").to_pydict() == {
        "a": ["1", str(2**60 + 1), "0.5", "1.5", None],
        "b": [1, 2, 0.5, 1, None],
        "c": [None] * 4 + ["x"],
    }


def test_text_that_looks_like_a_formula_stays_text(tmp_path):
    formulas, plain = ["=1+1", "+SUM(A1)", "-2+3", "@x", '=A("b",\n1)'], ["a=b", "-5", "é"]
    with Monitor(store=tmp_path) as monitor:
        monitor.update(pa.table({"=name": formulas + plain, "n": [-1.5] * 8}))
        monitor.export(tmp_path / "rows.csv")
        assert monitor.export()["=name"].tolist() == formulas + plain
    with (tmp_path / "rows.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "n"]
    assert rows == [[text, "-1.5"] for text in [f"'{formula}" for formula in formulas] + plain]
