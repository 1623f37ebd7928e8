"""The largest departures that a series has made by itself, for each length of time that they lasted.

A departure is measured from a running mean of the values before it, on the logit scale for a share. It has
lasted h observations if each of them was at least that far out. A break must exceed the envelope by a margin,
so a sensor that switches off each night, or a category that comes and goes, makes no break however sharp its
steps are.
"""

import math

import numpy as np

from driftkeel.core.arrays import Record, inner_kernel

LENGTHS = 8
BRIEF = 2  # observations. A departure that mends itself within these has been no lasting fault
MARGIN = 1.5
ABSENT = -16.0  # the logit of a category that is not there at all
FADING = 0.999  # for each observation

ENVELOPE = np.dtype(
    [
        ("largest", "f4", (2, LENGTHS)),  # falls and rises, by length
        ("running", "f4", (2, LENGTHS)),  # how far the departures that began in the last steps have held
        ("means", "f8", LENGTHS),  # from which each of those is measured
        ("count", "f8"),
    ],
    align=True,
)


@inner_kernel
def rescale(spec: Record, value: float, rows: float) -> float:
    if not spec.share:
        return value
    if spec.null == 0 and value <= 0:
        return ABSENT
    share = min(max(value, 0.0), 1.0)
    return math.log((share * rows + 0.3) / ((1 - share) * rows + 0.3))


@inner_kernel
def widen(envelope: Record, value: float, lengths: int) -> None:
    """Take the next rescaled value. It may widen the envelope only for the first `lengths` lengths."""
    if not envelope.count:
        envelope.means[:] = value
    for length in range(LENGTHS - 1, -1, -1):
        departure = value - envelope.means[length]
        for side in range(2):
            held = envelope.running[side, length - 1] if length else math.inf
            held = min(held, departure if side else -departure)
            envelope.running[side, length] = held if length < lengths else 0.0
            envelope.largest[side, length] = max(
                envelope.largest[side, length] * FADING, envelope.running[side, length]
            )
    for length in range(LENGTHS - 1, 0, -1):
        envelope.means[length] = envelope.means[length - 1]
    if lengths == LENGTHS:
        envelope.count += 1
        envelope.means[0] += (value - envelope.means[0]) * max(1 / envelope.count, 0.25)


@inner_kernel
def exceeds(envelope: Record, spec: Record, departure: float, side: int, length: int) -> bool:
    """The margin is wider while there have been few observations to set the envelope."""
    largest = envelope.largest[side, length - 1]
    for shorter in range(
        1, length
    ):  # a brief departure might as well have been spread over more observations
        largest = max(largest, min(envelope.largest[side, shorter - 1], 2 * departure) * shorter / length)
    return bool(
        departure > largest * max(MARGIN + 0.9 * (spec.threshold - 5), 1.25) * (1 + LENGTHS / envelope.count)
    )
