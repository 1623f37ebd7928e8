"""Every check. Of equally specific sentences, that of the earlier check leads an incident."""

from driftkeel.core.checks import (
    caps,
    categories,
    dependence,
    distribution,
    duplicates,
    grid,
    missing,
    outliers,
    performance,
    relevance,
    repeats,
    replays,
    segments,
    serial,
    unseen,
    volume,
)

CHECKS = tuple(
    module.CHECK
    for module in (
        duplicates,
        replays,
        volume,
        missing,
        unseen,
        repeats,
        caps,
        outliers,
        grid,
        categories,
        distribution,
        relevance,
        dependence,
        serial,
        segments,
        performance,
    )
)
STABILITY_BUDGET = 0.1  # the share of the false-alarm budget that is left for a change in the selection
