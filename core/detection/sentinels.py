"""Spots a number that stands for "no value", such as -200 or 9999, where it has not been declared."""

import numpy as np

from driftkeel.core.arrays import Floats

NOTABLE_SHARE = 0.05


def find_sentinel(history: Floats, recent: Floats) -> tuple[float, float] | None:
    """A code that is common among a column's recent values, and its share of them.

    A code is a negative whole number or a run of nines that stands apart from all other values.
    """
    recent = recent[np.isfinite(recent)]
    for code in {float(recent.min()), float(recent.max())} if len(recent) else ():
        share = float(np.mean(recent == code))
        others = np.concatenate([history[np.isfinite(history) & (history != code)], recent[recent != code]])
        spelt_like_one = code.is_integer() and (code < 0 or (code >= 99 and set(f"{code:.0f}") == {"9"}))
        if spelt_like_one and share >= NOTABLE_SHARE and len(np.unique(others)) > 8:
            low, high = np.percentile(others, [10, 90])
            if code < 0 <= others.min() or np.abs(others - code).min() > high - low:
                return code, share
    return None
