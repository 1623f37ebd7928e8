"""Times each reader and source beside the bare library call that it is built on.

    python benchmarks/sources.py [--rows N] [--only WORD]

Both sides get the same rows of 20 columns, in one run, and the best of three passes counts. The bare side
only fetches or parses: it cleans nothing, rejects nothing and keeps no position. Kafka is librdkafka's
built-in cluster in another process, and PostgreSQL a real server on loopback.
"""

import argparse
import gzip
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

from driftkeel.connectors.files import read_batches
from driftkeel.connectors.options import ReadOptions

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.connectors.rigs import KafkaCluster, KafkaRig, PostgresRig, PostgresServer, Reader

KAFKA_ROWS = 100_000  # what the built-in cluster retains
EXCEL_ROWS = 20_000

# A name, the bare call's name, and the two passes. Each returns how many rows it read.
Case = tuple[str, str, Callable[[], int], Callable[[], int]]


def make_table(rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    columns = {f"x{n}": random.normal(size=rows).round(4) for n in range(14)}
    columns |= {f"count{n}": random.poisson(20, rows) for n in range(3)}
    columns |= {f"kind{n}": random.choice(["web", "shop", "phone", "partner"], rows) for n in range(2)}
    return pa.table(columns | {"y": random.integers(0, 2, rows)})


def count(batches: Any) -> int:
    return sum(batch.num_rows for batch in batches)


def read_file(path: Path) -> int:
    return count(batch.table for batch in read_batches([str(path)], ReadOptions()))


def read_source(settings: dict[str, Any], folder: Path, rows: int) -> int:
    with closing(Reader(Path(tempfile.mkdtemp(dir=folder)) / "stream/source")) as reader:
        reader.open(settings).until(lambda: reader.count >= rows)
        return int(reader.count)


def file_cases(table: pa.Table, folder: Path) -> Iterator[Case]:
    def case(name: str, suffix: str, call: str, bare: Callable[[Path], Any]) -> Case:
        path = folder / f"rows.{suffix}"
        return name, call, partial(read_file, path), lambda: count(bare(path))

    pq.write_table(table, folder / "rows.parquet")
    yield case(
        "Parquet", "parquet", "ParquetFile.iter_batches", lambda path: pq.ParquetFile(path).iter_batches()
    )
    with pa.ipc.new_stream(folder / "rows.arrows", table.schema) as writer:
        writer.write_table(table, 65_536)
    yield case("Arrow", "arrows", "ipc.open_stream", lambda path: pa.ipc.open_stream(pa.OSFile(str(path))))
    pyarrow.csv.write_csv(table, folder / "rows.csv")
    yield case("CSV", "csv", "csv.open_csv", pyarrow.csv.open_csv)
    text = (folder / "rows.csv").read_bytes()
    (folder / "rows.csv.gz").write_bytes(gzip.compress(text, 1))
    yield case("CSV, gzip", "csv.gz", "csv.open_csv", pyarrow.csv.open_csv)
    (folder / "rows.txt").write_bytes(text.replace(b",", b";").replace(b".", b","))
    european = pyarrow.csv.ParseOptions(delimiter=";"), pyarrow.csv.ConvertOptions(decimal_point=",")
    yield case(
        "CSV, decimal commas",
        "txt",
        "csv.open_csv, told the dialect",
        lambda path: pyarrow.csv.open_csv(path, None, *european),
    )
    with (folder / "rows.jsonl").open("w") as file:
        for batch in table.to_batches(10_000):
            file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())
    yield case("JSON Lines", "jsonl", "json.open_json", pyarrow.json.open_json)


def excel_cases(table: pa.Table, folder: Path) -> Iterator[Case]:
    from python_calamine import CalamineWorkbook

    path = folder / "rows.xlsx"
    table[:EXCEL_ROWS].to_pandas().to_excel(path, index=False, engine="xlsxwriter")

    def bare() -> int:
        return (
            len(CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python())
            - 1
        )

    yield "Excel", "calamine's to_python", partial(read_file, path), bare


def folder_cases(table: pa.Table, folder: Path) -> Iterator[Case]:
    inbox = folder / "inbox"
    inbox.mkdir()
    for start in range(0, table.num_rows, 10_000):
        pq.write_table(table.slice(start, 10_000), inbox / f"{start}.parquet")
    ours = partial(read_source, {"kind": "folder", "path": str(inbox), "settle": 0}, folder, table.num_rows)
    yield (
        "Folder, Parquet files of 10,000 rows",
        "read_table",
        ours,
        lambda: count(map(pq.read_table, inbox.iterdir())),
    )


def kafka_cases(table: pa.Table, folder: Path) -> Iterator[Case]:
    from confluent_kafka import Consumer, TopicPartition

    messages = [json.dumps(row) for row in table[:KAFKA_ROWS].to_pylist()]
    with closing(KafkaCluster()) as cluster:
        rig = KafkaRig(cluster)
        for partition in range(4):
            rig.send(*messages[partition::4], partition=partition)

        def bare(decode: Callable[[Any], object]) -> int:
            config = {"group.id": "bare", "enable.metrics.push": False, "fetch.queue.backoff.ms": 20}
            with closing(Consumer({"bootstrap.servers": cluster.address, **config})) as consumer:
                consumer.assign([TopicPartition(rig.topic, partition, 0) for partition in range(4)])
                rows = 0
                while rows < len(messages):
                    rows += len([decode(message.value()) for message in consumer.consume(10_000, 0.1)])
                return rows

        ours = partial(read_source, rig.settings, folder, len(messages))
        yield "Kafka, one JSON row a message", "consume, undecoded", ours, partial(bare, len)
        yield "Kafka, one JSON row a message", "consume and json.loads", ours, partial(bare, json.loads)


def postgres_cases(table: pa.Table, folder: Path) -> Iterator[Case]:
    with closing(PostgresServer()) as server:
        rig = PostgresRig(server, folder)
        rig.write(table[:1].to_pylist())
        with server.connect() as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(rig.table, table[1:], "append")
            cursor.execute(f"VACUUM ANALYZE {rig.table}")

        def bare() -> int:
            with server.connect() as connection, connection.cursor() as cursor:
                cursor.execute(f"SELECT * FROM {rig.table}")
                return count(cursor.fetch_record_batch())

        yield (
            "PostgreSQL",
            "ADBC, one SELECT *",
            partial(read_source, rig.settings, folder, table.num_rows),
            bare,
        )


def rates(read: Callable[[], int]) -> tuple[float, float]:
    """Rows for each second on the clock, and for each second of this process's CPU time."""
    passes = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        rows = read()
        passes.append((rows / (time.perf_counter() - wall), rows / (time.process_time() - cpu)))
    return max(wall for wall, _ in passes), max(cpu for _, cpu in passes)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--only", choices=["file", "excel", "folder", "kafka", "postgres"])
    arguments = parser.parse_args()
    table = make_table(arguments.rows)
    print(
        "| Input | Rows/s | Bare call | Its rows/s | Ratio | Ratio by CPU time |\n|---|--:|---|--:|--:|--:|"
    )
    for cases in file_cases, excel_cases, folder_cases, kafka_cases, postgres_cases:
        if cases.__name__.startswith(arguments.only or ""):
            with tempfile.TemporaryDirectory() as folder:
                for name, call, ours, bare in cases(table, Path(folder)):
                    (wall, cpu), (bare_wall, bare_cpu) = rates(ours), rates(bare)
                    ratios = f"{wall / bare_wall:.2f} | {cpu / bare_cpu:.2f}"
                    print(f"| {name} | {wall:,.0f} | {call} | {bare_wall:,.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
