"""Writes the seeded file of the replay benchmarks: mixed features, a time `ts` and a binary target `y`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

CELLS = 20 * 2**20  # of a row group: pyarrow's default of 2**20 rows at 20 features
CHANNELS = pa.array(["web", "ios", "android", "phone", "shop"])


def tables(rows: int, features: int, distinct: int, shuffled: bool, groups: int = 0) -> Iterator[pa.Table]:
    rng = np.random.default_rng(0)
    seconds = rng.permutation(rows) if shuffled else np.arange(rows)
    for start in range(0, rows, step := CELLS // features):
        times = pa.array(1_767_225_600_000 + 1000 * seconds[start : start + step], pa.timestamp("ms", "UTC"))
        x = rng.standard_normal((features, len(times)))
        y = x[0] + 0.8 * x[1] + 0.5 * x[2] + rng.logistic(size=len(times)) > 0
        shapes = [
            lambda v: 50 + 10 * v,
            lambda v: np.exp(0.6 * v),
            lambda v: np.round(3 * v).astype(np.int64),
        ]
        columns = {f"f{number}": shapes[number % 3](values) for number, values in enumerate(x)}
        columns["f3"] = pa.array(columns["f3"], mask=rng.random(len(times)) < 0.05)
        columns["f4"] = CHANNELS.take(np.digitize(x[4], [-0.3, 0.5, 1.1, 1.9]))
        columns |= {f"group{n}": CHANNELS.take(rng.integers(5, size=len(times))) for n in range(groups)}
        if distinct:
            columns["customer"] = pa.array(
                np.strings.add("c", rng.integers(distinct, size=len(times)).astype(str))
            )
        yield pa.table({"ts": times, **columns, "y": y.astype(np.int64)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="ends in .parquet or .csv")
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--features", type=int, default=20)
    parser.add_argument("--distinct", type=int, default=0, help="add a text column with this many values")
    parser.add_argument("--shuffled", type=int, default=0, help="1 puts the rows out of time order")
    parser.add_argument("--groups", type=int, default=0, help="add this many columns of five categories")
    options = parser.parse_args()
    parts = tables(options.rows, options.features, options.distinct, options.shuffled, options.groups)
    first = next(parts)
    kind = pyarrow.csv.CSVWriter if options.path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    unfinished = options.path.with_suffix(".part")
    with kind(unfinished, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part)
    unfinished.rename(options.path)


if __name__ == "__main__":
    main()
