"""A seeded stream of orders with a known fault, and the command run in this process."""

import json

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from driftkeel.monitor.cli.main import application

WINDOW, BREAK = 200, 12_000


def orders(rows=16_050, seed=0):
    """200 rows an hour. From row BREAK on, `amount` is shuffled, as by a bad join."""
    random = np.random.default_rng(seed)
    amount, age, noise = random.normal(size=(3, rows)).round(4)
    fraud = 2 * amount + age + random.logistic(size=rows) > 0
    random.shuffle(amount[BREAK:])
    times = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(18 * np.arange(rows), "s")
    channel = random.choice(["web", "app", "shop"], rows)
    return pd.DataFrame(
        {
            "ts": times,
            "amount": amount,
            "age": age,
            "noise": noise,
            "channel": channel,
            "fraud": fraud.astype(int),
        }
    )


def findings(result):
    """All that two runs over the same rows must agree on."""
    document = result if isinstance(result, dict) else result.to_dict()
    return json.loads(
        json.dumps({k: v for k, v in document.items() if k not in ("name", "reordered", "window")})
    )


def cli(*arguments):
    return CliRunner().invoke(application(), list(map(str, arguments)), catch_exceptions=False)
