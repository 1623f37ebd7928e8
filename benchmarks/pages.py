"""Times each view of a stream of 2,000 columns and 20,000 windows, in Chromium, from a real daemon.

All rows are pushed over HTTP. To keep the run short, the early windows have five columns, one of which
breaks every 100 windows. The stream then gets a new baseline, and only its last windows have every column.
The default of 96 fills each column's history, which has no more points at any greater age.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pyarrow as pa
from playwright.sync_api import Browser, Page, sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.dashboards.conftest import OFFLINE
from tests.monitor.daemon.harness import Daemon
from tests.support import require_program

WINDOW_ROWS, NARROW, REPEATS, LIMIT_SECONDS = 50, 5, 3, 1.0
CONFIG = f'[streams.big]\ntarget = "y"\ntime = "at"\nwindow = {WINDOW_ROWS}\n[schedule]\nprofile = 0'
START = np.datetime64("2024-01-01", "s")


def batch(windows: range, columns: int, broken: Callable[[np.ndarray], np.ndarray]) -> pa.Table:
    """A window is an hour. Where `broken` holds for its number, feature_0 is a hundred times as large."""
    rows = np.arange(windows.start * WINDOW_ROWS, windows.stop * WINDOW_ROWS)
    rng = np.random.default_rng(windows.start)
    values = rng.normal(5, 1, (columns - 1, len(rows))).round(3)
    labels = values[0] + values[1] + rng.normal(size=len(rows)) > 10
    values[0, broken(rows // WINDOW_ROWS)] *= 100
    features = {f"feature_{number}": column for number, column in enumerate(values)}
    return pa.table(features | {"y": labels, "at": START + rows * (3600 // WINDOW_ROWS)})


def parts(start: int, stop: int, size: int) -> Iterator[range]:
    return (range(first, min(first + size, stop)) for first in range(start, stop, size))


def fill(daemon: Daemon, windows: int, wide_windows: int, columns: int) -> dict:
    """Returns the stream's document."""
    change = windows - wide_windows
    for part in parts(0, change, 1000):
        daemon.push("big", batch(part, NARROW, lambda window: window % 100 >= 94))
    daemon.settled("big", change * WINDOW_ROWS)
    daemon.http.post("/v1/streams/big/rebaseline").raise_for_status()
    for part in parts(change, windows, 24):
        daemon.push("big", batch(part, columns, lambda window: window >= windows - 6))
        document = daemon.settled("big", part.stop * WINDOW_ROWS)
    return document


def seconds(page: Page, action: Callable[[], object], drawn: str) -> float:
    began = perf_counter()
    action()
    page.wait_for_function("drawn => document.querySelector(drawn)", arg=drawn)
    return perf_counter() - began


def visit(browser: Browser, url: str, incidents: list[int], column: str) -> dict[str, float]:
    """Seconds until each view has its charts. Every page is opened in a new tab, with nothing cached."""
    stream, (oldest, newest) = f"{url}/streams/big", (f"#incident-{each}" for each in incidents)
    chart = ".chart svg"
    opened = {
        "The list of streams": (url, chart),
        "An alert's link to its incident": (stream + newest, f"{newest} {chart}"),
        "A link to a column": (f"{stream}#column-feature_0", f"#column {chart}"),
        "The stream": (stream, f"#relevance {chart}"),
    }
    times = {}
    for view, (address, drawn) in opened.items():
        page = browser.new_page()
        times[view] = seconds(page, lambda page=page, address=address: page.goto(address), drawn)
        if address != stream:
            page.close()
    followed = {
        "From there, a search for a column": (
            lambda: page.fill("input[type=search]", column),
            f"#column-list tr:not([hidden]) a[href='#column-{column}']",
        ),
        "From there, that column": (lambda: page.goto(f"{stream}#column-{column}"), f"#column {chart}"),
        "From there, the oldest incident": (lambda: page.goto(stream + oldest), f"{oldest} {chart}"),
    }
    times |= {view: seconds(page, *step) for view, step in followed.items()}
    page.close()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=2000)
    parser.add_argument("--windows", type=int, default=20_000)
    parser.add_argument("--wide-windows", type=int, default=96, help="how many of them have every column")
    options = parser.parse_args()
    chromium = require_program("chromium")
    with TemporaryDirectory() as folder, Daemon(folder, CONFIG) as daemon, sync_playwright() as playwright:
        document = fill(daemon, options.windows, options.wide_windows, options.columns)
        ids = [each["id"] for each in document["incidents"]]
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        column = f"feature_{options.columns - 2}"
        visits = [visit(browser, daemon.url, [min(ids), max(ids)], column) for _ in range(REPEATS)]
    print(f"{len(document['columns']):,} columns, {document['windows']:,} windows, {len(ids)} incidents\n")
    print(
        f"| View | Seconds, median of {REPEATS} | Slowest | Within {LIMIT_SECONDS:g} s |\n|---|--:|--:|---|"
    )
    for view in visits[0]:
        times = [each[view] for each in visits]
        verdict = "yes" if median(times) <= LIMIT_SECONDS else "**no**"
        print(f"| {view} | {median(times):.2f} | {max(times):.2f} | {verdict} |")


if __name__ == "__main__":
    main()
