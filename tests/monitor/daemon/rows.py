"""Seeded rows to push, and their forms on the wire."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tests.monitor.daemon.harness import ARROW, arrow_body, run


def make_rows(count, first=0, features=6, broken=False):
    """`y` depends on x0, x1 and x2. When `broken`, x0 is shuffled, as by a bad join."""
    random = np.random.default_rng([first, count])
    x = random.normal(size=(features, count)).round(5)
    y = 1.5 * x[0] + x[1] + 0.5 * x[2] + random.normal(size=count) > 0
    if broken:
        random.shuffle(x[0])
    columns = {f"x{index}": column for index, column in enumerate(x)}
    return pa.table({"row_id": np.arange(first, first + count), **columns, "y": y.astype(np.int64)})


def drifting(calm, broken):
    return pa.concat_tables([make_rows(calm), make_rows(broken, calm, broken=True)])


def _written(write):
    def encode(table):
        sink = io.BytesIO()
        write(table, sink)
        return sink.getvalue()

    return encode


ENCODERS = {
    ARROW: arrow_body,
    "application/json": lambda table: json.dumps(table.to_pylist()).encode(),
    "application/x-ndjson": lambda table: "".join(
        f"{json.dumps(row)}\n" for row in table.to_pylist()
    ).encode(),
    "text/csv": _written(pyarrow.csv.write_csv),
    "application/vnd.apache.parquet": _written(pyarrow.parquet.write_table),
}


def stored_rows(daemon, stream):
    """The sealed windows, read without Driftkeel."""
    paths = sorted((daemon.data / stream / "windows").rglob("*.parquet"))
    return pa.concat_tables(map(pyarrow.parquet.read_table, paths), promote_options="permissive")


def replayed(table, folder, *options):
    path = folder / "replayed.parquet"
    pyarrow.parquet.write_table(table, path)
    result = run("replay", path, "--json", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def findings(document):
    """What a live run and a replay must agree on."""
    return {key: document[key] for key in ("rows", "windows", "columns", "stability", "bands", "incidents")}
