"""The whole `driftkeel profile` command beside the same protocol on the usual libraries, and a wide table."""

import json
import os
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

from peers import Peer
from replay_timing import Timing, scratch, time_command

REFERENCE = Peer("mrmr-selection and fast-select", "mrmr-selection", "", ("fast-select", "scikit-learn>=1.8"))
SELECTORS = ("etree", "mrmr", "lasso_stability", "relieff")
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
RESAMPLES = 50
CORES = len(os.sched_getaffinity(0))

WRITE_TABLE = """
import sys, numpy as np, pandas as pd
rows, width = map(int, sys.argv[2:])
random = np.random.default_rng(0)
x = random.normal(size=(rows, width)) + random.normal(size=(rows, 20)) @ random.normal(0, 0.2, (20, width))
y = x[:, :10].sum(axis=1) + 2 * random.normal(size=rows) > 0
pd.DataFrame(x).add_prefix("f").assign(target=y.astype(int)).to_parquet(sys.argv[1])
"""


@dataclass(frozen=True)
class Reference:
    title: str
    seconds: float
    selecting: float | None  # the share of the resamples' time
    finished: int

    def shown(self, value: float, unit: str) -> str:
        mark = "" if self.finished == RESAMPLES else "~" if self.finished else ">"
        return f"{mark}{value:,.1f}{unit}"


def generated(folder: Path, rows: int, width: int) -> Path:
    path = folder / f"{rows} x {width:,}.parquet"
    subprocess.run([sys.executable, "-c", WRITE_TABLE, path, str(rows), str(width)], check=True)
    return path


def time_profile(path: Path, *options: str) -> Timing:
    return time_command("profile", path, "--target", "target", "--json", *options)


def compare(
    selector: str, paths: list[Path], cap: float, ks: list[int]
) -> Iterator[tuple[Path, Timing, Reference]]:
    command = [REFERENCE.python(), "-W", "ignore", "-m", "peers.profile_protocol", selector]
    environment = (
        os.environ | ONE_THREAD | {"NUMBA_THREADING_LAYER": "workqueue"}
    )  # the one that survives a fork
    time_profile(paths[0], "--selector", selector, "--resamples", "2")  # compiling is not timed
    began, pipes = perf_counter(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parent, env=environment, text=True, **pipes) as peer:
        title, start_up = json.loads(peer.stdout.readline()), perf_counter() - began
        peer.stdout.readline()
        for path in paths:
            ours = time_profile(path, "--selector", selector, *(f"-k{k}" for k in ks))
            budgets = [profile["k"] for profile in json.loads(ours.printed)["profiles"]]
            request = {"path": str(path.resolve()), "budgets": budgets, "cores": CORES, "cap": cap}
            print(json.dumps(request), file=peer.stdin, flush=True)
            yield path, ours, _reference(title, start_up, json.loads(peer.stdout.readline()), cap)


def _reference(title: str, start_up: float, answer: dict[str, Any], cap: float) -> Reference:
    finished = answer["finished"]
    selecting, whole = map(sum, zip(*finished, strict=True)) if finished else (None, cap)
    running = (
        answer["running"] if len(finished) == RESAMPLES else whole / (len(finished) or 1) * RESAMPLES / CORES
    )
    share = selecting / whole if finished else None
    return Reference(title, start_up + answer["reading"] + running, share, len(finished))


def print_comparison(selectors: list[str], paths: list[Path], cap: float, ks: list[int]) -> None:
    print("| Selector | Reference | Table | Its time | Resamples run | Share selecting | Driftkeel | Ratio |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for selector in selectors:
        for path, ours, theirs in compare(selector, paths, cap, ks):
            share = "" if theirs.selecting is None else f"{theirs.selecting:.0%}"
            cells = [
                selector,
                theirs.title,
                path.stem,
                theirs.shown(theirs.seconds, " s"),
                theirs.finished,
                share,
            ]
            cells += [f"{ours.seconds:.1f} s", theirs.shown(theirs.seconds / ours.seconds, "x")]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print(
        f"\nWall time on {CORES} cores for {RESAMPLES} resamples and every budget that passes the gate, with"
        " start-up, reading and scoring, and without compiling. The reference scores with scikit-learn's"
        f" forests, which is all of its time but the share selecting. It is stopped after {cap:g} s: ~ marks"
        " a time scaled up from the resamples that had finished, and > a lower bound where none had.\n"
    )


def print_wide(path: Path) -> None:
    timing = time_profile(path)
    print("| Table | Profiles | Seconds | CPU seconds | Peak memory |\n|---|--:|--:|--:|--:|")
    profiles = len(json.loads(timing.printed)["profiles"])
    cost = f"{timing.seconds:.1f} | {timing.cpu_seconds:.1f} | {timing.megabytes:,.0f} MB"
    print(f"| {path.stem} | {profiles} | {cost} |")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of Parquet tables with a binary column `target`")
    parser.add_argument("--table", action="append", help="only this table of the folder; repeats")
    parser.add_argument("--selector", action="append", choices=SELECTORS, help="only this selector; repeats")
    parser.add_argument("-k", type=int, action="append", default=[], help="only this budget; repeats")
    parser.add_argument("--cap", type=float, default=4, help="seconds that the reference gets for each table")
    parser.add_argument("--no-wide", action="store_true", help="leave out the 187 x 20,000 table")
    options = parser.parse_args()
    with scratch(None) as folder:
        if options.data:
            paths = [
                path
                for path in sorted(options.data.glob("*.parquet"))
                if path.stem in (options.table or [path.stem])
            ]
        else:
            paths = [generated(folder, 62, 2000), generated(folder, 2600, 500)]
        if not paths:
            parser.error(f"{options.data} has no such Parquet table")
        print_comparison(options.selector or list(SELECTORS), paths, options.cap, options.k)
        if not options.no_wide:
            print_wide(generated(folder, 187, 20_000))


if __name__ == "__main__":
    main()
