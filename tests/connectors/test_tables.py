from datetime import UTC, datetime

import pyarrow as pa
import pytest

from driftkeel.connectors.tables import concat

NOON = datetime(2024, 1, 1, 12, tzinfo=UTC)


def test_columns_are_matched_whatever_their_order_and_spelling():
    tables = [pa.table({"unit_price": [1], "b": [2]}), pa.table({"c": [3], "Unit Price": [4]})]
    assert concat(tables).to_pydict() == {"unit_price": [1, 4], "b": [2, None], "c": [None, 3]}


def test_names_that_differ_only_in_case_within_a_table_stay_apart():
    tables = [pa.table({"T": [1]}), pa.table({"t": [2], "T": [3]}), pa.table({"t": [4]})]
    assert concat(tables).to_pydict() == {"T": [1, 3, None], "t": [None, 2, 4]}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pa.array([1], pa.int8()), [2**40], [1, 2**40]),
        ([1], [2.5], [1.0, 2.5]),
        ([2**53 + 1], [2.0], ["9007199254740993", "2"]),
        (pa.array([2**63], pa.uint64()), [-1], [str(2**63), "-1"]),
        ([7.0], ["07"], ["7", "07"]),
        ([True], [1], ["true", "1"]),
        (pa.nulls(1, pa.string()), [1], [None, 1]),
        (pa.array([NOON], pa.timestamp("s", "Asia/Tokyo")), [NOON], [NOON, NOON]),
    ],
)
def test_differing_types_lose_no_value(first, second, expected):
    assert concat([pa.table({"x": first}), pa.table({"x": second})])["x"].to_pylist() == expected


def test_tables_without_rows_add_nothing():
    assert concat([pa.table({"a": pa.nulls(0)}), pa.table({"b": [1]})]).to_pydict() == {"b": [1]}
    assert concat([]).num_rows == 0
