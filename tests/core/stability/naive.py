"""Slow and obvious twins of the filters, similarities and stabilities.

Of the product they use only the edges of bins, which are a choice and are tested by their properties.
"""

from itertools import combinations, pairwise

import numpy as np
from scipy import stats
from sklearn.metrics import mutual_info_score

from driftkeel.core.columns.binning import find_edges

FILTERS = (
    "variance",
    "missing_ratio",
    "pearson",
    "spearman",
    "fisher",
    "chi_square",
    "information_gain",
    "symmetrical_uncertainty",
    "contingency",
)


def binned(values, classes=None):
    """Each value's bin or, for a target, its class: the one that holds the middle of its bin."""
    present = ~np.isnan(values)
    bins = np.searchsorted(find_edges(values[None])[0], values)
    if classes:
        shares = np.bincount(bins[present], minlength=32) / max(present.sum(), 1)
        bins = ((np.cumsum(shares) - shares / 2) * classes).astype(int)[bins]
    return np.where(present, bins, np.nan)


def eta_squared(values, groups):
    values = values - values[0]
    between = sum(
        np.sum(groups == g) * (values[groups == g].mean() - values.mean()) ** 2 for g in set(groups)
    )
    return between / (len(values) * values.var())


def weight(name, x, bins, y, classes, categorical, numeric_target):
    """One feature's weight. `bins` and `classes` are `x` and `y` in groups."""
    present = ~np.isnan(x)
    if name == "missing_ratio":
        return present.mean()
    if name == "variance":
        if not present.any():
            return 0.0
        if categorical:
            return np.mean(x[present, None] != x[present]) / 2
        return np.var(x[present] - x[present][0])
    if name == "contingency":
        bins, present = np.nan_to_num(bins, nan=-1), np.ones(len(x), bool)
    x, bins, y, classes = (column[present & ~np.isnan(y)] for column in (x, bins, y, classes))
    if name in ("pearson", "spearman", "fisher"):
        return _association(name, x, y, classes, categorical and len(set(x)) > 2, numeric_target)
    if len(set(bins)) < 2 or len(set(classes)) < 2:
        return 0.0
    table = stats.contingency.crosstab(bins, classes).count
    test = stats.chi2_contingency(table, correction=False)
    if name == "chi_square":
        return test.statistic
    if name == "contingency":
        excess = max(0, test.statistic / len(x) - test.dof / (len(x) - 1))
        return np.sqrt(excess / (1 + excess)) if excess > 1e-13 else 0.0
    shared = mutual_info_score(None, None, contingency=table)
    entropies = stats.entropy(table.sum(axis=0)) + stats.entropy(table.sum(axis=1))
    return shared if name == "information_gain" else 2 * shared / entropies


def _association(name, x, y, classes, unordered, numeric_target):
    if len(set(x)) < 2 or len(set(classes if unordered else y)) < 2:
        return 0.0
    if name == "spearman":
        x, y = stats.rankdata(x), stats.rankdata(y)
    if numeric_target and unordered:
        share = eta_squared(stats.rankdata(classes), x)
    elif numeric_target:
        share = stats.pearsonr(x - x[0], y - y[0]).statistic ** 2
    elif unordered:
        share = stats.contingency.association(stats.contingency.crosstab(x, classes).count) ** 2
    else:
        share = eta_squared(x, classes)
    if name == "fisher":
        return share / (1 - share) if share < 1 - 1e-12 else 1e12
    return np.sqrt(share)


def weigher(name, data):
    """A function from some rows and features to their weights. Bins are those of the whole table."""
    bins = [
        x if categorical else binned(x) for x, categorical in zip(data.x.T, data.categorical, strict=True)
    ]
    numeric = data.task == "numeric"
    classes = binned(data.y, 8) if numeric else data.y

    def weigh(rows, features):
        target = data.y[rows], classes[rows]
        found = {
            j: weight(name, data.x[rows, j], bins[j][rows], *target, data.categorical[j], numeric)
            for j in features
        }
        return {j: float(f"{value:.9e}") if value > 1e-11 else 0.0 for j, value in found.items()}

    return weigh


def select(weights, k):
    return set(sorted(weights, key=lambda feature: (-weights[feature], feature))[:k])


def similarity(name, first, second, k):
    a, b, pool = select(first, k), select(second, k), sorted(first | second)
    if name in ("pearson", "spearman"):
        u, v = ([weights[j] for j in pool if j in first and j in second] for weights in (first, second))
        if len(set(u)) == 1 or len(set(v)) == 1:
            return float(len(set(u)) == len(set(v)))
        return (stats.pearsonr if name == "pearson" else stats.spearmanr)(u, v).statistic
    if name == "kuncheva":
        if len(pool) in (len(a), len(b)):
            return 0.0
        return (len(a & b) * len(pool) - k * k) / (k * (len(pool) - k))
    return {
        "jaccard": len(a & b) / len(a | b),
        "tanimoto": 1 - (len(a) + len(b) - 2 * len(a & b)) / (len(a) + len(b) - len(a & b)),
        "dice": 2 * len(a & b) / (len(a) + len(b)),
        "ochiai": len(a & b) / np.sqrt(len(a) * len(b)),
        "hamming": np.mean([(j in a) == (j in b) for j in pool]),
    }[name]


def increasing(weigh, n, m, k, measure="jaccard"):
    chains = {
        "record": [(n * i // 10, m) for i in range(1, 11)],
        "feature": [(n, i) for i in range(1, m + 1)],
        "lyapunov": [(max(2, n * i // m), i) for i in range(1, m + 1)],
    }
    tables = {
        name: [weigh(slice(rows), range(width)) for rows, width in chain] for name, chain in chains.items()
    }
    return {name: mean_similarity(pairwise(found), k, measure) for name, found in tables.items()}


def partial(weigh, n, m, k, measure="jaccard"):
    def part(size, i, parts):
        return range(size * i // parts, size * (i + 1) // parts)

    parts = min(10, m)
    record = [weigh(part(n, i, 10), range(m)) for i in range(10)]
    feature = [weigh(range(n), set(range(m)) - {i}) for i in range(m)]
    both = [weigh(part(n, i, parts), set(range(m)) - set(part(m, i, parts))) for i in range(parts)]
    pairs = {
        "record": combinations(record, 2),
        "feature": pairwise(feature),
        "lyapunov": combinations(both, 2),
    }
    return {name: mean_similarity(found, k, measure) for name, found in pairs.items()}


def mean_similarity(pairs, k, measure):
    return np.mean([similarity(measure, first, second, k) for first, second in pairs])
