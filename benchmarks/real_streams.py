"""Pages and found faults on real streams in their real order: Driftkeel and its peers, all at their defaults.

python benchmarks/real_streams.py --data DIR

DIR/../field holds the trial: `trial.py`, `streams.py` and `faults.py`.
"""

import argparse
import contextlib
import sys
from importlib import import_module
from pathlib import Path

from peers import PEERS

COMPARED = ("nannyml", "evidently")  # those that judge a window by itself and name its columns


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the real tables, beside the trial's folder")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument(
        "--only", nargs="+", default=["driftkeel", *COMPARED], choices=["driftkeel", *COMPARED]
    )
    options = parser.parse_args()
    folder = str(options.data.resolve().parent / "field")
    if "driftkeel" in options.only:
        sys.path.append(folder)
        sys.dont_write_bytecode = True
        trial = import_module("trial")
        with contextlib.redirect_stdout(sys.stderr):
            total = trial.trial(trial.driftkeel_alerts, trial.STREAMS, trial.FAULTS, range(options.seeds))
        print(f"Driftkeel: {total}", flush=True)
    for peer in PEERS:
        if peer.package in options.only:
            print(f"{peer.title()}: {peer.run('field', folder=folder, seeds=options.seeds)}", flush=True)


if __name__ == "__main__":
    main()
