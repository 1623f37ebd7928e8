"""Kills a daemon at random while clients push and retry, then checks what it stored and found."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx
import numpy as np

from tests.monitor.daemon.harness import Daemon
from tests.monitor.daemon.rows import ENCODERS, findings, make_rows, replayed, stored_rows

WINDOW = 200
CLIENTS = 4
# Maintenance runs all the time, so that kills also land in checkpoints and compaction.
CONFIG = f"""
[schedule]
maintenance = 0.1
profile = 0
[streams.s]
target = "y"
window = {WINDOW}
ignore = ["row_id"]
"""


@dataclass
class Outcome:
    kills: int
    kills_while_starting: int
    rows: int
    retries: int
    already_stored: int  # retries of a request that was stored, but whose answer the kill cut off
    lost: int
    repeated: int
    incidents: int
    equals_replay: bool


class Clients:
    """They share one series of batches, and send each with its own key until it is acknowledged."""

    def __init__(self, daemon, seed):
        self.daemon, self.random = daemon, random.Random(seed)
        self.rows = self.retries = self.already_stored = 0
        self.stopping, self.abandoned = threading.Event(), threading.Event()
        self.lock = threading.Lock()

    def run(self):
        while not self.stopping.is_set():
            self.send_next()

    def send_next(self, count=None):
        with self.lock:
            count = count or self.random.choice([1, 1, 1, self.random.randint(2, 3 * WINDOW)])
            first, self.rows = self.rows, self.rows + count
            content_type = self.random.choice(list(ENCODERS))
        body = ENCODERS[content_type](make_rows(count, first, broken=first // WINDOW % 100 >= 70))
        while not (self.stored(body, content_type, f"from-{first}") or self.abandoned.wait(0.05)):
            self.retries += 1

    def stored(self, body, content_type, key):
        try:
            response = self.daemon.post("s", body, content_type, key)
        except httpx.TransportError:
            return False
        if response.status_code in (429, 503):
            return False
        self.already_stored += response.raise_for_status().json()["duplicate"]
        return True


def kill_at_random(folder, kills, seed):
    with Daemon(folder, CONFIG) as daemon, ThreadPoolExecutor(CLIENTS) as pool:
        clients = Clients(daemon, seed)
        sending = [pool.submit(clients.run) for _ in range(CLIENTS)]
        try:
            while_starting = _kill(daemon, kills, random.Random(seed))
        except BaseException:
            clients.abandoned.set()
            raise
        finally:
            clients.stopping.set()
        for client in sending:
            client.result()
        clients.send_next(WINDOW - clients.rows % WINDOW)  # fills the open window, so that all is in files
        document = daemon.settled("s")
        stored = stored_rows(daemon, "s")
    copies = np.bincount(stored["row_id"].to_numpy(), minlength=clients.rows)
    replay = replayed(stored, folder, "--target", "y", "--window", WINDOW, "--ignore", "row_id")
    return Outcome(
        kills=kills,
        kills_while_starting=while_starting,
        rows=clients.rows,
        retries=clients.retries,
        already_stored=clients.already_stored,
        lost=int((copies == 0).sum()),
        repeated=int((copies > 1).sum()),
        incidents=len(document["incidents"]),
        equals_replay=findings(document) == findings(replay),
    )


def _kill(daemon, kills, chance):
    """Kill the running daemon, or now and then one that is still opening its folder. Count the latter."""
    while_starting, start_up = 0, None
    for _ in range(kills):
        if start_up and chance.random() < 0.2:
            daemon.spawn()
            time.sleep(start_up * chance.uniform(0.7, 1))
            while_starting += not daemon.answers()
        else:
            if daemon.process.poll() is not None:
                began = time.monotonic()
                daemon.start()
                start_up = time.monotonic() - began
            time.sleep(chance.uniform(0, 2))
        assert daemon.process.poll() is None, daemon.stderr
        daemon.kill()
    daemon.start()
    return while_starting
