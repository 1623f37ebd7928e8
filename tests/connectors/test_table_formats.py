import json
import struct
import sys
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from driftkeel.connectors import files
from driftkeel.connectors.options import ReadOptions
from driftkeel.core.errors import InputError


def rows(path):
    return files.read_table([str(path)], ReadOptions()).table.to_pydict()


def test_a_delta_table_is_read_as_it_is_now_in_the_order_written(tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"n": [-1, -2]}))
    write_deltalake(tmp_path / "t", pa.table({"n": [0, 1]}), mode="overwrite")
    DeltaTable(tmp_path / "t").delete("n = 0")
    for n in range(2, 8):
        write_deltalake(tmp_path / "t", pa.table({"n": [n]}), mode="append")
    for path in "t", "", "t/*.parquet":
        assert rows(tmp_path / path) == {"n": list(range(1, 8))}
    assert files.count_rows([str(tmp_path)]) == 7


def test_one_partition_of_a_delta_table(tmp_path):
    for n in 1, 2:
        table = pa.table({"n": [n, -n], "shop": ["a b/c", None]})
        write_deltalake(tmp_path, table, mode="overwrite", partition_by=["shop"])
    assert sorted(zip(*rows(tmp_path).values(), strict=True)) == [(-2, None), (2, "a b/c")]
    assert rows(next(tmp_path.glob("shop=a*"))) == {"n": [2], "shop": ["a b/c"]}


def commit(root, fields, add, features, configuration, partitions=()):
    """A table as Spark writes it, after https://github.com/delta-io/delta/blob/master/PROTOCOL.md"""
    schema = json.dumps({"type": "struct", "fields": fields})
    actions = [
        {
            "protocol": {
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": features,
                "writerFeatures": features,
            }
        },
        {
            "metaData": {"id": "1", "format": {"provider": "parquet", "options": {}}, "schemaString": schema}
            | {"partitionColumns": list(partitions), "configuration": configuration}
        },
        {
            "add": {
                "path": "a.parquet",
                "size": (root / "a.parquet").stat().st_size,
                "modificationTime": 1,
                "dataChange": True,
                "partitionValues": {},
            }
            | add
        },
    ]
    (root / "_delta_log").mkdir()
    (root / f"_delta_log/{0:020}.json").write_text("\n".join(map(json.dumps, actions)))


def test_rows_in_a_deletion_vector_are_left_out(tmp_path):
    pq.write_table(pa.table({"n": range(6)}), tmp_path / "a.parquet", row_group_size=2)
    bitmap = struct.pack(
        "<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 4
    )  # Roaring, of rows 1 and 4
    (tmp_path / "_dv").write_bytes(
        struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    vector = {
        "storageType": "p",
        "pathOrInlineDv": (tmp_path / "_dv").as_uri(),
        "offset": 1,
        "sizeInBytes": len(bitmap),
        "cardinality": 2,
    }
    field = {"name": "n", "type": "long", "nullable": True, "metadata": {}}
    commit(
        tmp_path, [field], {"deletionVector": vector, "stats": '{"numRecords":6}'}, ["deletionVectors"], {}
    )
    assert rows(tmp_path) == {"n": [0, 2, 3, 5]}
    assert len(files.split(*files.locate([str(tmp_path)]))) == 1


def test_mapped_columns_have_their_present_names(tmp_path):
    pq.write_table(pa.table({"col-1": [5], "col-dropped": [6]}), tmp_path / "a.parquet")
    fields = [
        {"name": name, "type": "long", "nullable": True}
        | {"metadata": {"delta.columnMapping.id": n, "delta.columnMapping.physicalName": f"col-{n}"}}
        for n, name in [(1, "amount"), (2, "day")]
    ]
    mapping = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "3"}
    commit(tmp_path, fields, {"partitionValues": {"col-2": "9"}}, ["columnMapping"], mapping, ["day"])
    assert rows(tmp_path) == {"amount": [5], "day": [9]}


def test_a_delta_table_that_cannot_be_read_whole_is_refused(tmp_path, monkeypatch):
    for n in 1, 2:
        write_deltalake(tmp_path, pa.table({"n": [n]}), mode="append")
    next(tmp_path.glob("*.parquet")).unlink()
    with pytest.raises(InputError, match="not in its folder"):
        rows(tmp_path)
    next(tmp_path.glob("_delta_log/*.json")).write_text("{")
    with pytest.raises(InputError, match="cannot be read"):
        rows(tmp_path)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"driftkeel\[delta\]"):
        rows(tmp_path)


@pytest.mark.parametrize(
    ("form", "paths"),
    [
        ("Iceberg", ["metadata/00001-a.metadata.json"]),
        ("Hudi", [".hoodie/hoodie.properties"]),
        ("Paimon", ["snapshot/snapshot-1", "manifest/manifest-1", "schema/schema-0"]),
        (None, ["metadata/notes.md"]),
    ],
)
def test_other_table_formats_are_refused(tmp_path, form, paths):
    for path in [*paths, "data/a.parquet"]:
        (tmp_path / path).parent.mkdir()
        pq.write_table(pa.table({"n": [1]}), tmp_path / path)
    assert rows(tmp_path / "data/a.parquet") == {"n": [1]}
    for folder in tmp_path, tmp_path / "data":
        if form:
            with pytest.raises(InputError, match=form):
                rows(folder)
        else:
            assert rows(folder) == {"n": [1]}


def test_a_delta_table_is_not_followed_though_its_log_comes_after_its_files(folder, reader):
    pq.write_table(pa.table({"n": [1]}), Path(folder.settings["path"], "a.parquet"))
    reader.open(folder.settings | {"settle": 0.3}).step()
    Path(folder.settings["path"], "_delta_log").mkdir()
    with pytest.raises(InputError, match="cannot be followed as a folder"):
        reader.read(1)
