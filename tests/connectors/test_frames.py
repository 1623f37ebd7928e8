from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from river import datasets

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
