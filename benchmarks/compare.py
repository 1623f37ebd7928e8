"""`compare` on random batches of real tables, healthy and broken, beside Evidently's drift preset.

    python benchmarks/compare.py DATA FIELD [--seeds N] [--evidently]

DATA is a folder of Parquet tables, of which those with 5,000 rows or more are used. FIELD holds `streams.py`
and `faults.py`, which plant the faults. Half of each table, at random, is the reference.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from peers import PEERS

import driftkeel

SIZES = (500, 2000, 10_000, 50_000)
FEWEST_ROWS = 5000


class Case(NamedTuple):
    table: str
    fault: str  # empty for a healthy batch
    reference: pd.DataFrame
    batch: pd.DataFrame
    culprits: tuple[str, ...] = ()


def tables(data: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    for path in sorted(data.rglob("*.parquet")):
        if pq.read_metadata(path).num_rows >= FEWEST_ROWS:
            table = pd.read_parquet(path)
            categories = table.select_dtypes(["category", "bool"]).columns
            yield path.stem, table.astype(dict.fromkeys(categories, "str")).drop(columns="y", errors="ignore")


def cases(name: str, table: pd.DataFrame, seed: int, faulty: int) -> Iterator[Case]:
    """The reference keeps the table's order with every other seed."""
    from faults import FAULTS  # type: ignore[import-not-found]
    from streams import Stream  # type: ignore[import-not-found]

    random = np.random.default_rng([seed, len(table)])
    order, half = random.permutation(len(table)), len(table) // 2
    reference = table.iloc[np.sort(order[:half]) if seed % 2 else order[:half]].reset_index(drop=True)
    for size in sorted({min(size, half) for size in SIZES}):
        batch = table.iloc[random.choice(order[half:], size, replace=False)].reset_index(drop=True)
        yield Case(name, "", reference, batch)
        both = Stream(pd.concat([reference, batch], ignore_index=True), half)
        for fault in random.choice(list(FAULTS), faulty, replace=False):
            if planted := FAULTS[fault](both, 1, random):
                broken = planted.stream.table[half:].reset_index(drop=True)
                yield Case(name, str(fault), reference, broken, planted.culprits)


def ours(case: Case) -> dict[str, Any]:
    began = time.process_time()
    result = driftkeel.compare(case.reference, case.batch)
    seconds = time.process_time() - began
    severe = [incident for incident in result.incidents if incident.severity != "info"]
    first = severe[0].features[:1] if severe else None
    return {
        "failed": bool(result.failures("warning")),
        "named": first is not None and bool({*first} & {*case.culprits} if case.culprits else not first),
        "seconds": seconds,
        "said": result.resampling
        + " "
        + "; ".join(f"{each.severity}: {each.summary}" for each in result.incidents[:2]),
    }


def theirs(chosen: list[Case]) -> list[dict[str, Any]]:
    evidently = next(peer for peer in PEERS if peer.package == "evidently")
    with tempfile.TemporaryDirectory() as folder:
        for number, case in enumerate(chosen):
            case.reference.to_parquet(f"{folder}/{number}-reference.parquet")
            case.batch.to_parquet(f"{folder}/{number}-batch.parquet")
        return list(evidently.run("preset", folder=folder, count=len(chosen)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("field", type=Path)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--faults", type=int, default=3, help="broken batches for each healthy one")
    parser.add_argument("--evidently", type=int, default=0, metavar="N", help="run it on every Nth batch")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.field))
    rows: list[dict[str, Any]] = []
    shared: dict[int, Case] = {}
    for name, table in tables(arguments.data):
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            for case in cases(name, table, seed, arguments.faults):
                if arguments.evidently and len(rows) % arguments.evidently == 1 % arguments.evidently:
                    shared[len(rows)] = case
                rows.append({"fault": case.fault or "healthy"} | (found := ours(case)))
                if not found["named"] if case.fault else found["failed"]:
                    print(
                        name,
                        seed,
                        len(case.batch),
                        case.fault or "healthy",
                        case.culprits,
                        found["said"],
                        flush=True,
                    )
    results = pd.DataFrame(rows)
    print(
        results.groupby("fault").agg(
            batches=("failed", "size"), failed=("failed", "mean"), named=("named", "mean")
        )
    )
    broken = results[results.fault != "healthy"]
    print(f"{len(broken)} broken: {broken.failed.mean():.1%} failed, {broken.named.mean():.1%} named")
    print(f"Median {results.seconds.median():.3f} s of CPU")
    if shared:
        both = results.join(pd.DataFrame(theirs(list(shared.values())), index=list(shared)), how="inner")
        print(
            both.groupby(both.fault != "healthy")[["failed", "any_column", "dataset"]].agg(["mean", "size"])
        )
        ratios = both.preset_seconds / both.seconds
        print(
            f"Evidently: median {both.preset_seconds.median():.2f} s, against {both.seconds.median():.3f} s"
        )
        print(f"Times as fast: median {ratios.median():.1f}, least {ratios.min():.1f}")


if __name__ == "__main__":
    main()
