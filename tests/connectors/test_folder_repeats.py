"""Files that repeat the rows of others, and files that only seem to."""

import random
import shutil
from contextlib import closing

import pyarrow as pa
import pytest

from driftkeel.connectors.folder.deduplication import CORRECTION
from driftkeel.connectors.folder.hashing import column_key, differ_in_one_cell, hash_rows
from driftkeel.connectors.folder.settings import FolderSettings
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.registry import open_source
from driftkeel.connectors.source import SourceContext
from tests.connectors.folders import FORMATS, append, compress, drain, encode, hurry, orders, save


@pytest.fixture
def read(folder, reader, monkeypatch):
    """Restarts the source, reads to the end, and gives the count of rows so far."""
    hurry(monkeypatch)
    return lambda **options: drain(reader.open(folder.settings | {"settle": 0.001}, **options)).count


def flags(chance, count, share=0.5):
    """Rows without an id, most of which equal many others."""
    return [
        {"fraud": int(chance.random() < share), "web": int(chance.random() < share)} for _ in range(count)
    ]


def shuffled(rows):
    return random.Random(0).sample(rows, len(rows))


def test_a_row_has_one_hash_whatever_its_types_and_column_order():
    typed = pa.table({"n": [10, 7, None], "x": [1.5, 2.0, -0.0], "ok": [True, False, None]})
    text = pa.table({"OK": ["true", "false", None], "x": ["1.5", "2", "0"], "n": [10.0, 7.0, None]})
    assert hash_rows(typed).tolist() == hash_rows(text.append_column("new", pa.nulls(3))).tolist()
    alike = [{"a": "007", "b": 1}, {"a": "7", "b": 1}, {"a": "1", "b": 7}, {"a": "7", "b": None}]
    alike += [{"a": "7", "b": 2**60}, {"a": "7", "b": 2**60 + 1}, {"a": str(2**60)}, {"a": str(2**60 + 1)}]
    rows = hash_rows(pa.Table.from_pylist(alike))
    assert len(set(rows["hash"])) == len(alike)
    one_cell = differ_in_one_cell(rows[:4], rows[[4] * 4], map(column_key, "ab"))
    assert one_cell.tolist() == [False, True, False, True]


def test_a_list_is_hashed_by_its_items_and_their_order():
    lists = [[1.0, 2.0], [2.0, 1.0], [1.0, 2.0, None], [], None, [1.0, 2.0]]
    hashes = hash_rows(pa.table({"vector": lists}))["hash"].tolist()
    assert [hashes.index(each) for each in hashes] == [0, 1, 2, 3, 4, 0]
    assert hash_rows(pa.table({"vector": pa.array([[1, 2]], pa.list_(pa.int8(), 2))}))["hash"] == hashes[0]


@pytest.mark.parametrize("count", [1, 3, 500])
def test_compressing_a_read_file_adds_only_its_unread_rows(folder, reader, read, count):
    log = save(folder.inbox / "a.csv", orders(0, count))
    read()
    append(log, orders(count, count + 2))
    compress(log)
    read()
    assert reader.column() == list(range(count + 2))


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("count", [3, 500])
def test_a_copy_of_the_latest_file_adds_nothing(folder, reader, read, suffix, count):
    for day in range(3):
        path = save(folder.inbox / f"{day}.{suffix}", orders(day * count, (day + 1) * count))
        shutil.copy(path, folder.inbox / f"latest.{suffix}")
        read()
    assert (reader.column(), reader.rejects) == (list(range(3 * count)), [])


@pytest.mark.parametrize("copy", ["0-first.csv", "last.csv"])
def test_a_growing_file_and_its_refreshed_copy_are_read_once(folder, reader, read, copy):
    log = save(folder.inbox / "app.csv", orders(0, 10))
    for start in range(10, 70, 10):
        append(log, orders(start, start + 4))
        shutil.copy(log, folder.inbox / copy)
        append(log, orders(start + 4, start + 10))
        read()
    assert reader.column() == list(range(70))


def test_a_file_and_its_copy_may_part(folder, reader, read):
    log = save(folder.inbox / "a.csv", flags(random.Random(0), 100))
    copy = shutil.copy(log, folder.inbox / "b.csv")
    assert read() == 100
    for path, values in (log, [0, 1, 1]), (copy, [1]), (copy, [1, 1]):
        append(path, [{"fraud": value, "web": value} for value in values])
        read()
    assert (reader.count, reader.rejects) == (106, [])


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "spans", [[(0, 2), (0, 3), (0, 200)], [(0, 100), (20, 120), (110, 200)], [(0, 150), (0, 50), (0, 200)]]
)
def test_an_export_that_grows_rolls_or_shrinks_gives_each_row_once(folder, reader, read, suffix, spans):
    for span in spans:
        save(folder.inbox / f"export.{suffix}", orders(*span))
        read()
    assert (reader.column(), reader.rejects) == (list(range(200)), [])


@pytest.mark.parametrize("arrange", [list, lambda rows: rows[::-1]], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("rows", [orders(0, 2000), flags(random.Random(0), 2000, 0.1)], ids=["ids", "flags"])
def test_a_rolling_export_gives_each_row_once(folder, read, arrange, dated, rows):
    for start in range(0, 1001, 250):
        save(folder.inbox / f"export{start * dated}.csv", arrange(rows[start : start + 1000]))
        assert read() == start + 1000


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("row", [0, 50, 99])
def test_a_corrected_cell_is_quarantined_and_repeats_no_row(folder, reader, read, suffix, row):
    rows = orders(0, 110)
    save(folder.inbox / f"a.{suffix}", rows[:100])
    read()
    rows[row]["amount"] = 123456.75
    for stop in 100, 110:
        save(folder.inbox / f"a.{suffix}", rows[:stop])
        read()
    assert reader.column() == list(range(110))
    assert [(reject.reason, "123456.75" in reject.text) for reject in reader.rejects] == [(CORRECTION, True)]


def test_a_correction_of_the_same_length_in_a_large_file_is_noticed(folder, reader, read):
    rows = orders(0, 20_000)
    save(folder.inbox / "a.csv", rows)
    read()
    rows[10_000]["channel"] = "shop 9"
    save(folder.inbox / "a.csv", rows)
    assert (read(), len(reader.rejects)) == (20_000, 1)


@pytest.mark.parametrize("rows", [orders(0, 1010), flags(random.Random(0), 1010)], ids=["ids", "flags"])
def test_rows_inserted_in_the_middle_are_the_only_new_ones(folder, read, rows):
    save(folder.inbox / "a.csv", rows[:400] + rows[410:])
    read()
    save(folder.inbox / "a.csv", rows)
    assert read() == 1010


@pytest.mark.parametrize("columns", [["n", "amount", "channel", "a", "b"], ["n", "channel"]])
def test_an_export_that_gains_columns_or_loses_one_holds_the_same_rows(folder, reader, read, columns):
    save(folder.inbox / "a.csv", orders(0, 100))
    read()
    save(folder.inbox / "a.csv", [{name: row.get(name, 1) for name in columns} for row in orders(0, 120)])
    read()
    assert reader.column() == list(range(120))


@pytest.mark.parametrize(("before", "after"), [(1, 1), (1, 5), (4, 1), (6, 7)])
@pytest.mark.parametrize("same_names", [False, True])
def test_an_overwritten_partition_gives_only_its_new_rows(folder, reader, read, before, after, same_names):
    for run, (parts, count) in enumerate([(before, 600), (after, 700), (before, 700), (after, 750)]):
        shutil.rmtree(folder.inbox / "day=1", ignore_errors=True)
        read()
        rows = shuffled(orders(0, count))
        for part in range(parts):
            save(folder.inbox / f"day=1/part-{part}-{run * (not same_names)}.parquet", rows[part::parts])
        read()
        assert (sorted(reader.column()), reader.rejects) == (list(range(count)), [])


def test_a_partition_too_large_to_keep_in_memory_is_recognised_by_a_sample(folder, reader, read, monkeypatch):
    monkeypatch.setattr("driftkeel.connectors.folder.replaced_rows.SAMPLE_ROWS", 500)
    for run, (parts, count) in enumerate([(20, 4000), (3, 4500)]):
        shutil.rmtree(folder.inbox / "day=1", ignore_errors=True)
        rows = shuffled(orders(0, count))
        for part in range(parts):
            save(folder.inbox / f"day=1/part-{part}-{run}.parquet", rows[part::parts])
        assert read() == count


def test_a_copy_with_some_rows_taken_out_adds_nothing(folder, read):
    save(folder.inbox / "a.parquet", orders(0, 100))
    save(folder.inbox / "b.parquet", [row for row in orders(0, 100) if row["n"] % 10 != 5])
    assert read() == 100


def test_a_source_of_labels_passes_a_correction_on(folder, read, reader):
    rows, position, stored = [{"id": n, "y": n % 2} for n in range(50)], None, []
    for label in 1, 0:
        rows[7]["y"] = label
        save(folder.inbox / "a.csv", rows)
        settings = FolderSettings(path=str(folder.inbox), settle=0)
        context = SourceContext("test", "labels", ReadOptions(), position, reader.state)
        with closing(open_source(settings, context)) as source:
            for batch in filter(None, [source.poll() for _ in range(5)]):
                position = batch.position
                stored += batch.table.to_pylist()
    assert stored[50:] == [{"id": 7, "y": 0}]


def test_files_joined_or_sorted_into_another_add_nothing(folder, reader, read):
    for start in range(0, 90, 30):
        save(folder.inbox / f"{start}.csv", orders(start, start + 30))
    read()
    save(folder.inbox / "joined.parquet", orders(0, 95))
    read()
    save(folder.inbox / "sorted.jsonl", shuffled(orders(0, 100)))
    read()
    assert sorted(reader.column()) == list(range(100))


def test_a_bad_line_is_quarantined_once(folder, reader, read):
    (folder.inbox / "a.csv").write_bytes(encode(orders(0, 20), "csv") + b"1,2,3,4\n")
    read()
    compress(folder.inbox / "a.csv")
    assert (read(), len(reader.rejects)) == (20, 1)


def test_a_changed_option_does_not_make_old_rows_new(folder, read):
    save(folder.inbox / "a.parquet", orders(0, 90))
    read()
    read(missing=["shop 1", "shop 2"])
    save(folder.inbox / "a.parquet", orders(0, 100))
    assert read(missing=["shop 1", "shop 2"]) == 100


@pytest.mark.parametrize("arrange", [list, shuffled])
def test_a_file_too_large_to_hold_is_compared_across_crashes(folder, reader, read, monkeypatch, arrange):
    monkeypatch.setattr("driftkeel.connectors.formats.parquet.BATCH_ROWS", 40)
    monkeypatch.setattr("driftkeel.connectors.folder.deduplication.LOOK_AHEAD_BYTES", 1000)
    save(folder.inbox / "a.parquet", orders(0, 400))
    read()
    save(folder.inbox / "a.parquet", arrange(orders(100, 600)))
    while reader.count < 600:
        reader.open(folder.settings | {"settle": 0}).read(reader.count + 1)
        reader.source.poll()  # lost in the crash
    read()
    assert sorted(reader.column()) == list(range(600))


EQUAL_BY_CHANCE = {
    "flags": lambda chance, _: flags(chance, 200),
    "rare flags": lambda chance, _: flags(chance, 300, 0.01),
    "sorted flags": lambda chance, _: sorted(flags(chance, chance.randint(290, 310)), key=str),
    "categories": lambda chance, _: [
        {"a": chance.randrange(30), "b": chance.randrange(9)} for _ in range(200)
    ],
    "a cycle": lambda _, file: [{"a": n % 7, "b": n % 2} for n in range(file * 101, file * 101 + 101)],
    "the same start": lambda _, file: orders(0, 15) + orders(100 + file * 85, 185 + file * 85),
    "scattered rows": lambda _, file: shuffled(orders(0, 15) + orders(100 + file * 85, 185 + file * 85)),
    "a catalogue": lambda chance, _: chance.choices(orders(1000, 2000), k=300),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", EQUAL_BY_CHANCE)
@pytest.mark.parametrize("earlier", ["stay", "are removed", "are overwritten"])
def test_files_that_merely_hold_equal_rows_are_read_whole(folder, reader, read, kind, earlier):
    chance, written = random.Random(0), 0
    for file in range(12):
        rows = EQUAL_BY_CHANCE[kind](chance, file)
        path = save(folder.inbox / f"{file * (earlier != 'are overwritten')}.csv", rows)
        written += len(rows)
        assert (read(), reader.rejects) == (written, [])
        if earlier == "are removed":
            path.unlink()


def test_small_files_of_few_values_are_read_whole_after_a_clean_up(folder, read):
    chance = random.Random(0)
    for turn in range(1, 4):
        for path in folder.inbox.iterdir():
            path.unlink()
        for file in range(60):
            rows = [{"a": chance.randrange(3), "b": chance.randrange(2)} for _ in range(3)]
            (folder.inbox / f"{turn}-{file}.jsonl").write_bytes(encode(rows, "jsonl"))
        assert read() == 180 * turn


@pytest.mark.parametrize("arrange", [list, shuffled])
def test_files_that_stay_and_share_most_of_their_rows_are_read_whole(folder, read, arrange):
    for file in range(3):
        save(folder.inbox / f"{file}.csv", arrange(orders(0, 80) + orders(100 + 20 * file, 120 + 20 * file)))
    assert read() == 300


def test_equal_files_of_one_row_of_a_cycle_or_in_other_partitions_are_each_read(folder, read):
    for number in range(3):
        save(folder.inbox / f"{number}.csv", [{"day": "2024-01-31", "amount": 19.99}])
        save(folder.inbox / f"shop={number}/a.csv", orders(0, 100))
        save(folder.inbox / f"cycle-{number}.csv", orders(0, 10) * 10)
    assert read() == 603
