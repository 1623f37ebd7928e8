"""Feeds one table to a real daemon through every source at once, and kills the daemon on the way."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise

import httpx

from tests.monitor.daemon.harness import Daemon, wait_until
from tests.monitor.daemon.rows import ENCODERS, stored_rows

FILE_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson", "parquet": "application/vnd.apache.parquet"}


def inline_toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {inline_toml(item)}" for key, item in value.items()) + " }"
    return repr(value)


def feed_with_kills(table, stream_settings, rigs, folder, kills, seed=0):
    """Each stream's document and sealed rows, by the kind of its source."""
    sources = {"http": {"kind": "http"}} | {kind: rig.settings for kind, rig in rigs.items()}
    config = "[schedule]\nprofile = 0\n" + "".join(
        f"[streams.{kind}]\n{stream_settings}\nsource = {inline_toml(source)}\n"
        for kind, source in sources.items()
    )
    chance = random.Random(seed)
    cuts = [0, *sorted(chance.sample(range(1, table.num_rows), kills)), table.num_rows]
    with Daemon(folder, config) as daemon, ThreadPoolExecutor(len(sources)) as pool:
        for number, (start, stop) in enumerate(pairwise(cuts)):
            piece = table[start:stop]
            suffix = chance.choice(list(FILE_TYPES))
            body = ENCODERS[FILE_TYPES[suffix]](piece)
            writing = [
                pool.submit(_post, daemon, body, FILE_TYPES[suffix], str(start)),
                pool.submit((rigs["folder"].inbox / f"{number}.{suffix}").write_bytes, body),
                pool.submit(rigs["kafka"].write, piece.to_pylist()),
                pool.submit(rigs["postgres"].write, piece.to_pylist()),
            ]
            if number < kills:
                time.sleep(chance.uniform(0, 1))
                daemon.restart()
            for each in writing:
                each.result()
        return {kind: (daemon.settled(kind, table.num_rows), stored_rows(daemon, kind)) for kind in sources}


def _post(daemon, body, media_type, key):
    def stored():
        with suppress(httpx.TransportError):
            return daemon.post("http", body, media_type, key).is_success

    wait_until(stored)
