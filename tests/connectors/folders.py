"""Writes rows to files as programs do, and reads a folder source to its end."""

import gzip
import io
import json
import time

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

FORMATS = ["csv", "jsonl", "json", "parquet", "xlsx", "csv.gz"]


def orders(start, stop):
    return [{"n": n, "amount": n * 7919 % 10007 / 4, "channel": f"shop {n % 3}"} for n in range(start, stop)]


def encode(rows, name, header=True):
    if name.endswith(".gz"):
        return gzip.compress(encode(rows, name.removesuffix(".gz"), header))
    suffix, buffer = name.rpartition(".")[2], io.BytesIO()
    grid = [list(rows[0])] * header + [list(row.values()) for row in rows]
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), buffer)
    elif suffix == "xlsx":
        with xlsxwriter.Workbook(buffer) as book:
            sheet = book.add_worksheet()
            for number, cells in enumerate(grid):
                sheet.write_row(number, 0, cells)
    elif suffix == "csv":
        buffer.write("".join(",".join(map(str, cells)) + "\n" for cells in grid).encode())
    else:
        buffer.write(
            (json.dumps(rows) if suffix == "json" else "\n".join(map(json.dumps, rows)) + "\n").encode()
        )
    return buffer.getvalue()


def save(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(rows, path.name))
    tick()
    return path


def append(path, rows):
    with path.open("ab") as file:
        file.write(encode(rows, path.name, header=False))
    tick()


def compress(path):
    packed = path.with_name(path.name + ".gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    return packed


def tick():
    """A file's time moves in steps of a few milliseconds."""
    time.sleep(0.005)


def hurry(monkeypatch):
    monkeypatch.setattr("driftkeel.connectors.folder.scanner.INTERVAL", 0)
    monkeypatch.setattr("driftkeel.connectors.folder.scanner.SCAN_SHARE", 1e9)
    monkeypatch.setattr("driftkeel.connectors.s3.SECONDS_PER_PAGE", 0)


def drain(reader, lag=0):
    """Read until nothing is waiting."""
    reader.step()
    reader.until(lambda: all(reader.step() is None and reader.source.lag() == lag for _ in range(3)))
    return reader
