"""How features go with each other."""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, kernel
from driftkeel.core.coding import KNOWN_LEVELS, MISSING
from driftkeel.core.detection.checks.relevance import FEWEST_ROWS
from driftkeel.core.detection.layout import Layout
from driftkeel.core.detection.phrases import correlations
from driftkeel.core.detection.statistic import CORRELATION, Binned, Change, Check, Plan, Statistic, shape_of
from driftkeel.core.summary import BINS

ALL_PAIRS_UP_TO = 24
PARTNERS = 4


def choose_pairs(layout: Layout, codes: Codes, newcomers: list[int]) -> list[tuple[int, int]]:
    """The pairs to watch for `newcomers`. In a wide table each gets only its closest partners, which keeps
    the cost linear in the width."""
    features = layout.features
    partners = np.tile(features, (len(newcomers), 1))
    if len(features) > ALL_PAIRS_UP_TO:
        scores = np.array([np.append(coding.scores, 0) for coding in layout.codings], np.float32)
        scores = np.take_along_axis(scores, codes.astype(np.intp), axis=1)
        scores -= scores.mean(axis=1, keepdims=True)
        scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-9)
        closeness = np.abs(scores[newcomers] @ scores[features].T).round(4)
        partners = features[np.argsort(-closeness, axis=1, kind="stable")[:, : PARTNERS + 1]]
    pairs = {(min(a, b), max(a, b)) for a, row in zip(newcomers, partners.tolist(), strict=True) for b in row}
    # A category is scored by how common it is, which means little when there are too many to know.
    countless = {index for index, coding in enumerate(layout.codings) if len(coding.levels) >= KNOWN_LEVELS}
    return sorted((a, b) for a, b in pairs if a != b and countless.isdisjoint((a, b)))


def plan(layout: Layout, labelled: bool) -> Iterator[Statistic]:
    if labelled:
        return
    jumps = [shape_of(coding.scores, coding.shares)[1] for coding in layout.codings]
    for a, b in layout.pairs:
        first, second = layout.codings[a].scores, layout.codings[b].scores
        yield Statistic("pair", CORRELATION, a, first, 1.5, 1.0, jumps[a] * jumps[b], b, second)


def measure(plan: Plan, window: Binned) -> tuple[Floats, Floats]:
    return _correlate(
        window.codes, window.counts, plan.columns, plan.weights, plan.partners, plan.partner_weights
    )


@kernel
def _correlate(
    codes: Codes, counts: Floats, columns: Ints, weights: Floats, partners: Ints, partner_weights: Floats
) -> tuple[Floats, Floats]:
    width, length = codes.shape
    scores = np.empty((width, length), np.float32)
    spreads = np.full(width, -1.0)
    values, rows = np.zeros(len(columns)), np.zeros(len(columns))
    for pair in range(len(columns)):
        a, b = columns[pair], partners[pair]
        if spreads[a] < 0:
            spreads[a] = _centre(codes[a], counts[a], weights[pair], scores[a])
        if spreads[b] < 0:
            spreads[b] = _centre(codes[b], counts[b], partner_weights[pair], scores[b])
        both, product = length, np.float32(0)
        for row in range(length):
            product += scores[a, row] * scores[b, row]
        if counts[a, MISSING] + counts[b, MISSING]:
            both = 0
            for row in range(length):
                both += (codes[a, row] != MISSING) & (codes[b, row] != MISSING)
        if both >= FEWEST_ROWS and min(spreads[a], spreads[b]) > 1e-6:
            values[pair] = min(max(product / (both * spreads[a] * spreads[b]), -1.0), 1.0)
            rows[pair] = both
    return values, rows


@kernel
def _centre(codes: Codes, counts: Floats, weights: Floats, out: Floats) -> float:
    """Write each row's centred score, 0 if it is missing, and return the standard deviation."""
    present = total = square = 0.0
    for code in range(BINS):
        present += counts[code]
        total += counts[code] * weights[code]
    centred = np.zeros(BINS + 1, np.float32)
    for code in range(BINS):
        centred[code] = weights[code] - total / max(present, 1.0)
        square += counts[code] * centred[code] ** 2
    for row in range(len(codes)):
        out[row] = centred[codes[row]]
    return float(np.sqrt(square / max(present, 1.0)))


def describe(change: Change) -> str:
    was, now = change.was, change.now
    if abs(now) < abs(was) / 4:
        verb = "no longer move together"
    elif abs(was) < abs(now) / 4:
        verb = "now move together"
    elif was * now < 0:
        verb = "are now linked the other way round"
    else:
        verb = f"are {'less' if abs(now) < abs(was) else 'more'} closely linked"
    partner = change.layout.codings[change.statistic.partner]
    return f"{change.coding.name} and {partner.name} {verb} ({correlations(was, now)})"


CHECK = Check("dependence", 0.1, plan, measure, describe)
