"""Runs in a peer's environment as `python -m peers.worker JOB PACKAGE ARGUMENTS`, and prints JSON last."""

import json
import sys
from importlib import import_module, metadata
from time import perf_counter
from types import ModuleType

import pandas as pd
import pyarrow.parquet as pq


def _module(package: str) -> ModuleType:
    return import_module(f"peers.{package.replace('-', '_')}")


def version(package: str) -> str:
    return metadata.version(package)


def rate(package: str, path: str, columns: list[str], window: int, seconds: float) -> dict[str, float]:
    """The peer's best rate over ever longer runs of windows, which take about `seconds` in all.

    The reference is one window, which is the cheapest. Start-up, fitting and reading the file are not timed.
    """
    peer = _module(package)
    rows = next(pq.ParquetFile(path).iter_batches(1_000_000, columns=columns)).to_pandas()
    judge = getattr(peer, "fit_timed", peer.fit)(rows.iloc[:window], window)
    start, size, best, spent = window, window, 0.0, 0.0
    while spent < seconds / 2 and start + size <= len(rows):
        part = rows.iloc[start : start + size].reset_index(drop=True)
        began = perf_counter()
        judge(part)
        took = perf_counter() - began
        start, size, best, spent = start + size, 2 * size, max(best, size / took), spent + took
    return {"rate": best, "rows": start - window}


def flags(package: str, paths: list[str], window: int, reference: int) -> list[list[list[str]]]:
    """For each file, the columns flagged in each window after the first `reference` rows."""
    fit, tables = _module(package).fit, (pd.read_parquet(path).drop(columns="ts") for path in paths)
    return [
        fit(rows.iloc[:reference], window)(rows.iloc[reference:].reset_index(drop=True)) for rows in tables
    ]


if __name__ == "__main__":
    job, package, arguments = sys.argv[1:]
    jobs = {"version": version, "rate": rate, "flags": flags}
    print("\n" + json.dumps(jobs[job](package, **json.loads(arguments))))
