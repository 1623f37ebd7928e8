import json

import pandas as pd
import pytest

from driftkeel.connectors.files import read_batches
from driftkeel.connectors.formats.flat_json import parse_flat
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.payloads import decode
from driftkeel.connectors.tables import concat
from driftkeel.core.columns.values import as_text
from driftkeel.core.errors import InputError

ROWS = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
SAVED = {
    "lines": LINES,
    "lines in utf-16": LINES.encode("utf-16"),
    "lines with a bom, gaps and commas": "\ufeff" + LINES.replace("\n", ",\r\n\r\n"),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2),
    "array of lines": "[\n" + LINES.replace("\n", ",\n", 1) + "]",
    "wrapped": json.dumps({"data": ROWS, "page": 1}, indent=2),
    "as jq prints": "".join(json.dumps(row, indent=2) + "\n" for row in ROWS),
    "keys in another case and order": '{"a": 1, "b": "x"}\n{"B": "y", "A": 2}',
}


@pytest.mark.parametrize("name", ["data.json", "data.jsonl"])
@pytest.mark.parametrize("way", SAVED)
def test_any_layout_under_either_name(read, way, name):
    batch = read(SAVED[way], name)
    assert (batch.table.to_pylist(), batch.rejects) == (ROWS, [])


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "table"])
def test_the_layouts_of_pandas(read, orient):
    assert (
        read(pd.DataFrame(ROWS).to_json(orient=orient), "data.json").table.select(["a", "b"]).to_pylist()
        == ROWS
    )


def test_objects_are_flattened_and_lists_stay_text(read):
    rows = [
        {"user": {"age": 3, "home": {"city": "Oslo"}}, "tags": ["é", 1]},
        {"user": None},
        {"user": "guest"},
    ]
    assert read(json.dumps(rows), "data.json").table.to_pydict() == {
        "user.age": [3, None, None],
        "user.home.city": ["Oslo", None, None],
        "user": [None, None, "guest"],
        "tags": ['["é",1]', None, None],
    }


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["7", "7.5", "null"], [7, 7.5, None]),
        (["7", '"seven"', "true"], ["7", "seven", "true"]),
        (["true", "1"], ["true", "1"]),
        (["9007199254740993", "0.5"], ["9007199254740993", "0.5"]),
        (["123456789012345678901234567890"], ["123456789012345678901234567890"]),
        (['"2024-01-01T00:00:00+02:00"'], ["2024-01-01T00:00:00+02:00"]),
        (["Infinity", "1.5"], [float("inf"), 1.5]),
        (['"\\ud83d"'], ["\\ud83d"]),
    ],
)
def test_mixed_types_lose_nothing(read, cells, expected):
    assert (
        read("".join(f'{{"x": {cell}}}\n' for cell in cells), "data.jsonl").table["x"].to_pylist() == expected
    )


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"a": ', "not valid JSON"),
        ("7", "expected an object"),
        ("{}", "no fields"),
        ('{"a":' * 33 + "1" + "}" * 33, "nested"),
        ('{"a":' + "[" * 32 + "]" * 32 + "}", "nested"),
        ('{"a":' + "[" * 100_000, "nested"),
        ('{"a": 1' + "0" * 5000 + "}", "digits"),
    ],
    ids=range(7),
)
def test_a_bad_line_is_quarantined_with_its_number(read, line, reason):
    batch = read(LINES.replace("\n", f"\n\n{line}\n", 1), "data.jsonl")
    (reject,) = batch.rejects
    assert batch.table.to_pylist() == ROWS
    assert reject.origin.endswith("line 3")
    assert reason in reject.reason


ODD_LINES = [
    "",
    "null",
    "7",
    "{}",
    "[]",
    '{"a": 1} {"a": 2}',
    '{"a":',
    '{"a": 1, "a": 2}',
    '{"A": 1}',
    '{"new": 1}',
]
ODD_VALUES = [
    "1.5",
    "true",
    '"7"',
    "null",
    "NaN",
    "Inf",
    "-0",
    "01",
    "1e400",
    "9007199254740993",
    "[1]",
    '{"c": 1}',
]
ODD_VALUES += ['"2024-01-01"', '"\\ud83d"', '"\\ude00"', '" NA"', "1" * 30, "[" * 100_000, '"\udcff"']


@pytest.mark.parametrize("key", "abcd")
def test_the_quick_parser_changes_no_result(key, monkeypatch):
    usual = '{"a": 1, "b": "x", "c": 0.1, "d": null}\n' * 300

    def outcome(line):
        try:
            batch = decode(
                f"{usual}{line}\n".encode(errors="surrogateescape"), "application/x-ndjson", ReadOptions()
            )
        except InputError as error:
            return str(error)
        return {
            name: as_text(batch.table[name]).to_pylist() for name in batch.table.column_names
        }, batch.rejects

    other = '"b": "x"' if key == "a" else '"a": 1'
    lines = ODD_LINES + [f'{{"{key}": {value}, {other}}}' for value in ODD_VALUES]
    assert parse_flat(usual.encode().splitlines()).num_rows == 300
    quick = list(map(outcome, lines))
    monkeypatch.setattr("driftkeel.connectors.formats.json.parse_flat", lambda _: None)
    assert [line[:40] for line, result in zip(lines, quick, strict=True) if outcome(line) != result] == []


def test_nesting_up_to_the_limit_is_read(read):
    assert read('{"a":' * 32 + "1" + "}" * 32, "data.jsonl").table.to_pydict() == {".".join("a" * 32): [1]}


@pytest.mark.parametrize("indent", [None, 1])
def test_a_long_array_is_read_in_blocks_whatever_its_text_looks_like(tmp_path, monkeypatch, indent):
    monkeypatch.setattr("driftkeel.connectors.formats.text.BLOCK", 700)
    monkeypatch.setattr("driftkeel.connectors.formats.json.ARRAY_BYTES", 500)
    rows = [{"n": n, "items": [{"n": 1}, {"n": 2}], "note": '}, {"n" é}, {'} for n in range(200)]
    text = json.dumps(rows, indent=indent, ensure_ascii=False)
    (tmp_path / "a.json").write_text(text, "utf-8")
    tables = [batch.table for batch in read_batches([str(tmp_path)], ReadOptions())]
    assert len(tables) > 10
    assert concat(tables).drop_columns("items").to_pylist() == [
        {"n": n, "note": rows[0]["note"]} for n in range(200)
    ]
    (tmp_path / "a.json").write_text(text[:-1] + "\n,]", "utf-8")
    with pytest.raises(InputError, match=f"line {len(text.splitlines()) + 1},"):
        list(read_batches([str(tmp_path)], ReadOptions()))


def test_a_broken_document_names_the_place(read):
    with pytest.raises(InputError, match="line 3, column 1"):
        read('[\n{"a": 1},\n]', "data.json")


def test_fields_beside_the_records_are_kept(read):
    document = {"amount": 9.5, "a": 0, "data": ROWS}
    assert read(json.dumps(document), "data.json").table.to_pylist() == [
        {"amount": 9.5, "document.a": 0} | row for row in ROWS
    ]


def test_the_quick_parser_joins_its_threads_pieces_in_order_and_types_a_sparse_field(monkeypatch):
    monkeypatch.setattr("driftkeel.connectors.formats.flat_json.PIECE_BYTES", 2_000)
    rows = [{"n": n, "late": f"v{n}" if n > 500 else None} for n in range(1000)]
    lines = [json.dumps(row).encode() for row in rows]
    assert parse_flat(lines).to_pylist() == rows
    assert parse_flat([*lines[:901], b'{"n": "text"}', *lines[901:]]) is None
