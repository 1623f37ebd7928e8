"""Alert quality on real tables: quiet when shuffled, and naming a column that is then broken.

python benchmarks/alerts_tables.py --data DIR
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.feature_selection import f_classif, r_regression

from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.pipeline.windows.windower import Windower
from driftkeel.monitor.settings import StreamSettings

FEWEST_ROWS = 5000
QUIET_WINDOWS = (100, 500)
TARGETS = ("target", "class", "cnt", "arr_delay", "Occupancy", "C6H6(GT)", "is_canceled", "employed")
FAULTS = {
    "permuted": lambda values, rng: rng.permutation(values),
    "rescaled": lambda values, rng: values * 2,
    "zeroed": lambda values, rng: np.zeros_like(values),
    "half emptied": lambda values, rng: np.where(rng.random(len(values)) < 0.5, np.nan, values),
}


def first_tellings(frame, target, window):
    """Each incident as it stood when it opened, and the number of windows."""
    settings = StreamSettings(target=target, window=window)
    analysis, told = Analysis(settings), []
    for sealed in Windower(settings).add(pa.Table.from_pandas(frame, preserve_index=False))[0]:
        analysis.observe(sealed)
        told += analysis.incidents[len(told) :]
    return told, analysis.windows


def relevant_columns(frame, target):
    """The three numeric columns whose ranks correlate most with the target, if by 0.1 or more."""
    frame = frame[frame[target].notna()]
    numbers = frame.drop(columns=target).select_dtypes("number")
    ranks = numbers.loc[:, numbers.nunique() > 1].rank(pct=True).fillna(0.5)
    if ranks.empty:
        return []
    if frame[target].nunique() > 10 and pd.api.types.is_numeric_dtype(frame[target]):
        strength = np.abs(r_regression(ranks, frame[target].rank()))
    else:
        odds = f_classif(ranks, frame[target].astype(str))[0] * (frame[target].nunique() - 1) / len(frame)
        strength = np.sqrt(odds / (1 + odds))
    strength = pd.Series(strength, ranks.columns).drop(["instant", "date"], errors="ignore")
    return strength[strength >= 0.1].nlargest(3).index.tolist()


def measure(path, seeds, verbose):
    table = pq.read_table(path).to_pandas()
    target, tally = next(name for name in TARGETS if name in table), Counter()
    columns = relevant_columns(table, target)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        frame = table.sample(frac=1, random_state=rng).reset_index(drop=True)
        for window in QUIET_WINDOWS:
            incidents, windows = first_tellings(frame, target, window)
            tally.update(windows=windows, false=len(incidents))
            for incident in incidents * verbose:
                print(path.stem, "seed", seed, "window", window, incident.opened_at_window, incident.summary)
        frame = frame[:50_000]
        change = int(len(frame) * rng.uniform(0.55, 0.65))
        for fault, damage in FAULTS.items() if columns else ():
            column = rng.choice(columns)
            values = frame[column].to_numpy(float, copy=True)
            values[change:] = damage(values[change:], rng)
            incidents, _ = first_tellings(
                frame.assign(**{column: values}), target, max(100, len(frame) // 100)
            )
            after = [incident for incident in incidents if incident.opened_at_row > change]
            named = bool(after) and after[0].features[:1] == [column]
            tally.update(
                {f"{fault} runs": 1, f"{fault} named": named, "incidents": len(after), "caught": bool(after)}
            )
            if verbose and (not named or len(after) > 1):
                print(path.stem, "seed", seed, fault, column, [incident.summary for incident in after])
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with Parquet tables, at any depth")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print every false alarm and miss")
    options = parser.parse_args()
    paths = [
        p for p in sorted(options.data.rglob("*.parquet")) if pq.read_metadata(p).num_rows >= FEWEST_ROWS
    ]
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with ProcessPoolExecutor() as pool:
        tallies = list(pool.map(partial(measure, seeds=seeds, verbose=options.verbose), paths))
    total = sum(tallies, Counter())
    worst, path = max((1000 * t["false"] / t["windows"], p.stem) for t, p in zip(tallies, paths, strict=True))
    print(f"| {len(paths)} tables, {len(seeds)} seeds | Result |\n|---|---|")
    rate = 1000 * total["false"] / total["windows"]
    print(f"| False alarms | {total['false']} in {total['windows']:,} windows, {rate:.2f} per 1,000 |")
    print(f"| On the worst table | {worst:.2f} per 1,000{f' ({path})' * bool(worst)} |")
    for fault in FAULTS:
        print(f"| Named first, {fault} | {total[f'{fault} named']} of {total[f'{fault} runs']} |")
    print(f"| Incidents per caught fault | {total['incidents'] / total['caught']:.2f} |")


if __name__ == "__main__":
    main()
