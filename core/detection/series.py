"""What the detector is told about a series, and how far one observation is from its forecast."""

import math

import numpy as np

from driftkeel.core.arrays import Record, inner_kernel

SPEC = np.dtype(
    [
        ("share", "?"),  # a share of the rows. Otherwise a mean, near normal
        ("learnable", "?"),  # whether breaks that are brief, or keep to a timetable, may be learnt
        ("needs_confirmation", "?"),  # whether an alarm needs more than one observation
        ("variance", "f8"),  # of one row, for a mean
        ("threshold", "f8"),  # of the sequential test, in normal deviates
        ("least", "f8", 2),  # the smallest fall and rise that are reported; infinite if none is
        ("gross", "f8", 2),  # the smallest fall and rise that are breaks
        ("null", "f8"),  # a level at which the series means "absent" or "unrelated", or NaN
    ],
    align=True,
)


@inner_kernel
def sampling_variance(spec: Record, level: float, rows: float) -> float:
    """The variance of one observation if its rows were independent draws."""
    if not spec.share:
        return float(spec.variance / rows)
    share = min(max(level, 0.25 / rows), 1 - 0.25 / rows)
    return share * (1 - share) / rows


@inner_kernel
def effect_size(spec: Record, before: float, after: float) -> float:
    """A change on the scale of `least` and `gross`. For a share this is Cohen's h."""
    return cohens_h(before, after) if spec.share else after - before


@inner_kernel
def cohens_h(before: float, after: float) -> float:
    """2 asin sqrt(after) - 2 asin sqrt(before). Whatever the share, one row gives it a variance of 1."""
    was, now = min(max(before, 0.0), 1.0), min(max(after, 0.0), 1.0)
    return 2 * (math.asin(math.sqrt(now)) - math.asin(math.sqrt(was)))


@inner_kernel
def count_deviate(count: float, mean: float, dispersion: float) -> float:
    """The signed root of the negative binomial deviance, for variance m + dispersion m²:

        D = 2 [k log(k / m) - (k + 1 / dispersion) log((1 + dispersion k) / (1 + dispersion m))]

    It is near normal even for a few rare events (McCullagh and Nelder, Generalized Linear Models, 1989).
    """
    dispersion = max(dispersion, 1e-9)
    own = count * math.log(count / mean) if count > 0 else 0.0
    pooled = (count + 1 / dispersion) * math.log1p(dispersion * (count - mean) / (1 + dispersion * mean))
    return math.copysign(math.sqrt(max(2 * (own - pooled), 0.0)), count - mean)


@inner_kernel
def normal_score(deviate: float, degrees: float) -> float:
    """The normal deviate that is as rare as this one is under Student's t (Wallace 1959):

    z = (8 v + 1) / (8 v + 3) sqrt(v log(1 + t² / v))
    """
    size = math.sqrt(degrees * math.log1p(deviate * deviate / degrees))
    return math.copysign(size * (8 * degrees + 1) / (8 * degrees + 3), deviate)
