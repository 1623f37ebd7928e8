"""Performance estimated without labels, beside NannyML's CBPE and DLE on the same cases.

python benchmarks/estimates.py --data DIR

A boosted model learns from the first fifth of a real table and scores the rest. Labels stop at a random
window. The next LATE windows are left alone, drawn from one end of a feature, or scored from that feature
while it is broken. Nobody is told which. Both learn from the KNOWN windows before.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from peers import PEERS
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import mean_absolute_error, roc_auc_score

import driftkeel

KNOWN, LATE = 40, 8  # windows
FLIGHT = ["sched_dep_time", "sched_arr_time", "carrier", "origin", "distance", "dep_delay"]
BOOKING = ["hotel", "lead_time", "adults", "market_segment", "deposit_type", "total_of_special_requests"]
BREAKS = (lambda v, _: v * 100, lambda v, _: v * 0, lambda v, random: random.permutation(v))


@dataclass(frozen=True)
class Problem:
    file: str
    order: list[str]
    features: list[str]
    target: Callable[[pd.DataFrame], pd.Series]
    metric: str
    window: int


PROBLEMS = (
    Problem("nycflights13_flights", ["time_hour"], FLIGHT, lambda t: t.arr_delay.dropna() > 15, "auc", 1000),
    Problem("hotel_bookings", ["day"], [*BOOKING, "adr"], lambda t: t.is_canceled, "auc", 400),
    Problem(
        "elec2",
        [],
        ["period", "nswprice", "nswdemand"],
        lambda t: pd.Series(t["class"].factorize()[0]),
        "auc",
        336,
    ),
    Problem("nycflights13_flights", ["time_hour"], FLIGHT, lambda t: t.arr_delay, "mae", 1000),
    Problem("hotel_bookings", ["day"], [*BOOKING, "arrival_date_week_number"], lambda t: t.adr, "mae", 400),
    Problem("bike_sharing_hourly", [], ["hr", "workingday", "temp", "hum"], lambda t: t.cnt, "mae", 120),
)


def read(problem: Problem, folder: Path) -> pd.DataFrame:
    table = pd.read_parquet(next(folder.rglob(f"{problem.file}.parquet")))
    if "day" in problem.order:
        parts = table[["arrival_date_year", "arrival_date_month", "arrival_date_day_of_month"]].astype(str)
        table["day"] = pd.to_datetime(parts.agg(" ".join, axis=1), format="%Y %B %d")
    table["y"] = problem.target(table).astype(float)
    if problem.order:  # files sort the rows of one time by some column
        table = table.sample(frac=1, random_state=0).sort_values(problem.order, kind="stable")
    table = table[[*problem.features, "y"]].dropna().reset_index(drop=True)
    return table.astype({c: float if pd.api.types.is_numeric_dtype(table[c]) else "category" for c in table})


def cases(
    problem: Problem, table: pd.DataFrame, seeds: int
) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """The kind of each case, its labelled rows and its later ones."""
    features, train, live = problem.features, table[: len(table) // 5], table[len(table) // 5 :]
    kind = HistGradientBoostingClassifier if problem.metric == "auc" else HistGradientBoostingRegressor
    model = kind(max_iter=60, max_depth=4, random_state=0).fit(train[features], train.y)

    def scored(rows: pd.DataFrame) -> pd.DataFrame:
        x = rows[features]
        return rows.assign(
            score=model.predict_proba(x)[:, 1] if problem.metric == "auc" else model.predict(x)
        )

    few = train.sample(2000, random_state=0)
    sway = permutation_importance(model, few[features], few.y, n_repeats=1, random_state=0).importances_mean
    varied = [features[at] for at in np.argsort(-sway) if train[features[at]].dtype == float]
    strongest, size = [name for name in varied if train[name].nunique() >= 10][:2], LATE * problem.window
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        cut = problem.window * int(random.integers(KNOWN, len(live) // problem.window - 3 * LATE))
        known, column = scored(live[cut - KNOWN * problem.window : cut]), str(random.choice(strongest))
        late, pool = live[cut : cut + size], live[cut : cut + 3 * size]
        lean = pool[column].rank(pct=True) * random.choice([-1, 1]) + random.normal(0, 0.15, len(pool))
        yield "untouched", known, scored(late)
        yield "tilted", known, scored(pool.loc[lean.nlargest(size).index].sort_index())
        yield (
            "broken",
            known,
            scored(late.assign(**{column: BREAKS[seed % 3](late[column].to_numpy(), random)})),
        )


def measure(problem: Problem, table: pd.DataFrame, seeds: int, folder: Path) -> Iterator[dict[str, object]]:
    truth_of = roc_auc_score if problem.metric == "auc" else mean_absolute_error
    for kind, known, late in cases(problem, table, seeds):
        rows = pd.concat([known, late.assign(y=np.nan)], ignore_index=True)
        rows.to_parquet(path := folder / f"{len(list(folder.iterdir()))}.parquet")
        began = process_time()
        estimate = driftkeel.replay(rows, "y", prediction="score", window=problem.window).report.estimate
        found = estimate.metrics.get(problem.metric) if estimate else None
        yield {
            "metric": problem.metric,
            "kind": kind,
            "path": str(path),
            "truth": truth_of(late.y, late.score),
            "unit": 1.0 if problem.metric == "auc" else truth_of(known.y, known.score),
            "seconds": process_time() - began,
        } | (vars(found) if found else {})


def print_table(found: pd.DataFrame) -> None:
    print(
        "| Metric | Rows | Cases | NannyML's error | Driftkeel's | Withheld | NannyML's band holds | Ours |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for (metric, kind), group in found.groupby(["metric", "kind"], sort=False):
        both, style = group.dropna(subset="value"), ".3f" if metric == "auc" else ".1%"
        errors = [((both[name] - both.truth).abs() / both.unit).median() for name in ("peer_value", "value")]
        holds = [both.truth.between(both[f"{who}low"], both[f"{who}high"]).mean() for who in ("peer_", "")]
        cells = [metric.upper(), kind, len(group), *(f"{e:{style}}" for e in errors), len(group) - len(both)]
        print("| " + " | ".join(map(str, [*cells, *(f"{share:.0%}" for share in holds)])) + " |")
    print("\nErrors are medians; that of MAE is a share of the usual MAE. Processor time for a case, median:")
    theirs, ours = found.peer_seconds.median(), found.seconds.median()
    print(f"NannyML {theirs:.2f} s; Driftkeel's whole replay {ours:.2f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--seeds", type=int, default=6)
    options = parser.parse_args()
    peer = next(each for each in PEERS if each.package == "nannyml")
    with tempfile.TemporaryDirectory() as folder:
        found = pd.DataFrame(
            row
            for each in PROBLEMS
            for row in measure(each, read(each, options.data), options.seeds, Path(folder))
        )
        theirs = peer.run("estimates", cases=found[["path", "metric"]].to_numpy().tolist())
    print(f"{peer.title()}\n")
    print_table(found.join(pd.DataFrame(theirs).add_prefix("peer_")))


if __name__ == "__main__":
    main()
