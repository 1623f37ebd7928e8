import codecs
import csv
import io
import json

import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.payloads import decode
from driftkeel.core.columns.values import as_numbers
from driftkeel.core.errors import InputError

CLEAN = "shop,amount,n\ncafé,1234.5,1\nweb,0.25,2\nweb,,3\nkiosk,7,4\n"
VALUES = {"shop": ["café", "web", "web", "kiosk"], "amount": [1234.5, 0.25, None, 7], "n": [1, 2, 3, 4]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "cp1252": EUROPEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "windows twice": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("0.25", "$0.25"),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales report,,\n,,\n" + CLEAN,
    "title with commas": "Sales, by shop, March\n" + EUROPEAN,
    "metadata": "Exported,2024-01-01\nRows,4\n# note\n" + CLEAN,
    "group names": "Place,Values,\n" + CLEAN,
    "empty rows": CLEAN.replace("web,0", "\n  \n,,\nweb,0") + ",,\n\n",
    "spaces": CLEAN.replace(",", " , ").replace("kiosk ,", ' "kiosk" ,').replace(" 7 ", ' "7"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "header repeated": CLEAN.replace("kiosk", "shop,amount,n\nkiosk"),
    "row names from R": "shop,amount,n\n"
    + "".join(f'"{n}",{row}\n' for n, row in enumerate(CLEAN.split()[1:])),
    **{
        f"missing as {word}": CLEAN.replace(",,", f",{word},")
        for word in ("NA", "null", "#DIV/0!", " n/a", "?")
    },
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_values(read, way):
    batch = read(SAVED[way])
    assert (batch.table.to_pydict(), batch.rejects) == (VALUES, [])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"web,1", "expected 3 fields, found 2"),
        (b"web,1,5,9", "expected 3 fields, found 4"),
        (b'web,"1,9', "quote is not closed"),
        (b'web,1,"9', "quote is not closed"),
        (b"x" * 1_100_000 + b",1,9", "longer than the limit"),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("place", [2, 5])
def test_a_bad_line_is_quarantined_and_costs_no_other(read, line, reason, place):
    lines = CLEAN.replace("kiosk", '"kiosk"').encode().splitlines()
    batch = read(b"\n".join([*lines[:place], line, *lines[place:]]))
    (reject,) = batch.rejects
    assert batch.table.to_pydict() == VALUES
    assert reject.origin.endswith(f"data.csv, line {place + 1}")
    assert reason in reject.reason


@pytest.mark.parametrize(
    ("text", "reason"),
    [(CLEAN + "Total,1241.75,10\n", "total"), (CLEAN.replace("\n", "\n,EUR,-\n", 1), "units")],
)
def test_totals_and_units_are_not_rows(read, text, reason):
    batch = read(text)
    assert batch.table.to_pydict() == VALUES
    assert reason in batch.rejects[0].reason


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01234", "7"], ["01234", "7"]),
        (["9007199254740993", "7"], [9007199254740993, 7]),
        (["9007199254740993", "0.5"], ["9007199254740993", "0.5"]),
        (["123456789012345678901", "7"], ["123456789012345678901", "7"]),
        (["12e45678", "7"], ["12e45678", "7"]),
        (["1" * 500_000 + "x", "7"], ["1" * 500_000 + "x", "7"]),
        (["0x1A", "7"], ["0x1A", "7"]),
        (["inf", "-Infinity", "2"], [float("inf"), -float("inf"), 2]),
        (["1.5e20", "-.5"], [1.5e20, -0.5]),
        (["TRUE", "False"], [True, False]),
        (["+", "-"], ["+", "-"]),
        (["192.168.100.200", "10.100.100.100"], ["192.168.100.200", "10.100.100.100"]),
        (["1.5-", "7"], [-1.5, 7]),
        (["(1.5)", "12.5%"], [-1.5, 12.5]),
        (["2024-01-01", "2024-01-02"], ["2024-01-01", "2024-01-02"]),
    ],
)
def test_typing_a_column_loses_nothing(read, cells, expected):
    assert read("k,x\n" + "".join(f"a,{cell}\n" for cell in cells)).table["x"].to_pylist() == expected


def test_a_wide_table_with_one_odd_column(read):
    columns = {f"g{n}": [n + 0.5, None, -n] for n in range(200)} | {"g70": ["01", "02", None]}
    text = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns), text)
    assert read(text.getvalue()).table.to_pydict() == columns


def test_ambiguous_commas_are_settled_by_the_file_or_the_option_and_never_guessed(read):
    assert read("a;b\n1,234;0,5\n").table["a"].to_pylist() == [1.234]
    assert read("a;b\n1,234;0.5\n").table["a"].to_pylist() == [1234]
    assert read("a;b\n1.234;0,5\n").table["a"].to_pylist() == [1234]
    assert read('a,b\n1.234,"1,2"\n').table["a"].to_pylist() == [1.234]
    assert read("a;b\n1,234;5\n", decimal=",").table["a"].to_pylist() == [1.234]
    assert read("a;b\n1.234;5\n", decimal=",").table["a"].to_pylist() == [1234]
    assert read("a;b\n1.234;0.5\n").table["a"].to_pylist() == [1.234]
    assert read("a\tb\n1.234\t5\n").table["a"].to_pylist() == [1.234]
    for doubtful in "a;b\n1,234;5\n", "a;b\n1.234;5\n", "a\tb\n1.234\t5\n987\t6\n":
        with pytest.raises(InputError, match=r"'a'.*decimal"):
            read(doubtful)


@pytest.mark.parametrize(("mark", "values"), [(",", [1.234, 1234, 7]), (".", [1234, 1.234, 7])])
def test_the_given_mark_also_settles_numbers_with_units(read, mark, values):
    cells = ["1,234 kg", "1.234 kg", "7 kg"]
    for batch in (
        read("a;b\n" + "".join(f"{cell};x\n" for cell in cells), decimal=mark),
        read(json.dumps({"a": cells}), "a.json", decimal=mark),
    ):
        assert as_numbers(batch.table["a"]).tolist() == values


def test_missing_codes_can_be_declared_and_withdrawn(read):
    text = "a;b;c\n-200,0;-200;NA\n1,5;x;none\n"
    table = read(text, missing=[-200, "none"], not_missing=["NA"]).table
    assert table.to_pydict() == {"a": [None, 1.5], "b": [None, "x"], "c": ["NA", None]}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",a,a,\n0,1,2,\n", ["column 1", "a", "a (2)"]),
        ("0,1,2\n0.5,0.1,0.7\n", ["0", "1", "2"]),
        ("Report\ncountry,2019,2020\nPeru,1.5,2.5\n", ["country", "2019", "2020"]),
        (",a,b\nx,y,z\nu,v,w\n", ["column 1", "a", "b"]),
        ('"unit\nprice", b \n1,2\n', ["unit price", "b"]),
        ("a,b,c,d,e\nx,,,,\ny,,,,\nz,1,2,3,4\n", list("abcde")),
        ("x\n1\n2\n", ["x"]),
        ("780,5982,310\n0.5,0.1,0.7\n", ["780", "5982", "310"]),
    ],
)
def test_the_header_is_found_and_its_names_made_distinct(read, text, names):
    assert read(text).table.column_names == names


def test_one_column_beside_an_unnamed_index_has_a_header(read):
    assert read(",score\n0,0.5\n1,0.25\n2,0.75\n").table["score"].to_pylist() == [0.5, 0.25, 0.75]


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "no rows"), ("a,b\n", "no rows"), ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "no header")],
)
def test_a_file_without_a_table_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_block_that_ends_within_the_first_accent_is_still_utf8(read, monkeypatch):
    before = "shop,n\n" + "web,1\n" * 9 + "caf"
    monkeypatch.setattr("driftkeel.connectors.formats.text.BLOCK", len(before) + 1)
    assert read(f"{before}é,2\n".encode()).table["shop"][-1].as_py() == "café"


def test_another_encoding_far_into_a_file_names_the_option(read, monkeypatch):
    monkeypatch.setattr("driftkeel.connectors.formats.text.BLOCK", 64)
    content = ("shop,n\n" + "web,1\n" * 50 + "café,2\n").encode("cp1252")
    assert "--encoding" in read(content).rejects[0].reason
    assert read(content, encoding="cp1252").table["shop"][-1].as_py() == "café"


CELL = st.text('ab1 ,;"\n\ré', max_size=6).map("x{}y".format)


@settings(max_examples=150)
@given(
    rows=st.lists(st.tuples(CELL, st.integers(-99, 99), CELL), min_size=1, max_size=30),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block=st.sampled_from([100, 10_000]),
)
def test_whatever_the_csv_module_writes_is_read_back_at_any_block_size(rows, delimiter, quoting, block):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("p", "q", "r"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("driftkeel.connectors.formats.text.BLOCK", block)
        batch = decode(text.getvalue().encode(), "text/csv", ReadOptions())
    assert batch.table.equals(pa.table(list(map(list, zip(*rows, strict=True))), ["p", "q", "r"]))
    assert not batch.rejects
