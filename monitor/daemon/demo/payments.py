"""A made-up stream of card payments, a fraud model's score for each, and faults that come and go."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]

WINDOW_ROWS = 500
CALM_AT_FIRST = 80  # windows
FAULT_LASTS = 20
CALM_BETWEEN = 16


@dataclass(frozen=True)
class Fault:
    column: str
    story: str
    damage: Callable[[NDArray[Any], np.random.Generator], NDArray[Any]]
    channel: str | None = None  # the only one whose payments it hits


FAULTS = (
    Fault(
        "merchant_risk",
        "A join broke: each payment gets another payment's merchant_risk. Its histogram is unchanged.",
        lambda values, random: random.permutation(values),
    ),
    Fault(
        "km_from_home",
        "A new release of the app sends km_from_home in metres. The other channels are right.",
        lambda values, _: values * 1000,
        channel="app",
    ),
    Fault(
        "seconds_at_checkout",
        "A sale is on, and people linger: seconds_at_checkout rises. The model does not use it.",
        lambda values, _: (values * 1.2).round(1),
    ),
    Fault(
        "amount",
        "A new checkout service sends amount in cents, not euros.",
        lambda values, _: values * 100,
    ),
    Fault(
        "account_age_days",
        "The accounts service is timing out: account_age_days is empty for half of the payments.",
        lambda values, random: np.where(random.random(len(values)) < 0.5, np.nan, values),
    ),
    Fault(
        "device_trust",
        "A vendor reversed its scale: a device_trust of 1 now means what 0 did. Its histogram is unchanged.",
        lambda values, _: 1 - values,
    ),
)


def fault_in(window: int) -> Fault | None:
    turn, step = divmod(window - CALM_AT_FIRST, FAULT_LASTS + CALM_BETWEEN)
    return FAULTS[turn % len(FAULTS)] if turn >= 0 and step < FAULT_LASTS else None


def payments(window: int, start: float, end: float) -> pa.Table:
    """One window's rows, paid between two epoch times. The model sees the damaged columns."""
    random = np.random.default_rng(window)
    columns = _healthy(random)
    fraud = random.random(WINDOW_ROWS) < _chance_of_fraud(columns)
    if fault := fault_in(window):
        values, hit = columns[fault.column], columns["channel"] == (fault.channel or columns["channel"])
        columns[fault.column] = np.where(hit, fault.damage(values, random), values)
    milliseconds = (1000 * np.linspace(start, end, WINDOW_ROWS, endpoint=False)).astype(np.int64)
    return pa.table(
        {
            "payment_id": window * WINDOW_ROWS + np.arange(WINDOW_ROWS),
            "paid_at": pa.array(milliseconds, pa.timestamp("ms", "UTC")),
            **{name: pa.array(values, from_pandas=True) for name, values in columns.items()},
            "fraud_score": _chance_of_fraud(columns).round(4),
            "fraud": fraud.astype(np.int8),
        }
    )


def _healthy(random: np.random.Generator) -> Columns:
    rows = WINDOW_ROWS
    return {
        "amount": random.lognormal(3.7, 0.9, rows).round(2),
        "merchant_risk": random.beta(2, 4, rows).round(3),
        "device_trust": random.beta(3, 3, rows).round(3),
        "account_age_days": random.gamma(2, 300, rows).round(),
        "failed_logins": random.poisson(0.6, rows),
        "km_from_home": random.lognormal(2, 1.2, rows).round(1),
        "items_in_basket": 1 + random.poisson(2, rows),
        "seconds_at_checkout": random.gamma(4, 12, rows).round(1),
        "channel": random.choice(["web", "app", "shop"], rows, p=[0.45, 0.35, 0.2]),
        "card_network": random.choice(["visa", "mastercard", "amex"], rows, p=[0.5, 0.4, 0.1]),
        "used_coupon": random.random(rows) < 0.15,
    }


def _chance_of_fraud(columns: Columns) -> NDArray[np.float64]:
    log_odds = (
        -2.0
        + 7.0 * (columns["merchant_risk"] - 1 / 3)
        - 5.0 * (columns["device_trust"] - 0.5)
        + 0.8 * (np.log(columns["amount"]) - 3.7)
        - 0.002 * np.nan_to_num(columns["account_age_days"] - 600)
        + 0.6 * (columns["failed_logins"] - 0.6)
        + 0.3 * (columns["channel"] == "web")
    )
    return np.asarray(1 / (1 + np.exp(-log_odds)))
