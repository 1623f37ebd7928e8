"""Runs in a peer's environment as `python -m peers.worker JOB PACKAGE ARGUMENTS`, and prints JSON last."""

import json
import sys
from dataclasses import asdict
from importlib import import_module, metadata
from itertools import chain
from time import perf_counter, process_time
from types import ModuleType

import pandas as pd
import pyarrow.parquet as pq
from trial.scoring import Page, score
from trial.stream import Stream

from peers.field import PeerMonitor
from peers.frames import Judge

PART_ROWS = 500_000


def _module(package: str) -> ModuleType:
    return import_module(f"peers.{package.replace('-', '_')}")


def version(package: str) -> str:
    return metadata.version(package)


def _fit(package: str, rows: pd.DataFrame, window: int) -> Judge:
    """The reference is one window, which is the cheapest."""
    peer = _module(package)
    judge: Judge = getattr(peer, "fit_timed", peer.fit)(rows.iloc[:window], window)
    return judge


def rate(
    package: str, path: str, columns: list[str], windows: list[int], seconds: float
) -> list[tuple[float, int]]:
    """For each size of window, the best rate on rows in memory, and how many rows were timed."""
    rows = next(pq.ParquetFile(path).iter_batches(1_000_000, columns=columns)).to_pandas()
    return [_best_rate(_fit(package, rows, window), rows, window, seconds) for window in windows]


def _best_rate(judge: Judge, rows: pd.DataFrame, window: int, seconds: float) -> tuple[float, int]:
    """Times ever longer runs of windows, for about `seconds` in all."""
    start, size, best, spent = window, window, 0.0, 0.0
    while spent < seconds / 2 and start + size <= len(rows):
        part = rows.iloc[start : start + size].reset_index(drop=True)
        began = perf_counter()
        judge(part)
        took = perf_counter() - began
        start, size, best, spent = start + size, 2 * size, max(best, size / took), spent + took
    return best, start - window


def whole(package: str, path: str, columns: list[str], window: int) -> int:
    """Judge the whole file, in parts, which is quicker than at once. Returns the number of windows judged."""
    parts = (batch.to_pandas() for batch in pq.ParquetFile(path).iter_batches(PART_ROWS, columns=columns))
    judge = _fit(package, first := next(parts), window)
    return sum(len(judge(part)) for part in chain([first.iloc[window:].reset_index(drop=True)], parts))


def flags(package: str, paths: list[str], window: int, reference: int) -> list[list[list[str]]]:
    """For each file, the columns flagged in each window after the first `reference` rows."""
    fit, tables = _module(package).fit, (pd.read_parquet(path).drop(columns="ts") for path in paths)
    return [
        fit(rows.iloc[:reference], window)(rows.iloc[reference:].reset_index(drop=True)) for rows in tables
    ]


def preset(package: str, folder: str, count: int) -> list[dict[str, float]]:
    """The verdicts on numbered pairs of files, and the processor time that each took."""
    found = []
    for number in range(count):
        tables = [pd.read_parquet(f"{folder}/{number}-{side}.parquet") for side in ("reference", "batch")]
        began = process_time()
        found.append(_module(package).preset(*tables) | {"preset_seconds": process_time() - began})
    return found


def field(package: str, folder: str, seeds: int) -> str:
    return import_module("peers.field").run(_module(package).fit, folder, seeds)


def trial(package: str, path: str, window: int | str, onsets: int, seed: int) -> dict[str, object]:
    """The score on one stream of `alert_quality.py`."""
    stream = Stream(pd.read_parquet(path), window)
    monitor = PeerMonitor(_module(package).fit, Page, stream)
    return asdict(score(monitor, stream, onsets, seed))


def estimates(package: str, cases: list[tuple[str, str]]) -> list[dict[str, float]]:
    """For each file and metric, the estimate for the rows that have no `y`."""
    found, peer = [], _module(package)
    for path, metric in cases:
        rows, began = pd.read_parquet(path), process_time()
        known, late = (rows[side].reset_index(drop=True) for side in (rows.y.notna(), rows.y.isna()))
        found.append(peer.estimate(known, late, metric) | {"seconds": process_time() - began})
    return found


if __name__ == "__main__":
    job, package, arguments = sys.argv[1:]
    jobs = {each.__name__: each for each in (version, rate, whole, flags, field, trial, preset, estimates)}
    print("\n" + json.dumps(jobs[job](package, **json.loads(arguments))))
