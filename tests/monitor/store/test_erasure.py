"""After `erase`, and for a dropped column, no file holds the values: as bytes, or once decompressed."""

import shutil
import struct

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftkeel import InputError, Monitor, replay
from driftkeel.connectors.payloads import decode
from driftkeel.connectors.source import Batch, Reject
from driftkeel.monitor.analysis.state import load_summaries
from driftkeel.monitor.store.checkpoints import readable_checkpoints
from driftkeel.monitor.store.verify import verify
from tests.monitor.store.support import (
    configure,
    delivered,
    expire,
    faulty,
    in_brief,
    label,
    opened,
    planted,
    push,
    settled,
    steady,
    stored_ids,
    truncate,
    window_files,
)
from tests.monitor.store.test_crashes import killed_copies

NUMBER = 0.123456789123
ROWS = [
    5,
    *range(5000, 5600, 2),
    6520,
    6560,
]  # among the first bins, in an incident, open, and in the journal
IDS = [f"erased-id-{row}" for row in ROWS]


def secret_table():
    table = faulty(steady(66), "fee", 60)[:6570]
    table = planted(table, "channel", dict.fromkeys(ROWS, "erased-channel") | {5: "erased-level"})
    table = planted(table, "weight", dict.fromkeys(ROWS[:1] + ROWS[-3:], NUMBER))
    table = table.set_column(0, "order_id", table["order_id"].cast(pa.string()))
    return planted(table, "order_id", dict(zip(ROWS, IDS, strict=True)))


def holders(folder):
    """The files that hold a planted value."""
    found, number = [], struct.pack("<d", NUMBER)
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        data = path.read_bytes()
        if path.suffix == ".parquet":
            data += msgspec.json.encode(pq.ParquetFile(path).read().to_pydict())
        if any(value in data for value in (b"erased-", number, str(NUMBER).encode())):
            found.append(path.name)
    for checkpoint in readable_checkpoints(folder):
        samples = load_summaries(checkpoint.analysis).samples
        found += [
            "samples"
            for part in samples.parts + [window.values for window in samples.windows]
            if (part == NUMBER).any()
        ]
    return found


@pytest.mark.parametrize(
    "options", [{}, {"window": "1h"}, {"retention": 62}, {"reference": secret_table()[:2000]}]
)
def test_erased_rows_leave_no_trace(tmp_path, options):
    table, options = secret_table(), options | {"id": "order_id"}
    if "retention" in options:  # the values of a row that is gone are not known
        table = planted(table, "channel", {5: "web"})
    rejects = [
        Reject("a", "bad", text) for text in (f"{IDS[1]},erased-cell", f'{{"order_id":"{IDS[2]}"}}', "7,x")
    ]
    with opened(tmp_path, **options) as stream:
        push(stream, table[:6550].drop(["y"]))
        label(stream, table[:5500])
        expire(stream)
        stream.append([(Batch(table[6550:], rejects), ())])
        before = settled(stream)
        delivered(stream)
        assert "erased-channel" in str(before.incidents)
        assert {"catalogue.sqlite-wal", "a.checkpoint"} <= set(holders(tmp_path))
        erased = stream.erase(IDS)
        assert holders(tmp_path) == []
        gone = "retention" in options
        assert (erased.rows, erased.labels, erased.rejected_rows) == (len(ROWS) - gone, 251 - gone, 2)
        after = settled(stream)
        assert in_brief(after.incidents) == in_brief(before.incidents)
        assert (after.rows, after.windows, after.erased_rows, stream.backlog) == (6570, 65, erased.rows, 0)
        assert delivered(stream) == []
        kept = [key for key in table["order_id"].to_pylist()[300 * gone :] if key not in IDS]
        assert [key for part in stream.export() for key in part["order_id"].to_pylist()] == kept
        expire(stream)
    assert holders(tmp_path) == []
    assert verify(tmp_path).problems == []


def test_a_whole_window_can_be_erased(tmp_path):
    with opened(tmp_path, id="order_id") as stream:
        push(stream, steady(12))
        assert stream.erase([*range(200), "500.0"]).rows == 201
        assert settled(stream).windows == 12
    with opened(tmp_path, id="order_id", window=111) as stream:
        assert (settled(stream).windows, stream.backlog) == (9, 0)
    assert stored_ids(tmp_path) == [key for key in range(200, 1200) if key != 500]
    assert verify(tmp_path).problems == []


def test_a_kill_while_erasing_loses_no_other_row(tmp_path):
    folder, options = tmp_path / "s", {"id": "order_id"}
    with opened(folder, **options) as stream:
        push(stream, steady(3)[:250])
        expire(stream)
        copies = killed_copies(folder, lambda: (stream.erase([150, 220]), stream.erase([151])))
    assert len(copies) > 10
    for copy in copies:
        assert verify(copy).problems == []
        with opened(copy, **options) as stream:
            stream.erase([150, 151, 220])
            assert (settled(stream).erased_rows, stream.damaged) == (3, [])
        assert stored_ids(copy) == [*range(150), *range(152, 200)]


def test_files_that_were_set_aside_are_erased_or_named(tmp_path):
    with opened(tmp_path, id="order_id") as stream:
        push(stream, secret_table()[:300])
        stream.drain()
        shutil.copy(window_files(tmp_path)[0], tmp_path / "windows" / "copy.parquet")
        truncate(window_files(tmp_path)[1])
        stream.maintain()
        with pytest.raises(InputError, match=r"000000001\.parquet cannot be read, and may hold those rows"):
            stream.erase(IDS)
    shutil.rmtree(tmp_path / "damaged")
    assert holders(tmp_path) == []


@pytest.mark.parametrize(
    ("options", "ids", "words"), [({}, [1], "set its `id`"), ({"id": "a"}, [""], "empty")]
)
def test_a_wrong_erase_is_refused(tmp_path, options, ids, words):
    with Monitor(store=tmp_path, **options) as monitor, pytest.raises(InputError, match=words):
        monitor.erase(ids)


def with_secrets(table):
    table = table.append_column("Email", [[f"erased-{row % 7}" for row in range(len(table))]])
    return table.append_column("user.salary", [[NUMBER * (1 + row % 3) for row in range(len(table))]])


def push_bad_rows(stream):
    options = configure()
    bodies = {
        "text/csv": b"ts,email,age\n2026-01-06,erased-a,1\n2026-01-06,erased-b,1,2,3\nnever,erased-c,1\n",
        "application/x-ndjson": b'{"ts":"x","user":{"salary":"erased-d"},"age":1}\n{"email":"erased-e",\n',
    }
    for content_type, body in bodies.items():
        stream.append([(decode(body, content_type, options), ())])
    stream.append_labels([(Batch(pa.table({"order_id": [1], "y": pa.nulls(1), "email": ["erased-f"]})), ())])


def test_a_dropped_column_never_reaches_the_disk(tmp_path):
    table, options = with_secrets(steady(30)), {"drop": ["email", "user"], "window": "1h", "id": "order_id"}
    with opened(tmp_path, table[:1000], **options) as stream:
        push(stream, table)
        push_bad_rows(stream)
        assert holders(tmp_path) == []
        expire(stream)
        report = settled(stream)
    assert (holders(tmp_path), report.rows, report.rejected_rows) == ([], 3001, 5)
    assert {"Email", "user.salary"}.isdisjoint(
        report.columns | replay(table, drop=options["drop"]).report.columns
    )


@pytest.mark.parametrize("retention", [None, 25])
def test_a_column_that_is_dropped_later_is_taken_out_of_what_was_stored(tmp_path, retention):
    table, options = with_secrets(steady(60)), {"window": "1h", "id": "order_id", "retention": retention}
    table = planted(table, "Email", dict.fromkeys(range(3000, 4000), "erased-new"))
    with opened(tmp_path, table[:1000], **options) as stream:
        push(stream, table[:3950])
        push_bad_rows(stream)
        expire(stream)
        push(stream, table[3950:4000])
        assert "erased-new" in str(stream.report().incidents)
    with opened(tmp_path, table[:1000], drop=["email", "user"], **options) as stream:
        push(stream, table[4000:])
        expire(stream)
        report = settled(stream)
    assert (holders(tmp_path), report.rows, report.rebaselines) == ([], 6001, [])
    assert (in_brief(report.incidents), "Email" in report.columns) == ([(1, "Email", "accepted")], False)
    assert verify(tmp_path).problems == []


def test_a_column_with_a_role_cannot_be_dropped():
    with pytest.raises(InputError, match="must be stored"):
        Monitor("y", drop="Y")


def test_only_quarantined_rows_that_name_the_id_are_erased(tmp_path):
    naming, others = (
        ["7,a", 'b;"7"', '{"order_id": 7.0}'],
        ["17,7.5", "2026-7-1", '{"order_id": 8, "age": 7}'],
    )
    with opened(tmp_path, id="order_id") as stream:
        stream.append([(Batch(pa.table({}), [Reject("a", "bad", text) for text in naming + others]), ())])
        assert stream.erase([7]).rejected_rows == len(naming)
