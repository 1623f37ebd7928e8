"""A column's own distribution: location, spread, shape, range and categories."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftkeel.core.coding import FAR, NEW, RARE, VERY_FAR, Coding
from driftkeel.core.detection.layout import Layout
from driftkeel.core.detection.phrases import number, numbers, percent, percents, quoted
from driftkeel.core.detection.statistic import (
    MEAN,
    SHARE,
    Change,
    Check,
    Sight,
    Statistic,
    hermite,
    indicator,
    measure_means,
    shape_of,
)
from driftkeel.core.summary import BINS

ASPECTS = ("location", "spread", "skew", "tails")


def plan(layout: Layout, labelled: bool) -> Iterator[Statistic]:
    # A column with one value so far shows no runs, so it is taken to run as the others do.
    clumps = [coding.clump for coding in layout.codings if coding.discrete and coding.shares.max() < 1]
    usual = float(np.median(clumps)) if clumps else 1.0
    for column in layout.watched(labelled):
        coding = layout.codings[column]
        clump = coding.clump if coding.shares.max() < 1 else usual
        if coding.categorical:
            # A rare class of the target matters at a smaller share than a rare category of a feature.
            yield from _categories(column, coding, 0.02 if column == layout.target else 0.1, clump)
        else:
            yield from _numbers(column, coding, clump if coding.discrete else 1.0)


def _categories(column: int, coding: Coding, floor: float, clump: float) -> Iterator[Statistic]:
    known = range(min(len(coding.levels), RARE + 1))
    share = Statistic("category", SHARE, column, indicator(), floor, clumps=True, clump=clump)
    # Levels that only just won a bin were commoner in the first windows than they will be.
    lucky = 2 * coding.counts[RARE - 1] + 10 if len(known) > RARE else -1
    for level in known[len(known) == 2 :]:
        weights = indicator(RARE, NEW) if level == RARE else indicator(level)
        yield replace(
            share, weights=weights, level=level, fitted=level == RARE or coding.counts[level] <= lucky
        )
    # Where some levels were barely seen, others were missed, and how often those turn up has to be learnt.
    incomplete = len(known) > RARE or np.count_nonzero(coding.counts[: len(known)] <= 2 * clump) > 1
    yield replace(
        share, aspect="new", weights=indicator(NEW), floor=0.1, rises_only=True, fitted=bool(incomplete)
    )


def _numbers(column: int, coding: Coding, clump: float) -> Iterator[Statistic]:
    orders = max(1, min(int(np.count_nonzero(coding.shares)) - 1, len(ASPECTS)))
    for order, aspect in enumerate(ASPECTS[:orders], 1):
        weights = hermite(coding.scores, order)
        variance, jump = shape_of(weights, coding.shares)
        floor = max(variance**0.5, 0.3) * (1.0 if order == 1 else 1.5)
        jump = min(jump * variance**0.5, 6.0)
        yield Statistic(aspect, MEAN, column, weights, floor, variance, jump, clumps=True, clump=clump)
    far = Statistic("far", SHARE, column, indicator(*FAR), 0.1, rises_only=True, clumps=True, clump=clump)
    yield far
    if coding.discrete and np.count_nonzero(coding.shares) > 1:
        unseen, incomplete = (
            (coding.shares == 0).astype(np.float64),
            bool((coding.counts[coding.counts > 0] <= 2 * clump).any()),
        )
        yield replace(far, aspect="unseen", weights=unseen, fitted=incomplete)
    yield replace(far, aspect="very far", weights=indicator(*VERY_FAR), clumps=False)


def describe(change: Change) -> str:
    coding, before, after = change.coding, change.before, change.after
    if coding.categorical:
        return _describe_categories(coding, before, after)
    was, now = before.mean(coding.origin), after.mean(coding.origin)
    if coding.kind == "boolean":
        return f"{coding.name} is true {'more' if now > was else 'less'} often ({percents(was, now)} of rows)"
    if after.present >= 10 and after.constant and np.count_nonzero(before.shares) > 3:
        return describe_stuck(coding, before, after)
    if before.constant and before.present:
        since = f"to {number(now)}" if after.constant else f"to varying ({_moments(coding, after)})"
        return f"{coding.name} went from a constant {number(was)} {since}"
    if np.count_nonzero(coding.shares) == 1 and before.shares[usual := np.argmax(coding.shares)] > 0.5:
        shares = percents(1 - before.shares[usual], 1 - after.shares[usual])
        return f"{coding.name} differs from its usual {number(coding.origin)} more often ({shares} of rows)"
    if (
        coding.discrete
        and np.count_nonzero(coding.shares + after.shares) == np.count_nonzero(coding.shares) <= 3
    ):
        code = int(np.argmax(after.shares - before.shares))
        shares = percents(before.shares[code], after.shares[code])
        return f"{coding.name} is {number(coding.middles[code])} more often ({shares} of rows)"
    unseen = (
        coding.discrete and after.shares[coding.shares == 0].sum() - before.shares[coding.shares == 0].sum()
    )
    if unseen > np.abs(after.shares - before.shares).sum() / 3 and abs(now - was) < before.deviation / 4:
        return _describe_shape(coding, before, after)
    return _describe_moments(coding, before, after) or _describe_shape(coding, before, after)


def _describe_moments(coding: Coding, before: Sight, after: Sight) -> str | None:
    """Means and deviations are quoted only where the bins tell the same story: one wild value can move
    them anywhere."""
    if any(0 < sight.shares[list(VERY_FAR)].sum() < 0.005 for sight in (before, after)):
        return None
    was, now = before.mean(coding.origin), after.mean(coding.origin)
    moved, widened = (float((after.shares - before.shares) @ hermite(coding.scores, n)) for n in (1, 2))
    widened -= moved**2 / 2**0.5
    far = abs(now - was) >= max(before.deviation, 0.15 * after.deviation)
    if (far or abs(moved) >= max(0.08, 0.5 * abs(widened))) and moved * (now - was) > 0:
        return f"{coding.name} {'rose' if now > was else 'fell'} (mean {numbers(was, now)})"
    if abs(widened) >= 0.12 and widened * (after.deviation / (before.deviation or 1) - 1) > 0.015:
        deviations = numbers(before.deviation, after.deviation)
        return f"{coding.name} varies {'more' if widened > 0 else 'less'} (standard deviation {deviations})"
    return None


def describe_stuck(coding: Coding, before: Sight, after: Sight) -> str:
    value = number(after.mean(coding.origin))
    return f"{coding.name} is stuck at {value} (before: {_moments(coding, before)})"


def _moments(coding: Coding, sight: Sight) -> str:
    mean = number(sight.mean(coding.origin), sight.deviation)
    return f"mean {mean}, standard deviation {number(sight.deviation)}"


def _describe_shape(coding: Coding, before: Sight, after: Sight) -> str:
    """Names the run of bins whose share moved most surprisingly."""
    was, now = (np.append(0.0, np.cumsum(sight.shares)) for sight in (before, after))
    was, now = (np.clip(total[None, :] - total[:, None], 0, 1) for total in (was, now))
    gains = np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(was))
    lengths = np.arange(BINS + 1) - np.arange(BINS + 1)[:, None]
    first, end = divmod(int(np.argmax(gains - 1e-7 * np.abs(lengths))), BINS + 1)  # of equals, the shortest
    low, high = coding.edges[max(first - 1, 0)], coding.edges[min(end - 1, BINS - 2)]
    if first == 0 or after.shares[:first].sum() + before.shares[:first].sum() == 0:
        where = f"at or below {number(high)}"
    elif end == BINS or after.shares[end:].sum() + before.shares[end:].sum() == 0:
        where = f"above {number(low)}"
    else:
        where = f"between {number(low, high - low)} and {number(high, high - low)}"
    return f"{coding.name} is more often {where} ({percents(was[first, end], now[first, end])} of values)"


def _describe_categories(coding: Coding, before: Sight, after: Sight) -> str:
    gains = np.arcsin(np.sqrt(after.shares)) - np.arcsin(np.sqrt(before.shares))
    level = int(np.argmax(np.abs(gains) * np.where(gains > 0, 1.2, 1.0)))
    was, now = before.shares[level], after.shares[level]
    if level == NEW and after.names.new:
        noun = "a new category" if len(after.names.new) == 1 else "new categories"
        names = ", ".join(quoted(name) for name in after.names.new)
        return f"{coding.name} has {noun}, {names}, in {percent(now)} of rows"
    name = "one of its rarer values" if level >= RARE else quoted(coding.levels[level])
    return f"{coding.name} is {name} {'more' if now > was else 'less'} often ({percents(was, now)} of rows)"


CHECK = Check("distribution", 0.25, plan, measure_means, describe)
