"""Kills a daemon with SIGKILL at random moments while four clients push and retry.

    python benchmarks/kills.py --kills 200

Each round has a folder of its own. Its stored rows are counted by id, and its stabilities and incidents are
compared with an uninterrupted replay of those rows. The exit status is 1 if anything differs.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.monitor.daemon.chaos import Outcome, kill_at_random

ROUND = 20
COLUMNS = {
    "kills": "Kills",
    "kills_while_starting": "While starting",
    "rows": "Rows",
    "already_stored": "Retries already stored",
    "lost": "Lost",
    "repeated": "Repeated",
    "incidents": "Incidents",
}


def one_round(kills: int, seed: int) -> Outcome:
    with TemporaryDirectory() as folder:
        return kill_at_random(Path(folder), kills, seed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--at-once", type=int, default=2, help="rounds that run side by side")
    args = parser.parse_args()
    sizes = [min(ROUND, args.kills - done) for done in range(0, args.kills, ROUND)]
    with ProcessPoolExecutor(args.at_once) as pool:
        outcomes = list(pool.map(one_round, sizes, range(args.seed, args.seed + len(sizes))))
    totals = {name: sum(getattr(outcome, name) for outcome in outcomes) for name in COLUMNS}
    equal = sum(outcome.equals_replay for outcome in outcomes)
    print("|", " | ".join(COLUMNS.values()), "| Rounds equal to their replay |")
    print("|" + "--:|" * (len(COLUMNS) + 1))
    print("|", " | ".join(f"{total:,}" for total in totals.values()), f"| {equal} of {len(outcomes)} |")
    return int(bool(totals["lost"] or totals["repeated"] or equal < len(outcomes)))


if __name__ == "__main__":
    sys.exit(main())
