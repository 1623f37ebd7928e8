import gzip
import io
import os
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftkeel.core.errors import InputError
from tests.connectors.rigs import numbered

HEADER = "n,amount\n"
SETTLED = 0.7  # seconds in which a file is certainly looked at twice


def lines(start, stop):
    return "".join(f"{n},{n}.5\n" for n in range(start, stop))


def parquet(start, stop):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(numbered(start, stop)), buffer)
    return buffer.getvalue()


def append(path, data):
    with path.open("ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)


def backdate(path):
    os.utime(path, (time.time() - 3600,) * 2)


def test_files_of_every_format_are_read_by_name_and_left_untouched(folder, reader):
    (folder.inbox / "2.csv").write_text(HEADER + lines(0, 3))
    (folder.inbox / "10.parquet").write_bytes(parquet(3, 6))
    (folder.inbox / "11.csv.gz").write_bytes(gzip.compress((HEADER + lines(6, 9)).encode()))
    (folder.inbox / "12.json").write_text('[{"n": 9}]')
    for ignored in ".13.csv", "14.csv.part", "_SUCCESS", "~$15.xlsx":
        (folder.inbox / ignored).write_text(HEADER + lines(100, 101))

    def listing():
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.inbox.iterdir()}

    before = listing()
    reader.open(folder.settings).read(10)
    reader.idle(SETTLED)
    assert (reader.column(), reader.rejects) == (list(range(10)), [])
    assert listing() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", (HEADER + lines(0, 40)).encode()),
        ("a.csv", (HEADER + lines(0, 40)).encode("utf-16")),
        ("a.csv", ("n,note\n" + "".join(f'{n},"two\nlines"\n' for n in range(40))).encode()),
        ("a.jsonl", "".join(f'{{"n": {n}}}\n' for n in range(40)).encode()),
        ("a.json", ("[\n" + ",\n".join(f'{{"n": {n}}}' for n in range(40)) + "\n]").encode()),
        ("a.csv.gz", gzip.compress((HEADER + lines(0, 40)).encode())),
        ("a.parquet", parquet(0, 40)),
    ],
    ids=["csv", "utf-16", "quoted", "jsonl", "json", "gzip", "parquet"],
)
def test_a_file_written_with_pauses_and_restarts_is_read_once_and_whole(folder, reader, name, data):
    settings = folder.settings | {"settle": 0.3}
    for piece in data[:5], data[5 : len(data) // 2 + 3]:
        append(folder.inbox / name, piece)
        reader.open(settings).idle(0.9)
    append(folder.inbox / name, data[len(data) // 2 + 3 :])
    reader.open(settings).read(40)
    assert (reader.column(), reader.rejects) == (list(range(40)), [])


def test_a_number_cut_short_is_not_taken_for_a_value(folder, reader):
    append(folder.inbox / "a.csv", HEADER + "0,1.5\n1,12")
    append(folder.inbox / "b.csv", HEADER + "2,3.5\n")
    reader.open(folder.settings | {"settle": 0.3}).idle(1)
    append(folder.inbox / "a.csv", "34.5\n")
    assert reader.read(3)["amount"].to_pylist() == [1.5, 1234.5, 3.5]


def test_a_last_line_without_a_line_end_keeps_its_place(folder, reader):
    append(folder.inbox / "a.csv", HEADER + lines(0, 3).rstrip())
    append(folder.inbox / "b.csv", HEADER + lines(3, 5))
    reader.open(folder.settings).read(5)
    append(folder.inbox / "a.csv", "\n" + lines(5, 6))
    reader.read(6)
    assert (reader.column(), reader.rejects) == (list(range(6)), [])


def test_text_does_not_overtake_a_file_that_is_still_settling(folder, reader, monkeypatch):
    (folder.inbox / "1.parquet").write_bytes(parquet(0, 2))
    (folder.inbox / "2.csv").write_text(HEADER + lines(2, 4))
    # Time passes between listing the files and reading them, as on a busy machine.
    monkeypatch.setattr(
        "driftkeel.connectors.folder.source.FolderSource._holds_up_others", lambda *_: time.sleep(0.15)
    )
    assert reader.open(folder.settings).read(4)["n"].to_pylist() == [0, 1, 2, 3]


def test_a_log_that_never_falls_quiet_is_followed(folder, reader):
    append(folder.inbox / "log.csv", HEADER)
    reader.open(folder.settings | {"settle": 0.5})
    written = 0
    while reader.count < 8:
        assert written < 200
        append(folder.inbox / "log.csv", lines(written, written + 1))
        written += 1
        reader.step()
    assert reader.column() == list(range(reader.count))


@pytest.mark.slow
def test_rotation_renaming_and_touching_repeat_nothing(folder, reader):
    log = folder.inbox / "log.csv"
    log.write_text(HEADER + lines(0, 3))
    reader.open(folder.settings).read(3)
    append(log, lines(3, 5))
    rotated = log.rename(folder.inbox / "log_1.csv")
    log.write_text(HEADER + lines(5, 7))
    reader.open(folder.settings).read(7)
    rotated.rename(folder.inbox / "old.csv")
    log.touch()
    reader.idle(SETTLED)
    reader.open(folder.settings).idle(SETTLED)
    assert reader.column() == list(range(7))


def test_a_file_saved_again_gives_only_what_is_new(folder, reader):
    export = folder.inbox / "export.csv"
    reader.open(folder.settings)
    for start, stop in (0, 3), (0, 5), (5, 7):
        export.write_text(HEADER + lines(start, stop))
        reader.read(stop)
    assert reader.column() == list(range(7))


def test_an_old_file_that_is_moved_in_is_read(folder, reader):
    folder.write(numbered(0, 2))
    reader.open(folder.settings).read(2)
    (folder.inbox / "0-late.csv").write_text(HEADER + lines(2, 4))
    backdate(folder.inbox / "0-late.csv")
    assert reader.read(4)["n"].to_pylist() == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_a_crash_inside_a_file_resumes_inside_it(folder, reader, monkeypatch, name):
    monkeypatch.setattr("driftkeel.connectors.formats.text.BLOCK", 400)
    monkeypatch.setattr("driftkeel.connectors.formats.parquet.BATCH_ROWS", 50)
    text = (HEADER + lines(0, 150)).encode()
    (folder.inbox / name).write_bytes(
        {"a.csv": text, "a.csv.gz": gzip.compress(text)}.get(name) or parquet(0, 150)
    )
    while reader.count < 150:
        reader.open(folder.settings).read(reader.count + 1)
        reader.source.poll()  # lost in the crash
    assert len(reader.tables) > 2
    assert reader.column() == list(range(150))


def test_a_bad_file_is_reported_once_and_read_when_an_option_mends_it(folder, reader):
    (folder.inbox / "a.csv").write_text('n\n"1,000"\n')
    (folder.inbox / "b.parquet").write_bytes(parquet(0, 5)[:-20])
    (folder.inbox / "c.csv").write_text("n\n7\n")
    backdate(folder.inbox / "a.csv")
    backdate(folder.inbox / "b.parquet")
    reader.open(folder.settings).read(1)
    reader.open(folder.settings, decimal=".").read(2)
    reader.idle(SETTLED)
    assert reader.column() == [7, 1000]
    assert ["decimal" in reader.rejects[0].reason, "damaged" in reader.rejects[1].reason] == [True, True]
    assert len(reader.rejects) == 2


def test_our_own_windows_are_not_read_back(tmp_path, reader):
    (tmp_path / "data/other/windows").mkdir(parents=True)
    (tmp_path / "data/other/windows/0.parquet").write_bytes(parquet(50, 60))
    (tmp_path / "z.csv").write_text(HEADER + lines(0, 2))
    assert reader.open({"kind": "folder", "path": str(tmp_path), "settle": 0}).read(2)["n"].to_pylist() == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("marker", "name"), [("_delta_log", "Delta"), (".hoodie", "Hudi"), ("metadata", "Iceberg")]
)
def test_a_table_format_is_refused_before_any_row_is_read(folder, reader, marker, name):
    (folder.inbox / "table" / marker).mkdir(parents=True)
    (folder.inbox / "table" / marker / "v1.metadata.json").write_text("{}")
    (folder.inbox / "table" / "day=1").mkdir()
    (folder.inbox / "table" / "day=1" / "part-0.parquet").write_bytes(parquet(0, 3))
    with pytest.raises(InputError, match=name):
        reader.open(folder.settings).step()
