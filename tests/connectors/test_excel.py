import io
from datetime import UTC, datetime

import pytest
import xlsxwriter

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.values.times import event_times
from driftkeel.core.errors import InputError, LimitError

TABLE = [["shop", "amount", "ok"], *[["web", n + 0.125, n % 2 == 0] for n in range(1, 9)]]


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd hh:mm", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 1, row)
    return buffer.getvalue()


def rows_of(table):
    return [table.column_names, *(list(row.values()) for row in table.to_pylist())]


def test_the_table_is_found_behind_notes_and_a_title_and_its_total_set_aside(read):
    batch = read(workbook(Notes=[["Read me"]], Data=[["Sales"], [], *TABLE, [], ["Total", 37]]), "a.XLSX")
    assert rows_of(batch.table) == TABLE
    assert batch.rejects[0].origin.endswith("sheet Data, row 13")


def test_only_cells_stored_as_text_are_respelled(read):
    rows = [["a", "zip"], [1.234, "01234"], ["2.345,5", 98765], ["n/a", None]]
    table = read(workbook(Data=rows), "a.xlsx").table
    assert table.to_pydict() == {"a": [1.234, 2345.5, None], "zip": ["01234", "98765", None]}


def test_dates_keep_their_time(read):
    moments = [datetime(2024, 1, 2), datetime(2024, 1, 2, 15, 30)]
    table = read(workbook(Data=[["at", "n"], *[[moment, 1] for moment in moments]]), "a.xlsx").table
    expected = [moment.replace(tzinfo=UTC).timestamp() for moment in moments]
    assert event_times(table, ["at"], ReadOptions()).tolist() == expected


def test_two_tables_need_the_option(read):
    content = workbook(January=TABLE, February=TABLE[:3])
    with pytest.raises(InputError, match=r"--sheet.*January, February"):
        read(content, "a.xlsx")
    assert rows_of(read(content, "a.xlsx", sheet="february").table) == TABLE[:3]


def test_far_corners_are_refused_before_they_are_loaded(read):
    with pytest.raises(LimitError, match="cells"):
        read(workbook(Data={0: ["a"], 1_000_000: [None] * 16_000 + [1]}), "a.xlsx")


def test_a_damaged_workbook_raises_only_input_errors(read):
    content, refused = workbook(Data=TABLE), 0
    for place in range(4, len(content), 23):
        try:
            read(content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :], "a.xlsx")
        except InputError:
            refused += 1
    assert refused > 20
