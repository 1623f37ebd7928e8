from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from river import datasets

import driftkeel
from driftkeel.connectors.frames import river_batches, to_table
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.tables import join
from driftkeel.core.errors import InputError

COLUMNS = {"n": [1, 2], "shop": ["web", None]}
OPTIONS = ReadOptions()


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        {"n": np.array([1, 2]), "shop": np.array([" web ", "NA"])},
        pd.DataFrame(COLUMNS, index=[7, 3]),
        pd.DataFrame(COLUMNS).astype({"n": "Int64", "shop": "category"}),
        pd.DataFrame(COLUMNS).astype(object),
        pd.DataFrame(COLUMNS).set_index("n"),
        pa.table(COLUMNS),
        pa.record_batch(COLUMNS),
        [{"n": np.int64(1), "shop": np.str_("web")}, {"n": Decimal(2), "shop": pd.NA}],
    ],
)
def test_every_way_to_hold_rows_gives_one_table(data):
    assert to_table(data, OPTIONS).to_pydict() == COLUMNS


def test_an_untidy_frame():
    frame = pd.DataFrame(
        {
            0: [1, "two"],
            "user": [{"age": 3}, np.nan],
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "at": [datetime(2024, 1, 1), pd.NaT],
            "band": pd.cut([1, 9], [0, 5, 10]),
        }
    )
    assert to_table(frame, OPTIONS).to_pydict() == {
        "0": ["1", "two"],
        "user.age": [3, None],
        "month": ["2024-01", "2024-02"],
        "at": [datetime(2024, 1, 1), None],
        "band": ["(0, 5]", "(5, 10]"],
    }


@pytest.mark.parametrize(
    "data", [7, "a.csv", [1, 2], {"a": [1], "b": [1, 2]}, np.zeros((2, 2)), pd.Series([1])]
)
def test_what_is_not_a_table_is_refused(data):
    with pytest.raises(InputError):
        to_table(data, OPTIONS)


def test_a_river_stream():
    pairs = list(datasets.Phishing())
    table = join(river_batches(iter(pairs), "fraud")).table
    assert table.to_pylist() == [features | {"fraud": label} for features, label in pairs]


class Stream:
    """Has nothing but the Arrow stream interface."""

    def __init__(self, data):
        self.data = data

    def __arrow_c_stream__(self, requested_schema=None):
        return self.data.__arrow_c_stream__(requested_schema)


FRAME = pl.DataFrame(COLUMNS)


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.cast({"shop": pl.Categorical, "n": pl.UInt8}),
        FRAME.cast({"shop": pl.Enum(["web"]), "n": pl.Decimal(9, 2)}),
        FRAME.to_dict(),
        Stream(FRAME),
        {name: Stream(column) for name, column in FRAME.to_dict().items()},
    ],
    ids=range(7),
)
def test_polars_and_arrow_streams(data):
    assert to_table(data, OPTIONS).to_pydict() == COLUMNS


@pytest.mark.parametrize("data", [pl.Series([1]), Stream(pl.Series([1])), pa.array([1])], ids=range(3))
def test_one_column_is_no_table(data):
    with pytest.raises(InputError):
        to_table(data, OPTIONS)


@pytest.mark.parametrize("wrap", [lambda x: x, Stream, pl.Series.to_frame, lambda y: Stream(y.to_frame())])
@pytest.mark.parametrize("labels", [[0, 1], [True, False], ["no", "yes"]])
def test_a_monitor_takes_polars_rows_and_labels(tmp_path, wrap, labels):
    with driftkeel.Monitor("y", window=2, store=tmp_path) as monitor:
        monitor.update(FRAME, wrap(pl.Series(labels)))
    (stored,) = tmp_path.rglob("*.parquet")
    assert pq.read_table(stored).to_pydict() == COLUMNS | {"y": labels}


LISTS = {"embedding": [[0.5, 1.0], None, [2.0, 3.0]], "tags": [["a"], [], None]}


@pytest.mark.parametrize(
    "data",
    [
        LISTS,
        pa.table(LISTS).to_pylist(),
        pa.table(LISTS).to_pandas(),
        pl.DataFrame(LISTS).cast({"embedding": pl.Array(pl.Float32, 2), "tags": pl.List(pl.Categorical)}),
    ],
    ids=range(4),
)
def test_lists_stay_lists(data):
    assert to_table(data, OPTIONS).to_pydict() == LISTS


def test_a_matrix_is_a_column_of_lists():
    assert to_table({"e": np.eye(2), "n": [1, 2]}, OPTIONS)["e"].to_pylist() == [[1, 0], [0, 1]]


def test_lists_are_stored_whatever_their_items_in_each_batch(tmp_path):
    cells = [[], [1], [0.5], None, [2], "none left"]
    with driftkeel.Monitor(window=3, store=tmp_path) as monitor:
        for cell in cells:
            monitor.update([{"n": 1, "prices": cell}])
    stored = [pq.read_table(path)["prices"].to_pylist() for path in sorted(tmp_path.rglob("*.parquet"))]
    assert stored == [cells[:3], [None, "[2]", "none left"]]
