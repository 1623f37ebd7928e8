"""What a reader of a profile should be warned of."""

import math
from collections.abc import Sequence

from driftkeel.core.dataset import Task
from driftkeel.core.profile.result import Profile

OFTEN = 0.5


def caveats(profiles: Sequence[Profile], task: Task) -> list[str]:
    notes = []
    for selector in dict.fromkeys(profile.selector for profile in profiles):
        tied = [
            str(profile.k) for profile in profiles if profile.selector == selector and profile.tied >= OFTEN
        ]
        if tied:
            notes.append(
                f"{selector} at k = {', '.join(tied)}: features tie for the last place in most resamples. "
                "Part of each selection is then arbitrary, so the stability shown may mislead."
            )
    scores = profiles[0].scores
    if task != "none" and (unscored := sum(map(math.isnan, scores))):
        notes.append(
            f"{unscored} of {len(scores)} resamples have no score: their held-out rows have one target value."
        )
    return notes
