"""Seeded streams of awkward values and schemas: nothing crashes, no row is lost, and live equals replay."""

import json
import shutil
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from driftkeel.connectors.payloads import decode
from driftkeel.connectors.source import Batch
from driftkeel.monitor.pipeline.memory import MemoryStream
from driftkeel.monitor.store import maintenance
from driftkeel.monitor.store.verify import verify
from tests.monitor.store.support import START, configure, opened, outcome, push, reopen, stored_ids

EXAMPLES = 30
VALUES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "shifted": lambda rng, n: rng.normal(6, size=n),
    "counts": lambda rng, n: rng.integers(0, 40, n),
    "binary": lambda rng, n: rng.integers(0, 2, n),
    "binary as floats": lambda rng, n: rng.integers(0, 2, n) * 1.0,
    "binary as text": lambda rng, n: rng.choice(["0", "1"], n),
    "truths": lambda rng, n: rng.random(n) < 0.3,
    "words": lambda rng, n: rng.choice(["web", "app", "é", "<b>"], n),
    "unique words": lambda rng, n: [f"k{number}" for number in rng.integers(0, 2**40, n)],
    "constant": lambda rng, n: np.full(n, 7.0),
    "empty": lambda rng, n: pa.nulls(n),
    "all NaN": lambda rng, n: np.full(n, np.nan),
    "gaps": lambda rng, n: pa.array(rng.normal(size=n), mask=rng.random(n) < 0.5),
    "infinities": lambda rng, n: rng.choice([np.inf, -np.inf, np.nan, 1.0, 2.0], n),
    "huge": lambda rng, n: rng.choice([1e308, -1e308, 5e-324, 1e154], n),
    "near 1e12": lambda rng, n: 1e12 + rng.normal(size=n),
    "long integers": lambda rng, n: rng.integers(2**62, 2**62 + 5, n),
    "single precision": lambda rng, n: rng.normal(size=n).astype(np.float32),
}

kinds = st.sampled_from(list(VALUES))
stretches = st.lists(
    st.tuples(
        st.sampled_from([1, 37, 250, 900]),
        st.dictionaries(
            st.sampled_from(["a", "b", "c", "y"]), kinds | st.none(), max_size=2
        ),  # None drops it
        st.booleans(),  # whether the columns come in reverse
    ),
    min_size=1,
    max_size=4,
)
first_columns = st.fixed_dictionaries({"a": kinds, "b": st.just("normal"), "y": kinds})
shapes = st.sampled_from([{"window": 60}, {"window": "1h"}, {"window": 60, "target": None}])


def draw_tables(columns, stretches, rng):
    tables, rows = [], 0
    for count, changes, backwards in stretches:
        columns = {name: kind for name, kind in (columns | changes).items() if kind}
        ids = np.arange(rows, rows := rows + count)
        cells = {name: VALUES[kind](rng, count) for name, kind in columns.items()}
        table = pa.table({"order_id": ids, "ts": START + 60 * ids, **cells})
        tables.append(table.select(table.column_names[:: -1 if backwards else 1]))
    return tables


def split(sized, rng):
    cuts = [0, *sorted(rng.integers(0, len(sized) + 1, rng.integers(0, 5))), len(sized)]
    return [sized[start:end] for start, end in pairwise(cuts) if end > start]


def replay(tables, options):
    stream = MemoryStream("orders", configure(**options), None)
    for table in tables:
        stream.add(Batch(table))
    stream.analysis.recompute()
    return outcome(stream.analysis.report())[1:]


def live(tables, options, rng):
    """Restarts at random, and once more without checkpoints, from merged files."""
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.setattr(maintenance, "RECENT_WINDOWS", 2)
        patch.setattr(maintenance, "PACK_WINDOWS", 4)
        folder = Path(name)
        for session in split(tables, rng):
            with opened(folder, **options) as stream:
                for table in session:
                    assert push(stream, table).rows == len(table)
                    if rng.random() < 0.6:
                        stream.drain()
        rows, *facts = outcome(reopen(folder, **options))
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)
        assert outcome(reopen(folder, **options)) == [rows, *facts]
        assert rows == sum(map(len, tables))
        assert stored_ids(folder) == list(range(facts[0] * 60))
        assert verify(folder).problems == []
        return facts


@pytest.mark.slow
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(first_columns, stretches, shapes, st.integers(0, 1000))
def test_typed_batches(columns, stretches, options, seed):
    rng = np.random.default_rng(seed)
    tables = draw_tables(columns, stretches, rng)
    assert live([part for table in tables for part in split(table, rng)], options, rng) == replay(
        tables, options
    )


@pytest.mark.slow
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(first_columns, stretches, shapes, st.integers(0, 1000))
def test_json_batches_that_straddle_changes_of_schema(columns, stretches, options, seed):
    rng = np.random.default_rng(seed)
    records = [row for table in draw_tables(columns, stretches, rng) for row in table.to_pylist()]

    def parse(rows):
        body = "\n".join(map(json.dumps, rows)).encode()
        return decode(body, "application/x-ndjson", configure()).table

    assert live([parse(part) for part in split(records, rng)], options, rng) == replay(
        [parse(records)], options
    )
