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
ABSURD = 8.0  # times a gross step. No regime is that far from the last
SUDDEN = 2  # observations in which a step is whole
COLLAPSED = 0.25  # what is left of a series' distance from its null level, below which it has collapsed
WEAKENED = 0.35  # the same over all steps since the onset, above which it has not
VANISHED, COMMON = 0.03, 0.08  # the same for a share, which must have been this large


@inner_kernel
def classify(series: Record, spec: Record, before: float, rose: bool, span: int, step: int) -> int:
    """The kind of a departure from `before` over the last `span` steps, or QUIET if the envelope holds it."""
    rows, kind = series.baseline.rows, QUIET
    held, total, length, overall = math.inf, 0.0, 0, _mean_level(series, span, step)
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
            after = total / length + season
            found = _kind(
                series, spec, before + season, after, overall + season, length, span - age <= SUDDEN
            )
            kind = max(kind, found)
    return kind


@inner_kernel
def _mean_level(series: Record, span: int, step: int) -> float:
    """Of the last `span` steps but the first, in which the change may have begun."""
    total = count = 0.0
    for age in range(max(min(span, KEPT) - 1, 1)):
        at = (step - age) % KEPT
        if series.rows[at]:
            total, count = total + series.value[at] - series.season[at], count + 1
    return total / count


@inner_kernel
def _kind(
    series: Record, spec: Record, before: float, after: float, overall: float, length: int, sudden: bool
) -> int:
    """`after` is the mean of the last `length` observations, and `overall` that since the onset."""
    effect, side = abs(effect_size(spec, before, after)), int(after > before)
    deviation = math.sqrt(model.variance(series.baseline, spec, before, series.baseline.rows))
    if spec.gross[side] == 0 and effect >= spec.least[side]:
        return BREAK
    # A passing high is nothing to collapse from.
    height = min(abs(before - spec.null), abs(series.baseline.level[0] - spec.null))
    left = (after - spec.null) * math.copysign(1.0, before - spec.null) / height
    # The height, in usual swings
    clearance = height / math.sqrt(series.baseline.error[0]) / max(series.overdispersion, 0.1)
    if spec.share:
        collapsed = left < VANISHED and height >= COMMON
    else:
        # Of a weakened link's many windows, a few will look like none at all.
        weakened = (overall - spec.null) * math.copysign(1.0, before - spec.null) / height > WEAKENED
        collapsed = (
            left < COLLAPSED and not weakened and effect >= 2 * spec.least[side] and clearance >= FAR / 2
        )
    if collapsed and (length > BRIEF or series.overdispersion < STEADY or clearance >= 2 * FAR):
        return BREAK if clearance >= FAR or series.overdispersion < 1 - STEADY else REGIME_CHANGE
    if (
        sudden
        and effect >= max(spec.gross[side] * (1 + series.overdispersion / 3), spec.least[side])
        and abs(after - before) >= FAR * deviation
    ):
        return (
            BREAK if series.overdispersion < STEADY or effect >= ABSURD * spec.gross[side] else REGIME_CHANGE
        )
    return SHIFT
