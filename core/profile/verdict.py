"""Whether the recurrent set of recent rows differs from what samples of the baseline give, and why."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.dataset import Dataset
from driftkeel.core.profile import measures
from driftkeel.core.profile.recurrence import selections
from driftkeel.core.profile.redundancy import CORRELATED, correlations
from driftkeel.core.profile.result import CUTOFFS, Profile
from driftkeel.core.report import ProfileOutcome, ProfileVerdict
from driftkeel.core.selectors.base import Selector
from driftkeel.core.wording import listed

RECURRENT = CUTOFFS[0]


def judge(
    profile: Profile,
    recent: Dataset,
    baseline: Sequence[Dataset],
    selector: Selector,
    moved: Collection[str],
    seed: int,
) -> ProfileVerdict:
    """`baseline` holds samples as large as `recent`. The `moved` features' weights have departed."""
    names, chosen = recent.names, [selections(sample, selector, profile.k, seed) for sample in baseline]
    before, after = (
        np.mean(chosen, axis=(0, 1)),
        np.array([profile.frequency.get(name, 0.0) for name in names]),
    )
    entered, left = _crossing(before, after), _crossing(after, before)
    departed = np.array([name in moved for name in names])
    swaps = _swaps(
        [f for f in left if not departed[f]], [f for f in entered if not departed[f]], recent, baseline
    )
    unpaired = sorted({*entered, *left}.difference(*swaps))
    outcome: ProfileOutcome = (
        "changed"
        if departed[unpaired].any()
        else "proxy_swap"
        if swaps
        else "noise"
        if unpaired
        else "steady"
    )
    indices = [measures.kuncheva(each, profile.k) for each in chosen if profile.k < len(names)]
    verdict = ProfileVerdict(
        outcome,
        entered=[names[feature] for feature in entered],
        left=[names[feature] for feature in left],
        swaps=[(names[leaver], names[proxy]) for leaver, proxy in swaps],
        baseline_frequency={
            names[f]: float(before[f]) for f in np.argsort(-before, kind="stable") if before[f]
        },
        kuncheva_band=(min(indices), max(indices)) if indices else None,
    )
    return replace(verdict, summary=_sentence(verdict, profile))


def _crossing(before: Floats, after: Floats) -> list[int]:
    """The features that are recurrent only after, the largest rise first."""
    crossed = (before < RECURRENT) & (after >= RECURRENT)
    return [feature for feature in np.argsort(before - after, kind="stable").tolist() if crossed[feature]]


def _swaps(
    left: list[int], entered: list[int], recent: Dataset, baseline: Sequence[Dataset]
) -> list[tuple[int, int]]:
    """Pairs of a feature that left and one that entered, which were closely correlated and still are."""
    if not (left and entered):
        return []
    movers = np.array(left + entered)
    closeness = np.minimum(correlations(recent, movers), correlations(baseline[0], movers))
    closeness, pairs = closeness[: len(left), len(left) :], []
    while closeness.max() >= CORRELATED:
        leaver, proxy = divmod(int(closeness.argmax()), len(entered))
        pairs.append((left[leaver], entered[proxy]))
        closeness[leaver], closeness[:, proxy] = 0.0, 0.0
    return pairs


def _sentence(verdict: ProfileVerdict, profile: Profile) -> str:
    sides = ((verdict.left, "left"), (verdict.entered, "entered"))
    moves = " and ".join(f"{listed(names)} {verb}" for names, verb in sides if names)
    swaps = listed([f"{proxy} stands in for {leaver}" for leaver, proxy in verdict.swaps])
    sentence = {
        "steady": "The same features recur as in the baseline.",
        "noise": f"Noise: {moves} the recurrent set, with no clear change of weight.",
        "proxy_swap": f"A swap between proxies: {swaps}, and they are still closely correlated.",
        "changed": f"A real change: {moves} the recurrent set.",
    }[verdict.outcome]
    if verdict.kuncheva_band is None:
        return sentence
    low, high = verdict.kuncheva_band
    return f"{sentence} Kuncheva's index is {profile.kuncheva:.2f} (baseline {low:.2f} to {high:.2f})."
