"""Alert quality of Driftkeel and its peers, all at their defaults, on a folder of seeded scenarios.

The folder holds `scenarios.py` and `scoring.py`. A peer's flags are cached, because they take minutes a seed.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import fmean
from typing import Any

from peers import CACHE, PEERS, Peer

WINDOWS = 160  # of each stream: the length of the drifting ones
Alerts = list[tuple[int, list[str]]]  # the row at which each opened, and the columns named


def streams(scenarios: Any, seed: int, folder: Path) -> Iterator[tuple[Any, Path]]:
    for name, scenario in (scenarios.QUIET | scenarios.DRIFTING).items():
        stream = scenario.draw(seed)
        stream = replace(stream, table=stream.table.iloc[: WINDOWS * scenarios.WINDOW])
        stream.table.to_parquet(path := folder / f"{name}.parquet")
        yield stream, path


def our_alerts(path: Path, window: int) -> Alerts:
    options = ["--target", "y", "--time", "ts", "--window", str(window), "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "driftkeel", "replay", path, *options])
    return [
        (incident["opened_at_row"], incident["features"]) for incident in json.loads(printed)["incidents"]
    ]


def peer_flags(peer: Peer, paths: list[Path], window: int, reference: int) -> list[list[list[str]]]:
    source = Path(__file__).with_name(f"{peer.package.replace('-', '_')}.py").read_bytes()
    method = f"{peer.title()} {window} {reference}".encode() + source
    keys = {path: hashlib.sha256(method + path.read_bytes()).hexdigest() for path in paths}
    cached = {str(path): CACHE / peer.package / f"flags-{key[:20]}.json" for path, key in keys.items()}
    if missing := [path for path, file in cached.items() if not file.exists()]:
        found = peer.run("flags", paths=missing, window=window, reference=reference)
        for path, flags in zip(missing, found, strict=True):
            cached[path].write_text(json.dumps(flags))
    return [json.loads(file.read_text()) for file in cached.values()]


def opened(flags: list[list[str]], window: int, reference: int) -> Alerts:
    """A column that stays flagged is one alert, as an alert manager would treat it."""
    fresh = (
        [name for name in now if name not in before] for before, now in zip([[], *flags], flags, strict=False)
    )
    return [(reference + (number + 1) * window, names) for number, names in enumerate(fresh) if names]


def print_quality(gauntlet: Path, seeds: int) -> None:
    sys.path.append(str(gauntlet))
    sys.dont_write_bytecode = True
    scenarios, scoring = import_module("scenarios"), import_module("scoring")
    window, reference = scenarios.WINDOW, scoring.WARM_UP * scenarios.WINDOW
    tallies: dict[str, Any] = {}
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            drawn, paths = zip(*streams(scenarios, seed, Path(folder)), strict=True)
            alerts = {"Driftkeel": [our_alerts(path, window) for path in paths]}
            for peer in PEERS:
                flags = peer_flags(peer, list(paths), window, reference)
                alerts[peer.title()] = [opened(each, window, reference) for each in flags]
        for name, by_stream in alerts.items():
            for stream, found in zip(drawn, by_stream, strict=True):
                tally = tallies.setdefault(name, scoring.Tally())
                tally.add(stream, [scoring.Alert(row, tuple(names)) for row, names in found])
    _print_tallies(tallies)
    print(
        f"\nSeeds: {seeds}, on the first {WINDOWS} windows of {window} rows of {len(paths)} scenarios."
        " All ran at their defaults, and tuning would change the figures."
        f" A peer's reference is the first {scoring.WARM_UP} windows, and a column that it flags in"
        " consecutive windows is one alert. A monitor that alerts often catches drifts by chance, so read"
        f" Named. A miss counts as a delay of {scoring.PATIENCE}."
    )


def _print_tallies(tallies: dict[str, Any]) -> None:
    print(
        "| Monitor | False alarms per 1,000 windows | Caught | Named | Delay (windows) | Alerts per drift |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for name, tally in tallies.items():
        runs = len(tally.delays)
        print(
            f"| {name} | {tally.false_rate:.1f} | {tally.caught}/{runs} | {tally.named}/{runs}"
            f" | {fmean(tally.delays):.1f} | {tally.pages / max(tally.caught, 1):.1f} |"
        )
