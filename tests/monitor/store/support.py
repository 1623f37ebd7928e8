"""A small stream with a known fault, and ways to feed it and read it back."""

from contextlib import closing, contextmanager
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from driftkeel.connectors.source import Batch
from driftkeel.monitor.pipeline.memory import MemoryStream
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.stream import DurableStream

WINDOW = 100
START = 1_767_571_200


def orders(windows=40, shift_at=30, rows=WINDOW, seed=0):
    """One window each hour. From window `shift_at`, `amount` is far larger."""
    rng, count = np.random.default_rng(seed), windows * rows
    amount, age = rng.normal(size=(2, count))
    return pa.table(
        {
            "order_id": np.arange(count),
            "ts": pa.array(START + np.arange(count) * 3600 // rows, pa.timestamp("s", "UTC")),
            "amount": amount + 5 * (np.arange(count) >= shift_at * rows),
            "age": age,
            "channel": rng.choice(["web", "app", "shop"], count),
            "y": (2 * age + rng.normal(size=count) > 0).astype(int),
        }
    )


def configure(**options):
    return StreamSettings(**{"target": "y", "time": "ts", "window": WINDOW} | options)


@contextmanager
def opened(folder, reference=None, **options):
    with closing(DurableStream("orders", folder, configure(**options), reference)) as stream:
        yield stream


def push(stream, table, *keys, position=None):
    (receipt,) = stream.append([(Batch(table, position=position), keys)])
    return receipt


def label(stream, table, *keys):
    (receipt,) = stream.append_labels([(Batch(table.select(["order_id", "y"])), keys)])
    return receipt


def settled(stream):
    stream.drain()
    stream.recompute()
    return stream.report()


def fill(folder, table, **options):
    with opened(folder, **options) as stream:
        push(stream, table)
        return settled(stream)


def reopen(folder, **options):
    with opened(folder, **options) as stream:
        return settled(stream)


def replayed(table, reference=None, **options):
    """What a replay, which stores nothing, makes of the rows."""
    stream = MemoryStream("orders", configure(**options), reference)
    stream.add(Batch(table))
    stream.analysis.recompute()
    return replace(stream.analysis.report(), rows=len(table))


def outcome(report):
    """What must not depend on batches, restarts or crashes. Through JSON, a NaN equals itself."""
    facts = report.rows, report.windows, report.columns, report.stability, report.incidents
    return msgspec.json.decode(msgspec.json.encode(facts))


def summaries(report):
    """The outcome but for the incidents, which are a record and so depend on the stream's past."""
    return outcome(report)[:-1]


def steady(windows=60, seed=0):
    """Orders without a fault. They have three more columns, on which to plant one."""
    table, rng = orders(windows, shift_at=windows, seed=seed), np.random.default_rng(seed + 1000)
    for name in "fee", "tax", "weight":
        table = table.append_column(name, [rng.normal(size=len(table))])
    return table


def faulty(table, column, start, end=np.inf, by=50):
    """`column` is far off from window `start` up to `end`."""
    window = table["order_id"].to_numpy() // WINDOW
    values = table[column].to_numpy() + by * ((window >= start) & (window < end))
    return table.set_column(table.column_names.index(column), column, [values])


def planted(table, column, values):
    """`table` with `values`, by row number, in `column`."""
    cells = table[column].to_pylist()
    for row, value in values.items():
        cells[row] = value
    return table.set_column(table.column_names.index(column), column, [cells])


def in_brief(incidents):
    return [(each.id, each.features[0], each.state) for each in incidents]


def delivered(stream, consumer="pager"):
    """The openings and ends that a webhook has not had yet."""
    events = stream.events(consumer)
    if events:
        stream.mark_delivered(consumer, events[-1].id)
    return [(each.change, each.incident.id) for each in events if each.change != "escalated"]


def expire(stream):
    """Both checkpoints must be past a window before retention deletes it."""
    stream.drain()
    for _ in range(3):
        stream.maintain()


def window_files(folder):
    return sorted((folder / "windows").glob("*.parquet"))


def stored_ids(folder):
    """As a user reads them, without Driftkeel."""
    files = window_files(folder)
    return [row for path in files for row in pq.ParquetFile(path).read(["order_id"])["order_id"].to_pylist()]


def truncate(path):
    path.write_bytes(path.read_bytes()[:-20])
