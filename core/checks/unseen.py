"""Categories that the stream has not had before, at any cardinality, and a rare one that takes over."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftkeel.core.arrays import Floats, Hashes, Ints, Mask, kernel
from driftkeel.core.checks.check import (
    NEVER,
    Change,
    Check,
    KnownValues,
    Measured,
    Past,
    Plan,
    Precedence,
    Scope,
    Sentence,
    Specificity,
    Statistic,
    Tolerance,
    signature,
)
from driftkeel.core.checks.distribution import kind_of
from driftkeel.core.columns.coding import MISSING, RARE
from driftkeel.core.columns.window_summary import Period, WindowSummary
from driftkeel.core.wording import listed, percent, quoted

TOLERANCES = {"unseen": replace(signature(2), lasting=0.45), "commonest": Tolerance((NEVER, 2), (NEVER, 0.4))}
MOST_NAMED = 3
NONE = np.empty(0, np.uint64)
MOST_REMEMBERED = 200_000  # values of one column. Those beyond count as unseen, at a rate that is learnt


def plan(scope: Scope) -> Iterator[Statistic]:
    for column in scope.layout.watched(scope.labelled):
        coding = scope.layout.codings[column]
        if coding.categorical:
            yield Statistic("unseen", TOLERANCES["unseen"], column)
        if coding.categorical and len(coding.levels) > RARE:
            yield Statistic("commonest", TOLERANCES["commonest"], column)


def compare(plan: Plan, window: WindowSummary, past: Past) -> Measured:
    counts = np.zeros((len(window.numbers), 2))
    for column, rare in window.rare.items():
        counts[column] = _count(rare.hashes, rare.counts, past.memory.categories.get(column, NONE))
    return plan.pick(counts) / window.rows, np.full(len(plan.columns), float(window.rows))


@kernel
def _count(hashes: Hashes, counts: Ints, known: Hashes) -> tuple[int, int]:
    """The rows of the values that are not known, and those of the commonest value."""
    unseen = most = 0
    for at in range(len(hashes)):
        place = np.searchsorted(known, hashes[at])
        unseen += counts[at] * (place == len(known) or known[place] != hashes[at])
        most = max(most, counts[at])
    return unseen, most


def remember(memory: KnownValues, window: WindowSummary, columns: Ints) -> None:
    for column, rare in window.rare.items():
        known = memory.categories.get(column, NONE)
        if len(known) < MOST_REMEMBERED and _count(rare.hashes, rare.counts, known)[0] and column in columns:
            new = np.sort(rare.hashes[is_unseen(memory, column, rare.hashes)][: MOST_REMEMBERED - len(known)])
            merged, arrivals = np.append(known, new), np.full(len(known) + len(new), window.start.window)
            arrivals[: len(known)] = memory.arrivals.get(column, ())
            order = merged.argsort(kind="stable")  # which merges the two runs in one pass
            memory.categories[column], memory.arrivals[column] = merged[order], arrivals[order]


def is_unseen(memory: KnownValues, column: int, hashes: Hashes, since: float = math.inf) -> Mask:
    """Which categories had not come before window `since`."""
    if (known := memory.categories.get(column)) is None:
        return np.ones(len(hashes), np.bool_)
    places = np.minimum(np.searchsorted(known, hashes), len(known) - 1)
    return np.asarray((known[places] != hashes) | (memory.arrivals[column][places] >= since))


def tally(period: Period, column: int) -> tuple[Hashes, Floats, dict[int, str]]:
    """The categories without a bin, the rows of each, and the names that are known."""
    rares = [window.rare[column] for window in period.windows if column in window.rare]
    if not rares:
        return np.zeros(0, np.uint64), np.zeros(0), {}
    hashes, inverse = np.unique(np.concatenate([rare.hashes for rare in rares]), return_inverse=True)
    counts = np.bincount(inverse, np.concatenate([rare.counts for rare in rares]))
    names = {key: name for rare in rares for key, name in zip(rare.hashes.tolist(), rare.names, strict=False)}
    return hashes, np.asarray(counts, np.float64), names


def concerned(change: Change) -> tuple[Hashes, Floats, list[tuple[int, str]]]:
    """The `tally` after a change, with no rows for the categories that it is not about; and the places and
    names of those that its sentence and its chart name."""
    column, only_unseen = change.statistic.column, change.statistic.aspect == "unseen"
    hashes, counts, names = tally(change.after, column)
    counts *= (
        is_unseen(change.memory, column, hashes, change.before.windows[-1].end.window) if only_unseen else 1
    )
    top = [at for at in np.argsort(-counts, kind="stable")[:64] if counts[at] and int(hashes[at]) in names]
    return hashes, counts, [(at, names[int(hashes[at])]) for at in top[: MOST_NAMED if only_unseen else 1]]


def describe(change: Change) -> Sentence:
    kind, (_, counts, named) = kind_of(change), concerned(change)
    if not counts.any():
        return Sentence(kind, f"{change.name} has new categories", Specificity.VAGUE)
    spelt = [quoted(name) for _, name in named]
    if change.statistic.aspect != "unseen":
        share = percent(counts[named[0][0]] / change.after.rows)
        return Sentence(
            kind, f"{change.name} is {spelt[0]}, which was rare, in {share} of rows", Specificity.SIGNATURE
        )
    distinct, share = np.count_nonzero(counts), percent(counts.sum() / change.after.rows)
    if distinct == len(spelt):
        what = f"{'a new category' if distinct == 1 else 'new categories'}, {listed(spelt)},"
    else:
        what = f"{distinct:,} new categories" + f", such as {listed(spelt)}," * bool(spelt)
    return Sentence(kind, f"{change.name} has {what} in {share} of rows", Specificity.CAUSE)


def classify(change: Change, sample: Floats) -> Ints:
    codes = np.nan_to_num(sample[change.statistic.column], nan=MISSING)
    return np.asarray(np.maximum(codes, RARE - 1), np.int64)


CHECK = Check(
    "unseen",
    "distribution",
    tuple(TOLERANCES),
    plan,
    describe,
    compare=compare,
    remember=remember,
    classify=classify,
    precedence=Precedence.MIX,
)
