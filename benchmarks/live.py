"""Pushes rows to a real daemon on default settings, with its scheduler running, while /metrics is scraped.

    python benchmarks/live.py

Rows have 20 features, an id and a target. Every request has an Idempotency-Key and is durable when answered.
The clock stops when the last row has been analysed and the stabilities are up to date, not when it is
acknowledged. The clients share the machine. Scrapes are 50 ms apart, or 200 with 100 streams.
"""

import argparse
import asyncio
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import uvloop

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.monitor.daemon.harness import ARROW, Daemon, wait_until
from tests.monitor.daemon.rows import ENCODERS, make_rows

FEATURES = 20
SCRAPE_PAUSE, PAUSE_EACH = 0.05, 0.002  # seconds: the least, and for each stream
WARM_ROWS = 60_000  # into each stream before the clock starts, so that it has a baseline and a profile
DISTINCT_ROWS = 200_000  # are encoded beforehand, and sent round and round


@dataclass(frozen=True)
class Load:
    name: str
    content_type: str
    request_rows: int
    clients: int
    window: int = 1000
    streams: int = 1
    rows_each: int | None = None  # None: as many as time allows


LOADS = {
    "arrow": Load("Arrow", ARROW, 10_000, 2),
    "arrow-large": Load("Arrow, windows of 10,000", ARROW, 10_000, 2, window=10_000),
    "ndjson": Load("NDJSON", "application/x-ndjson", 10_000, 2),
    "csv": Load("CSV", "text/csv", 10_000, 2),
    "single": Load("JSON, single rows", "application/json", 1, 64),
    "10": Load("Arrow, 10 streams", ARROW, 5_000, 4, streams=10, rows_each=50_000),
    "100": Load("Arrow, 100 streams", ARROW, 5_000, 4, streams=100, rows_each=50_000),
}


class Connection:
    """The least that speaks HTTP, so that the cores are left to the daemon."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    async def ask(self, line: str, headers: str = "", body: bytes = b"") -> int:
        head = f"{line} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
        self.writer.writelines([head.encode(), body])
        answer = await self.reader.readuntil(b"\r\n\r\n")
        await self.reader.readexactly(int(re.findall(rb"content-length: (\d+)", answer)[0]))
        return int(answer[9:12])


async def connect(daemon: Daemon) -> Connection:
    return Connection(*await asyncio.open_connection("127.0.0.1", daemon.port))


async def send(
    daemon: Daemon, load: Load, bodies: list[bytes], numbers: Iterator[int], deadline: float
) -> int:
    connection, rows = await connect(daemon), 0
    while time.perf_counter() < deadline and (number := next(numbers, None)) is not None:
        turn, stream = divmod(number, load.streams)
        headers = f"Content-Type: {load.content_type}\r\nIdempotency-Key: {number}\r\n"
        request = f"POST /v1/streams/s{stream}/rows", headers, bodies[turn % len(bodies)]
        while (status := await connection.ask(*request)) == 429:
            await asyncio.sleep(1)
        assert status == 200, status
        rows += load.request_rows
    return rows


async def scrape(daemon: Daemon, pause: float, seconds: list[float]) -> None:
    connection = await connect(daemon)
    while True:
        began = time.perf_counter()
        assert await connection.ask("GET /metrics") == 200
        seconds.append(time.perf_counter() - began)
        await asyncio.sleep(pause)


def stored_rows(daemon: Daemon, load: Load) -> int:
    return sum(daemon.settled(f"s{stream}")["rows"] for stream in range(load.streams))


async def drive(
    daemon: Daemon, load: Load, bodies: list[bytes], seconds: float
) -> tuple[int, float, list[float]]:
    """The rows sent, the time until all were analysed, and the time of each scrape."""
    scrapes: list[float] = []
    pause = max(SCRAPE_PAUSE, PAUSE_EACH * load.streams)
    numbers: Iterator[int] = count()
    if load.rows_each:
        numbers, seconds = iter(range(load.streams * load.rows_each // load.request_rows)), np.inf
    scraping, began = asyncio.create_task(scrape(daemon, pause, scrapes)), time.perf_counter()
    clients = (send(daemon, load, bodies, numbers, began + seconds) for _ in range(load.clients))
    rows = sum(await asyncio.gather(*clients))
    stored = await asyncio.to_thread(stored_rows, daemon, load)
    elapsed = time.perf_counter() - began
    assert not scraping.done(), scraping.exception()
    scraping.cancel()
    assert stored == rows + load.streams * WARM_ROWS
    return rows, elapsed, scrapes


def warm_up(daemon: Daemon, load: Load) -> None:
    history = make_rows(WARM_ROWS, features=FEATURES)
    for stream in range(load.streams):
        daemon.push(f"s{stream}", history)
    stored_rows(daemon, load)
    wait_until(lambda: daemon.metric("driftkeel_job_success", task="profile"))


def measure(load: Load, seconds: float) -> tuple[float, list[float]]:
    """The time that the load took, and its other figures."""
    size, encode = load.request_rows, ENCODERS[load.content_type]
    distinct = make_rows(min(DISTINCT_ROWS, 20_000 * size), WARM_ROWS, FEATURES)
    bodies = [encode(distinct.slice(first, size)) for first in range(0, len(distinct), size)]
    config = "".join(f'[streams.s{at}]\ntarget = "y"\nwindow = {load.window}\n' for at in range(load.streams))
    with TemporaryDirectory() as folder, Daemon(folder, config) as daemon:
        warm_up(daemon, load)
        process = psutil.Process(daemon.process.pid)
        before = sum(process.cpu_times()[:2])
        rows, elapsed, scrapes = uvloop.run(drive(daemon, load, bodies, seconds))
        cpu, memory = sum(process.cpu_times()[:2]) - before, process.memory_info().rss / 2**20
    figures = [
        size,
        load.clients,
        rows,
        rows / elapsed,
        rows / cpu,
        1000 * np.quantile(scrapes, 0.99),
        memory,
    ]
    return elapsed, figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=10, help="for which each load is sent")
    parser.add_argument("--only", nargs="+", choices=LOADS, default=list(LOADS))
    args = parser.parse_args()
    headers = (
        "Seconds, Rows a request, Clients, Rows, Rows/s, Rows per CPU second, Scrape p99 (ms), Memory (MiB)"
    )
    print(f"| Load | {headers.replace(',', ' |')} |\n|---|" + "--:|" * 8)
    took = {}
    for name in args.only:
        took[name], figures = measure(LOADS[name], args.seconds)
        cells = " | ".join(f"{figure:,.0f}" for figure in figures)
        print(f"| {LOADS[name].name} | {took[name]:.1f} | {cells} |", flush=True)
    if {"10", "100"} <= took.keys():
        print(f"\nTen times the streams take {took['100'] / took['10']:.1f}x the time. The target is 12x.")


if __name__ == "__main__":
    main()
