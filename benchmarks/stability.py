"""Speed of the stabilities on files and on streams, and the calibration of the departure.

Run `python benchmarks/stability.py`, or name some of: recompute, files, calibration.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.feature_selection import f_classif

from driftkeel.core.columns.summary import Summary, summarise
from driftkeel.core.dataset import Dataset
from driftkeel.core.history import History
from driftkeel.core.selectors.registry import default_k, get_filter
from driftkeel.core.stability.chains import SHUFFLES, increasing
from driftkeel.core.stability.departure import departure, movement
from driftkeel.core.stability.prefixes import Blocks, prefix_weights, shuffled_orders
from driftkeel.core.stability.streaming import read_stability
from driftkeel.monitor.selection.stabilities import stability

WINDOW, BINS = 1000, 32
THRESHOLDS = (2.0, 3.0, 3.9)
rng = np.random.default_rng(0)


def planted(rows: int, width: int, strength: float = 1.0, threshold: float = 0.0) -> Dataset:
    """Normal features, a quarter of which drive a binary target."""
    x = rng.standard_normal((width, rows)).T
    drivers = x[:, ::4] @ rng.uniform(0.4, 1, -(-width // 4))
    y = strength * drivers + rng.logistic(size=rows) > threshold
    return Dataset(tuple(f"f{j}" for j in range(width)), x, np.zeros(width, bool), y.astype(float), "binary")


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        started = perf_counter()
        work()
        return perf_counter() - started

    return min(once() for _ in range(repeats))


def window_summaries(width: int, count: int) -> Iterator[Summary]:
    data = planted(WINDOW * count, width)
    for start in range(0, data.rows, WINDOW):
        columns, y = np.ascontiguousarray(data.x[start : start + WINDOW].T), data.y[start : start + WINDOW]
        codes = np.searchsorted(np.linspace(-3, 3, BINS - 1), columns).astype(np.uint8)
        yield summarise(columns, np.zeros(width), codes, BINS, y, y.astype(np.uint8), 2)


def recompute() -> Iterator[str]:
    yield "| Rows so far | Features | Blocks | Add a window (µs) | Recompute with bands (ms) |"
    yield "|--:|--:|--:|--:|--:|"
    for rows, width in [(10**6, 20), (10**8, 20), (10**6, 200), (10**6, 2000)]:
        history, windows = History(), list(window_summaries(width, 20))
        started = perf_counter()
        for summary in islice(cycle(windows), rows // WINDOW):
            history.add(summary)
        adding = (perf_counter() - started) / history.windows
        every = np.ones(width, bool)
        arguments = (get_filter("contingency"), ~every, "binary", default_k(width), "jaccard", every, 0)
        reading = seconds(partial(read_stability, history, *arguments), 5)
        yield f"| {rows:,} | {width:,} | {len(history.blocks)} | {adding * 1e6:,.0f} | {reading * 1e3:,.1f} |"


def by_refitting(path: Path, k: int) -> list[float]:
    """The same three scores as a user would compute them: scikit-learn's F statistic on every table."""
    frame = pd.read_parquet(path)
    y, x = frame.pop("y").to_numpy(), frame.to_numpy()
    whole = f_classif(x, y)[0]  # the feature chain needs only one fit

    def select(rows: int, width: int) -> set[int]:
        weights = whole[:width] if rows == len(x) else f_classif(x[:rows, :width], y[:rows])[0]
        return set(np.argsort(-weights, kind="stable")[:k])

    chains = (increasing(definition, *x.shape) for definition in ("record", "feature", "lyapunov"))
    selections = (map(select, chain.rows, chain.widths) for chain in chains)
    return [float(np.mean([len(a & b) / len(a | b) for a, b in pairwise(sets)])) for sets in selections]


def files() -> Iterator[str]:
    yield "| Parquet file | Default, with bands (s) | Spearman (s) | Fisher (s) | scikit-learn (s) | Ratio |"
    yield "|--:|--:|--:|--:|--:|--:|"
    for rows, width, refit in [
        (2000, 20, True),
        (2_000_000, 20, True),
        (5000, 500, True),
        (100, 20_000, False),
    ]:
        data = planted(rows, width)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.parquet")
            pd.DataFrame(data.x, columns=data.names).assign(y=data.y).to_parquet(path)
            run = partial(stability, path, "y", k=5)
            ways = (
                run,
                partial(run, selector="spearman", shuffles=0),
                partial(run, selector="fisher", shuffles=0),
            )
            ours = [seconds(way, 3 if rows * width < 10**6 else 1) for way in ways]
            theirs = seconds(partial(by_refitting, path, 5)) if refit else None
        peer = f"{theirs:.2f} | {theirs / ours[-1]:.1f}x" if theirs else "not run | "
        yield f"| {rows:,} x {width:,} | {' | '.join(f'{each:.2f}' for each in ours)} | {peer} |"


def null_departures(data: Dataset, selector: str, blocks: int, groups: int) -> list[float]:
    """On exchangeable blocks any order is as true as any other, so each order of a group takes a turn."""
    filter, record = get_filter(selector), increasing("record", blocks, data.width)
    tally, boundaries = filter.tally(data), np.linspace(0, data.rows, blocks + 1).astype(int)
    stacks = Blocks(partial(tally.blocks, boundaries), tally.cells, data.categorical, data.task)
    orders = shuffled_orders(blocks, blocks, groups * (SHUFFLES + 1) - 1, int(rng.integers(2**31)))
    weights = prefix_weights(stacks, filter, orders, record)
    moved = (movement(group, record.rows / blocks) for group in np.split(weights, groups))
    return [departure(np.roll(group, turn)) for group in moved for turn in range(len(group))]


def calibration(tables: int = 250, groups: int = 20) -> Iterator[str]:
    def reshaped(width: int, shape: Callable[[np.ndarray], np.ndarray]) -> Callable[[int], Dataset]:
        def draw(rows: int) -> Dataset:
            data = planted(rows, width)
            data.x[:] = shape(data.x)
            return data

        return draw

    cases: list[tuple[str, str, int, Callable[[int], Dataset]]] = [
        ("20 normal features", "contingency", 20, partial(planted, width=20)),
        ("3 features, none relevant", "contingency", 10, partial(planted, width=3, strength=0)),
        ("10 features, 1% positive labels", "contingency", 30, partial(planted, width=10, threshold=5.3)),
        ("8 log-normal features", "pearson", 30, reshaped(8, lambda x: np.exp(1.5 * x))),
        ("10 Cauchy features", "variance", 40, reshaped(10, lambda x: x / rng.normal(size=x.shape))),
        ("1 Cauchy feature", "pearson", 40, reshaped(1, lambda x: x / rng.normal(size=x.shape))),
    ]
    yield f"| Exchangeable data | Selector | Blocks | {' | '.join(f'Beyond ±{z:g}' for z in THRESHOLDS)} |"
    yield "|---|---|--:|" + "--:|" * len(THRESHOLDS)
    yield f"| A standard normal | | | {' | '.join(f'{2 * norm.sf(z):.1e}' for z in THRESHOLDS)} |"
    for name, selector, blocks, draw in cases:
        found = np.abs([null_departures(draw(300 * blocks), selector, blocks, groups) for _ in range(tables)])
        shares = " | ".join(f"{np.mean(found > z):.1e}" for z in THRESHOLDS)
        yield f"| {name} | {selector} | {blocks} | {shares} |"
    yield f"\nEach line is the share of {found.size:,} orders, from {tables} tables."


if __name__ == "__main__":
    parts: dict[str, Callable[[], Iterator[str]]] = {
        part.__name__: part for part in (recompute, files, calibration)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    for name in parser.parse_args().parts or parts:
        print(*parts[name](), "", sep="\n", flush=True)
