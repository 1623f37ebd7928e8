"""All that the detector keeps of one series."""

import numpy as np

from driftkeel.core.arrays import Record, inner_kernel
from driftkeel.core.detection.baseline import BASELINE
from driftkeel.core.detection.envelope import ENVELOPE

KEPT = 32  # observations
STEADY = 0.4  # the overdispersion below which a series is steady

# The kinds of alarm. A regime change is a sudden, gross step of a series that wanders: it may be a fault, or
# a new
# regime.
QUIET, SHIFT, REGIME_CHANGE, BREAK = range(4)

SERIES = np.dtype(
    [
        ("baseline", BASELINE),
        ("envelope", ENVELOPE),
        ("overdispersion", "f8"),  # the overdispersion about a steady level, or season
        # The last observations, by step modulo KEPT
        ("value", "f8", KEPT),
        ("rows", "f4", KEPT),  # 0 if there was none
        ("season", "f8", KEPT),
        ("forecast", "f8", KEPT),  # less the season
        ("score", "f4", KEPT),  # NaN if it was not tested
        ("withheld", "u1", KEPT),  # from the baseline
        ("season_used", "i8"),  # which of the seasons those are of
        ("unlearnt", "i8"),  # how many of them are still to be learnt
        ("testable", "i8"),  # how many have come since the last alarm began or ended
        # The test's newest result
        ("evidence", "f8"),
        ("span", "i8"),  # observations since the likeliest onset
        ("longest_span", "i8"),  # since the earliest that is plausible
        ("before", "f8"),
        ("after", "f8"),
        ("deviation", "f8"),  # of one forecast error
        ("raised", "i8"),  # the alarm that this observation raised
        ("alarms", "f8"),  # how many it has had of late
        # While an alarm lasts
        ("alarm", "i8"),
        ("withholding", "?"),
        ("precedented", "?"),  # whether the envelope held it
        ("began", "i8"),  # the step of its onset
        ("normal", "f8"),  # the level before it
        ("peak", "f8"),  # the level at which it was raised
        ("departed", "f8"),  # the level now
        ("recovery", "f8"),
        ("paused", "?"),  # whether it is tested without being learnt
        # While the rows behind it are broken, a series may be noisier than its baseline knows
        ("contaminated", "?"),
        ("noise", "f8"),  # the mean square of its errors since
    ],
    align=True,
)


@inner_kernel
def withhold(series: Record, step: int, span: int, withheld: bool) -> None:
    """Keep the last observations and the next from the baseline, or let them in."""
    series.withholding = withheld
    for age in range(span):
        series.withheld[(step - age) % KEPT] = withheld


@inner_kernel
def end_alarm(series: Record) -> None:
    series.alarm, series.withholding, series.testable, series.evidence = QUIET, False, 0, 0.0
