"""The checks. A new one takes one module and one entry here; their budgets and stability's add up to 1."""

from driftkeel.core.detection.checks import (
    crowding,
    dependence,
    distribution,
    missing,
    performance,
    relevance,
    shape,
)

CHECKS = (
    missing.CHECK,
    distribution.CHECK,
    shape.CHECK,
    crowding.CHECK,
    relevance.CHECK,
    dependence.CHECK,
    performance.CHECK,
)
STABILITY_BUDGET = 0.1
