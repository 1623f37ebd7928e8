"""Writes the data folder that test_format.py opens: python -m tests.monitor.store.make_format_1

The committed folder stands for what users have on disk. Write it again only while format 1 is unreleased.
"""

import shutil
from pathlib import Path
from unittest.mock import patch

from driftkeel.connectors.source import Batch, Reject
from driftkeel.monitor.store import maintenance
from tests.monitor.store.support import label, opened, orders, push

FOLDER = Path(__file__).parent / "format_1" / "orders"
OPTIONS = {"id": "order_id"}


def make(folder):
    """Merged and single windows, late labels, an accepted and an open incident, and rows in no window yet."""
    table = orders(52, shift_at=25)
    table = table.set_column(4, "channel", [[*table["channel"][:4400].to_pylist(), *["kiosk"] * 800]])
    with opened(folder, **OPTIONS) as stream, patch.multiple(maintenance, RECENT_WINDOWS=2, PACK_WINDOWS=40):
        push(stream, table[:3000], "first")
        stream.accept(None)
        push(stream, table[3000:5030].drop(["y"]))
        label(stream, table[3000:4900])
        stream.drain()
        stream.append(
            [(Batch(table[5030:5050], [Reject("a.csv, line 9", "too few cells", "1,2")], {"line": 9}), ())]
        )


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    make(FOLDER)
