"""What the recent stabilities find alone, beside the whole detector, on the gauntlet or the field trial.

    python benchmarks/recent.py gauntlet FOLDER --seeds 3
    python benchmarks/recent.py field FOLDER --seeds 1

FOLDER holds that trial's scenarios and scoring. Alone, each start of a departure counts as one alert.
"""

import argparse
import sys
from collections import Counter
from functools import cache
from types import SimpleNamespace

import pyarrow as pa

from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.pipeline.windows.windower import Windower
from driftkeel.monitor.settings import StreamSettings

BAND_EVERY = 16  # windows


def run(table, **settings):
    """The incidents, the departures and some counts."""
    settings = StreamSettings(target="y", **settings)
    analysis, departures, counts = Analysis(settings), [], Counter()
    for window in Windower(settings).add(pa.Table.from_pandas(table, preserve_index=False))[0]:
        analysis.observe(window)
        selection, growth = analysis._evaluator.selection, analysis._evaluator.state.growth
        if not (shift := selection.shift(growth)):
            continue
        counts.update(judged=1, departed=bool(shift.moved))
        if window.number % BAND_EVERY == 0:
            recent = selection.read_recent(growth, shift)
            inside = [
                low - 1e-9 <= recent.scores[name] <= high + 1e-9 for name, (low, high) in recent.bands.items()
            ]
            counts.update(scores=len(inside), inside=sum(inside))
        if shift.moved and departures and departures[-1].until == window.number:
            departures[-1].until += 1
        elif shift.moved:
            names = tuple(selection.layout.feature_names[feature] for feature in shift.moved)
            row = window.first_row + len(window.table)
            departures.append(
                SimpleNamespace(window=window.number, until=window.number + 1, row=row, names=names)
            )
    counts.update(own=sum(incident.kind == "stability" for incident in analysis.incidents))
    return analysis.incidents, departures, counts


def shown(counts):
    return (
        f"departed in {counts['departed'] / counts['judged']:.2%} of {counts['judged']:,} windows, "
        f"{counts['inside'] / counts['scores']:.1%} of scores in their band, {counts['own']} own incidents"
    )


def gauntlet(seeds):
    from scenarios import DRIFTING, QUIET, WINDOW
    from scoring import Alert, Tally

    for scenarios in (QUIET, DRIFTING):
        alone, whole, total = Tally(), Tally(), Counter()
        for name, scenario in scenarios.items():
            own, counts = Tally(), Counter()
            for stream in map(scenario.draw, seeds):
                incidents, departures, found = run(stream.table, time="ts", window=WINDOW)
                for tally in (own, alone):
                    tally.add(stream, [Alert(each.row, each.names) for each in departures])
                whole.add(stream, [Alert(each.opened_at_row, tuple(each.features)) for each in incidents])
                counts += found
            total += counts
            print(f"{name:16} {own}; {shown(counts)}", flush=True)
        print(f"Alone: {alone}; {shown(total)}\nWhole detector: {whole}")


def field(seeds):
    from faults import FAULTS
    from streams import STREAMS
    from trial import Alert, trial

    results = []

    def alone(stream):
        time = {} if isinstance(stream.window, int) else {"time": "ts"}
        incidents, departures, _ = run(stream.table, window=stream.window, **time)
        results.append(incidents)
        return [Alert(each.window, each.until, each.names) for each in departures]

    def whole(stream):
        """The trial is seeded, so it asks for the same streams again."""
        return [
            Alert(
                each.opened_at_window - 1,
                each.closed_at_window and each.closed_at_window - 1,
                tuple(each.features),
                each.severity != "info",
                each.segment and (each.segment.column, each.segment.value),
            )
            for each in results.pop(0)
        ]

    streams = {name: cache(load) for name, load in STREAMS.items()}
    for name, monitor in (("Alone", alone), ("Whole detector", whole)):
        print(f"{name}: {trial(monitor, streams, FAULTS, seeds)}")
        own = [each for incidents in results for each in incidents if each.kind == "stability"]
        print(
            f"Own incidents: {len(own)}, pages: {sum(each.severity != 'info' for each in own)}"
            * bool(results)
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=["gauntlet", "field"])
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    sys.path.insert(0, arguments.folder)
    {"gauntlet": gauntlet, "field": field}[arguments.trial](range(arguments.seeds))
