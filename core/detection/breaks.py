"""Tells a break from a shift.

A departure is a break if it is beyond the series' envelope, and one of these:

- It is in a signature, which nature does not move.
- The series has collapsed to its null level: a link is gone, or a common category.
- It is a sudden step that is gross and FAR forecast errors long.

The last is only a regime change in a series that wanders, and so is a collapse from a level that was never
far from the null.
"""

import math

from driftkeel.core.arrays import Record, inner_kernel
from driftkeel.core.detection import baseline as model
from driftkeel.core.detection.envelope import BRIEF, LENGTHS, exceeds, rescale
from driftkeel.core.detection.series import effect_size
from driftkeel.core.detection.state import BREAK, KEPT, QUIET, REGIME_CHANGE, SHIFT, STEADY

FAR = 5.0
COLLAPSED = 0.25  # what is left of a series' distance from its null level, below which it has collapsed
VANISHED, COMMON = 0.03, 0.08  # the same for a share, which must have been this large


@inner_kernel
def classify(series: Record, spec: Record, before: float, rose: bool, span: int, step: int) -> int:
    """The kind of a departure from `before` over the last `span` steps, or QUIET if the envelope holds it."""
    rows, kind = series.baseline.rows, QUIET
    held, total, length = math.inf, 0.0, 0
    for age in range(min(span, KEPT)):
        at = (step - age) % KEPT
        if not series.rows[at] or length == LENGTHS:
            continue
        season = series.season[at]
        departure = rescale(spec, series.value[at], rows) - rescale(spec, before + season, rows)
        held, total, length = (
            min(held, departure if rose else -departure),
            total + series.value[at] - season,
            length + 1,
        )
        if exceeds(series.envelope, spec, held, int(rose), length):
            kind = max(
                kind, _kind(series, spec, before + season, total / length + season, length, span - age <= 2)
            )
    return kind


@inner_kernel
def _kind(series: Record, spec: Record, before: float, after: float, length: int, sudden: bool) -> int:
    effect, side = abs(effect_size(spec, before, after)), int(after > before)
    deviation = math.sqrt(model.variance(series.baseline, spec, before, series.baseline.rows))
    if spec.gross[side] == 0 and effect >= spec.least[side]:
        return BREAK
    # A passing high is nothing to collapse from.
    height = min(abs(before - spec.null), abs(series.baseline.level[0] - spec.null))
    left = (after - spec.null) * math.copysign(1.0, before - spec.null) / height
    clearance = (
        height / math.sqrt(series.baseline.error[0]) / max(series.overdispersion, 0.1)
    )  # in usual swings
    if spec.share:
        collapsed = left < VANISHED and height >= COMMON
    else:
        collapsed = left < COLLAPSED and effect >= 2 * spec.least[side] and clearance >= FAR / 2
    if collapsed and (length > BRIEF or series.overdispersion < STEADY or clearance >= 2 * FAR):
        return BREAK if clearance >= FAR or series.overdispersion < 1 - STEADY else REGIME_CHANGE
    if (
        sudden
        and effect >= max(spec.gross[side] * (1 + series.overdispersion / 3), spec.least[side])
        and abs(after - before) >= FAR * deviation
    ):
        return BREAK if series.overdispersion < STEADY else REGIME_CHANGE
    return SHIFT
