"""The Python API on rows already in memory, with windows of 1,000."""

import tempfile
from collections.abc import Callable
from time import perf_counter

import pandas as pd
from replay_data import tables

import driftkeel

ROWS, BATCH = 1_000_000, 5000
SETTINGS = {"time": "ts", "window": 1000}


def replay(rows: pd.DataFrame, store: str | None) -> Callable[[], object]:
    return lambda: driftkeel.replay(rows, "y", store=store, **SETTINGS)


def update(rows: pd.DataFrame, store: str | None) -> Callable[[], object]:
    monitor = driftkeel.Monitor("y", store=store, **SETTINGS)
    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    return lambda: (list(map(monitor.update, batches)), monitor.close())


def learn_one(rows: pd.DataFrame, store: str | None) -> Callable[[], object]:
    monitor = driftkeel.Monitor("y", store=store, **SETTINGS)
    records, labels = rows.drop(columns="y").to_dict("records"), rows.y.tolist()
    return lambda: (list(map(monitor.learn_one, records, labels)), monitor.close())


def rate(
    prepare: Callable[[pd.DataFrame, str | None], Callable[[], object]], rows: pd.DataFrame, durable: bool
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        work, began = prepare(rows, folder if durable else None), perf_counter()
        work()
        return f"{len(rows) / (perf_counter() - began):,.0f} (on {len(rows):,} rows)"


def main() -> None:
    rows = next(tables(ROWS, 20, 0, False)).to_pandas()
    for durable in False, True:  # compiles
        rate(replay, rows[:50_000], durable)
    print("| 20 features | Rows/s in memory | Rows/s with `store` |\n|---|--:|--:|")
    for name, prepare, counts in [
        ("`replay` of a DataFrame", replay, (ROWS, ROWS)),
        (f"`Monitor.update`, {BATCH:,} rows a call", update, (ROWS, ROWS)),
        ("`Monitor.learn_one`", learn_one, (200_000, 3000)),
    ]:
        in_memory, stored = rate(prepare, rows[: counts[0]], False), rate(prepare, rows[: counts[1]], True)
        print(f"| {name} | {in_memory} | {stored} |", flush=True)


if __name__ == "__main__":
    main()
