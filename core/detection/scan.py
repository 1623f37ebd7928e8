"""Compares the last few windows with the baseline, for every statistic and span."""

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, kernel

SPANS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)

# The rows of a baseline, which has a column for each statistic.
LEVEL = 0
ROW_VARIANCE = 1  # of one row
WOBBLE = 2  # variance between windows beyond sampling, which averages out over a span
LASTING = 3  # variance that does not, with that of the level itself
TYPICAL_ROWS = 4
TOTAL_ROWS = 5
JUMP = 6
FLOOR = 7
SHORT_LIMIT = 8  # thresholds, in standard errors
LONG_LIMIT = 9
DOUBT_LIMIT = 10  # past this, windows are kept out of the baseline
CAP = 11  # in a long span, the most that one window counts for
FIELDS = 12

SHORT_SPAN = 2
# A change must clear its floor by this many standard errors, so that noise cannot lift a small one over.
MARGIN = 2.5


@kernel
def window_variance(row_variance: float, wobble: float, typical_rows: float, rows: float) -> float:
    return (row_variance + wobble * max(rows, typical_rows)) / rows


@kernel
def scan(
    values: Floats, rows: Floats, numbers: Ints, baseline: Floats, first: Ints, rises_only: Mask
) -> tuple[Floats, Ints, Ints]:
    """Each statistic's evidence (1 is its threshold), the span that gave it, and the longest span in doubt.

    The last row of `values` is the newest window. A statistic's spans reach back to window `first` at most.
    """
    count = values.shape[1]
    weight, total, capped, seen = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count)
    evidence, best, doubted = np.zeros(count), np.zeros(count, np.int64), np.zeros(count, np.int64)
    level, lasting, cap = baseline[LEVEL], baseline[LASTING], baseline[CAP]
    row_variance, wobble, typical = baseline[ROW_VARIANCE], baseline[WOBBLE], baseline[TYPICAL_ROWS]
    for span in range(1, len(values) + 1):
        at = len(values) - span
        for s in range(count):
            n = rows[at, s] if numbers[at] >= first[s] else 0.0
            variance = window_variance(row_variance[s], wobble[s], typical[s], max(n, 1.0))
            share = 1.0 / variance if n > 0 else 0.0
            gap = values[at, s] - level[s]
            weight[s] += share
            total[s] += share * gap
            capped[s] += share * min(max(gap, -cap[s]), cap[s])
            seen[s] += n
        if span not in SPANS:
            continue
        limit = baseline[SHORT_LIMIT if span <= SHORT_SPAN else LONG_LIMIT]
        counted = total if span <= SHORT_SPAN else capped
        for s in range(count):
            inverse = 1.0 / weight[s]
            shift, variance = abs(counted[s]) * inverse, inverse + lasting[s]
            # Bernstein's term: a few rare rows reach further than a normal tail allows.
            rare = baseline[JUMP, s] * shift * (1 / seen[s] + 1 / baseline[TOTAL_ROWS, s]) / 3
            deviate = shift / np.sqrt(variance + rare)
            matters = (abs(total[s]) * inverse - MARGIN * np.sqrt(variance)) / baseline[FLOOR, s]
            usable = (weight[s] > 0) & ((total[s] > 0) | ~rises_only[s])
            score = min(deviate / limit[s], matters) if usable else 0.0
            best[s] = span if score > evidence[s] else best[s]
            evidence[s] = max(evidence[s], score)
            doubted[s] = span if usable & (deviate > min(limit[s], baseline[DOUBT_LIMIT, s])) else doubted[s]
    return evidence, best, doubted
