"""How the time and memory of `driftkeel replay` grow with rows, features, segments and distinct values.

Ten times the size may take twelve times the time. `live.py --only 10 100` does the same for streams, and
`soak.py` watches a daemon's memory.
"""

import json
from functools import partial
from pathlib import Path

from replay_timing import Timing, parser, sample, scratch, verdict

ROUNDS = 3
MOST_GROWTH = 12
LEVEL = 1.2  # the most by which memory may grow and still be level, as in soak.py
SMALL_WINDOW = 100


def print_growth(name: str, timings: dict[int, Timing]) -> None:
    before = None
    for size, timing in timings.items():
        growth = timing.seconds / before.seconds if before else 0.0
        ratio = f"{growth:.1f}x: {verdict(growth <= MOST_GROWTH)}" if before else ""
        print(f"| {size:,} {name} | {timing.seconds:.1f} | {ratio} | {timing.megabytes:,.0f} |", flush=True)
        before = timing


def by_segments(folder: Path, count: int) -> Timing:
    """Five values in each column of segments."""
    names = [f"--segments=group{number}" for number in range(count // 5)]
    return sample(folder, 600_000, groups=count // 5).replay(1000, *names)


def print_windows(folder: Path) -> None:
    """Both inputs fill the reader's buffers, so what differs is what is kept of each window."""
    print(f"\n| Windows of {SMALL_WINDOW} | Incidents | Seconds | Peak MB |\n|--:|--:|--:|--:|")
    runs = {count: sample(folder, count * SMALL_WINDOW).replay(SMALL_WINDOW) for count in (4_000, 20_000)}
    for count, run in runs.items():
        incidents = len(json.loads(run.printed)["incidents"])
        print(f"| {count:,} | {incidents} | {run.seconds:.1f} | {run.megabytes:,.0f} |")
    growth = runs[20_000].megabytes / runs[4_000].megabytes
    print(f"\nMemory changes by {growth - 1:+.0%}: {verdict(growth <= LEVEL)}.")


def print_distinct(folder: Path) -> None:
    rows = 3_000_000
    distinct = sample(folder, rows, distinct=1_000_000)
    runs = {
        "narrow": partial(sample(folder, rows, features=10).replay, 10_000),
        "plain": partial(sample(folder, rows).replay, 10_000),
        "By default": partial(distinct.replay, 10_000),
        "With `--categorical`": partial(distinct.replay, 10_000, "--categorical", "customer"),
    }
    rounds = [{name: run().cpu_seconds for name, run in runs.items()} for _ in range(ROUNDS)]
    least = {name: min(seconds[name] for seconds in rounds) for name in runs}
    plain = least.pop("plain")
    ordinary = (plain - least.pop("narrow")) / 10
    print(
        "\n| A text column with a million values | CPU seconds added | In ordinary columns |\n|---|--:|--:|"
    )
    for name, seconds in least.items():
        print(f"| {name} | {seconds - plain:.2f} | {(seconds - plain) / ordinary:.1f} |")
    print(f"\nThe least of {ROUNDS} runs on {rows:,} rows. An ordinary column adds {ordinary:.3f} s of CPU.")


def main() -> None:
    with scratch(parser(__doc__).parse_args().keep) as folder:
        sample(folder, 10_000).replay(100)  # compiles
        print("| Replay, windows of 1,000 | Seconds | Over a tenth of the size (target 12x) | Peak MB |")
        print("|---|--:|--:|--:|")
        by_rows = {rows: sample(folder, rows).replay(1000) for rows in (120_000, 1_200_000, 12_000_000)}
        print_growth("rows of 20 features", by_rows)
        by_width = {width: sample(folder, 100_000, features=width).replay(1000) for width in (20, 200, 2000)}
        print_growth("features, 100,000 rows", by_width)
        print_growth("segments, 600,000 rows", {count: by_segments(folder, count) for count in (25, 250)})
        print_windows(folder)
        print_distinct(folder)


if __name__ == "__main__":
    main()
